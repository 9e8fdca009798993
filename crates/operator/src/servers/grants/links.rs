//! A fresh link for whoever may read a Scan. A link dies with the credentials that signed it, and the proof of
//! having read it does not.

use std::sync::Arc;

use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use kube::Api;
use scanmill_plan::home::{Origin, Place};
use scanmill_plan::job::File;
use scanmill_plan::{links, names};
use scanmill_runtime::ObjectKey;
use serde::Deserialize;

use super::{Grantor, Refusal, passing};
use crate::cache::WireScan;

const NO_PROOF: Refusal = (StatusCode::FORBIDDEN, "that is not the link in the Scan's status");
const NO_FILES: Refusal = (StatusCode::GONE, "the files that the Scan points to are not its own");

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Wanted {
    Report,
    Findings,
}

#[derive(Deserialize)]
pub struct Shown {
    proof: String,
}

pub async fn renew(
    State(grantor): State<Arc<Grantor>>,
    Path((namespace, name, wanted)): Path<(String, String, Wanted)>,
    Query(Shown { proof }): Query<Shown>,
) -> Result<String, Refusal> {
    let key = ObjectKey::new(namespace, name);
    grantor.caches.scans.get(&key).ok_or(NO_PROOF)?.map_err(|_| NO_PROOF)?;
    // The cache holds no links.
    let _turn = grantor.reads.acquire().await;
    let stored = Api::<WireScan>::namespaced(grantor.client.clone(), &key.namespace).get_opt(&key.name).await;
    let scan = stored.map_err(passing)?.ok_or(NO_PROOF)?.scan;
    // Digests are compared, so that timing tells nothing of the proof.
    if links::proof(&scan).is_none_or(|right| names::digest(&[&right]) != names::digest(&[&proof])) {
        return Err(NO_PROOF);
    }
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
    };
    grantor.files.brief_link(&place.ok_or(NO_FILES)?, file).await.map_err(passing)
}
