//! The finding model, the findings file, and the parsers that turn a scanner's report into one.
//!
//! Everything here is synchronous, talks only to readers and writers, and holds one record of its
//! input at a time. [`Parser::convert`] is the whole job in one call.

mod age;
mod context;
pub mod diff;
mod draft;
mod error;
pub mod export;
mod file;
mod filter;
mod finding;
mod fingerprint;
mod input;
mod parsers;
mod summary;

pub use context::Context;
pub use error::{Error, Position};
pub use file::{FindingsReader, FindingsWriter};
pub use filter::Filter;
pub use finding::{Finding, Severity};
pub use parsers::Parser;
pub use summary::{Severities, Summary};
