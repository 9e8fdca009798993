//! `scanmill uninstall`: takes the finalizer off Scans and ScanSeries, so that they and their namespaces can be deleted
//! when no operator is left to do it.

use anyhow::{Context, Result, ensure};
use futures::{FutureExt, TryStreamExt};
use kube::api::{ListParams, ObjectMeta, Patch, PatchParams};
use kube::{Api, Client};
use scanmill_api::{Scan, ScanSeries};
use scanmill_plan::finalizer::other_finalizers;
use serde_json::json;

use crate::cluster::{Connection, Kind, brief, paged, unless_unknown};
use crate::terminal::say;

const AT_ONCE: usize = 16;

#[derive(Debug, clap::Args)]
pub struct Uninstall {
    /// Free the Scans of every namespace
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Uninstall {
    pub async fn run(self) -> Result<()> {
        let client = scanmill_runtime::client::direct(&self.connection.config().await?)?;
        let namespace = (!self.all_namespaces).then(|| client.default_namespace());
        let place = namespace.map_or("all namespaces".into(), |namespace| format!("namespace {namespace}"));
        let scans = free_all::<Scan>(&client, namespace).await;
        let scans = scans.with_context(|| format!("cannot list the Scans in {place}"))?;
        let series = unless_unknown(free_all::<ScanSeries>(&client, namespace).await);
        let series = series.with_context(|| format!("cannot list the ScanSeries in {place}"))?;
        let freed = scans.iter().filter(|was_held| matches!(was_held, Ok(true))).count();
        let problems: Vec<_> = scans.into_iter().chain(series).filter_map(Result::err).collect();
        for problem in &problems {
            say(format_args!("{problem:#}"));
        }
        let failed = problems.len();
        println!("Scans freed in {place}: {freed}. Their stored files are kept.");
        ensure!(failed == 0, "Scans and series that could not be freed: {failed}");
        Ok(())
    }
}

/// Reads metadata alone, so that an object which cannot be decoded is freed too.
async fn free_all<K: Kind>(client: &Client, namespace: Option<&str>) -> Result<Vec<Result<bool>>> {
    let api =
        &namespace.map_or_else(|| Api::<K>::all(client.clone()), |it| Api::namespaced(client.clone(), it));
    let listed = paged(ListParams::default(), |params| async move { api.list_metadata(&params).await });
    listed
        .map_ok(|it| free::<K>(client.clone(), it.metadata).map(Ok))
        .try_buffer_unordered(AT_ONCE)
        .try_collect()
        .await
}

/// Returns whether the object had the finalizer.
async fn free<K: Kind>(client: Client, mut metadata: ObjectMeta) -> Result<bool> {
    let namespace = metadata.namespace.take().unwrap_or_default();
    let name = metadata.name.take().unwrap_or_default();
    let scans = Api::<K>::namespaced(client, &namespace);
    while let Some(finalizers) = other_finalizers(&metadata) {
        let patch =
            json!({"metadata": {"resourceVersion": metadata.resource_version, "finalizers": finalizers}});
        let current = match scans.patch_metadata(&name, &PatchParams::default(), &Patch::Merge(patch)).await {
            Ok(_) => return Ok(true),
            Err(kube::Error::Api(status)) if status.is_conflict() => scans.get_metadata(&name).await,
            Err(error) => Err(error),
        };
        match current {
            Ok(scan) => metadata = scan.metadata,
            Err(kube::Error::Api(status)) if status.is_not_found() => break,
            Err(error) => return Err(brief(error)).context(format!("{} {namespace}/{name}", K::kind(&()))),
        }
    }
    Ok(false)
}
