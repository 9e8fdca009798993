//! Whether a runner would do for a Scan just what a Job of its own would.

use k8s_openapi::api::batch::v1::JobSpec;
use k8s_openapi::api::core::v1::{Container, PodSpec};
use scanmill_api::{RESULTS_FOLDER, Scan, ScanSpec, ScanTypeSpec};
use scanmill_protocol::{Task, Ticket};
use scanmill_rules::variables::{expand, resolve};

use crate::job::RESULTS_VOLUME;

/// Stands for a value that only the kubelet knows. No real one can hold it.
const UNKNOWN: &str = "\0";

pub fn ticket(scan: &Scan, attempt: i32) -> Ticket {
    Ticket { scan: scan.name().into(), uid: scan.uid_str().into(), attempt: attempt.unsigned_abs() }
}

/// What a runner is to run. `Err` says why the Scan needs a pod of its own.
pub fn task(scan: &Scan, scan_type: &ScanTypeSpec, attempt: i32) -> Result<Task, String> {
    let job = scan_type.job_template.spec.as_ref();
    let parts = job.and_then(|job| Some((job, job.template.spec.as_ref()?)));
    let (job, pod, scanner) =
        parts.and_then(|(job, pod)| Some((job, pod, pod.containers.first()?))).ok_or("it has no scanner")?;
    if let Some(obstacle) = in_scan(&scan.spec) {
        return Err(format!("the Scan has {obstacle}"));
    }
    if let Some(obstacle) = in_template(job, pod, scanner) {
        return Err(format!("its ScanType has {obstacle}"));
    }

    let (shared, own) = (scanner.env.iter().flatten(), scan.spec.env.iter().flatten());
    let fetched =
        shared.clone().filter(|it| it.value_from.is_some()).map(|it| (it.name.clone(), UNKNOWN.into()));
    let mut env = resolve(shared.chain(own.clone()), &fetched.collect());
    let words = scanner.command.iter().flatten().chain(&scan.spec.parameters);
    let command: Vec<_> = words.map(|word| expand(word, &env)).collect();

    let has_env_from = has_any(scanner.env_from.as_ref());
    let needs_kubelet = |text: &String| text.contains(UNKNOWN) || may_be_filled_in(text, has_env_from);
    if command.iter().chain(own.filter_map(|it| env.get(&it.name))).any(needs_kubelet) {
        return Err(
            "its command or variables refer to a $(VARIABLE) that only the kubelet can fill in".into()
        );
    }
    // The runner's pod has the others already.
    env.retain(|_, value| !needs_kubelet(value));
    Ok(Task { ticket: ticket(scan, attempt), command, env })
}

fn in_scan(spec: &ScanSpec) -> Option<&'static str> {
    first([
        (has_any(spec.init_containers.as_ref()), "init containers"),
        (has_any(spec.volumes.as_ref()) || has_any(spec.volume_mounts.as_ref()), "volumes"),
        (spec.env.iter().flatten().any(|it| it.value_from.is_some()), "a variable with valueFrom"),
    ])
}

fn in_template(job: &JobSpec, pod: &PodSpec, scanner: &Container) -> Option<&'static str> {
    let mounts = |container: &Container, wanted: &dyn Fn(&str, &str) -> bool| {
        container.volume_mounts.iter().flatten().any(|it| wanted(&it.name, &it.mount_path))
    };
    let is_in_results = |path: &str| path.strip_prefix(RESULTS_FOLDER).is_some_and(|rest| !rest.is_empty());
    let prepares_results = |init: &Container| mounts(init, &|volume, _| volume == RESULTS_VOLUME);
    let has_probe = [&scanner.liveness_probe, &scanner.startup_probe].iter().any(|probe| probe.is_some());
    // A program's file capabilities work without escalation only if the runtime starts it itself.
    let needs_file_capabilities = scanner.security_context.as_ref().is_some_and(|it| {
        let adds = it.capabilities.as_ref().is_some_and(|capabilities| has_any(capabilities.add.as_ref()));
        adds && it.allow_privilege_escalation == Some(false) && it.run_as_user != Some(0)
    });
    first([
        (needs_file_capabilities, "added capabilities that would not pass from the agent to the scanner"),
        (!has_any(scanner.command.as_ref()), "no command, and only the kubelet knows the image's"),
        (pod.containers.len() > 1, "a second container"),
        (
            pod.init_containers.iter().flatten().any(prepares_results),
            "an init container in the results folder",
        ),
        (mounts(scanner, &|_, path| is_in_results(path)), "a volume in the results folder"),
        (scanner.working_dir.as_deref().is_some_and(is_in_results), "a workingDir in the results folder"),
        (has_probe || scanner.lifecycle.is_some(), "a probe or a lifecycle hook"),
        (pod.active_deadline_seconds.is_some(), "activeDeadlineSeconds on its pod"),
        (job.pod_failure_policy.is_some(), "a podFailurePolicy"),
        (
            job.completions.max(job.parallelism) > Some(1) || job.backoff_limit_per_index.is_some(),
            "several pods",
        ),
    ])
}

/// Whether a `$(NAME)` that is left in `text` could be one of `envFrom` or of a Service.
fn may_be_filled_in(text: &str, has_env_from: bool) -> bool {
    let names = text.split("$(").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
    names
        .filter(|name| !name.contains(char::is_whitespace))
        .any(|name| has_env_from || name.contains("_SERVICE_HOST") || name.contains("_PORT"))
}

fn has_any<T>(list: Option<&Vec<T>>) -> bool {
    list.is_some_and(|list| !list.is_empty())
}

fn first<const N: usize>(obstacles: [(bool, &'static str); N]) -> Option<&'static str> {
    obstacles.into_iter().find_map(|(is_there, what)| is_there.then_some(what))
}
