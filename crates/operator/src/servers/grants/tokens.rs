//! Learns which pod a service-account token is bound to. The API server's public keys are kept, so it takes no
//! request for each pod.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jsonwebtoken::jwk::JwkSet;
use jsonwebtoken::{DecodingKey, Validation, decode, decode_header};
use kube::Client;
use scanmill_plan::job::AUDIENCE;
use serde::Deserialize;
use tokio::sync::Mutex;

use crate::error::Result;

/// A key that the cluster has withdrawn is trusted for this long.
const MAX_AGE: Duration = Duration::from_mins(10);
/// A token with an unknown key has them fetched again, but not more often than this.
const MIN_AGE: Duration = Duration::from_secs(5);

pub struct Tokens {
    client: Client,
    /// With when they were last asked for.
    keys: Mutex<(Arc<JwkSet>, Option<Instant>)>,
}

#[derive(Deserialize)]
pub struct Bearer {
    pub namespace: String,
    pub pod: BoundPod,
}

#[derive(Deserialize)]
pub struct BoundPod {
    pub name: String,
    pub uid: String,
}

#[derive(Deserialize)]
struct Claims {
    #[serde(rename = "kubernetes.io")]
    bearer: Bearer,
}

impl Tokens {
    pub fn new(client: Client) -> Self {
        Self { client, keys: Mutex::new((Arc::new(JwkSet { keys: Vec::new() }), None)) }
    }

    /// `None` unless the cluster made the token for a pod and for us, and it has not expired.
    pub async fn bearer(&self, token: &str) -> Option<Bearer> {
        let header = decode_header(token).ok()?;
        let keys = self.keys_with(header.kid.as_deref()?).await;
        let key = DecodingKey::from_jwk(keys.find(header.kid.as_deref()?)?).ok()?;
        // The library refuses an algorithm that is not of the key's family.
        let mut validation = Validation::new(header.alg);
        validation.set_audience(&[AUDIENCE]);
        validation.set_required_spec_claims(&["aud", "exp"]);
        Some(decode::<Claims>(token, &key, &validation).ok()?.claims.bearer)
    }

    async fn keys_with(&self, id: &str) -> Arc<JwkSet> {
        let (keys, asked) = &mut *self.keys.lock().await;
        let life = if keys.find(id).is_some() { MAX_AGE } else { MIN_AGE };
        if asked.is_none_or(|asked| asked.elapsed() > life) {
            match self.fetch().await {
                Ok(fresh) => *keys = Arc::new(fresh),
                Err(error) => tracing::warn!(%error, "cannot read the keys that sign pods' tokens"),
            }
            *asked = Some(Instant::now());
        }
        keys.clone()
    }

    async fn fetch(&self) -> Result<JwkSet> {
        let request =
            hyper::Request::get("/openid/v1/jwks").body(Vec::new()).map_err(kube::Error::HttpError)?;
        Ok(self.client.request(request).await?)
    }
}
