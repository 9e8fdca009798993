//! Learns how the scanner ended. SIGTERM does not say: it also comes after a failure, a deletion or an eviction.

use std::time::Duration;

use scanmill_transfer::Backoff;
use tokio::time::{Instant, sleep};

use crate::{
    pod::{ContainerStatus, Pod, Unread},
    report::{Failure, Report},
};

/// How far the pod's status may lag behind the signal.
const LAG_LIMIT: Duration = Duration::from_mins(2);
const RETRY: Backoff = Backoff { first: Duration::from_millis(20), limit: Duration::from_secs(3) };

#[derive(Debug, PartialEq, Eq)]
enum Verdict {
    Succeeded,
    NotYet,
    Never(Failure),
}

pub async fn confirm_success(
    read_pod: impl AsyncFn() -> Result<Pod, Unread>,
    container: &str,
    report: &Report<'_>,
) -> Result<(), Failure> {
    let lagging =
        || Failure::ScannerUnknown(format!("the pod's status shows no end of container {container}"));
    report.in_case_of_kill(&lagging());
    let mut failures = 0;
    // Counted from the first of an unbroken run of answers: the kubelet cannot report during an outage either.
    let mut lagging_since = None;
    loop {
        match read_pod().await.map(|pod| judge(&pod, container)) {
            Ok(Verdict::Succeeded) => return Ok(()),
            Ok(Verdict::Never(failure)) => return Err(failure),
            Ok(Verdict::NotYet) if lagging_since.get_or_insert_with(Instant::now).elapsed() >= LAG_LIMIT => {
                return Err(lagging());
            }
            Ok(Verdict::NotYet) => report.in_case_of_kill(&lagging()),
            Err(Unread::Gone) => return Err(Failure::ScannerFailed("the pod was deleted".into())),
            Err(Unread::Final(cause)) => return Err(Failure::ScannerUnknown(cause)),
            Err(Unread::Passing(cause)) => {
                lagging_since = None;
                report.so_far(&Failure::ScannerUnknown(cause));
            }
        }
        failures += 1;
        sleep(RETRY.delay(failures)).await;
    }
}

fn judge(pod: &Pod, container: &str) -> Verdict {
    let Pod { metadata, spec, status } = pod;
    let never = |cause| Verdict::Never(Failure::ScannerFailed(cause));
    let disrupted = status.conditions.iter().any(|it| it.r#type == "DisruptionTarget" && it.status == "True");
    let stopping = metadata.deletion_timestamp.is_some() || disrupted;
    // Where a failed container is started again, a failure in the status may be an earlier attempt's.
    let failures_are_final = spec.restart_policy != "OnFailure" || stopping;
    let failed_init = spec.init_containers.iter().find(|init| {
        init.restart_policy.is_none()
            && exit_code(&status.init_container_statuses, &init.name).is_some_and(|code| code != 0)
    });
    match (exit_code(&status.container_statuses, container), failed_init) {
        (Some(0), _) => Verdict::Succeeded,
        (Some(code), _) if failures_are_final => never(format!("the scanner exited with code {code}")),
        (None, Some(init)) if failures_are_final => never(format!("init container {} failed", init.name)),
        _ if stopping => never("the pod was deleted or evicted before the scanner ended".into()),
        _ if spec.containers.iter().all(|known| known.name != container) => {
            Verdict::Never(Failure::ScannerUnknown(format!("the pod has no container {container}")))
        }
        _ => Verdict::NotYet,
    }
}

fn exit_code(statuses: &[ContainerStatus], container: &str) -> Option<i32> {
    Some(statuses.iter().find(|status| status.name == container)?.state.terminated.as_ref()?.exit_code)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// A pod whose scanner has ended with `exit_code` or else runs, with `changes` by their path.
    fn pod(exit_code: Option<i32>, changes: &[(&str, &str, Value)]) -> Pod {
        let state =
            exit_code.map_or(json!({"running": {}}), |code| json!({"terminated": {"exitCode": code}}));
        let mut pod = json!({
            "metadata": {},
            "spec": {
                "restartPolicy": "Never",
                "initContainers": [{"name": "lurker", "restartPolicy": "Always"}, {"name": "clone"}],
                "containers": [{"name": "nmap"}, {"name": "proxy"}],
            },
            "status": {"containerStatuses": [
                {"name": "proxy", "state": {"terminated": {"exitCode": 0}}},
                {"name": "nmap", "state": state, "lastState": {"terminated": {"exitCode": 0}}},
            ]},
        });
        for (section, field, value) in changes {
            pod[section][field] = value.clone();
        }
        serde_json::from_value(pod).unwrap()
    }

    #[test]
    fn only_a_current_exit_code_of_zero_is_success() {
        let deleted = || ("metadata", "deletionTimestamp", json!("2026-01-01T00:00:00Z"));
        let disrupted =
            |status| ("status", "conditions", json!([{"type": "DisruptionTarget", "status": status}]));
        let restarts = || ("spec", "restartPolicy", json!("OnFailure"));
        let failed = |name| {
            (
                "status",
                "initContainerStatuses",
                json!([{"name": name, "state": {"terminated": {"exitCode": 1}}}]),
            )
        };
        let never = |cause: &str| Verdict::Never(Failure::ScannerFailed(cause.into()));
        let stopped = || never("the pod was deleted or evicted before the scanner ended");
        for (exit_code, changes, expected) in [
            (Some(0), vec![], Verdict::Succeeded),
            (Some(0), vec![deleted()], Verdict::Succeeded),
            (Some(2), vec![], never("the scanner exited with code 2")),
            (Some(2), vec![restarts()], Verdict::NotYet),
            (Some(2), vec![restarts(), deleted()], never("the scanner exited with code 2")),
            (None, vec![], Verdict::NotYet),
            (None, vec![deleted()], stopped()),
            (None, vec![disrupted("True")], stopped()),
            (None, vec![disrupted("False")], Verdict::NotYet),
            (None, vec![failed("clone")], never("init container clone failed")),
            (None, vec![failed("lurker")], Verdict::NotYet),
        ] {
            assert_eq!(judge(&pod(exit_code, &changes), "nmap"), expected, "{exit_code:?} {changes:?}");
        }
    }

    #[test]
    fn a_wrong_container_name_is_not_waited_for() {
        let expected = Failure::ScannerUnknown("the pod has no container zap".into());
        assert_eq!(judge(&pod(Some(0), &[]), "zap"), Verdict::Never(expected));
    }

    #[tokio::test(start_paused = true)]
    async fn the_wait_for_a_lagging_status_is_bounded_and_starts_after_an_outage() {
        let (started, outage) = (Instant::now(), Duration::from_mins(3));
        let read = async || {
            if started.elapsed() < outage { Err(Unread::Passing("down".into())) } else { Ok(pod(None, &[])) }
        };
        let ended = confirm_success(read, "nmap", &Report::new("/dev/null".as_ref())).await;
        assert!(matches!(ended, Err(Failure::ScannerUnknown(_))));
        assert_eq!(started.elapsed().as_secs() / 60, (outage + LAG_LIMIT).as_secs() / 60);
    }
}
