//! Keeps each ScanSeries and its record. A Scan's pass enters its run, and the series' own key does the rest.
//!
//! The record is written first and the ScanSeries is counted from it, so whoever repeats a half-made change finds
//! the run in the record and only counts.

mod branches;
mod entry;
mod upkeep;

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use jiff::{SignedDuration, Timestamp};
use kube::Api;
use kube::api::PostParams;
use parking_lot::Mutex;
use scanmill_api::{ScanSeries, ScheduledScan, SeriesCounts, labels};
use scanmill_plan::exception::Exceptions;
use scanmill_plan::series::{follow_schedule, succeeds};
use scanmill_runtime::ObjectKey;
use scanmill_runtime::cache::Index;
use scanmill_runtime::queue::Priority;
use scanmill_steps::{Allowance, series};
use scanmill_transfer::{Spool, Stored};
use tokio::sync::OwnedMutexGuard;

use super::Shared;
use super::metering::{Overrun, metered};
use super::room::Room;
use crate::api::stale_if_changed;
use crate::api::{is_refusal, is_too_large};
use crate::cache::Screened;
use crate::error::{Error, Result};
use crate::settings::Settings;
use crate::task::Task;

type Lock = tokio::sync::Mutex<()>;

pub struct Series {
    shared: Shared,
    retention: SignedDuration,
    largest_record: u64,
    by_parent: Index<ScanSeries>,
    /// Not every S3 service has conditional writes, so runs of one series take turns here too.
    locks: Mutex<HashMap<ObjectKey, Weak<Lock>>>,
}

impl Series {
    /// Call it before the caches fill.
    pub fn start(shared: Shared, settings: &Settings) -> Arc<Self> {
        let (caches, queue) = (shared.caches.clone(), shared.queue.clone());
        let wake = move |key| queue.add(Task::Series(key), Priority::Start);
        let (wake_itself, budgets) = (wake.clone(), shared.budgets.clone());
        let all = caches.series.clone();
        caches.series.subscribe(move |change| {
            let Some(series) = change.new_value() else {
                return budgets.forget(&Task::Series(change.key.clone()));
            };
            wake_itself(change.key.clone());
            let standing = |it: &ScanSeries| (it.spec.record.is_some(), it.spec.targets.clone());
            if series.spec.discovered_by.is_some()
                && change.old_value().is_none_or(|old| standing(old) != standing(series))
            {
                let is_vacant =
                    |it: &Arc<ScanSeries>| it.spec.vacated_at.is_some() && it.spec.retired_at.is_none();
                let others = all.list_in(&change.key.namespace).into_iter();
                others
                    .filter(|(_, it)| it.as_ref().is_ok_and(is_vacant))
                    .for_each(|(key, _)| wake_itself(key));
            }
        });
        shared.caches.schedules.subscribe(move |change| {
            let about = |schedule: Option<&Arc<ScheduledScan>>| {
                let metadata = &schedule?.metadata;
                let targets = metadata.annotations.as_ref().and_then(|all| all.get(labels::TARGETS));
                metadata.deletion_timestamp.is_none().then(|| targets.cloned())
            };
            if about(change.old_value()) != about(change.new_value()) {
                caches.series_of(&change.key).iter().map(|series| ObjectKey::of(&**series)).for_each(&wake);
            }
        });
        Arc::new(Self {
            by_parent: shared.caches.series.index(|series| Some(&series.spec.branch.as_ref()?.parent)),
            retention: settings.retention(),
            largest_record: settings.budget_sizes().largest_record(),
            locks: Mutex::default(),
            shared,
        })
    }

    /// With its resource version. The cache may lack one that was made just now.
    pub async fn current(&self, key: &ObjectKey) -> Result<Option<ScanSeries>> {
        let Some((Ok(cached), version)) = self.shared.caches.series.get_versioned(key) else {
            return Ok(self.api(&key.namespace).get_opt(&key.name).await?.map(|Screened(series)| series));
        };
        let mut series = ScanSeries::clone(&cached);
        series.metadata.resource_version = Some(version);
        Ok(Some(series))
    }

    pub fn record_bytes(&self, series: &ScanSeries) -> u64 {
        series.spec.record.as_ref().map_or(0, |record| record.bytes.unsigned_abs()).min(self.largest_record)
    }

    /// `Err` says why a record that exists cannot be had.
    pub async fn download(&self, series: &ScanSeries) -> Result<Result<Option<(Stored, Spool)>, String>> {
        let Some(record) = &series.spec.record else { return Ok(Ok(None)) };
        let files = &self.shared.files;
        match files.storage.download(&files.series_key(series, &record.id)?, self.largest_record).await {
            Err(scanmill_transfer::Error::OverLimit { .. }) => Ok(Err(self.too_large())),
            stored => Ok(Ok(stored?)),
        }
    }

    fn too_large(&self) -> String {
        format!("the record takes more than {} bytes; --spool-size raises that", self.largest_record)
    }

    fn allowance(&self, room: &Room<'_>, bytes: u64) -> Allowance {
        Allowance {
            time: Overrun::Fails.time_for(bytes),
            bytes: self.largest_record,
            cancelled: room.cancelled.clone(),
        }
    }

    /// Counts the record under the exceptions in force now. If they take too long, none is honoured.
    async fn count(
        &self,
        room: &Room<'_>,
        namespace: &str,
        record: Spool,
        bytes: u64,
    ) -> Result<Result<(SeriesCounts, Timestamp), String>> {
        let (all, now) = (self.shared.caches.exceptions.seen_from(namespace), Timestamp::now());
        let (digest, allowance) = (Exceptions::digest(&all, now), self.allowance(room, bytes));
        let (thread, again, mut record) = (room.thread_for(bytes).await?, allowance.clone(), record);
        let counted = metered(&thread, allowance, move |meter| {
            match series::count(&mut record, Exceptions::in_force(&all, now), meter)? {
                Err(_) if meter.is_spent() => {
                    series::count(&mut record, Exceptions::default(), &again.start())
                }
                counted => Ok(counted),
            }
        });
        let counted = counted.await?.flatten();
        Ok(counted.map(|(counts, time)| (SeriesCounts { exceptions_digest: digest, ..counts }, time)))
    }

    /// Creates it, or replaces the version that it was read at. `Err` says why that is not allowed.
    async fn write(&self, mut series: ScanSeries) -> Result<Result<(), String>> {
        self.shared.files.link_series(&mut series).await?;
        let (api, params) = (self.api(series.namespace_name()), PostParams::default());
        // An empty entry ends the API server's tracking of fields, which nobody applies.
        series.metadata.managed_fields = Some(vec![<_>::default()]);
        let request = kube::api::Request::new(api.resource_url());
        let body = serde_json::to_vec(&series).map_err(kube::Error::SerdeError)?;
        let request = match series.metadata.resource_version {
            Some(_) => request.replace(series.name(), &params, body),
            None => request.create(&params, body),
        };
        match self.shared.client.request(request.map_err(kube::Error::BuildRequest)?).await {
            Err(kube::Error::Api(status)) if is_refusal(status.code) || is_too_large(&status) => {
                Ok(Err(crate::api::quotable(&status.message)))
            }
            written => {
                stale_if_changed(written).map(|written| self.shared.caches.series.refresh(written)).map(Ok)
            }
        }
    }

    /// Brings the series in step with its schedule.
    fn follow(&self, series: &mut ScanSeries, now: Timestamp) {
        let (schedule, mut spec) = (self.schedule_of(series), series.spec.clone());
        let is_succeeded = || self.neighbours(series).any(|other| succeeds(&other, series));
        follow_schedule(&mut spec, schedule.as_deref(), is_succeeded, now);
        series.spec = spec;
    }

    /// The series of its namespace. They are listed only if the first is asked for, which is rare.
    fn neighbours<'a>(&'a self, series: &'a ScanSeries) -> impl Iterator<Item = Arc<ScanSeries>> + 'a {
        let listed = std::iter::once_with(|| self.shared.caches.series.list_in(series.namespace_name()));
        listed.flatten().filter_map(|(_, other)| other.ok())
    }

    async fn delete_record(&self, series: &ScanSeries) -> Result {
        let Some(record) = &series.spec.record else { return Ok(()) };
        let files = &self.shared.files;
        Ok(files.storage.delete(&files.series_key(series, &record.id)?).await?)
    }

    fn schedule_of(&self, series: &ScanSeries) -> Option<Arc<ScheduledScan>> {
        let key = ObjectKey::new(series.namespace_name(), &*series.spec.title);
        self.shared.caches.schedules.get(&key)?.ok().filter(|_| series.spec.scheduled)
    }

    async fn lock(&self, room: &Room<'_>, key: &ObjectKey) -> Result<OwnedMutexGuard<()>, Error> {
        let lock = {
            let mut locks = self.locks.lock();
            locks.retain(|_, lock| lock.strong_count() > 0);
            let lock = locks.get(key).and_then(Weak::upgrade).unwrap_or_default();
            locks.insert(key.clone(), Arc::downgrade(&lock));
            lock
        };
        room.wait_for(lock.lock_owned()).await
    }

    fn api(&self, namespace: &str) -> Api<Screened<ScanSeries>> {
        Api::namespaced(self.shared.client.clone(), namespace)
    }
}
