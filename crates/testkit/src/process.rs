//! A server that a test started: its log, its signals and its end.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, bail};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::session::Session;
use crate::{eventually, random_name};

const TAIL_LINES: usize = 40;

/// A running program. It is killed when dropped, or else when the test process ends.
///
/// It holds nothing of a tokio runtime, so tests can share it through a static.
pub struct Process {
    name: String,
    log: PathBuf,
    running: Mutex<Running>,
}

struct Running {
    command: Command,
    child: Child,
}

impl Process {
    /// Starts `command`, with its output going to a file in `target/PROFILE/test-logs`.
    pub fn spawn(name: &str, mut command: Command) -> Result<Self> {
        let session = Session::get()?;
        let log = session.logs.join(random_name(name) + ".log");
        let file = File::options().create(true).append(true).open(&log)?;
        command.process_group(session.group).stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file);
        let child = command.spawn().with_context(|| format!("cannot start {name}"))?;
        Ok(Self { name: name.to_owned(), log, running: Mutex::new(Running { command, child }) })
    }

    /// Waits for `probe` to succeed, and gives up at once if the process ends.
    pub async fn wait_until<T>(&self, what: &str, probe: impl AsyncFn() -> Result<T>) -> Result<T> {
        let what = format!("{} {what}", self.name);
        let outcome = eventually(&what, async || match self.exit_status()? {
            Some(status) => Ok(Err(status)),
            None => probe().await.map(Ok),
        });
        match outcome.await {
            Ok(Ok(value)) => Ok(value),
            Ok(Err(status)) => bail!("{} ended with {status}\n{}", self.name, self.tail()),
            Err(error) => bail!("{error:#}\n{}", self.tail()),
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn id(&self) -> u32 {
        self.running().child.id()
    }

    /// A number from the process's `/proc` status, such as `Threads` or `VmHWM` (in KiB).
    pub fn figure(&self, name: &str) -> Result<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.id()))?;
        let value = status.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().nth(1));
        Ok(value.context("no such figure")?.parse()?)
    }

    pub fn signal(&self, signal: Signal) -> Result<()> {
        let child = &mut self.running().child;
        // The id of a process that has ended may be another's by now.
        if let Some(status) = child.try_wait()? {
            bail!("{} had already ended with {status}\n{}", self.name, self.tail());
        }
        Ok(kill(Pid::from_raw(child.id().try_into()?), signal)?)
    }

    /// `None` while it runs.
    pub fn exit_status(&self) -> Result<Option<ExitStatus>> {
        Ok(self.running().child.try_wait()?)
    }

    /// Waits for the process to end by itself.
    pub async fn ended(&self) -> Result<ExitStatus> {
        eventually(&format!("{} ends", self.name), async || self.exit_status()?.context("it still runs"))
            .await
    }

    /// Ends the process with SIGKILL, if it still runs.
    pub fn kill(&self) -> Result<()> {
        let child = &mut self.running().child;
        child.kill()?;
        child.wait()?;
        Ok(())
    }

    /// Kills the process and starts the same command again. The log continues.
    pub fn respawn(&self) -> Result<()> {
        self.kill()?;
        let mut running = self.running();
        running.child = running.command.spawn()?;
        Ok(())
    }

    pub fn log_path(&self) -> &Path {
        &self.log
    }

    /// Everything the process has written so far.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    /// The end of the log, under a heading that names the file.
    pub fn tail(&self) -> String {
        let log = self.log();
        let start = log.rmatch_indices('\n').nth(TAIL_LINES).map_or(0, |(newline, _)| newline + 1);
        format!("--- end of {} ---\n{}", self.log.display(), &log[start..])
    }

    fn running(&self) -> MutexGuard<'_, Running> {
        self.running.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Err(error) = self.kill() {
            eprintln!("cannot stop {}: {error:#}", self.name);
        }
        if std::thread::panicking() {
            eprintln!("{}", self.tail());
        }
    }
}
