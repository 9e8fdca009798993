//! Discovery: from a policy, the objects that it looks at and what it has made, the work that is left.
//!
//! [`survey`] finds the targets and the ScheduledScans that each should have. [`decide`] compares that with
//! what exists, and gives the work of each UpdateRequest. A request is only ever compared with that work,
//! never read for it, so it holds no authority and a forged one does nothing.

mod author;
mod coverage;
mod decide;
mod gap;
mod origin;
mod policy;
mod pull_secrets;
mod schedule;
mod survey;
mod target;
#[cfg(test)]
mod tests;
mod variables;
mod work;

pub use author::{Author, Subject, needs_new_author};
pub use coverage::Runs;
pub use decide::{Decision, Existing, Missing, decide};
pub use gap::{Gap, Reason};
pub use origin::{Origin, policy_of};
pub use policy::{Policy, PolicyId, check_policy};
pub use pull_secrets::merge_pull_secrets;
pub use survey::{MAX_TARGETS, Source, Surroundings, Survey, TooManyTargets, survey};
pub use work::{Assignment, Step, Work};
