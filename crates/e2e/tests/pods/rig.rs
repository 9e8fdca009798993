//! A namespace on the cluster with real pods, with an operator and a store of its own.

use std::ops::Deref;

use anyhow::{Context, Result};
use scanmill_api::{ScanState, ScanStatus};
use scanmill_e2e::{Tenant, install_crds};
use scanmill_testkit::{Image, Operator, OperatorCommand, PodCluster, Store, free_address};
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
}

impl PodRig {
    /// `None` where there can be no such cluster.
    pub async fn start(configure: impl FnOnce(OperatorCommand) -> OperatorCommand) -> Result<Option<Self>> {
        let Some(pods) = pod_cluster().await? else { return Ok(None) };
        let tenant = Tenant::new(pods, pods.namespace().await?).await?;
        let store = Store::start_on(pods.host_ip()).await?;
        let renewal = free_address(pods.host_ip())?;
        let operator = Operator::on(&tenant.cluster)?
            .args(["--namespaces", &tenant.namespace, "--renewal-bind-address", &renewal.to_string()])
            .envs([("LURKER_IMAGE", Image::LURKER), ("SCANMILL_IMAGE", Image::SCANMILL)])
            .env("SCANMILL_RENEWAL_URL", format!("http://{renewal}"))
            .envs(store.env());
        let operator = configure(operator).start().await?;
        Ok(Some(Self { pods, store, tenant, _operator: operator }))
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
