//! The admission webhook. Every replica serves it, and keeps it registered and its certificate fresh.
//!
//! To review another kind, add a `Webhook` to [`webhooks::all`]: routes and registration follow from it.

mod author;
mod certificates;
mod guard;
mod probe;
mod registration;
mod review;
mod upkeep;
mod verdict;
mod webhooks;

use std::sync::Arc;
use std::time::Duration;

use kube::Client;
use scanmill_runtime::lease::Leadership;
use scanmill_runtime::readiness::Readiness;
use scanmill_runtime::shutdown::CancellationToken;
use tokio::sync::watch;
use tokio::task::JoinHandle;

pub use self::probe::await_webhook;
use self::upkeep::Upkeep;
use super::https;
use crate::cache::Caches;
use crate::controllers::discovery::Authors;
use crate::error::StartError;
use crate::settings::WebhookSettings;

/// How long the API server may go on calling a replica that is stopping.
const LAME_DUCK: Duration = Duration::from_secs(5);

/// It is only ever shown.
type Failure = Box<dyn std::error::Error + Send + Sync>;

/// What reviews look things up in.
pub struct Reviewer {
    /// It must let a follower write.
    pub client: Client,
    pub caches: Arc<Caches>,
    pub authors: Arc<Authors>,
}

/// Starts the webhook in the background, if it is turned on.
/// The task that it returns ends when, after `shutdown`, the process may end too.
pub async fn serve(
    settings: &WebhookSettings,
    namespace: &str,
    reviewer: Reviewer,
    leadership: Leadership,
    readiness: &Readiness,
    shutdown: CancellationToken,
) -> Result<Option<JoinHandle<()>>, StartError> {
    let Some(name) = &settings.webhook_name else { return Ok(None) };
    if !reviewer.caches.uses_cluster_kinds {
        let problem = "policies are cluster-scoped: with --namespaces, also give --cluster-resources";
        return Err(StartError::setting("--webhook-name", problem));
    }
    let listener = settings.webhook_bind_address.bind().await?;
    let listener = listener.ok_or_else(|| StartError::setting("--webhook-bind-address", "it is off"))?;

    let webhooks = webhooks::all(&reviewer.caches.scope);
    let upkeep = Upkeep::new(
        name,
        settings,
        namespace,
        &reviewer.caches.scope,
        &webhooks,
        reviewer.client.clone(),
        leadership,
    )?;
    let (identity, current) = watch::channel(None);
    tokio::spawn(upkeep.run(identity, readiness.pending("registering the webhook")));
    let routes = review::routes(webhooks, &Arc::new(reviewer), readiness);
    tokio::spawn(https::serve(listener, current, routes, shutdown.clone()));
    Ok(Some(tokio::spawn(async move {
        shutdown.cancelled().await;
        tokio::time::sleep(LAME_DUCK).await;
    })))
}
