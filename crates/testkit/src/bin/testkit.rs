//! The parts of `cargo xtask` that need the test kit.

use std::env;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, bail};
use scanmill_testkit::PodCluster;
use scanmill_testkit::tools::{self, Tool};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode> {
    let args: Vec<String> = env::args().skip(1).collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["fetch"] => {
            for tool in [Tool::Etcd, Tool::KubeApiserver, Tool::Kubectl, Tool::Minio, Tool::Nmap] {
                tools::path(tool)?;
            }
        }
        ["actionlint"] => print!("{}", tools::path(Tool::Actionlint)?.display()),
        ["helm"] => print!("{}", tools::path(Tool::Helm)?.display()),
        ["nmap"] => print!("{}", tools::path(Tool::Nmap)?.display()),
        ["cluster"] => return in_cluster(&env::var("SHELL").unwrap_or_else(|_| "sh".into()), &[]).await,
        ["cluster", program, ref args @ ..] => return in_cluster(program, args).await,
        _ => bail!("use `cargo xtask`"),
    }
    Ok(ExitCode::SUCCESS)
}

async fn in_cluster(program: &str, args: &[&str]) -> Result<ExitCode> {
    let cluster = PodCluster::shared().await?.context("there is no cluster")?;
    let path = tools::path_with(&[Tool::Kubectl, Tool::Helm], &[env::current_exe()?])?;

    eprintln!("The cluster runs until {program} ends. Pods reach this machine at {}.", cluster.host_ip());
    let mut command = Command::new(program);
    command.args(args).envs(cluster.env()).env("KUBECONFIG", cluster.kubeconfig());
    let status = command.env("PATH", path).status().context(program.to_owned())?;
    Ok(if status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
