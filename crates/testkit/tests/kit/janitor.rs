use std::env;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use nix::sys::signal::raise;
use scanmill_testkit::{Process, Signal, eventually, scratch_dir};

const VICTIM: &str = "SCANMILL_TEST_IS_VICTIM";

/// The test runs a second copy of itself, which starts a server and is killed.
#[tokio::test]
async fn servers_and_folders_do_not_outlive_a_killed_test() -> Result<()> {
    if env::var_os(VICTIM).is_some() {
        let (mut sleep, dir) = (Command::new("sleep"), scratch_dir()?);
        sleep.arg("600");
        let server = Process::spawn("sleep", sleep)?;
        eprint!("{} {}", server.id(), dir.path().display());
        raise(Signal::SIGKILL)?;
    }

    let victim =
        Command::new(env::current_exe()?).args(["janitor::", "--nocapture"]).env(VICTIM, "1").output()?;
    let said = String::from_utf8(victim.stderr)?;
    let (server, dir) = said.split_once(' ').with_context(|| said.clone())?;
    let server: u32 = server.parse().with_context(|| said.clone())?;
    eventually("the janitor has been", async || {
        // Unlike /proc/PID itself, this link goes even if nothing reaps the process.
        ensure!(!Path::new(&format!("/proc/{server}/exe")).exists(), "the server runs");
        ensure!(!Path::new(dir).exists(), "the folder is there");
        Ok(())
    })
    .await
}
