//! Brings findings files and records into a scratch folder, a few at a time.

use std::fs::File;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result};
use futures::{StreamExt, stream};
use scanmill_api::{Scan, ScanSeries};
use scanmill_findings::diff::Change;
use scanmill_findings::series::{Head, sift};
use scanmill_transfer::Client;
use tempfile::TempDir;
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;
use tokio_util::io::SyncIoBridge;

use crate::cluster::{Cluster, Witness};

const AT_ONCE: usize = 8;

/// Takes a finding's head and the number of its series' last run. It gives the change to show the finding with, or
/// `None` to leave it out.
pub type Choose = Arc<dyn Fn(&Head, u64) -> Option<Change> + Send + Sync>;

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

/// Each error is a sentence that names what could not be had.
pub struct Downloads<'a> {
    cluster: &'a Cluster,
    storage: Client,
    folder: &'a Path,
    slots: Semaphore,
    count: AtomicUsize,
}

impl<'a> Downloads<'a> {
    pub fn new(cluster: &'a Cluster, folder: &'a Path) -> Self {
        Self { cluster, storage: Client::new(), folder, slots: Semaphore::new(AT_ONCE), count: 0.into() }
    }

    pub async fn findings(&self, scan: &Scan) -> Result<Fetched, String> {
        let (_slot, path) = (self.slots.acquire().await, self.next_path());
        let outcome = self.cluster.download(&self.storage, scan, &path).await;
        fetched(Witness::Scan(scan), path, outcome)
    }

    /// Keeps only the chosen findings: writing the rest down would take longer than fetching them.
    pub async fn record(&self, series: &ScanSeries, choose: &Choose) -> Result<Fetched, String> {
        let (_slot, path, choose) = (self.slots.acquire().await, self.next_path(), choose.clone());
        let save = async {
            let record = SyncIoBridge::new(self.cluster.record(&self.storage, series).await?);
            let file = File::create(&path)?;
            Ok(spawn_blocking(move || sift(record, file, |head, run| choose(head, run).is_some())).await??)
        };
        let outcome = save.await;
        fetched(Witness::Series(series), path, outcome)
    }

    fn next_path(&self) -> PathBuf {
        self.folder.join(self.count.fetch_add(1, Ordering::Relaxed).to_string())
    }
}

fn fetched(source: Witness, path: PathBuf, outcome: Result<()>) -> Result<Fetched, String> {
    outcome.map_err(|error| format!("Cannot fetch the findings of {source}: {error:#}"))?;
    Ok(Fetched { name: source.to_string(), path, namespace: Some(source.namespace().into()) })
}

/// The results of `fetch` for each item, in order, with as many under way as can download.
pub async fn each<'a, Item, Fetch: Future + Send + 'a>(
    items: &'a [Item],
    fetch: impl Fn(&'a Item) -> Fetch + Send + 'a,
) -> Vec<Fetch::Output>
where
    Item: Sync,
    Fetch::Output: Send,
{
    stream::iter(items).map(fetch).buffered(AT_ONCE).boxed().collect().await
}

/// A folder that only this user can read.
pub fn scratch() -> io::Result<TempDir> {
    tempfile::Builder::new().prefix("scanmill-").permissions(std::fs::Permissions::from_mode(0o700)).tempdir()
}

pub fn open(name: &str, path: &Path) -> Result<File> {
    File::open(path).with_context(|| format!("cannot open {name}"))
}
