//! Series: which one a Scan is a run of, and what a run or the passing of time does to a ScanSeries.
//!
//! The findings and their dates are in a file, which `scanmill_findings::series` joins with each run. The
//! ScanSeries says where that is and what it counts.

mod membership;
mod run;
mod tally;
#[cfg(test)]
mod tests;
mod upkeep;

pub use self::membership::{Membership, looked_at, work_digest};
pub use self::run::{Visit, predecessor};
pub use self::tally::Tally;
pub use self::upkeep::{abandoned, expiry, follow_schedule, targets_of};
