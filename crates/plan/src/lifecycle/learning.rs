//! What a pass has been told. It is true of that pass only.

use scanmill_api::{FindingStats, Scan};

use super::action::{
    Answer, Effect, Fact, HookResult, Launched, LostJob, Marks, Missing, Parsed, Saved, Slot, Stored,
    Storing, Transformed,
};
use super::{Excess, Pass, Progress};
use crate::home::Record;
use crate::job::{File, Role};
use crate::runner::Place;

#[derive(Debug, Default)]
pub(super) struct Answers {
    /// Effects that need no repeating.
    pub done: Vec<Effect>,
    /// The metadata that this pass has written.
    pub marks: Vec<Marks>,
    pub reclaimed: Vec<(LostJob, bool)>,
    pub digests: Vec<(File, Option<String>)>,
    /// Set once storage has been asked for it.
    #[expect(clippy::option_option, reason = "storage may have none")]
    pub record: Option<Option<Box<Record>>>,
    pub has_stored_record: bool,
    /// Files that an earlier try had stored already.
    pub contested: Vec<File>,
    pub existence: Vec<(Missing, bool)>,
    pub files: Vec<(File, Option<Stored>)>,
    pub slot: Option<Slot>,
    pub place: Option<Place>,
    pub launches: Vec<(Role, Launched)>,
    pub parsed: Option<Parsed>,
    pub counted: Option<Result<FindingStats, String>>,
    pub hooks: Vec<HookResult>,
    pub entered: Option<Result<(), String>>,
    /// Hooks that the driver will not run itself.
    pub too_costly: Vec<String>,
    /// Hooks that have had their chance to call out, or to start their Scans.
    pub called: Vec<String>,
}

impl Answers {
    /// For a file that has been written.
    fn forget(&mut self, file: File) {
        self.files.retain(|(known, _)| *known != file);
        self.digests.retain(|(known, _)| *known != file);
        self.counted.take_if(|_| file == File::Findings);
    }
}

/// The answer given to `question`, if it has been asked.
pub(super) fn recall<Q: PartialEq, A: Clone>(answers: &[(Q, A)], question: &Q) -> Option<A> {
    answers.iter().find(|(asked, _)| asked == question).map(|(_, answer)| answer.clone())
}

/// What a pass knows of how its copy of the Scan stands to the stored one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Currency {
    Unknown,
    /// The API server has confirmed, during this pass, that they are the same.
    Current,
    /// They differed in nothing that matters, so the pass has taken on the stored version, once.
    Rebased,
    Outdated,
}

impl Pass {
    /// Takes the answer to the action that [`Self::next`] gave last.
    pub fn observe(&mut self, Answer(fact): Answer) {
        let answers = &mut self.answers;
        match fact {
            Fact::Done(effect) => {
                if let Effect::Copy { to: file, .. } | Effect::Discard(file) = effect {
                    answers.forget(file);
                }
                answers.done.push(effect);
            }
            Fact::Reclaimed(job, exists) => answers.reclaimed.push((job, exists)),
            Fact::Digest(file, digest) => answers.digests.push((file, digest)),
            Fact::Record(record) => answers.record = Some(record),
            Fact::Slot(slot) => answers.slot = Some(slot),
            Fact::Place(place) => answers.place = Some(place),
            Fact::Launched(launch, launched) => answers.launches.push((launch.role(), launched)),
            Fact::Existence(missing, exists) => answers.existence.push((missing, exists)),
            Fact::File(file, stored) => {
                answers.files.push((file, stored));
                // It may be replaced only if the Scan has not moved on since this look.
                if answers.contested.contains(&file) {
                    self.currency = Currency::Unknown;
                }
            }
            Fact::Parsed(parsed) => answers.parsed = Some(parsed),
            Fact::Entered(entered) => answers.entered = Some(entered),
            Fact::Counted(counted) => answers.counted = Some(counted),
            Fact::Transformed(_, Transformed::Ran(result)) | Fact::Cascaded(result) => {
                answers.hooks.push(result);
            }
            Fact::Transformed(builtin, Transformed::TooCostly) => {
                answers.too_costly.push(builtin.hook.name.clone());
            }
            Fact::CalledOut(builtins, results) => {
                answers.called.extend(builtins.iter().map(|builtin| builtin.hook.name.clone()));
                answers.hooks.extend(results);
            }
            Fact::Stored(Storing { file: File::Record, .. }, true) => answers.has_stored_record = true,
            Fact::Stored(Storing { file, .. }, true) => {
                answers.forget(file);
                self.progress.unstored = false;
            }
            // What is made afresh may replace an earlier try's. A change may replace only what it was made from.
            Fact::Stored(Storing { file, .. }, false)
                if !answers.contested.contains(&file)
                    && (file == File::Record || self.progress.from_report) =>
            {
                answers.forget(file);
                answers.contested.push(file);
            }
            Fact::Marked(marks, Some(metadata)) => {
                answers.marks.push(marks);
                (self.scan.metadata, self.currency) = (*metadata, Currency::Current);
            }
            Fact::Version(version @ Some(_)) if version == self.scan.metadata.resource_version => {
                self.currency = Currency::Current;
            }
            Fact::Saved(Saved::Written(metadata)) => {
                (self.scan.metadata, self.currency) = (*metadata, Currency::Current);
                self.saved = self.status().clone();
                (self.progress, self.called_out) = (Progress::default(), None);
                self.notices.clear();
            }
            // A new label must not make this pass's hooks run again.
            Fact::Saved(Saved::Conflict(Some(stored))) if self.may_write_over(&stored) => {
                self.scan.metadata.resource_version = stored.metadata.resource_version;
                self.currency = Currency::Rebased;
            }
            Fact::Saved(Saved::TooLarge) => {
                self.is_unwritable = self.excess.replace(Excess::Size) == Some(Excess::Size);
                self.scan.status = Some(self.saved.clone());
                self.notices.clear();
                self.progress = Progress::default();
            }
            Fact::Marked(_, None)
            | Fact::Stored(_, false)
            | Fact::Version(_)
            | Fact::Saved(Saved::Conflict(_)) => {
                self.currency = Currency::Outdated;
            }
        }
    }

    /// Whether `stored` differs from the copy that the pass began with only in ways that change no decision.
    fn may_write_over(&self, stored: &Scan) -> bool {
        let (status, ours) = (stored.status.clone().unwrap_or_default(), &self.scan.metadata);
        self.currency != Currency::Rebased
            && (&stored.metadata.uid, stored.metadata.generation) == (&ours.uid, ours.generation)
            && (status.state, &status.ordered_hook_statuses)
                == (self.saved.state, &self.saved.ordered_hook_statuses)
            && (&status.findings, &status.runner) == (&self.saved.findings, &self.saved.runner)
    }
}
