//! The calls of runners' agents.

use std::sync::Arc;

use axum::Json;
use axum::extract::{FromRequest, Request, State};
use axum::http::StatusCode;
use scanmill_protocol::Order;
use scanmill_runtime::ObjectKey;

use super::identity::{STRANGER, identify};
use super::{Grantor, NOT_YET, Refusal};
use crate::controllers::runners::Unanswered;

const MALFORMED: Refusal = (StatusCode::BAD_REQUEST, "that is no call of a runner");
const DISMISSED: Refusal = (StatusCode::GONE, "the runner is no longer needed");

pub async fn call(State(grantor): State<Arc<Grantor>>, request: Request) -> Result<Json<Order>, Refusal> {
    grantor.runners.is_leading().then_some(()).ok_or(NOT_YET)?;
    // The body of a stranger is never read.
    let (bearer, job) = identify(&grantor, &request.headers().clone()).await?;
    let (crew, _) = job.runner.as_deref().ok_or(STRANGER)?;
    let Json(call) = Json::from_request(request, &()).await.map_err(|_| MALFORMED)?;
    let key = ObjectKey::new(crew.namespace.clone(), &*job.view.name);
    match grantor.runners.answer(crew, &key, &bearer.pod.uid, call).await {
        Ok(order) => Ok(Json(order)),
        Err(Unanswered::NotLeading) => Err(NOT_YET),
        Err(Unanswered::Dismissed) => Err(DISMISSED),
    }
}
