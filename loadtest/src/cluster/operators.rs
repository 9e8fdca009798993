//! The replicas of the operator under test. All that the harness assumes of one is controller-runtime's
//! flags for its two ports, and secureCodeBox's variables for its storage.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::{Context, Result};
use scanmill_testkit::{Cluster, Server, Webhook, free_address};

use super::relay::Relay;
use super::{ObjectStore, scanmill};
use crate::options::Options;
use crate::scenario::{Load, Subject};

pub struct Replica {
    pub server: Server,
    pub metrics: SocketAddr,
}

#[derive(Default)]
pub struct Operators {
    /// The first one leads.
    pub replicas: Vec<Replica>,
    store: Option<ObjectStore>,
    /// The kubeconfig that the replicas use.
    view: Option<Cluster>,
    relay: Option<Relay>,
}

impl Operators {
    pub async fn start(
        &mut self,
        cluster: &Cluster,
        options: &Options,
        load: &Load,
        subject: Subject,
        namespaces: &[String],
    ) -> Result<()> {
        let (program, mut arguments, env) = match subject {
            Subject::Bare => return Ok(()),
            Subject::Peer => (
                options.peer.clone().context("there is no peer")?,
                options.peer_flag.clone(),
                &options.peer_env[..],
            ),
            Subject::Scanmill => {
                (scanmill(options)?, [&["operator".into()], &load.flags[..], &options.flag].concat(), &[][..])
            }
        };
        if options.kubeconfig.is_some() {
            arguments
                .extend([format!("--namespaces={}", namespaces.join(",")), "--cluster-resources".into()]);
        }
        if load.runners.is_some() {
            let address = free_address(Ipv4Addr::LOCALHOST)?;
            arguments.extend([
                format!("--renewal-bind-address={address}"),
                format!("--renewal-url=http://{address}"),
            ]);
        }
        let has_follower = load.kill_leader_at.is_some();
        arguments.extend(has_follower.then(|| "--leader-elect".into()));

        let store = self.store.insert(ObjectStore::start(options).await?);
        let home = namespaces.first().context("there is no namespace")?;
        let view = self.view.insert(cluster.in_namespace(home).await?);
        let webhook = if load.webhook { Some(Webhook::install(view).await?) } else { None };
        arguments.extend(webhook.iter().flat_map(Webhook::args));
        if load.api_delay_ms > 0 {
            self.relay = Some(Relay::put_before(view, load.api_delay_ms).await?);
        }
        for replica in 0..=u8::from(has_follower) {
            let (metrics, health) = (free_address(Ipv4Addr::LOCALHOST)?, free_address(Ipv4Addr::LOCALHOST)?);
            let mut command = view.command(&program);
            command.args(&arguments).envs(store.env()).envs(env.iter().cloned());
            command.env("HOSTNAME", format!("replica-{replica}"));
            command.args([
                format!("--metrics-bind-address={metrics}"),
                format!("--health-probe-bind-address={health}"),
            ]);
            let server = Server::start("operator", command, format!("http://{health}/readyz")).await?;
            if has_follower && replica == 0 {
                let lease = async || view.kubectl(&["get", "lease/e341d981.securecodebox.io"]).await;
                server.wait_until("leads", lease).await?;
            }
            if let Some(webhook) = &webhook {
                server.wait_until("has registered its webhook", async || webhook.bundle(view).await).await?;
            }
            self.replicas.push(Replica { server, metrics });
        }
        Ok(())
    }

    pub fn store(&self) -> Option<&ObjectStore> {
        self.store.as_ref()
    }
}
