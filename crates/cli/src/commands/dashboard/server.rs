//! The dashboard's routes. Only the page itself, which holds no data, is served without the key.
//!
//! The key travels in a header and not in a cookie. So no other site can make a browser send it, and no server on
//! another port of this machine is given it.

use std::path::Path;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, CACHE_CONTROL, X_CONTENT_TYPE_OPTIONS, X_FRAME_OPTIONS};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::{Next, from_fn_with_state, map_response};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, extract};
use scanmill_plan::names::digest;
use scanmill_web::Page;

use super::findings::Sources;
use super::mirror::Mirror;
use super::scans;

type Named = extract::Path<(String, String)>;

pub fn router(mirror: Arc<Mirror>, key: &str, folder: &Path) -> Router {
    type Of<T> = State<Arc<T>>;
    let findings = Router::new()
        .route("/state", get(async |State(it): Of<Sources>| Json(it.state())))
        .route("/findings", post(async |State(it): Of<Sources>, Json(wanted)| answer(it.rows(wanted).await)))
        .route(
            "/accept",
            post(async |State(it): Of<Sources>, Json(verdict)| answer(it.accept(verdict).await.map(Json))),
        )
        .with_state(Arc::new(Sources::new(mirror.clone(), folder)));
    let scans = Router::new()
        .route("/scans", get(async |State(it): Of<Mirror>| Json(scans::all(&it))))
        .route(
            "/scans/{namespace}/{name}",
            get(async |State(it): Of<Mirror>, name: Named| answer(scans::one(&it, &name).await.map(Json))),
        )
        .route(
            "/scans/{namespace}/{name}/rerun",
            post(async |State(it): Of<Mirror>, name: Named| answer(scans::rerun(&it, &name).await.map(Json))),
        )
        .route(
            "/scans/{namespace}/{name}/cancel",
            post(async |State(it): Of<Mirror>, name: Named| {
                answer(scans::cancel(&it, &name).await.map(Json))
            }),
        )
        .with_state(mirror);
    let expected = digest(&[&format!("Bearer {key}")]);
    let api = findings.merge(scans).layer(from_fn_with_state(expected, require_key));
    let page = Html(Page::Dashboard.opening() + &Page::Dashboard.closing());
    Router::new().route("/", get(page)).nest("/api", api).layer(map_response(keep_private))
}

/// Comparing digests takes a time that tells nothing of the key.
async fn require_key(State(expected): State<String>, request: Request, next: Next) -> Response {
    let given = request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok());
    if given.is_some_and(|given| digest(&[given]) == expected) {
        next.run(request).await
    } else {
        StatusCode::UNAUTHORIZED.into_response()
    }
}

async fn keep_private(mut response: Response) -> Response {
    let headers =
        [(CACHE_CONTROL, "no-store"), (X_FRAME_OPTIONS, "DENY"), (X_CONTENT_TYPE_OPTIONS, "nosniff")];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

/// A failure is a sentence for the user.
fn answer(outcome: anyhow::Result<impl IntoResponse>) -> Response {
    outcome.map_err(|error| (StatusCode::UNPROCESSABLE_ENTITY, format!("{error:#}"))).into_response()
}
