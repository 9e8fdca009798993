//! When the links in a Scan's status are signed again, so that whoever may read the Scan can read its files.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::ResourceExt;
use scanmill_api::{Scan, ScanSeries};

use crate::names;

/// Each new value of this annotation asks for fresh links.
pub const REQUEST: &str = "scanmill.dev/renew-links";
/// The condition that tells of the last renewal: its time, and a digest of the request that it answered.
const LINKED: &str = "Linked";
/// Renewals that are overdue at start-up are spread over this share of the period: an hour of six days.
const SPREAD: i32 = 144;

#[derive(Clone, Copy, Debug)]
pub struct Renewal {
    /// The age at which a finished Scan's links are renewed unasked.
    pub period: SignedDuration,
    /// When the operator started.
    pub started: Timestamp,
}

impl Renewal {
    pub fn due(&self, scan: &Scan) -> Option<Timestamp> {
        let status = scan.status.as_ref().filter(|_| scan.metadata.deletion_timestamp.is_none())?;
        status.raw_result_file.as_ref()?;
        let last = status.conditions.iter().find(|condition| condition.type_ == LINKED);
        if request(scan).is_some_and(|request| last.is_none_or(|last| last.message != request)) {
            return Some(Timestamp::MIN);
        }
        let finished = status.finished_at.as_ref()?.0;
        let signed = last.map_or(finished, |last| last.last_transition_time.0.max(finished));
        let share = u8::from_str_radix(&names::digest(&[scan.uid_str()])[..2], 16).ok()?;
        let turn = self.started.checked_add(self.period / (SPREAD * 256) * i32::from(share)).ok()?;
        // An earlier operator's status does not say where its readers get a fresh link.
        let is_earlier = status.files_uid.is_none() && signed < self.started;
        Some(if is_earlier { turn } else { signed.checked_add(self.period).ok()?.max(turn) })
    }
}

/// The Scan's conditions once its links have been renewed at `now`.
pub fn renewed_conditions(scan: &Scan, now: Timestamp) -> Vec<Condition> {
    let others = scan.status.iter().flat_map(|status| &status.conditions).filter(|it| it.type_ != LINKED);
    let linked = Condition {
        type_: LINKED.into(),
        status: "True".into(),
        reason: "Renewed".into(),
        message: request(scan).unwrap_or_default(),
        last_transition_time: Time(now),
        observed_generation: None,
    };
    others.cloned().chain([linked]).collect()
}

/// Shows that one has read the Scan's status, without giving its link away.
pub fn proof(scan: &Scan) -> Option<String> {
    let link = scan.status.as_ref()?.finding_download_link.as_deref().filter(|link| !link.is_empty())?;
    Some(names::digest(&[link]))
}

/// The same for a ScanSeries.
pub fn proof_of_series(series: &ScanSeries) -> Option<String> {
    let link =
        series.spec.record.as_ref().map(|record| &record.download_link).filter(|link| !link.is_empty())?;
    Some(names::digest(&[link]))
}

fn request(scan: &Scan) -> Option<String> {
    scan.annotations().get(REQUEST).map(|value| format!("request {:.12}", names::digest(&[value])))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const DAY: SignedDuration = SignedDuration::from_hours(24);

    fn day(number: i32) -> Timestamp {
        Timestamp::UNIX_EPOCH + DAY * number
    }

    fn finished(uid: u32) -> Scan {
        let scan = json!({
            "metadata": {"uid": uid.to_string()},
            "spec": {"scanType": "nmap", "parameters": []},
            "status": {"state": "Done", "rawResultFile": "a.xml", "finishedAt": day(1)},
        });
        serde_json::from_value(scan).unwrap()
    }

    fn renew(scan: &mut Scan, now: Timestamp) {
        scan.status.as_mut().unwrap().conditions = renewed_conditions(scan, now);
    }

    #[test]
    fn links_are_renewed_once_a_period_and_once_for_each_request() {
        let (renewal, mut scan) = (Renewal { period: DAY * 6, started: day(0) }, finished(1));
        assert_eq!(renewal.due(&scan), Some(day(7)));
        renew(&mut scan, day(7));
        assert_eq!(renewal.due(&scan), Some(day(13)));
        for request in ["a", "b"] {
            scan.annotations_mut().insert(REQUEST.into(), request.into());
            assert_eq!(renewal.due(&scan), Some(Timestamp::MIN));
            renew(&mut scan, day(8));
            assert_eq!(renewal.due(&scan), Some(day(14)));
        }
    }

    #[test]
    fn the_links_of_an_earlier_operator_are_renewed_within_the_hour() {
        let (renewal, mut scan) = (Renewal { period: DAY * 6, started: day(2) }, finished(1));
        assert!(renewal.due(&scan) < Some(day(2) + DAY / 24));
        scan.status.as_mut().unwrap().files_uid = Some("1".into());
        assert_eq!(renewal.due(&scan), Some(day(7)));
    }

    #[test]
    fn overdue_links_are_spread_over_the_hour_after_a_start() {
        let renewal = Renewal { period: DAY * 6, started: day(100) };
        let mut minutes = [0; 60];
        for uid in 0..6000 {
            let wait = renewal.due(&finished(uid)).unwrap().duration_since(day(100));
            minutes[usize::try_from(wait.as_mins()).unwrap()] += 1;
        }
        assert!(minutes.iter().all(|count| (50..200).contains(count)), "{minutes:?}");
    }
}
