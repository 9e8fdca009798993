//! Builds the Jobs of a Scan. The three kinds differ in their pod and share everything else.

pub mod account;
mod placement;
mod scanner;
mod settings;
#[cfg(test)]
mod tests;
mod worker;

use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{ConfigMapVolumeSource, Container, EnvVar, PodSpec, Volume, VolumeMount};
use scanmill_api::{
    BuiltinHook, HookType, ParseDefinitionSpec, Scan, ScanCompletionHookSpec, ScanTypeSpec, labels,
};
use scanmill_findings::Parser;

use self::account::Account;
pub use self::placement::Placement;
pub use self::scanner::{LURKER, check_scan_type};
pub use self::settings::{CustomCa, JobSettings};
pub use self::worker::{BUILTIN_CONTAINER, LASTING_FAILURE};
use crate::catalog::Program;
use crate::names;
use crate::owner::controlled_by;

/// Which of a Scan's Jobs this is. A Scan has at most one of each.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Scanner,
    Parser,
    /// Holds the hook's name as a label value.
    Hook(String),
}

impl Role {
    pub fn hook(name: &str) -> Self {
        Self::Hook(if name.len() > 63 { names::derived(name, &[name]) } else { name.to_owned() })
    }

    /// Reads the labels that scanmill and secureCodeBox both write.
    pub fn from_labels(job_type: &str, hook_name: Option<&str>) -> Option<Self> {
        match job_type {
            "scanner" => Some(Self::Scanner),
            "parser" => Some(Self::Parser),
            "read-only-hook" | "read-and-write-hook" => Some(Self::Hook(hook_name?.to_owned())),
            _ => None,
        }
    }

    pub fn job_name(&self, scan: &Scan) -> String {
        let (name, uid) = (scan.name(), scan.uid_str());
        match self {
            Self::Scanner => names::derived(&format!("scan-{name}"), &[uid, "scanner"]),
            Self::Parser => names::derived(&format!("parse-{name}"), &[uid, "parser"]),
            Self::Hook(hook) => names::derived(&format!("{hook}-{name}"), &[uid, "hook", hook]),
        }
    }
}

/// One of the two files that a Scan keeps in storage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum File {
    Report,
    Findings,
}

impl File {
    /// Empty for the report of a Scan that has not started.
    pub fn name(self, scan: &Scan) -> &str {
        match self {
            Self::Report => {
                scan.status.as_ref().and_then(|it| it.raw_result_file.as_deref()).unwrap_or_default()
            }
            Self::Findings => FINDINGS_FILE,
        }
    }
}

const FINDINGS_FILE: &str = "findings.json";

/// The name under which a scanner's file is stored, so that the findings never overwrite it.
pub fn report_name(file: &str) -> String {
    if file == FINDINGS_FILE { format!("raw-{file}") } else { file.into() }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Get(File),
    Put(File),
}

/// A Job to make, short of its signed URLs.
#[derive(Clone, Debug, PartialEq)]
pub enum Launch {
    Scanner(Box<ScanTypeSpec>),
    Parser {
        program: Program<Parser>,
        spec: ParseDefinitionSpec,
    },
    Hook {
        name: String,
        program: Program<BuiltinHook>,
        spec: ScanCompletionHookSpec,
        /// The version of the findings that a built-in is to change, and no later one.
        input_version: Option<String>,
    },
}

/// The secrets that go into a Job.
pub struct Grants {
    /// One signed URL for each of [`Launch::accesses`].
    pub urls: Vec<String>,
    /// With this, a scanner's sidecar can ask for a new upload URL.
    pub renewal_token: String,
}

impl Launch {
    pub fn role(&self) -> Role {
        match self {
            Self::Scanner(_) => Role::Scanner,
            Self::Parser { .. } => Role::Parser,
            Self::Hook { name, .. } => Role::hook(name),
        }
    }

    /// The URLs that the Job takes, in the order of its arguments.
    pub fn accesses(&self) -> &'static [Access] {
        use Access::{Get, Put};
        use File::{Findings, Report};
        match self {
            Self::Scanner(_) => &[Put(Report)],
            Self::Parser { .. } => &[Get(Report), Put(Findings)],
            Self::Hook { spec, .. } => match spec.hook_type {
                HookType::ReadOnly => &[Get(Report), Get(Findings)],
                HookType::ReadAndWrite => &[Get(Report), Get(Findings), Put(Report), Put(Findings)],
            },
        }
    }

    /// The account that the operator must provide, unless the definition brings its own.
    pub fn account(&self) -> Option<Account> {
        let (own, provided) = match self {
            Self::Scanner(spec) => (
                scanner::pod_template(spec).and_then(|pod| pod.service_account_name.as_deref()),
                Account::Lurker,
            ),
            Self::Parser { .. } => (None, Account::Parser),
            Self::Hook { spec, .. } => (spec.service_account_name.as_deref(), Account::Hook),
        };
        own.is_none_or(|own| own.is_empty() || own == provided.name()).then_some(provided)
    }

    pub fn build(&self, scan: &Scan, grants: &Grants, settings: &JobSettings) -> Job {
        let (mut job, job_type) = match self {
            Self::Scanner(spec) => (scanner::job(scan, spec, grants, settings), "scanner"),
            Self::Parser { program, spec } => {
                (worker::parser(scan, program, spec, grants, settings), "parser")
            }
            Self::Hook { name, program, spec, input_version } => (
                worker::hook(scan, name, program, spec, input_version.as_deref(), grants, settings),
                match spec.hook_type {
                    HookType::ReadOnly => "read-only-hook",
                    HookType::ReadAndWrite => "read-and-write-hook",
                },
            ),
        };
        identify(&mut job, scan, &self.role(), job_type);

        let template = &mut job.spec.get_or_insert_default().template;
        let metadata = template.metadata.get_or_insert_default();
        let inject = (labels::ISTIO_INJECT.to_owned(), settings.allow_istio_sidecars.to_string());
        let managed = (labels::MANAGED_BY.into(), labels::MANAGER.into());
        let ignored = (labels::DISCOVERY_IGNORE.into(), "true".into());
        metadata.labels.get_or_insert_default().extend([managed, inject.clone()]);
        metadata.annotations.get_or_insert_default().extend([ignored, inject]);

        let pod = template.spec.get_or_insert_default();
        if let Some(account) = self.account() {
            pod.service_account_name = Some(account.name().into());
        }
        Placement::of(pod).under(&scan.spec).apply(pod);
        if let Some(ca) = &settings.custom_ca {
            trust(pod, ca);
        }
        job
    }
}

fn identify(job: &mut Job, scan: &Scan, role: &Role, job_type: &str) {
    job.metadata.name = Some(role.job_name(scan));
    job.metadata.namespace.clone_from(&scan.metadata.namespace);
    job.metadata.owner_references = controlled_by(scan);
    let job_labels = job.metadata.labels.get_or_insert_default();
    job_labels.extend(scan.metadata.labels.clone().unwrap_or_default());
    job_labels.insert(labels::JOB_TYPE.into(), job_type.into());
    if let Role::Hook(name) = role {
        job_labels.insert(labels::HOOK_NAME.into(), name.clone());
    }
}

/// Mounts the certificate where OpenSSL, Go and rustls all look, in the main container and the sidecar.
fn trust(pod: &mut PodSpec, ca: &CustomCa) {
    const VOLUME: &str = "ca-certificate";
    let source = ConfigMapVolumeSource { name: ca.config_map.clone(), ..Default::default() };
    append(
        &mut pod.volumes,
        [Volume { name: VOLUME.into(), config_map: Some(source), ..Default::default() }],
    );
    let sidecar = pod.init_containers.iter_mut().flatten().filter(|container| container.name == LURKER);
    for container in pod.containers.iter_mut().take(1).chain(sidecar) {
        let file = VolumeMount { sub_path: Some(ca.file.clone()), ..read_only_mount(VOLUME, &ca.path()) };
        append(&mut container.volume_mounts, [file]);
    }
}

fn mount(volume: &str, path: &str) -> VolumeMount {
    VolumeMount { name: volume.into(), mount_path: path.into(), ..Default::default() }
}

fn read_only_mount(volume: &str, path: &str) -> VolumeMount {
    VolumeMount { read_only: Some(true), ..mount(volume, path) }
}

fn scratch_volume(name: &str) -> Volume {
    Volume { name: name.into(), empty_dir: Some(<_>::default()), ..Default::default() }
}

fn variable(name: &str, value: &str) -> EnvVar {
    EnvVar { name: name.into(), value: Some(value.into()), value_from: None }
}

/// Adds to a list, which stays unset if there is nothing to add.
fn append<T>(list: &mut Option<Vec<T>>, more: impl IntoIterator<Item = T>) {
    for item in more {
        list.get_or_insert_default().push(item);
    }
}

/// A container that runs one of scanmill's own images.
fn own_container(name: &str, image: &str, settings: &JobSettings) -> Container {
    Container {
        name: name.into(),
        image: Some(image.into()),
        image_pull_policy: Some(settings.pull_policy.clone()),
        security_context: Some(settings.container_security.clone()),
        ..Default::default()
    }
}
