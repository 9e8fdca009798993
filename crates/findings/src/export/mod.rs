//! Findings in the forms that people and other tools read.

mod text;

pub use text::printable;
