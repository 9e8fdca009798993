//! What an operator needs besides its reconcilers. It knows no scans.
//!
//! A watch feeds a [`cache`], whose [`bus`] tells subscribers of each change. They add keys to the
//! [`queue`], and [`workers`] reconcile those keys while the [`lease`] is held. Writes go through a
//! [`client`] that refuses them once it is not. Slow work asks a [`budget`] for what it will use, and
//! runs on [`threads`] of its own.

pub mod admin;
pub mod budget;
pub mod cache;
pub mod client;
pub mod events;
mod key;
mod leadership;
pub mod lease;
pub mod metrics;
pub mod predicate;
pub mod queue;
pub mod readiness;
pub mod scope;
pub mod shutdown;
pub mod threads;
pub mod workers;

pub use cache::bus;
pub use key::ObjectKey;
pub use scanmill_transfer::Backoff;

/// An error and its causes on one line. Transport errors say little without their causes.
fn with_causes(error: &dyn std::error::Error) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()) {
        let cause = cause.to_string();
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}
