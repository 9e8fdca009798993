//! Keeps the Secret, the two configurations and the served certificate in step. Every replica does so, with
//! conditional writes, so none waits for a leader before it serves.

use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::PostParams;
use kube::{Api, Client};
use scanmill_runtime::lease::Leadership;
use scanmill_runtime::readiness::Pending;
use scanmill_runtime::scope::Scope;
use scanmill_tls::Identity;
use tokio::sync::watch;

use super::Failure;
use super::certificates::Generations;
use super::registration::{Endpoint, Registration, trusted};
use super::webhooks::{Phase, Webhook};
use crate::api::is_conflict;
use crate::error::StartError;
use crate::servers::https::Tls;
use crate::settings::WebhookSettings;

const SECRET_KEY: &str = "certificates.json";
const INTERVAL: Duration = Duration::from_secs(10);
const STARTING_INTERVAL: Duration = Duration::from_millis(500);
const SHORTEST_LIFETIME: Duration = Duration::from_secs(10);
/// How many earlier authorities from files stay trusted, for replicas that have yet to see the new files.
const EARLIER_AUTHORITIES: usize = 3;

pub struct Upkeep {
    registrations: [Registration; 2],
    source: Source,
    leadership: Leadership,
    interval: Duration,
}

enum Source {
    Own(Box<OwnCertificates>),
    Files(PathBuf),
}

struct OwnCertificates {
    secrets: Api<Secret>,
    name: String,
    host: String,
    lifetime: Duration,
    generations: Generations,
}

impl Upkeep {
    pub fn new(
        name: &str,
        settings: &WebhookSettings,
        namespace: &str,
        scope: &Scope,
        webhooks: &[Webhook],
        client: Client,
        leadership: Leadership,
    ) -> Result<Self, StartError> {
        let lifetime = settings.webhook_cert_lifetime;
        if lifetime < SHORTEST_LIFETIME {
            return Err(StartError::setting("SCANMILL_WEBHOOK_CERT_LIFETIME", "the least is 10s"));
        }
        let endpoint = match &settings.webhook_url {
            Some(url) if url.scheme() == "https" => Endpoint::Url(url.clone()),
            Some(_) => {
                return Err(StartError::setting("SCANMILL_WEBHOOK_URL", "it must start with https://"));
            }
            None => Endpoint::Service { namespace: namespace.into(), name: name.into() },
        };
        let full_name = format!("{name}.{namespace}");
        let registrations = [Phase::Mutate, Phase::Validate]
            .map(|phase| Registration::new(client.clone(), &full_name, phase, webhooks, &endpoint, scope));
        let source = match &settings.webhook_cert_dir {
            Some(folder) => Source::Files(folder.clone()),
            None => Source::Own(Box::new(OwnCertificates {
                secrets: Api::namespaced(client, namespace),
                name: name.into(),
                host: endpoint.host(),
                lifetime,
                generations: Generations::default(),
            })),
        };
        Ok(Self { registrations, source, leadership, interval: INTERVAL.min(lifetime / 30) })
    }

    /// Holds `starting` until there is a certificate that the API server trusts.
    pub async fn run(mut self, tls: watch::Sender<Tls>, starting: Pending) {
        let (mut starting, mut served, mut complaint) = (Some(starting), None, String::new());
        loop {
            match self.step(&tls, &mut served).await {
                Ok(()) => complaint.clear(),
                // Another replica was first.
                Err(error) if error.downcast_ref().is_some_and(is_conflict) => {}
                Err(error) if error.to_string() == complaint => {}
                Err(error) => {
                    complaint = error.to_string();
                    tracing::warn!(%error, "cannot keep the webhook's certificate and registration up");
                    if let Some(starting) = &starting {
                        starting.explain(format!("registering the webhook: {error}"));
                    }
                }
            }
            starting.take_if(|_| served.is_some());
            let pause = if served.is_some() { self.interval } else { STARTING_INTERVAL };
            tokio::select! {
                () = tokio::time::sleep(pause) => {}
                () = self.leadership.gained(), if !self.leadership.is_leader() => {}
            }
        }
    }

    async fn step(&mut self, tls: &watch::Sender<Tls>, served: &mut Option<Identity>) -> Result<(), Failure> {
        // Read before the Secret, so that a write based on an outdated Secret meets a conflict.
        let stored = [self.registrations[0].read().await?, self.registrations[1].read().await?];
        let bundles = stored.each_ref().map(trusted);
        let is_trusted = |certificate: &str| bundles.iter().all(|bundle| bundle.contains(certificate));
        let (bundle, identity) = match &mut self.source {
            Source::Own(own) => {
                let generations = own.renew().await?;
                (generations.bundle(), generations.to_serve(Timestamp::now(), is_trusted).cloned())
            }
            Source::Files(folder) => {
                let (authority, identity) = read_files(folder).await?;
                (widened(&bundles[0], &authority), is_trusted(&authority).then_some(identity))
            }
        };
        if let Some(identity) = identity.filter(|identity| served.as_ref() != Some(identity)) {
            tls.send_replace(Some(identity.server_config()?));
            *served = Some(identity);
            tracing::info!("the webhook serves a new certificate");
        }
        for (registration, stored) in self.registrations.iter().zip(stored) {
            registration.write(stored, &bundle, self.leadership.is_leader()).await?;
        }
        Ok(())
    }
}

impl OwnCertificates {
    async fn renew(&mut self) -> Result<&Generations, Failure> {
        let mut secret = self.secrets.get(&self.name).await?;
        let data = secret.data.get_or_insert_default();
        let stored = data.get(SECRET_KEY).and_then(|json| serde_json::from_slice(&json.0).ok());
        let stored: Generations = stored.unwrap_or_default();
        // A deployment tool may have reset the Secret, while the other replicas still serve what it held.
        let mut generations = if stored.is_empty() { self.generations.clone() } else { stored.clone() };
        generations.renew(&self.host, Timestamp::now(), self.lifetime)?;
        if generations != stored {
            data.insert(SECRET_KEY.into(), ByteString(serde_json::to_vec(&generations)?));
            self.secrets.replace(&self.name, &PostParams::default(), &secret).await?;
        }
        self.generations = generations;
        Ok(&self.generations)
    }
}

async fn read_files(folder: &Path) -> Result<(String, Identity), Failure> {
    let read = async |name| {
        let path = folder.join(name);
        let text = tokio::fs::read_to_string(&path).await;
        text.map_err(|error| format!("cannot read {}: {error}", path.display()))
    };
    let identity = Identity { certificate: read("tls.crt").await?, key: read("tls.key").await? };
    // Read last: files that change meanwhile then give an authority that is not trusted yet.
    Ok((read("ca.crt").await?.trim().to_owned(), identity))
}

/// `bundle`, with `authority` added unless it is there.
fn widened(bundle: &str, authority: &str) -> String {
    if bundle.contains(authority) {
        return bundle.into();
    }
    let starts = bundle.rmatch_indices("-----BEGIN").map(|(start, _)| start);
    let kept = starts.take(EARLIER_AUTHORITIES).last().unwrap_or_default();
    format!("{}{authority}\n", &bundle[kept..])
}
