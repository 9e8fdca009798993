//! A namespace on the cluster with real pods, with a store of its own, and an operator that has only
//! the rights that the chart gives it.

use std::ops::Deref;

use anyhow::{Context, Result};
use scanmill_api::{ScanState, ScanStatus};
use scanmill_e2e::{Release, Tenant, install_crds};
use scanmill_testkit::{Cluster, Image, Operator, OperatorCommand, PodCluster, Store, free_address};
use tokio::sync::OnceCell;

/// The cluster that these tests share, with the CRDs installed.
pub async fn pod_cluster() -> Result<Option<&'static PodCluster>> {
    static INSTALLED: OnceCell<()> = OnceCell::const_new();
    let Some(pods) = PodCluster::shared().await? else { return Ok(None) };
    INSTALLED.get_or_try_init(|| install_crds(pods)).await?;
    Ok(Some(pods))
}

/// It derefs to its [`Tenant`].
pub struct PodRig {
    pub pods: &'static PodCluster,
    pub store: Store,
    tenant: Tenant,
    _operator: Operator,
    _identity: Cluster,
}

impl PodRig {
    /// `None` where there can be no such cluster.
    pub async fn start(configure: impl FnOnce(OperatorCommand) -> OperatorCommand) -> Result<Option<Self>> {
        let Some(pods) = pod_cluster().await? else { return Ok(None) };
        let tenant = Tenant::new(pods, pods.namespace().await?).await?;
        let store = Store::start_on(pods.host_ip()).await?;
        let renewal = free_address(pods.host_ip())?;
        let release = Release::new(&tenant.namespace).set("namespaces={.}");
        let identity = release.identity(&tenant.cluster).await?;
        let operator = Operator::on(&identity)?
            .args(["--namespaces", &tenant.namespace, "--renewal-bind-address", &renewal.to_string()])
            .envs([("LURKER_IMAGE", Image::LURKER), ("SCANMILL_IMAGE", Image::SCANMILL)])
            .env("SCANMILL_RENEWAL_URL", format!("http://{renewal}"))
            .envs(store.env());
        let operator = configure(operator).start().await?;
        Ok(Some(Self { pods, store, tenant, _operator: operator, _identity: identity }))
    }

    /// [`Tenant::reaches`], with the pods and their logs in the error.
    pub async fn ends(&self, scan: &str, state: ScanState) -> Result<ScanStatus> {
        match self.reaches(scan, state).await {
            Err(error) => Err(error).context(self.pods.describe(&self.namespace).await),
            status => status,
        }
    }
}

impl Deref for PodRig {
    type Target = Tenant;

    fn deref(&self) -> &Tenant {
        &self.tenant
    }
}
