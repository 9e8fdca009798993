//! The objects that a run creates. Every pod is kept to the run's own nodes, so no image is ever pulled.

use anyhow::Result;
use serde_json::{Value, json};

use crate::api::{Api, CORE, JOBS};
use crate::nmap::Target;
use crate::scenario::{Group, Load, USUAL_PORTS};

/// The label and the taint of a run's nodes, and the label of its namespaces. Its value is the run's name.
pub const RUN_LABEL: &str = "scanmill.dev/load-test";
/// What each hook sets its own attribute to.
pub const HOOK_VALUE: &str = "visited";
const REPORT: &str = "/home/securecodebox/nmap.xml";

pub fn hook_attributes(load: &Load) -> impl Iterator<Item = String> {
    (1..=load.hooks).map(|number| format!("hook{number}"))
}

/// The host of the child Scan that one open port starts.
pub fn child_host(port: &str, parent: &str) -> String {
    format!("port-{port}.{parent}")
}

/// An object of one of scanmill's kinds.
pub fn object(kind: &str, name: &str, spec: &Value) -> Value {
    let group = match kind {
        "CascadingRule" => "cascading.securecodebox.io",
        "ScanPool" => "scanmill.dev",
        _ => "execution.securecodebox.io",
    };
    json!({"apiVersion": format!("{group}/v1"), "kind": kind, "metadata": {"name": name}, "spec": spec})
}

#[derive(Clone)]
pub struct Manifests {
    pub api: Api,
    /// The run's name, with which the names of its namespaces and nodes start.
    pub run: String,
}

impl Manifests {
    pub fn namespace_of(&self, group: &Group) -> String {
        if group.own_namespace { format!("{}-{}", self.run, group.name) } else { self.run.clone() }
    }

    pub async fn create_namespace(&self, name: &str) -> Result<()> {
        let namespace = json!({"metadata": {"name": name, "labels": {RUN_LABEL: self.run}}});
        self.api.create(&format!("{CORE}/namespaces"), &namespace).await?;
        // A pod that comes before its account is refused, and its Job backs off.
        let account = json!({"metadata": {"name": "default"}});
        self.api.create(&format!("{CORE}/namespaces/{name}/serviceaccounts"), &account).await
    }

    /// The ScanType, the parser, the hooks and the cascade's rule.
    pub async fn create_pipeline(&self, namespace: &str, load: &Load) -> Result<()> {
        let program = |builtin: &str, mut spec: Value| {
            if load.images {
                spec["image"] = json!(format!("localhost/{builtin}:played"));
                return self.placed(spec);
            }
            spec["builtin"] = json!(builtin);
            self.placed(spec)
        };
        let mut scan_type = self.scan_type("nmap-xml");
        if let Some(max) = load.runners {
            scan_type["runners"] = json!({"max": max});
        }
        self.create(namespace, "ScanType", "nmap", scan_type).await?;
        self.create(namespace, "ParseDefinition", "nmap-xml", program("nmap-xml", json!({}))).await?;
        for attribute in hook_attributes(load) {
            let env = json!([
                {"name": "ATTRIBUTE_NAME", "value": format!("attributes.{attribute}")},
                {"name": "ATTRIBUTE_VALUE", "value": HOOK_VALUE},
            ]);
            let hook = program("update-field", json!({"type": "ReadAndWrite", "env": env}));
            self.create(namespace, "ScanCompletionHook", &attribute, hook).await?;
        }
        if load.cascades() {
            let hook = json!({"type": "ReadOnly", "builtin": "cascading-scans"});
            self.create(namespace, "ScanCompletionHook", "cascade", hook).await?;
            let child = Target {
                host: child_host("{{attributes.port}}", "{{$.hostOrIP}}"),
                ports: USUAL_PORTS.get(),
            };
            let rule = json!({
                "matches": {"anyOf": [{"category": "Open Port"}]},
                "scanSpec": {"scanType": "nmap", "parameters": child.parameters()},
            });
            self.create(namespace, "CascadingRule", "each-port", rule).await?;
        }
        Ok(())
    }

    pub async fn create_scan(
        &self,
        group: &Group,
        name: &str,
        target: &Target,
        series: Option<u32>,
    ) -> Result<()> {
        let mut spec = if group.noise.is_some() { through_webhook(QUIET) } else { json!({}) };
        spec["scanType"] = json!("nmap");
        spec["parameters"] = json!(target.parameters());
        if group.cascade {
            spec["cascades"] = json!({});
        }
        let mut scan = object("Scan", name, &spec);
        if let Some(series) = series {
            scan["metadata"]["labels"] =
                json!({scanmill_api::labels::SERIES: format!("{}-{series}", group.name)});
        }
        self.post(&self.namespace_of(group), &scan).await
    }

    /// The scanner's Job as its ScanType has it, with nothing that an operator would add.
    pub async fn create_bare_job(&self, namespace: &str, name: &str, target: &Target) -> Result<()> {
        let job = json!({"metadata": {"name": name}, "spec": self.job_spec(&target.parameters())});
        self.api.create(&format!("{JOBS}/namespaces/{namespace}/jobs"), &job).await
    }

    pub async fn create(&self, namespace: &str, kind: &str, name: &str, spec: Value) -> Result<()> {
        self.post(namespace, &object(kind, name, &spec)).await
    }

    /// A kind that has no namespace ignores `namespace`.
    pub async fn post(&self, namespace: &str, object: &Value) -> Result<()> {
        let [version, kind] = ["apiVersion", "kind"].map(|field| object[field].as_str().unwrap_or_default());
        let is_shared = kind.starts_with("Cluster") || kind == "ScanPool";
        let scope = if is_shared { String::new() } else { format!("/namespaces/{namespace}") };
        self.api.create(&format!("/apis/{version}{scope}/{}s", kind.to_lowercase()), object).await
    }

    /// The spec of a ScanType whose reports have this format.
    pub fn scan_type(&self, format: &str) -> Value {
        json!({
            "extractResults": {"type": format, "location": REPORT},
            "jobTemplate": {"spec": self.job_spec(&[])},
        })
    }

    fn job_spec(&self, parameters: &[String]) -> Value {
        let command: Vec<_> =
            ["nmap", "-oX", REPORT].into_iter().chain(parameters.iter().map(String::as_str)).collect();
        let container = json!({"name": "nmap", "image": "localhost/nmap:played", "command": command});
        let pod = self.placed(json!({"restartPolicy": "Never", "containers": [container]}));
        json!({"backoffLimit": 0, "template": {"spec": pod}})
    }

    fn placed(&self, mut spec: Value) -> Value {
        spec["nodeSelector"] = json!({RUN_LABEL: self.run});
        spec["tolerations"] = json!([{"key": RUN_LABEL, "operator": "Exists"}]);
        spec
    }
}

/// The name of the quiet tenant's webhook.
pub const QUIET: &str = "quiet";

/// The fields of a Scan that runs only the cluster's webhook of this name.
pub fn through_webhook(name: &str) -> Value {
    json!({"resourceMode": "clusterWide", "hookSelector": {"matchLabels": {"webhook": name}}})
}
