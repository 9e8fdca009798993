//! Stands built-ins in for secureCodeBox's stock parser and hook images.

use scanmill_api::{BuiltinHook, HookType, ParseDefinitionSpec, PodSettings, ScanCompletionHookSpec};
use scanmill_findings::Parser;
use scanmill_plan::catalog::{literal_env, stock_hook, stock_name};

use crate::callout::notification::config::CHANNELS_VARIABLE;
use crate::support::decides_support;
use crate::{Settings, supports};

/// Makes a definition of a stock parser image one of its built-in twin.
pub fn replace_parser(spec: &mut ParseDefinitionSpec) {
    let twin = stock_name(&spec.pod).and_then(|name| Parser::all().find(|it| it.stock_image() == Some(name)));
    if let (Some(twin), None) = (twin, &spec.builtin) {
        (spec.builtin, spec.pod.image) = (Some(twin.name().into()), None);
    }
}

/// The same for a hook, unless it uses something that only the image can do. Says whether it did.
pub fn replace_hook(spec: &mut ScanCompletionHookSpec) -> bool {
    let twin = stock_hook(&spec.pod).filter(|&twin| {
        let mounts = spec.pod.volume_mounts.iter().flatten().map(|mount| mount.mount_path.as_str());
        // As ReadAndWrite, the image replaces the findings with DefectDojo's.
        let syncs_back = twin == BuiltinHook::Defectdojo && spec.hook_type == HookType::ReadAndWrite;
        spec.builtin.is_none()
            && !syncs_back
            && supports(twin, &Settings::from_iter(literal_env(&spec.pod)), mounts).is_ok()
    });
    if twin.is_some() {
        (spec.builtin, spec.pod.image) = (twin, None);
    }
    twin.is_some()
}

/// Whether a stock hook's definition shows all that decides if its twin can run. The rest is in ConfigMaps and
/// Secrets, which the operator may not read.
pub fn shows_its_settings(pod: &PodSettings) -> bool {
    let mut hidden = pod.env.iter().flatten().filter(|it| it.value_from.is_some()).map(|it| it.name.as_str());
    stock_hook(pod).is_some_and(|twin| {
        !hidden.any(|name| decides_support(twin, name))
            && (twin != BuiltinHook::Notification || literal_env(pod).contains_key(CHANNELS_VARIABLE))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parser_for(image: &str) -> Option<String> {
        let mut spec = serde_json::from_value(json!({ "image": image })).unwrap();
        replace_parser(&mut spec);
        assert_eq!(spec.builtin.is_some(), spec.pod.image.is_none());
        spec.builtin
    }

    #[test]
    fn stock_parsers_are_known_under_any_registry_tag_or_digest() {
        for image in
            ["securecodebox/parser-nmap", "mirror.example:5000/hub/securecodebox/parser-nmap:5@sha256:0"]
        {
            assert_eq!(parser_for(image).as_deref(), Some("nmap-xml"));
        }
        for image in ["team/parser-nmap:1", "securecodebox/parser-nmap-fork", "parser-nmap"] {
            assert_eq!(parser_for(image), None);
        }
    }

    #[test]
    fn settings_in_other_objects_are_not_taken_on_trust() {
        let shows = |hook: &str, env| {
            shows_its_settings(
                &serde_json::from_value(json!({"image": format!("securecodebox/hook-{hook}"), "env": env}))
                    .unwrap(),
            )
        };
        let secret = |name| json!({"name": name, "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}});
        let channels = json!({"name": "NOTIFICATION_CHANNELS", "value": "[]"});
        assert!(shows("notification", json!([channels, secret("SLACK_URL")])));
        assert!(shows("generic-webhook", json!([secret("WEBHOOK_URL")])));
        assert!(!shows("notification", json!([])), "its channels are in a mounted file");
        assert!(!shows("notification", json!([channels, secret("SMTP_CONFIG")])));
        assert!(!shows("finding-post-processing", json!([secret("RULES")])));
    }

    #[test]
    fn the_persistence_hooks_have_twins_unless_findings_are_synced_back() {
        let twin = |name: &str, hook_type| {
            let spec =
                json!({"type": hook_type, "image": format!("securecodebox/hook-persistence-{name}:5")});
            let mut spec = serde_json::from_value(spec).unwrap();
            replace_hook(&mut spec);
            spec.builtin
        };
        assert_eq!(twin("elastic", "ReadOnly"), Some(BuiltinHook::Elasticsearch));
        assert_eq!(twin("defectdojo", "ReadOnly"), Some(BuiltinHook::Defectdojo));
        assert_eq!(twin("defectdojo", "ReadAndWrite"), None);
        assert_eq!(twin("dependencytrack", "ReadOnly"), None);
    }

    #[test]
    fn a_hook_that_needs_its_image_keeps_it() {
        let replaced = |env| {
            let spec = json!({"type": "ReadAndWrite", "image": "securecodebox/hook-update-field-hook:5", "env": env});
            let mut spec = serde_json::from_value(spec).unwrap();
            replace_hook(&mut spec);
            spec.builtin
        };
        assert_eq!(replaced(json!([])), Some(BuiltinHook::UpdateField));
        assert_eq!(replaced(json!([{"name": "NODE_OPTIONS", "value": "--require=x"}])), None);
    }
}
