//! Series: which one a Scan is a run of, and what a run or the passing of time does to a ScanSeries.
//!
//! The findings and their dates are in a file, which `scanmill_findings::series` joins with each run. The
//! ScanSeries says where that is and what it counts.

mod membership;
mod run;
mod succession;
mod tally;
#[cfg(test)]
mod tests;
mod upkeep;

pub use self::membership::{Membership, looked_at, trunk_of_schedule, work_digest};
pub use self::run::Visit;
pub use self::succession::{predecessor, succeeds};
pub use self::tally::Tally;
pub use self::upkeep::{expiry, follow_schedule, may_be_abandoned, targets_of};
