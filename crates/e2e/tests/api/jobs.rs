//! What a Scan's Jobs are made of.

use anyhow::{Context, Result};
use k8s_openapi::api::batch::v1::Job;
use kube::ResourceExt;
use scanmill_api::ScanState;
use scanmill_e2e::objects::{
    findings_file, hook_image, labelled, nmap_type, nmap_type_with_job, nmap_type_with_pod, parser_image,
    plain_scan, scan, variables,
};
use scanmill_e2e::{Lab, PlayedJob, nmap_report};
use scanmill_testkit::{get, http_client};
use serde_json::{Value, json};

fn names(list: &Value) -> Vec<&str> {
    list.as_array().into_iter().flatten().filter_map(|item| item["name"].as_str()).collect()
}

fn assert_identity(job: &PlayedJob, job_type: &str, account: &str) {
    let job = json!(job.job);
    let (labels, template) = (&job["metadata"]["labels"], &job["spec"]["template"]);
    assert_eq!([&labels["team"], &labels["securecodebox.io/job-type"]], ["red", job_type]);
    assert_eq!(job["metadata"]["ownerReferences"][0]["controller"], true);
    assert_eq!(template["metadata"]["labels"]["app.kubernetes.io/managed-by"], "securecodebox");
    assert_eq!(template["metadata"]["annotations"]["auto-discovery.securecodebox.io/ignore"], "true");
    assert_eq!(template["metadata"]["annotations"]["sidecar.istio.io/inject"], "false");
    assert_eq!(template["spec"]["serviceAccountName"], account);
}

#[tokio::test]
async fn the_scanner_is_its_template_with_the_scans_additions_and_keeps_volumes_that_it_does_not_mount()
-> Result<()> {
    let lab = Lab::start().await?;
    let volume = |name| json!([{"name": name, "emptyDir": {}}]);
    let init = |name| json!([{"name": name, "image": "localhost/init:test"}]);
    let container = json!({
        "name": "nmap", "image": "localhost/nmap:test", "command": ["nmap", "-v"],
        "env": variables(&[("A", "type")]), "resources": {"limits": {"cpu": "1"}},
    });
    let scan_type = nmap_type_with_pod(json!({
        "containers": [container, {"name": "second", "image": "localhost/second:test"}],
        "volumes": volume("of-type"), "initContainers": init("of-type"),
    }));
    let additions = json!({
        "env": variables(&[("A", "scan")]), "resources": {"requests": {"memory": "1Gi"}},
        "volumes": volume("of-scan"), "initContainers": init("of-scan"),
        "volumeMounts": [{"name": "of-scan", "mountPath": "/data"}],
    });
    lab.put([scan_type, labelled(scan("full", additions), json!({"team": "red"}))]).await?;

    let job = lab.job("full", "scanner").await?;
    assert_identity(&job, "scanner", "lurker");
    assert_eq!(json!(job.job)["spec"]["backoffLimit"], 0);
    let pod = json!(job.pod_spec());
    let scanner = &pod["containers"][0];
    assert_eq!(scanner["command"], json!(["nmap", "-v", "127.0.0.1"]));
    assert_eq!(scanner["env"], variables(&[("A", "type"), ("A", "scan")]));
    assert_eq!(scanner["resources"], json!({"requests": {"memory": "1Gi"}}));
    assert_eq!(names(&scanner["volumeMounts"]), ["scan-results", "of-scan"]);
    assert_eq!(scanner["volumeMounts"][0]["mountPath"], "/home/securecodebox/");
    assert_eq!(pod["containers"][1]["command"], Value::Null);
    assert_eq!(names(&pod["volumes"]), ["of-type", "scan-results", "lurker", "of-scan"]);
    assert_eq!(names(&pod["initContainers"]), ["of-type", "of-scan", "lurker"]);
    let arguments = job.lurker().and_then(|lurker| lurker.args).context("there is no sidecar")?;
    assert_eq!(arguments[..5], ["--container", "nmap", "--file", "/home/securecodebox/nmap.xml", "--url"]);
    Ok(())
}

#[tokio::test]
async fn parsers_and_hooks_get_their_urls_in_order_and_each_url_serves_one_method() -> Result<()> {
    Lab::on_each_store(async |lab| {
        let env = json!({"env": variables(&[("OWN", "yes")])});
        let hooks = [
            hook_image("writer", "ReadAndWrite", env.clone()),
            hook_image("reader", "ReadOnly", env.clone()),
        ];
        lab.put(hooks).await?;
        lab.put([nmap_type(), parser_image(env), labelled(plain_scan("urls"), json!({"team": "red"}))])
            .await?;
        lab.deliver("urls", "the report").await?;
        let put = async |url: &str, body: &str| {
            anyhow::Ok(http_client()?.put(url).body(body.to_owned()).send().await?.status().is_success())
        };

        let parser = lab.job("urls", "parser").await?;
        let urls = parser.urls();
        assert_eq!((urls.len(), get(&urls[0]).await?.as_str()), (2, "the report"));
        assert!(!put(&urls[0], "forged").await? && put(&urls[1], "[]").await?);
        parser.succeed().await?;

        let writer = lab.job("urls", "writer").await?;
        let urls = writer.urls();
        assert_eq!([get(&urls[0]).await?, get(&urls[1]).await?], ["the report", "[]"]);
        assert!(put(&urls[2], "a new report").await? && put(&urls[3], "[ ]").await?);
        writer.succeed().await?;

        let reader = lab.job("urls", "reader").await?;
        let urls = reader.urls();
        assert_eq!([get(&urls[0]).await?, get(&urls[1]).await?], ["a new report", "[ ]"]);
        assert!(urls.len() == 2 && !put(&urls[1], "forged").await?);
        reader.succeed().await?;

        assert_identity(&parser, "parser", "parser");
        assert_identity(&writer, "read-and-write-hook", "scan-completion-hook");
        assert_identity(&reader, "read-only-hook", "scan-completion-hook");
        assert_eq!(reader.job.labels()["securecodebox.io/hook-name"], "reader");
        let env = variables(&[("NAMESPACE", &lab.namespace), ("SCAN_NAME", "urls"), ("OWN", "yes")]);
        for job in [parser, writer, reader] {
            assert_eq!(json!(job.job)["spec"]["backoffLimit"], 3);
            assert_eq!(json!(job.pod_spec())["containers"][0]["env"], env);
        }

        let status = json!(lab.reaches("urls", ScanState::Done).await?);
        assert_eq!([&status["rawResultType"], &status["rawResultFile"]], ["nmap-xml", "nmap.xml"]);
        let link = |name: &str| status[name].as_str().context("a link is missing");
        assert_eq!(get(link("rawResultDownloadLink")?).await?, "a new report");
        assert_eq!(get(link("findingDownloadLink")?).await?, "[ ]");
        for name in ["rawResultHeadLink", "findingHeadLink"] {
            http_client()?.head(link(name)?).send().await?.error_for_status()?;
        }
        Ok(())
    })
    .await
}

/// Takes a Scan as far as its hook, and returns its three Jobs.
async fn three_jobs(lab: &Lab, scan_type: Value) -> Result<[PlayedJob; 3]> {
    let hook = hook_image("hook", "ReadOnly", json!({}));
    lab.put([scan_type, parser_image(json!({})), hook, plain_scan("three")]).await?;
    lab.deliver("three", nmap_report(&[])).await?;
    let parser = lab.job("three", "parser").await?;
    parser.upload(findings_file(&[])).await?;
    parser.succeed().await?;
    Ok([lab.job("three", "scanner").await?, parser, lab.job("three", "hook").await?])
}

#[tokio::test]
async fn a_custom_ca_and_the_istio_switch_reach_every_pod() -> Result<()> {
    let lab = Lab::start_with(|operator| {
        operator.envs([
            ("CUSTOM_CA_CERTIFICATE_EXISTING_CERTIFICATE", "our-ca"),
            ("CUSTOM_CA_CERTIFICATE_NAME", "ca.pem"),
            ("ALLOW_ISTIO_SIDECAR_INJECTION_IN_JOBS", "true"),
        ])
    })
    .await?;
    let mount = json!({"name": "ca-certificate", "mountPath": "/etc/ssl/certs/ca.pem", "subPath": "ca.pem", "readOnly": true});
    for job in three_jobs(&lab, nmap_type()).await? {
        let mut pod = job.pod_spec();
        let volume = pod.volumes.iter().flatten().find(|volume| volume.name == "ca-certificate");
        assert_eq!(json!(volume)["configMap"]["name"], "our-ca");
        for container in job.lurker().into_iter().chain([pod.containers.remove(0)]) {
            assert!(container.volume_mounts.iter().flatten().any(|it| json!(it) == mount), "{container:?}");
        }
        let metadata = &json!(job.job)["spec"]["template"]["metadata"];
        let inject = ["labels", "annotations"].map(|it| metadata[it]["sidecar.istio.io/inject"].as_str());
        assert_eq!(inject, [None, Some("true")]);
    }
    Ok(())
}

#[tokio::test]
async fn every_pod_is_admitted_where_pod_security_is_restricted() -> Result<()> {
    let lab = Lab::start().await?;
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": lab.namespace}});
    lab.put([labelled(namespace, json!({"pod-security.kubernetes.io/enforce": "restricted"}))]).await?;
    let context = json!({
        "runAsNonRoot": true, "allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    });
    let scanner = json!({"name": "nmap", "image": "localhost/nmap:test", "securityContext": context});
    for job in three_jobs(&lab, nmap_type_with_pod(json!({"containers": [scanner]}))).await? {
        job.pod(json!({})).await?;
    }

    // The policy does apply: it refuses a scanner that has no security context.
    lab.put([nmap_type(), plain_scan("careless")]).await?;
    let refusal = lab.job("careless", "scanner").await?.pod(json!({})).await.unwrap_err();
    assert!(refusal.to_string().contains("violates PodSecurity"), "{refusal}");
    Ok(())
}

#[tokio::test]
async fn a_job_template_with_suspend_is_left_to_its_queue() -> Result<()> {
    let lab = Lab::start_with(|operator| operator.env("SCANMILL_START_PATIENCE", "1ms")).await?;
    lab.put([nmap_type_with_job(json!({"suspend": true})), plain_scan("queued")]).await?;
    lab.reaches("queued", ScanState::Scanning).await?;
    // Without suspend, a Job that has no pod is reported at once.
    lab.put([nmap_type(), plain_scan("podless")]).await?;
    lab.event("podless", "NoPod").await?;

    let status = lab.reaches("queued", ScanState::Scanning).await?;
    assert_eq!(status.condition(scanmill_api::ScanCondition::Stalled), None);
    let job: Job = lab.job("queued", "scanner").await?.job;
    assert_eq!((job.metadata.generation, job.spec.and_then(|spec| spec.suspend)), (Some(1), Some(true)));
    Ok(())
}
