//! What the lifecycle asks of its driver, and the replies that it takes.
//!
//! Each action holds an [`Ask`], which names the type of its reply. Only an `Ask` makes an [`Answer`], so
//! a driver cannot hand back the reply to something else.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use scanmill_api::{CallOutHook, FindingStats, Scan, ScanTypeSpec, StringMap, TransformHook, labels};
use scanmill_findings::Parser;
use scanmill_protocol::{Task, Ticket};
use serde_json::{Value, json};

use crate::catalog::{HookEntry, Kind};
use crate::home::{Home, Record};
use crate::job::{File, Launch};
use crate::notice::Notice;
use crate::runner::Place;
use crate::series::Visit;

/// How a pass goes on.
#[derive(Clone, Debug, PartialEq)]
pub enum Next {
    Act(Action),
    /// Nothing is left to do until something changes, or until this time.
    Rest(Option<Timestamp>),
    /// The Scan has moved on since the pass began. Another must start from the stored one.
    Outdated,
}

/// One effect. Each can be repeated.
///
/// An effect that fails for a passing reason has no reply: drop the pass and start another later.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Do(Ask<Effect, ()>),
    /// Take a slot in every ScanPool that selects the Scan.
    Reserve(Ask<(), Slot>),
    /// Take a place on a runner, or in line for one.
    Board(Ask<Boarding, Place>),
    /// Write metadata. The reply is the new metadata, or `None` if the stored Scan has changed.
    Mark(Ask<Marks, Option<Box<ObjectMeta>>>),
    /// Make a Job, and the account that it runs under.
    Launch(Ask<Box<Launch>, Launched>),
    /// Ask the API server whether an object that the cache lacks exists.
    Confirm(Ask<Missing, bool>),
    /// Put the labels back on a Job that the watch has lost. The reply is false if the Job is gone or going.
    Reclaim(Ask<LostJob, bool>),
    /// Read the resource version of the stored Scan, if there is one.
    Verify(Ask<(), Option<String>>),
    /// Look for a file in storage.
    Inspect(Ask<File, Option<Stored>>),
    /// Find the digest of a stored file, if there is one.
    Digest(Ask<File, Option<String>>),
    /// Read the record that is stored in a home.
    Recall(Ask<Box<Home>, Option<Box<Record>>>),
    /// Upload the findings at hand, or the Scan's record. The reply is false if storage has another version.
    Store(Ask<Storing, bool>),
    /// Write the status, unless the stored Scan has changed. Then publish the notices.
    Save(Ask<Vec<Notice>, Saved>),
    /// Turn the report into findings, and keep them at hand.
    Parse(Ask<Parsing, Parsed>),
    /// Count the stored findings. `Err` says why the file is no findings file.
    Count(Ask<(), Result<FindingStats, String>>),
    /// Change the findings at hand, or else the stored ones, and keep the result at hand.
    Transform(Ask<Builtin<TransformHook>, Transformed>),
    /// Start the follow-up Scans.
    Cascade(Ask<Cascading, HookResult>),
    /// Join the run, with the findings at hand or the stored ones, with its series. `Err` says what forbids that.
    Enter(Ask<Box<Visit>, Result<(), String>>),
    /// Deliver to all of these at once. One that must wait for its turn has no result yet.
    CallOut(Ask<Vec<Builtin<CallOutHook>>, Vec<HookResult>>),
}

/// What is to be done, and the type of the reply. It dereferences to the former.
pub struct Ask<What, Reply> {
    what: What,
    to_fact: fn(What, Reply) -> Fact,
}

/// For [`Pass::observe`](super::Pass::observe).
#[must_use]
pub struct Answer(pub(super) Fact);

impl<What, Reply> Ask<What, Reply> {
    pub(super) fn new(what: What, to_fact: fn(What, Reply) -> Fact) -> Self {
        Self { what, to_fact }
    }

    pub fn answer(self, reply: Reply) -> Answer {
        Answer((self.to_fact)(self.what, reply))
    }
}

/// What a pass learns from a reply.
pub(super) enum Fact {
    Done(Effect),
    Slot(Slot),
    Place(Place),
    Marked(Marks, Option<Box<ObjectMeta>>),
    Reclaimed(LostJob, bool),
    Launched(Box<Launch>, Launched),
    Existence(Missing, bool),
    Version(Option<String>),
    File(File, Option<Stored>),
    Digest(File, Option<String>),
    Record(Option<Box<Record>>),
    Stored(Storing, bool),
    Saved(Saved),
    Parsed(Parsed),
    Counted(Result<FindingStats, String>),
    Transformed(Builtin<TransformHook>, Transformed),
    Cascaded(HookResult),
    Entered(Result<(), String>),
    CalledOut(Vec<Builtin<CallOutHook>>, Vec<HookResult>),
}

/// The actions that have nothing to report.
#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    /// Count the Scan in its ScanPools, whatever their limits say.
    HoldSlot,
    /// Give up the Scan's slots, or its place in line.
    FreeSlot,
    /// Let this runner run the Scan.
    Offer {
        runner: String,
        task: Box<Task>,
    },
    /// Give up the Scan's place on a runner, which stops its command, or its place in line.
    LeaveRunner,
    /// Store the end of the scanner's output, if that can be had.
    KeepOutput {
        from: OutputSource,
        /// Otherwise an earlier attempt's may be stored, which must go even if this one printed nothing.
        is_first: bool,
    },
    /// Tell this pod's sidecar to upload now.
    Nudge {
        pod: String,
    },
    /// Delete pods without waiting out the upload window.
    EndPods(Vec<String>),
    EndJob(String),
    /// Copy a stored file over another, if it exists.
    Copy {
        from: File,
        to: File,
    },
    Discard(File),
    /// Store the findings as a hook is to tell of them, with their dates and exceptions as of now.
    MarkFindings,
    /// Note in the series that nobody has been told what was new in this run.
    LeaveUntold(Box<Visit>),
    /// Delete all of the Scan's files.
    DeleteFiles,
    /// Delete the Scan, unless it has changed.
    Expire,
    /// Publish a notice that has no status to go with.
    Warn(Notice),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum OutputSource {
    Runner,
    /// With `previous`, the container's run before its restart.
    Pod {
        name: String,
        container: String,
        previous: bool,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Boarding {
    pub ticket: Ticket,
    pub scan_type: Box<ScanTypeSpec>,
}

/// Changes to a Scan's metadata. What is `None` stays as it is.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Marks {
    pub finalizers: Option<Vec<String>>,
    /// The annotation that notes the home of its files, or its removal.
    pub home: Option<Option<String>>,
    pub owners: Option<Vec<OwnerReference>>,
}

impl Marks {
    /// As a JSON merge patch of the metadata.
    pub fn patch(&self) -> Value {
        let fields = [
            ("finalizers", self.finalizers.as_ref().map(|it| json!(it))),
            ("annotations", self.home.as_ref().map(|it| json!({labels::FILES: it}))),
            ("ownerReferences", self.owners.as_ref().map(|it| json!(it))),
        ];
        fields.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct LostJob {
    pub name: String,
    pub labels: StringMap,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Storing {
    pub file: File,
    /// The version to replace. With none, there must be no such file.
    pub over: Option<String>,
    /// If storage fails, the reply is true all the same.
    pub is_dispensable: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Parsing {
    pub parser: Parser,
    pub env: StringMap,
    /// The size of the report.
    pub bytes: u64,
}

/// A built-in hook with its definition.
#[derive(Clone, Debug, PartialEq)]
pub struct Builtin<Program> {
    pub program: Program,
    pub hook: Arc<HookEntry>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Cascading {
    pub hook: String,
    /// The ParseDefinition's `scopeLimiterAliases`.
    pub aliases: StringMap,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Missing {
    /// Counts as existing only if this Scan owns it.
    Job(String),
    /// By the name of its Job.
    Runner(String),
    Definition(Kind, String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Slot {
    Granted,
    /// Says which pool holds the Scan.
    Queued(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Saved {
    /// With the metadata of the Scan as it is stored now.
    Written(Box<ObjectMeta>),
    /// Somebody else wrote first, and left this Scan, or none.
    Conflict(Option<Box<Scan>>),
    /// The Scan has no room for its status.
    TooLarge,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stored {
    pub size: u64,
    /// Changes whenever the content does.
    pub version: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Launched {
    /// Made now, or found to exist.
    Running,
    /// Not allowed at present, as by a quota.
    Blocked(String),
    /// Never going to be accepted.
    Refused(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Parsed {
    Findings(FindingStats),
    /// It takes more time or room than the driver gives one Scan.
    TooCostly,
    Unreadable(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Transformed {
    Ran(HookResult),
    /// It takes more time or room than the driver gives one Scan. The findings are as they were.
    TooCostly,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HookResult {
    pub hook: String,
    pub failure: Option<String>,
    /// Why a cascade cannot start all its Scans yet. It is to be tried again.
    pub hindrance: Option<String>,
    /// The new counts, if the findings changed.
    pub changed: Option<FindingStats>,
    pub notices: Vec<Notice>,
}

impl HookResult {
    pub fn succeeded(hook: &str) -> Self {
        Self { hook: hook.into(), ..Self::default() }
    }

    pub fn failed(hook: &str, cause: impl fmt::Display) -> Self {
        Self { failure: Some(cause.to_string()), ..Self::succeeded(hook) }
    }
}

impl<What, Reply> Deref for Ask<What, Reply> {
    type Target = What;

    fn deref(&self) -> &What {
        &self.what
    }
}

impl<What: Clone, Reply> Clone for Ask<What, Reply> {
    fn clone(&self) -> Self {
        Self::new(self.what.clone(), self.to_fact)
    }
}

impl<What: PartialEq, Reply> PartialEq for Ask<What, Reply> {
    fn eq(&self, other: &Self) -> bool {
        self.what == other.what
    }
}

impl<What: fmt::Debug, Reply> fmt::Debug for Ask<What, Reply> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.what.fmt(f)
    }
}
