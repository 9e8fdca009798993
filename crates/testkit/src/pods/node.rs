//! A single-node cluster in private namespaces. It guards against accidents, not against hostile pods.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use k8s_openapi::api::core::v1;
use kube::Api;
use nix::unistd::geteuid;
use tempfile::TempDir;
use tokio::net::TcpStream;
use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::time::timeout;

use super::Image;
use super::settings::{self, BRIDGE, NODE_IP, NODE_NAME, PAUSE_IMAGE};
use crate::command::run;
use crate::control_plane::{API_SERVICE_IP, SERVICE_RANGE};
use crate::netns::PrivateNetwork;
use crate::session::until_we_end;
use crate::tools::{self, Tool};
use crate::{ControlPlane, ControlPlaneOptions, Process, Server, scratch_dir, workspace_path};

pub(super) struct Node {
    pub control_plane: ControlPlane,
    pub load_image: String,
    pub audit_log: PathBuf,
    _daemons: Process,
    _dns: Server,
    _sweeper: Child,
    _dir: TempDir,
}

/// The error completes the sentence "real pods ...".
pub(super) fn check_machine() -> Result<()> {
    ensure!(geteuid().is_root(), "need root");
    ensure!(Path::new("/sys/fs/cgroup/memory").is_dir(), "need cgroup v1");
    let probe =
        run(Command::new("unshare").args(["--net", "--mount", "--pid", "--cgroup", "--fork", "true"]));
    probe.map(drop).context("need the right to make namespaces")
}

/// Moves the calling thread into the node's network: one bridge, no uplink, no default route.
pub(super) fn enter_network() -> Result<()> {
    static NETWORK: LazyLock<Result<PrivateNetwork>> = LazyLock::new(|| {
        let ip = tools::path(Tool::Ip)?;
        let steps = [
            "link set lo up".to_owned(),
            format!("link add {BRIDGE} type bridge"),
            // Otherwise the bridge's address changes as pods come and go.
            format!("link set {BRIDGE} address 02:00:00:00:00:01 up"),
            // The CNI plugin refuses a bridge that has an address already.
            format!("address add {NODE_IP}/32 dev lo"),
            format!("route add {SERVICE_RANGE} dev {BRIDGE} src {NODE_IP}"),
        ];
        PrivateNetwork::create(|| {
            steps.iter().try_for_each(|step| run(Command::new(&ip).args(step.split(' '))).map(drop))
        })
    });
    // Worker threads would stay outside, and look for the cluster's addresses in the machine's network.
    ensure!(
        Handle::current().runtime_flavor() == RuntimeFlavor::CurrentThread,
        "real-pod tests need tokio's current-thread runtime, as in a plain #[tokio::test]"
    );
    NETWORK.as_ref().map_err(|error| anyhow!("cannot make the cluster's network: {error:#}"))?.enter()
}

impl Node {
    /// The calling thread must have entered the network.
    pub async fn start() -> Result<Self> {
        let dir = scratch_dir()?;
        let audit_log = dir.path().join("audit.log");
        let control_plane = ControlPlane::start(ControlPlaneOptions {
            api_server_flags: settings::audit(dir.path(), &audit_log)?,
            controller_manager: true,
            scheduler: true,
            // The node loses its not-ready taint sooner.
            controller_manager_flags: vec!["--node-monitor-period=1s".to_owned()],
            ip: NODE_IP.into(),
            ..ControlPlaneOptions::default()
        })
        .await?;

        let cni_plugins = tools::debian_root("containernetworking-plugins", "usr/lib/cni/bridge")?;
        settings::write(dir.path(), &control_plane.pki, &cni_plugins.join("usr/lib/cni"))?;
        let pause = Image::busybox(PAUSE_IMAGE)?.entrypoint(&["/bin/sleep", "2147483647"]);
        let ctr = tools::path(Tool::Containerd)?.with_file_name("ctr");
        let load_image = format!(
            "'{}' --address '{}/containerd.sock' --namespace k8s.io images import --digests --base-name localhost/imported",
            ctr.display(),
            dir.path().display()
        );

        let script = |stage: &str| {
            let mut command = control_plane.command("bash");
            command.arg(workspace_path("crates/testkit/src/pods/node.sh"));
            command.args([stage, &std::process::id().to_string()]);
            command
        };
        let sweeper = until_we_end(&mut script("sweep"))?;
        let mut command = script("start");
        command.current_dir(dir.path()).env("PATH", env::join_paths(program_dirs()?)?);
        command.env("NODE_IP", NODE_IP.to_string()).env("NODE_NAME", NODE_NAME);
        command.env("PAUSE_ARCHIVE", pause.archive()?);
        let daemons = Process::spawn("node", command)?;

        let mut command = control_plane.command(tools::path(Tool::CoreDns)?);
        command.current_dir(dir.path());
        let dns = Server::start("coredns", command, format!("http://{NODE_IP}:8181/ready")).await?;

        let nodes = Api::<v1::Node>::all(control_plane.client().await?);
        daemons.wait_until("takes pods", async || takes_pods(nodes.get(NODE_NAME).await?)).await?;
        let connect =
            async || Ok(timeout(Duration::from_secs(1), TcpStream::connect((API_SERVICE_IP, 443))).await??);
        daemons.wait_until("routes Services", connect).await?;
        Ok(Self {
            control_plane,
            load_image,
            audit_log,
            _daemons: daemons,
            _dns: dns,
            _sweeper: sweeper,
            _dir: dir,
        })
    }
}

fn program_dirs() -> Result<Vec<PathBuf>> {
    let mut dirs = Vec::new();
    for tool in [Tool::Kubelet, Tool::KubeProxy, Tool::Containerd, Tool::Runc, Tool::Nft] {
        dirs.extend(tools::path(tool)?.parent().map(Path::to_owned));
    }
    dirs.extend(["/usr/sbin", "/usr/bin", "/sbin", "/bin"].map(PathBuf::from));
    Ok(dirs)
}

fn takes_pods(node: v1::Node) -> Result<()> {
    let conditions = node.status.and_then(|status| status.conditions).unwrap_or_default();
    let ready = conditions.iter().find(|condition| condition.type_ == "Ready");
    ensure!(ready.is_some_and(|ready| ready.status == "True"), "it is not ready: {ready:?}");
    let taints = node.spec.and_then(|spec| spec.taints).unwrap_or_default();
    ensure!(taints.is_empty(), "it has taints: {taints:?}");
    Ok(())
}
