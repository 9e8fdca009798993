//! Takes a Scan from `Init` to its end.
//!
//! A [`Pass`] is one look at one Scan. Its driver asks for the [`Pass::next`] action, carries it out,
//! and hands back the answer, until the pass rests. A pass may be dropped at any point: the next one
//! starts from what is stored and comes to the same end.
//!
//! Status is a working copy that is written as late as is safe, so a Scan whose parser and hooks are
//! built in costs two status writes: one when it starts and one when it ends.

mod action;
mod attempts;
mod boarding;
mod cancel;
mod cleanup;
mod diagnosis;
mod excess;
mod hooks;
mod jobs;
mod learning;
mod origin;
mod output;
mod parse;
mod placement;
mod record;
mod rewrite;
mod scan;
mod series;
mod slot;
#[cfg(test)]
mod tests;
mod world;

use std::ops::ControlFlow::{self, Break, Continue};

use jiff::{SignedDuration, Timestamp};
use scanmill_api::{Scan, ScanState, ScanStatus};

use self::action::Fact;
pub use self::action::{
    Action, Answer, Ask, Boarding, Builtin, Cascading, Effect, HookResult, Launched, LostJob, Marks, Missing,
    Next, OutputSource, Parsed, Parsing, Saved, Slot, Stored, Storing, Transformed,
};
pub use self::boarding::NO_RUNNER;
pub use self::cancel::CANCELLED;
pub use self::excess::Excess;
pub use self::hooks::{NOTIFICATION_FAILED, is_transformed};
use self::learning::{Answers, Currency, recall};
use self::origin::Standing;
use self::record::Failure;
pub use self::world::{Alone, CascadeEnd, Kin, Limits, Seat, World};
use crate::job::File;
use crate::notice::Notice;

/// Either a value, or the action that must come first.
type Step<T = ()> = ControlFlow<Action, T>;

/// How far a stage, or the making of its Job, has come.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Attempt {
    Done,
    NotYet,
    Failed(Failure),
}

/// How soon to look again when the cache is known to be behind.
const CATCH_UP: SignedDuration = SignedDuration::from_secs(1);
/// A quota or a policy may change, and tells nobody when it does.
const AFTER_REFUSAL: SignedDuration = SignedDuration::from_secs(10);

#[derive(Debug)]
pub struct Pass {
    /// The Scan with its working status.
    scan: Scan,
    saved: ScanStatus,
    answers: Answers,
    currency: Currency,
    excess: Option<Excess>,
    /// Not even the status that tells of the excess fits.
    is_unwritable: bool,
    progress: Progress,
    /// The group whose call-outs this pass has made and not yet written down.
    called_out: Option<usize>,
    notices: Vec<Notice>,
    wake: Option<Timestamp>,
}

/// What this pass has done in process and not yet made durable.
#[derive(Clone, Copy, Debug, Default)]
struct Progress {
    /// The findings at hand differ from the stored ones.
    unstored: bool,
    /// The stored status does not tell of work that is done.
    unsaved: bool,
    /// The findings at hand come from the report, and a new pass would make them again from there.
    from_report: bool,
}

impl Pass {
    pub fn new(mut scan: Scan) -> Self {
        let saved = scan.status.get_or_insert_default().clone();
        Self {
            scan,
            saved,
            answers: Answers::default(),
            currency: Currency::Unknown,
            excess: None,
            is_unwritable: false,
            progress: Progress::default(),
            called_out: None,
            notices: Vec::new(),
            wake: None,
        }
    }

    /// For a Scan that is past the limits, whose spec need not be whole.
    pub fn of_excessive(scan: Scan, excess: Excess) -> Self {
        Self { excess: Some(excess), ..Self::new(scan) }
    }

    /// The Scan with its working status.
    pub fn scan(&self) -> &Scan {
        &self.scan
    }

    /// The status as it is stored.
    pub fn saved(&self) -> &ScanStatus {
        &self.saved
    }

    pub fn next(&mut self, world: &World) -> Next {
        if self.currency == Currency::Outdated {
            return Next::Outdated;
        }
        self.wake = None;
        match self.decide(world) {
            Break(action) => Next::Act(action),
            Continue(()) => Next::Rest(self.wake),
        }
    }

    fn decide(&mut self, world: &World) -> Step {
        let standing = self.standing()?;
        self.follow_slot(world)?;
        if self.scan.metadata.deletion_timestamp.is_some() {
            self.clean_up(standing, world)?;
        } else if let Some(excess) = self.excess.clone() {
            self.turn_away(&excess, world)?;
        } else {
            match standing {
                Standing::Own => self.run(world)?,
                Standing::Stale => self.start_afresh(world)?,
                Standing::Restored => self.restore(world)?,
                Standing::Bereft => self.await_files(world),
            }
            if matches!(standing, Standing::Restored | Standing::Bereft) && self.is_restore_over(world) {
                self.expire(world)?;
            }
        }
        self.leave_unused_runner(world)?;
        self.free_unused_slot(world)
    }

    fn run(&mut self, world: &World) -> Step {
        self.cancel_if_asked(world);
        if self.scan.spec.suspend {
            self.note_suspension(world)?;
            self.save()?;
            return if self.is_cancelled() { self.end_leftover_jobs(world) } else { Continue(()) };
        }
        self.advance(world)?;
        if self.scan.state().is_finished() {
            self.enter_in_series(world)?;
            self.hand_on_news(world)?;
        }
        self.save()?;
        self.end_leftover_jobs(world)?;
        self.expire(world)?;
        if self.answers.done.contains(&Effect::Expire) {
            Continue(())
        } else {
            self.claim_earlier_files(world)
        }
    }

    fn advance(&mut self, world: &World) -> Step {
        loop {
            let state = self.scan.state();
            match state {
                ScanState::Init => self.start_scanner(world)?,
                ScanState::Scanning if self.scan.runner().is_some() => self.follow_attempts(world)?,
                ScanState::Scanning => self.follow_scanner(world)?,
                ScanState::ScanCompleted | ScanState::Parsing => self.parse(world)?,
                ScanState::ParseCompleted => self.choose_hooks(world),
                // Hooks may have asked to run on failure.
                ScanState::HookProcessing | ScanState::Errored => self.run_hooks(world)?,
                ScanState::Done => {}
            }
            if self.scan.state() == state {
                return Continue(());
            }
        }
    }

    /// Makes everything so far durable: the findings first, then the status that tells of them.
    fn save(&mut self) -> Step {
        self.store_findings()?;
        self.seal()?;
        if self.scan.status.as_ref() == Some(&self.saved) {
            return Continue(());
        }
        Break(Action::Save(Ask::new(self.notices.clone(), |_, saved| Fact::Saved(saved))))
    }

    fn store_findings(&self) -> Step {
        if self.progress.unstored { self.store(File::Findings) } else { Continue(()) }
    }

    /// The write is conditional, so that one from a leader that was paused cannot land over a newer one.
    fn store(&self, file: File) -> Step {
        if file == File::Record && self.answers.has_stored_record {
            return Continue(());
        }
        let known = if self.answers.contested.contains(&file) {
            self.inspect(file)?
        } else {
            recall(&self.answers.files, &file).flatten()
        };
        self.verify()?;
        // An outage of storage must not keep a scanner's failure from being told, or its Job from being ended.
        let is_dispensable = file == File::Record && !self.has_report();
        let storing = Storing { file, over: known.map(|stored| stored.version), is_dispensable };
        Break(Action::Store(Ask::new(storing, Fact::Stored)))
    }

    /// Comes before any effect that a stale copy of the Scan would wrongly repeat.
    fn verify(&self) -> Step {
        match self.currency {
            Currency::Current | Currency::Rebased => Continue(()),
            Currency::Unknown | Currency::Outdated => {
                Break(Action::Verify(Ask::new((), |(), version| Fact::Version(version))))
            }
        }
    }

    fn once(&self, effect: Effect) -> Step {
        if self.answers.done.contains(&effect) {
            return Continue(());
        }
        Break(Action::Do(Ask::new(effect, |effect, ()| Fact::Done(effect))))
    }

    fn set_finalizers(&self, finalizers: Vec<String>) -> Step {
        self.mark(Marks { finalizers: Some(finalizers), ..Marks::default() })
    }

    fn mark(&self, marks: Marks) -> Step {
        if marks == Marks::default() || self.answers.marks.contains(&marks) {
            return Continue(());
        }
        Break(Action::Mark(Ask::new(marks, Fact::Marked)))
    }

    fn inspect(&self, file: File) -> Step<Option<Stored>> {
        recall(&self.answers.files, &file)
            .map_or(Break(Action::Inspect(Ask::new(file, Fact::File))), Continue)
    }

    /// Whether an object that the cache lacks really is absent. If it is not, the pass looks again soon.
    fn is_absent(&mut self, missing: Missing, world: &World) -> Step<bool> {
        let known = recall(&self.answers.existence, &missing);
        let exists = known.map_or(Break(Action::Confirm(Ask::new(missing, Fact::Existence))), Continue)?;
        if exists {
            self.wake_at(world.now + CATCH_UP);
        }
        Continue(!exists)
    }

    fn wake_at(&mut self, time: Timestamp) {
        self.wake = Some(self.wake.map_or(time, |earlier| earlier.min(time)));
    }

    /// Whether `deadline` has come. If not, the pass looks again when it does.
    fn is_due(&mut self, deadline: Timestamp, world: &World) -> bool {
        if world.now < deadline {
            self.wake_at(deadline);
        }
        world.now >= deadline
    }
}
