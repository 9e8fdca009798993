//! A real etcd and kube-apiserver and, if asked for, the controller manager and the scheduler.

use std::net::{IpAddr, Ipv4Addr};
use std::ops::Deref;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::{Namespace, ServiceAccount};
use kube::Api;
use tempfile::TempDir;
use tokio::sync::OnceCell;

use crate::pki::Pki;
use crate::session::Session;
use crate::tools::{self, Tool};
use crate::{Cluster, Process, free_address, get};

pub(crate) const SERVICE_RANGE: &str = "10.96.0.0/16";
pub(crate) const API_SERVICE_IP: &str = "10.96.0.1";

/// How to start a [`ControlPlane`]. The default is etcd and the API server alone, on loopback.
#[derive(Clone, Debug)]
pub struct ControlPlaneOptions {
    /// Runs the controller manager: Jobs get pods, and owned objects are collected.
    pub controller_manager: bool,
    pub scheduler: bool,
    /// The request rate of the controller manager and the scheduler. `None` leaves Kubernetes' defaults.
    pub qps: Option<u32>,
    /// Another etcd than the fetched one.
    pub etcd: Option<PathBuf>,
    /// A file or folder of CRDs, created before the controllers start so that the garbage collector knows them.
    pub crds: Option<PathBuf>,
    /// These come last, so they override.
    pub api_server_flags: Vec<String>,
    pub controller_manager_flags: Vec<String>,
    /// Where the API server listens.
    pub ip: IpAddr,
}

impl Default for ControlPlaneOptions {
    fn default() -> Self {
        Self {
            controller_manager: false,
            scheduler: false,
            qps: Some(1000),
            etcd: None,
            crds: None,
            api_server_flags: Vec::new(),
            controller_manager_flags: Vec::new(),
            ip: Ipv4Addr::LOCALHOST.into(),
        }
    }
}

/// A cluster with RBAC and no nodes. It derefs to the [`Cluster`] that its administrator sees.
pub struct ControlPlane {
    admin: Cluster,
    controllers: Vec<Process>,
    api_server: Process,
    etcd: Process,
    etcd_url: String,
    pub(crate) pki: Pki,
    _dir: TempDir,
}

impl ControlPlane {
    /// The one default control plane of this test binary. Give each test a [`Cluster::namespace`] in it.
    pub async fn shared() -> Result<&'static Self> {
        static SHARED: OnceCell<ControlPlane> = OnceCell::const_new();
        SHARED.get_or_try_init(|| Self::start(ControlPlaneOptions::default())).await
    }

    /// A control plane of the caller's own, which costs seconds of CPU. It can be kept in a
    /// `static` [`OnceCell`], as it outlives the tokio runtime that started it.
    pub async fn start(options: ControlPlaneOptions) -> Result<Self> {
        let dir = Session::get()?.memory_dir()?;
        let address = free_address(options.ip)?;
        let pki = Pki::write(dir.path(), address, &[API_SERVICE_IP, "kubernetes.default.svc"])?;
        let (etcd, etcd_url) = start_etcd(&options, &dir).await?;

        let mut command = Command::new(tools::path(Tool::KubeApiserver)?);
        command
            .args(["--etcd-servers", &etcd_url, "--secure-port", &address.port().to_string()])
            .args(["--bind-address", "--advertise-address"].map(|flag| format!("{flag}={}", options.ip)))
            .args(["--service-cluster-ip-range", SERVICE_RANGE, "--authorization-mode=RBAC"])
            .args(["--service-account-issuer=https://kubernetes.default.svc", "--allow-privileged"])
            .args(["--kubelet-preferred-address-types=InternalIP"])
            .args(["--enable-admission-plugins=OwnerReferencesPermissionEnforcement"])
            .args(pki.api_server_flags());
        if options.ip.is_loopback() {
            // Endpoints may not hold a loopback address.
            command.arg("--endpoint-reconciler-type=none");
        }
        if !options.controller_manager {
            // Nothing would create the default account that this plugin wants for every pod.
            command.arg("--disable-admission-plugins=ServiceAccount");
        }
        command.args(&options.api_server_flags);
        let api_server = Process::spawn("kube-apiserver", command)?;

        let admin = Cluster::from_kubeconfig(&pki.kubeconfig)?;
        let mut plane = Self { admin, controllers: Vec::new(), api_server, etcd, etcd_url, pki, _dir: dir };
        plane.wait_for_api_server().await?;
        if let Some(crds) = &options.crds {
            plane.create_crds(crds).await?;
        }
        plane.start_controllers(&options).await?;
        Ok(plane)
    }

    /// Kills the API server, starts it on the same port and data, and waits until it is ready.
    pub async fn restart_api_server(&self) -> Result<()> {
        self.api_server.respawn()?;
        self.wait_for_api_server().await
    }

    pub fn api_server(&self) -> &Process {
        &self.api_server
    }

    /// Puts an object straight into etcd, with the UID and the status that it has. `key` is as in
    /// `/registry/jobs/NAMESPACE/NAME`.
    pub async fn plant(&self, key: &str, object: &serde_json::Value) -> Result<()> {
        let [key, value] = [key.into(), object.to_string()].map(|text| ByteString(text.into_bytes()));
        let request = crate::http_client()?.post(format!("{}/v3/kv/put", self.etcd_url));
        request.json(&serde_json::json!({"key": key, "value": value})).send().await?.error_for_status()?;
        Ok(())
    }

    /// etcd, the API server, and the controller manager and scheduler if they run.
    pub fn processes(&self) -> impl Iterator<Item = &Process> {
        [&self.etcd, &self.api_server].into_iter().chain(&self.controllers)
    }

    async fn wait_for_api_server(&self) -> Result<()> {
        let client = self.client().await?;
        let ready = async || {
            client.request_text(http::Request::get("/readyz").body(Vec::new())?).await?;
            Ok(Api::<Namespace>::all(client.clone()).get("default").await.map(drop)?)
        };
        self.api_server.wait_until("is ready", ready).await
    }

    async fn start_controllers(&mut self, options: &ControlPlaneOptions) -> Result<()> {
        if options.scheduler {
            self.controllers
                .push(Process::spawn("kube-scheduler", self.controller(Tool::KubeScheduler, options)?)?);
        }
        if options.controller_manager {
            let mut command = self.controller(Tool::KubeControllerManager, options)?;
            command.arg("--root-ca-file").arg(&self.pki.authority);
            command.arg("--service-account-private-key-file").arg(&self.pki.token_key);
            // It creates this folder, by default under /usr.
            command.arg("--flex-volume-plugin-dir").arg(self.pki.authority.with_file_name("volume-plugins"));
            command.args(&options.controller_manager_flags);
            let manager = Process::spawn("kube-controller-manager", command)?;
            let accounts = Api::<ServiceAccount>::default_namespaced(self.client().await?);
            manager.wait_until("is at work", async || Ok(accounts.get("default").await?)).await?;
            self.controllers.push(manager);
        }
        Ok(())
    }

    fn controller(&self, tool: Tool, options: &ControlPlaneOptions) -> Result<Command> {
        let mut command = self.command(tools::path(tool)?);
        command.arg("--kubeconfig").arg(self.kubeconfig()).args(["--leader-elect=false", "--secure-port=0"]);
        if let Some(qps) = options.qps {
            command.args([format!("--kube-api-qps={qps}"), format!("--kube-api-burst={}", qps * 2)]);
        }
        Ok(command)
    }
}

impl Deref for ControlPlane {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.admin
    }
}

async fn start_etcd(options: &ControlPlaneOptions, dir: &TempDir) -> Result<(Process, String)> {
    let url = format!("http://{}", free_address(Ipv4Addr::LOCALHOST)?);
    let peer = format!("http://{}", free_address(Ipv4Addr::LOCALHOST)?);
    let mut command = Command::new(options.etcd.clone().map_or_else(|| tools::path(Tool::Etcd), Ok)?);
    command
        .arg("--data-dir")
        .arg(dir.path().join("etcd"))
        .args(["--listen-client-urls", &url, "--advertise-client-urls", &url])
        .args(["--listen-peer-urls", &peer, "--initial-advertise-peer-urls", &peer])
        .args(["--initial-cluster", &format!("default={peer}")])
        // The history of a large load test outgrows the default of 2 GiB.
        .arg("--quota-backend-bytes=8589934592")
        .args(["--unsafe-no-fsync", "--heartbeat-interval=20", "--election-timeout=100"]);
    let etcd = Process::spawn("etcd", command)?;
    etcd.wait_until("is healthy", async || get(&format!("{url}/health")).await).await?;
    Ok((etcd, url))
}
