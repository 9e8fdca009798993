//! Plays the Job controller and the kubelet for one scanner process.

use std::collections::VecDeque;
use std::future::{pending, ready};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use jiff::Timestamp;
use scanmill_api::Scan;
use scanmill_plan::job::Role;
use scanmill_plan::workload::{
    ContainerState, ContainerView, Exit, JobEnd, JobView, Phase, PodView, Workload,
};
use scanmill_process::Process;
use tokio::process::Command;
use tokio::time::{sleep, timeout};

use crate::command::ScannerCommand;
use crate::observer::Observer;

/// How much of a scanner's output is kept, to show if something went wrong.
const TAIL_LINES: usize = 20;
/// Kubernetes begins with ten seconds, which is long to sit and watch.
const RETRY_PAUSE: Duration = Duration::from_millis(250);

/// The scanner's Job, just made.
pub fn workload(scan: &Scan, command: &ScannerCommand) -> Workload {
    let job = JobView {
        name: Role::Scanner.job_name(scan),
        role: Role::Scanner,
        created: Timestamp::now(),
        main_container: command.container.clone(),
        restarts_in_place: false,
        suspended: false,
        deleted: false,
        end: None,
    };
    Workload { job: Arc::new(job), pods: vec![Arc::default()] }
}

pub struct Scanner<'a> {
    pub scan: String,
    pub command: &'a ScannerCommand,
    pub results: &'a Path,
    pub follow: bool,
    pub observer: Arc<dyn Observer>,
}

impl Scanner<'_> {
    /// Takes `job` to its end, and gives the last lines that were not shown. Dropping this kills the scanner.
    pub async fn run(&self, job: Arc<JobView>) -> (Workload, VecDeque<String>) {
        let mut tail = VecDeque::new();
        let failure = |reason: &str, message: String| Some((reason.to_owned(), message));
        let (code, failure) =
            match timeout(self.command.deadline.unwrap_or(Duration::MAX), self.attempts(&mut tail)).await {
                Ok(Ok(0)) => (Some(0), None),
                Ok(Ok(code)) => {
                    let limit = format!("its backoffLimit is {}", self.command.backoff_limit);
                    (Some(code), failure("BackoffLimitExceeded", limit))
                }
                Ok(Err(error)) => (None, failure("StartError", error.to_string())),
                Err(_) => (None, failure("DeadlineExceeded", String::new())),
            };
        let at = Timestamp::now();
        let container = code.map(|code| ContainerView {
            name: self.command.container.clone(),
            is_init: false,
            state: ContainerState::Exited(Box::new(Exit { code, out_of_memory: false, at, message: None })),
            previous: None,
        });
        let phase = if failure.is_none() { Phase::Succeeded } else { Phase::Failed };
        let pod = PodView { phase, containers: container.into_iter().collect(), ..PodView::default() };
        let job = JobView { end: Some(JobEnd { at, failure }), ..Arc::unwrap_or_clone(job) };
        (Workload { job: Arc::new(job), pods: vec![Arc::new(pod)] }, tail)
    }

    /// The exit code of the last attempt.
    async fn attempts(&self, tail: &mut VecDeque<String>) -> io::Result<i32> {
        let mut retries = 0;
        loop {
            let code = self.attempt(tail).await?;
            if code == 0 || retries >= self.command.backoff_limit {
                return Ok(code);
            }
            tail.clear();
            retries += 1;
            self.observer.retrying(&self.scan, code, retries, self.command.backoff_limit);
            // Each pod begins with an empty folder, so a failed attempt's file is never the result.
            fs::remove_dir_all(self.results)?;
            sleep(RETRY_PAUSE * retries.unsigned_abs()).await;
        }
    }

    /// The exit code. The last lines of output that are not shown go into `tail`.
    async fn attempt(&self, tail: &mut VecDeque<String>) -> io::Result<i32> {
        fs::create_dir_all(self.results)?;
        let mut command = Command::new(&self.command.program);
        command.args(&self.command.arguments).envs(&self.command.env);
        if let Some(folder) = &self.command.working_dir {
            command.current_dir(folder);
        }
        let printed = |line: &str| {
            if self.follow {
                return self.show(line);
            }
            tail.drain(..tail.len().saturating_sub(TAIL_LINES - 1));
            tail.push_back(line.to_owned());
        };
        Process::start(command)?.finish(printed, pending(), ready(())).await
    }

    pub fn show(&self, line: &str) {
        self.observer.printed(&self.scan, line);
    }
}
