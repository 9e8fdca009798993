//! The series reconciler: follows the schedule and the exceptions, renews the link, and ends what is over.

use std::time::Duration;

use jiff::Timestamp;
use kube::api::{DeleteParams, Preconditions};
use scanmill_api::ScanSeries;
use scanmill_plan::exception::Exceptions;
use scanmill_plan::finalizer::other_finalizers;
use scanmill_plan::series::{expiry, trunk_of_schedule};
use scanmill_runtime::ObjectKey;
use scanmill_runtime::shutdown::CancellationToken;
use scanmill_runtime::workers::{Next, Turn};

use super::Series;
use crate::api::{self, stale_if_changed};
use crate::controllers::next::{next_at, settled};
use crate::controllers::room::Room;
use crate::error::Result;
use crate::task::Task;

/// Between two looks at a cascade that may leave branches behind.
const WHILE_CASCADING: Duration = Duration::from_secs(2);
const AFTER_REFUSAL: Duration = Duration::from_mins(1);

impl Series {
    pub async fn reconcile(&self, key: &ObjectKey, turn: &Turn) -> Result<Next> {
        let mut room = self.shared.budgets.room_of(Task::Series(key.clone()), turn, CancellationToken::new());
        let Some(Ok(cached)) = self.shared.caches.series.get(key) else { return Ok(Next::Done) };
        let now = Timestamp::now();
        let outcome = async {
            if self.due(&cached, now).is_some_and(|due| due <= now) {
                room.transfer().await?;
                if Box::pin(self.tend(&room, key)).await?.is_err() {
                    return Ok(Next::After(AFTER_REFUSAL));
                }
                // Its own write wakes it.
                return Ok(Next::After(WHILE_CASCADING));
            }
            if !Box::pin(self.close_branches(&mut room, &cached)).await? {
                return Ok(Next::After(WHILE_CASCADING));
            }
            Ok(next_at(self.due(&cached, now), now))
        };
        settled(outcome.await)
    }

    /// When the series must next be written or deleted. It reads nothing but the caches.
    fn due(&self, series: &ScanSeries, now: Timestamp) -> Option<Timestamp> {
        if series.metadata.deletion_timestamp.is_some() {
            return other_finalizers(&series.metadata).map(|_| now);
        }
        let mut followed = series.clone();
        self.follow(&mut followed, now);
        if followed != *series || self.is_miscounted(series, now) {
            return Some(now);
        }
        let period = self.shared.files.renewal.period;
        let renewal =
            series.spec.record.as_ref().and_then(|record| record.signed_at.0.checked_add(period).ok());
        renewal.into_iter().chain(self.expiry(series)).min()
    }

    fn expiry(&self, series: &ScanSeries) -> Option<Timestamp> {
        let trunk = series.spec.branch.as_ref().and_then(|_| {
            let name = trunk_of_schedule(&series.spec.title);
            self.shared.caches.series.get(&ObjectKey::new(series.namespace_name(), name))?.ok()
        });
        expiry(&series.spec, trunk.as_ref().and_then(|trunk| trunk.spec.last_run.as_ref()), self.retention)
    }

    fn is_miscounted(&self, series: &ScanSeries, now: Timestamp) -> bool {
        let digest =
            || Exceptions::digest(&self.shared.caches.exceptions.seen_from(series.namespace_name()), now);
        let counts = &series.spec.counts;
        series.spec.retired_at.is_none()
            && counts.open + counts.excepted > 0
            && counts.exceptions_digest != digest()
    }

    /// `Err` says why the ScanSeries cannot be written.
    async fn tend(&self, room: &Room<'_>, key: &ObjectKey) -> Result<Result<(), String>> {
        let _turn = self.lock(room, key).await?;
        let (Some(mut series), now) = (self.current(key).await?, Timestamp::now()) else { return Ok(Ok(())) };
        if series.metadata.deletion_timestamp.is_some() {
            self.delete_record(&series).await?;
            series.spec.record = None;
            series.metadata.finalizers = other_finalizers(&series.metadata).or(series.metadata.finalizers);
            return self.write(series).await;
        }
        self.follow(&mut series, now);
        if self.expiry(&series).is_some_and(|expiry| expiry <= now) {
            let unchanged = Preconditions {
                uid: series.metadata.uid,
                resource_version: series.metadata.resource_version,
            };
            let (client, params) = (&self.shared.client, DeleteParams::background().preconditions(unchanged));
            let deleted =
                api::request_deletion::<ScanSeries>(client, &key.namespace, &key.name, &params).await;
            return stale_if_changed(deleted).map(Ok);
        }
        if self.is_miscounted(&series, now) {
            self.recount(room, &mut series, now).await?;
        }
        self.write(series).await
    }

    /// A record that cannot be read keeps its counts. Whoever asks for its findings is told why.
    async fn recount(&self, room: &Room<'_>, series: &mut ScanSeries, now: Timestamp) -> Result {
        let (namespace, bytes) = (series.namespace_name().to_owned(), self.record_bytes(series));
        let _spool = room.records(bytes).await?;
        series.spec.counts.exceptions_digest =
            Exceptions::digest(&self.shared.caches.exceptions.seen_from(&namespace), now);
        if let Ok(Some((_, record))) = self.download(series).await?
            && let Ok((counts, _)) = self.count(room, &namespace, record, bytes).await?
        {
            series.spec.counts = counts;
        }
        Ok(())
    }
}
