//! What is known of a Scan's Jobs and their pods, reduced to what decisions read.

use std::sync::Arc;

use jiff::Timestamp;
use scanmill_protocol::SidecarExit;

use crate::job::{LURKER, Role};

/// A Job and its pods.
#[derive(Clone, Debug, PartialEq)]
pub struct Workload {
    pub job: Arc<JobView>,
    pub pods: Vec<Arc<PodView>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct JobView {
    pub name: String,
    pub role: Role,
    pub created: Timestamp,
    /// The first container of the template. Admission may put others before it in the pod.
    pub main_container: String,
    /// `restartPolicy: OnFailure`.
    pub restarts_in_place: bool,
    pub suspended: bool,
    /// Being deleted, or only remembered.
    pub deleted: bool,
    pub end: Option<JobEnd>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct JobEnd {
    pub at: Timestamp,
    /// The Job controller's reason and message.
    pub failure: Option<(String, String)>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PodView {
    pub name: String,
    pub phase: Phase,
    /// Why the kubelet or the control plane ended the pod, as in an eviction.
    pub disruption: Option<String>,
    /// Whether the sidecar has been told that the scanner succeeded.
    pub nudged: bool,
    /// Whether it has come past its init containers and the pull of its images.
    pub is_running: bool,
    /// Set until one of its containers has run.
    pub unstarted: Option<Box<Unstarted>>,
    pub containers: Vec<ContainerView>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Unstarted {
    pub since: Timestamp,
    /// The scheduler's message, if it has found no node.
    pub unschedulable: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Phase {
    #[default]
    Live,
    Succeeded,
    Failed,
    /// Deleted before it ended, and only remembered.
    Gone,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ContainerView {
    pub name: String,
    pub is_init: bool,
    pub state: ContainerState,
    /// How the attempt before a restart ended.
    pub previous: Option<Box<Exit>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ContainerState {
    /// Starting or running.
    Live,
    Blocked(Box<Blocker>),
    Exited(Box<Exit>),
}

/// Why a container cannot start.
#[derive(Clone, Debug, PartialEq)]
pub enum Blocker {
    Image { image: String, pull: Pull },
    Configuration(String),
}

/// What the kubelet last said of a pull. It goes on saying so while it pulls again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pull {
    Failed,
    BackingOff,
    /// It will never succeed, as with a malformed name.
    Hopeless,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Exit {
    pub code: i32,
    pub out_of_memory: bool,
    pub at: Timestamp,
    /// The termination message, kept only for our own programs: a scanner's may hold anything.
    pub message: Option<String>,
}

impl ContainerView {
    pub fn exit(&self) -> Option<&Exit> {
        match &self.state {
            ContainerState::Exited(exit) => Some(exit),
            _ => None,
        }
    }

    pub fn latest_exit(&self) -> Option<&Exit> {
        self.exit().or(self.previous.as_deref())
    }
}

impl PodView {
    pub fn container(&self, name: &str) -> Option<&ContainerView> {
        self.containers.iter().find(|container| container.name == name)
    }

    pub fn is_live(&self) -> bool {
        self.phase == Phase::Live
    }

    /// A scanner that is evicted may exit with 0. Its sidecar knows better, and the Job tries again.
    fn was_cut_short(&self) -> bool {
        self.container(LURKER)
            .and_then(ContainerView::exit)
            .is_some_and(|it| it.code == SidecarExit::ScannerFailed.code())
    }
}

impl Workload {
    pub fn is_running(&self) -> bool {
        self.job.end.is_none() && !self.job.deleted
    }

    pub fn live_pods(&self) -> impl Iterator<Item = &PodView> {
        self.pods.iter().map(Arc::as_ref).filter(|pod| pod.is_live())
    }

    pub fn main_exit<'a>(&self, pod: &'a PodView) -> Option<&'a Exit> {
        pod.container(&self.job.main_container)?.exit()
    }

    /// The pod whose main container succeeded. It says so a second or more before the Job does.
    pub fn success(&self) -> Option<(&PodView, &Exit)> {
        let mut pods = self.pods.iter().filter(|pod| !pod.was_cut_short());
        pods.find_map(|pod| Some((&**pod, self.main_exit(pod).filter(|exit| exit.code == 0)?)))
    }

    /// Whether a container beside the main one, such as a mesh's proxy, keeps the pod from ending.
    pub fn lingers(&self, pod: &PodView) -> bool {
        let is_bystander = |container: &ContainerView| {
            !container.is_init && container.name != self.job.main_container && container.name != LURKER
        };
        pod.is_live() && pod.containers.iter().any(|other| is_bystander(other) && other.exit().is_none())
    }

    /// For a runner, which has one pod and never another.
    pub fn is_over(&self) -> bool {
        !self.is_running() || self.pods.iter().any(|pod| !pod.is_live() || self.main_exit(pod).is_some())
    }

    /// Whether a pod may be writing to storage at this moment.
    pub fn may_be_writing(&self) -> bool {
        self.live_pods().any(|pod| match self.job.role {
            Role::Scanner => self.main_exit(pod).is_some_and(|exit| exit.code == 0),
            Role::Parser | Role::Hook(_) => !pod.containers.is_empty() && self.main_exit(pod).is_none(),
        })
    }

    /// Whether the scanner may still be sending traffic, which is what a ScanPool limits.
    pub fn is_scanning(&self) -> bool {
        self.job.role == Role::Scanner && self.is_running() && self.success().is_none()
    }
}
