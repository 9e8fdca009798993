//! A fresh link, or a runner's output so far, for whoever may read a Scan. A link dies with the credentials that
//! signed it, and the proof of having read it does not.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::{Method, StatusCode};
use kube::Api;
use scanmill_api::Scan;
use scanmill_plan::home::{Origin, Place};
use scanmill_plan::job::File;
use scanmill_plan::{links, names};
use scanmill_protocol::Output;
use scanmill_runtime::ObjectKey;
use serde::Deserialize;

use super::{Grantor, NOT_YET, Refusal, passing};
use crate::cache::WireScan;

const NO_PROOF: Refusal = (StatusCode::FORBIDDEN, "that is not the link in the Scan's status");
const NO_FILES: Refusal = (StatusCode::GONE, "the files that the Scan points to are not its own");

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Wanted {
    Report,
    Findings,
    Output,
}

#[derive(Deserialize)]
pub struct Shown {
    proof: String,
    /// How much of the output the reader has.
    #[serde(default)]
    offset: u64,
}

pub async fn renew(
    State(grantor): State<Arc<Grantor>>,
    Path((namespace, name, wanted)): Path<(String, String, Wanted)>,
    Query(Shown { proof, .. }): Query<Shown>,
) -> Result<String, Refusal> {
    let scan = read_by(&grantor, ObjectKey::new(namespace, name), &proof).await?;
    let place = match Origin::of(&scan) {
        Origin::Own => Some(Place::own(&scan)),
        Origin::Copied => None,
        Origin::Claimed(home) => {
            let record = grantor.files.record(&home, &scan).await.map_err(passing)?;
            record.and_then(|record| Place::restored(&scan, &home, &record))
        }
    };
    let file = match wanted {
        Wanted::Report => File::Report,
        Wanted::Findings => File::Findings,
        Wanted::Output => File::Output,
    };
    grantor.files.brief_link(&place.ok_or(NO_FILES)?, Method::GET, file).await.map_err(passing)
}

/// The attempt that a runner has in hand, and what it has printed.
pub async fn live_output(
    State(grantor): State<Arc<Grantor>>,
    Path((namespace, name)): Path<(String, String)>,
    Query(Shown { proof, offset }): Query<Shown>,
) -> Result<Json<Option<(u32, Output)>>, Refusal> {
    grantor.runners.is_leading().then_some(()).ok_or(NOT_YET)?;
    let scan = read_by(&grantor, ObjectKey::new(namespace, name), &proof).await?;
    Ok(Json(grantor.runners.output_of(&scan, offset)))
}

/// The Scan, if `proof` shows that its status has been read.
async fn read_by(grantor: &Grantor, key: ObjectKey, proof: &str) -> Result<Scan, Refusal> {
    grantor.caches.scans.get(&key).ok_or(NO_PROOF)?.map_err(|_| NO_PROOF)?;
    // The cache holds no links.
    let _turn = grantor.reads.acquire().await;
    let stored = Api::<WireScan>::namespaced(grantor.client.clone(), &key.namespace).get_opt(&key.name).await;
    let scan = stored.map_err(passing)?.ok_or(NO_PROOF)?.scan;
    // Digests are compared, so that timing tells nothing of the proof.
    let is_right =
        links::proof(&scan).is_some_and(|right| names::digest(&[&right]) == names::digest(&[proof]));
    is_right.then_some(scan).ok_or(NO_PROOF)
}
