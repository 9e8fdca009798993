//! Findings files on this machine, and the Scans that they came from.
//!
//! All are fetched before any is shown. One that cannot be had costs only its own Scan's findings.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use anyhow::{Context, Result};
use futures::{StreamExt, TryFutureExt, stream};
use scanmill_api::{Scan, ScanSeries, ScanState};
use scanmill_findings::diff::Change;
use scanmill_findings::series::{Head, sift};
use scanmill_plan::exception::Exception;
use tempfile::TempDir;
use tokio::task::spawn_blocking;
use tokio_util::io::SyncIoBridge;

use crate::cluster::{Cluster, Connection, Content, Name, Witness};
use crate::terminal::say;

const DOWNLOADS_AT_ONCE: usize = 8;

/// Takes a finding's head and the number of its series' last run. It gives the change to show the finding with, or
/// `None` to leave it out.
pub type Choose = Arc<dyn Fn(&Head, u64) -> Option<Change> + Send + Sync>;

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

/// A findings file, or the record of a series.
pub struct Fetched {
    /// What errors call it.
    pub name: String,
    pub path: PathBuf,
    /// Unknown for a file of the user's.
    pub namespace: Option<String>,
}

impl Fetched {
    pub fn open(&self) -> Result<File> {
        open(&self.name, &self.path)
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
        Self::download(cluster, if cascade { cluster.with_cascades(scans).await? } else { scans }).await
    }

    pub async fn download(cluster: &Cluster, scans: Vec<Scan>) -> Result<Self> {
        Self::download_both(cluster, scans, Vec::new(), &(Arc::new(|_: &Head, _| None) as Choose)).await
    }

    /// The files are those of the Scans, and then those of the series with only the chosen findings.
    pub async fn download_both(
        cluster: &Cluster,
        scans: Vec<Scan>,
        series: Vec<ScanSeries>,
        choose: &Choose,
    ) -> Result<Self> {
        let (folder, storage) = (scratch()?, scanmill_transfer::Client::new());
        let of_scans = scans.iter().filter(|scan| scan.has_findings()).map(Witness::Scan);
        let wanted: Vec<_> = of_scans
            .chain(series.iter().filter(|it| it.spec.record.is_some()).map(Witness::Series))
            .collect();
        let fetch = async |(number, &wanted): (usize, &Witness<'_>)| {
            let path = folder.path().join(number.to_string());
            let fetched = match wanted {
                Witness::Scan(scan) => cluster.download(&storage, scan, &path).await,
                Witness::Series(series) => {
                    let record = cluster.record(&storage, series);
                    record.and_then(|record| save_chosen(record, choose.clone(), path.clone())).await
                }
            };
            let (name, namespace) = (wanted.to_string(), Some(wanted.namespace().into()));
            fetched
                .map_err(|error| format!("Cannot fetch the findings of {name}: {error:#}"))
                .map(|()| Fetched { name, path, namespace })
        };
        let fetched = stream::iter(wanted.iter().enumerate()).map(fetch).buffered(DOWNLOADS_AT_ONCE);
        let (fetched, exceptions) =
            tokio::join!(fetched.collect::<Vec<_>>(), Box::pin(cluster.exceptions(&wanted)));
        let mut results = Self { scans, series, exceptions, scratch: vec![folder], ..Self::default() };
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
        let unfinished = self.scans.iter().filter(|scan| scan.state() != ScanState::Done);
        let doubt =
            |scan: &Scan| format!("Scan {} did not reach Done: it is {:?}.", scan.name(), scan.state());
        let failed = self.series.iter().filter_map(|series| {
            let run = series.spec.last_run.as_ref()?;
            Some(format!(
                "Scan {}/{}, the last of its series, failed. {}",
                series.namespace_name(),
                run.scan,
                run.failure.as_ref()?
            ))
        });
        self.lost.iter().cloned().chain(unfinished.map(doubt)).chain(failed)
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

/// Most questions are about few findings, and writing the rest down would take longer than fetching them.
async fn save_chosen(record: Content, choose: Choose, path: PathBuf) -> Result<()> {
    let record = SyncIoBridge::new(record);
    spawn_blocking(move || Ok(sift(record, File::create(path)?, |head, run| choose(head, run).is_some())?))
        .await?
}

pub fn scratch() -> io::Result<TempDir> {
    use std::os::unix::fs::PermissionsExt;
    tempfile::Builder::new().prefix("scanmill-").permissions(std::fs::Permissions::from_mode(0o700)).tempdir()
}

pub fn stopped_in(name: &str) -> String {
    format!("stopped in the findings of {name}")
}

fn open(name: &str, path: &Path) -> Result<File> {
    File::open(path).with_context(|| format!("cannot open {name}"))
}
