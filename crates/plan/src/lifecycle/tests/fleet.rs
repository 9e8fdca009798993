//! The runners of the simulated cluster: the real [`Crew`], and agents that follow the protocol.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use scanmill_api::{Scan, ScanTypeSpec};
use scanmill_protocol::{Call, Ending, Order, Output, Work};

use crate::job::{Badge, JobSettings, badge};
use crate::lifecycle::Boarding;
use crate::runner::{self, Crew, Place, Sighting, Terms};
use crate::workload::{PodView, Workload};

pub const SILENCE: SignedDuration = SignedDuration::from_hours(1);

pub struct Agent {
    pub job: Sighting,
    pub work: Option<Work>,
    calls: u64,
}

pub struct Fleet {
    pub crew: Crew,
    pub agents: Vec<Agent>,
    /// The attempt of each command that was started.
    pub runs: Vec<u32>,
    terms_of_office: u32,
}

impl Fleet {
    pub fn new() -> Self {
        Self { crew: Crew::new("0".into()), agents: Vec::new(), runs: Vec::new(), terms_of_office: 0 }
    }

    pub fn board(&mut self, scan: &Scan, boarding: &Boarding, now: Timestamp) -> Place {
        self.crew.revise(Terms::of(&boarding.scan_type));
        self.crew.board(
            scan,
            boarding.ticket.clone(),
            &badge(scan, &boarding.scan_type, &JobSettings::default()),
            now,
        )
    }

    pub fn has(&self, runner: &str) -> bool {
        self.agents.iter().any(|agent| agent.job.workload.job.name == runner)
    }

    pub fn hire(&mut self, badge: Badge, mut workload: Workload) {
        if !self.has(&workload.job.name) {
            workload.pods.push(Arc::new(PodView { is_running: true, ..PodView::default() }));
            self.agents.push(Agent { job: Sighting { badge, workload }, work: None, calls: 0 });
        }
    }

    pub fn workload_of(&self, scan: &Scan) -> Option<Workload> {
        let mut jobs = self.agents.iter().map(|agent| &agent.job.workload);
        jobs.find(|it| scan.runner().is_some_and(|runner| runner.job_name == it.job.name)).cloned()
    }

    /// A new leader, which knows what is stored and nothing else.
    pub fn take_over(&mut self, stored: &Scan, scan_type: &ScanTypeSpec, now: Timestamp) {
        self.terms_of_office += 1;
        self.crew = Crew::new(self.terms_of_office.to_string());
        self.crew.revise(Terms::of(scan_type));
        if let Some(open) = stored.open_attempt() {
            self.crew.inherit(&open.job_name, runner::ticket(stored, open.attempt), now);
        }
    }

    /// Each agent calls once. Without `is_answered`, the orders are lost on their way.
    pub fn call(&mut self, is_answered: bool, now: Timestamp) {
        for agent in &mut self.agents {
            agent.calls += 1;
            let call = Call { number: agent.calls, work: agent.work.clone(), ..Call::default() };
            let order = (self.crew.hear(&agent.job, "pod", call, now))
                .then(|| self.crew.order(&agent.job.workload.job.name, true));
            match (order.flatten().filter(|_| is_answered), &mut agent.work) {
                (Some(Order::Run(task)), work) => {
                    self.runs.push(task.ticket.attempt);
                    *work = Some(Work { ticket: task.ticket, output: Output::default(), ending: None });
                }
                (Some(Order::Drop), Some(Work { ending: ending @ None, .. })) => {
                    *ending = Some(Ending::Stopped);
                }
                (Some(Order::Drop), work) => *work = None,
                _ => {}
            }
        }
    }

    /// Ends the command that runs, and says whether there is one.
    pub fn end_command(&mut self, ending: Ending) -> bool {
        let mut work = self.agents.iter_mut().filter_map(|agent| agent.work.as_mut());
        work.find(|work| work.ending.is_none()).map(|work| work.ending = Some(ending)).is_some()
    }

    pub fn tend(&mut self, now: Timestamp) {
        let jobs: Vec<_> = self.agents.iter().map(|agent| agent.job.clone()).collect();
        let retired = self.crew.tend(&jobs, SILENCE, now);
        self.agents.retain(|agent| !retired.contains(&agent.job.workload.job.name));
    }
}
