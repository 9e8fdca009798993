//! The record of a series: each finding of its runs, with when it was first and last seen and when it was fixed.
//!
//! A record is lines of text. The first is a [`Header`]. Each other is a [`Head`], a tab and a finding, all JSON.
//! Counting and most filtering read only the heads. Records are stored, so their field names must stay.

mod earlier;
mod file;
mod join;

pub use self::earlier::{Earlier, First};
pub use self::file::{Head, Header, Limits, Line, RecordReader, sift};
pub use self::join::{Run, join};
