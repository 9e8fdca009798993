//! What only a real kubelet can show: how the sidecar and the operator cope with each way a scanner ends.

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use scanmill_api::{ScanCondition, ScanState};
use scanmill_e2e::nmap_report;
use scanmill_testkit::{Image, eventually};
use serde_json::{Value, json};

use crate::rig::PodRig;

/// A ScanType whose scanner is `script`, and a Scan of it. `$REPORT` is a good report and `$OUT` its place.
fn shell_scan(name: &str, script: &str, edit: impl FnOnce(&mut Value)) -> String {
    const OUT: &str = "/home/securecodebox/nmap.xml";
    let env = json!([{"name": "REPORT", "value": nmap_report(&[80])}, {"name": "OUT", "value": OUT}]);
    let scanner =
        json!({"name": "scanner", "image": Image::BUSYBOX, "command": ["sh", "-c", script], "env": env});
    let mut job =
        json!({"backoffLimit": 0, "template": {"spec": {"restartPolicy": "Never", "containers": [scanner]}}});
    edit(&mut job);
    let object = |kind, spec| json!({"apiVersion": "execution.securecodebox.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec});
    let scan_type =
        json!({"extractResults": {"type": "nmap-xml", "location": OUT}, "jobTemplate": {"spec": job}});
    let items = [object("ScanType", scan_type), object("Scan", json!({"scanType": name, "parameters": []}))];
    json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string()
}

const WRITE_REPORT: &str = r#"echo "$REPORT" > $OUT"#;

#[tokio::test]
async fn each_way_to_fail_has_its_own_reason_and_stores_nothing() -> Result<()> {
    let Some(rig) = PodRig::start(|operator| operator).await? else { return Ok(()) };
    let scanner = |field: &'static str, value: Value| {
        move |job: &mut Value| job["template"]["spec"]["containers"][0][field] = value
    };
    let cases = [
        (
            "exit",
            shell_scan("exit", &format!("{WRITE_REPORT}; exit 2"), |_| {}),
            "NonZeroExit",
            "exit code 2",
        ),
        ("silent", shell_scan("silent", "true", |_| {}), "NoResultFile", "wrote no result file nmap.xml"),
        (
            "memory",
            shell_scan(
                "memory",
                "sleep 1; exec tail /dev/zero",
                scanner("resources", json!({"limits": {"memory": "24Mi"}})),
            ),
            "OutOfMemory",
            "ran out of memory",
        ),
        (
            "image",
            shell_scan("image", "true", scanner("image", json!("localhost/Not-A-Name"))),
            "ImagePullFailed",
            "localhost/Not-A-Name",
        ),
    ];
    for (_, manifest, ..) in &cases {
        rig.apply(&[manifest]).await?;
    }
    for (name, _, reason, words) in cases {
        let status = rig.ends(name, ScanState::Errored).await?;
        let failed = status.condition(ScanCondition::Failed).context("it has no Failed condition")?;
        assert!(failed.reason == reason && failed.message.contains(words), "{name}: {failed:?}");
        assert!(rig.event(name, reason).await?.contains(words));
        let link = status.raw_result_download_link.context("it has no link")?;
        assert!(scanmill_testkit::get(&link).await.is_err(), "{name} stored a report");
    }
    Ok(())
}

#[tokio::test]
async fn the_report_is_stored_after_a_restart_a_mesh_an_expired_url_and_an_outage() -> Result<()> {
    let Some(rig) = PodRig::start(|operator| operator.env("URL_EXPIRATION_SCAN", "1s")).await? else {
        return Ok(());
    };
    let second_try = format!("if [ -e $OUT ]; then {WRITE_REPORT}; else echo '<nmaprun' > $OUT; exit 1; fi");
    let restarting = shell_scan("restart", &second_try, |job| {
        job["backoffLimit"] = json!(3);
        job["template"]["spec"]["restartPolicy"] = json!("OnFailure");
    });
    let meshed = shell_scan("mesh", WRITE_REPORT, |job| {
        let proxy = json!({"name": "proxy", "image": Image::BUSYBOX, "command": ["sh", "-c", "trap exit TERM; sleep 1d & wait"]});
        job["template"]["spec"]["containers"].as_array_mut().unwrap().push(proxy);
    });
    rig.store.stop()?;
    for manifest in [restarting, meshed, shell_scan("plain", &format!("sleep 2; {WRITE_REPORT}"), |_| {})] {
        rig.apply(&[&manifest]).await?;
    }
    eventually("a sidecar meets the outage", async || {
        let log =
            rig.cluster.kubectl(&["logs", "-c", "lurker", "-l", "batch.kubernetes.io/job-name"]).await?;
        ensure!(log.contains("cannot connect"), "they say {log:?}");
        Ok(())
    })
    .await?;
    rig.store.restart().await?;

    for name in ["restart", "mesh", "plain"] {
        rig.ends(name, ScanState::Done).await?;
        assert_eq!(rig.findings(name).await?.len(), 2, "{name}");
    }
    eventually("the meshed pod is ended", async || {
        let pods = rig.list::<Pod>().await?;
        ensure!(!pods.iter().any(|pod| pod.spec.as_ref().is_some_and(|spec| spec.containers.len() == 2)));
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_scanner_that_is_cut_off_stores_nothing_though_it_exits_with_success() -> Result<()> {
    let Some(rig) = PodRig::start(|operator| operator).await? else { return Ok(()) };
    let script = "trap 'exit 0' TERM; echo '<nmaprun' > $OUT; echo scanning; sleep 1d & wait";
    rig.apply(&[&shell_scan("cut", script, |_| {})]).await?;
    let job = format!("job/{}", kube::ResourceExt::name_any(&rig.job("cut", "scanner").await?.job));
    eventually("the scanner runs", async || {
        ensure!(rig.cluster.kubectl(&["logs", &job]).await?.contains("scanning"));
        Ok(())
    })
    .await?;
    rig.cluster.kubectl(&["delete", &job]).await?;

    let status = rig.ends("cut", ScanState::Errored).await?;
    assert_eq!(
        status.condition(ScanCondition::Failed).map(|failed| failed.reason.as_str()),
        Some("JobDeleted")
    );
    rig.cluster.kubectl(&["wait", "pod", "--all", "--for=delete", "--timeout=3m"]).await.ok();
    assert!(
        scanmill_testkit::get(&status.raw_result_download_link.context("it has no link")?).await.is_err()
    );
    Ok(())
}
