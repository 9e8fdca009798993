//! From a checkout to an installed chart.

use std::collections::BTreeSet;
use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};
use clap::ValueEnum;
use scanmill_release::{Arch, Build, checkout, output, run};

use crate::publish::Images;

/// No stranger can publish an image under this name.
const UNPUBLISHED: &str = "localhost/scanmill";

#[derive(clap::Args)]
pub struct Install {
    /// Where to push the images, as in registry.example.com/scanmill. A kind cluster needs none
    repository: Option<String>,
    /// More arguments for `helm upgrade --install`
    #[arg(last = true)]
    helm: Vec<String>,
    #[command(flatten)]
    build: Build,
}

impl Install {
    pub fn run(self) -> Result<()> {
        // All that can be wrong with the setup shows before the minutes of compiling.
        let context = kubectl(&["config", "current-context"])?;
        let context = context.trim();
        let kind = context.strip_prefix("kind-").filter(|_| self.repository.is_none());
        ensure!(
            kind.or(self.repository.as_deref()).is_some(),
            "{context} is not a kind cluster, so name a repository to push to"
        );
        for tool in ["helm", if kind.is_some() { "kind" } else { "crane" }] {
            output(Command::new(tool).arg("version"))?;
        }
        eprintln!("Installing into {context}.");

        let images = Images::build(&self.build, &arches(context)?)?;
        let (repository, tag) = (self.repository.as_deref().unwrap_or(UNPUBLISHED), images.own_tag());
        match kind {
            Some(cluster) => images.load_into_kind(cluster, repository, &tag)?,
            None => images.push(repository, &tag)?,
        }
        let mut helm = Command::new("helm");
        helm.args(["upgrade", "--install", "scanmill"]).arg(checkout().join("deploy/chart"));
        helm.args(["--kube-context", context, "--namespace=scanmill-system", "--create-namespace"]);
        helm.args(["--wait", "--reset-then-reuse-values", "--set=scanners.enabled=true"]);
        run(helm.arg(format!("--set-string=image.repository={repository},image.tag={tag}")).args(self.helm))
    }
}

fn arches(context: &str) -> Result<Vec<Arch>> {
    let names = "--output=jsonpath={.items[*].status.nodeInfo.architecture}";
    let names = kubectl(&["get", "nodes", "--context", context, names])?;
    let arch = |name| {
        Arch::from_str(name, false).map_err(|_| anyhow!("there is no image for nodes of the kind {name}"))
    };
    let arches = names.split_whitespace().map(arch).collect::<Result<BTreeSet<_>>>()?;
    Some(Vec::from_iter(arches)).filter(|arches| !arches.is_empty()).context("the cluster has no nodes")
}

fn kubectl(args: &[&str]) -> Result<String> {
    output(Command::new("kubectl").args(args))
}
