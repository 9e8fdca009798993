//! The CRDs' rules and the webhook's checks, as the API server applies them and as `scanmill validate` does.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, PostParams};
use kube::{Api, ResourceExt};
use scanmill_api::{Scan, ScanState, crd};
use scanmill_e2e::{NMAP_TYPE, Rig, Tenant, nmap_report, scan};
use scanmill_testkit::{Operator, Store, Webhook, binary, scratch_dir, workspace_path};
use serde_json::{Value, json};

use super::cases::{CRD_RULES, Case, WEBHOOK_CHECKS, expand};
use super::{is_refused, object, policy_for, refuses_key};

/// A namespace that may tolerate `gpu`, its policy, and the processes that enforce that.
pub(super) async fn guarded() -> Result<(Tenant, String, (Operator, Store))> {
    let (team, store) = (Tenant::fresh().await?, Store::start().await?);
    let policy = policy_for(&team.namespace, "allowlist: [{key: gpu}, {key: example.com/a_b.c}]");
    team.apply(&[&policy]).await?;
    let webhook = Webhook::install(&team.cluster).await?;
    let operator =
        team.operator_through(&team.cluster)?.envs(store.env()).args(webhook.args()).start().await?;
    refuses_key(&team.cluster, "secret", "is not allowed").await?;
    Ok((team, policy, (operator, store)))
}

/// Runs `scanmill validate` with no cluster in reach. `Err` holds what it printed if it failed.
pub(super) fn validate(namespace: &str, paths: &[PathBuf]) -> Result<Result<String, String>> {
    let mut command = Command::new(binary("scanmill")?);
    let output = command.env_clear().args(["validate", "-R", "-n", namespace]).args(paths).output()?;
    let printed = String::from_utf8([output.stdout, output.stderr].concat())?;
    Ok(if output.status.success() { Ok(printed) } else { Err(printed) })
}

fn manifests(cases: &[Case], value: impl Fn(&Case) -> &str) -> String {
    let manifest = |(number, case): (usize, &Case)| {
        let name = format!("case-{number}, annotations: {{DOMAIN: example.com}}");
        expand(&object(case.0.kind, &name, &case.0.spec.replace('$', value(case))))
    };
    cases.iter().enumerate().map(manifest).collect::<Vec<_>>().join("---\n")
}

#[tokio::test]
async fn each_rule_accepts_and_refuses_alike_in_the_cluster_and_without_one() -> Result<()> {
    let (team, policy, _processes) = guarded().await?;
    let (cases, folder) = ([CRD_RULES, WEBHOOK_CHECKS].concat(), scratch_dir()?);
    let offline = |manifests: &str| {
        let file = folder.path().join("cases.yaml");
        std::fs::write(&file, format!("{manifests}---\n{policy}"))?;
        validate(&team.namespace, &[file])
    };
    let good = manifests(&cases, |case| case.1);
    team.cluster.dry_run(&good).await?;
    assert!(offline(&good)?.unwrap().contains(&format!("Objects checked: {}.", cases.len() + 1)));

    let bad = manifests(&cases, |case| case.2);
    let printed = offline(&bad)?.unwrap_err();
    for (number, (manifest, (place, _, value, rest, words))) in bad.split("---\n").zip(&cases).enumerate() {
        let field = format!("{}{rest}: ", place.field);
        let answer = create(&team, serde_saphyr::from_str(manifest)?).await;
        is_refused(answer, &[&field, words]).with_context(|| format!("{} with {value}", place.kind))?;
        let start = format!("cases.yaml:{}: {} case-{number}: {field}", number * 5 + 4, place.kind);
        assert!(
            printed.lines().any(|line| line.contains(&start) && line.contains(words)),
            "{start}\n{printed}"
        );
    }
    Ok(())
}

#[test]
fn no_rule_lacks_a_case() {
    let is_ours = |crd: &Value| CRD_RULES.iter().any(|case| crd["spec"]["names"]["kind"] == case.0.kind);
    for crd in crd::all().into_iter().filter(is_ours) {
        let text = crd.to_string();
        let messages = text.split(r#"","message":""#).skip(1).filter_map(|rest| rest.split('"').next());
        for message in messages.filter(|message| !message.contains(FROZEN)) {
            assert!(CRD_RULES.iter().any(|case| message.contains(case.4)), "{message}");
        }
    }
}

/// A dry run, without kubectl's limit on size or its time to start.
pub(super) async fn create(team: &Tenant, object: DynamicObject) -> Result<String> {
    let kind = GroupVersionKind::try_from(object.types.as_ref().context("it has no kind")?)?;
    let (client, resource) = (team.client.clone(), ApiResource::from_gvk(&kind));
    let api = if kind.kind.starts_with("Cluster") || kind.group == "scanmill.dev" {
        Api::all_with(client, &resource)
    } else {
        Api::default_namespaced_with(client, &resource)
    };
    match api.create(&PostParams { dry_run: true, field_manager: None }, &object).await {
        Err(kube::Error::Api(status)) => anyhow::bail!("{}", status.message),
        created => Ok(created?.name_any()),
    }
}

const FROZEN: &str = "it cannot change: create another Scan";

#[tokio::test]
async fn what_a_scan_scans_cannot_change_though_its_schedule_may() -> Result<()> {
    let team = Tenant::fresh().await?;
    let schedule = object("ScheduledScan", "a", &expand("interval: 1h, scanSpec: {NMAP}"));
    team.apply(&[&scan("a", ""), &schedule]).await?;
    let patch = async |what: &str, spec: String| {
        team.cluster.kubectl(&["patch", what, "--type=merge", "--patch", &format!("spec: {{{spec}}}")]).await
    };
    let changes = [("scanType", "other"), ("parameters", "[other]"), ("resourceMode", "clusterWide")];
    for (field, value) in changes {
        is_refused(
            patch("scan/a", format!("{field}: {value}")).await,
            &[&format!("spec.{field}: "), FROZEN],
        )?;
    }
    let all = changes.map(|(field, value)| format!("{field}: {value}")).join(", ");
    patch("scheduledscan/a", format!("scanSpec: {{{all}}}")).await?;
    patch("scan/a", "suspend: true, scanType: nmap, resourceMode: null".into()).await.map(drop)
}

#[tokio::test]
async fn an_object_stored_before_the_rules_is_still_finished_and_deleted() -> Result<()> {
    if scanmill_testkit::tools::kubernetes_lacks("validation ratcheting") {
        return Ok(());
    }
    let rig = Rig::start().await?;
    let many = vec!["{key: 'not a key', operator: Sometimes}"; 300].join(",");
    let scope = "cascades: {scopeLimiter: {allOf: [{key: a, operator: b, values: []}]}}";
    let bad_placement =
        scan("refused", &format!("ttlSecondsAfterFinished: -1, suspend: true, tolerations: [{many}]"));
    let schedule = object("ScheduledScan", "old", &expand("interval: 1d, scanSpec: {NMAP}"));
    rig.apply(&[NMAP_TYPE]).await?;
    rig.store_unchecked(&[&scan("old", scope), &bad_placement, &schedule]).await?;

    rig.deliver("old", nmap_report(&[80])).await?;
    rig.reaches("old", ScanState::Done).await?;
    rig.event("old", "InvalidSchedule").await?;
    let edit = r#"--patch={"metadata": {"labels": {"a": "b"}}, "spec": {"priority": 1}}"#;
    rig.cluster.kubectl(&["patch", "scan/refused", "--type=merge", edit]).await?;
    let fail = r#"--patch={"status": {"state": "Errored"}}"#;
    rig.cluster.kubectl(&["patch", "scan/refused", "--type=merge", "--subresource=status", fail]).await?;
    let worse = r#"--patch={"spec": {"interval": "2d"}}"#;
    is_refused(
        rig.cluster.kubectl(&["patch", "scheduledscan/old", "--type=merge", worse]).await,
        &["units"],
    )?;

    rig.cluster.kubectl(&["delete", "scans,scheduledscans", "--all", "--timeout=3m"]).await?;
    assert_eq!(rig.list::<Scan>().await?, []);
    Ok(())
}

#[tokio::test]
async fn the_largest_objects_fit_the_run_time_budget_and_larger_ones_are_refused() -> Result<()> {
    let team = Tenant::fresh().await?;
    let full = |item: Value| json!(vec![item; 256]);
    let (name, text) = ("a".repeat(63), "a".repeat(4096));
    let key = format!("{}/{name}", "a".repeat(253));
    let tolerations = full(
        json!({"key": key, "operator": "Equal", "value": name, "effect": "NoExecute", "tolerationSeconds": 1}),
    );
    let scope_key = format!("{:a<317}", "scope.cascading.securecodebox.io/");
    let scope = full(json!({"key": scope_key, "operator": "NotSubdomainOf", "values": ["a"]}));
    let scan_spec = json!({
        "scanType": text, "parameters": vec![&name; 10_000], "tolerations": tolerations, "timeout": "1s".repeat(32),
        "cascades": {"scopeLimiter": {"allOf": scope, "anyOf": scope, "noneOf": scope}},
    });
    let mut scan = scan_spec.clone();
    scan["defaultTolerations"] = tolerations.clone();
    let annotations: Value = (0..256).map(|number| (format!("{number:a<317}"), "a")).collect();
    let pod = json!({"containers": [{"name": "a"}], "tolerations": tolerations});
    let results = json!({"type": text, "location": format!("{:a<4096}", "/home/securecodebox/")});
    let selector = json!({"matchExpressions": full(json!({"key": key, "operator": "In", "values": [name]}))});
    let allowlist = full(json!({"key": key, "value": name}));
    let built = |kind, spec| -> Result<DynamicObject> {
        Ok(serde_saphyr::from_str::<DynamicObject>(&object(kind, "largest", ""))?.data(json!({"spec": spec})))
    };
    for (kind, spec) in [
        ("Scan", scan.clone()),
        ("ScheduledScan", json!({"interval": "1s".repeat(32), "schedule": text, "scanSpec": scan_spec})),
        (
            "CascadingRule",
            json!({"matches": {"anyOf": []}, "scanSpec": scan_spec, "scanAnnotations": annotations}),
        ),
        (
            "ScanType",
            json!({"extractResults": results, "jobTemplate": {"spec": {"template": {"spec": pod}}}}),
        ),
        ("ParseDefinition", json!({"image": text, "tolerations": tolerations})),
        ("ScanCompletionHook", json!({"type": "ReadOnly", "image": text, "tolerations": tolerations})),
        (
            "TolerationPolicy",
            json!({"namespaceSelector": selector, "defaults": tolerations, "allowlist": allowlist}),
        ),
    ] {
        create(&team, built(kind, spec)?).await.context(kind)?;
    }
    // An update adds the transition rules to the cost.
    let scans = team.api::<Scan>();
    let mut stored = scans
        .create(&PostParams::default(), &Scan::new("largest", serde_json::from_value(scan.clone())?))
        .await?;
    stored.spec.suspend = true;
    scans.replace("largest", &PostParams::default(), &stored).await?;
    team.cluster.kubectl(&["delete", "scan/largest"]).await?;

    scan["tolerations"] = json!(vec![json!({"key": "a"}); 257]);
    is_refused(create(&team, built("Scan", scan)?).await, &["spec.tolerations: Too many: 257", "at most 256"])
}

#[tokio::test]
async fn the_shipped_manifests_are_accepted() -> Result<()> {
    are_accepted(&[workspace_path("examples"), workspace_path("deploy/scanners")]).await
}

#[tokio::test]
#[ignore = "needs SCANMILL_REFERENCE"]
async fn the_recorded_manifests_are_accepted() -> Result<()> {
    are_accepted(&[crate::reference::reference("manifests")?]).await
}

async fn are_accepted(folders: &[PathBuf]) -> Result<()> {
    let (team, _, _processes) = guarded().await?;
    for folder in folders {
        let folder = format!("--filename={}", folder.display());
        team.cluster.kubectl(&["create", "--dry-run=server", "--recursive", &folder]).await?;
    }
    validate(&team.namespace, folders)?.unwrap();
    Ok(())
}
