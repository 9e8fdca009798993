//! What the lifecycle asks for, and the answers it takes.

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use scanmill_api::{BuiltinHook, FindingStats, StringMap};
use scanmill_findings::Parser;

use crate::catalog::{HookEntry, Kind};
use crate::job::{File, Launch, Role};

/// One effect. Each can be repeated, and each names the [`Outcome`] that answers it.
///
/// An effect that fails for a passing reason has no outcome: drop the pass and start another later.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Scan(ScanAction),
    Parse(ParseAction),
    Hook(HookAction),
    /// Make a Job, and the account that it runs under. → `Launched`
    Launch(Box<Launch>),
    /// Ask the API server about an object that the cache lacks. → `Exists`
    Confirm(Missing),
    /// Check that the stored Scan is still the one that this pass began with. → `Done`
    Verify,
    /// Look for a file in storage. → `Inspected`
    Inspect(File),
    /// Upload the findings that this pass made or changed. → `Done`
    StoreFindings,
    /// Write the status, unless the stored Scan has changed; then publish the notices. → `Updated`
    Save(Vec<Notice>),
    /// Nothing is left to do until something changes, or until this time.
    Rest(Option<Timestamp>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum ScanAction {
    /// Take a slot in every ScanPool that selects the Scan. → `Reserved`
    Reserve,
    /// Replace the finalizers, unless the stored Scan has changed. → `Updated`
    SetFinalizers(Vec<String>),
    /// Tell this pod's sidecar to upload now. → `Done`
    Nudge { pod: String },
    /// Delete pods without waiting out the upload window. → `Done`
    EndPods(Vec<String>),
    /// Delete a Job. → `Done`
    EndJob(String),
    /// Delete the report and the findings. → `Done`
    DeleteFiles,
    /// Delete the Scan, unless it has changed. → `Done`
    Expire,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ParseAction {
    /// Turn the report into findings, and keep them at hand. → `Parsed`
    Parse { parser: Parser, env: StringMap },
    /// Count the stored findings. → `Counted`
    Count,
}

/// Each works on the findings at hand, or else on the stored ones. → `Hooked`
#[derive(Clone, Debug, PartialEq)]
pub enum HookAction {
    /// Change the findings, and keep the result at hand.
    Transform(BuiltinHook, Arc<HookEntry>),
    /// Start the follow-up Scans. `aliases` are the ParseDefinition's `scopeLimiterAliases`.
    Cascade { hook: String, aliases: StringMap },
    /// Deliver to all of these at once.
    CallOut(Vec<(BuiltinHook, Arc<HookEntry>)>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Missing {
    /// Counts as existing only if this Scan owns it.
    Job(String),
    Definition(Kind, String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Done,
    Exists(bool),
    Inspected(Option<Stored>),
    /// `Err` says what holds the Scan.
    Reserved(Result<(), String>),
    /// The metadata of the Scan as it is stored now.
    Updated(Box<ObjectMeta>),
    Launched(Launched),
    Parsed(Parsed),
    /// `Err` says why the stored file is no findings file.
    Counted(Result<FindingStats, String>),
    Hooked(Vec<HookResult>),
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
    /// More than the operator takes on itself.
    TooLarge,
    Unreadable(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HookResult {
    pub hook: String,
    pub failure: Option<String>,
    /// The new counts, if the findings changed.
    pub changed: Option<FindingStats>,
    pub notices: Vec<Notice>,
}

impl HookResult {
    pub fn succeeded(hook: &str) -> Self {
        Self { hook: hook.into(), ..Self::default() }
    }

    pub fn failed(hook: &str, cause: impl std::fmt::Display) -> Self {
        Self { failure: Some(cause.to_string()), ..Self::succeeded(hook) }
    }
}

/// Becomes an Event.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    pub is_warning: bool,
    pub reason: &'static str,
    pub message: String,
}

impl Notice {
    pub fn warning(reason: &'static str, message: impl Into<String>) -> Self {
        Self { is_warning: true, reason, message: message.into() }
    }
}

/// The answers so far. They are true of this pass only.
#[derive(Debug, Default)]
pub(super) struct Answers {
    /// Effects that need no repeating.
    pub done: Vec<ScanAction>,
    pub existence: Vec<(Missing, bool)>,
    pub files: Vec<(File, Option<Stored>)>,
    pub slot: Option<Result<(), String>>,
    pub launches: Vec<(Role, Launched)>,
    pub parsed: Option<Parsed>,
    pub counted: Option<Result<FindingStats, String>>,
    pub hooks: Vec<HookResult>,
}

/// The answer given to `question`, if it has been asked.
pub(super) fn recall<Q: PartialEq, A: Clone>(answers: &[(Q, A)], question: &Q) -> Option<A> {
    answers.iter().find(|(asked, _)| asked == question).map(|(_, answer)| answer.clone())
}
