//! Reading XML and JSON of any size, one bounded record at a time.

mod element;
mod json;
mod walk;
mod window;
mod xml;

pub(crate) use element::Element;
pub(crate) use json::{Json, check_size, describe};
pub(crate) use walk::{Head, List, Report};
pub(crate) use xml::Xml;

use crate::Error;

/// How deep a document may nest. Inside a JSON record, serde_json's own limit of 128 applies.
const MAX_DEPTH: usize = 64;

fn too_deep() -> Error {
    Error::invalid(format_args!("nested deeper than {MAX_DEPTH} levels"))
}

pub(crate) fn truncated() -> Error {
    Error::invalid("the input ends early: it is empty or was cut off")
}
