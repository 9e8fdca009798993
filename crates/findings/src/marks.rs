//! What is added to a finding as it is read: its dates, and the exception that covers it. Neither is ever stored
//! in a Scan's findings.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Finding;

const SIGHTING: &str = "sighting";
const EXCEPTION: &str = "exception";

/// A finding's place in its series.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sighting {
    pub first: Timestamp,
    pub last: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fixed: Option<Timestamp>,
    /// For a hook: whether the run that it tells of is the first to have it open.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub new: Option<bool>,
    pub namespace: String,
    /// The workloads or the object that it is about, or else the name of its series.
    pub targets: Vec<String>,
    /// For a hook, which gets only the first few: how many more there are.
    #[serde(rename = "moreTargets", skip_serializing_if = "Option::is_none")]
    pub more_targets: Option<usize>,
}

impl Sighting {
    /// The first target, and how many more there are.
    pub fn target(&self) -> String {
        let Some((first, others)) = self.targets.split_first() else { return String::new() };
        match others.len() + self.more_targets.unwrap_or_default() {
            0 => first.clone(),
            more => format!("{first} and {more} more"),
        }
    }
}

impl Finding {
    pub fn sighting(&self) -> Option<Sighting> {
        Sighting::deserialize(self.get(SIGHTING)?).ok()
    }

    pub fn set_sighting(&mut self, sighting: Option<&Sighting>) {
        self.set_mark(SIGHTING, sighting.map(|sighting| json!(sighting)));
    }

    /// The exception that covers it, with `name`, `type`, `reason`, `expires` and perhaps `author`.
    pub fn exception(&self) -> Option<&Value> {
        self.get(EXCEPTION).filter(|mark| mark.is_object())
    }

    pub fn set_exception(&mut self, exception: Option<Value>) {
        self.set_mark(EXCEPTION, exception);
    }

    fn set_mark(&mut self, name: &str, mark: Option<Value>) {
        match mark {
            Some(mark) => self.insert(name.into(), mark),
            None => self.shift_remove(name),
        };
    }
}
