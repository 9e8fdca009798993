//! A fresh link, a runner's output so far or the exceptions in force, for whoever may read a Scan or a series.
//! A link dies with the credentials that signed it, and the proof of having read it does not.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::{Method, StatusCode};
use kube::Api;
use scanmill_api::{Scan, ScanSeries};
use scanmill_plan::exception::Terms;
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

pub async fn renew_series(
    State(grantor): State<Arc<Grantor>>,
    Path((namespace, name)): Path<(String, String)>,
    Query(Shown { proof, .. }): Query<Shown>,
) -> Result<String, Refusal> {
    let series = series_read_by(&grantor, &ObjectKey::new(namespace, name), &proof).ok_or(NO_PROOF)?;
    let record = series.spec.record.as_ref().ok_or(NO_PROOF)?;
    grantor.files.brief_series_link(&series, &record.id).await.map_err(passing)
}

/// The exceptions that hold in the namespace, for whoever may read the findings of a Scan or a series there.
/// Kubernetes' roles cannot show a tenant the cluster's.
pub async fn exceptions(
    State(grantor): State<Arc<Grantor>>,
    Path((namespace, name)): Path<(String, String)>,
    Query(Shown { proof, .. }): Query<Shown>,
) -> Result<Json<Vec<Terms>>, Refusal> {
    let key = ObjectKey::new(namespace, name);
    if series_read_by(&grantor, &key, &proof).is_none() {
        read_by(&grantor, key.clone(), &proof).await?;
    }
    Ok(Json(grantor.caches.exceptions.seen_from(&key.namespace).iter().map(|it| it.terms.clone()).collect()))
}

fn series_read_by(grantor: &Grantor, key: &ObjectKey, proof: &str) -> Option<Arc<ScanSeries>> {
    grantor.caches.series.get(key)?.ok().filter(|series| is_right(links::proof_of_series(series), proof))
}

/// Digests are compared, so that timing tells nothing of the proof.
fn is_right(right: Option<String>, shown: &str) -> bool {
    right.is_some_and(|right| names::digest(&[&right]) == names::digest(&[shown]))
}

/// The Scan, if `proof` shows that its status has been read.
async fn read_by(grantor: &Grantor, key: ObjectKey, proof: &str) -> Result<Scan, Refusal> {
    grantor.caches.scans.get(&key).ok_or(NO_PROOF)?.map_err(|_| NO_PROOF)?;
    // The cache holds no links.
    let _turn = grantor.reads.acquire().await;
    let stored = Api::<WireScan>::namespaced(grantor.client.clone(), &key.namespace).get_opt(&key.name).await;
    let scan = stored.map_err(passing)?.ok_or(NO_PROOF)?.scan;
    is_right(links::proof(&scan), proof).then_some(scan).ok_or(NO_PROOF)
}
