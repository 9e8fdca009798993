//! `scanmill uninstall`: takes the finalizer off Scans, so that they and their namespaces can be deleted
//! when no operator is left to do it.

use std::pin::pin;

use anyhow::{Context, Result, ensure};
use futures::{FutureExt, StreamExt, TryStreamExt};
use kube::api::{ListParams, ObjectMeta, Patch, PatchParams};
use kube::{Api, Client};
use scanmill_api::Scan;
use scanmill_plan::finalizer::other_finalizers;
use serde_json::json;

use crate::cluster::{Connection, brief, paged};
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
        let namespace = client.default_namespace();
        let (scans, place): (Api<Scan>, _) = if self.all_namespaces {
            (Api::all(client.clone()), "all namespaces".to_owned())
        } else {
            (Api::namespaced(client.clone(), namespace), format!("namespace {namespace}"))
        };

        let (mut freed, mut failed) = (0, 0);
        // Metadata alone, so that a Scan which cannot be decoded is freed too.
        let scans = &scans;
        let listed = paged(ListParams::default(), |params| async move { scans.list_metadata(&params).await });
        let mut outcomes = pin!(
            listed.map_ok(|scan| free(client.clone(), scan.metadata).map(Ok)).try_buffer_unordered(AT_ONCE)
        );
        while let Some(outcome) = outcomes.next().await {
            match outcome.with_context(|| format!("cannot list the Scans in {place}"))? {
                Ok(was_held) => freed += usize::from(was_held),
                Err(problem) => {
                    say(format_args!("{problem:#}"));
                    failed += 1;
                }
            }
        }
        println!("Scans freed in {place}: {freed}. Their stored files are kept.");
        ensure!(failed == 0, "Scans that could not be freed: {failed}");
        Ok(())
    }
}

/// Returns whether the Scan had the finalizer.
async fn free(client: Client, mut metadata: ObjectMeta) -> Result<bool> {
    let namespace = metadata.namespace.take().unwrap_or_default();
    let name = metadata.name.take().unwrap_or_default();
    let scans = Api::<Scan>::namespaced(client, &namespace);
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
            Err(error) => return Err(brief(error)).context(format!("Scan {namespace}/{name}")),
        }
    }
    Ok(false)
}
