//! What ties a Scan to its files: the note of their home at its start, and their digests and its record at its
//! end. A Scan that comes from a backup goes by them, and runs nothing.

use std::ops::ControlFlow::{Break, Continue};

use jiff::SignedDuration;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::ResourceExt;
use scanmill_api::{ScanCondition, ScanStatus, labels};
use serde_json::json;

use super::{Action, Ask, Fact, Marks, Pass, Step, World, recall};
use crate::finalizer::has_finalizer;
use crate::home::{Home, Origin, Place, Record, lost_owner};
use crate::job::File;
use crate::notice::Notice;
use crate::time::after;

/// Storage may be restored after the Scans are.
const LOOK_FOR_RECORD: SignedDuration = SignedDuration::from_mins(1);
/// How far apart the objects of one backup may come back.
const RESTORE_TIME: SignedDuration = SignedDuration::from_mins(5);

/// What a pass does about a Scan, once its origin is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Standing {
    Own,
    Restored,
    /// It came back finished, and its files have not.
    Bereft,
    /// What it carries is another Scan's, or that of one that never finished.
    Stale,
}

impl Pass {
    /// The Scan's files. `None` if its status tells of files that are not known to be its own.
    pub fn place(&self) -> Option<Place<'_>> {
        match (Origin::of(&self.scan), &self.answers.record) {
            (Origin::Own, _) => Some(Place::own(&self.scan)),
            (Origin::Claimed(home), Some(Some(record))) => Place::restored(&self.scan, &home, record),
            _ => None,
        }
    }

    pub(super) fn standing(&self) -> Step<Standing> {
        Continue(match Origin::of(&self.scan) {
            Origin::Own => Standing::Own,
            Origin::Claimed(home) if self.answers.record.is_none() => {
                return Break(Action::Recall(Ask::new(home, |_, record| Fact::Record(record))));
            }
            Origin::Claimed(_) if self.place().is_some() => Standing::Restored,
            Origin::Claimed(_) if self.scan.state().is_finished() && Home::noted(&self.scan).is_some() => {
                Standing::Bereft
            }
            Origin::Claimed(_) | Origin::Copied => Standing::Stale,
        })
    }

    pub(super) fn restore(&mut self, world: &World) -> Step {
        if let Some(status) = self.recorded_status().filter(|_| !self.scan.state().is_finished()) {
            *self.status() = status;
        }
        // With the UID, so that it changes at each restore. The links are signed anew when it does.
        let message = format!("Its UID is now {}", self.scan.uid_str());
        self.set(ScanCondition::Restored, true, "RecordFound", &message, world);
        self.cancel_hooks();
        self.save()?;
        self.mark(Marks {
            finalizers: self.missing_finalizer(),
            owners: self.regained_owner(world),
            home: None,
        })
    }

    fn regained_owner(&self, world: &World) -> Option<Vec<OwnerReference>> {
        let namesake = world.kin.namesake(&lost_owner(&self.scan)?)?;
        Some(vec![namesake]).filter(|it| it != self.scan.owner_references())
    }

    /// Until then, its owner or its follow-ups may be yet to come.
    pub(super) fn is_restore_over(&mut self, world: &World) -> bool {
        let created = self.scan.creation_timestamp();
        created.is_none_or(|created| self.is_due(after(created.0, RESTORE_TIME), world))
    }

    pub(super) fn recorded_status(&self) -> Option<ScanStatus> {
        self.answers.record.as_ref()?.as_deref().map(|record: &Record| record.status.clone())
    }

    pub(super) fn await_files(&mut self, world: &World) {
        self.wake_at(world.now + LOOK_FOR_RECORD);
    }

    /// The status goes first: while the annotation is there, the next pass knows that it is stale too.
    pub(super) fn start_afresh(&mut self, world: &World) -> Step {
        let owners = self.regained_owner(world);
        let is_orphan = lost_owner(&self.scan).is_some_and(|owner| world.kin.namesake(&owner).is_none());
        if is_orphan && !self.is_restore_over(world) {
            return Continue(());
        }
        *self.status() = ScanStatus::default();
        self.save()?;
        if Home::own(&self.scan).is_some() || !self.scan.annotations().contains_key(labels::FILES) {
            return Continue(());
        }
        if matches!(Origin::of(&self.scan), Origin::Claimed(_)) {
            let cause = "Storage has no record that this Scan finished, so it runs again";
            self.once(super::Effect::Warn(Notice::warning("NotRestored", cause)))?;
        }
        self.mark(Marks { home: Some(None), owners, finalizers: None })
    }

    /// One write, which comes before the Scan has any file.
    pub(super) fn claim_files(&self, world: &World) -> Step {
        let note = || Some(json!(Home::new(&self.scan, &world.limits.key_fields)).to_string());
        let home = Home::own(&self.scan).is_none().then(note);
        self.mark(Marks { finalizers: self.missing_finalizer(), home, owners: None })
    }

    /// For a Scan that another operator or release started, or whose annotation was taken off.
    pub(super) fn claim_earlier_files(&mut self, world: &World) -> Step {
        if self.has_claimed_files() && Home::own(&self.scan).is_none() {
            if self.scan.state().is_finished() {
                self.store(File::Record)?;
            }
            self.claim_files(world)?;
        }
        Continue(())
    }

    /// Comes before the status that ends a Scan.
    pub(super) fn seal(&mut self) -> Step {
        let is_ending =
            self.scan.state().is_finished() && !self.saved.state.unwrap_or_default().is_finished();
        if !is_ending
            || self.excess.is_some()
            || !self.has_claimed_files()
            || Origin::of(&self.scan) != Origin::Own
        {
            return Continue(());
        }
        if self.has_report() {
            self.status().raw_result_digest = self.digest(File::Report)?;
        }
        if self.scan.has_findings() {
            self.status().finding_digest = self.digest(File::Findings)?;
        }
        self.store(File::Record)
    }

    pub(super) fn has_report(&self) -> bool {
        let has_failed = |stage| {
            self.scan
                .status
                .as_ref()
                .and_then(|it| it.condition(stage))
                .is_some_and(|it| it.status == "False")
        };
        !has_failed(ScanCondition::Started) && !has_failed(ScanCondition::Scanned)
    }

    fn has_claimed_files(&self) -> bool {
        has_finalizer(&self.scan.metadata) && !File::Report.name(&self.scan).is_empty()
    }

    fn digest(&self, file: File) -> Step<Option<String>> {
        recall(&self.answers.digests, &file)
            .map_or(Break(Action::Digest(Ask::new(file, Fact::Digest))), Continue)
    }

    fn missing_finalizer(&self) -> Option<Vec<String>> {
        let others = self.scan.finalizers().iter().cloned();
        (!has_finalizer(&self.scan.metadata)).then(|| others.chain([labels::FINALIZER.into()]).collect())
    }
}
