//! The addresses and configuration files of the private node.

use std::fs;
use std::net::Ipv4Addr;
use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use crate::pki::Pki;

pub(super) const NODE_IP: Ipv4Addr = Ipv4Addr::new(10, 200, 0, 1);
pub(super) const NODE_NAME: &str = "node";
pub(super) const BRIDGE: &str = "cni0";
pub(super) const PAUSE_IMAGE: &str = "localhost/pause:test";
const POD_RANGE: &str = "10.244.0.0/24";

/// Writes the files that `node.sh` and CoreDNS read.
pub(super) fn write(dir: &Path, pki: &Pki, cni_plugins: &Path) -> Result<()> {
    fs::create_dir(dir.join("cni"))?;
    for (name, text) in [
        ("cni/pods.conflist", pod_network().to_string()),
        ("containerd.toml", containerd(dir, cni_plugins)),
        ("kubelet.json", kubelet(dir, pki).to_string()),
        ("kube-proxy.json", kube_proxy(pki).to_string()),
        ("Corefile", core_dns(pki)),
    ] {
        fs::write(dir.join(name), text)?;
    }
    Ok(())
}

/// The API server's flags to `log` each request of a service account.
pub(super) fn audit(dir: &Path, log: &Path) -> Result<Vec<String>> {
    let rule = json!({"level": "Metadata", "userGroups": ["system:serviceaccounts"], "omitStages": ["RequestReceived"]});
    let policy = dir.join("audit-policy.json");
    fs::write(
        &policy,
        json!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [rule]}).to_string(),
    )?;
    Ok(vec![
        format!("--audit-policy-file={}", policy.display()),
        format!("--audit-log-path={}", log.display()),
    ])
}

fn pod_network() -> Value {
    json!({"cniVersion": "1.0.0", "name": "pods", "plugins": [{
        "type": "bridge", "bridge": BRIDGE, "isGateway": true, "hairpinMode": true,
        "ipam": {"type": "host-local", "ranges": [[{"subnet": POD_RANGE}]], "routes": [{"dst": "0.0.0.0/0"}]},
    }]})
}

fn containerd(dir: &Path, cni_plugins: &Path) -> String {
    let (dir, cni_plugins) = (dir.display(), cni_plugins.display());
    format!(
        r#"version = 2
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
[grpc]
address = "{dir}/containerd.sock"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{PAUSE_IMAGE}"
# Lowering the score needs CAP_SYS_RESOURCE, which root lacks in many sandboxes.
restrict_oom_score_adj = true
disable_apparmor = true
cni = {{ bin_dir = "{cni_plugins}", conf_dir = "{dir}/cni" }}
"#
    )
}

fn kubelet(dir: &Path, pki: &Pki) -> Value {
    json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "featureGates": {"KubeletInUserNamespace": true},
        "containerRuntimeEndpoint": format!("unix://{}/containerd.sock", dir.display()),
        "cgroupDriver": "cgroupfs",
        "failCgroupV1": false,
        "failSwapOn": false,
        "oomScoreAdj": 0,
        "makeIPTablesUtilChains": false,
        // Pods never see the machine's resolver.
        "resolvConf": "",
        "clusterDNS": [NODE_IP],
        "clusterDomain": "cluster.local",
        // A collected image could not be pulled again.
        "imageGCHighThresholdPercent": 100,
        "evictionHard": {"memory.available": "100Mi"},
        "volumePluginDir": "/var/lib/kubelet/volume-plugins",
        "tlsCertFile": pki.certificate,
        "tlsPrivateKeyFile": pki.key,
        "authentication": {
            "anonymous": {"enabled": false},
            "webhook": {"enabled": false},
            "x509": {"clientCAFile": pki.authority},
        },
        "authorization": {"mode": "AlwaysAllow"},
    })
}

fn kube_proxy(pki: &Pki) -> Value {
    json!({
        "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
        "kind": "KubeProxyConfiguration",
        "clientConnection": {"kubeconfig": pki.kubeconfig},
        "mode": "nftables",
        "clusterCIDR": POD_RANGE,
        "oomScoreAdj": 0,
        // Zero leaves the machine's own connection tracking as it is.
        "conntrack": {"maxPerCore": 0, "tcpEstablishedTimeout": "0s", "tcpCloseWaitTimeout": "0s"},
    })
}

/// Cluster names only: there is no forwarder.
fn core_dns(pki: &Pki) -> String {
    format!(
        ".:53 {{
  bind {NODE_IP}
  ready {NODE_IP}:8181
  kubernetes cluster.local in-addr.arpa {{
    kubeconfig {} test
  }}
}}
",
        pki.kubeconfig.display()
    )
}
