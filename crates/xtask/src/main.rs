//! Developer commands, run as `cargo xtask COMMAND`.
//!
//! Cargo builds this crate with features of its own, so any library that it shared with the rest of the
//! workspace would be compiled twice. It leaves the real work to the workspace's binaries.

mod checkout;

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, thread};

use anyhow::{Context, Result, bail, ensure};

use self::checkout::{cargo, checkout};

const USAGE: &str = "usage: cargo xtask COMMAND

  test [ARGS...]           Fetch what the tests need and run them all. ARGS go to `cargo test`
  demo                     Scan this machine's loopback address with nmap, and show the findings
  crds                     Write deploy/crds.yaml and docs/resources.md from the Rust types
  manifests                Write deploy/scanmill.yaml from the chart
  lint-workflows           Check .github/workflows with actionlint
  images REPOSITORY        Build the release images, and push them. Like the next two, it takes --help
  install [REPOSITORY]     Build the images, and install the chart into the current kube context
  package                  Pack a release build of the scanmill command into a tarball under target/
  load SCENARIO...         Run load tests in a release build. `load --help` lists the options
  load real-pods           Time real nmap in real pods, on runners and with a Job for each Scan
  load no-cluster          Time validate, run and the store's transfers
  cluster [-- COMMAND...]  Run a command, by default a shell, with a private cluster that has real pods";

const REFERENCE: &str = "SCANMILL_REFERENCE";

/// Ports that nmap scans by default, and that need no root.
const DEMO_PORTS: [u16; 4] = [8080, 8000, 8888, 3000];

fn main() -> Result<()> {
    let args: Vec<String> = env::args().skip(1).collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["test", ref args @ ..] => test(args),
        ["demo"] => demo(),
        ["crds"] => crds(),
        ["images" | "install" | "package", ..] => run(cargo(env!("CARGO"))
            .args(["run", "--quiet", "--locked", "--package=scanmill-release", "--"])
            .args(&args)),
        ["lint-workflows"] => {
            run(Command::new(output(built("testkit")?.arg("actionlint"))?).current_dir(checkout()))
        }
        ["manifests"] => manifests(),
        ["load", program @ ("real-pods" | "no-cluster"), ref args @ ..] => load(program, args),
        ["load", ref args @ ..] => load("loadtest", args),
        ["cluster", "--", ref command @ ..] | ["cluster", ref command @ ..] => {
            run(built("testkit")?.arg("cluster").args(command))
        }
        ["help" | "--help" | "-h"] => {
            println!("{USAGE}");
            Ok(())
        }
        _ => bail!("{USAGE}"),
    }
}

fn test(args: &[&str]) -> Result<()> {
    run(built("testkit")?.arg("fetch"))?;
    let mut test = cargo(env!("CARGO"));
    test.args(["test", "--workspace", "--locked", "--no-fail-fast"]).args(args);
    if let Some(reference) = reference() {
        test.env(REFERENCE, reference);
        // The tests that need it are the ignored ones. The harness refuses to be told twice.
        if !args.iter().any(|arg| ["--ignored", "--include-ignored"].contains(arg)) {
            test.args((!args.contains(&"--")).then_some("--")).arg("--include-ignored");
        }
    }
    run(&mut test)
}

/// The folder of secureCodeBox's recordings, which are not in the repository.
fn reference() -> Option<PathBuf> {
    env::var_os(REFERENCE)
        .map(PathBuf::from)
        .or_else(|| checkout().join("../shared/reference").canonicalize().ok())
}

fn demo() -> Result<()> {
    let mut scanmill = built("scanmill")?;
    let nmap = PathBuf::from(output(built("testkit")?.arg("nmap"))?);
    let path = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths(nmap.parent().map(Path::to_owned).into_iter().chain(env::split_paths(&path)))?;

    // If every port is taken, the scan has enough to find already.
    if let Some(listener) =
        DEMO_PORTS.iter().find_map(|&port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).ok())
    {
        println!("Listening on {}, so that there is something to find.", listener.local_addr()?);
        thread::spawn(move || listener.incoming().for_each(drop));
    }
    run(scanmill.current_dir(checkout()).env("PATH", path).args(["run", "examples/nmap-localhost.yaml"]))
}

fn crds() -> Result<()> {
    let mut scanmill = built("scanmill")?;
    fs::write(checkout().join("deploy/crds.yaml"), output(scanmill.arg("crds"))?)?;
    Ok(fs::write(checkout().join("docs/resources.md"), output(scanmill.arg("--markdown"))?)?)
}

fn manifests() -> Result<()> {
    let mut helm = Command::new(output(built("testkit")?.arg("helm"))?);
    helm.current_dir(checkout()).args(["template", "scanmill", "deploy/chart"]);
    helm.args(["--namespace=scanmill-system", "--set=crds.install=false", "--no-hooks"]);
    Ok(fs::write(checkout().join("deploy/scanmill.yaml"), output(&mut helm)?)?)
}

fn load(program: &str, args: &[&str]) -> Result<()> {
    run(build(&[program, "scanmill"]).arg("--release"))?;
    run(Command::new(env::current_exe()?.with_file_name("../release").join(program)).args(args))
}

/// Builds a binary of the workspace, and gives the command that runs it.
fn built(name: &str) -> Result<Command> {
    run(&mut build(&[name]))?;
    Ok(Command::new(env::current_exe()?.with_file_name(name)))
}

fn build(binaries: &[&str]) -> Command {
    let mut build = cargo(env!("CARGO"));
    // `--workspace --examples` selects the same features as `cargo test --workspace`.
    build.args(["build", "--workspace", "--locked", "--examples"]);
    build.args(binaries.iter().map(|binary| format!("--bin={binary}")));
    build
}

fn run(command: &mut Command) -> Result<()> {
    output(command.stdout(Stdio::inherit())).map(drop)
}

fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let command = command.stdin(Stdio::inherit()).stderr(Stdio::inherit());
    let output = command.output().with_context(|| format!("cannot run {program}"))?;
    ensure!(output.status.success(), "{program} ended with {}", output.status);
    Ok(String::from_utf8(output.stdout)?)
}
