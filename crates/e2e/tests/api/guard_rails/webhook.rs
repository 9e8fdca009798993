//! The webhook's own life: starting, outages and certificates.

use std::cell::Cell;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use kube::api::PostParams;
use kube::{Api, Client};
use scanmill_api::Scan;
use scanmill_e2e::{Release, Tenant, control_plane, scan};
use scanmill_testkit::proxy::Fault;
use scanmill_testkit::{
    Operator, Proxy, Signal, Store, Webhook, eventually, free_address, random_name, scratch_dir,
};
use serde_json::json;
use tokio::net::{TcpListener, TcpStream};

use super::{is_refused, object, policy_for, refuses_key};

const UNREACHABLE: &str = "failed calling webhook";

#[tokio::test]
async fn it_fails_closed_and_an_outage_blocks_nothing_that_it_has_no_say_in() -> Result<()> {
    let (team, store) = (Tenant::fresh().await?, Store::start().await?);
    let (webhook, proxy) = (Webhook::install(&team.cluster).await?, Proxy::start(&team.cluster).await?);
    team.apply(&[&policy_for(&team.namespace, "allowlist: [{key: gpu}]")]).await?;
    proxy.inject(|request| (request.resource() == "tolerationpolicies").then_some(Fault::Refuse(500)));
    let operator = team.operator_through(&proxy)?.envs(store.env()).args(webhook.args()).spawn()?;
    refuses_key(&team.cluster, "gpu", "cannot check this now, so try again: it is not ready").await?;
    proxy.heal();
    operator.ready().await?;

    let tolerant = "scanType: nmap, parameters: [], tolerations: [{key: gpu}]";
    let schedule = object("ScheduledScan", "a", &format!("schedule: '@yearly', scanSpec: {{{tolerant}}}"));
    team.apply(&[&object("Scan", "a", &format!("suspend: true, {tolerant}")), &schedule]).await?;
    operator.stop()?;

    is_refused(team.apply(&[&scan("b", "")]).await, &[UNREACHABLE])?;
    let patch = async |what: &str, patch: &str, more: &[&str]| {
        team.cluster.kubectl(&[&["patch", what, "--type=merge", "--patch", patch], more].concat()).await
    };
    is_refused(patch("scan/a", "spec: {tolerations: [{key: other}]}", &[]).await, &[UNREACHABLE])?;
    let bookkeeping = "metadata: {labels: {a: b}, finalizers: [example.com/a]}\nspec: {priority: 1}";
    patch("scan/a", bookkeeping, &[]).await?;
    patch("scan/a", "status: {state: Errored}", &["--subresource=status"]).await?;
    patch("scheduledscan/a", "spec: {suspend: true}", &[]).await?;
    team.cluster.kubectl(&["delete", "scan/a", "scheduledscan/a", "--wait=false"]).await?;
    patch("scan/a", "metadata: {finalizers: null}", &[]).await?;
    assert_eq!(team.list::<Scan>().await?, []);

    // Nor does it block the namespaces of another installation.
    Tenant::fresh().await?.apply(&[&scan("b", "")]).await.map(drop)
}

#[tokio::test]
async fn a_namespace_that_the_cache_lacks_is_asked_for_and_never_guessed() -> Result<()> {
    let (home, store, name) = (Tenant::fresh().await?, Store::start().await?, random_name("late"));
    let (webhook, proxy) = (Webhook::install(&home.cluster).await?, Proxy::start(&home.cluster).await?);
    home.apply(&[&policy_for(&name, "allowlist: []")]).await?;
    let operator = Operator::on(&proxy)?.envs(store.env()).args(webhook.args());
    let _operator = operator.args(["--namespaces", &name, "--cluster-resources"]).start().await?;
    proxy.hold_watches(|request| request.resource() == "namespaces");
    home.cluster.kubectl(&["create", "namespace", &name]).await?;

    let late = control_plane().await?.in_namespace(&name).await?;
    refuses_key(&late, "gpu", &format!("is not allowed by TolerationPolicy {name}")).await?;
    proxy.inject(|request| (request.resource() == "namespaces").then_some(Fault::Refuse(500)));
    is_refused(late.dry_run(&scan("a", "")).await, &[&format!("it cannot find namespace {name}")])
}

#[tokio::test]
async fn two_replicas_rotate_their_certificate_under_load_and_no_request_fails() -> Result<()> {
    let (team, store) = (Tenant::fresh().await?, Store::start().await?);
    let webhook = Webhook::install(&team.cluster).await?;
    team.apply(&[&policy_for(&team.namespace, "defaults: [{key: pool}], allowlist: [{key: gpu}]")]).await?;
    let addresses = [free_address(Ipv4Addr::LOCALHOST)?, free_address(Ipv4Addr::LOCALHOST)?];
    tokio::spawn(balance(TcpListener::bind(webhook.address).await?, addresses));
    let replica = async |address| {
        let operator =
            team.operator_through(&team.cluster)?.envs(store.env()).args(webhook.args_behind(address));
        operator.args(["--leader-elect", "--webhook-cert-lifetime=30s"]).start().await
    };
    let replicas = tokio::try_join!(replica(addresses[0]), replica(addresses[1]))?;
    refuses_key(&team.cluster, "secret", "is not allowed").await?;

    let first = webhook.bundle(&team.cluster).await?;
    let first = first.split_inclusive("-----END CERTIFICATE-----").next().unwrap();
    let is_over = Cell::new(false);
    let rotation = async {
        while !is_over.get() {
            let bundle = webhook.bundle(&team.cluster).await?;
            // The API server keeps its connections, so these stand in for the ones it might open.
            for address in addresses {
                handshake(address, &bundle).await?;
            }
            is_over.set(!bundle.contains(first));
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        anyhow::Ok(())
    };
    let mut config = team.cluster.config().await?;
    config.default_retry = false;
    let scans = Api::<Scan>::default_namespaced(Client::try_from(config)?);
    let load = async || {
        let spec = json!({"scanType": "nmap", "parameters": [], "tolerations": [{"key": "gpu"}]});
        let scan = Scan::new("load", serde_json::from_value(spec)?);
        let mut answered = 0;
        while !is_over.get() {
            let created = scans.create(&PostParams { dry_run: true, field_manager: None }, &scan).await?;
            ensure!(created.spec.default_tolerations.is_some(), "the webhook was passed over");
            answered += 1;
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        Ok(answered)
    };
    let ((), a, b, c) = tokio::try_join!(rotation, load(), load(), load())?;
    eprintln!("{} requests were answered", a + b + c);

    for replica in [replicas.0, replicas.1] {
        assert!(replica.log().matches("serves a new certificate").count() >= 2);
        assert!(replica.metric("scanmill_admission_duration_seconds_count", &[]).await? > 0.0);
    }
    Ok(())
}

#[tokio::test]
async fn the_chart_grants_enough_and_an_upgrade_leaves_the_webhook_at_work() -> Result<()> {
    let (team, store) = (Tenant::fresh().await?, Store::start().await?);
    let release = Release::new(&team.namespace).set("namespaces={.},clusterResources=true");
    release.install(&team.cluster).await?;
    team.apply(&[&policy_for(&team.namespace, "allowlist: []")]).await?;
    let webhook = Webhook::named("scanmill-webhook", &team.namespace)?;
    let identity = team.cluster.as_service_account(&team.namespace, "scanmill").await?;
    let operator = team.operator_through(&identity)?.envs(store.env()).args(webhook.args()).start().await?;
    refuses_key(&team.cluster, "gpu", "is not allowed").await?;

    // Frozen, so that it cannot repair what the upgrade breaks.
    let bundle = webhook.bundle(&team.cluster).await?;
    let secret = async || team.cluster.kubectl(&["get", "secret", &webhook.name, "-ojsonpath={.data}"]).await;
    let certificates = secret().await?;
    operator.signal(Signal::SIGSTOP)?;
    release.clone().set("replicas=3").install(&team.cluster).await?;
    assert!(webhook.bundle(&team.cluster).await? == bundle && secret().await? == certificates);
    operator.signal(Signal::SIGCONT)?;
    refuses_key(&team.cluster, "gpu", "is not allowed").await?;

    release.uninstall(&team.cluster).await?;
    operator.stop()?;
    eventually("nothing calls it any more", async || team.apply(&[&scan("a", "")]).await.map(drop)).await
}

#[tokio::test]
async fn certificates_in_files_are_served_and_followed_to_a_new_authority() -> Result<()> {
    let (team, store, folder) = (Tenant::fresh().await?, Store::start().await?, scratch_dir()?);
    let webhook = Webhook::install(&team.cluster).await?;
    team.apply(&[&policy_for(&team.namespace, "allowlist: []")]).await?;
    let first = issue(folder.path())?;
    let operator = team.operator_through(&team.cluster)?.envs(store.env()).args(webhook.args());
    let operator = operator.env("SCANMILL_WEBHOOK_CERT_DIR", folder.path());
    let _operator = operator.args(["--webhook-cert-lifetime=10s"]).start().await?;
    refuses_key(&team.cluster, "gpu", "is not allowed").await?;
    handshake(webhook.address, &first).await?;

    let second = issue(folder.path())?;
    eventually("the new certificate is served", async || handshake(webhook.address, &second).await).await?;
    let bundle = webhook.bundle(&team.cluster).await?;
    assert!(bundle.contains(first.trim()) && bundle.contains(second.trim()));
    refuses_key(&team.cluster, "gpu", "is not allowed").await
}

/// Writes the files of a self-signed cert-manager Certificate, and returns the certificate.
fn issue(folder: &Path) -> Result<String> {
    let issued = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
    std::fs::write(folder.join("ca.crt"), issued.cert.pem())?;
    std::fs::write(folder.join("tls.crt"), issued.cert.pem())?;
    std::fs::write(folder.join("tls.key"), issued.signing_key.serialize_pem())?;
    Ok(issued.cert.pem())
}

async fn handshake(address: SocketAddr, bundle: &str) -> Result<()> {
    let trusted = reqwest::Certificate::from_pem_bundle(bundle.as_bytes())?;
    let client = reqwest::Client::builder().no_proxy().tls_certs_only(trusted).build()?;
    client.get(format!("https://{address}")).send().await?;
    Ok(())
}

/// Plays the Service: hands each connection to the next replica.
async fn balance(listener: TcpListener, replicas: [SocketAddr; 2]) -> Result<()> {
    for replica in replicas.into_iter().cycle() {
        let (mut caller, _) = listener.accept().await?;
        tokio::spawn(async move {
            tokio::io::copy_bidirectional(&mut caller, &mut TcpStream::connect(replica).await?).await
        });
    }
    Ok(())
}
