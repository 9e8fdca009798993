//! Runners: pods that each run many Scans, one after another.
//!
//! [`task`] says whether a Scan can run on one. A [`Crew`] is the leader's account of the runners that one
//! ScanType has in one namespace, and of the Scans that wait for them.

mod crew;
mod fit;
mod line;
mod member;
mod terms;
#[cfg(test)]
mod tests;

pub use self::crew::{Census, Crew, Place, Sighting};
pub use self::fit::{task, ticket};
pub use self::member::Berth;
pub use self::terms::Terms;
