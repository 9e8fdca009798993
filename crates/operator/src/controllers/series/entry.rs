//! Enters one run in its series.

use std::io::{Seek, SeekFrom};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use scanmill_api::{ScanSeries, SeriesRecord};
use scanmill_findings::series::Run;
use scanmill_plan::series::{Visit, predecessor};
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
        let is_new = stored.is_none();
        let mut series = visit.enter(namespace, stored);
        self.follow(&mut series, Timestamp::now());
        if findings.is_some()
            && let Err(cause) = self.join(room, &mut series, visit, findings).await?
            && let Some(run) = series.spec.last_run.as_mut().filter(|last| visit.is(last))
        {
            run.failure = Some(format!("It cannot be recorded: {cause}"));
        }
        let written = self.write(series.clone()).await?;
        // Nothing would ever name the file.
        if is_new && written.is_err() {
            self.delete_record(&series).await?;
        }
        Ok(written)
    }

    pub async fn leave_untold(&self, room: &Room<'_>, namespace: &str, visit: &Visit) -> Result {
        let key = ObjectKey::new(namespace, &*visit.membership.name);
        let _turn = self.lock(room, &key).await?;
        let Some(mut series) = self.current(&key).await? else { return Ok(()) };
        visit.leave_untold(&mut series.spec);
        self.write(series).await.map(drop)
    }

    /// Stores the record with the run in it, and counts it. `Err` says what is wrong with either file.
    async fn join(
        &self,
        room: &Room<'_>,
        series: &mut ScanSeries,
        visit: &Visit,
        findings: &mut Option<Spool>,
    ) -> Result<Result<(), String>> {
        let schedule_uid = self.schedule_of(series).and_then(|schedule| schedule.metadata.uid.clone());
        let forebear = predecessor(series, schedule_uid.as_deref(), self.neighbours(series));
        // With this id a repeat finds the file that it stored before the ScanSeries named it.
        let mut joined = series.clone();
        let id = joined.spec.record.get_or_insert_with(|| unwritten(&visit.uid)).id.clone();
        let findings_bytes = findings.as_mut().map_or(Ok(0), |findings| findings.seek(SeekFrom::End(0)))?;
        let bytes = self.record_bytes(forebear.as_deref().unwrap_or(series)) + findings_bytes;
        let _spool = room.records(2 * bytes).await?;

        let (version, mut record) = match self.download(&joined).await? {
            Ok(own) => own.map(|(stored, record)| (stored.version, record)).unzip(),
            Err(cause) => return Ok(Err(cause)),
        };
        let mut run = self.run_of(visit);
        if let Some(forebear) = &forebear
            && let Ok(Some((_, inherited))) = self.download(forebear).await?
        {
            // Both images may have been scanned at once, and this run must still count as the later.
            run.time = forebear.spec.record.iter().map(|it| it.result_at.0).fold(run.time, Ord::max);
            record = Some(inherited);
        }
        let (mut record, is_changed) = match self.work(room, record, findings, run, bytes).await? {
            Ok(joined) => joined,
            Err(cause) => return Ok(Err(cause)),
        };
        if is_changed {
            let (storage, key) = (&self.shared.files.storage, self.shared.files.series_key(series, &id)?);
            storage
                .replace(&key, record.body()?, version.as_deref())
                .await?
                .then_some(())
                .ok_or(Error::Stale)?;
        }
        let bytes = record.seek(SeekFrom::End(0))?;
        Ok(self.count(room, series.namespace_name(), record, bytes).await?.map(|(counts, time)| {
            let (bytes, result_at) = (bytes.cast_signed(), Time(time));
            series.spec.record = Some(SeriesRecord { bytes, result_at, schedule_uid, ..unwritten(&id) });
            series.spec.counts = counts;
        }))
    }

    /// The record with the run in it, and whether that is another than it was. The findings stay at hand.
    async fn work(
        &self,
        room: &Room<'_>,
        mut record: Option<Spool>,
        at_hand: &mut Option<Spool>,
        run: Run,
        bytes: u64,
    ) -> Result<Result<(Spool, bool), String>> {
        let (thread, mut findings) = (room.thread_for(bytes).await?, at_hand.take().ok_or(Error::Stale)?);
        let outcome = metered(&thread, self.allowance(room, bytes), move |meter| {
            let joined = series::join(record.as_mut(), &mut findings, &run, meter)?;
            Ok((
                joined.map(|new| new.map_or((record.unwrap_or_default(), false), |new| (new, true))),
                findings,
            ))
        });
        Ok(outcome.await?.and_then(|(joined, findings)| {
            *at_hand = Some(findings);
            joined
        }))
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
