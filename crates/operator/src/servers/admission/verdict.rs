//! The question that a review is asked, and its answer.

use kube::core::DynamicObject;
use kube::core::admission::AdmissionRequest;
use scanmill_rules::fault::FieldFault;
use serde::Deserialize;
use serde_json::Value;

/// One write. The objects stay JSON, since one that our types cannot read still needs an answer.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    pub object: Value,
    /// `None` on creation.
    pub old_object: Option<Value>,
    /// The kind, the namespace, the user and the rest.
    #[serde(flatten)]
    pub about: AdmissionRequest<DynamicObject>,
}

/// The operations of a JSON patch, which may be none, or why the write is refused.
pub type Verdict = Result<Vec<Value>, Refusal>;

#[derive(Debug)]
pub enum Refusal {
    Faults(Vec<FieldFault>),
    /// No decision could be made. The write may be tried again.
    Undecided(String),
}
