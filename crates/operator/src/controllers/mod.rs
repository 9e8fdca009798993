//! The reconcilers. Each asks `plan` what to do about one key of the queue, and does it.

pub mod discovery;
pub mod pool;
pub mod runners;
pub mod scan;
pub mod schedule;

use std::sync::Arc;

use kube::Client;
use scanmill_runtime::events::Events;
use scanmill_runtime::queue::Queue;

use crate::cache::Caches;
use crate::task::Task;

/// What every controller uses.
#[derive(Clone)]
pub struct Shared {
    /// It refuses to write unless this replica leads.
    pub client: Client,
    pub caches: Arc<Caches>,
    pub queue: Queue<Task>,
    pub events: Events,
}
