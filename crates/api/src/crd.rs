//! The CustomResourceDefinitions, derived from the types and trimmed to fit `kubectl apply`.

use std::borrow::Cow;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{CustomResourceExt, Resource};
use serde_json::{Map, Value, json};

use crate::{
    CascadingRule, ClusterDiscoveryPolicy, ClusterFindingException, ClusterParseDefinition,
    ClusterScanCompletionHook, ClusterScanType, CoverageReport, DiscoveryPolicy, FindingException,
    ParseDefinition, Scan, ScanCompletionHook, ScanPool, ScanSeries, ScanType, ScheduledScan,
    TolerationPolicy, UpdateRequest,
};

/// Fields that hold Kubernetes' own types. Their descriptions would push a CRD past the 256 KiB that
/// `kubectl apply` can record, and `kubectl explain pod` has them all.
pub(crate) const EMBEDDED: [&str; 16] = [
    "affinity",
    "conditions",
    "defaultTolerations",
    "defaults",
    "env",
    "hookSelector",
    "imagePullSecrets",
    "initContainers",
    "jobTemplate",
    "matchExpressions",
    "namespaceSelector",
    "resources",
    "scanSelector",
    "tolerations",
    "volumeMounts",
    "volumes",
];

const POD_FIELDS: &str =
    "/properties/spec/properties/jobTemplate/properties/spec/properties/template/properties/spec/properties";

/// A kind's name, and what makes its CRD. That takes up to a tenth of a second.
type Maker = (fn(&()) -> Cow<'_, str>, fn() -> CustomResourceDefinition);

const fn maker<K: CustomResourceExt + Resource<DynamicType = ()>>() -> Maker {
    (K::kind, K::crd)
}

const MAKERS: [Maker; 18] = [
    maker::<Scan>(),
    maker::<ScheduledScan>(),
    maker::<ScanType>(),
    maker::<ClusterScanType>(),
    maker::<ParseDefinition>(),
    maker::<ClusterParseDefinition>(),
    maker::<ScanCompletionHook>(),
    maker::<ClusterScanCompletionHook>(),
    maker::<CascadingRule>(),
    maker::<ScanPool>(),
    maker::<TolerationPolicy>(),
    maker::<DiscoveryPolicy>(),
    maker::<ClusterDiscoveryPolicy>(),
    maker::<UpdateRequest>(),
    maker::<CoverageReport>(),
    maker::<ScanSeries>(),
    maker::<FindingException>(),
    maker::<ClusterFindingException>(),
];

/// Every CRD, as JSON.
pub fn all() -> Vec<Value> {
    MAKERS.iter().map(|(_, make)| finish(json!(make()))).collect()
}

pub fn of(kind: &str) -> Option<Value> {
    MAKERS.iter().find(|(name, _)| name(&()) == kind).map(|(_, make)| finish(json!(make())))
}

fn finish(mut crd: Value) -> Value {
    let is_scan = crd["spec"]["names"]["kind"] == "Scan";
    let root = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    if is_scan {
        crate::rules::freeze(&mut root["properties"]["spec"]);
    }
    // Tools that export objects write `status: {}` for kinds that have none.
    if root["properties"].get("status").is_none() {
        root["properties"]["status"] = json!({ "type": "object" });
    }
    // An alpha field of Kubernetes 1.35 that later releases removed. It is stored, and reaches no pod.
    if let Some(pod) = root.pointer_mut(POD_FIELDS) {
        let text = json!({ "type": "string" });
        let fields = json!({ "name": text, "podGroup": text, "podGroupReplicaKey": text });
        pod["workloadRef"] = json!({ "type": "object", "properties": fields });
    }
    // Only a Scan has defaults. Those of a schedule or a rule get theirs when they are created.
    for holder in ["/properties/spec", "/properties/spec/properties/generate/items"] {
        if let Some(Value::Object(fields)) =
            root.pointer_mut(&format!("{holder}/properties/scanSpec/properties"))
        {
            fields.shift_remove("defaultTolerations");
        }
    }
    tidy(root, &mut Vec::new());
    crd
}

fn tidy(schema: &mut Value, path: &mut Vec<String>) {
    let Some(schema) = schema.as_object_mut() else { return };
    if let Some((field, parents)) = path.split_last() {
        tidy_field(schema, field, parents);
    }
    for element in ["items", "additionalProperties"] {
        if let Some(element) = schema.get_mut(element) {
            path.push(String::new());
            tidy(element, path);
            path.pop();
        }
    }
    for (name, property) in schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten()
    {
        path.push(name.clone());
        tidy(property, path);
        path.pop();
    }
}

/// `parents` has an empty name for each list or map on the way down.
fn tidy_field(schema: &mut Map<String, Value>, field: &str, parents: &[String]) {
    if parents.iter().any(|parent| EMBEDDED.contains(&parent.as_str())) {
        schema.shift_remove("description");
    }
    // The API server then drops a null, so null and unset are one thing to every reader.
    if !(field == "ttlSecondsAfterFinished" && parents == ["spec"]) {
        schema.shift_remove("nullable");
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    // Other programs write status too, and must not be refused.
    if parents.first().is_some_and(|top| top == "status") {
        schema.shift_remove("enum");
    }
    let is_spec_list = parents.first().is_some_and(|top| top == "spec") && schema.contains_key("items");
    if let Some(limit) = crate::limits::max_items(field).filter(|_| is_spec_list) {
        schema.insert("maxItems".into(), limit.into());
    }
    let parent = parents.iter().rfind(|parent| !parent.is_empty()).map_or("", String::as_str);
    if let Some(default) = kubernetes_default(parent, field) {
        schema.insert("default".into(), default);
    }
}

/// The defaults that Kubernetes declares on its own types and k8s-openapi's schemas leave out.
fn kubernetes_default(parent: &str, field: &str) -> Option<Value> {
    Some(match (parent, field) {
        (
            "configMap"
            | "configMapKeyRef"
            | "configMapRef"
            | "imagePullSecrets"
            | "nodePublishSecretRef"
            | "secret"
            | "secretKeyRef"
            | "secretRef",
            "name",
        )
        | ("grpc", "service") => json!(""),
        ("fileKeyRef", "optional") | ("azureDisk", "readOnly") => json!(false),
        ("ports", "protocol") => json!("TCP"),
        ("azureDisk", "fsType") => json!("ext4"),
        ("iscsi", "iscsiInterface") => json!("default"),
        ("rbd", "keyring") => json!("/etc/ceph/keyring"),
        ("rbd", "pool") => json!("rbd"),
        ("rbd", "user") => json!("admin"),
        ("scaleIO", "fsType") => json!("xfs"),
        ("scaleIO", "storageMode") => json!("ThinProvisioned"),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn schema(crd: &Value) -> &Value {
        &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    }

    #[test]
    fn each_crd_fits_the_annotation_that_kubectl_apply_writes() {
        for crd in all() {
            assert!(crd.to_string().len() < 200 * 1024, "{}", crd["metadata"]["name"]);
        }
    }

    #[test]
    #[ignore = "needs SCANMILL_REFERENCE"]
    fn every_field_and_default_of_the_reference_crds_is_served() {
        let reference = std::env::var_os("SCANMILL_REFERENCE").expect("SCANMILL_REFERENCE is set");
        let ours = all();
        let mut compared = 0;
        for file in std::fs::read_dir(std::path::Path::new(&reference).join("crds")).unwrap() {
            let text = std::fs::read_to_string(file.unwrap().path()).unwrap();
            let theirs: Value = serde_saphyr::from_str(&text).unwrap();
            let name = theirs["metadata"]["name"].as_str().unwrap();
            let ours = ours.iter().find(|crd| crd["metadata"]["name"] == name).unwrap();
            assert_eq!(ours["spec"]["scope"], theirs["spec"]["scope"]);
            let mut faults = Vec::new();
            for part in ["spec", "status"] {
                compare(
                    &schema(ours)["properties"][part],
                    &schema(&theirs)["properties"][part],
                    part,
                    &mut faults,
                );
            }
            assert_eq!(faults, Vec::<String>::new(), "{name}");
            compared += 1;
        }
        assert_eq!(compared, 9);
    }

    fn compare(ours: &Value, theirs: &Value, path: &str, faults: &mut Vec<String>) {
        if ours.is_null() || ours["type"] != theirs["type"] || ours["default"] != theirs["default"] {
            return faults.push(format!("{path}: {} defaulting to {}", ours["type"], ours["default"]));
        }
        for field in ours["required"].as_array().into_iter().flatten() {
            let known = &theirs["properties"][field.as_str().unwrap()];
            let required = theirs["required"].as_array().is_some_and(|fields| fields.contains(field));
            if !required && !known.is_null() && known["default"].is_null() {
                faults.push(format!("{path}: {field} is newly required"));
            }
        }
        for element in ["items", "additionalProperties"].into_iter().filter(|key| theirs[key].is_object()) {
            compare(&ours[element], &theirs[element], path, faults);
        }
        for (name, property) in theirs["properties"].as_object().into_iter().flatten() {
            compare(&ours["properties"][name], property, &format!("{path}.{name}"), faults);
        }
    }
}
