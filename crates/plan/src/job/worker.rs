//! Parser and hook Jobs: one container that is handed the URLs of its files.

use k8s_openapi::api::batch::v1::{
    Job, JobSpec, PodFailurePolicy, PodFailurePolicyOnExitCodesRequirement, PodFailurePolicyRule,
};
use k8s_openapi::api::core::v1::{Container, PodSpec, PodTemplateSpec};
use scanmill_api::{BuiltinHook, ParseDefinitionSpec, PodSettings, Scan, ScanCompletionHookSpec};
use scanmill_findings::Parser;

use super::{JobSettings, Placement, append, mount, own_container, scratch_volume, sidecar, variable};
use crate::catalog::Program;

/// The containers that run `scanmill job`. Only their termination messages are quoted in status.
pub const BUILTIN_CONTAINER: &str = "scanmill";
/// How `scanmill job` ends when another attempt would fail alike, or send a message twice.
pub const LASTING_FAILURE: u8 = 4;

pub(super) fn parser(
    scan: &Scan,
    program: &Program<Parser>,
    spec: &ParseDefinitionSpec,
    urls: Vec<String>,
    settings: &JobSettings,
) -> Job {
    let container = match program {
        Program::Image(image) => image_container("parser", image, &spec.pod, settings),
        Program::Builtin(parser) => builtin_container(&["parse", parser.name()], settings),
    };
    job(scan, container, &spec.pod, None, urls, settings)
}

pub(super) fn hook(
    scan: &Scan,
    name: &str,
    program: &Program<BuiltinHook>,
    spec: &ScanCompletionHookSpec,
    input_version: Option<&str>,
    urls: Vec<String>,
    settings: &JobSettings,
) -> Job {
    let container = match program {
        Program::Image(image) => image_container("hook", image, &spec.pod, settings),
        Program::Builtin(hook) => {
            let mut command = vec!["hook", hook.name(), "--name", name];
            command.extend(input_version.into_iter().flat_map(|version| ["--input-version", version]));
            builtin_container(&command, settings)
        }
    };
    job(scan, container, &spec.pod, spec.service_account_name.clone(), urls, settings)
}

fn image_container(name: &str, image: &str, pod: &PodSettings, settings: &JobSettings) -> Container {
    Container {
        image_pull_policy: pod.image_pull_policy.clone().filter(|policy| !policy.is_empty()),
        // Node.js, which the stock images run on, reads no folder of certificates. A bundle would hold this one too.
        env: settings
            .custom_ca
            .as_ref()
            .filter(|_| settings.trusted_ca.is_none())
            .map(|ca| vec![variable("NODE_EXTRA_CA_CERTS", &ca.path())]),
        ..own_container(name, image, settings)
    }
}

fn builtin_container(command: &[&str], settings: &JobSettings) -> Container {
    Container {
        command: Some(["/scanmill", "job"].iter().chain(command).map(|&word| word.into()).collect()),
        ..own_container(BUILTIN_CONTAINER, &settings.scanmill_image, settings)
    }
}

fn job(
    scan: &Scan,
    mut container: Container,
    definition: &PodSettings,
    service_account_name: Option<String>,
    urls: Vec<String>,
    settings: &JobSettings,
) -> Job {
    let mut pod = PodSpec {
        restart_policy: Some("Never".into()),
        service_account_name,
        security_context: settings.pod_security.clone(),
        image_pull_secrets: definition.image_pull_secrets.clone(),
        volumes: definition.volumes.clone(),
        ..Default::default()
    };
    Placement::of_settings(definition).apply(&mut pod);

    container.args = Some(urls);
    container.resources = Some(definition.resources_or_default());
    container.volume_mounts.clone_from(&definition.volume_mounts);
    append(
        &mut container.env,
        [variable("NAMESPACE", scan.namespace_name()), variable("SCAN_NAME", scan.name())],
    );
    append(&mut container.env, definition.env.iter().flatten().cloned());
    let is_builtin = container.name == BUILTIN_CONTAINER;
    if is_builtin {
        // Large files are spooled to disk, and the root file system is read-only.
        const SPOOL: &str = "scanmill-spool";
        append(&mut pod.volumes, [scratch_volume(SPOOL)]);
        append(&mut container.volume_mounts, [mount(SPOOL, "/spool")]);
        append(&mut container.env, [variable("TMPDIR", "/spool")]);
    }
    if settings.grants_url.is_some() {
        sidecar::add_relay(&mut pod, definition.env.as_deref().unwrap_or_default(), settings);
    }
    if is_builtin || settings.grants_url.is_some() {
        append(&mut pod.image_pull_secrets, settings.pull_secrets.iter().cloned());
    }
    pod.containers = vec![container];

    let spec = JobSpec {
        backoff_limit: Some(3),
        pod_failure_policy: is_builtin.then(no_retry_of_lasting_failures),
        ttl_seconds_after_finished: definition.ttl_seconds_after_finished,
        template: PodTemplateSpec { metadata: None, spec: Some(pod) },
        ..Default::default()
    };
    Job { spec: Some(spec), ..Default::default() }
}

fn no_retry_of_lasting_failures() -> PodFailurePolicy {
    let codes = PodFailurePolicyOnExitCodesRequirement {
        container_name: Some(BUILTIN_CONTAINER.into()),
        operator: "In".into(),
        values: vec![LASTING_FAILURE.into()],
    };
    let rule =
        PodFailurePolicyRule { action: "FailJob".into(), on_exit_codes: Some(codes), ..Default::default() };
    PodFailurePolicy { rules: vec![rule] }
}
