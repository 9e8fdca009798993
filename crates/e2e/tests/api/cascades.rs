//! Follow-up Scans, as the operator makes them.

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::ResourceQuota;
use kube::ResourceExt;
use kube::api::{Patch, PatchParams};
use scanmill_api::{Scan, ScanCondition, ScanState};
use scanmill_e2e::objects::{builtin_hook, merged, nmap_type, object, scan};
use scanmill_e2e::{Lab, is_status_write, nmap_report};
use scanmill_testkit::eventually;
use scanmill_testkit::proxy::{Fault, Request};
use serde_json::{Value, json};

/// A rule that starts one child for each open port.
fn rule(name: &str, scan_spec: Value) -> Value {
    let scan_spec = merged(json!({"scanType": "nmap", "parameters": ["{{attributes.port}}"]}), scan_spec);
    object(
        "CascadingRule",
        name,
        json!({"matches": {"anyOf": [{"category": "Open Port"}]}, "scanSpec": scan_spec}),
    )
}

async fn start_parent(lab: &Lab, rules: impl IntoIterator<Item = Value>) -> Result<()> {
    lab.put(rules).await?;
    let parent = json!({"cascades": {}, "tolerations": [{"key": "parent", "operator": "Exists"}]});
    lab.put([builtin_hook("cascade", "cascading-scans", 0, &[]), nmap_type(), scan("parent", parent)])
        .await?;
    lab.reaches("parent", ScanState::Scanning).await.map(drop)
}

async fn children(lab: &Lab) -> Result<Vec<Scan>> {
    let mut scans = lab.list::<Scan>().await?;
    scans.retain(|scan| scan.name() != "parent");
    scans.sort_by(|a, b| a.spec.parameters.cmp(&b.spec.parameters));
    Ok(scans)
}

fn parameters(children: &[Scan]) -> Vec<String> {
    children.iter().map(|child| child.spec.parameters.join(" ")).collect()
}

fn is_child_creation(request: &Request) -> bool {
    request.method == "POST" && request.resource() == "scans"
}

#[tokio::test]
async fn each_child_is_made_exactly_once_however_often_the_cascade_is_retried() -> Result<()> {
    Lab::on_each_store(async |lab| {
        start_parent(lab, [rule("ports", json!({}))]).await?;
        let (mut creations, mut writes) = (0, 0);
        lab.proxy.inject(move |request| {
            if is_child_creation(request) {
                creations += 1;
                [Some(Fault::DropReply), None, Some(Fault::Refuse(500))].get(creations - 1).copied()?
            } else if is_status_write(request) && request.path.contains("/parent/") {
                writes += 1;
                (writes <= 2).then_some(Fault::Refuse(500))
            } else {
                None
            }
        });
        lab.deliver("parent", nmap_report(&[1, 2, 3])).await?;

        let findings = lab.findings("parent").await?;
        let children = children(lab).await?;
        assert_eq!(parameters(&children), ["1", "2", "3"]);
        assert!(lab.requests(is_child_creation) > 3);
        for child in &children {
            let id = &child.annotations()["cascading.securecodebox.io/matched-finding"];
            let matched = findings.iter().find(|finding| finding["id"] == *id);
            assert_eq!(
                matched.map(|it| it["attributes"]["port"].to_string()).as_ref(),
                child.spec.parameters.first()
            );
        }
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_child_runs_with_its_rules_settings_and_the_rule_does_not_run_on_it_again() -> Result<()> {
    let lab = Lab::start().await?;
    let settings = json!({
        "parameters": ["{{location}}"], "tolerations": [], "nodeSelector": {"pool": "scans"},
        "resources": {"limits": {"cpu": "2"}}, "ttlSecondsAfterFinished": 3600,
    });
    start_parent(&lab, [rule("ports", settings)]).await?;
    lab.deliver("parent", nmap_report(&[80])).await?;
    let findings = lab.findings("parent").await?;

    let child = children(&lab).await?.remove(0);
    assert!(findings.iter().any(|finding| finding["location"] == child.spec.parameters[0]));
    assert!(child.spec.parameters[0].contains("://"));
    assert_eq!(
        (child.spec.ttl_seconds_after_finished, child.spec.tolerations.as_deref()),
        (Some(3600), Some(&[][..]))
    );
    let pod = json!(lab.job(child.name(), "scanner").await?.pod_spec());
    assert_eq!(
        [&pod["nodeSelector"]["pool"], &pod["containers"][0]["resources"]["limits"]["cpu"]],
        ["scans", "2"]
    );

    lab.deliver(child.name(), nmap_report(&[80])).await?;
    lab.reaches(child.name(), ScanState::Done).await?;
    assert_eq!(children(&lab).await?.len(), 1);
    Ok(())
}

#[tokio::test]
async fn a_child_that_the_api_server_refuses_is_a_visible_error_and_its_siblings_are_made() -> Result<()> {
    let lab = Lab::start().await?;
    start_parent(&lab, [rule("ports", json!({}))]).await?;
    let mut is_first = true;
    lab.proxy.inject(move |request| {
        (is_child_creation(request) && std::mem::take(&mut is_first)).then_some(Fault::Refuse(422))
    });
    lab.deliver("parent", nmap_report(&[1, 2, 3])).await?;
    let description = lab.fails("parent", "HookFailed").await?;
    assert!(description.contains("1 of 3 follow-up Scans were refused"), "{description}");
    assert_eq!(children(&lab).await?.len(), 2);
    Ok(())
}

#[tokio::test]
async fn a_bad_rule_and_an_unsafe_value_are_reported_while_the_good_rule_runs() -> Result<()> {
    let lab = Lab::start().await?;
    let bad = rule("bad", json!({"parameters": ["{{#unclosed}}"]}));
    let by_name = rule("by-name", json!({"parameters": ["{{$.hostOrIP}}"]}));
    start_parent(&lab, [bad, by_name, rule("good", json!({}))]).await?;
    lab.deliver("parent", nmap_report(&[80]).replace("localhost", "--flag")).await?;

    lab.reaches("parent", ScanState::Done).await?;
    assert_eq!(parameters(&children(&lab).await?), ["80"]);
    assert!(lab.event("parent", "InvalidCascadingRule").await?.starts_with("CascadingRule bad: "));
    assert!(lab.event("parent", "ChildRefused").await?.starts_with("CascadingRule by-name: "));
    Ok(())
}

/// No controller keeps the quota's status here, so the test does.
async fn allow_scans(lab: &Lab, limit: usize) -> Result<()> {
    const SCANS: &str = "count/scans.execution.securecodebox.io";
    let (hard, used) = (json!({SCANS: limit.to_string()}), lab.list::<Scan>().await?.len().to_string());
    let quota = json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "few"}, "spec": {"hard": hard}});
    lab.put([quota]).await?;
    let status = Patch::Merge(json!({"status": {"hard": hard, "used": {SCANS: used}}}));
    lab.api::<ResourceQuota>().patch_status("few", &PatchParams::default(), &status).await?;
    Ok(())
}

#[tokio::test]
async fn children_that_a_quota_refuses_wait_and_one_that_has_come_and_gone_does_not_come_again() -> Result<()>
{
    let lab = Lab::start().await?;
    start_parent(&lab, [rule("ports", json!({}))]).await?;
    allow_scans(&lab, 1).await?;
    eventually("the quota is in force", async || {
        ensure!(lab.cluster.dry_run(&scan("probe", json!({})).to_string()).await.is_err());
        Ok(())
    })
    .await?;
    allow_scans(&lab, 6).await?;
    lab.deliver("parent", nmap_report(&(1..=20).collect::<Vec<_>>())).await?;

    assert!(lab.event("parent", "FollowUpsForbidden").await?.contains("exceeded quota"));
    let status = lab.reaches("parent", ScanState::HookProcessing).await?;
    assert_eq!(
        status.condition(ScanCondition::Stalled).context("it is not stalled")?.reason,
        "FollowUpsForbidden"
    );
    let early = eventually("one is made", async || children(&lab).await?.pop().context("none is")).await?;
    lab.delete_scan(early.name()).await?;
    lab.loses_scan(early.name()).await?;

    allow_scans(&lab, 100).await?;
    lab.reaches("parent", ScanState::Done).await?;
    assert_eq!(children(&lab).await?.len(), 19);
    Ok(())
}

#[tokio::test]
async fn rules_that_match_each_others_findings_run_each_command_line_once() -> Result<()> {
    let lab = Lab::start().await?;
    let tolerant = json!({"tolerations": [{"key": "rule", "operator": "Exists"}]});
    start_parent(&lab, ["a", "b", "c", "d"].map(|name| rule(name, tolerant.clone()))).await?;
    while let Some(scan) = lab.list::<Scan>().await?.iter().find(|scan| !scan.state().is_finished()) {
        lab.deliver(scan.name(), nmap_report(&[1, 2, 3, 4])).await?;
        lab.reaches(scan.name(), ScanState::Done).await?;
    }
    assert_eq!(parameters(&children(&lab).await?), ["1", "2", "3", "4"]);
    Ok(())
}

/// Ends `root` and its child, and gives the grandchild, which runs on.
async fn leave_a_grandchild(lab: &Lab, root: &str) -> Result<String> {
    let mut last = root.to_owned();
    for port in [1, 2] {
        lab.deliver(&last, nmap_report(&[port])).await?;
        let is_next = |scan: &Scan| scan.owner_references().iter().any(|owner| owner.name == last);
        last = eventually("the next is made", async || {
            lab.list::<Scan>().await?.into_iter().find(is_next).map(|it| it.name_any()).context("it is not")
        })
        .await?;
    }
    lab.reaches(&last, ScanState::Scanning).await?;
    Ok(last)
}

fn two_levels() -> [Value; 4] {
    [
        rule("a", json!({})),
        rule("b", json!({})),
        builtin_hook("cascade", "cascading-scans", 0, &[]),
        nmap_type(),
    ]
}

#[tokio::test]
async fn a_parents_ttl_waits_for_its_whole_cascade() -> Result<()> {
    let lab = Lab::start().await?;
    lab.put(two_levels()).await?;
    lab.put([scan("parent", json!({"cascades": {}, "ttlSecondsAfterFinished": 0}))]).await?;
    let grandchild = leave_a_grandchild(&lab, "parent").await?;

    lab.put([scan("clock", json!({"ttlSecondsAfterFinished": 2}))]).await?;
    lab.deliver("clock", nmap_report(&[])).await?;
    lab.loses_scan("clock").await?;
    assert_eq!(lab.findings("parent").await?.len(), 2);
    lab.deliver(&grandchild, nmap_report(&[])).await?;
    lab.loses_scan("parent").await
}

#[tokio::test]
async fn a_run_is_neither_pruned_nor_followed_under_forbid_until_its_whole_cascade_has_ended() -> Result<()> {
    let lab = Lab::start().await?;
    lab.put(two_levels()).await?;
    let spec = json!({"interval": "1s", "concurrencyPolicy": "Forbid", "successfulJobsHistoryLimit": 0,
        "scanSpec": scan("", json!({"cascades": {}}))["spec"]});
    lab.put([object("ScheduledScan", "often", spec)]).await?;
    let runs = async || {
        let scans = lab.list::<Scan>().await?.into_iter();
        let runs = scans.filter(|scan| scan.owner_references()[0].kind == "ScheduledScan");
        anyhow::Ok(runs.map(|run| run.name_any()).collect::<Vec<_>>())
    };
    let first = eventually("it has a run", async || runs().await?.pop().context("it has none")).await?;
    let grandchild = leave_a_grandchild(&lab, &first).await?;

    // Two more runs would be due in this time.
    tokio::time::sleep(std::time::Duration::from_secs(2)).await;
    assert_eq!(runs().await?, [first.as_str()]);
    lab.deliver(&grandchild, nmap_report(&[])).await?;
    eventually("the next run has taken its place", async || {
        ensure!(matches!(&runs().await?[..], [next] if *next != first));
        Ok(())
    })
    .await
}
