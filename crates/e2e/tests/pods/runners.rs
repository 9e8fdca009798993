//! Runners as real pods, and scanners' output once their pods are gone.

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use scanmill_api::ScanState;
use scanmill_e2e::objects::{merged, nmap_type, scan, script, script_type};
use scanmill_e2e::{Invocation, cli};
use scanmill_testkit::eventually;
use serde_json::{Value, json};

use crate::rig::PodRig;

/// A [`script_type`] for real pods, with more in its container.
fn shell(runners: Value, retries: u8, more: Value) -> Value {
    let mut shell = script_type("nmap", runners, retries);
    let container = &mut shell["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"][0];
    *container = merged(merged(container.take(), more), json!({"workingDir": "/home/securecodebox"}));
    shell
}

#[tokio::test]
async fn real_nmap_scans_go_from_kubectl_apply_to_findings_in_one_pod() -> Result<()> {
    let Some(rig) = PodRig::start(|operator| operator).await? else { return Ok(()) };
    let host = rig.pods.web_server(&rig.namespace).await?;
    let scans = (80..86)
        .map(|port| scan(&format!("port-{port}"), json!({"parameters": ["-Pn", format!("-p{port}"), host]})));
    let objects = [merged(nmap_type(), json!({"spec": {"runners": {"max": 1}}}))].into_iter().chain(scans);
    let documents: Vec<_> = objects.map(|object| object.to_string()).collect();
    rig.apply(&documents.iter().map(String::as_str).collect::<Vec<_>>()).await?;

    for port in 80..86 {
        let name = format!("port-{port}");
        rig.ends(&name, ScanState::Done).await?;
        let findings = rig.findings(&name).await?;
        let open: Vec<_> =
            findings.iter().map(|it| &it["attributes"]).filter(|it| it["state"] == "open").collect();
        assert_eq!(open.len(), usize::from(port == 80), "{name} has {findings:?}");
    }
    let mut pods = rig.list::<Pod>().await?;
    pods.retain(|pod| pod.metadata.owner_references.is_some());
    assert_eq!(pods.len(), 1);
    cli(&rig.cluster, "logs port-80", 0).await?.says(&["80/tcp open"])?;
    let own_log =
        rig.cluster.kubectl(&["logs", pods[0].metadata.name.as_deref().unwrap_or_default()]).await?;
    assert!(own_log.contains("Scan port-85, attempt 1") && !own_log.contains("tcp"), "{own_log}");
    Ok(())
}

#[tokio::test]
async fn a_runner_outlasts_a_scanner_that_runs_out_of_memory_and_is_replaced_when_its_pod_is_deleted()
-> Result<()> {
    let Some(rig) = PodRig::start(|operator| operator).await? else { return Ok(()) };
    let limited = || json!({"resources": {"limits": {"memory": "96Mi"}}});
    rig.put([shell(json!({"max": 1}), 0, limited()), scan("greedy", script("tail /dev/zero || exit", 80))])
        .await?;
    rig.ends("greedy", ScanState::Errored).await?;
    rig.fails("greedy", "OutOfMemory").await?;

    // The host name is the pod's.
    let waits_in_the_first_pod = script("hostname; [ -e /tmp/first ] && sleep 300", 80);
    rig.put([shell(json!({"max": 1}), 1, limited()), scan("marks", script("touch /tmp/first", 80))]).await?;
    rig.ends("marks", ScanState::Done).await?;
    rig.put([scan("web", waits_in_the_first_pod)]).await?;
    let following = Invocation::start(&rig.cluster, "logs web --follow")?;
    let pod = eventually("the scanner has printed its pod", async || {
        let log = cli(&rig.cluster, "logs web", 0).await?.stdout;
        log.lines().next().map(String::from).context("it has printed nothing")
    });
    let pod = pod.await?;
    rig.cluster.kubectl(&["delete", "pod", &pod]).await?;
    let status = rig.ends("web", ScanState::Done).await?;
    assert_eq!(status.runner.map(|runner| runner.attempt), Some(2));
    let followed = following.exits(0).await?.stdout;
    assert!(
        followed.lines().last().is_some_and(|last| last.starts_with("runner-nmap-") && last != pod),
        "{followed}"
    );
    Ok(())
}

#[tokio::test]
async fn the_output_of_a_jobs_scanner_outlasts_its_pod() -> Result<()> {
    let Some(rig) = PodRig::start(|operator| operator).await? else { return Ok(()) };
    let restarts =
        json!({"spec": {"jobTemplate": {"spec": {"template": {"spec": {"restartPolicy": "OnFailure"}}}}}});
    let scans =
        [scan("good", script("echo all well", 80)), scan("bad", script("echo no route >&2; exit 2", 80))];
    rig.put([merged(shell(Value::Null, 0, json!({})), restarts)].into_iter().chain(scans)).await?;
    rig.ends("good", ScanState::Done).await?;
    rig.ends("bad", ScanState::Errored).await?;
    rig.cluster.kubectl(&["delete", "jobs", "--all"]).await?;
    eventually("the pods are gone", async || {
        ensure!(rig.list::<Pod>().await?.is_empty(), "one is left");
        Ok(())
    })
    .await?;

    assert_eq!(cli(&rig.cluster, "logs good", 0).await?.stdout, "all well\n");
    cli(&rig.cluster, "explain bad", 0).await?.says(&["| no route"]).map(drop)
}
