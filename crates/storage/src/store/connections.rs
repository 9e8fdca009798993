//! The open connections: never more than the budget allows, and never held by laggards while others wait.

use std::{collections::HashMap, sync::Arc, time::Duration};

use tokio::{
    task::{AbortHandle, Id, JoinError, JoinSet},
    time::timeout,
};

use super::lag::Lag;

/// A client that lags less keeps its place, so a burst of healthy transfers takes turns and loses none.
const TOLERATED_LAG: Duration = Duration::from_secs(2);

pub(super) struct Connections {
    limit: usize,
    tasks: JoinSet<()>,
    open: HashMap<Id, (AbortHandle, Arc<Lag>)>,
}

impl Connections {
    pub fn new(limit: usize) -> Self {
        Self { limit, tasks: JoinSet::new(), open: HashMap::new() }
    }

    pub fn count(&self) -> usize {
        self.open.len()
    }

    /// Returns once there is room for one more. If none ends by itself, the one that lags most is closed.
    pub async fn make_room(&mut self) {
        while let Some(ended) = self.tasks.try_join_next_with_id() {
            self.forget(ended);
        }
        while self.count() >= self.limit {
            let lags = self.open.values().map(|(task, lag)| (task, lag.elapsed()));
            let Some((slowest, lag)) = lags.max_by_key(|(_, lag)| *lag) else { return };
            if let Some(patience) = TOLERATED_LAG.checked_sub(lag) {
                // Either way there is something new to look at.
                let _ = timeout(patience, self.one_ends()).await;
            } else {
                tracing::warn!(
                    ?lag,
                    "closing the slowest connection, as SCANMILL_STORE_MEMORY_LIMIT allows no more"
                );
                slowest.abort();
                self.one_ends().await;
            }
        }
    }

    pub fn spawn(&mut self, lag: Arc<Lag>, connection: impl Future<Output = ()> + Send + 'static) {
        let task = self.tasks.spawn(connection);
        self.open.insert(task.id(), (task, lag));
    }

    pub async fn all_end(&mut self) {
        while self.count() > 0 {
            self.one_ends().await;
        }
    }

    async fn one_ends(&mut self) {
        if let Some(ended) = self.tasks.join_next_with_id().await {
            self.forget(ended);
        }
    }

    fn forget(&mut self, ended: Result<(Id, ()), JoinError>) {
        self.open.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
    }
}
