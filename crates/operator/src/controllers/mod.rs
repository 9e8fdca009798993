//! The reconcilers. Each asks `plan` what to do about one key of the queue, and does it.

pub mod discovery;
pub mod exception;
mod metering;
mod next;
pub mod pool;
pub mod room;
pub mod runners;
pub mod scan;
pub mod schedule;
pub mod series;

use std::sync::Arc;

use kube::Client;
use scanmill_runtime::events::Events;
use scanmill_runtime::queue::Queue;

use self::room::Budgets;
use crate::cache::Caches;
use crate::files::Files;
use crate::task::Task;

/// What every controller uses.
#[derive(Clone)]
pub struct Shared {
    /// It refuses to write unless this replica leads.
    pub client: Client,
    pub caches: Arc<Caches>,
    pub queue: Queue<Task>,
    pub events: Events,
    pub files: Arc<Files>,
    pub budgets: Arc<Budgets>,
}
