//! The finding model, the findings file, and the parsers that turn a scanner's report into one.
//!
//! Everything here is synchronous, talks only to readers and writers, and holds one record of its
//! input at a time. [`Parser::convert`] is the whole job in one call.

mod address;
mod cell;
mod context;
pub mod diff;
mod draft;
mod error;
pub mod export;
mod facts;
mod file;
mod filter;
mod finding;
mod gap;
mod growth;
mod identity;
mod input;
mod location;
mod marks;
mod members;
mod message;
mod origin;
mod parsers;
mod recipient;
mod secrets;
pub mod series;
mod severity;
mod sources;
mod summary;
mod trivy_place;

pub use context::Context;
pub use error::{Error, Position};
pub use facts::Facts;
pub use file::{FindingsReader, FindingsWriter};
pub use filter::{FieldCondition, Filter};
pub use finding::Finding;
pub use growth::max_findings_bytes;
pub use marks::Sighting;
pub use parsers::{Parser, not_scanned};
pub use severity::Severity;
pub use summary::{Severities, Summary};
