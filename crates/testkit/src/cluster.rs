//! What a test does with any cluster, given one kubeconfig file.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{ListParams, ObjectMeta, PostParams};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::runtime::conditions::is_crd_established;
use kube::runtime::wait::Condition;
use kube::{Api, Client, Config, ResourceExt};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::tools::{self, Tool};
use crate::{command, eventually, scratch_dir};

/// A cluster as one identity sees it. The developer's own kube context is never consulted.
pub struct Cluster {
    kubeconfig: PathBuf,
    home: TempDir,
}

impl Cluster {
    /// The current context of the file `kubeconfig`.
    pub fn from_kubeconfig(kubeconfig: impl AsRef<Path>) -> Result<Self> {
        let path = kubeconfig.as_ref();
        let kubeconfig = path.canonicalize().with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Self { kubeconfig, home: scratch_dir()? })
    }

    pub(crate) fn from_parts(cluster: &Value, user: &Value, namespace: &str) -> Result<Self> {
        let home = scratch_dir()?;
        let kubeconfig = home.path().join("kubeconfig");
        fs::write(&kubeconfig, kubeconfig_text(cluster, user, namespace))?;
        Ok(Self { kubeconfig, home })
    }

    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    pub async fn config(&self) -> Result<Config> {
        let file = Kubeconfig::read_from(&self.kubeconfig)?;
        let mut config = Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await?;
        config.proxy_url = None;
        Ok(config)
    }

    /// A new client. It dies with the tokio runtime that made it, so each test makes its own.
    pub async fn client(&self) -> Result<Client> {
        Ok(self.config().await?.try_into()?)
    }

    /// A command for `program` that can reach this cluster and none of the developer's settings.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.env("KUBECONFIG", &self.kubeconfig).env("HOME", self.home.path());
        command
    }

    /// Runs kubectl and returns what it printed. A failure carries its message.
    pub async fn kubectl(&self, args: &[&str]) -> Result<String> {
        self.run(Tool::Kubectl, args, "").await
    }

    pub async fn helm(&self, args: &[&str]) -> Result<String> {
        self.run(Tool::Helm, args, "").await
    }

    /// `kubectl apply` of YAML or JSON text.
    pub async fn apply(&self, manifests: &str) -> Result<String> {
        self.run(Tool::Kubectl, &["apply", "--filename=-"], manifests).await
    }

    /// [`Self::apply`] into `namespace`.
    pub async fn apply_in(&self, namespace: &str, manifests: &str) -> Result<String> {
        self.run(Tool::Kubectl, &["apply", "--filename=-", "--namespace", namespace], manifests).await
    }

    /// [`Self::apply`], judged by the API server and its webhooks but not stored.
    pub async fn dry_run(&self, manifests: &str) -> Result<String> {
        self.run(Tool::Kubectl, &["apply", "--filename=-", "--dry-run=server"], manifests).await
    }

    /// Applies CRDs and waits until they are served.
    pub async fn install_crds(&self, manifests: &str) -> Result<()> {
        self.apply(manifests).await?;
        self.wait_for_crds().await
    }

    /// Creates the CRDs in a file or folder, which may be too large to apply, and waits until they are served.
    pub async fn create_crds(&self, path: &Path) -> Result<()> {
        self.kubectl(&["create", "--validate=false", "--filename", &path.to_string_lossy()]).await?;
        self.wait_for_crds().await
    }

    /// Waits until every CRD in the cluster is served.
    pub async fn wait_for_crds(&self) -> Result<()> {
        let crds = Api::<CustomResourceDefinition>::all(self.client().await?);
        eventually("every CRD is established", async || {
            for crd in crds.list(&ListParams::default()).await? {
                ensure!(is_crd_established().matches_object(Some(&crd)), "{} is not", crd.name_any());
            }
            Ok(())
        })
        .await
    }

    /// Creates a namespace with a random name, and returns the name.
    pub async fn namespace(&self) -> Result<String> {
        let metadata = ObjectMeta { name: Some(random_name("test")), ..ObjectMeta::default() };
        let namespace = Namespace { metadata, ..Namespace::default() };
        Ok(Api::all(self.client().await?).create(&PostParams::default(), &namespace).await?.name_any())
    }

    /// The same cluster as an existing service account sees it, with a real token and its own namespace.
    pub async fn as_service_account(&self, namespace: &str, name: &str) -> Result<Self> {
        let token =
            self.kubectl(&["create", "token", name, "--namespace", namespace, "--duration=24h"]).await?;
        let (cluster, _) = self.parts().await?;
        Self::from_parts(&cluster, &json!({"token": token.trim()}), namespace)
    }

    /// The same cluster as the user `name` sees it, by impersonation.
    pub async fn as_user(&self, name: &str, groups: &[&str]) -> Result<Self> {
        let (cluster, mut user) = self.parts().await?;
        user["as"] = json!(name);
        user["as-groups"] = json!(groups);
        Self::from_parts(&cluster, &user, &self.config().await?.default_namespace)
    }

    /// The same cluster and identity, with `namespace` as the context's namespace.
    pub async fn in_namespace(&self, namespace: &str) -> Result<Self> {
        let (cluster, user) = self.parts().await?;
        Self::from_parts(&cluster, &user, namespace)
    }

    async fn parts(&self) -> Result<(Value, Value)> {
        let view = self.kubectl(&["config", "view", "--minify", "--flatten", "--output=json"]).await?;
        let view: Value = serde_json::from_str(&view)?;
        Ok((view["clusters"][0]["cluster"].clone(), view["users"][0]["user"].clone()))
    }

    async fn run(&self, tool: Tool, args: &[&str], input: &str) -> Result<String> {
        let mut command = self.command(tools::path(tool)?);
        command.args(args);
        command::feed(command, input).await
    }
}

pub(crate) fn kubeconfig_text(cluster: &Value, user: &Value, namespace: &str) -> String {
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": namespace}}],
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": user}],
    })
    .to_string()
}

/// `prefix` and a random suffix, fit to name a Kubernetes object.
pub fn random_name(prefix: &str) -> String {
    format!("{prefix}-{:08x}", fastrand::u32(..))
}
