//! Objects for [`Tenant::put`](crate::Tenant::put). Each takes what is to be merged into its spec.
#![expect(clippy::needless_pass_by_value, reason = "callers write `json!` in place")]

use serde_json::{Value, json};

use crate::{NMAP_TYPE, nmap_report};

pub fn merged(mut base: Value, more: Value) -> Value {
    json_patch::merge(&mut base, &more);
    base
}

/// An exception, or an object of one of secureCodeBox's kinds.
pub fn object(kind: &str, name: &str, spec: Value) -> Value {
    let api_version = match kind {
        "CascadingRule" => "cascading.securecodebox.io/v1",
        "FindingException" | "ClusterFindingException" => "scanmill.dev/v1",
        _ => "execution.securecodebox.io/v1",
    };
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

pub fn labelled(object: Value, labels: Value) -> Value {
    merged(object, json!({"metadata": {"labels": labels}}))
}

/// The `Cluster*` twin of a definition. Every test sees it, so it takes its test's namespace as its name
/// and as its label `test`.
pub fn cluster_twin(definition: Value, namespace: &str) -> Value {
    let kind = format!("Cluster{}", definition["kind"].as_str().unwrap_or_default());
    merged(definition, json!({"kind": kind, "metadata": {"name": namespace, "labels": {"test": namespace}}}))
}

/// A Scan that uses only the [`cluster_twin`]s of its own test.
pub fn cluster_wide_scan(name: &str, namespace: &str) -> Value {
    let hooks = json!({"matchLabels": {"test": namespace}});
    scan(name, json!({"scanType": namespace, "resourceMode": "clusterWide", "hookSelector": hooks}))
}

pub fn nmap_type() -> Value {
    serde_saphyr::from_str(NMAP_TYPE).unwrap_or_default()
}

/// [`nmap_type`] with more in the spec of its Job.
pub fn nmap_type_with_job(job: Value) -> Value {
    merged(nmap_type(), json!({"spec": {"jobTemplate": {"spec": job}}}))
}

/// [`nmap_type`] with more in the spec of its pod.
pub fn nmap_type_with_pod(pod: Value) -> Value {
    nmap_type_with_job(json!({"template": {"spec": pod}}))
}

pub fn scan(name: &str, more: Value) -> Value {
    object("Scan", name, merged(json!({"scanType": "nmap", "parameters": ["127.0.0.1"]}), more))
}

pub fn plain_scan(name: &str) -> Value {
    scan(name, json!({}))
}

/// Sends nmap's reports to a Job.
pub fn parser_image(more: Value) -> Value {
    object("ParseDefinition", "nmap-xml", merged(json!({"image": "localhost/parser:test"}), more))
}

pub fn hook_image(name: &str, hook_type: &str, more: Value) -> Value {
    object(
        "ScanCompletionHook",
        name,
        merged(json!({"type": hook_type, "image": "localhost/hook:test"}), more),
    )
}

pub fn builtin_hook(name: &str, builtin: &str, priority: i32, env: &[(&str, &str)]) -> Value {
    let changes_findings = matches!(builtin, "update-field" | "finding-post-processing");
    let hook_type = if changes_findings { "ReadAndWrite" } else { "ReadOnly" };
    let spec = json!({"type": hook_type, "builtin": builtin, "priority": priority, "env": variables(env)});
    object("ScanCompletionHook", name, spec)
}

/// A hook that tells of new findings in Slack's form. `channels` have the other fields of each channel.
pub fn news_hook(name: &str, channels: &[Value]) -> Value {
    let channels: Value =
        channels.iter().map(|it| merged(json!({"type": "slack", "onlyNew": true}), it.clone())).collect();
    builtin_hook(name, "notification", 0, &[("NOTIFICATION_CHANNELS", &channels.to_string())])
}

pub fn variables(pairs: &[(&str, &str)]) -> Value {
    pairs.iter().map(|(name, value)| json!({"name": name, "value": value})).collect()
}

/// A findings file as a parser or hook image writes it, with one finding of each of these severities.
pub fn findings_file(severities: &[&str]) -> String {
    let finding = |(number, severity)| {
        let id = format!("00000000-0000-4000-8000-{number:012}");
        json!({"id": id, "name": "Played", "category": "Played", "severity": severity})
    };
    severities.iter().enumerate().map(finding).collect::<Value>().to_string()
}

/// A container's status in a pod's. `state` is the API's, as in `{"running": {}}`.
pub fn container_status(name: &str, state: Value) -> Value {
    let image = format!("localhost/{name}:test");
    json!({"name": name, "image": image, "imageID": "", "ready": false, "restartCount": 0, "state": state})
}

pub fn exited(name: &str, code: i32, reason: &str) -> Value {
    container_status(name, json!({"terminated": {"exitCode": code, "reason": reason}}))
}

/// A ScanType with these `runners`, whose scanner runs its one parameter as a script.
pub fn script_type(name: &str, runners: Value, retries: u8) -> Value {
    let scanner = json!({"name": "sh", "image": "localhost/busybox:test", "command": ["sh", "-c"]});
    let job = json!({"backoffLimit": retries, "template": {"spec": {"containers": [scanner]}}});
    merged(nmap_type_with_job(job), json!({"metadata": {"name": name}, "spec": {"runners": runners}}))
}

/// The fields of a Scan of a [`script_type`]. If `script` comes to its end, the Scan finds `port` open.
pub fn script(script: &str, port: u16) -> Value {
    let script = format!("{script}\nprintf %s \"$REPORT\" > nmap.xml");
    json!({"parameters": [script], "env": variables(&[("REPORT", &nmap_report(&[port]))])})
}
