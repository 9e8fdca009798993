//! What a platform team relies on: pools, expiry, scope, failover and the switch from secureCodeBox.

mod election;
mod expiry;
mod faults;
mod pools;
mod scope;
mod switching;

use anyhow::{Context, Result, ensure};
use kube::api::{Patch, PatchParams, PostParams};
use scanmill_api::{Scan, ScanCondition, ScanState};
use scanmill_e2e::{NMAP_TYPE, Rig, Tenant, install_crds};
use scanmill_testkit::{ControlPlane, ControlPlaneOptions, Operator, OperatorCommand, Store, eventually};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

/// Not the shared one: a ScanPool makes every operator that sees it list its Scans again.
async fn plane() -> Result<&'static ControlPlane> {
    static PLANE: OnceCell<ControlPlane> = OnceCell::const_new();
    PLANE.get_or_try_init(private_plane).await
}

async fn private_plane() -> Result<ControlPlane> {
    let plane = ControlPlane::start(ControlPlaneOptions::default()).await?;
    install_crds(&plane).await?;
    Ok(plane)
}

/// A new namespace that has the ScanType `nmap`.
async fn tenant_on(plane: &ControlPlane) -> Result<Tenant> {
    let tenant = Tenant::new(plane, plane.namespace().await?).await?;
    tenant.apply(&[NMAP_TYPE]).await?;
    Ok(tenant)
}

async fn tenant() -> Result<Tenant> {
    tenant_on(plane().await?).await
}

async fn rig(args: &[&str]) -> Result<Rig> {
    let (tenant, store) = (tenant().await?, Store::start().await?);
    let operator = operator(&tenant, &store)?.args(args).start().await?;
    Ok(Rig { tenant, operator, store })
}

fn operator(tenant: &Tenant, store: &Store) -> Result<OperatorCommand> {
    Ok(tenant.operator_through(&tenant.cluster)?.envs(store.env()))
}

/// Creates a Scan, by default of type `nmap`.
async fn submit(tenant: &Tenant, name: &str, spec: Value) -> Result<Scan> {
    submit_with(tenant, json!({"name": name}), spec).await
}

async fn submit_with(tenant: &Tenant, metadata: Value, mut spec: Value) -> Result<Scan> {
    let fields = spec.as_object_mut().context("a spec is an object")?;
    fields.entry("scanType").or_insert(json!("nmap"));
    fields.insert("parameters".into(), json!(["127.0.0.1"]));
    let scan = serde_json::from_value(json!({"metadata": metadata, "spec": spec}))?;
    Ok(tenant.api::<Scan>().create(&PostParams::default(), &scan).await?)
}

async fn edit(tenant: &Tenant, scan: &str, spec: Value) -> Result<()> {
    tenant.api::<Scan>().patch(scan, &PatchParams::default(), &Patch::Merge(json!({"spec": spec}))).await?;
    Ok(())
}

/// Applies a ScanPool that selects only these tenants' Scans. `limits` is in YAML's flow style.
async fn apply_pool(name: &str, tenants: &[&Tenant], limits: &str) -> Result<()> {
    let namespaces = json!(tenants.iter().map(|tenant| &tenant.namespace).collect::<Vec<_>>());
    let selector = json!({"key": "kubernetes.io/metadata.name", "operator": "In", "values": namespaces});
    let pool = format!(
        "
apiVersion: scanmill.dev/v1
kind: ScanPool
metadata: {{name: {name}}}
spec: {{namespaceSelector: {{matchExpressions: [{selector}]}}, {limits}}}
"
    );
    tenants[0].apply(&[&pool]).await.map(drop)
}

/// Waits until the Scan says why it has not started, and checks that it has not.
async fn is_held(tenant: &Tenant, name: &str, reason: &str, message_end: &str) -> Result<()> {
    let state = eventually(&format!("Scan {name} is {reason} {message_end}"), async || {
        let scan = tenant.api::<Scan>().get(name).await?;
        let started = scan.status.as_ref().and_then(|status| status.condition(ScanCondition::Started));
        let has_said = started.is_some_and(|it| it.reason == reason && it.message.ends_with(message_end));
        ensure!(has_said || scan.state() != ScanState::Init, "it says {started:?}");
        Ok(scan.state())
    })
    .await?;
    assert_eq!(state, ScanState::Init, "Scan {name} did not wait");
    assert!(tenant.jobs_of(name).await?.is_empty(), "Scan {name} has a Job");
    Ok(())
}

async fn waits(tenant: &Tenant, scan: &str, pool: &str) -> Result<()> {
    is_held(tenant, scan, "Queued", &format!("ScanPool {pool}")).await
}

async fn runs(tenant: &Tenant, scan: &str) -> Result<()> {
    tenant.reaches(scan, ScanState::Scanning).await.map(drop)
}

async fn leads(replica: &Operator) -> Result<()> {
    ensure!(replica.metric("scanmill_leader", &[]).await? > 0.0, "it follows");
    Ok(())
}

/// A hook that runs as a Job, and that Scans select by the label `hook: NAME`.
fn job_hook(name: &str, kind: &str) -> String {
    format!(
        "
apiVersion: execution.securecodebox.io/v1
kind: ScanCompletionHook
metadata: {{name: {name}, labels: {{hook: {name}}}}}
spec: {{type: {kind}, image: 'localhost/hook:test'}}
"
    )
}
