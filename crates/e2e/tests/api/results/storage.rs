//! Writes that come late, a volume that fills, and keys that tenants could share.

use std::fs;
use std::net::{Ipv4Addr, SocketAddr};

use anyhow::{Context, Result, ensure};
use scanmill_api::ScanState;
use scanmill_e2e::objects::{builtin_hook, nmap_type, plain_scan};
use scanmill_e2e::{Rig, Tenant, cli, nmap_report};
use scanmill_testkit::{Minio, Operator, Store, eventually, get, http_client};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc::{self, UnboundedSender};

use super::finish;

/// Passes requests on, save uploads of findings. Those go to `held`, as a leader that is paused leaves them in its
/// socket.
async fn pass_on(mut client: TcpStream, upstream: SocketAddr, held: UnboundedSender<Vec<u8>>) -> Result<()> {
    let mut server = TcpStream::connect(upstream).await?;
    let ((mut from_client, mut to_client), (mut from_server, mut to_server)) =
        (client.split(), server.split());
    let requests = async {
        let mut bytes = Vec::with_capacity(1 << 20);
        while from_client.read_buf(&mut bytes).await? > 0 {
            if !bytes.starts_with(b"PUT") || !String::from_utf8_lossy(&bytes).contains("/findings.json?") {
                to_server.write_all(&bytes).await?;
                bytes.clear();
            } else if bytes.trim_ascii_end().ends_with(b"]") {
                held.send(std::mem::take(&mut bytes))?;
            }
        }
        anyhow::Ok(())
    };
    tokio::select! {
        ended = requests => ended,
        ended = tokio::io::copy(&mut from_server, &mut to_client) => Ok(ended.map(drop)?),
    }
}

#[tokio::test]
async fn the_upload_of_a_leader_that_was_paused_does_not_land_over_newer_findings() -> Result<()> {
    let (store, minio) = (Store::start().await?, Minio::shared().await?);
    for (env, upstream, setting) in
        [(store.env(), store.address, "SCANMILL_STORE_URL"), (minio.env(), minio.address, "S3_ENDPOINT")]
    {
        let (listener, (held, mut uploads)) =
            (TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?, mpsc::unbounded_channel());
        let (tenant, slow) = (Tenant::fresh().await?, listener.local_addr()?);
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(pass_on(client, upstream, held.clone()));
            }
        });
        let operator = || anyhow::Ok(tenant.operator_through(&tenant.cluster)?.envs(env.clone()));
        let paused = operator()?.env(setting, format!("http://{slow}")).env("S3_PORT", "").start().await?;
        tenant.put([nmap_type(), plain_scan("web")]).await?;
        tenant.deliver("web", nmap_report(&[80])).await?;
        let late = uploads.recv().await.context("nothing was uploaded")?;
        drop(paused);

        let raise = [("ATTRIBUTE_NAME", "severity"), ("ATTRIBUTE_VALUE", "HIGH")];
        tenant.put([builtin_hook("raise", "update-field", 0, &raise)]).await?;
        let _leader = operator()?.start().await?;
        tenant.reaches("web", ScanState::Done).await?;
        let (mut socket, mut answer) = (TcpStream::connect(upstream).await?, [0; 12]);
        socket.write_all(&late).await?;
        socket.read_exact(&mut answer).await?;
        assert_eq!(str::from_utf8(&answer)?, "HTTP/1.1 412");
        cli(&tenant.cluster, "findings web --fail-on high", 3).await?;
    }
    Ok(())
}

async fn gauge(store: &Store, name: &str) -> Result<u64> {
    let metrics = get(&format!("{}/metrics", store.url())).await?;
    let value = metrics.lines().find_map(|line| line.strip_prefix(&format!("scanmill_store_{name} ")));
    Ok(value.with_context(|| format!("there is no {name} in {metrics}"))?.parse()?)
}

#[tokio::test]
async fn one_namespace_cannot_take_the_last_of_the_store_even_after_a_restart() -> Result<()> {
    let (greedy, modest) = (Tenant::fresh().await?, Tenant::fresh().await?);
    let store = Store::start_with(&["--capacity=10Mi"]).await?;
    let scope = format!("--namespaces={},{}", greedy.namespace, modest.namespace);
    let _operator = Operator::on(&greedy.cluster)?.args([scope]).envs(store.env()).start().await?;
    greedy.put([nmap_type(), plain_scan("first"), plain_scan("second")]).await?;
    let (first, second) = (greedy.job("first", "scanner").await?, greedy.job("second", "scanner").await?);
    first.upload(vec![0; 7 << 20]).await?;

    store.restart().await?;
    eventually("the store has taken stock", async || {
        ensure!(gauge(&store, "largest_namespace_bytes").await? > 7 << 20);
        Ok(())
    })
    .await?;
    let refused = http_client()?.put(&second.urls()[0]).body(vec![0; 1 << 20]).send().await?;
    assert_eq!(refused.status(), 507);
    assert!(refused.text().await?.contains(&format!("namespace {} has used up its share", greedy.namespace)));
    finish(&modest, "web").await?;

    greedy.cluster.kubectl(&["delete", "scan/first"]).await?;
    second.upload(vec![0; 1 << 20]).await?;
    assert!(gauge(&store, "free_bytes").await? > 8 << 20);
    Ok(())
}

#[tokio::test]
async fn a_store_that_cannot_write_is_not_healthy_and_still_serves() -> Result<()> {
    let rig = Rig::start().await?;
    finish(&rig, "web").await?;
    fs::remove_dir(rig.store.dir().join("incoming"))?;
    let health = get(&format!("{}/healthz", rig.store.url())).await;
    assert!(health.is_err_and(|error| error.to_string().starts_with("503")));
    assert_eq!((gauge(&rig.store, "writable").await?, rig.findings("web").await?.len()), (0, 2));
    get(&format!("{}/livez", rig.store.url())).await.map(drop)
}

#[tokio::test]
async fn a_key_template_under_which_namespaces_could_share_files_is_refused_at_the_start() -> Result<()> {
    let (tenant, store) = (Tenant::fresh().await?, Store::start().await?);
    for template in ["{{.Scan.Name}}/{{.Filename}}", "{{.Scan.Namespace}}-{{.Scan.Name}}/{{.Filename}}"] {
        let operator = Operator::on(&tenant.cluster)?.envs(store.env()).env("S3_URL_TEMPLATE", template);
        let operator = operator.args([format!("--namespaces={},other", tenant.namespace)]).spawn()?;
        assert!(!operator.ended().await?.success());
        assert!(operator.log().contains("S3_URL_TEMPLATE: Scans of two namespaces could share"));
    }
    Ok(())
}
