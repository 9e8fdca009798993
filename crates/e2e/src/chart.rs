//! The Helm chart, as a release to render, to install, or to borrow the operator's identity from.

use anyhow::Result;
use scanmill_testkit::{Cluster, Image, eventually, workspace_path};

/// A release named `scanmill`. It leaves the CRDs out unless `crds.install=true` is set.
///
/// ```text
/// let identity = Release::new(&home).set(&format!("namespaces={{{tenant}}}")).identity(&admin).await?;
/// let operator = Operator::on(&identity)?.args(["--namespaces", &tenant]).envs(store.env()).start().await?;
/// ```
#[derive(Clone)]
#[must_use]
pub struct Release {
    pub namespace: String,
    flags: Vec<String>,
}

impl Release {
    pub fn new(namespace: &str) -> Self {
        Self { namespace: namespace.into(), flags: Vec::new() }.set("crds.install=false")
    }

    /// Helm's `--set`.
    pub fn set(self, values: &str) -> Self {
        self.flag(&format!("--set={values}"))
    }

    pub fn flag(mut self, flag: &str) -> Self {
        self.flags.push(flag.into());
        self
    }

    /// Uses the images that a `PodCluster` has.
    pub fn with_test_images(self) -> Self {
        [("image", Image::SCANMILL), ("lurker.image", Image::LURKER)].iter().fold(
            self,
            |release, (at, image)| {
                release.set(&format!("{at}.repository={}", image.replace(':', &format!(",{at}.tag="))))
            },
        )
    }

    pub async fn render(&self, cluster: &Cluster) -> Result<String> {
        self.helm(cluster, &["template", "--no-hooks"]).await
    }

    /// Installs or upgrades. Without the flag `--wait` it needs no pods, and so runs no hooks.
    pub async fn install(&self, cluster: &Cluster) -> Result<String> {
        let no_hooks = format!("--no-hooks={}", !self.flags.iter().any(|flag| flag == "--wait"));
        self.helm(cluster, &["upgrade", "--install", &no_hooks]).await
    }

    pub async fn uninstall(&self, cluster: &Cluster) -> Result<String> {
        cluster.helm(&["uninstall", "scanmill", "--namespace", &self.namespace]).await
    }

    /// Applies only the accounts and their rights, and gives the cluster as the operator's account sees it.
    pub async fn identity(&self, admin: &Cluster) -> Result<Cluster> {
        let manifests = self.render(admin).await?;
        let grants = ["ServiceAccount", "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"];
        let is_grant = |text: &&str| grants.iter().any(|kind| text.contains(&format!("\nkind: {kind}\n")));
        admin.apply(&manifests.split("\n---").filter(is_grant).collect::<Vec<_>>().join("\n---")).await?;
        let operator = admin.as_service_account(&self.namespace, "scanmill").await?;
        let may_lead = async || operator.kubectl(&["auth", "can-i", "create", "leases"]).await;
        eventually("the rights are in force", may_lead).await?;
        Ok(operator)
    }

    async fn helm(&self, cluster: &Cluster, command: &[&str]) -> Result<String> {
        let chart = workspace_path("deploy/chart").display().to_string();
        let mut args = [command, &["scanmill", &chart, "--namespace", &self.namespace]].concat();
        args.extend(self.flags.iter().map(String::as_str));
        cluster.helm(&args).await
    }
}
