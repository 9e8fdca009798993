//! Whether a run was right: no Scan lost, stuck or run twice, and each with its own findings.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::{Result, ensure};
use futures::{StreamExt, stream};
use serde::Deserialize;
use serde_json::Value;

use crate::ledger::{Book, Entry, Mark};
use crate::manifests::{HOOK_VALUE, hook_attributes};
use crate::nmap::Target;
use crate::scenario::Load;
use crate::storage::Storage;

const DOWNLOADS_AT_ONCE: usize = 8;

/// Whether the run has yet to wait for this Scan.
pub fn is_awaited(entry: &Entry, load: &Load) -> bool {
    let is_held = load.hold_seconds.is_some() && entry.at(Mark::Running).is_some();
    entry.group.is_some_and(|group| !load.groups[group].background)
        && entry.at(Mark::Ended).is_none()
        && !is_held
}

pub async fn faults(book: &Book, load: &Load, storage: &Storage) -> Vec<String> {
    let mut faults = faults_in_ledger(book, load);
    let wrong_findings = async |entry: &Entry| {
        let checked = async {
            let (count, wanted) = (entry.status.findings.count, entry.target.findings());
            ensure!(count == wanted, "its status counts {count} findings, not {wanted}");
            check_findings(&storage.get(&entry.status.finding_download_link).await?, &entry.target, load)
        };
        checked.await.err().map(|error| format!("{}: {error:#}", entry.target.host))
    };
    let done = book.scans().filter(|entry| entry.status.state == "Done");
    let wrong: Vec<_> =
        stream::iter(done).map(wrong_findings).buffer_unordered(DOWNLOADS_AT_ONCE).collect().await;
    faults.extend(wrong.into_iter().flatten());
    faults
}

fn faults_in_ledger(book: &Book, load: &Load) -> Vec<String> {
    let mut faults = book.faults.clone();
    for entry in book.scans() {
        let (host, status) = (&entry.target.host, &entry.status);
        if entry.at(Mark::Created).is_none() && is_awaited(entry, load) {
            faults.push(format!("{host}: it is lost"));
        } else if is_awaited(entry, load) {
            faults.push(format!("{host}: it is stuck in state {:?}", status.state));
        } else if status.state == "Errored" {
            faults.push(format!("{host}: it failed: {}", status.error_description));
        } else if entry.at(Mark::Ended).is_some() && entry.at(Mark::Uploaded).is_none() {
            faults.push(format!("{host}: it ended before its scanner did"));
        }
    }
    let hosts: HashMap<_, _> = book.scans().map(|entry| (&entry.uid, &entry.target.host)).collect();
    let mut once = |what: &str, jobs: Vec<&(String, String)>| {
        let mut seen = HashSet::new();
        for (owner, role) in jobs.into_iter().filter(|job| !seen.insert(*job)) {
            faults.push(format!("{}: it has a second {role} {what}", hosts.get(owner).unwrap_or(&owner)));
        }
    };
    once("Job", book.jobs.values().collect());
    once("pod", book.pods.values().filter_map(|job| book.jobs.get(job)).collect());
    faults
}

fn check_findings(file: &[u8], target: &Target, load: &Load) -> Result<()> {
    #[derive(Deserialize)]
    struct Finding {
        attributes: Value,
    }
    let findings: Vec<Finding> = serde_json::from_slice(file)?;
    let ports: BTreeSet<_> =
        findings.iter().filter_map(|finding| finding.attributes["port"].as_u64()).collect();
    ensure!(
        findings.len() == target.findings(),
        "it has {} findings, not {}",
        findings.len(),
        target.findings()
    );
    ensure!(ports.into_iter().eq(1..=target.ports.into()), "its findings have other ports than its report");
    for Finding { attributes } in &findings {
        ensure!(attributes["hostname"] == target.host, "it has a finding about {}", attributes["hostname"]);
        for hook in hook_attributes(load) {
            ensure!(attributes[&hook] == HOOK_VALUE, "a finding lacks the change of {hook}");
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::scenario::Scenario;

    fn target(host: &str) -> Target {
        Target { host: host.into(), ports: 1 }
    }

    #[test]
    fn scans_that_are_lost_stuck_failed_or_run_twice_are_faults() {
        let mut book = Book::default();
        for (host, state, marks) in [
            ("fine", "Done", &[Mark::Created, Mark::Uploaded, Mark::Ended][..]),
            ("hasty", "Done", &[Mark::Created, Mark::Ended]),
            ("lost", "", &[]),
            ("sad", "Errored", &[Mark::Created, Mark::Ended]),
            ("stuck", "Scanning", &[Mark::Created]),
        ] {
            let mut entry = Entry::new(target(host), Some(0));
            (entry.uid, entry.status.state) = (format!("uid-{host}"), state.into());
            for mark in marks {
                entry.note(*mark, 1.0);
            }
            book.entries.insert(host.into(), entry);
        }
        for (job, owner) in [("a", "uid-fine"), ("b", "uid-stuck"), ("c", "uid-stuck"), ("d", "uid-sad")] {
            book.jobs.insert(job.into(), (owner.into(), "scanner".into()));
        }
        book.pods.extend([("1", "a"), ("2", "d"), ("3", "d")].map(|(pod, job)| (pod.into(), job.into())));

        let mut faults = faults_in_ledger(&book, &Scenario::read("burst").unwrap().load);
        faults.sort();
        let expected = [
            "hasty: it ended before its scanner did",
            "lost: it is lost",
            "sad: it failed: ",
            "sad: it has a second scanner pod",
            "stuck: it has a second scanner Job",
            "stuck: it is stuck in state \"Scanning\"",
        ];
        assert_eq!(faults, expected);
    }

    #[test]
    fn findings_must_be_complete_the_scans_own_and_changed_by_every_hook() {
        let file = json!([
            {"attributes": {"hostname": "a", "hook1": HOOK_VALUE}},
            {"attributes": {"hostname": "a", "hook1": HOOK_VALUE, "port": 1}},
        ]);
        let check = |target: Target, hooks| {
            let load = Load { hooks, ..Load::default() };
            check_findings(file.to_string().as_bytes(), &target, &load).map_err(|error| error.to_string())
        };
        assert_eq!(check(target("a"), 1), Ok(()));
        assert_eq!(check(target("b"), 1), Err("it has a finding about \"a\"".into()));
        assert_eq!(check(target("a"), 2), Err("a finding lacks the change of hook2".into()));
        assert_eq!(check(Target { ports: 2, ..target("a") }, 1), Err("it has 2 findings, not 3".into()));
    }
}
