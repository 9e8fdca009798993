//! Real nmap, from `kubectl apply` to findings.

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use scanmill_api::{Scan, ScanState};
use scanmill_e2e::{NMAP_TYPE, cli};
use scanmill_testkit::Image;
use serde_json::Value;

use crate::rig::PodRig;

fn nmap_scan(host: &str, more: &str) -> String {
    scanmill_e2e::scan("web", more).replace("[127.0.0.1]", &format!("[-Pn, -p, '80,81', {host}]"))
}

fn open_ports(findings: &[Value]) -> Vec<u64> {
    let open = findings.iter().map(|finding| &finding["attributes"]).filter(|it| it["state"] == "open");
    open.filter_map(|attributes| attributes["port"].as_u64()).collect()
}

#[tokio::test]
async fn nmap_its_parser_post_processing_and_a_cascade_take_one_pod_for_each_scan() -> Result<()> {
    const DEFINITIONS: &str = r#"
apiVersion: execution.securecodebox.io/v1
kind: ScanCompletionHook
metadata: {name: raise-web-ports}
spec:
  type: ReadAndWrite
  builtin: finding-post-processing
  env:
  - name: RULES
    value: '[{"matches": {"anyOf": [{"attributes": {"port": 80}}]}, "override": {"severity": "HIGH"}}]'
---
apiVersion: execution.securecodebox.io/v1
kind: ScanCompletionHook
metadata: {name: cascade}
spec: {type: ReadOnly, builtin: cascading-scans}
---
apiVersion: cascading.securecodebox.io/v1
kind: CascadingRule
metadata: {name: look-again}
spec:
  matches: {anyOf: [{severity: HIGH}]}
  scanSpec: {scanType: nmap, parameters: [-Pn, -p, '{{attributes.port}}', '{{$.hostOrIP}}']}
"#;
    let Some(rig) = PodRig::start(|operator| operator).await? else { return Ok(()) };
    let host = rig.pods.web_server(&rig.namespace).await?;
    rig.apply(&[NMAP_TYPE, DEFINITIONS, &nmap_scan(&host, "cascades: {}")]).await?;

    let status = rig.ends("web", ScanState::Done).await?;
    assert_eq!(open_ports(&rig.findings("web").await?), [80]);
    assert_eq!(status.findings.context("no counts")?.severities.high, 1);

    let scans = rig.list::<Scan>().await?;
    let child = scans.iter().map(Scan::name).find(|name| *name != "web").context("there is no child")?;
    rig.ends(child, ScanState::Done).await?;
    assert_eq!(open_ports(&rig.findings(child).await?), [80]);
    assert_eq!(rig.list::<Scan>().await?.len(), 2);
    let pods = rig.list::<Pod>().await?;
    assert_eq!(pods.iter().filter(|pod| !pod.owner_references().is_empty()).count(), 2);
    Ok(())
}

#[tokio::test]
async fn a_parser_job_and_a_hook_job_work_through_their_urls() -> Result<()> {
    const DEFINITIONS: &str = "
apiVersion: execution.securecodebox.io/v1
kind: ScanCompletionHook
metadata: {name: check}
spec: {type: ReadOnly, image: 'localhost/check-hook:test'}
";
    // With so small a limit, every report is parsed in a Job.
    let Some(rig) = PodRig::start(|operator| operator.args(["--max-report-size", "1"])).await? else {
        return Ok(());
    };
    let script =
        r#"wget -qO- "$1" | grep -c 'portid="80"'; wget -qO- "$2" | grep -c '"port":80'; echo "$SCAN_NAME""#;
    rig.pods.load(
        &Image::busybox("localhost/check-hook:test")?.script("/hook", script)?.entrypoint(&["/hook"]),
    )?;
    let host = rig.pods.web_server(&rig.namespace).await?;
    rig.apply(&[NMAP_TYPE, DEFINITIONS, &nmap_scan(&host, "")]).await?;

    let status = rig.ends("web", ScanState::Done).await?;
    let findings = rig.findings("web").await?;
    assert_eq!(open_ports(&findings), [80]);
    assert_eq!(status.findings.as_ref().map(|counts| counts.count), findings.len().try_into().ok());
    assert_eq!(rig.jobs_of("web").await?.len(), 3);
    let hook_job = status.hooks().find_map(|hook| hook.job_name.clone()).context("the hook has no Job")?;
    assert_eq!(rig.cluster.kubectl(&["logs", &format!("job/{hook_job}")]).await?.trim(), "1\n1\nweb");
    Ok(())
}

#[tokio::test]
async fn a_name_that_does_not_resolve_makes_the_scan_incomplete_wherever_it_is_parsed() -> Result<()> {
    for limit in ["64Mi", "1"] {
        let Some(rig) = PodRig::start(|operator| operator.args(["--max-report-size", limit])).await? else {
            return Ok(());
        };
        rig.apply(&[NMAP_TYPE, &nmap_scan("mistyped..invalid", "")]).await?;
        rig.ends("web", ScanState::Done).await?;
        rig.cluster.kubectl(&["wait", "scan/web", "--for=condition=Incomplete"]).await?;
        cli(&rig.cluster, "findings web --fail-on high", 4).await?.says(&["mistyped..invalid"])?;
    }
    Ok(())
}
