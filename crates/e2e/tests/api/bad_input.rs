//! Bad settings and bad objects are named, harm nothing else, and leak nothing.

use anyhow::Result;
use k8s_openapi::api::core::v1::Event;
use scanmill_api::ScanState;
use scanmill_e2e::objects::{hook_image, merged, nmap_type, nmap_type_with_pod, object, plain_scan, scan};
use scanmill_e2e::{Lab, Tenant, nmap_report};
use scanmill_testkit::Minio;
use serde_json::json;

#[tokio::test]
async fn a_bad_setting_is_refused_at_start_up_by_name() -> Result<()> {
    let (tenant, minio) = (Tenant::fresh().await?, Minio::shared().await?);
    for (name, value) in [
        ("S3_PORT", "ninety"),
        ("S3_BUCKET", ""),
        ("S3_USE_SSL", "maybe"),
        ("S3_AUTH_TYPE", "password"),
        ("S3_URL_TEMPLATE", "{{ if .Scan.Name }}a{{ end }}/{{ .Filename }}"),
        ("URL_EXPIRATION_SCAN", "1d"),
        ("URL_EXPIRATION_PARSER", "0s"),
        ("URL_EXPIRATION_HOOK", "soon"),
        ("LURKER_IMAGE", "docker.io/securecodebox/lurker:5.8.0"),
        ("LURKER_PULL_POLICY", "Sometimes"),
        ("LURKER_SECCOMP_PROFILE", "Strict"),
        ("LURKER_RESOURCES", "{"),
        ("ALLOW_ISTIO_SIDECAR_INJECTION_IN_JOBS", "maybe"),
    ] {
        let operator =
            tenant.operator_through(&tenant.cluster)?.envs(minio.env()).env(name, value).spawn()?;
        assert!(!operator.ended().await?.success(), "{name}");
        let log = operator.log();
        assert!(
            log.contains(name) && !log.contains("panicked") && !log.contains(&minio.secret_key),
            "{name}: {log}"
        );
    }
    Ok(())
}

#[tokio::test]
async fn an_object_that_cannot_be_decoded_gets_an_event_and_stops_no_other() -> Result<()> {
    let lab = Lab::start().await?;
    // The schema allows any number here, and the type only 32 bits.
    let container = json!({"name": "a", "livenessProbe": {"tcpSocket": {"port": 1_u64 << 40}}});
    let bad_type = merged(
        nmap_type_with_pod(json!({"containers": [container]})),
        json!({"metadata": {"name": "bad-type"}}),
    );
    let daily = json!({"interval": "1d", "scanSpec": plain_scan("")["spec"]});
    lab.put_unchecked([
        bad_type,
        object("ScheduledScan", "daily", daily),
        scan("of-bad-type", json!({"scanType": "bad-type"})),
    ])
    .await?;
    lab.put([nmap_type(), plain_scan("spoiled"), plain_scan("good")]).await?;
    lab.deliver("spoiled", nmap_report(&[80])).await?;
    let report = lab.reaches("spoiled", ScanState::Done).await?.raw_result_download_link.unwrap_or_default();
    lab.patch_status("spoiled", json!({"finishedAt": "9999-12-31T23:59:59Z"})).await?;

    assert!(lab.event("bad-type", "Unreadable").await?.contains("port"));
    assert!(lab.event("spoiled", "Unreadable").await?.contains("finishedAt"));
    assert!(lab.event("daily", "InvalidSchedule").await?.contains("interval"));
    lab.fails("of-bad-type", "InvalidScanType").await?;

    lab.operator.restart().await?;
    lab.deliver("good", nmap_report(&[80])).await?;
    lab.reaches("good", ScanState::Done).await?;
    let scans = lab.api_of(&plain_scan("spoiled"))?;
    scans.delete("spoiled", &kube::api::DeleteParams::default()).await?;
    lab.loses_scan("spoiled").await?;
    assert!(scanmill_testkit::get(&report).await.is_err());
    assert!(!lab.operator.log().to_lowercase().contains("signature="));
    Ok(())
}

#[tokio::test]
async fn no_signed_url_reaches_the_log_an_event_or_an_error() -> Result<()> {
    if scanmill_testkit::tools::kubernetes_lacks("ValidatingAdmissionPolicy") {
        return Ok(());
    }
    let test = async |lab: &Lab| {
        // A policy whose refusal quotes the hook's arguments.
        let name = &lab.namespace;
        let rule = json!({"apiGroups": ["batch"], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["jobs"]});
        let scope = json!({
            "resourceRules": [rule], "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}},
            "objectSelector": {"matchLabels": {"securecodebox.io/hook-name": "refused"}},
        });
        let quote = "'why?' + object.spec.template.spec.containers[0].args[0]";
        let checks = json!([{"expression": "false", "messageExpression": quote}]);
        let admission = |kind: &str, spec| {
            json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
                .to_string()
        };
        lab.apply(&[
            &admission(
                "ValidatingAdmissionPolicy",
                json!({"matchConstraints": scope, "validations": checks}),
            ),
            &admission(
                "ValidatingAdmissionPolicyBinding",
                json!({"policyName": name, "validationActions": ["Deny"]}),
            ),
        ])
        .await?;
        lab.put([nmap_type(), hook_image("refused", "ReadOnly", json!({}))]).await?;

        // The policy takes a moment to come into force.
        let description = scanmill_testkit::eventually("a hook's Job is refused", async || {
            let name = scanmill_testkit::random_name("quoted");
            lab.put([plain_scan(&name)]).await?;
            lab.deliver(&name, nmap_report(&[80])).await?;
            tokio::select! {
                description = lab.fails(&name, "HookFailed") => description,
                _ = lab.job(&name, "refused") => anyhow::bail!("it was admitted"),
            }
        })
        .await?;
        assert!(description.contains("/nmap.xml"), "{description}");
        if let Some(store) = &lab.store {
            lab.put([plain_scan("outage")]).await?;
            let scanner = lab.job("outage", "scanner").await?;
            store.stop()?;
            scanner.succeed().await?;
            lab.event("outage", "StorageFailed").await?;
        }
        let told = [description, json!(lab.list::<Event>().await?).to_string(), lab.operator.log()];
        for text in told {
            assert!(!text.to_lowercase().contains("signature="), "{text}");
        }
        Ok(())
    };
    Lab::on_each_store_with(|operator| operator.env("RUST_LOG", "trace"), test).await
}
