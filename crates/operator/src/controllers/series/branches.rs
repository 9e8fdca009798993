//! A follow-up that no longer runs has its findings fixed when the finding that started it is, as when a port closes.

use std::collections::BTreeSet;
use std::io::Write;

use scanmill_api::{ScanSeries, SeriesRun};
use scanmill_plan::lifecycle::CascadeEnd;
use scanmill_plan::series::{Visit, may_be_abandoned};
use scanmill_runtime::ObjectKey;
use scanmill_steps::series;
use scanmill_transfer::Spool;

use super::Series;
use crate::controllers::metering::metered;
use crate::controllers::room::Room;
use crate::error::Result;

impl Series {
    /// Enters a run without findings in each such branch of `parent`. The result is false while that must wait.
    pub(super) async fn close_branches(&self, room: &mut Room<'_>, parent: &ScanSeries) -> Result<bool> {
        let (namespace, mut branches) = (parent.namespace_name(), self.by_parent.get(parent.name()));
        branches.retain(|it| it.namespace_name() == namespace && may_be_abandoned(&it.spec, &parent.spec));
        let Some(last) = parent.spec.last_run.as_ref().filter(|_| !branches.is_empty()) else {
            return Ok(true);
        };
        if self.may_start_more(&ObjectKey::new(namespace, &*last.scan)) {
            return Ok(false);
        }
        let cause = |it: &ScanSeries| it.spec.branch.clone().unwrap_or_default().cause;
        room.transfer().await?;
        let Some(open) = self.open_among(room, parent, branches.iter().map(|it| cause(it)).collect()).await?
        else {
            return Ok(true);
        };
        for branch in branches.iter().filter(|branch| !open.contains(&cause(branch))) {
            let mut nothing = Spool::new();
            nothing.write_all(b"[]")?;
            let visit = Visit::in_place_of(branch, SeriesRun::clone(last));
            self.enter(room, namespace, &visit, &mut Some(nothing)).await?.ok();
        }
        Ok(true)
    }

    /// Another finding may yet start the same follow-up, for as long as the Scan's cascade runs.
    fn may_start_more(&self, scan: &ObjectKey) -> bool {
        let families = &self.shared.caches.families;
        families.root(scan).is_some_and(|root| {
            let key = ObjectKey::new(scan.namespace.clone(), root.name());
            !root.state().is_finished() || !matches!(families.cascade_end(&key), CascadeEnd::At(_))
        })
    }

    /// `None` if the record cannot be read.
    async fn open_among(
        &self,
        room: &Room<'_>,
        series: &ScanSeries,
        wanted: BTreeSet<String>,
    ) -> Result<Option<BTreeSet<String>>> {
        let bytes = self.record_bytes(series);
        let _spool = room.records(bytes).await?;
        let Ok(Some((_, record))) = self.download(series).await? else { return Ok(None) };
        let thread = room.thread_for(bytes).await?;
        let open = metered(&thread, self.allowance(room, bytes), move |meter| {
            series::open_among(record, &wanted, meter)
        });
        Ok(open.await?.flatten().ok())
    }
}
