//! `resourceMode: clusterWide`.

use anyhow::Result;
use scanmill_api::ScanState;
use scanmill_e2e::objects::{
    cluster_twin, cluster_wide_scan, findings_file, hook_image, merged, nmap_type, parser_image, scan,
};
use scanmill_e2e::{Lab, nmap_report};
use serde_json::json;

async fn lab_with_cluster_definitions() -> Result<Lab> {
    let lab = Lab::start().await?;
    let scan_type = merged(nmap_type(), json!({"spec": {"extractResults": {"type": lab.namespace}}}));
    let definitions = [scan_type, parser_image(json!({})), hook_image("hook", "ReadOnly", json!({}))];
    lab.put(definitions.map(|definition| cluster_twin(definition, &lab.namespace))).await?;
    Ok(lab)
}

#[tokio::test]
async fn each_mode_sees_only_its_own_kinds() -> Result<()> {
    let lab = lab_with_cluster_definitions().await?;
    let local = scan("local", json!({"scanType": lab.namespace}));
    lab.put([hook_image("local", "ReadOnly", json!({})), local, cluster_wide_scan("wide", &lab.namespace)])
        .await?;
    lab.deliver("wide", nmap_report(&[])).await?;
    let parser = lab.job("wide", "parser").await?;
    parser.upload(findings_file(&[])).await?;
    parser.succeed().await?;
    lab.job("wide", &lab.namespace).await?.succeed().await?;

    assert_eq!(lab.reaches("wide", ScanState::Done).await?.hooks().count(), 1);
    assert!(lab.fails("local", "ScanTypeNotFound").await?.contains("there is no ScanType"));
    Ok(())
}

#[tokio::test]
async fn a_failed_parser_image_is_told_that_it_needs_a_namespaced_definition() -> Result<()> {
    let lab = lab_with_cluster_definitions().await?;
    lab.put([cluster_wide_scan("wide", &lab.namespace)]).await?;
    lab.deliver("wide", nmap_report(&[])).await?;
    lab.job("wide", "parser").await?.fail("BackoffLimitExceeded").await?;
    let description = lab.fails("wide", "JobFailed").await?;
    assert!(
        description.contains(&format!("a namespaced ParseDefinition {:?}", lab.namespace)),
        "{description}"
    );
    Ok(())
}
