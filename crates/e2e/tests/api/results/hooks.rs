//! What a hook that fails, or whose end cannot be written down, does to a result.

use anyhow::{Context, Result};
use scanmill_api::{HookState, ScanCondition, ScanState};
use scanmill_e2e::objects::{
    builtin_hook, cluster_twin, cluster_wide_scan, hook_image, merged, nmap_type, plain_scan,
};
use scanmill_e2e::{Lab, Receiver, cli, is_status_write, nmap_report};
use scanmill_testkit::get;
use scanmill_testkit::proxy::Fault;
use serde_json::{Value, json};

use super::scan_daily;

/// Applies a cluster-scoped ScanType and these hooks, and a Scan `web` that uses them.
async fn start_with_cluster_hooks(lab: &Lab, hooks: &[Value]) -> Result<()> {
    let twin = |hook: &Value| {
        let name = format!("{}-{}", lab.namespace, hook["metadata"]["name"].as_str().unwrap_or_default());
        merged(cluster_twin(hook.clone(), &lab.namespace), json!({"metadata": {"name": name}}))
    };
    lab.put(hooks.iter().map(twin).chain([cluster_twin(nmap_type(), &lab.namespace)])).await?;
    lab.put([cluster_wide_scan("web", &lab.namespace)]).await?;
    lab.reaches("web", ScanState::Scanning).await.map(drop)
}

#[tokio::test]
async fn while_status_writes_fail_a_webhook_is_sent_once_and_an_event_says_why_the_scan_waits() -> Result<()>
{
    let (lab, receiver) = (Lab::start().await?, Receiver::start().await?);
    let webhook = builtin_hook("webhook", "generic-webhook", 0, &[("WEBHOOK_URL", &receiver.url)]);
    start_with_cluster_hooks(&lab, &[webhook]).await?;
    // The write that comes before the call goes through, and the one that tells of it does not.
    let mut writes = 0;
    lab.proxy.inject(move |request| {
        writes += usize::from(is_status_write(request));
        (is_status_write(request) && writes > 1).then_some(Fault::Refuse(500))
    });
    lab.deliver("web", nmap_report(&[80])).await?;
    lab.suffers(5).await?;
    assert!(lab.event("web", "StatusNotWritten").await?.contains("a fault injected by the test"));

    lab.proxy.heal();
    assert_eq!(lab.findings("web").await?.len(), 2);
    assert_eq!(receiver.bodies().await.len(), 1);
    Ok(())
}

#[tokio::test]
async fn a_failed_notification_is_told_of_and_holds_back_no_channel_no_hook_and_no_scan() -> Result<()> {
    let (lab, slack, webhook) = (Lab::start().await?, Receiver::start().await?, Receiver::start().await?);
    let channels = json!([
        {"name": "unset", "type": "slack", "endPoint": "NO_SUCH_VARIABLE"},
        {"name": "down", "type": "slack", "endPoint": format!("{}/refuse", slack.url)},
        {"name": "up", "type": "slack", "endPoint": slack.url},
    ]);
    let hooks = [
        builtin_hook("slack", "notification", 1, &[("NOTIFICATION_CHANNELS", &channels.to_string())]),
        builtin_hook("later", "generic-webhook", 0, &[("WEBHOOK_URL", &webhook.url)]),
    ];
    start_with_cluster_hooks(&lab, &hooks).await?;
    lab.deliver("web", nmap_report(&[80])).await?;

    let status = lab.reaches("web", ScanState::Done).await?;
    assert!(status.hooks().map(|hook| hook.state).eq([HookState::Failed, HookState::Completed]));
    assert_eq!((slack.bodies().await.len(), webhook.bodies().await.len()), (2, 1));
    let notified = status.condition(ScanCondition::Notified).context("it has no such condition")?;
    assert!(notified.status == "False" && notified.message.contains("NO_SUCH_VARIABLE"), "{notified:?}");
    assert!(lab.event("web", "NotificationFailed").await?.contains(r#"channel "down""#));
    assert!(lab.operator.metric("scanmill_notification_failures_total", &[]).await? > 0.0);
    Ok(())
}

#[tokio::test]
async fn a_schedules_findings_are_those_of_its_last_run_though_a_hook_failed_it() -> Result<()> {
    let lab = Lab::start().await?;
    lab.put([hook_image("export", "ReadOnly", json!({}))]).await?;
    let run = scan_daily(&lab).await?;
    lab.job(&run, "export").await?.fail("BackoffLimitExceeded").await?;
    lab.fails(&run, "HookFailed").await?;

    assert_eq!(cli(&lab.cluster, "findings scheduledscan/daily -o json", 4).await?.each("/name")?.len(), 2);
    let counted =
        ["wait", "scheduledscan/daily", "--for=jsonpath={.status.findings.count}=2", "--timeout=3m"];
    lab.cluster.kubectl(&counted).await.map(drop)
}

#[tokio::test]
async fn a_hook_that_stores_broken_findings_or_fails_half_way_leaves_the_earlier_ones() -> Result<()> {
    Lab::on_each_store(async |lab| {
        lab.put([nmap_type(), hook_image("rewrite", "ReadAndWrite", json!({}))]).await?;
        for (name, stored, words) in
            [("broken", r#"[{"name":"#, "cannot be read"), ("failed", "[]", "the Job failed")]
        {
            lab.put([plain_scan(name)]).await?;
            lab.deliver(name, nmap_report(&[80])).await?;
            let hook = lab.job(name, "rewrite").await?;
            let earlier = get(&hook.urls()[1]).await?;
            hook.upload(stored).await?;
            lab.patch_status(name, json!({"findings": {"count": 0}})).await?;
            if name == "broken" { hook.succeed().await } else { hook.fail("BackoffLimitExceeded").await }?;

            assert!(lab.fails(name, "HookFailed").await?.contains(words));
            assert_eq!(get(&hook.urls()[1]).await?, earlier);
            assert_eq!(lab.reaches(name, ScanState::Errored).await?.findings.map(|it| it.count), Some(2));
            assert_eq!(
                cli(&lab.cluster, &format!("findings {name} -o json"), 4).await?.each("/name")?.len(),
                2
            );
        }
        Ok(())
    })
    .await
}
