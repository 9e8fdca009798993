//! Enters one run in its series.

use std::io::{Seek, SeekFrom};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use scanmill_api::{ScanSeries, SeriesRecord};
use scanmill_findings::series::Run;
use scanmill_plan::series::{Visit, follow_schedule, predecessor};
use scanmill_runtime::ObjectKey;
use scanmill_steps::series;
use scanmill_transfer::Spool;

use super::Series;
use crate::controllers::metering::metered;
use crate::controllers::room::Room;
use crate::error::{Error, Result};

impl Series {
    /// The room must hold a transfer. `Err` says why the ScanSeries cannot be written.
    pub async fn enter(
        &self,
        room: &Room<'_>,
        namespace: &str,
        visit: &Visit,
        findings: &mut Option<Spool>,
    ) -> Result<Result<(), String>> {
        let key = ObjectKey::new(namespace, &*visit.membership.name);
        let _turn = self.lock(room, &key).await?;
        let stored = self.current(&key).await?;
        if stored.as_ref().is_some_and(|series| series.metadata.deletion_timestamp.is_some()) {
            return Ok(Err("its ScanSeries is being deleted".into()));
        }
        let mut series = visit.enter(namespace, stored);
        let schedule = self.schedule_of(&series);
        follow_schedule(&mut series.spec, schedule.as_deref(), Timestamp::now());
        let schedule_uid = schedule.and_then(|schedule| schedule.metadata.uid.clone());
        if findings.is_some()
            && let Err(cause) = self.join(room, &mut series, schedule_uid, visit, findings).await?
            && let Some(run) = series.spec.last_run.as_mut().filter(|last| **last == visit.run)
        {
            run.failure = Some(format!("It cannot be recorded: {cause}"));
        }
        self.write(series).await
    }

    /// Stores the record with the run in it, and counts it. `Err` says what is wrong with either file.
    async fn join(
        &self,
        room: &Room<'_>,
        series: &mut ScanSeries,
        schedule_uid: Option<String>,
        visit: &Visit,
        at_hand: &mut Option<Spool>,
    ) -> Result<Result<(), String>> {
        let forebear = self.predecessor_of(series, schedule_uid.as_deref());
        // With this id a repeat finds the file that it stored before the ScanSeries named it.
        let record = series.spec.record.get_or_insert_with(|| unwritten(&visit.uid));
        let id = record.id.clone();
        let findings_bytes = at_hand.as_mut().map_or(Ok(0), |findings| findings.seek(SeekFrom::End(0)))?;
        let bytes = self.record_bytes(forebear.as_ref().unwrap_or(series)) + findings_bytes;
        let _spool = room.records(2 * bytes).await?;
        let joined = async {
            let (version, mut record) = match self.download(series).await? {
                Ok(own) => own.map(|(stored, record)| (stored.version, record)).unzip(),
                Err(cause) => return Ok(Err(cause)),
            };
            if let Some(forebear) = &forebear
                && let Ok(Some((_, inherited))) = self.download(forebear).await?
            {
                record = Some(inherited);
            }
            let (run, mut findings) = (self.run_of(visit), at_hand.take().ok_or(Error::Stale)?);
            let thread = room.thread_for(bytes).await?;
            let joined = metered(&thread, self.allowance(room, bytes), move |meter| {
                let joined = series::join(record.as_mut(), &mut findings, &run, meter)?;
                Ok((joined, record, findings))
            });
            let (joined, old, findings) = match joined.await? {
                Ok(done) => done,
                Err(panic) => return Ok(Err(panic)),
            };
            *at_hand = Some(findings);
            drop(thread);
            if let Ok(Some(joined)) = &joined {
                let (files, body) = (&self.shared.files, joined.body()?);
                let is_stored =
                    files.storage.replace(&files.series_key(series, &id)?, body, version.as_deref()).await?;
                is_stored.then_some(()).ok_or(Error::Stale)?;
            }
            let mut record = match joined {
                Ok(joined) => joined.or(old).ok_or(Error::Stale)?,
                Err(cause) => return Ok(Err(cause)),
            };
            let bytes = record.seek(SeekFrom::End(0))?;
            Ok::<_, Error>(
                self.count(room, series.namespace_name(), record, bytes).await?.map(|it| (it, bytes)),
            )
        };
        Ok(match joined.await? {
            Ok(((counts, time), bytes)) => {
                let (bytes, result_at) = (bytes.cast_signed(), Time(time));
                series.spec.record = Some(SeriesRecord { bytes, result_at, schedule_uid, ..unwritten(&id) });
                series.spec.counts = counts;
                Ok(())
            }
            Err(cause) => {
                series.spec.record.take_if(|record| record.bytes == 0);
                Err(cause)
            }
        })
    }

    fn predecessor_of(&self, series: &ScanSeries, schedule_uid: Option<&str>) -> Option<ScanSeries> {
        // Most runs have none, and must not pay for a look at every series.
        let others =
            std::iter::once(()).flat_map(|()| self.shared.caches.series.list_in(series.namespace_name()));
        predecessor(series, schedule_uid, others.filter_map(|(_, other)| other.ok()))
            .map(|it| ScanSeries::clone(&it))
    }

    fn run_of(&self, visit: &Visit) -> Run {
        Run {
            uid: visit.uid.clone(),
            time: visit.run.at.0,
            is_whole: visit.run.is_whole(),
            forgets_before: Timestamp::now().checked_sub(self.retention).unwrap_or(Timestamp::MIN),
        }
    }
}

fn unwritten(id: &str) -> SeriesRecord {
    let never = Time(Timestamp::UNIX_EPOCH);
    SeriesRecord {
        id: id.into(),
        bytes: 0,
        result_at: never.clone(),
        schedule_uid: None,
        download_link: String::new(),
        signed_at: never,
        link_renewal_url: None,
    }
}
