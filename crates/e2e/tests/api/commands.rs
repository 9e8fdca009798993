//! The commands that people use with a cluster.

use anyhow::{Context, Result, ensure};
use kube::ResourceExt;
use scanmill_api::{Scan, ScanState, ScheduledScan};
use scanmill_e2e::{Invocation, NMAP_TYPE, Rig, Tenant, cli, nmap_report, scan};
use scanmill_testkit::{Cluster, eventually, workspace_path};
use serde_json::json;

/// A Scan that has yet to end.
async fn next_scan(tenant: &Tenant) -> Result<String> {
    eventually("a Scan has started", async || {
        let scans = tenant.list::<Scan>().await?;
        scans.iter().find(|scan| !scan.state().is_finished()).map(Scan::name_any).context("none has")
    })
    .await
}

async fn finish(tenant: &Tenant, scan: &str, ports: &[u16]) -> Result<()> {
    tenant.deliver(scan, nmap_report(ports)).await?;
    tenant.reaches(scan, ScanState::Done).await.map(drop)
}

/// A user who may get Scans, and do nothing else.
async fn reader(tenant: &Tenant) -> Result<Cluster> {
    tenant.cluster.kubectl(&["create", "role", "reader", "--verb=get", "--resource=scans"]).await?;
    tenant.cluster.kubectl(&["create", "rolebinding", "reader", "--role=reader", "--user=reader"]).await?;
    let reader = tenant.cluster.as_user("reader", &[]).await?;
    eventually("the right is in force", async || reader.kubectl(&["auth", "can-i", "get", "scans"]).await)
        .await?;
    Ok(reader)
}

#[tokio::test]
async fn scan_waits_for_the_whole_cascade_which_tree_and_findings_then_show() -> Result<()> {
    let rig = Rig::start().await?;
    let example = std::fs::read_to_string(workspace_path("examples/cascade.yaml"))?;
    rig.apply(&[NMAP_TYPE, example.rsplit_once("\n---").context("it has one document")?.0]).await?;

    let line = "scan nmap --name root -l team=web --cascade=example=cascade --wait -o json -- -p80 127.0.0.1";
    let waiting = Invocation::start(&rig.cluster, line)?;
    finish(&rig, &next_scan(&rig).await?, &[80]).await?;
    let child = next_scan(&rig).await?;
    finish(&rig, &child, &[8443]).await?;
    let printed = waiting.exits(0).await?;
    assert_eq!(
        printed.says(&["root: Done, 2 findings", &format!("{child}: Done")])?.each("/attributes/port")?,
        [80, 8443]
    );
    assert_eq!(rig.api::<Scan>().get("root").await?.spec.parameters, ["-p80", "127.0.0.1"]);

    cli(&rig.cluster, "tree root", 0).await?.says(&[&format!("└─ {child}  nmap  Done   2 findings")])?;
    assert_eq!(
        cli(&rig.cluster, "tree -l team=web -o json", 0).await?.each("/children/0/name")?,
        [json!(child)]
    );
    cli(&rig.cluster, "tree -A", 0).await?.says(&[&format!("{}/root", rig.namespace)])?;
    let elsewhere = rig.cluster.in_namespace("default").await?;
    let alone = format!("findings scan/root --no-cascade -n {} --context test -o json", rig.namespace);
    assert_eq!(cli(&elsewhere, &alone, 0).await?.each("/attributes/port")?, [80]);
    let by_file =
        format!("findings root --kubeconfig {} --search 8443 -o json", rig.cluster.kubeconfig().display());
    assert_eq!(cli(&elsewhere, &by_file, 0).await?.each("/scan/name")?, [json!(child)]);
    cli(&rig.cluster, "findings --fail-on informational", 3).await?.says(&["Failed on 4 findings"])?;
    cli(&rig.cluster, "findings absent", 1).await?.says(&["not found"])?;
    Ok(())
}

#[tokio::test]
async fn a_gate_waits_unasked_and_a_scan_that_fails_or_goes_never_passes_it() -> Result<()> {
    let rig = Rig::start().await?;
    rig.apply(&[NMAP_TYPE]).await?;
    let gate = Invocation::start(&rig.cluster, "scan nmap --fail-on high -- 127.0.0.1")?;
    rig.job(&next_scan(&rig).await?, "scanner").await?.fail("BackoffLimitExceeded").await?;
    assert_eq!(gate.exits(4).await?.says(&["Errored, Scanner: "])?.stdout, "");

    let gate = Invocation::start(&rig.cluster, "scan nmap --wait -- 127.0.0.1")?;
    rig.cluster.kubectl(&["delete", "scan", &next_scan(&rig).await?]).await?;
    gate.exits(4).await?.says(&["deleted before it ended"])?;

    cli(&rig.cluster, "scan nmap --timeout 100ms -- 127.0.0.1", 4).await?.says(&["Stopped waiting"])?;
    cli(&rig.cluster, "scan nmap --name unseen --dry-run -e A=b", 0)
        .await?
        .says(&["kind: Scan", "value: b"])?;
    assert_eq!(cli(&rig.cluster, "scan nmap --name unseen", 0).await?.stdout, "scan/unseen created\n");
    Ok(())
}

#[tokio::test]
async fn a_triggered_run_counts_as_its_schedules_and_diff_compares_the_last_two() -> Result<()> {
    let rig = Rig::start().await?;
    let schedule = "{apiVersion: execution.securecodebox.io/v1, kind: ScheduledScan, metadata: {name: daily},
      spec: {interval: 24h, concurrencyPolicy: Forbid, scanSpec: {scanType: nmap, parameters: [127.0.0.1]}}}";
    rig.apply(&[NMAP_TYPE, &format!("# YAML\n{schedule}")]).await?;
    let first = next_scan(&rig).await?;
    cli(&rig.cluster, "trigger daily", 1).await?.says(&["concurrencyPolicy is Forbid"])?;
    finish(&rig, &first, &[22, 80]).await?;
    cli(&rig.cluster, "diff daily", 1).await?.says(&["does not have two finished runs"])?;

    // As with the edit role, there is no right to the schedule's finalizers.
    let rights = ["--verb=get,list,create", "--resource=scans,scheduledscans"];
    rig.cluster.kubectl(&[&["create", "role", "editor"][..], &rights].concat()).await?;
    rig.cluster.kubectl(&["create", "rolebinding", "editor", "--role=editor", "--user=editor"]).await?;
    let editor = rig.cluster.as_user("editor", &[]).await?;
    eventually("it may", async || editor.kubectl(&["auth", "can-i", "create", "scans"]).await).await?;
    cli(&editor, "trigger daily", 0).await?;
    finish(&rig, &next_scan(&rig).await?, &[80, 443, 8443]).await?;
    eventually("the schedule has the counts of the triggered run", async || {
        let counts = rig.api::<ScheduledScan>().get("daily").await?.status.and_then(|it| it.findings);
        ensure!(counts.as_ref().is_some_and(|it| it.count == 4), "{counts:?}");
        Ok(())
    })
    .await?;

    let diff = cli(&rig.cluster, "diff scheduledscan/daily --search tcp:// -o json", 0).await?;
    assert_eq!(diff.each("/attributes/port")?, [80, 443, 8443, 22]);
    assert_eq!(diff.each("/change")?, ["unchanged", "new", "new", "fixed"]);
    assert_eq!(cli(&rig.cluster, "findings scheduledscan/daily -o json", 0).await?.each("/id")?.len(), 4);
    Ok(())
}

#[tokio::test]
async fn explain_shows_what_holds_a_pod_and_where_its_placement_came_from() -> Result<()> {
    let rig = Rig::start().await?;
    let placed = "restartPolicy: Never\n          nodeSelector: {pool: scans}\n          tolerations: [{operator: Exists}]";
    let scan = scan("held", "nodeSelector: {zone: a}, tolerations: []");
    rig.apply(&[&NMAP_TYPE.replace("restartPolicy: Never", placed), &scan]).await?;
    let job = rig.job("held", "scanner").await?;
    let unscheduled = json!({"type": "PodScheduled", "status": "False", "message": "0/3 nodes\u{1b}[2J"});
    job.pod(json!({"phase": "Pending", "conditions": [unscheduled]})).await?;
    let event = json!({
        "apiVersion": "v1", "kind": "Event", "metadata": {"name": "quota"}, "type": "Warning",
        "reason": "FailedCreate", "message": "exceeded quota",
        "involvedObject": {"namespace": rig.namespace, "uid": job.job.uid()},
    });
    rig.apply(&[&event.to_string()]).await?;
    rig.reaches("held", ScanState::Scanning).await?;

    cli(&rig.cluster, "explain held", 0).await?.says(&[
        "Scan held: Scanning",
        r#"nodeSelector pool, from ScanType nmap: "scans""#,
        r#"nodeSelector zone, from the Scan: "a""#,
        "tolerations, from the Scan: none",
        "Warning FailedCreate: exceeded quota",
        r"Not scheduled: 0/3 nodes\u{1b}[2J",
    ])?;
    cli(&rig.cluster, "explain held -o yaml", 0).await?.says(&["kind: Scanner Job"])?;
    cli(&reader(&rig).await?, "explain held", 0)
        .await?
        .says(&["Scan held: Scanning", "Not shown: cannot list jobs"])?;
    Ok(())
}

/// Makes the stored link one that the store refuses.
async fn expire_link(tenant: &Tenant, scan: &str) -> Result<()> {
    let link = tenant.reaches(scan, ScanState::Done).await?.finding_download_link.context("no link")?;
    let patch = json!({"status": {"findingDownloadLink": link.replace("expires=", "expires=-")}}).to_string();
    tenant
        .cluster
        .kubectl(&["patch", "scan", scan, "--subresource=status", "--type=merge", "-p", &patch])
        .await
        .map(drop)
}

#[tokio::test]
async fn a_dead_link_is_renewed_for_whoever_may_patch_the_scan() -> Result<()> {
    let rig = Rig::start().await?;
    rig.apply(&[NMAP_TYPE, &scan("old", "")]).await?;
    finish(&rig, "old", &[80]).await?;
    let reader = reader(&rig).await?;
    for _ in 0..2 {
        expire_link(&rig, "old").await?;
        let refused = cli(&reader, "findings old", 4).await?;
        assert!(!refused.says(&["has expired", "right to patch"])?.stderr.contains("signature"));
        cli(&rig.cluster, "findings old", 0).await?.says(&["2 findings"])?;
        cli(&reader, "findings old", 0).await?.says(&["2 findings"])?;
    }
    cli(&rig.cluster.as_user("stranger", &[]).await?, "findings old", 1).await?.says(&["forbidden"])?;
    Ok(())
}

#[tokio::test]
async fn the_operator_renews_links_unasked_so_that_a_reader_needs_no_more_than_get() -> Result<()> {
    let rig = Rig::start_with(|operator| operator.args(["--renew-links-after=2s"])).await?;
    rig.apply(&[NMAP_TYPE, &scan("old", "")]).await?;
    finish(&rig, "old", &[80]).await?;
    let reader = reader(&rig).await?;
    expire_link(&rig, "old").await?;
    eventually("the link works again", async || cli(&reader, "findings old", 0).await)
        .await?
        .says(&["2 findings"])?;
    Ok(())
}

#[tokio::test]
async fn one_findings_file_that_cannot_be_had_costs_only_its_own_rows() -> Result<()> {
    let rig = Rig::start().await?;
    rig.apply(&[NMAP_TYPE, &scan("kept", ""), &scan("lost", "")]).await?;
    tokio::try_join!(finish(&rig, "kept", &[80]), finish(&rig, "lost", &[22]))?;
    expire_link(&rig, "lost").await?;
    let printed = cli(&reader(&rig).await?, "findings kept lost -o json", 4).await?;
    assert_eq!(
        printed.says(&["Cannot fetch the findings of Scan", "/lost"])?.each("/attributes/port")?,
        [80]
    );
    Ok(())
}
