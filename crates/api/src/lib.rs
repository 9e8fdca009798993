//! The resources that users apply, as Rust types, and the CRDs made from them.
//!
//! Unset and empty are different things throughout: an optional list is an `Option<Vec<_>>`, and is
//! written back exactly as it was read. Doc comments on fields are what `kubectl explain` shows.

mod cascade;
mod cascading_rule;
mod coverage;
pub mod crd;
mod definition;
mod discovery;
mod duration;
mod exception;
mod hook;
pub mod labels;
pub mod limits;
pub mod manual;
mod parser;
mod paths;
mod pool;
mod resource;
mod rules;
mod scan;
mod scan_type;
mod schedule;
mod schema;
mod series;
mod status;
mod toleration;
mod update_request;

pub use cascade::{CascadeSpec, ScopeLimiter, ScopeRequirement};
pub use cascading_rule::{CascadingRule, CascadingRuleSpec, FindingPattern, Matches};
pub use coverage::{CoverageGap, CoverageReport, CoverageReportSpec};
pub use definition::{Definition, PodSettings};
pub use discovery::{
    ClusterDiscoveryPolicy, ClusterDiscoveryPolicySpec, DiscoveryPolicy, DiscoveryPolicySpec,
    DiscoveryPolicyStatus, GenerateRule, MutateRules, TargetType, Targets,
};
pub use duration::{GoDuration, InvalidDuration};
pub use exception::{
    ClusterFindingException, ClusterFindingExceptionSpec, ExceptionState, ExceptionType, FindingException,
    FindingExceptionSpec, FindingExceptionStatus,
};
pub use hook::{
    BuiltinHook, CallOutHook, ClusterScanCompletionHook, ClusterScanCompletionHookSpec, HookKind, HookType,
    ScanCompletionHook, ScanCompletionHookSpec, TransformHook,
};
pub use parser::{
    ClusterParseDefinition, ClusterParseDefinitionSpec, ContentType, ParseDefinition, ParseDefinitionSpec,
};
pub use paths::RESULTS_FOLDER;
pub use pool::{ScanPool, ScanPoolSpec};
pub use resource::{Decoder, Resource};
pub use scan::{ResourceMode, Scan, ScanSpec};
pub use scan_type::{
    ClusterScanType, ClusterScanTypeSpec, ExtractResults, JobTemplate, Runners, ScanType, ScanTypeSpec,
};
pub use schedule::{ConcurrencyPolicy, ScheduledScan, ScheduledScanSpec, ScheduledScanStatus};
pub use series::{
    Branch, FormerTarget, OpenCount, ScanSeries, ScanSeriesSpec, SeriesCounts, SeriesRecord, SeriesRun,
    Target,
};
pub use status::{
    AttemptOutcome, FindingStats, HookState, HookStatus, RunnerStatus, ScanCondition, ScanState, ScanStatus,
    SeverityCounts,
};
pub use toleration::{AllowedTaint, TolerationPolicy, TolerationPolicySpec};
pub use update_request::{
    RequestContext, RequestState, RequestType, ResourceRef, UpdateRequest, UpdateRequestSpec,
    UpdateRequestStatus,
};

/// Labels, annotations and node selectors.
pub type StringMap = std::collections::BTreeMap<String, String>;
