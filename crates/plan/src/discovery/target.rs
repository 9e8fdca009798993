//! The targets within one object.

use scanmill_api::{ResourceRef, Target as Subject, TargetType, labels};
use serde_json::{Value, json};

use super::gap::{Gap, Reason};
use super::policy::Policy;

const IMAGE_KIND: &str = "Image";
const LEADER_RECORD: &str = "control-plane.alpha.kubernetes.io/leader";

pub(super) struct Target {
    pub resource: ResourceRef,
    /// What conditions and templates see as `target`.
    pub values: Value,
    /// Why no scanner could take it.
    pub gap: Option<Gap>,
    /// The object, or the container of a workload, that people know it by.
    pub subject: Subject,
}

pub(super) fn is_image(resource: &ResourceRef) -> bool {
    resource.api_version.is_empty() && resource.kind == IMAGE_KIND
}

pub(super) fn is_annotated(object: &Value, key: &str) -> bool {
    text(&object["metadata"]["annotations"][key]).trim().eq_ignore_ascii_case("true")
}

/// Whether the object, or everything in a namespace, is out of every policy's reach.
pub(super) fn is_exempt(object: &Value) -> bool {
    let metadata = &object["metadata"];
    !metadata["deletionTimestamp"].is_null() || !metadata["annotations"][LEADER_RECORD].is_null()
}

/// The pods and Jobs of Scans, and the operator's and the store's own objects.
pub(super) fn is_ours(object: &Value) -> bool {
    let found = &object["metadata"]["labels"];
    found[labels::MANAGED_BY] == labels::MANAGER
        || !found[labels::JOB_TYPE].is_null()
        || (found["app.kubernetes.io/name"] == "scanmill" && found["app.kubernetes.io/component"].is_string())
}

pub(super) fn within(policy: &Policy, object: &Value) -> Vec<Target> {
    let (api_version, kind) = policy.source_kind();
    let (namespace, name) = (text(&object["metadata"]["namespace"]), text(&object["metadata"]["name"]));
    let part = |part: String, mut values: Value| {
        (values["name"], values["namespace"]) = (name.into(), namespace.into());
        let (api_version, kind) = (api_version.into(), kind.into());
        let resource =
            ResourceRef { api_version, kind, namespace: namespace.into(), name: name.into(), part };
        Target { subject: subject_of(&resource), resource, values, gap: None }
    };
    let spec = &object["spec"];
    match policy.spec.targets.target_type {
        TargetType::Image => images(object, policy.spec.scan_namespace.as_deref().unwrap_or(namespace)),
        // Its name leads to a host that is not the cluster's to scan.
        TargetType::ServicePort if spec["type"] == "ExternalName" => Vec::new(),
        TargetType::ServicePort => {
            let target = |port: &Value| {
                let values = json!({
                    "host": format!("{name}.{namespace}.svc"),
                    "port": port["port"],
                    "portName": text(&port["name"]),
                    "protocol": port["protocol"],
                    "appProtocol": text(&port["appProtocol"]),
                });
                part(format!("{}/{}", port["port"], text(&port["protocol"])), values)
            };
            items(&spec["ports"]).map(target).collect()
        }
        TargetType::IngressHost => {
            let target = |host: &str| {
                let tls = has_tls(spec, host);
                let url = format!("{}://{host}", if tls { "https" } else { "http" });
                let gap = host.starts_with('*').then(|| Gap::new(Reason::WildcardHost, host));
                Target { gap, ..part(host.into(), json!({"host": host, "tls": tls, "url": url})) }
            };
            items(&spec["rules"]).filter_map(|rule| rule["host"].as_str()).map(target).collect()
        }
        TargetType::Node if object["metadata"]["labels"]["kubernetes.io/os"] != "linux" => Vec::new(),
        TargetType::Node | TargetType::Object => vec![part(String::new(), json!({}))],
    }
}

/// An entry without hosts covers them all.
fn has_tls(ingress: &Value, host: &str) -> bool {
    let wildcard = host.split_once('.').map(|(_, parent)| format!("*.{parent}"));
    let covers = |name: &Value| name == host || wildcard.as_deref() == name.as_str();
    items(&ingress["tls"]).any(|entry| entry["hosts"].is_null() || items(&entry["hosts"]).any(covers))
}

/// The images that a pod's node has pulled for it. The spec cannot say what a tag stood for.
fn images(pod: &Value, scan_namespace: &str) -> Vec<Target> {
    let status = &pod["status"];
    if matches!(text(&status["phase"]), "Succeeded" | "Failed") {
        return Vec::new();
    }
    let target = |container: &Value| {
        let (id, tagged) = (text(&container["imageID"]), text(&container["image"]));
        // cri-dockerd puts a scheme first.
        let image = id.split_once("://").map_or(id, |(_, image)| image);
        let (repository, digest) = image.split_once('@').unwrap_or_default();
        let resource = ResourceRef {
            kind: IMAGE_KIND.into(),
            namespace: scan_namespace.into(),
            name: if digest.is_empty() { image } else { digest }.into(),
            ..ResourceRef::default()
        };
        let values = json!({
            "namespace": pod["metadata"]["namespace"],
            "container": container["name"],
            "image": image,
            "repository": repository,
            "digest": digest,
            "taggedImage": tagged,
        });
        let unpulled = || Gap::new(Reason::NoDigest, format!("{tagged} did not come from a registry"));
        let subject =
            Subject { part: text(&container["name"]).into(), image: tagged.into(), ..workload_of(pod) };
        Target { resource, values, subject, gap: digest.is_empty().then(unpulled) }
    };
    let containers = items(&status["initContainerStatuses"]).chain(items(&status["containerStatuses"]));
    containers.filter(|container| !text(&container["imageID"]).is_empty()).map(target).collect()
}

fn subject_of(resource: &ResourceRef) -> Subject {
    let ResourceRef { kind, namespace, name, part, .. } = resource.clone();
    Subject { namespace, kind, name, part, image: String::new() }
}

/// A Deployment's and a CronJob's names are in those of what they make, so neither has to be watched.
fn workload_of(pod: &Value) -> Subject {
    /// A CronJob's Job ends in its time, in minutes since 1970.
    const MINUTES_DIGITS: usize = 8;
    let (metadata, owner) = (&pod["metadata"], &pod["metadata"]["ownerReferences"][0]);
    let (kind, name) = (text(&owner["kind"]), text(&owner["name"]));
    let (kind, name) = match (kind, name.rsplit_once('-')) {
        ("", _) => ("Pod", text(&metadata["name"])),
        ("ReplicaSet", Some((name, hash))) if metadata["labels"]["pod-template-hash"] == hash => {
            ("Deployment", name)
        }
        ("Job", Some((name, time))) if time.len() == MINUTES_DIGITS && time.parse::<u32>().is_ok() => {
            ("CronJob", name)
        }
        _ => (kind, name),
    };
    Subject {
        namespace: text(&metadata["namespace"]).into(),
        kind: kind.into(),
        name: name.into(),
        ..Subject::default()
    }
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
