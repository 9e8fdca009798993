//! The few fields of Scans, Jobs and pods that the harness reads.

use serde::Deserialize;

use crate::nmap::Target;

const PARSER: &str = "parser";

#[derive(Deserialize)]
pub struct Object<Spec, Status> {
    pub metadata: Metadata,
    pub spec: Spec,
    #[serde(default)]
    pub status: Status,
}

pub type Scan = Object<ScanSpec, ScanStatus>;
pub type Job = Object<JobSpec, JobStatus>;
pub type Pod = Object<PodSpec, PodStatus>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub deletion_timestamp: Option<String>,
    owner_references: Vec<Owner>,
}

impl Metadata {
    pub fn owner(&self) -> Option<&str> {
        self.owner_references.first().map(|owner| owner.uid.as_str())
    }

    pub fn path(&self, group: &str, resource: &str) -> String {
        format!("{group}/namespaces/{}/{resource}/{}", self.namespace, self.name)
    }
}

#[derive(Deserialize)]
struct Owner {
    uid: String,
}

#[derive(Deserialize)]
pub struct ScanSpec {
    #[serde(default)]
    pub parameters: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ScanStatus {
    pub state: String,
    pub error_description: String,
    pub finding_download_link: String,
    pub findings: Counts,
    ordered_hook_statuses: Option<Vec<Vec<HookStatus>>>,
}

impl ScanStatus {
    /// The parser and hook Jobs that this status tells of, as in [`Work::role`].
    pub fn roles(&self) -> impl Iterator<Item = &str> {
        let hooks = self.ordered_hook_statuses.iter().flatten().flatten();
        let started = hooks.filter(|hook| hook.state != "Pending").map(|hook| hook.hook_name.as_str());
        started.chain((self.state == "Parsing").then_some(PARSER))
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct HookStatus {
    hook_name: String,
    state: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Counts {
    pub count: usize,
}

#[derive(Deserialize)]
pub struct JobSpec {
    pub template: Template,
}

#[derive(Deserialize)]
pub struct Template {
    pub spec: PodSpec,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct JobStatus {
    pub completion_time: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PodStatus {
    pub phase: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodSpec {
    pub containers: Vec<Container>,
    pub init_containers: Vec<Container>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Container {
    pub name: String,
    pub image: String,
    command: Vec<String>,
    args: Vec<String>,
    env: Vec<Variable>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Variable {
    name: String,
    value: String,
}

/// What a pod's program would do, going by its arguments and environment.
pub enum Work {
    /// A bare Job has no sidecar, and so nowhere to upload to.
    Scan {
        target: Target,
        upload: Option<String>,
    },
    /// A runner, whose agent is to ask at this URL.
    Serve {
        grants: String,
    },
    Parse {
        scan: String,
        report: String,
        upload: String,
    },
    Hook {
        scan: String,
        attribute: String,
        findings: String,
        upload: String,
    },
}

impl PodSpec {
    /// `None` for a pod that is no part of a scan.
    pub fn work(&self) -> Option<Work> {
        let main = self.containers.first()?;
        if let Some(grants) = main.command.iter().find_map(|word| word.strip_prefix("--grants-url=")) {
            return Some(Work::Serve { grants: grants.into() });
        }
        if let Some(target) = Target::from_parameters(&main.command) {
            let lurker = self.init_containers.iter().chain(&self.containers).find(|it| it.name == "lurker");
            let upload = lurker.and_then(|it| it.args.iter().skip_while(|word| *word != "--url").nth(1));
            return Some(Work::Scan { target, upload: upload.cloned() });
        }
        let variable = |name: &str| main.env.iter().find(|it| it.name == name).map(|it| it.value.clone());
        let scan = variable("SCAN_NAME")?;
        Some(match main.args.as_slice() {
            [report, upload] => Work::Parse { scan, report: report.clone(), upload: upload.clone() },
            [_, findings, _, upload] => Work::Hook {
                scan,
                attribute: variable("ATTRIBUTE_NAME")?.strip_prefix("attributes.")?.into(),
                findings: findings.clone(),
                upload: upload.clone(),
            },
            _ => return None,
        })
    }
}

impl Work {
    /// A Scan should have at most one Job, and one pod, in each role.
    pub fn role(&self) -> &str {
        match self {
            Self::Scan { .. } => "scanner",
            Self::Serve { .. } => "runner",
            Self::Parse { .. } => PARSER,
            Self::Hook { attribute, .. } => attribute,
        }
    }
}
