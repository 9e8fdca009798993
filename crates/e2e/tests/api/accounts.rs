//! The accounts that a Scan's pods run under.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::ServiceAccount;
use k8s_openapi::api::rbac::v1::{Role, RoleBinding};
use kube::api::{DeleteParams, Patch, PatchParams};
use scanmill_e2e::objects::{
    findings_file, hook_image, nmap_type, nmap_type_with_pod, parser_image, plain_scan,
};
use scanmill_e2e::{Lab, nmap_report};
use scanmill_testkit::{eventually, random_name};
use serde_json::json;

/// What the account of this name is granted, as `VERB RESOURCE`.
async fn rights(lab: &Lab, account: &str) -> Result<Vec<String>> {
    lab.api::<ServiceAccount>().get(account).await?;
    let binding = lab.api::<RoleBinding>().get(account).await?;
    let subject = json!([{"kind": "ServiceAccount", "name": account, "namespace": lab.namespace}]);
    ensure!(json!(binding.subjects) == subject, "it binds {:?}", binding.subjects);
    let mut rights = BTreeSet::new();
    for rule in lab.api::<Role>().get(&binding.role_ref.name).await?.rules.unwrap_or_default() {
        for resource in rule.resources.unwrap_or_default() {
            rights.extend(rule.verbs.iter().map(|verb| format!("{verb} {resource}")));
        }
    }
    Ok(rights.into_iter().collect())
}

#[tokio::test]
async fn each_account_has_exactly_the_rights_that_its_pods_need() -> Result<()> {
    let lab = Lab::start().await?;
    let hook = hook_image("hook", "ReadOnly", json!({}));
    lab.put([nmap_type(), parser_image(json!({})), hook, plain_scan("rights")]).await?;
    lab.deliver("rights", nmap_report(&[])).await?;
    let parser = lab.job("rights", "parser").await?;
    parser.upload(findings_file(&[])).await?;
    parser.succeed().await?;
    lab.job("rights", "hook").await?;

    let of_scans = ["get scans", "get scans/status", "patch scans/status"];
    assert_eq!(rights(&lab, "lurker").await?, ["get pods"]);
    assert_eq!(rights(&lab, "parser").await?, [&["get parsedefinitions"][..], &of_scans].concat());
    assert_eq!(rights(&lab, "scan-completion-hook").await?, of_scans);
    Ok(())
}

#[tokio::test]
async fn a_definition_that_names_its_account_keeps_it_and_gets_no_other() -> Result<()> {
    let lab = Lab::start().await?;
    let own = json!({"serviceAccountName": "own"});
    lab.put([nmap_type_with_pod(own.clone()), hook_image("hook", "ReadOnly", own), plain_scan("own")])
        .await?;
    lab.deliver("own", nmap_report(&[])).await?;
    for role in ["scanner", "hook"] {
        assert_eq!(lab.job("own", role).await?.pod_spec().service_account_name.as_deref(), Some("own"));
    }
    assert_eq!(lab.list::<Role>().await?, []);
    Ok(())
}

#[tokio::test]
async fn a_deleted_or_altered_account_is_repaired_for_later_scans() -> Result<()> {
    let lab = Lab::start().await?;
    lab.put([nmap_type(), plain_scan("before")]).await?;
    lab.job("before", "scanner").await?;

    let params = PatchParams::default();
    let too_much = json!({"rules": [{"apiGroups": [""], "resources": ["secrets"], "verbs": ["list"]}]});
    lab.api::<ServiceAccount>().delete("lurker", &DeleteParams::default()).await?;
    lab.api::<Role>().patch("lurker", &params, &Patch::Merge(too_much)).await?;
    lab.api::<RoleBinding>().patch("lurker", &params, &Patch::Merge(json!({"subjects": []}))).await?;

    // Jobs that are made within a second of each other share one check.
    eventually("the account is whole again", async || {
        let name = random_name("after");
        lab.put([plain_scan(&name)]).await?;
        lab.job(&name, "scanner").await?;
        ensure!(rights(&lab, "lurker").await? == ["get pods"], "its Role is still altered");
        Ok(())
    })
    .await
}
