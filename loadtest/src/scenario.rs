//! A scenario file: which Scans arrive when, what happens to each, and who is measured.

use std::fs;
use std::num::{NonZeroU16, NonZeroU32};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use scanmill_testkit::workspace_path;
use serde::{Deserialize, Serialize};

use crate::number::real;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    #[serde(skip)]
    pub name: String,
    pub about: String,
    pub subjects: Vec<Subject>,
    pub load: Load,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Subject {
    Scanmill,
    Peer,
    /// One-pod Jobs with no operator: the most that the control plane can do
    Bare,
}

impl Subject {
    pub fn name(self) -> &'static str {
        match self {
            Self::Scanmill => "scanmill",
            Self::Peer => "peer",
            Self::Bare => "bare Jobs",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[expect(clippy::struct_excessive_bools, reason = "each is a switch in a scenario file")]
pub struct Load {
    pub groups: Vec<Group>,
    /// ReadAndWrite hooks for each Scan.
    pub hooks: u8,
    /// The parser and the hooks are images, and so Jobs, where they could be built in.
    pub images: bool,
    /// scanmill's ScanType has this many runners, where it would give each Scan a Job.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runners: Option<NonZeroU16>,
    /// The Scans are the runs of this many series, in turn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub series: Option<NonZeroU32>,
    /// There is no Job controller and there are no pods. The harness ends each Job as soon as it exists.
    pub instant_jobs: bool,
    /// Added to each of the operator's round trips to the API server.
    pub api_delay_ms: u16,
    /// Scanners never end. Once all run, requests are counted for this long.
    pub hold_seconds: Option<u16>,
    /// Two replicas run, and the leader is killed when this share of the Scans is Done.
    pub kill_leader_at: Option<f64>,
    /// scanmill serves its admission webhook.
    pub webhook: bool,
    /// Applied to the first group's namespace, for scanmill. Paths start at the scenario file.
    pub manifests: Vec<PathBuf>,
    /// For `scanmill operator`.
    pub flags: Vec<String>,
    /// Arguments of `scanmill` commands to time once the Scans are through.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub commands: Vec<String>,
    /// Whether to time the dashboard after those.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub dashboard: bool,
    /// What other tenants do beside the groups.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub noise: Option<NoiseCounts>,
}

/// How much there is of each kind of noise.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NoiseCounts {
    /// Suspended Scans with 40,000 volumes.
    pub bulky: usize,
    /// Scans within 5 KB of etcd's limit.
    pub brimful: usize,
    /// Scans behind one hung cluster webhook.
    pub hung: usize,
    /// Reports of 8 MiB, whose call-outs stall.
    pub stalled: usize,
    /// Reports under 1 MiB, for a hook with 9,000 rules.
    pub ruled: usize,
    /// Trivy reports of 1 MiB, with a target of 8,000 characters.
    pub trivy: usize,
    /// Scans of the highest priority, in the groups' pool.
    pub pooled: usize,
    pub downloads: usize,
    pub uploads: usize,
}

/// When a quiet group is sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    Before,
    During,
}

/// Scans that are alike.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Group {
    pub name: String,
    pub count: NonZeroU32,
    #[serde(default)]
    pub arrival: Arrival,
    /// Open ports in each report.
    #[serde(default = "usual_ports")]
    pub ports: NonZeroU16,
    /// Each open port starts a child Scan.
    #[serde(default)]
    pub cascade: bool,
    /// The group has a namespace to itself.
    #[serde(default)]
    pub own_namespace: bool,
    /// The run ends without waiting for these.
    #[serde(default)]
    pub background: bool,
    /// The group is the quiet tenant's, and is sent before the noise or during it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub noise: Option<Phase>,
}

pub const USUAL_PORTS: NonZeroU16 = NonZeroU16::MIN.saturating_add(9);

fn usual_ports() -> NonZeroU16 {
    USUAL_PORTS
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Arrival {
    /// All are due at once.
    #[default]
    Burst,
    /// All exist before the operator starts.
    Backlog,
    /// Each is due when the one before it is Done.
    OneByOne,
    EveryMs(u32),
    Ramp(Ramp),
}

/// A steady rate that rises until more than 1% of the Scans take too long.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Ramp {
    /// The first rate in scans a second, and what each step adds.
    pub step: NonZeroU16,
    pub step_seconds: NonZeroU16,
    pub limit_seconds: f64,
}

impl Scenario {
    /// `name` is a file, or one of the scenarios that come with the project.
    pub fn read(name: &str) -> Result<Self> {
        let shipped = workspace_path("loadtest/scenarios").join(format!("{name}.yaml"));
        let path = if shipped.is_file() { &shipped } else { Path::new(name) };
        let text = fs::read_to_string(path)
            .with_context(|| format!("{name} is neither a file nor a scenario in loadtest/scenarios"))?;
        let mut scenario = Self::parse(&text).with_context(|| format!("cannot use {}", path.display()))?;
        scenario.name = path.file_stem().unwrap_or_default().to_string_lossy().into();
        for manifest in &mut scenario.load.manifests {
            *manifest = path.with_file_name("").join(&manifest);
        }
        Ok(scenario)
    }

    fn parse(text: &str) -> Result<Self> {
        let scenario: Self = serde_saphyr::from_str(text)?;
        let load = &scenario.load;
        ensure!(load.groups.iter().any(|group| !group.background), "it has no group to wait for");
        for (index, Group { name, .. }) in load.groups.iter().enumerate() {
            let is_word = !name.is_empty() && name.bytes().all(|letter| letter.is_ascii_lowercase());
            ensure!(is_word, "the group name {name:?} is not a word in lower case");
            ensure!(load.groups[..index].iter().all(|it| it.name != *name), "two groups are named {name}");
        }
        let needs_scanmill =
            load.cascades() || load.kill_leader_at.is_some() || load.webhook || load.noise.is_some();
        ensure!(
            !needs_scanmill || scenario.subjects == [Subject::Scanmill],
            "a cascade, a failover, noise or the webhook takes `subjects: [scanmill]`"
        );
        ensure!(
            load.kill_leader_at.is_none_or(|share| (0.0..1.0).contains(&share)),
            "killLeaderAt must be at least 0 and below 1"
        );
        ensure!(
            !(load.webhook && load.kill_leader_at.is_some()),
            "only one replica can serve the webhook here"
        );
        ensure!(
            load.series.is_none() || scenario.subjects == [Subject::Scanmill],
            "only scanmill keeps series"
        );
        ensure!(!(load.instant_jobs && load.hold_seconds.is_some()), "instant Jobs cannot be held");
        let is_plain = !load.instant_jobs && load.hold_seconds.is_none() && load.kill_leader_at.is_none();
        ensure!(
            load.runners.is_none() || (is_plain && !load.images && load.noise.is_none()),
            "runners go with none of images, instantJobs, holdSeconds, killLeaderAt and noise"
        );
        let is_quiet = |it: &Group| matches!(it.arrival, Arrival::EveryMs(_)) && !it.own_namespace;
        let phases: Vec<_> = load.groups.iter().map(|it| it.noise.filter(|_| is_quiet(it))).collect();
        ensure!(
            match load.noise {
                Some(_) => phases == [Some(Phase::Before), Some(Phase::During)] && load.hooks == 0,
                None => load.groups.iter().all(|group| group.noise.is_none()),
            },
            "noise takes no hooks, and two groups with `everyMs` in one namespace: one before it and one during it"
        );
        Ok(scenario)
    }

    /// Counts are rounded up, so nothing disappears.
    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "the factor is above zero")]
    pub fn scale(&mut self, factor: f64) -> Result<()> {
        ensure!(factor > 0.0, "the scale must be above zero");
        let scaled = |count: f64| (count * factor).ceil() as u32;
        for group in &mut self.load.groups {
            group.count = scaled(group.count.get().into()).try_into()?;
        }
        if let Some(NoiseCounts { bulky, brimful, hung, stalled, ruled, trivy, pooled, downloads, uploads }) =
            &mut self.load.noise
        {
            for count in [bulky, brimful, hung, stalled, ruled, trivy, pooled, downloads, uploads] {
                *count = scaled(real(*count)) as usize;
            }
        }
        Ok(())
    }

    pub fn resize(&mut self, size: NonZeroU32) -> Result<()> {
        match self.load.groups.first_mut() {
            Some(root) if root.cascade => {
                root.ports = size.try_into().context("a report has at most 65,535 ports")?;
            }
            Some(group) => group.count = size,
            None => {}
        }
        Ok(())
    }
}

impl Load {
    pub fn cascades(&self) -> bool {
        self.groups.iter().any(|group| group.cascade)
    }

    /// How long Scans arrive during the noise.
    pub fn noisy_time(&self) -> Duration {
        let time = |group: &Group| match (group.noise, group.arrival) {
            (Some(Phase::During), Arrival::EveryMs(pause)) => {
                Duration::from_millis(pause.into()) * group.count.get()
            }
            _ => Duration::ZERO,
        };
        self.groups.iter().map(time).sum()
    }

    /// The load as `subject` meets it. Scenarios for which this is equal can share their runs.
    pub fn met_by(&self, subject: Subject) -> Self {
        let load = self.clone();
        match subject {
            Subject::Scanmill => load,
            Subject::Peer => {
                let (runners, manifests, flags, commands) = Default::default();
                Self { images: true, runners, manifests, flags, commands, ..load }
            }
            Subject::Bare => Self {
                groups: load.groups,
                instant_jobs: load.instant_jobs,
                hold_seconds: load.hold_seconds,
                ..Self::default()
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_shipped_scenario_can_be_read() {
        let files: Vec<_> = fs::read_dir(workspace_path("loadtest/scenarios")).unwrap().collect();
        assert!(!files.is_empty());
        for file in files {
            Scenario::read(file.unwrap().path().to_str().unwrap()).unwrap();
        }
    }

    #[test]
    fn the_peer_meets_one_load_with_and_without_built_ins() {
        let [burst, four_jobs] = ["burst", "four-jobs"].map(|name| Scenario::read(name).unwrap().load);
        assert_eq!(burst.met_by(Subject::Peer), four_jobs.met_by(Subject::Peer));
        assert_ne!(burst.met_by(Subject::Scanmill), four_jobs.met_by(Subject::Scanmill));
    }

    #[test]
    fn a_mistake_in_a_scenario_is_named() {
        for (load, cause) in [
            ("{groups: [{name: a, count: 1}], hoks: 2}", "hoks"),
            ("{groups: []}", "no group"),
            ("{groups: [{name: A.b, count: 1}]}", "lower case"),
            ("{groups: [{name: a, count: 1}, {name: a, count: 2}]}", "two groups"),
            ("{groups: [{name: a, count: 1, cascade: true}]}", "subjects: [scanmill]"),
        ] {
            let error =
                Scenario::parse(&format!("{{about: x, subjects: [peer], load: {load}}}")).unwrap_err();
            assert!(error.to_string().contains(cause), "{error}");
        }
    }
}
