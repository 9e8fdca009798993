//! A namespace with an operator and a store of its own, on a control plane without nodes.

use std::ops::Deref;

use anyhow::Result;
use scanmill_testkit::{Cluster, ControlPlane, Operator, OperatorCommand, Store, workspace_path};
use tokio::sync::OnceCell;

use crate::Tenant;

pub async fn install_crds(cluster: &Cluster) -> Result<()> {
    cluster.install_crds(&std::fs::read_to_string(workspace_path("deploy/crds.yaml"))?).await
}

/// The control plane that the tests of one binary share, with the CRDs installed.
pub async fn control_plane() -> Result<&'static ControlPlane> {
    static INSTALLED: OnceCell<()> = OnceCell::const_new();
    let plane = ControlPlane::shared().await?;
    INSTALLED.get_or_try_init(async || plane.install_crds(&crate::unchecked::crds()).await).await?;
    Ok(plane)
}

/// It derefs to its [`Tenant`].
pub struct Rig {
    pub tenant: Tenant,
    pub operator: Operator,
    pub store: Store,
}

impl Rig {
    pub async fn start() -> Result<Self> {
        Self::start_with(|operator| operator).await
    }

    pub async fn start_with(configure: impl FnOnce(OperatorCommand) -> OperatorCommand) -> Result<Self> {
        let (tenant, store) = (Tenant::fresh().await?, Store::start().await?);
        let operator = configure(tenant.operator_through(&tenant.cluster)?.envs(store.env())).start().await?;
        Ok(Self { tenant, operator, store })
    }
}

impl Tenant {
    /// A new namespace on the shared control plane.
    pub async fn fresh() -> Result<Self> {
        let plane = control_plane().await?;
        Self::new(plane, plane.namespace().await?).await
    }

    /// An operator for this namespace alone, so that tests leave each other's Scans be. It reaches the
    /// API server through `way`, which may be a proxy, and still needs its storage settings.
    pub fn operator_through(&self, way: &Cluster) -> Result<OperatorCommand> {
        Ok(Operator::on(way)?.args(["--namespaces", &self.namespace, "--cluster-resources"]))
    }
}

impl Deref for Rig {
    type Target = Tenant;

    fn deref(&self) -> &Tenant {
        &self.tenant
    }
}
