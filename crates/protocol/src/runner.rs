//! The talk between a runner's agent and the leader. The agent makes one [`Call`] at a time, and gets an [`Order`].
//!
//! A call says all that the agent has in hand. So whichever leader gets it knows at once whether a command
//! has begun, and a call or an order that is lost costs nothing.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Output;

/// The leader answers a runner that has nothing to do within this time, or as soon as it has a task for it.
pub const LONGEST_HOLD: Duration = Duration::from_secs(10);

/// One attempt at one Scan.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ticket {
    pub scan: String,
    pub uid: String,
    /// The first is 1.
    pub attempt: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Task {
    pub ticket: Ticket,
    pub command: Vec<String>,
    /// Added to the container's own.
    pub env: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Call {
    /// It rises with each call, so that one which arrives late is known to be old.
    pub number: u64,
    /// How many tasks the agent has been given.
    pub served: u32,
    /// The last task, until the agent is told to drop it or to run another.
    pub work: Option<Work>,
    /// The runner could not clean up after a task, and must get no other.
    pub is_spent: bool,
}

impl Call {
    /// Such a call is answered at once.
    pub fn is_busy(&self) -> bool {
        self.work.as_ref().is_some_and(|work| work.ending.is_none())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Work {
    pub ticket: Ticket,
    /// What the leader has not heard yet. With an ending, all that is kept.
    pub output: Output,
    pub ending: Option<Ending>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Ending {
    /// The scanner succeeded, and its report is stored.
    Uploaded,
    /// With this code, which is not 0.
    Exited(i32),
    OutOfMemory,
    NotStarted(String),
    NoResultFile(String),
    UploadFailed(String),
    /// As the leader asked.
    Stopped,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Order {
    /// The leader has this many bytes of the task's output.
    CarryOn {
        heard: u64,
    },
    /// Stop the task if it runs, and otherwise forget it.
    Drop,
    Run(Task),
}
