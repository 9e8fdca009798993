//! Which nodes a Job's pod may run on.

use k8s_openapi::api::core::v1::{Affinity, PodSpec, Toleration};
use scanmill_api::{PodSettings, ScanSpec, StringMap};

use crate::toleration::leaves_out;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Placement {
    pub affinity: Option<Affinity>,
    pub tolerations: Option<Vec<Toleration>>,
    pub node_selector: Option<StringMap>,
}

impl Placement {
    pub fn of(pod: &PodSpec) -> Self {
        Self {
            affinity: pod.affinity.clone(),
            tolerations: pod.tolerations.clone(),
            node_selector: pod.node_selector.clone(),
        }
    }

    pub fn of_settings(pod: &PodSettings) -> Self {
        Self {
            affinity: pod.affinity.clone(),
            tolerations: pod.tolerations.clone(),
            node_selector: pod.node_selector.clone(),
        }
    }

    /// A definition's placement once the Scan has had its say: what the Scan sets replaces the
    /// definition's, even when empty, node selectors merge, and default tolerations fill the gaps.
    pub fn under(self, scan: &ScanSpec) -> Self {
        let mut node_selector = self.node_selector.unwrap_or_default();
        node_selector.extend(scan.node_selector.clone().unwrap_or_default());
        let affinity = scan.affinity.as_deref().cloned().or(self.affinity);
        let given = scan.tolerations.clone().or(self.tolerations).unwrap_or_default();
        let defaults = scan.default_tolerations.iter().flatten().filter(|it| leaves_out(&given, it));
        let tolerations: Vec<_> = given.iter().chain(defaults).cloned().collect();
        Self {
            affinity: affinity.filter(|affinity| *affinity != Affinity::default()),
            tolerations: Some(tolerations).filter(|list| !list.is_empty()),
            node_selector: Some(node_selector).filter(|selector| !selector.is_empty()),
        }
    }

    pub(super) fn apply(self, pod: &mut PodSpec) {
        pod.affinity = self.affinity;
        pod.tolerations = self.tolerations;
        pod.node_selector = self.node_selector;
    }
}
