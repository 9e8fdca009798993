//! Finds the programs that tests need, and fetches each on first use.
//!
//! They are kept in `$SCANMILL_TOOLS`, by default `scanmill/tools` in the user's cache folder.

mod conda;
mod debian;
mod go;
mod python;

use std::env;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
pub(crate) use debian::library_path;

use crate::netns;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Actionlint,
    Containerd,
    CoreDns,
    Crane,
    Etcd,
    Garage,
    Gitleaks,
    Helm,
    Ip,
    KubeApiserver,
    KubeControllerManager,
    KubeProxy,
    KubeScheduler,
    Kubectl,
    Kubelet,
    Kwok,
    Minio,
    Nft,
    Nmap,
    Nuclei,
    OpenSearch,
    Prometheus,
    /// etcd 3.6, which serves the streaming lists that kwok needs.
    RecentEtcd,
    Registry,
    Runc,
    Semgrep,
    SshAudit,
    Sslyze,
    Trivy,
    Zigbuild,
}

enum Source {
    /// A conda-forge package. It is used even if the program is on `PATH`, as the version matters.
    Conda(&'static str),
    /// The program on `PATH`, or else this Debian package.
    Debian(&'static str),
    /// A Go package and its version. Compiling one takes minutes.
    Go(&'static str, &'static str),
    /// A package from PyPI, as `NAME==VERSION`.
    Python(&'static str),
}

impl Tool {
    fn origin(self) -> (&'static str, Source) {
        use Source::{Conda, Debian, Go, Python};
        const NODE: Source = Conda("kubernetes-node=1.34");
        let server =
            Conda(if is_oldest_kubernetes() { "kubernetes-server=1.29" } else { "kubernetes-server=1.34" });
        match self {
            Self::Actionlint => ("actionlint", Conda("actionlint")),
            Self::Containerd => ("containerd", Debian("containerd")),
            Self::CoreDns => ("coredns", Conda("coredns")),
            Self::Crane => ("crane", Conda("crane")),
            Self::Etcd => ("etcd", Conda("etcd")),
            Self::Garage => ("garage", Conda("garage=2")),
            Self::Gitleaks => ("gitleaks", Go("github.com/zricethezav/gitleaks/v8", "v8.30.1")),
            Self::Helm => ("helm", Conda("kubernetes-helm=4")),
            Self::Ip => ("ip", Debian("iproute2")),
            Self::KubeApiserver => ("kube-apiserver", server),
            Self::KubeControllerManager => ("kube-controller-manager", server),
            Self::KubeProxy => ("kube-proxy", NODE),
            Self::KubeScheduler => ("kube-scheduler", server),
            Self::Kubectl => ("kubectl", Conda("kubernetes-client=1.34")),
            Self::Kubelet => ("kubelet", NODE),
            Self::Kwok => ("kwok", Go("sigs.k8s.io/kwok/cmd/kwok", "v0.8.0")),
            Self::Minio => ("minio", Conda("minio-server")),
            Self::Nft => ("nft", Debian("nftables")),
            Self::Nmap => ("nmap", Debian("nmap")),
            Self::Nuclei => ("nuclei", Go("github.com/projectdiscovery/nuclei/v3/cmd/nuclei", "v3.11.0")),
            Self::OpenSearch => ("opensearch", Conda("opensearch=3.5")),
            Self::Prometheus => ("prometheus", Conda("prometheus")),
            Self::RecentEtcd => ("etcd", Go("go.etcd.io/etcd/server/v3", "v3.6.5")),
            Self::Registry => ("docker-registry", Debian("docker-registry")),
            Self::Runc => ("runc", Debian("runc")),
            Self::Semgrep => ("semgrep", Python("semgrep==1.172.0")),
            Self::SshAudit => ("ssh-audit", Python("ssh-audit==3.9.0")),
            Self::Sslyze => ("sslyze", Python("sslyze==6.3.1")),
            Self::Trivy => ("trivy", Conda("trivy")),
            Self::Zigbuild => ("cargo-zigbuild", Python("cargo-zigbuild==0.24.1")),
        }
    }
}

/// The path of `tool`, after fetching it if need be.
pub fn path(tool: Tool) -> Result<PathBuf> {
    let (program, source) = tool.origin();
    let prefix = match source {
        Source::Conda(package) => fetched(package, |prefix| conda::install(package, prefix)),
        Source::Go(package, version) => {
            fetched(&format!("{program}-{version}"), |prefix| go::install(package, version, program, prefix))
        }
        Source::Python(package) => fetched(package, |prefix| python::install(package, prefix)),
        Source::Debian(package) => match on_path(program) {
            Some(installed) => return Ok(installed),
            None => fetched(package, |prefix| debian::unpack(package, prefix)),
        },
    };
    Ok(prefix.with_context(|| format!("cannot fetch {program}"))?.join("bin").join(program))
}

fn is_oldest_kubernetes() -> bool {
    env::var_os("SCANMILL_OLDEST_KUBERNETES").is_some()
}

/// For a test of what the oldest Kubernetes cannot do. If that is the one in use, it says so loudly.
pub fn kubernetes_lacks(feature: &str) -> bool {
    // The test harness would hide `eprintln!`.
    is_oldest_kubernetes() && writeln!(io::stderr(), "SKIPPED: Kubernetes 1.29 has no {feature}").is_ok()
}

/// A value for `PATH` that has `tools` and `programs` before what it has now.
pub fn path_with(tools: &[Tool], programs: &[PathBuf]) -> Result<OsString> {
    let tools = tools.iter().copied().map(path).collect::<Result<Vec<_>>>()?;
    let folders = programs.iter().chain(&tools).filter_map(|program| program.parent().map(Path::to_owned));
    Ok(env::join_paths(folders.chain(env::split_paths(&env::var_os("PATH").unwrap_or_default())))?)
}

/// The folder under which a Debian package's `file` is: `/` if it is installed, or else where it was unpacked.
pub(crate) fn debian_root(package: &str, file: &str) -> Result<PathBuf> {
    if Path::new("/").join(file).exists() {
        return Ok("/".into());
    }
    Ok(fetched(package, |prefix| debian::unpack(package, prefix))?.join("root"))
}

pub(crate) fn on_path(program: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).map(|dir| dir.join(program)).find(|path| path.is_file())
}

fn cache() -> Result<PathBuf> {
    let set = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let user_cache = || set("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    let dir = set("SCANMILL_TOOLS").or_else(|| Some(user_cache()?.join("scanmill/tools")));
    Ok(std::path::absolute(dir.context("there is no home folder: set SCANMILL_TOOLS")?)?)
}

/// The folder of `package`, filled by `fetch` unless an earlier run did so to the end.
fn fetched(package: &str, fetch: impl FnOnce(&Path) -> Result<()> + Send) -> Result<PathBuf> {
    let cache = cache()?;
    let prefix = cache.join(package.replace('=', "-"));
    let complete = prefix.join(".complete");
    if complete.exists() {
        return Ok(prefix);
    }
    fs::create_dir_all(&cache)?;
    let lock = File::create(cache.join(".lock"))?;
    lock.lock()?;
    if !complete.exists() {
        eprintln!("Fetching {package} into {}", prefix.display());
        if prefix.exists() {
            fs::remove_dir_all(&prefix)?;
        }
        netns::outside(|| fetch(&prefix))?;
        File::create(complete)?;
    }
    Ok(prefix)
}
