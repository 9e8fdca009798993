//! Objects and reports that cost far more than their size suggests. The Scans are of type `nmap`.

use serde_json::{Value, json};

const GROUP: &str = "execution.securecodebox.io";
/// etcd's default for `--max-request-bytes`.
const ETCD_LIMIT_BYTES: usize = 1536 << 10;

/// A second version of a CRD, which has no schema. What is written through it is stored as `v1`, as an
/// earlier release would have stored it, and every later write is judged by `v1`'s rules.
pub const UNCHECKED_VERSION: &str = "v1alpha1";

/// The entry for a CRD's `versions` that serves [`UNCHECKED_VERSION`].
pub fn unchecked_version() -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    json!({"name": UNCHECKED_VERSION, "served": true, "storage": false, "schema": schema})
}

/// The object as it is written through [`UNCHECKED_VERSION`].
pub fn unchecked(mut object: Value) -> Value {
    let group = object["apiVersion"].as_str().unwrap_or_default().trim_end_matches("/v1");
    object["apiVersion"] = format!("{group}/{UNCHECKED_VERSION}").into();
    object
}

/// A suspended Scan. Each volume is under 20 bytes of JSON, and kilobytes once decoded.
pub fn scan_with_volumes(name: &str, count: usize) -> Value {
    let volumes: Value = (0..count).map(|number| json!({"name": format!("v{number}")})).collect();
    object("Scan", name, &json!({"scanType": "nmap", "parameters": [], "suspend": true, "volumes": volumes}))
}

/// A Scan whose JSON is `room` bytes short of etcd's limit. The API server's own fields take under 1,000 of them.
pub fn scan_near_etcd_limit(name: &str, room: usize) -> Value {
    let mut scan = object("Scan", name, &json!({"scanType": "nmap", "parameters": [""]}));
    scan["spec"]["parameters"][0] = "a".repeat(ETCD_LIMIT_BYTES - room - scan.to_string().len()).into();
    scan
}

/// A namespaced hook whose rules match nothing, so that each is tried on every finding. 9,000 take 730 KB.
pub fn post_processing_hook(name: &str, rules: usize) -> Value {
    let rule = |number| json!({"matches": {"anyOf": [{"name": format!("n{number}")}]}, "override": {"severity": "high"}});
    let env = json!([{"name": "RULES", "value": (0..rules).map(rule).collect::<Value>().to_string()}]);
    let spec = json!({"type": "ReadAndWrite", "builtin": "finding-post-processing", "env": env});
    object("ScanCompletionHook", name, &spec)
}

/// A `trivy-json` report of just under `bytes`. It names its target once, and each finding repeats it.
pub fn trivy_report(bytes: usize, target_length: usize) -> String {
    let entry = |number: usize| json!({"VulnerabilityID": format!("V{number:06}"), "Severity": "LOW"});
    let report = |entries: usize| {
        let result = json!({
            "Target": "t".repeat(target_length), "Class": "lang-pkgs", "Type": "npm",
            "Vulnerabilities": (0..entries).map(entry).collect::<Value>(),
        });
        json!({"SchemaVersion": 2, "ArtifactName": ".", "ArtifactType": "filesystem", "Results": [result]})
            .to_string()
    };
    report(bytes.saturating_sub(report(0).len()) / (entry(0).to_string().len() + ",".len()))
}

fn object(kind: &str, name: &str, spec: &Value) -> Value {
    json!({"apiVersion": format!("{GROUP}/v1"), "kind": kind, "metadata": {"name": name}, "spec": spec})
}
