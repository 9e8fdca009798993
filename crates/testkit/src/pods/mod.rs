//! A cluster that runs real pods: a private one on this machine, or one that the developer names.

mod image;
mod node;
mod settings;

use std::env;
use std::io::Write;
use std::net::IpAddr;
use std::ops::Deref;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
pub use image::Image;
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::Api;
use node::Node;
use tokio::sync::OnceCell;

use crate::command::run;
use crate::{Cluster, ControlPlane, eventually};

const KUBECONFIG: &str = "SCANMILL_TEST_KUBECONFIG";
const LOAD_IMAGE: &str = "SCANMILL_TEST_LOAD_IMAGE";
const HOST_IP: &str = "SCANMILL_TEST_HOST_IP";

/// Says loudly why a test cannot run here. In CI that is a failure.
pub fn skip(reason: &str) -> Result<()> {
    ensure!(!env::var("CI").is_ok_and(|ci| ci == "true"), "{reason}");
    // The test harness would hide `eprintln!`.
    Ok(writeln!(std::io::stderr(), "SKIPPED: {reason} (see docs/contributing.md)")?)
}

/// A cluster with a kubelet, DNS, Services and the stock [`Image`]s. It derefs to its administrator's view.
pub struct PodCluster {
    admin: Cluster,
    host_ip: IpAddr,
    /// A shell command that takes the path of an image archive.
    load_image: String,
    node: Option<Node>,
}

impl PodCluster {
    /// The one cluster of this test binary. Where there can be none it says why and gives `None`,
    /// or fails if `CI` is `true`.
    ///
    /// Call it first in a plain `#[tokio::test]`: it moves the test's thread into the cluster's private
    /// network, where the clients and servers that the test then starts will be too.
    pub async fn shared() -> Result<Option<&'static Self>> {
        Self::shared_with(Image::stock).await
    }

    /// The same, with other images than the stock ones.
    pub async fn shared_with<const N: usize>(
        images: fn() -> Result<[Image; N]>,
    ) -> Result<Option<&'static Self>> {
        static SHARED: OnceCell<PodCluster> = OnceCell::const_new();
        let named = env::var(KUBECONFIG).ok();
        if named.is_none() {
            if let Err(obstacle) = node::check_machine() {
                return skip(&format!("real pods {obstacle:#}, or a cluster named by {KUBECONFIG}"))
                    .map(|()| None);
            }
            node::enter_network()?;
        }
        let start = async || {
            let cluster = match &named {
                Some(kubeconfig) => Self::existing(kubeconfig)?,
                None => Self::private().await?,
            };
            for image in images()? {
                cluster.load(&image)?;
            }
            Ok(cluster)
        };
        SHARED.get_or_try_init(start).await.map(Some)
    }

    fn existing(kubeconfig: &str) -> Result<Self> {
        let setting =
            |name| env::var(name).with_context(|| format!("{KUBECONFIG} is set, so set {name} too"));
        Ok(Self {
            admin: Cluster::from_kubeconfig(kubeconfig)?,
            host_ip: setting(HOST_IP)?.parse().context(HOST_IP)?,
            load_image: setting(LOAD_IMAGE)?,
            node: None,
        })
    }

    async fn private() -> Result<Self> {
        let node = Node::start().await?;
        Ok(Self {
            admin: Cluster::from_kubeconfig(node.control_plane.kubeconfig())?,
            host_ip: settings::NODE_IP.into(),
            load_image: node.load_image.clone(),
            node: Some(node),
        })
    }

    /// Where pods reach the servers of a test: give it to `Store::start_on` or `Minio::start_on`.
    pub fn host_ip(&self) -> IpAddr {
        self.host_ip
    }

    /// `None` for a cluster that the developer named.
    pub fn control_plane(&self) -> Option<&ControlPlane> {
        self.node.as_ref().map(|node| &node.control_plane)
    }

    /// A line for each request of a service account. `None` for a cluster that the developer named.
    pub fn audit_log(&self) -> Option<&Path> {
        self.node.as_ref().map(|node| &*node.audit_log)
    }

    /// Puts `image` on the nodes, so that pods can use it without a registry.
    pub fn load(&self, image: &Image) -> Result<()> {
        let script = format!("{} \"$0\"", self.load_image);
        run(Command::new("sh").args(["-c", &script]).arg(image.archive()?)).map(drop)
    }

    /// Creates a namespace with a random name, and waits until it takes pods.
    pub async fn namespace(&self) -> Result<String> {
        let namespace = self.admin.namespace().await?;
        let accounts = Api::<ServiceAccount>::namespaced(self.client().await?, &namespace);
        eventually("the namespace has its default account", async || Ok(accounts.get("default").await?))
            .await?;
        Ok(namespace)
    }

    /// Starts something to scan, and returns its host name once that answers. Only port 80 is open.
    pub async fn web_server(&self, namespace: &str) -> Result<String> {
        self.apply_in(namespace, &include_str!("web-server.yaml").replace("IMAGE", Image::BUSYBOX)).await?;
        let wait =
            ["wait", "pod/web-client", "--for=condition=Ready", "--timeout=3m", "--namespace", namespace];
        match self.kubectl(&wait).await {
            Ok(_) => Ok(format!("web.{namespace}.svc")),
            Err(error) => Err(error.context(self.describe(namespace).await)),
        }
    }

    /// The environment that makes the tests of another process use this cluster.
    pub fn env(&self) -> [(&'static str, String); 3] {
        [
            (KUBECONFIG, self.kubeconfig().display().to_string()),
            (LOAD_IMAGE, self.load_image.clone()),
            (HOST_IP, self.host_ip.to_string()),
        ]
    }

    /// The pods, Events and container logs of `namespace`, to explain a failure.
    pub async fn describe(&self, namespace: &str) -> String {
        let ask = async |args: &[&str]| {
            let answer = self.kubectl(&[args, &["--namespace", namespace]].concat()).await;
            answer.unwrap_or_else(|error| format!("{error:#}\n"))
        };
        let mut text = ask(&["get", "jobs,pods,events"]).await;
        for pod in ask(&["get", "pods", "--output=name"]).await.lines() {
            text += &ask(&["logs", pod, "--all-containers", "--prefix", "--tail=40"]).await;
        }
        text
    }
}

impl Deref for PodCluster {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.admin
    }
}
