//! A namespace whose operator reaches the API server through a proxy, on either kind of storage.

use std::net::{IpAddr, Ipv4Addr};
use std::ops::Deref;

use anyhow::{Context, Result, ensure};
use scanmill_testkit::proxy::{Fault, Request};
use scanmill_testkit::{Minio, Operator, OperatorCommand, Proxy, Store, eventually, free_address};

use crate::Tenant;

/// It derefs to its [`Tenant`]. The operator's own namespace is `default`.
pub struct Lab {
    pub tenant: Tenant,
    pub operator: Operator,
    pub proxy: Proxy,
    /// `None` on MinIO.
    pub store: Option<Store>,
}

impl Lab {
    /// On `scanmill store`.
    pub async fn start() -> Result<Self> {
        Self::start_with(|operator| operator).await
    }

    pub async fn start_with(configure: impl FnOnce(OperatorCommand) -> OperatorCommand) -> Result<Self> {
        Self::on(Some(Store::start().await?), configure).await
    }

    /// Runs `test` on `scanmill store` and on MinIO.
    pub async fn on_each_store(test: impl AsyncFn(&Self) -> Result<()>) -> Result<()> {
        Self::on_each_store_with(|operator| operator, test).await
    }

    pub async fn on_each_store_with(
        configure: impl Fn(OperatorCommand) -> OperatorCommand,
        test: impl AsyncFn(&Self) -> Result<()>,
    ) -> Result<()> {
        let run = async |store, name| Box::pin(test(&Self::on(store, &configure).await?)).await.context(name);
        let store = Store::start().await?;
        tokio::try_join!(run(Some(store), "on scanmill store"), run(None, "on MinIO")).map(drop)
    }

    async fn on(
        store: Option<Store>,
        configure: impl FnOnce(OperatorCommand) -> OperatorCommand,
    ) -> Result<Self> {
        let (tenant, proxy) = (Tenant::fresh().await?, Proxy::start(crate::control_plane().await?).await?);
        let storage = match &store {
            Some(store) => store.env(),
            None => Minio::shared().await?.env(),
        };
        let operator = configure(tenant.operator_through(&proxy)?.envs(storage)).start().await?;
        Ok(Self { tenant, operator, proxy, store })
    }

    /// Gives the matching requests this fault, until the proxy is healed.
    pub fn spoil(&self, which: fn(&Request) -> bool, fault: Fault) {
        self.proxy.inject(move |request| which(request).then_some(fault));
    }

    /// How many of the operator's requests so far match.
    pub fn requests(&self, which: impl Fn(&Request) -> bool) -> usize {
        self.proxy.requests().iter().filter(|request| which(request)).count()
    }

    /// Waits until `count` requests in all have met a fault.
    pub async fn suffers(&self, count: usize) -> Result<()> {
        eventually(&format!("{count} requests have met a fault"), async || {
            let faults = self.requests(|request| request.fault.is_some());
            ensure!(faults >= count, "{faults} have");
            Ok(())
        })
        .await
    }
}

impl Deref for Lab {
    type Target = Tenant;

    fn deref(&self) -> &Tenant {
        &self.tenant
    }
}

/// Has pods ask the operator for their URLs, as under the chart.
pub fn with_grants(operator: OperatorCommand) -> OperatorCommand {
    with_grants_on(operator, Ipv4Addr::LOCALHOST.into())
}

pub fn with_grants_on(operator: OperatorCommand, host: IpAddr) -> OperatorCommand {
    let address = free_address(host).expect("this machine has a free port");
    operator.args([format!("--renewal-bind-address={address}"), format!("--renewal-url=http://{address}")])
}

pub fn is_status_write(request: &Request) -> bool {
    request.is_write() && request.resource() == "scans" && request.path.ends_with("/status")
}

pub fn is_job_creation(request: &Request) -> bool {
    request.method == "POST" && request.resource() == "jobs"
}
