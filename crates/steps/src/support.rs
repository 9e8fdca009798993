//! What a caller can learn about a hook before it has all of the hook's settings.

use std::path::{Path, PathBuf};

use scanmill_api::{BuiltinHook, CallOutHook, HookKind};

use crate::callout::notification::config;
use crate::callout::{defectdojo, elasticsearch};
use crate::{Settings, SetupError, Transform};

/// Variables with which a stock image can be made to do what no built-in hook does.
const RUNTIME_VARIABLES: [&str; 6] = [
    "NODE_OPTIONS",
    "NODE_TLS_REJECT_UNAUTHORIZED",
    "NODE_EXTRA_CA_CERTS",
    "JAVA_TOOL_OPTIONS",
    "JDK_JAVA_OPTIONS",
    "_JAVA_OPTIONS",
];

/// The files that belong in [`Settings::files`] if the hook's container has them. None has to exist.
pub fn config_files(hook: BuiltinHook) -> Vec<PathBuf> {
    if hook == BuiltinHook::Notification { config::files() } else { Vec::new() }
}

/// Whether the built-in hook can stand in for the stock image. The error names what it lacks.
///
/// `known` may be partial, such as the literal `env` values alone: a missing setting is no objection
/// here, and shows when the hook is set up. `mount_paths` are those of its `volumeMounts`.
pub fn supports<'a>(
    hook: BuiltinHook,
    known: &Settings,
    mount_paths: impl IntoIterator<Item = &'a str>,
) -> Result<(), SetupError> {
    if let Some(variable) = RUNTIME_VARIABLES.iter().find(|name| known.env.contains_key(**name)) {
        return Err(SetupError::Unsupported(format!("the variable {variable}")));
    }
    let unless_missing =
        |outcome| if matches!(outcome, Err(SetupError::Missing(_))) { Ok(()) } else { outcome };
    match hook.kind() {
        HookKind::Transform(hook) => unless_missing(Transform::new(hook, known).map(drop)),
        HookKind::CallOut(CallOutHook::Notification) => {
            config::refuse_templates(mount_paths.into_iter().map(Path::new))?;
            config::refuse_smtp_options(known)?;
            unless_missing(config::channels(known).map(drop))
        }
        HookKind::CallOut(CallOutHook::Defectdojo) => defectdojo::supports(known, mount_paths),
        HookKind::CallOut(CallOutHook::Elasticsearch) => elasticsearch::index::supports(known),
        HookKind::CallOut(CallOutHook::GenericWebhook) | HookKind::Cascade => Ok(()),
    }
}

/// Whether the answer of [`supports`] depends on this variable.
pub(crate) fn decides_support(hook: BuiltinHook, variable: &str) -> bool {
    RUNTIME_VARIABLES.contains(&variable)
        || match hook.kind() {
            HookKind::Transform(_) => true,
            HookKind::CallOut(CallOutHook::Notification) => config::may_be_refused(variable),
            HookKind::CallOut(CallOutHook::Defectdojo) => variable == defectdojo::LOW_PRIVILEGED,
            HookKind::CallOut(CallOutHook::Elasticsearch) => elasticsearch::index::may_be_refused(variable),
            HookKind::CallOut(CallOutHook::GenericWebhook) | HookKind::Cascade => false,
        }
}
