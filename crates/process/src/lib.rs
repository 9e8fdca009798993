//! Runs a scanner as a process, as a container would: with one stream of output, and leaving nothing behind.
//!
//! `scanmill run` and a runner's agent both start their scanners here.

mod lines;

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::pin::pin;
use std::process::Stdio;
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::io::BufReader;
use tokio::net::unix::pipe::Receiver;
use tokio::process::{Child, Command};
use tokio::time::{sleep, timeout};

pub use self::lines::relay;

/// A process that has left the scanner's group may hold its output open for ever.
const OUTPUT_PATIENCE: Duration = Duration::from_secs(2);
/// Between SIGTERM and SIGKILL.
pub const STOP_PATIENCE: Duration = Duration::from_secs(10);

/// Dropping it kills the scanner.
pub struct Process {
    child: Child,
    group: Group,
    output: Receiver,
}

impl Process {
    pub fn start(mut command: Command) -> io::Result<Self> {
        let (output, writer) = io::pipe()?;
        command.process_group(0).stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
        let child = command.spawn()?;
        let group = Group(child.id().map(|id| Pid::from_raw(id.cast_signed())));
        Ok(Self { child, group, output: Receiver::from_owned_fd(output.into())? })
    }

    /// Shows each line to `printed`, and gives the exit code. The scanner is ended if `stop` comes first.
    /// `afterwards` runs once its process group is killed, to end whatever has left that.
    pub async fn finish(
        self,
        printed: impl FnMut(&str),
        stop: impl Future<Output = ()>,
        afterwards: impl Future<Output = ()>,
    ) -> io::Result<i32> {
        let Self { mut child, group, output } = self;
        let mut ended = pin!(async move {
            let stopped = async {
                stop.await;
                group.signal(Signal::SIGTERM);
                sleep(STOP_PATIENCE).await;
                group.signal(Signal::SIGKILL);
                std::future::pending().await
            };
            let status = tokio::select! {
                status = child.wait() => status,
                never = stopped => never,
            };
            drop(group);
            afterwards.await;
            status
        });
        let mut relayed = pin!(relay(BufReader::new(output), printed));
        let status = tokio::select! {
            _ = &mut relayed => ended.await?,
            status = &mut ended => {
                timeout(OUTPUT_PATIENCE, relayed).await.ok();
                status?
            }
        };
        Ok(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default()))
    }
}

/// The scanner and what it has started.
struct Group(Option<Pid>);

impl Group {
    fn signal(&self, signal: Signal) {
        self.0.map(|leader| killpg(leader, signal));
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.signal(Signal::SIGKILL);
    }
}
