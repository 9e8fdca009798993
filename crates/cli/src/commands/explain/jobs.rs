//! What a Job and its pods say of themselves.

use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{ContainerStatus, Pod};
use kube::ResourceExt;
use scanmill_api::{Scan, TolerationPolicy};
use scanmill_plan::catalog::Kind;
use scanmill_plan::job::{Placement, Role};

use super::{Account, placement, told};

pub fn job(scan: &Scan, job: &Job, policies: &[TolerationPolicy]) -> Account {
    let result_type = scan.status.as_ref().and_then(|status| status.raw_result_type.clone());
    let (kind, definition, name) = match Role::from_labels(job.labels()) {
        Some(Role::Parser) => ("Parser Job", Kind::ParseDefinition, result_type.unwrap_or_default()),
        Some(Role::Hook(hook)) => ("Hook Job", Kind::ScanCompletionHook, hook),
        None => ("Runner Job", Kind::ScanType, scan.spec.scan_type.clone()),
        Some(Role::Scanner) => ("Scanner Job", Kind::ScanType, scan.spec.scan_type.clone()),
    };
    let definition = format!("{} {name}", definition.name(scan.spec.resource_mode));

    let mut conditions = job.status.iter().flat_map(|status| status.conditions.iter().flatten());
    let end = conditions
        .find(|it| it.status == "True" && matches!(&*it.type_, "Complete" | "Failed" | "Suspended"));
    let state = match end {
        Some(end) if end.type_ == "Failed" => {
            told(&told("Failed", end.reason.as_ref()), end.message.as_ref())
        }
        Some(end) => end.type_.clone(),
        None => "Not finished".into(),
    };
    let pod = job.spec.as_ref().and_then(|spec| spec.template.spec.as_ref());
    let placement =
        placement::origins(&pod.map(Placement::of).unwrap_or_default(), &scan.spec, &definition, policies);
    Account { placement, ..Account::new(kind, job, state) }
}

pub fn pod(pod: &Pod) -> Account {
    let status = pod.status.clone().unwrap_or_default();
    let node = pod.spec.as_ref().and_then(|spec| spec.node_name.as_ref()).map(|node| format!(" on {node}"));
    let state =
        told(&(status.phase.unwrap_or_default() + &node.unwrap_or_default()), status.message.as_ref());
    let unscheduled =
        status.conditions.iter().flatten().filter(|it| it.type_ == "PodScheduled" && it.status == "False");
    let unscheduled = unscheduled.map(|it| told("Not scheduled", it.message.as_ref()));
    let containers = status.init_container_statuses.iter().chain(&status.container_statuses).flatten();
    let notes = unscheduled.chain(containers.filter_map(container)).collect();
    Account { notes, ..Account::new("Pod", pod, state) }
}

fn container(status: &ContainerStatus) -> Option<String> {
    let state = status.state.as_ref()?;
    let state = match (&state.waiting, &state.terminated) {
        (Some(waiting), _) => told(&told("waiting", waiting.reason.as_ref()), waiting.message.as_ref()),
        (_, Some(end)) => {
            told(&told(&format!("exit code {}", end.exit_code), end.reason.as_ref()), end.message.as_ref())
        }
        _ => "running".into(),
    };
    let restarts = Some(status.restart_count).filter(|&count| count > 0);
    let restarts = restarts.map(|count| format!(", after {}", crate::terminal::counted(count, "restart")));
    Some(format!("Container {}: {state}{}", status.name, restarts.unwrap_or_default()))
}
