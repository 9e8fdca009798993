//! TolerationPolicies, as someone with kubectl meets them.

use anyhow::Result;
use scanmill_api::{Scan, ScanState};
use scanmill_e2e::{NMAP_TYPE, Tenant, cli, install_crds, nmap_report, scan};
use scanmill_testkit::{Cluster, ControlPlane, ControlPlaneOptions, Operator, Store, Webhook, eventually};
use serde_json::{Value, json};

use super::{is_refused, object, policy_for, refuses_key};

const NMAP: &str = "scanType: nmap, parameters: [127.0.0.1]";
const GLOBAL: &str = "defaults: [{key: pool, value: scans}], allowlist: [{key: zone, value: dmz}]";

/// A global policy would reach other tests, so these cases have a cluster of their own, and share it.
#[tokio::test]
async fn policies_decide_what_reaches_a_pod() -> Result<()> {
    let plane = ControlPlane::start(ControlPlaneOptions::default()).await?;
    install_crds(&plane).await?;
    let (store, webhook) = (Store::start().await?, Webhook::install(&plane).await?);
    let operator = Operator::on(&plane)?.envs(store.env()).args(webhook.args());
    let operator = operator.args(["--exclude-namespaces=other-*"]).start().await?;
    let team = Tenant::new(&plane, plane.namespace().await?).await?;

    with_no_policy_anything_goes(&team).await?;
    let own = policy_for(&team.namespace, "defaults: [{key: team, value: red}], allowlist: [{key: gpu}]");
    team.apply(&[&own, &object("TolerationPolicy", "global", GLOBAL)]).await?;
    refuses_key(&team.cluster, "secret", &format!("TolerationPolicy global, {}", team.namespace)).await?;

    a_namespace_gets_the_global_policies_and_its_own(&plane, &team).await?;
    exists_does_not_get_round_the_allowlist(&team).await?;
    every_kind_that_carries_tolerations_is_checked(&team).await?;
    an_update_answers_only_for_new_tolerations_and_gains_no_defaults(&team).await?;
    pods_gain_defaults_for_the_keys_that_nobody_gave(&team).await?;
    children_of_older_rules_and_schedules_are_refused_visibly(&team).await?;

    operator.stop()?;
    plane.kubectl(&["create", "namespace", "other-team"]).await?;
    plane.apply_in("other-team", &tolerating("{operator: Exists}")).await?;
    Ok(())
}

fn tolerating(tolerations: &str) -> String {
    scan("tolerant", &format!("tolerations: [{tolerations}]"))
}

async fn spec_of(team: &Tenant, scan: &str) -> Result<Value> {
    Ok(json!(team.api::<Scan>().get(scan).await?.spec))
}

async fn with_no_policy_anything_goes(team: &Tenant) -> Result<()> {
    let secret = "tolerations: [{key: secret}]";
    let rule = format!("matches: {{anyOf: [{{category: Open Port}}]}}, scanSpec: {{{NMAP}, {secret}}}");
    let schedule = format!("interval: 1h, suspend: true, scanSpec: {{{NMAP}, {secret}}}");
    team.apply(&[
        &scan("old", "suspend: true, tolerations: [{operator: Exists}], defaultTolerations: [{key: forged}]"),
        &object("CascadingRule", "old", &rule),
        &object("ScheduledScan", "old", &schedule),
    ])
    .await?;
    assert_eq!(spec_of(team, "old").await?["defaultTolerations"], Value::Null);
    Ok(())
}

async fn a_namespace_gets_the_global_policies_and_its_own(plane: &Cluster, team: &Tenant) -> Result<()> {
    let allowed = "{key: zone, value: dmz}, {key: gpu, value: any}, {key: pool, value: scans}";
    team.cluster.dry_run(&tolerating(allowed)).await?;
    let wrong_value = team.cluster.dry_run(&tolerating("{key: gpu}, {key: zone, value: core}")).await;
    let refusal =
        r#"spec.tolerations[1]: {"key":"zone","value":"core"} is not allowed by TolerationPolicy global"#;
    is_refused(wrong_value, &[refusal, "(allowed: zone=dmz, gpu, pool=scans, team=red)"])?;
    is_refused(plane.dry_run(&tolerating("{key: gpu}")).await, &["TolerationPolicy global (allowed"])
}

async fn exists_does_not_get_round_the_allowlist(team: &Tenant) -> Result<()> {
    team.cluster.dry_run(&tolerating("{key: gpu, operator: Exists}")).await?;
    let ways = "{key: zone, operator: Exists}, {operator: Exists}, {key: pool, operator: Exists}";
    let faults = [
        r#"[0]: {"key":"zone","operator":"Exists"} tolerates every value of its key"#,
        r#"[1]: {"operator":"Exists"} has no key"#,
        r#"[2]: {"key":"pool""#,
    ];
    is_refused(team.cluster.dry_run(&tolerating(ways)).await, &faults)
}

async fn every_kind_that_carries_tolerations_is_checked(team: &Tenant) -> Result<()> {
    let manifests = |key: &str| {
        let given = format!("tolerations: [{{key: {key}}}]");
        let scan_spec = format!("scanSpec: {{{NMAP}, {given}}}");
        [
            object("ScheduledScan", "a", &format!("interval: 1h, {scan_spec}")),
            object("CascadingRule", "a", &format!("matches: {{anyOf: []}}, {scan_spec}")),
            NMAP_TYPE.replace("restartPolicy: Never", &given),
            object("ParseDefinition", "a", &format!("image: a, {given}")),
            object("ScanCompletionHook", "a", &format!("type: ReadOnly, image: a, {given}")),
        ]
        .join("\n---\n")
    };
    team.cluster.dry_run(&manifests("gpu")).await?;
    let faults = [
        ("scheduledscans", "spec.scanSpec"),
        ("cascadingrules", "spec.scanSpec"),
        ("scantypes", "spec.jobTemplate.spec.template.spec"),
        ("parsedefinitions", "spec"),
        ("scancompletionhooks", "spec"),
    ]
    .map(|(kind, path)| format!("{kind}.scanmill.dev\" denied the request: {path}.tolerations[0]: "));
    is_refused(team.cluster.dry_run(&manifests("secret")).await, &faults.each_ref().map(String::as_str))?;

    let pinned = NMAP_TYPE.replace("restartPolicy: Never", "nodeName: vault");
    is_refused(
        team.cluster.dry_run(&pinned).await,
        &["template.spec.nodeName: \"vault\": it ignores taints"],
    )?;
    let administrators =
        object("ClusterParseDefinition", "a", "builtin: sarif, tolerations: [{key: secret}]");
    team.cluster.dry_run(&administrators).await.map(drop)
}

async fn an_update_answers_only_for_new_tolerations_and_gains_no_defaults(team: &Tenant) -> Result<()> {
    let patch = async |spec: Value| {
        let patch = json!({"spec": spec}).to_string();
        team.cluster.kubectl(&["patch", "scan/old", "--type=merge", "--patch", &patch]).await
    };
    team.cluster.kubectl(&["label", "scan/old", "kept=yes"]).await?;
    patch(json!({"tolerations": [{"key": "gpu"}, {"operator": "Exists"}]})).await?;
    assert_eq!(spec_of(team, "old").await?["defaultTolerations"], Value::Null);
    let changed = json!({"tolerations": [{"operator": "Exists", "effect": "NoExecute"}]});
    is_refused(patch(changed).await, &["spec.tolerations[0]"])?;
    is_refused(
        patch(json!({"defaultTolerations": [{"key": "secret"}]})).await,
        &["spec.defaultTolerations[0]"],
    )?;
    team.cluster.kubectl(&["delete", "scan/old"]).await.map(drop)
}

async fn pods_gain_defaults_for_the_keys_that_nobody_gave(team: &Tenant) -> Result<()> {
    let scan_type = NMAP_TYPE
        .replace("restartPolicy: Never", "restartPolicy: Never\n          tolerations: [{key: gpu}]");
    let own_pool = "tolerations: [{key: pool, value: scans, effect: NoSchedule}]";
    let (unset, set, empty) = (scan("unset", ""), scan("set", own_pool), scan("empty", "tolerations: []"));
    let forged = scan("forged", "defaultTolerations: [{operator: Exists}]");
    team.apply(&[&scan_type, &unset, &set, &empty, &forged]).await?;

    let (pool, red) = (json!({"key": "pool", "value": "scans"}), json!({"key": "team", "value": "red"}));
    for (name, expected) in [
        ("unset", json!([{"key": "gpu"}, pool, red])),
        ("forged", json!([{"key": "gpu"}, pool, red])),
        ("set", json!([{"key": "pool", "value": "scans", "effect": "NoSchedule"}, red])),
        ("empty", json!([pool, red])),
    ] {
        assert_eq!(json!(team.job(name, "scanner").await?.pod_spec().tolerations), expected, "{name}");
    }
    let sources =
        [r#"from ScanType nmap: [{"key":"gpu"}]"#, r#"from TolerationPolicy global: {"key":"pool""#];
    cli(&team.cluster, "explain unset", 0).await?.says(&sources)?;
    assert_eq!(spec_of(team, "unset").await?["tolerations"], Value::Null);
    assert_eq!(spec_of(team, "empty").await?["tolerations"], json!([]));
    assert_eq!(team.apply(&[&unset, &set, &empty]).await?.matches("unchanged").count(), 3);
    Ok(())
}

async fn children_of_older_rules_and_schedules_are_refused_visibly(team: &Tenant) -> Result<()> {
    let refusal = r#"spec.tolerations[0]: {"key":"secret"} is not allowed by TolerationPolicy global"#;
    let resume = r#"--patch={"spec": {"suspend": false}}"#;
    team.cluster.kubectl(&["patch", "scheduledscan/old", "--type=merge", resume]).await?;
    assert!(team.event("old", "ScanRefused").await?.contains(refusal));

    let allowed = format!("matches: {{anyOf: [{{category: Open Port}}]}}, scanSpec: {{{NMAP}}}");
    team.apply(&[
        &object("CascadingRule", "allowed", &allowed),
        &object("ScanCompletionHook", "cascade", "type: ReadOnly, builtin: cascading-scans"),
    ])
    .await?;
    team.apply(&[&scan("parent", "cascades: {}")]).await?;
    team.deliver("parent", nmap_report(&[80])).await?;
    let error = team.reaches("parent", ScanState::Errored).await?.error_description.unwrap();
    assert!(error.contains("1 of 2 follow-up Scans were refused") && error.contains(refusal), "{error}");

    let child = eventually("the other child exists", async || {
        let mut scans = team.list::<Scan>().await?.into_iter();
        scans.find(|scan| scan.name().starts_with("parent-nmap")).ok_or(anyhow::anyhow!("it does not"))
    });
    let child = child.await?.spec;
    assert_eq!((child.tolerations, child.default_tolerations.map(|it| it.len())), (None, Some(2)));
    Ok(())
}
