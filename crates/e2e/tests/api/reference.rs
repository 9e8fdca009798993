//! secureCodeBox's own manifests and schemas, which `SCANMILL_REFERENCE` names.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Event;
use kube::api::{Patch, PatchParams};
use scanmill_api::{
    CascadingRule, ClusterParseDefinition, ClusterScanCompletionHook, ClusterScanType, ParseDefinition, Scan,
    ScanCompletionHook, ScanState, ScanType, ScheduledScan,
};
use scanmill_e2e::objects::{merged, nmap_type, object, plain_scan};
use scanmill_e2e::{Lab, Tenant, nmap_report};
use scanmill_testkit::{ControlPlane, ControlPlaneOptions, Operator, Store, eventually};
use serde_json::{Value, json};

pub fn reference(folder: &str) -> Result<PathBuf> {
    let reference = std::env::var_os("SCANMILL_REFERENCE").context("SCANMILL_REFERENCE is not set")?;
    Ok(Path::new(&reference).join(folder))
}

fn documents(folder: &Path) -> Result<Vec<Value>> {
    let mut all = Vec::new();
    for file in std::fs::read_dir(folder)? {
        all.extend(serde_saphyr::from_multiple::<Value>(&std::fs::read_to_string(file?.path())?)?);
    }
    Ok(all)
}

/// The object after it has been through the operator's type for its kind.
fn through_its_type(object: &Value) -> Result<Value> {
    fn through<K: k8s_openapi::serde::de::DeserializeOwned + k8s_openapi::serde::Serialize>(
        object: &Value,
    ) -> Result<Value> {
        Ok(json!(serde_json::from_value::<K>(object.clone())?))
    }
    match object["kind"].as_str().unwrap_or_default() {
        "Scan" => through::<Scan>(object),
        "ScheduledScan" => through::<ScheduledScan>(object),
        "ScanType" => through::<ScanType>(object),
        "ClusterScanType" => through::<ClusterScanType>(object),
        "ParseDefinition" => through::<ParseDefinition>(object),
        "ClusterParseDefinition" => through::<ClusterParseDefinition>(object),
        "ScanCompletionHook" => through::<ScanCompletionHook>(object),
        "ClusterScanCompletionHook" => through::<ClusterScanCompletionHook>(object),
        _ => through::<CascadingRule>(object),
    }
}

/// A value that fills in every field of a schema.
fn filled(schema: &Value, field: &str) -> Value {
    match schema["type"].as_str() {
        _ if schema["enum"].is_array() => schema["enum"][0].clone(),
        Some("object") if schema["additionalProperties"].is_object() => {
            json!({"key": filled(&schema["additionalProperties"], "key")})
        }
        Some("object") => {
            let properties = schema["properties"].as_object().into_iter().flatten();
            properties.map(|(name, property)| (name.clone(), filled(property, name))).collect()
        }
        Some("array") => json!([filled(&schema["items"], field)]),
        Some("boolean") => json!(true),
        Some("integer") => json!(7),
        Some("string") if schema["format"] == "date-time" => json!("2030-01-02T03:04:05Z"),
        Some("string") => json!(match field {
            "interval" => "7h",
            "schedule" => "@daily",
            "state" => "Completed",
            "type" => "ReadOnly",
            _ => "text",
        }),
        // A quantity, or a port.
        _ => json!("7"),
    }
}

/// The paths at which `found` lacks what `expected` has.
fn losses(expected: &Value, found: &Value, path: &str) -> Vec<String> {
    match expected {
        Value::Object(fields) => fields
            .iter()
            .flat_map(|(name, value)| losses(value, &found[name], &format!("{path}.{name}")))
            .collect(),
        Value::Array(items) => {
            items.iter().enumerate().flat_map(|(at, item)| losses(item, &found[at], path)).collect()
        }
        _ => (expected != found).then(|| path.to_owned()).into_iter().collect(),
    }
}

#[tokio::test]
#[ignore = "needs SCANMILL_REFERENCE"]
async fn every_manifest_is_accepted_and_every_example_scan_gets_its_job() -> Result<()> {
    let folder = reference("manifests")?;
    let lab = Lab::start().await?;
    let mut scans = Vec::new();
    for part in ["scanners", "hooks", "examples"] {
        for mut manifest in documents(&folder.join(part))? {
            if manifest["kind"] == "Scan" {
                // Several examples share a name.
                scans.push(format!("example-{}", scans.len()));
                manifest["metadata"]["name"] = json!(scans.last());
            }
            let stored = lab
                .api_of(&manifest)?
                .create(&<_>::default(), &serde_json::from_value(manifest.clone())?)
                .await;
            through_its_type(&json!(stored.with_context(|| manifest.to_string())?))
                .with_context(|| manifest.to_string())?;
        }
    }
    assert_eq!(scans.len(), 41);
    for scan in &scans {
        lab.reaches(scan, ScanState::Scanning).await?;
    }
    assert_eq!(lab.list::<Event>().await?, []);
    Ok(())
}

#[tokio::test]
#[ignore = "needs SCANMILL_REFERENCE"]
async fn every_field_survives_the_api_server_the_types_and_the_operators_writes() -> Result<()> {
    if scanmill_testkit::tools::kubernetes_lacks("validation ratcheting") {
        return Ok(());
    }
    let folder = reference("crds")?;
    let lab = Lab::start().await?;
    let name = lab.namespace.as_str();
    let mut lost = Vec::new();
    for crd in documents(&folder)? {
        let kind = crd["spec"]["names"]["kind"].as_str().context("the CRD has no kind")?;
        let schema = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"];
        let mut full = object(kind, name, filled(&schema["spec"], "spec"));
        let api = lab.api_of(&full)?;
        // The filler breaks the CRDs' rules. It is read back as `v1`, which keeps only the fields that it knows.
        lab.put_unchecked([full.clone()]).await.context(kind.to_owned())?;
        if schema["status"]["properties"].is_object() {
            full["status"] = filled(&schema["status"], "status");
            if kind == "Scan" {
                full["status"]["state"] = json!("Done");
            }
            api.patch_status(name, &PatchParams::default(), &Patch::Merge(json!({"status": full["status"]})))
                .await?;
        }
        let stored = json!(api.get(name).await?);
        lost.extend(losses(&full, &stored, &format!("stored {kind}")));
        lost.extend(losses(
            &full,
            &through_its_type(&stored).context(kind.to_owned())?,
            &format!("decoded {kind}"),
        ));

        if kind == "Scan" {
            // The operator adds its finalizer and writes status, though no such pod could be made.
            let spec = merged(
                full["spec"].clone(),
                json!({"scanType": "nmap", "resourceMode": "namespaceLocal", "suspend": false, "ttlSecondsAfterFinished": 3600}),
            );
            lab.put_unchecked([nmap_type(), object(kind, "written", spec.clone())]).await?;
            lab.fails("written", "JobRefused").await?;
            lost.extend(losses(&spec, &json!(api.get("written").await?)["spec"], "written Scan"));
        }
        api.delete(name, &<_>::default()).await?;
    }
    // The Kubernetes types that we build on lack this alpha field. It is stored, but reaches no Job.
    lost.retain(|path| !(path.starts_with("decoded") && path.contains(".workloadRef.")));
    assert_eq!(lost, [] as [String; 0]);
    Ok(())
}

#[tokio::test]
#[ignore = "needs SCANMILL_REFERENCE"]
async fn a_scan_runs_where_only_securecodeboxs_crds_are_installed() -> Result<()> {
    let folder = reference("crds")?;
    let (plane, store) = (ControlPlane::start(ControlPlaneOptions::default()).await?, Store::start().await?);
    plane.kubectl(&["create", "--filename", &folder.to_string_lossy()]).await?;
    plane.wait_for_crds().await?;
    let _operator = Operator::on(&plane)?.envs(store.env()).start().await?;
    let tenant = Tenant::new(&plane, plane.namespace().await?).await?;
    eventually("the CRDs are served", async || tenant.put([nmap_type(), plain_scan("theirs")]).await).await?;
    tenant.deliver("theirs", nmap_report(&[80])).await?;
    assert_eq!(tenant.findings("theirs").await?.len(), 2);
    Ok(())
}
