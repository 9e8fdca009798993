//! Builds the Jobs of a Scan. The kinds differ in their pod and share everything else.

pub mod account;
mod file;
mod placement;
mod runner;
mod scanner;
mod settings;
mod sidecar;
#[cfg(test)]
mod tests;
mod trust;
mod worker;

use std::mem;

use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{Container, EnvVar, Volume, VolumeMount};
use kube::ResourceExt;
use scanmill_api::{
    BuiltinHook, HookType, ParseDefinitionSpec, Scan, ScanCompletionHookSpec, ScanState, ScanTypeSpec,
    StringMap, labels,
};
use scanmill_findings::Parser;

use self::account::Account;
pub use self::file::{Access, File, SERIES_FILE, report_name};
pub use self::placement::Placement;
pub use self::runner::{Badge, RUNNER, edition};
pub use self::scanner::{RESULTS_VOLUME, backoff_limit, check_scan_type, pod_template};
pub use self::settings::{CustomCa, JobSettings};
pub use self::sidecar::{AUDIENCE, LURKER};
pub use self::worker::{BUILTIN_CONTAINER, LASTING_FAILURE};
use crate::catalog::Program;
use crate::names;
use crate::owner::controlled_by;

/// The job type of a hook that may replace the files.
pub const READ_AND_WRITE_HOOK: &str = "read-and-write-hook";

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
    pub fn from_labels(found: &StringMap) -> Option<Self> {
        match found.get(labels::JOB_TYPE)?.as_str() {
            "scanner" => Some(Self::Scanner),
            "parser" => Some(Self::Parser),
            "read-only-hook" | READ_AND_WRITE_HOOK => Some(Self::Hook(found.get(labels::HOOK_NAME)?.clone())),
            _ => None,
        }
    }

    /// `hook_type` matters only to a hook.
    pub fn labels(&self, hook_type: HookType) -> StringMap {
        let (job_type, hook) = match (self, hook_type) {
            (Self::Scanner, _) => ("scanner", None),
            (Self::Parser, _) => ("parser", None),
            (Self::Hook(name), HookType::ReadOnly) => ("read-only-hook", Some(name)),
            (Self::Hook(name), HookType::ReadAndWrite) => (READ_AND_WRITE_HOOK, Some(name)),
        };
        let hook = hook.map(|name| (labels::HOOK_NAME.into(), name.clone()));
        hook.into_iter().chain([(labels::JOB_TYPE.into(), job_type.into())]).collect()
    }

    /// The URLs that the Job takes, in the order of its arguments.
    pub fn accesses(&self, hook_type: HookType) -> &'static [Access] {
        use Access::{Get, Put};
        use File::{Findings, Report};
        match (self, hook_type) {
            (Self::Scanner, _) => &[Put(Report)],
            (Self::Parser, _) => &[Get(Report), Put(Findings)],
            (Self::Hook(_), HookType::ReadOnly) => &[Get(Report), Get(Findings)],
            (Self::Hook(_), HookType::ReadAndWrite) => {
                &[Get(Report), Get(Findings), Put(Report), Put(Findings)]
            }
        }
    }

    /// Whether the Scan has moved on from this Job, whose pod then gets no more URLs.
    pub fn is_over(&self, scan: &Scan) -> bool {
        let mut hooks = scan.hooks();
        match self {
            Self::Scanner => scan.state() > ScanState::Scanning,
            Self::Parser => scan.state() > ScanState::Parsing,
            Self::Hook(_) => hooks.any(|it| Self::hook(&it.hook_name) == *self && it.state.is_finished()),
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

/// A Job to make, short of its signed URLs.
#[derive(Clone, Debug, PartialEq)]
pub enum Launch {
    Scanner(Box<ScanTypeSpec>),
    /// It belongs to no Scan, and serves every one that would give the same Job.
    Runner {
        name: String,
        scan_type: Box<ScanTypeSpec>,
    },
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

impl Launch {
    pub fn role(&self) -> Role {
        match self {
            Self::Scanner(_) | Self::Runner { .. } => Role::Scanner,
            Self::Parser { .. } => Role::Parser,
            Self::Hook { name, .. } => Role::hook(name),
        }
    }

    pub fn accesses(&self) -> &'static [Access] {
        self.role().accesses(self.hook_type())
    }

    fn hook_type(&self) -> HookType {
        if let Self::Hook { spec, .. } = self { spec.hook_type } else { HookType::ReadOnly }
    }

    /// The account that the operator must provide, unless the definition brings its own.
    pub fn account(&self) -> Option<Account> {
        let (own, provided) = match self {
            Self::Scanner(spec) | Self::Runner { scan_type: spec, .. } => {
                (pod_template(spec).and_then(|pod| pod.service_account_name.as_deref()), Account::Lurker)
            }
            Self::Parser { .. } => (None, Account::Parser),
            Self::Hook { spec, .. } => (spec.service_account_name.as_deref(), Account::Hook),
        };
        own.is_none_or(|own| own.is_empty() || own == provided.name()).then_some(provided)
    }

    /// `signed` has a URL for each of [`Self::accesses`]. The Job holds them only if its pod cannot ask for them.
    pub fn build(&self, scan: &Scan, signed: &[String], settings: &JobSettings) -> Job {
        let mut job = self.unnamed(scan, signed, settings);
        if let Self::Runner { name, scan_type } = self {
            let badge = Badge::new(scan, scan_type, &job);
            runner::identify(&mut job, name, &badge);
        } else {
            job.metadata.name = Some(self.role().job_name(scan));
            job.metadata.owner_references = controlled_by(scan);
        }
        job
    }

    fn unnamed(&self, scan: &Scan, signed: &[String], settings: &JobSettings) -> Job {
        let urls = || match settings.grants_url {
            Some(_) => sidecar::relayed_urls(self.accesses()),
            None => signed.to_vec(),
        };
        let mut job = match self {
            Self::Scanner(spec) => scanner::job(scan, spec, signed.first(), settings),
            Self::Runner { scan_type, .. } => runner::job(scan, scan_type, settings),
            Self::Parser { program, spec } => worker::parser(scan, program, spec, urls(), settings),
            Self::Hook { name, program, spec, input_version } => {
                worker::hook(scan, name, program, spec, input_version.as_deref(), urls(), settings)
            }
        };
        job.metadata.namespace.clone_from(&scan.metadata.namespace);
        let job_labels = job.metadata.labels.get_or_insert_default();
        let mut inherited = scan.labels().clone();
        // A runner serves the runs of many series.
        inherited.retain(|key, _| key != labels::SERIES || !matches!(self, Self::Runner { .. }));
        job_labels.extend(inherited.clone());
        job_labels.extend(match self {
            Self::Runner { .. } => [(labels::JOB_TYPE.into(), RUNNER.into())].into(),
            _ => self.role().labels(self.hook_type()),
        });

        let template = &mut job.spec.get_or_insert_default().template;
        let metadata = template.metadata.get_or_insert_default();
        let pod_labels = metadata.labels.get_or_insert_default();
        if !matches!(self, Self::Hook { .. }) {
            // The template's win, since network policies may go by them.
            *pod_labels = inherited.into_iter().chain(mem::take(pod_labels)).collect();
        }
        let inject = (labels::ISTIO_INJECT.to_owned(), settings.allow_istio_sidecars.to_string());
        // As a label, "true" would force a sidecar where none was asked for.
        pod_labels.extend((!settings.allow_istio_sidecars).then(|| inject.clone()));
        pod_labels.insert(labels::MANAGED_BY.into(), labels::MANAGER.into());
        let ignored = (labels::DISCOVERY_IGNORE.into(), "true".into());
        metadata.annotations.get_or_insert_default().extend([ignored, inject]);

        let pod = template.spec.get_or_insert_default();
        if let Some(account) = self.account() {
            pod.service_account_name = Some(account.name().into());
        }
        Placement::of(pod).under(&scan.spec).apply(pod);
        trust::add(pod, settings);
        job
    }
}

/// That of the runners which can take this Scan.
pub fn badge(scan: &Scan, scan_type: &ScanTypeSpec, settings: &JobSettings) -> Badge {
    let runner = Launch::Runner { name: String::new(), scan_type: Box::new(scan_type.clone()) };
    Badge::new(scan, scan_type, &runner.unnamed(scan, &[], settings))
}

pub(crate) fn mount(volume: &str, path: &str) -> VolumeMount {
    VolumeMount { name: volume.into(), mount_path: path.into(), ..Default::default() }
}

fn read_only_mount(volume: &str, path: &str) -> VolumeMount {
    VolumeMount { read_only: Some(true), ..mount(volume, path) }
}

fn scratch_volume(name: &str) -> Volume {
    Volume { name: name.into(), empty_dir: Some(<_>::default()), ..Default::default() }
}

pub(crate) fn variable(name: &str, value: &str) -> EnvVar {
    EnvVar { name: name.into(), value: Some(value.into()), value_from: None }
}

/// Adds to a list, which stays unset if there is nothing to add.
fn append<T>(list: &mut Option<Vec<T>>, more: impl IntoIterator<Item = T>) {
    for item in more {
        list.get_or_insert_default().push(item);
    }
}

/// A container that runs one of scanmill's own images.
pub(crate) fn own_container(name: &str, image: &str, settings: &JobSettings) -> Container {
    Container {
        name: name.into(),
        image: Some(image.into()),
        image_pull_policy: Some(settings.pull_policy.clone()),
        security_context: Some(settings.container_security.clone()),
        ..Default::default()
    }
}
