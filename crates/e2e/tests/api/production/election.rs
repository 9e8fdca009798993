//! Two replicas: what the follower does, and how it takes over. Run with `--nocapture` to see the times.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::coordination::v1::Lease;
use scanmill_api::{Scan, ScanState};
use scanmill_e2e::{AUDIENCE, NMAP_TYPE, Tenant, nmap_report};
use scanmill_testkit::{
    Cluster, Operator, OperatorCommand, PATIENCE, Proxy, Signal, Store, eventually, free_address, get,
    http_client,
};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};

use super::{leads, runs, submit, tenant};

/// So long that only a release can end a term while a test runs.
const LONG_LEASE: &str = "10m";
const SHORT_LEASE: &str = "5s";

fn replica(tenant: &Tenant, way: &Cluster, store: &Store, lease: &str) -> Result<OperatorCommand> {
    Ok(tenant.operator_through(way)?.envs(store.env()).args(["--leader-elect", "--lease-duration", lease]))
}

async fn leader(replica: OperatorCommand) -> Result<Operator> {
    let leader = replica.start().await?;
    eventually("the first replica leads", async || leads(&leader).await).await?;
    Ok(leader)
}

/// The time from the signal until another replica holds the Lease.
async fn takeover(tenant: &Tenant, leader: &Operator, signal: Signal, case: &str) -> Result<Duration> {
    let holder = async || -> Result<String> {
        let lease = tenant.api::<Lease>().get("e341d981.securecodebox.io").await?;
        Ok(lease.spec.and_then(|spec| spec.holder_identity).unwrap_or_default())
    };
    let (old, signalled) = (holder().await?, Instant::now());
    leader.signal(signal)?;
    while [old.as_str(), ""].contains(&holder().await?.as_str()) {
        ensure!(signalled.elapsed() < PATIENCE, "nobody took over");
        sleep(Duration::from_millis(10)).await;
    }
    println!("takeover after {signal}, {case}: {:.2?}", signalled.elapsed());
    Ok(signalled.elapsed())
}

#[tokio::test]
async fn a_follower_stays_warm_renews_urls_and_takes_over_on_sigterm_without_listing() -> Result<()> {
    let (tenant, store) = (tenant().await?, Store::start().await?);
    let (proxy, renewal) = (Proxy::start(&tenant.cluster).await?, free_address(Ipv4Addr::LOCALHOST)?);
    let replica = |way: &Cluster, address| -> Result<OperatorCommand> {
        // Without pools, which other tests make, a new leader needs no list.
        let command = Operator::on(way)?.envs(store.env()).args(["--namespaces=.", "--log-format=json"]);
        let command = command.args(["--leader-elect", "--lease-duration", LONG_LEASE]);
        Ok(command
            .args([format!("--renewal-url=http://{renewal}"), format!("--renewal-bind-address={address}")]))
    };
    let leader = leader(replica(&tenant.cluster, free_address(Ipv4Addr::LOCALHOST)?)?).await?;
    let follower = replica(&proxy, renewal)?.start().await?;

    submit(&tenant, "long", json!({})).await?;
    let scanner = tenant.job("long", "scanner").await?;
    let token = tenant.pod_token(&scanner, AUDIENCE).await?;
    let url = eventually("the follower renews the URL", async || {
        ensure!(follower.metric("scanmill_scans", &[("state", "Scanning")]).await? > 0.0);
        Ok(scanner.ask_for_urls(&token).await?.remove(0))
    })
    .await?;
    http_client()?.put(url).body(nmap_report(&[80])).send().await?.error_for_status()?;
    get(&format!("http://{}/healthz", follower.health_address)).await?;
    assert!(leads(&follower).await.is_err());
    let before = proxy.requests();
    assert!(!before.iter().any(scanmill_testkit::proxy::Request::is_write));

    takeover(&tenant, &leader, Signal::SIGTERM, "idle").await?;
    assert!(leader.ended().await?.success());
    scanner.succeed().await?;
    assert_eq!(tenant.findings("long").await?.len(), 2);
    let requests = proxy.requests();
    assert!(!requests[before.len()..].iter().any(|it| it.path.ends_with("/scans") && !it.is_watch()));

    let lines: Vec<Value> = leader.log().lines().map(serde_json::from_str).collect::<Result<_, _>>()?;
    assert!(lines.iter().any(|line| line["level"] == "INFO" && line["message"] == "became the leader"));
    Ok(())
}

/// Takes one request, and returns its `Idempotency-Key` and the connection, unanswered.
async fn receive(receiver: &TcpListener) -> Result<(String, BufReader<TcpStream>)> {
    let mut lines = BufReader::new(timeout(PATIENCE, receiver.accept()).await??.0).lines();
    loop {
        let line = lines.next_line().await?.context("the request has no key")?.to_lowercase();
        if let Some(key) = line.strip_prefix("idempotency-key:") {
            return Ok((key.into(), lines.into_inner()));
        }
    }
}

#[tokio::test]
async fn a_webhook_that_hangs_does_not_hold_up_the_takeover() -> Result<()> {
    let (tenant, store) = (tenant().await?, Store::start().await?);
    let receiver = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let hook = json!({
        "apiVersion": "execution.securecodebox.io/v1", "kind": "ClusterScanCompletionHook",
        "metadata": {"name": "hanging"},
        "spec": {"type": "ReadOnly", "builtin": "generic-webhook",
            "env": [{"name": "WEBHOOK_URL", "value": format!("http://{}", receiver.local_addr()?)}]},
    });
    tenant.apply(&[&NMAP_TYPE.replace("kind: ScanType", "kind: ClusterScanType"), &hook.to_string()]).await?;
    let leader = leader(replica(&tenant, &tenant.cluster, &store, LONG_LEASE)?).await?;
    let _follower = replica(&tenant, &tenant.cluster, &store, LONG_LEASE)?.start().await?;
    submit(&tenant, "told", json!({"resourceMode": "clusterWide"})).await?;
    tenant.deliver("told", nmap_report(&[80])).await?;
    let (first_key, _hanging) = receive(&receiver).await?;

    let took = takeover(&tenant, &leader, Signal::SIGTERM, "a webhook hangs").await?;
    assert!(took < Duration::from_secs(15), "the leader waited for the webhook");
    let (key, mut connection) = receive(&receiver).await?;
    assert_eq!(key, first_key);
    connection.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").await?;
    tenant.reaches("told", ScanState::Done).await.map(drop)
}

#[tokio::test]
async fn a_follower_takes_over_from_a_killed_leader_when_the_lease_has_run_out() -> Result<()> {
    let (tenant, store) = (tenant().await?, Store::start().await?);
    let leader = leader(replica(&tenant, &tenant.cluster, &store, SHORT_LEASE)?).await?;
    submit(&tenant, "orphan", json!({})).await?;
    runs(&tenant, "orphan").await?;
    let _follower = replica(&tenant, &tenant.cluster, &store, SHORT_LEASE)?.start().await?;

    takeover(&tenant, &leader, Signal::SIGKILL, &format!("a lease of {SHORT_LEASE}")).await?;
    tenant.deliver("orphan", nmap_report(&[80])).await?;
    assert_eq!(tenant.findings("orphan").await?.len(), 2);
    assert_eq!(tenant.jobs_of("orphan").await?.len(), 1);
    Ok(())
}

#[tokio::test]
async fn a_leader_frozen_just_before_it_stores_findings_writes_nothing_when_it_thaws() -> Result<()> {
    let (tenant, store) = (tenant().await?, Store::start().await?);
    let proxy = Proxy::start(&tenant.cluster).await?;
    let frozen = Arc::new(leader(replica(&tenant, &proxy, &store, SHORT_LEASE)?).await?);
    submit(&tenant, "contested", json!({})).await?;
    runs(&tenant, "contested").await?;

    // With the findings in hand it asks whether the Scan has changed. The answer, no, waits in its socket.
    let (mut victim, (is_frozen, freeze)) = (Some(frozen.clone()), tokio::sync::watch::channel(false));
    proxy.inject(move |request| {
        let victim = victim.take_if(|_| !request.is_write() && request.path.ends_with("/scans/contested"))?;
        is_frozen.send_replace(victim.signal(Signal::SIGSTOP).is_ok());
        None
    });
    tenant.deliver("contested", nmap_report(&[80])).await?;
    eventually("the leader is frozen", async || freeze.borrow().then_some(()).context("not yet")).await?;

    let _successor = replica(&tenant, &tenant.cluster, &store, SHORT_LEASE)?.start().await?;
    let findings = tenant.findings("contested").await?;
    let (scan, requests) = (tenant.api::<Scan>().get("contested").await?, proxy.requests().len());
    frozen.signal(Signal::SIGCONT)?;
    submit(&tenant, "after", json!({})).await?;
    eventually("the old leader follows", async || {
        ensure!(frozen.metric("scanmill_scans", &[("state", "Scanning")]).await? > 0.0);
        ensure!(frozen.metric("scanmill_scans", &[("state", "Done")]).await? > 0.0);
        ensure!(leads(&frozen).await.is_err());
        Ok(())
    })
    .await?;

    // Each parse gives its findings new ids and times.
    assert_eq!(tenant.findings("contested").await?, findings);
    assert_eq!(tenant.api::<Scan>().get("contested").await?, scan);
    assert!(!proxy.requests()[requests..].iter().any(|it| it.is_write() && it.resource() != "leases"));
    Ok(())
}
