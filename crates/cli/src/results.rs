//! Findings files on this machine, and the Scans that they came from.
//!
//! All are fetched before any is shown. One that cannot be had costs only its own Scan's findings.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use anyhow::{Context, Result};
use scanmill_api::{Scan, ScanSeries, ScanState};
use scanmill_plan::exception::Exception;
use tempfile::TempDir;

use crate::cluster::{Cluster, Connection, Name, Witness};
use crate::downloads::{self, Downloads, Fetched, open, scratch};
use crate::terminal::say;

/// What findings are read from.
#[derive(Clone, Debug)]
pub enum Source {
    File(PathBuf),
    Named(Name),
}

impl FromStr for Source {
    type Err = std::convert::Infallible;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let path = Path::new(text);
        let is_file = text == "-"
            || path.extension().is_some_and(|it| it == "json")
            || (path.exists() && !path.is_dir());
        Ok(text.parse().ok().filter(|_| !is_file).map_or_else(|| Self::File(path.into()), Self::Named))
    }
}

impl std::fmt::Display for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Named(name) => name.bare().fmt(f),
        }
    }
}

#[derive(Default)]
pub struct Results {
    pub scans: Vec<Scan>,
    pub series: Vec<ScanSeries>,
    pub files: Vec<Fetched>,
    /// Those of the cluster or the manifests, lapsed ones too.
    pub exceptions: Vec<Arc<Exception>>,
    /// Why some Scans' files could not be had.
    pub lost: Vec<String>,
    /// The flags that left Scans out.
    pub filters: Vec<String>,
    /// Whether the Scans were sought in every namespace.
    pub spans_namespaces: bool,
    /// The folders that hold the files that are not the user's own.
    pub scratch: Vec<TempDir>,
}

impl Results {
    /// Files alone need no cluster.
    pub async fn of_sources(connection: &Connection, sources: &[Source], cascade: bool) -> Result<Self> {
        let mut results = Self::default();
        if sources.iter().any(|source| matches!(source, Source::Named(_))) {
            let (cluster, mut scans) = (connection.open().await?, Vec::new());
            for source in sources {
                if let Source::Named(name) = source {
                    scans.push(cluster.scan(name).await?);
                }
            }
            results = Self::of_scans(&cluster, scans, cascade).await?;
        }
        for source in sources {
            if let Source::File(path) = source {
                results.add_file(path)?;
            }
        }
        Ok(results)
    }

    pub async fn of_scans(cluster: &Cluster, scans: Vec<Scan>, cascade: bool) -> Result<Self> {
        let scans = if cascade { cluster.with_cascades(scans).await? } else { scans };
        Ok(Self {
            filters: no_cascade_flag(!cascade).into_iter().collect(),
            ..Self::download(cluster, scans).await?
        })
    }

    pub async fn download(cluster: &Cluster, scans: Vec<Scan>) -> Result<Self> {
        let folder = scratch()?;
        let wanted: Vec<_> = scans.iter().filter(|scan| scan.has_findings()).collect();
        let witnesses: Vec<_> = wanted.iter().copied().map(Witness::Scan).collect();
        let downloads = Downloads::new(cluster, folder.path());
        let (fetched, exceptions) = tokio::join!(
            downloads::each(&wanted, |scan| downloads.findings(scan)),
            Box::pin(cluster.exceptions(&witnesses))
        );
        let exceptions = exceptions.or_warn();
        let mut results = Self { scans, exceptions, scratch: vec![folder], ..Self::default() };
        for file in fetched {
            match file {
                Ok(file) => results.files.push(file),
                Err(why) => results.lost.push(why),
            }
        }
        Ok(results)
    }

    /// Why findings may be missing, besides what the findings themselves say.
    pub fn doubts(&self) -> impl Iterator<Item = String> {
        let (scans, series) = (self.scans.iter(), self.series.iter());
        self.lost.iter().cloned().chain(scans.filter_map(not_done)).chain(series.filter_map(last_failure))
    }

    /// Whether whole Scans' findings are absent, so that nothing can be called fixed.
    pub fn lack_scans(&self) -> bool {
        self.doubts().next().is_some()
    }

    /// A pipe is copied, since a diff reads twice.
    fn add_file(&mut self, path: &Path) -> Result<()> {
        let (name, mut path) = (path.display().to_string(), path.to_owned());
        if name == "-" || !path.is_file() {
            let mut pipe: Box<dyn Read> =
                if name == "-" { Box::new(io::stdin()) } else { Box::new(open(&name, &path)?) };
            let folder = scratch()?;
            path = folder.path().join("findings.json");
            io::copy(&mut pipe, &mut File::create(&path)?).with_context(|| format!("cannot read {name}"))?;
            self.scratch.push(folder);
        }
        self.files.push(Fetched { name, path, namespace: None });
        Ok(())
    }

    pub fn each_file(&self, mut read: impl FnMut(File) -> Result<()>) -> Result<()> {
        self.files.iter().try_for_each(|file| read(file.open()?).with_context(|| stopped_in(&file.name)))
    }

    /// Whether there is nothing to show. An empty list would then read as "nothing was found".
    pub fn are_missing(&self) -> bool {
        if self.files.is_empty() {
            let failed = self.doubts().skip(self.lost.len()).filter(|_| self.scans.is_empty());
            self.lost.iter().cloned().chain(failed).for_each(say);
            let only = self.scans.first().filter(|_| self.scans.len() == 1);
            let why = only.map(|scan| format!(": {} is {:?}", scan.name(), scan.state()));
            say(format_args!("No Scan has given findings{}.", why.unwrap_or_default()));
        }
        self.files.is_empty()
    }
}

pub fn not_done(scan: &Scan) -> Option<String> {
    (scan.state() != ScanState::Done)
        .then(|| format!("{} did not reach Done: it is {:?}.", Witness::Scan(scan), scan.state()))
}

pub fn incomplete(namespace: &str, scan: &str, cause: &str) -> String {
    format!("Scan {namespace}/{scan} is incomplete. {cause}")
}

pub fn no_cascade_flag(is_set: bool) -> Option<String> {
    is_set.then(|| "--no-cascade".into())
}

pub fn last_failure(series: &ScanSeries) -> Option<String> {
    let (namespace, run) = (series.namespace_name(), series.spec.last_run.as_ref()?);
    Some(format!("Scan {namespace}/{}, the last of its series, failed. {}", run.scan, run.failure.as_ref()?))
}

pub fn stopped_in(name: &str) -> String {
    format!("stopped in the findings of {name}")
}
