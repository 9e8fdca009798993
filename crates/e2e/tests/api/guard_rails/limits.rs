//! How large a spec may be: in the CRDs, at the webhook and in `scanmill validate`.

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::{Container, Volume};
use scanmill_api::{Scan, limits};
use scanmill_e2e::Tenant;
use scanmill_testkit::scratch_dir;
use serde_json::{Value, json};

use super::rules::{create, guarded, validate};
use super::{is_refused, object};

fn named(count: usize) -> Value {
    (0..count).map(|number| json!({"name": format!("n{number}")})).collect()
}

fn with_spec(kind: &str, spec: Value) -> Result<Value> {
    let mut object: Value = serde_saphyr::from_str(&object(kind, "large", ""))?;
    object["spec"] = spec;
    Ok(object)
}

fn scan_spec(field: &str, value: Value) -> Value {
    let mut spec = json!({"scanType": "nmap", "parameters": []});
    spec[field] = value;
    spec
}

#[test]
fn a_list_is_counted_at_any_depth_and_under_any_spelling() {
    let nested = json!({"initContainers": [{"ports": null}, {"env": named(1025)}]}).to_string();
    let refusal = "spec.initContainers[1].env: it has 1025 items, and the limit is 1024";
    assert_eq!(limits::check(&nested), Err(refusal.into()));
    assert_eq!(limits::check(&nested.replace("env", r"\u0065nv")), Err(refusal.into()));
    assert_eq!(limits::check(r#"{"env": "a", "b": [1, -1, 0.5, true, null]}"#), Ok(()));
    assert!(limits::check(&"[".repeat(100_000)).is_err_and(|it| it.contains("cannot be read")));
}

#[test]
fn the_heaviest_lists_that_pass_decode_to_under_10_mib() {
    let rule = json!({"scanSpec": {"volumes": named(256), "initContainers": named(64)}});
    assert_eq!(limits::check(&json!({"generate": vec![&rule; 8]}).to_string()), Ok(()));
    assert!(limits::check(&json!({"generate": vec![&rule; 9]}).to_string()).is_err());
    assert!(8 * (256 * size_of::<Volume>() + 64 * size_of::<Container>()) < 10 << 20);
}

#[tokio::test]
async fn the_crds_take_a_full_list_and_refuse_one_item_more() -> Result<()> {
    let team = Tenant::fresh().await?;
    let specs = |more: usize| {
        let volumes = scan_spec("volumes", named(256 + more));
        let job = json!({"spec": {"template": {"spec": {"containers": named(64 + more)}}}});
        let results = json!({"type": "a", "location": "/home/securecodebox/a"});
        [
            ("Scan", "volumes", volumes.clone()),
            ("ScheduledScan", "volumes", json!({"interval": "1h", "scanSpec": volumes})),
            ("CascadingRule", "volumes", json!({"matches": {"anyOf": []}, "scanSpec": volumes})),
            ("ScanType", "containers", json!({"extractResults": results, "jobTemplate": job})),
            ("ParseDefinition", "env", json!({"image": "a", "env": named(1024 + more)})),
            (
                "ScanCompletionHook",
                "env",
                json!({"type": "ReadOnly", "image": "a", "env": named(1024 + more)}),
            ),
        ]
    };
    for ((kind, list, full), (_, _, over)) in specs(0).into_iter().zip(specs(1)) {
        assert_eq!(limits::check(&full.to_string()), Ok(()));
        assert!(limits::check(&over.to_string()).is_err());
        create(&team, serde_json::from_value(with_spec(kind, full)?)?).await.context(kind)?;
        let answer = create(&team, serde_json::from_value(with_spec(kind, over)?)?).await;
        is_refused(answer, &[&format!("{list}: Too many")]).context(kind)?;
    }
    Ok(())
}

#[tokio::test]
async fn the_webhook_and_validate_refuse_a_large_scan_in_the_same_words() -> Result<()> {
    let (team, _, _processes) = guarded().await?;
    let folder = scratch_dir()?;
    let containers = json!(vec![json!({"name": "a", "env": named(1000)}); 5]);
    let labels: Value = (0..25_000).map(|number| (number.to_string(), "")).collect();
    for (field, value, words) in [
        ("volumes", named(257), "spec.volumes: it has 257 items, and the limit is 256"),
        ("initContainers", containers, "objects in all, and the limit is 4096"),
        ("nodeSelector", labels, "fields and list items in all, and the limit is 25000"),
        ("parameters", json!(["a".repeat(960 << 10)]), "bytes as JSON, and the limit is 983040"),
        ("parameters", json!(["<".repeat(160 << 10)]), "bytes as JSON, and the limit is 983040"),
    ] {
        let (scan, file) = (with_spec("Scan", scan_spec(field, value))?, folder.path().join("scan.json"));
        std::fs::write(&file, scan.to_string())?;
        is_refused(validate(&team.namespace, &[file])?.map_err(anyhow::Error::msg), &[words])?;
        is_refused(create(&team, serde_json::from_value(scan)?).await, &[words])?;
    }
    let largest = with_spec("Scan", scan_spec("parameters", json!(["a".repeat(958 << 10)])))?;
    create(&team, serde_json::from_value(largest)?).await.map(drop)
}

#[tokio::test]
async fn a_scan_stored_over_a_limit_is_still_labelled_failed_and_deleted() -> Result<()> {
    if scanmill_testkit::tools::kubernetes_lacks("validation ratcheting") {
        return Ok(());
    }
    let team = Tenant::fresh().await?;
    let mut spec = scan_spec("volumes", named(300));
    spec["initContainers"] = json!([{"name": "a", "env": named(1100)}]);
    team.put_unchecked([with_spec("Scan", spec)?]).await?;
    let patch = async |patch: &str, more: &[&str]| {
        team.cluster
            .kubectl(&[&["patch", "scan/large", "--type=merge", "--patch", patch], more].concat())
            .await
    };
    patch("metadata: {labels: {a: b}, finalizers: [example.com/a]}", &[]).await?;
    patch("status: {state: Errored}", &["--subresource=status"]).await?;
    team.cluster.kubectl(&["delete", "scan/large", "--wait=false"]).await?;
    patch("metadata: {finalizers: null}", &[]).await?;
    assert_eq!(team.list::<Scan>().await?, []);
    Ok(())
}
