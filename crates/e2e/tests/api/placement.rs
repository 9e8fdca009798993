//! The placement table, for all three kinds of Job.

use anyhow::Result;
use scanmill_e2e::objects::{findings_file, hook_image, nmap_type_with_pod, parser_image, scan};
use scanmill_e2e::{Lab, nmap_report};
use serde_json::{Value, json};

const ROLES: [&str; 3] = ["scanner", "parser", "hook"];

fn affinity(owner: &str) -> Value {
    let terms = json!([{"matchExpressions": [{"key": owner, "operator": "Exists"}]}]);
    json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}})
}

fn tolerations(owner: &str) -> Value {
    json!([{"key": owner, "operator": "Exists"}])
}

fn placement(owner: &str) -> Value {
    let selector = json!({"shared": owner, owner: "yes"});
    json!({"affinity": affinity(owner), "tolerations": tolerations(owner), "nodeSelector": selector})
}

/// The pod specs of a Scan's scanner, parser and hook.
async fn pods_of(lab: &Lab, name: &str, spec: Value) -> Result<[Value; 3]> {
    lab.put([scan(name, spec)]).await?;
    lab.deliver(name, nmap_report(&[])).await?;
    let parser = lab.job(name, "parser").await?;
    parser.upload(findings_file(&[])).await?;
    parser.succeed().await?;
    Ok([lab.job(name, "scanner").await?, parser, lab.job(name, "hook").await?]
        .map(|job| json!(job.pod_spec())))
}

#[tokio::test]
async fn a_scans_affinity_and_tolerations_replace_the_definitions_unless_unset_and_empty_stays_empty()
-> Result<()> {
    Lab::on_each_store(async |lab| {
        let hook = hook_image("hook", "ReadOnly", placement("hook"));
        lab.put([nmap_type_with_pod(placement("scanner")), parser_image(placement("parser")), hook]).await?;

        for (field, value_of, empty) in
            [("affinity", affinity as fn(&str) -> Value, json!({})), ("tolerations", tolerations, json!([]))]
        {
            let other = if field == "affinity" { "tolerations" } else { "affinity" };
            let set = pods_of(lab, &format!("set-{field}"), json!({field: value_of("scan")})).await?;
            let emptied = pods_of(lab, &format!("empty-{field}"), json!({field: empty})).await?;
            for ((role, set), emptied) in ROLES.into_iter().zip(set).zip(emptied) {
                assert_eq!(set[field], value_of("scan"), "{role}");
                assert_eq!(emptied[field], Value::Null, "{role}");
                assert_eq!([&set[other], &emptied[other]], [&placement(role)[other]; 2], "{role}");
            }
            let stored = lab.api::<scanmill_api::Scan>().get(&format!("empty-{field}")).await?;
            assert!(stored.metadata.finalizers.is_some());
            assert_eq!(json!(stored.spec)[field], empty);
        }

        let pods =
            pods_of(lab, "selector", json!({"nodeSelector": placement("scan")["nodeSelector"]})).await?;
        for (role, pod) in ROLES.into_iter().zip(pods) {
            assert_eq!(pod["nodeSelector"], json!({"shared": "scan", "scan": "yes", role: "yes"}));
        }
        Ok(())
    })
    .await
}

#[tokio::test]
async fn nothing_is_copied_from_the_scanner_to_the_parser_or_a_hook() -> Result<()> {
    let lab = Lab::start().await?;
    let hook = hook_image("hook", "ReadOnly", json!({}));
    lab.put([nmap_type_with_pod(placement("scanner")), parser_image(json!({})), hook]).await?;
    let [scanner, parser, hook] = pods_of(&lab, "unset", json!({})).await?;
    for field in ["affinity", "tolerations", "nodeSelector"] {
        assert_eq!(scanner[field], placement("scanner")[field]);
        assert_eq!([&parser[field], &hook[field]], [&Value::Null; 2]);
    }
    Ok(())
}
