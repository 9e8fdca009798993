//! Toleration policy as it holds when a Job is made. The webhook may not have seen the objects, and it never sees
//! a Scan and its definition together.

use k8s_openapi::api::core::v1::Toleration;
use scanmill_api::{ResourceMode, ScanSpec};

use super::{Attempt, CATCH_UP, Failure, Pass, World};
use crate::admission::Policies;
use crate::job::{Launch, pod_template};

impl Pass {
    pub(super) fn clear_placement(&mut self, launch: &Launch, world: &World) -> Attempt {
        let Some(policies) = world.policies else {
            self.wake_at(world.now + CATCH_UP);
            return Attempt::NotYet;
        };
        self.check_placement(launch, policies).map_or_else(Attempt::Failed, |()| Attempt::Done)
    }

    fn check_placement(&mut self, launch: &Launch, policies: &Policies) -> Result<(), Failure> {
        // Nobody asked for these, so one that the policies have withdrawn is left out.
        if let Some(defaults) = &mut self.scan.spec.default_tolerations {
            defaults.retain(|default| policies.refusal(default).is_none());
        }
        let spec = &self.scan.spec;
        let (inherited, node) = match launch {
            Launch::Scanner(scan_type) | Launch::Runner { scan_type, .. } => {
                let pod = pod_template(scan_type);
                (pod.and_then(|pod| pod.tolerations.as_ref()), pod.and_then(|pod| pod.node_name.as_deref()))
            }
            Launch::Parser { spec, .. } => (spec.pod.tolerations.as_ref(), None),
            Launch::Hook { spec, .. } => (spec.pod.tolerations.as_ref(), None),
        };
        let refusal =
            |tolerations: Option<&Vec<Toleration>>| tolerations?.iter().find_map(|it| policies.refusal(it));
        let refuse = |cause| Err(Failure::new("TolerationNotAllowed", cause));
        if let Some(cause) = refusal(spec.tolerations.as_ref()) {
            return refuse(format!("the Scan's toleration {cause}"));
        }
        let why = match (spec.resource_mode, launch) {
            (ResourceMode::NamespaceLocal, _) => "",
            (ResourceMode::ClusterWide, Launch::Scanner(_)) if brings_code(spec) => {
                "the Scan brings its own containers or mounts, and "
            }
            (ResourceMode::ClusterWide, _) => return Ok(()),
        };
        if let Some(cause) = refusal(inherited.filter(|_| spec.tolerations.is_none())) {
            return refuse(format!("{why}its definition's toleration {cause}"));
        }
        match node.filter(|node| !node.is_empty()).and(policies.node_name_refusal()) {
            Some(cause) => refuse(format!("{why}its definition sets nodeName: {cause}")),
            None => Ok(()),
        }
    }
}

/// A mount can take the place of the scanner's program.
fn brings_code(spec: &ScanSpec) -> bool {
    spec.init_containers.iter().flatten().next().is_some()
        || spec.volume_mounts.iter().flatten().next().is_some()
}
