//! One attempt at one Scan: run its command, upload its report, and clear away.

use std::{
    cell::{Cell, RefCell},
    fs, io,
    pin::pin,
    time::Duration,
};

use scanmill_process::{Process, STOP_PATIENCE};
use scanmill_protocol::{Ending, Output, Task};
use scanmill_transfer::Client;
use tokio::{
    process::Command,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{Settings, calls::Calls, leftovers};
use crate::{
    grants::Grants,
    report::{Failure, Report, log},
    result_file,
    upload::Destination,
};

/// Where the kernel counts the processes of this container that it killed for memory, with cgroup v2 and v1.
const MEMORY_EVENTS: [&str; 2] = ["/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control"];

/// Either stops a scanner.
pub struct Stops<'a> {
    /// The pod is ending. An upload goes on for its grace period, as a Job's does.
    pub leaving: &'a CancellationToken,
    /// The leader no longer wants the result.
    pub dropped: &'a CancellationToken,
}

/// What every attempt on this runner uses.
pub struct Bench<'a> {
    settings: &'a Settings,
    grants: Grants,
    storage: Client,
    is_spent: Cell<bool>,
}

impl<'a> Bench<'a> {
    pub fn new(settings: &'a Settings, grants: Grants, storage: Client) -> Self {
        Self { settings, grants, storage, is_spent: Cell::new(false) }
    }

    /// Whether a scan has left something that the next would meet.
    pub fn is_spent(&self) -> bool {
        self.is_spent.get()
    }

    pub async fn attempt(
        &self,
        task: &Task,
        output: &RefCell<Output>,
        Stops { leaving, dropped }: Stops<'_>,
        calls: &Calls,
    ) -> Ending {
        let killed_before = killed_for_memory();
        let stop = async {
            leaving.run_until_cancelled(dropped.cancelled()).await;
        };
        let ending = match self.scan(task, output, stop).await {
            // A scanner that is stopped may exit with 0, and leave half a report.
            _ if leaving.is_cancelled() || dropped.is_cancelled() => Ending::Stopped,
            Ok(0) => tokio::select! {
                ending = self.upload(task, calls) => ending,
                () = async { dropped.cancelled().await; sleep(STOP_PATIENCE).await } => Ending::Stopped,
            },
            Ok(_) if killed_for_memory() > killed_before => Ending::OutOfMemory,
            Ok(code) => Ending::Exited(code),
            Err(error) => Ending::NotStarted(error.to_string()),
        };
        self.note_leftovers(leftovers::empty(&self.settings.results_dir));
        ending
    }

    async fn scan(
        &self,
        task: &Task,
        output: &RefCell<Output>,
        stop: impl Future<Output = ()>,
    ) -> io::Result<i32> {
        let (program, arguments) = task.command.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        let mut command = Command::new(program);
        command.args(arguments).envs(&task.env);
        let sweep = async { self.note_leftovers(leftovers::end_processes().await) };
        Process::start(command)?.finish(|line| output.borrow_mut().add_line(line), stop, sweep).await
    }

    async fn upload(&self, task: &Task, calls: &Calls) -> Ending {
        let Settings { results_dir, file, upload_window, .. } = self.settings;
        let (grants, report) = (Some(self.grants.of(&task.ticket)), Report::default());
        let mut destination = Destination { client: self.storage.clone(), url: None, grants };
        let mut upload = pin!(async {
            destination.persist(result_file::open(&results_dir.join(file), results_dir)?, &report).await
        });
        loop {
            match timeout(Duration::from_secs(*upload_window), &mut upload).await {
                Ok(Ok(_)) => return Ending::Uploaded,
                Ok(Err(Failure::NoResult(cause))) => return Ending::NoResultFile(cause),
                Ok(Err(failure)) => return Ending::UploadFailed(failure.line()),
                // Without an operator there is no URL, and that must not cost a result.
                Err(_) if calls.was_cut_off() => {}
                Err(_) => {
                    return Ending::UploadFailed(format!(
                        "gave up after {upload_window} s; {}",
                        report.last_logged()
                    ));
                }
            }
        }
    }

    fn note_leftovers(&self, cleared: io::Result<()>) {
        if let Err(error) = cleared {
            log(&format!("cannot clear away after the scan, so this runner takes no other: {error}"));
            self.is_spent.set(true);
        }
    }
}

fn killed_for_memory() -> Option<u64> {
    let events = MEMORY_EVENTS.iter().find_map(|path| fs::read_to_string(path).ok())?;
    events.lines().find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok())
}
