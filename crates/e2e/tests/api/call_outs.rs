//! Built-in hooks that call out: where they run, whose Secrets they read, and how often they send.

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use kube::api::PostParams;
use scanmill_api::{HookState, ScanState};
use scanmill_e2e::objects::{
    builtin_hook, cluster_twin, cluster_wide_scan, hook_image, merged, nmap_type, object, plain_scan, scan,
};
use scanmill_e2e::{Lab, Receiver, nmap_report};
use scanmill_testkit::eventually;
use scanmill_testkit::proxy::Fault;
use serde_json::{Value, json};

fn webhook(url: &str, more: &Value) -> Value {
    merged(builtin_hook("webhook", "generic-webhook", 1, &[("WEBHOOK_URL", url)]), json!({"spec": more}))
}

async fn hooks_end_as(lab: &Lab, scan: &str, expected: &[HookState]) -> Result<()> {
    eventually("the hooks have ended", async || {
        let status = lab.reaches(scan, ScanState::Errored).await?;
        ensure!(status.hooks().map(|hook| hook.state).eq(expected.iter().copied()), "{status:?}");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_namespaced_webhook_is_a_job_in_its_namespace_and_a_refusal_is_not_retried() -> Result<()> {
    let (lab, receiver) = (Lab::start().await?, Receiver::start().await?);
    lab.put([webhook(&receiver.url, &json!({})), nmap_type(), plain_scan("tenant")]).await?;
    lab.deliver("tenant", nmap_report(&[80])).await?;
    let job = lab.job("tenant", "webhook").await?;
    assert_eq!(receiver.bodies().await, [] as [Value; 0]);

    let output = lab.run(&job).await?;
    assert!(output.status.success(), "{output:?}");
    job.succeed().await?;
    let findings = lab.findings("tenant").await?;
    let bodies = receiver.bodies().await;
    assert_eq!((bodies.len(), &bodies[0]["findings"]), (1, &json!(findings)));
    assert_eq!(bodies[0]["scan"]["metadata"]["name"], "tenant");

    lab.put([webhook(&format!("{}/refuse", receiver.url), &json!({})), plain_scan("refused")]).await?;
    lab.deliver("refused", nmap_report(&[80])).await?;
    let job = lab.job("refused", "webhook").await?;
    let final_codes = &json!(job.job)["spec"]["podFailurePolicy"]["rules"][0]["onExitCodes"]["values"];
    assert_eq!(*final_codes, json!([lab.run(&job).await?.status.code()]));
    Ok(())
}

#[tokio::test]
async fn a_cluster_webhook_is_called_in_process_with_the_secret_of_the_operators_namespace() -> Result<()> {
    let lab = Lab::start().await?;
    let (ours, theirs, name) = (Receiver::start().await?, Receiver::start().await?, &lab.namespace);
    for (namespace, url) in [("default", &ours.url), (name, &theirs.url)] {
        let secret = serde_json::from_value(json!({"metadata": {"name": name}, "stringData": {"url": url}}))?;
        Api::<Secret>::namespaced(lab.client.clone(), namespace)
            .create(&PostParams::default(), &secret)
            .await?;
    }
    let env = json!({"env": [{"name": "WEBHOOK_URL", "valueFrom": {"secretKeyRef": {"name": name, "key": "url"}}}]});
    lab.put([webhook("", &env), nmap_type()].map(|definition| cluster_twin(definition, name))).await?;
    lab.put([cluster_wide_scan("wide", name)]).await?;
    lab.deliver("wide", nmap_report(&[80])).await?;

    let findings = lab.findings("wide").await?;
    let bodies = ours.bodies().await;
    assert_eq!((bodies.len(), &bodies[0]["findings"]), (1, &json!(findings)));
    assert_eq!((theirs.bodies().await.len(), lab.jobs_of("wide").await?.len()), (0, 1));
    Ok(())
}

#[tokio::test]
async fn a_fault_in_a_later_hook_does_not_send_the_message_again() -> Result<()> {
    let (lab, receiver) = (Lab::start().await?, Receiver::start().await?);
    let name = &lab.namespace;
    let cascade = cluster_twin(builtin_hook("cascade", "cascading-scans", 0, &[]), name);
    let rule = json!({"matches": {"anyOf": [{"category": "Host"}]}, "scanSpec": {"scanType": name, "parameters": []}});
    lab.put(
        [webhook(&receiver.url, &json!({})), nmap_type()].map(|definition| cluster_twin(definition, name)),
    )
    .await?;
    lab.put([
        merged(cascade, json!({"metadata": {"name": format!("{name}-cascade")}})),
        object("CascadingRule", "rule", rule),
        merged(cluster_wide_scan("once", name), json!({"spec": {"cascades": {}}})),
    ])
    .await?;
    lab.spoil(|request| request.method == "POST" && request.resource() == "scans", Fault::Refuse(500));
    lab.deliver("once", nmap_report(&[80])).await?;
    lab.suffers(3).await?;
    lab.proxy.heal();
    lab.reaches("once", ScanState::Done).await?;
    assert_eq!(receiver.bodies().await.len(), 1);
    Ok(())
}

#[tokio::test]
async fn only_hooks_that_ask_for_it_hear_of_a_failure_and_the_ttl_waits_for_them() -> Result<()> {
    let (lab, receiver) = (Lab::start().await?, Receiver::start().await?);
    let hooks =
        [webhook(&receiver.url, &json!({"runOnFailure": true})), hook_image("other", "ReadOnly", json!({}))];
    lab.put(hooks.into_iter().chain([nmap_type(), scan("failed", json!({"ttlSecondsAfterFinished": 0}))]))
        .await?;
    lab.job("failed", "scanner").await?.fail("DeadlineExceeded").await?;
    let job = lab.job("failed", "webhook").await?;
    hooks_end_as(&lab, "failed", &[HookState::InProgress]).await?;
    let output = lab.run(&job).await?;
    assert!(output.status.success(), "{output:?}");

    let body = receiver.bodies().await.pop().context("nothing was sent")?;
    assert_eq!([&body["scan"]["status"]["state"], &body["findings"]], [&json!("Errored"), &Value::Null]);
    assert_eq!(lab.jobs_of("failed").await?.len(), 2);
    job.succeed().await?;
    lab.loses_scan("failed").await
}

#[tokio::test]
async fn a_scan_that_fails_before_it_has_a_job_is_told_of_too() -> Result<()> {
    if scanmill_testkit::tools::kubernetes_lacks("validation ratcheting") {
        return Ok(());
    }
    let (lab, receiver) = (Lab::start().await?, Receiver::start().await?);
    let (name, hook) = (&lab.namespace, webhook(&receiver.url, &json!({"runOnFailure": true})));
    let invalid = json!({"timeout": "0s"});
    lab.put([cluster_twin(hook.clone(), name), hook]).await?;
    // Once this Scan has started, the operator has had time to see the hooks.
    lab.put([nmap_type(), plain_scan("valid")]).await?;
    lab.reaches("valid", ScanState::Scanning).await?;
    lab.put_unchecked([
        scan("local", invalid.clone()),
        merged(cluster_wide_scan("wide", name), json!({"spec": invalid})),
    ])
    .await?;

    let job = lab.job("local", "webhook").await?;
    let output = lab.run(&job).await?;
    assert!(output.status.success(), "{output:?}");
    job.succeed().await?;
    for scan in ["local", "wide"] {
        hooks_end_as(&lab, scan, &[HookState::Completed]).await?;
    }
    assert_eq!(receiver.bodies().await.len(), 2);
    Ok(())
}
