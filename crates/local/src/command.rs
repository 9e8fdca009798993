//! The process that stands in for a scanner's Job.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use k8s_openapi::api::core::v1::{Container, PodSpec};
use scanmill_api::{RESULTS_FOLDER, Scan, ScanTypeSpec, StringMap};
use scanmill_plan::job::{JobSettings, LURKER, Launch, backoff_limit};
use scanmill_rules::variables::{expand, resolve};

pub struct ScannerCommand {
    pub container: String,
    pub program: PathBuf,
    pub arguments: Vec<String>,
    /// Added to the user's own.
    pub env: StringMap,
    pub working_dir: Option<String>,
    pub report: PathBuf,
    pub backoff_limit: i32,
    pub deadline: Option<Duration>,
}

impl ScannerCommand {
    /// Reads the Job that the operator would make. `results` takes the place of the results folder.
    pub fn new(scan: &Scan, scan_type: &ScanTypeSpec, results: &Path) -> Result<Self, String> {
        let template = scanmill_plan::job::pod_template(scan_type);
        let own_command = template.and_then(|pod| pod.containers.first()?.command.as_ref()?.first());
        if own_command.is_none() {
            return Err(needs_pod("a scanner with no command runs its image's entrypoint, which"));
        }
        let job = Launch::Scanner(Box::new(scan_type.clone())).build(scan, &[], &JobSettings::default());
        let job = job.spec.unwrap_or_default();
        let pod = job.template.spec.unwrap_or_default();
        let scanner = only_container(&pod).map_err(|what| needs_pod(&what))?;

        let results = results.to_string_lossy();
        let mapped =
            |text: &str| text.replace(RESULTS_FOLDER.trim_end_matches('/'), results.trim_end_matches('/'));
        let mut variables = scanner.env.clone().unwrap_or_default();
        for variable in &mut variables {
            variable.value = variable.value.as_deref().map(mapped);
        }
        let env = resolve(&variables, &StringMap::new());
        let words = scanner.command.iter().chain(&scanner.args).flatten();
        let mut words = words.map(|word| expand(&mapped(word), &env));
        let deadlines = job.active_deadline_seconds.into_iter().chain(pod.active_deadline_seconds);
        Ok(Self {
            container: scanner.name.clone(),
            program: find_program(&words.next().unwrap_or_default())?,
            arguments: words.collect(),
            working_dir: scanner.working_dir.as_deref().filter(|path| !path.is_empty()).map(mapped),
            report: mapped(&scan_type.extract_results.location).into(),
            backoff_limit: backoff_limit(scan_type),
            deadline: deadlines.min().map(|seconds| Duration::from_secs(seconds.max(0).unsigned_abs())),
            env,
        })
    }
}

/// The scanner, or what else the pod relies on.
fn only_container(pod: &PodSpec) -> Result<&Container, String> {
    if let Some(other) = pod.init_containers.iter().flatten().find(|it| it.name != LURKER) {
        return Err(format!("the init container {}", other.name));
    }
    let [scanner] = &pod.containers[..] else { return Err("a second container".into()) };
    // Scratch space is something that this machine has anyway.
    let is_scratch = |name| pod.volumes.iter().flatten().any(|it| it.name == name && it.empty_dir.is_some());
    if let Some(mount) = scanner.volume_mounts.iter().flatten().find(|it| !is_scratch(it.name.as_str())) {
        Err(format!("the volume {}", mount.name))
    } else if let Some(variable) = scanner.env.iter().flatten().find(|it| it.value_from.is_some()) {
        Err(format!("valueFrom in the variable {}", variable.name))
    } else if scanner.env_from.iter().flatten().next().is_some() {
        Err("envFrom".into())
    } else {
        Ok(scanner)
    }
}

fn find_program(name: &str) -> Result<PathBuf, String> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders =
        if name.contains('/') { vec![".".into()] } else { std::env::split_paths(&path).collect::<Vec<_>>() };
    let can_run =
        |file: &PathBuf| file.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
    let mut files = folders.iter().filter_map(|folder| std::path::absolute(folder.join(name)).ok());
    files.find(can_run).ok_or_else(|| format!("the program {name:?} is not installed on this machine"))
}

pub fn needs_pod(what: &str) -> String {
    format!("{what} needs a pod, and so a cluster")
}
