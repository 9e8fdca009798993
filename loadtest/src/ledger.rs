//! What has happened to each Scan, and when. Times are seconds since the run began.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::nmap::Target;
use crate::wire::{Job, Scan, ScanStatus, Work};

/// A Scan's way, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    /// The scenario wants it to exist.
    Due,
    Created,
    /// Its scanner's Job exists.
    Launched,
    Running,
    /// Its report is stored.
    Uploaded,
    /// It is Done or Errored.
    Ended,
}

/// One Scan, or one bare Job.
#[derive(Clone, Debug)]
pub struct Entry {
    pub target: Target,
    /// An index into the scenario's groups. The Job that tries out the nodes is in none.
    pub group: Option<usize>,
    /// The rate of the ramp's step that it belongs to.
    pub rate: Option<u32>,
    pub uid: String,
    pub status: ScanStatus,
    marks: [Option<f64>; 6],
}

impl Entry {
    pub fn new(target: Target, group: Option<usize>) -> Self {
        Self {
            target,
            group,
            rate: None,
            uid: String::new(),
            status: ScanStatus::default(),
            marks: [None; 6],
        }
    }

    pub fn at(&self, mark: Mark) -> Option<f64> {
        self.marks[mark as usize]
    }

    /// Separate watches can show two marks in the wrong order, which counts as no time.
    pub fn between(&self, from: Mark, to: Mark) -> Option<f64> {
        Some((self.at(to)? - self.at(from)?).max(0.0))
    }

    pub fn note(&mut self, mark: Mark, time: f64) -> bool {
        let is_new = self.at(mark).is_none();
        self.marks[mark as usize].get_or_insert(time);
        is_new
    }
}

#[derive(Clone, Default)]
pub struct Book {
    /// By host.
    pub entries: HashMap<String, Entry>,
    /// The owner's UID and the role, by the Job's UID.
    pub jobs: HashMap<String, (String, String)>,
    /// The Job's UID, by the UID of each pod that was played.
    pub pods: HashMap<String, String>,
    /// A Scan's name and a role, for each Job that the Scan's status has told of.
    announced: HashSet<(String, String)>,
    pub faults: Vec<String>,
    pub last_progress: f64,
}

impl Book {
    pub fn scans(&self) -> impl Iterator<Item = &Entry> {
        self.entries.values().filter(|entry| entry.group.is_some())
    }

    pub fn count(&self, mark: Mark) -> usize {
        self.scans().filter(|entry| entry.at(mark).is_some()).count()
    }
}

#[derive(Clone)]
pub struct Ledger {
    began: Instant,
    pub book: Arc<Mutex<Book>>,
    changed: Arc<Notify>,
}

impl Ledger {
    pub fn new() -> Self {
        Self { began: Instant::now(), book: Arc::default(), changed: Arc::default() }
    }

    pub fn now(&self) -> f64 {
        self.began.elapsed().as_secs_f64()
    }

    pub fn expect(&self, entry: Entry) {
        self.book.lock().entries.insert(entry.target.host.clone(), entry);
    }

    pub fn fault(&self, fault: String) {
        self.book.lock().faults.push(fault);
    }

    /// Only the first time counts.
    pub fn mark(&self, host: &str, mark: Mark) {
        let (now, mut book) = (self.now(), self.book.lock());
        if book.entries.get_mut(host).is_some_and(|entry| entry.note(mark, now)) {
            book.last_progress = now;
            self.changed.notify_waiters();
        }
    }

    pub async fn end_of(&self, host: &str) {
        self.until(|book| book.entries.get(host).is_some_and(|entry| entry.at(Mark::Ended).is_some())).await;
    }

    pub async fn announcement_of(&self, scan: &str, role: &str) {
        let job = (scan.to_owned(), role.to_owned());
        self.until(|book| book.announced.contains(&job)).await;
    }

    async fn until(&self, holds: impl Fn(&Book) -> bool) {
        loop {
            let next = self.changed.notified();
            if holds(&self.book.lock()) {
                return;
            }
            next.await;
        }
    }

    pub fn saw_scan(&self, scan: Scan, is_gone: bool) {
        let host = scan.spec.parameters.last().map_or("", String::as_str);
        let has_ended = is_gone || matches!(scan.status.state.as_str(), "Done" | "Errored");
        let mut book = self.book.lock();
        book.announced.extend(scan.status.roles().map(|role| (scan.metadata.name.clone(), role.into())));
        self.changed.notify_waiters();
        let fault = match book.entries.get_mut(host) {
            None => Some("nobody asked for it"),
            Some(entry) if !entry.uid.is_empty() && entry.uid != scan.metadata.uid => Some("it exists twice"),
            Some(_) if is_gone => Some("it was deleted"),
            Some(entry) if entry.at(Mark::Ended).is_some() && !has_ended => Some("it started again"),
            Some(entry) => {
                (entry.uid, entry.status) = (scan.metadata.uid, scan.status);
                None
            }
        };
        book.faults.extend(fault.map(|fault| format!("{host}: {fault}")));
        drop(book);
        // A cascade's child is due when it appears.
        self.mark(host, Mark::Due);
        self.mark(host, Mark::Created);
        if has_ended {
            self.mark(host, Mark::Ended);
        }
    }

    /// Whether the Job is new.
    pub fn saw_job(&self, job: &Job, work: &Work) -> bool {
        if let Work::Scan { target, upload } = work {
            self.mark(&target.host, Mark::Launched);
            if upload.is_none() {
                self.mark(&target.host, Mark::Created);
                if job.status.completion_time.is_some() {
                    self.mark(&target.host, Mark::Ended);
                }
            }
        }
        let (uid, mut book) = (&job.metadata.uid, self.book.lock());
        if book.jobs.contains_key(uid) {
            return false;
        }
        book.jobs.insert(uid.clone(), (job.metadata.owner().unwrap_or(uid).into(), work.role().into()));
        book.last_progress = self.now();
        true
    }
}
