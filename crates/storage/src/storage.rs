//! The configured store: keys in, signed URLs and transfers out.

use std::{sync::Arc, time::Duration};

use http::Method;
use scanmill_transfer::{Body, ByteStream, Client, Error, Outcome, SignedUrl, Spool, Stored};

use crate::{
    Key, KeyError, KeyTemplate, ScanFields, Settings, SettingsError,
    s3::{self, BRIEF_URL_LIFETIME},
    settings::{base_url, given, secret},
    store,
};

/// The longest that S3 honours a signed URL. A longer lifetime is cut to this.
pub const MAX_URL_LIFETIME: Duration = Duration::from_hours(7 * 24);

/// An S3 bucket or a volume store. Clones share credentials and connections.
#[derive(Clone)]
pub struct Storage {
    signer: Arc<Signer>,
    template: Arc<KeyTemplate>,
    client: Client,
}

enum Signer {
    S3(Box<s3::Signer>),
    Store(Box<store::Signer>),
}

impl Signer {
    fn new(settings: &Settings) -> Result<Self, SettingsError> {
        match (given(&settings.s3_endpoint), given(&settings.store_url)) {
            (Some(endpoint), None) => Ok(Self::S3(Box::new(s3::Signer::new(endpoint, settings)?))),
            (None, Some(url)) => {
                let key = store::SigningKey::new(secret(&settings.store_key).unwrap_or_default())?;
                Ok(Self::Store(Box::new(store::Signer::new(base_url("SCANMILL_STORE_URL", url)?, key))))
            }
            (Some(_), Some(_)) => {
                Err(SettingsError::new("S3_ENDPOINT", "set it or SCANMILL_STORE_URL, not both"))
            }
            (None, None) => Err(SettingsError::new(
                "S3_ENDPOINT",
                "not set; set it to use an S3 bucket, or set SCANMILL_STORE_URL to use `scanmill store`",
            )),
        }
    }
}

impl Storage {
    /// Checks the settings. It sends no request, so a store that is down does not stop a start.
    pub fn new(settings: &Settings) -> Result<Self, SettingsError> {
        let client = settings.authority().map_or_else(|| Ok(Client::new()), Client::trusting);
        Ok(Self {
            template: Arc::new(settings.key_template()?),
            signer: Arc::new(Signer::new(settings)?),
            client: client.map_err(|error| SettingsError::new("SCANMILL_AUTHORITY_CERT", error))?,
        })
    }

    /// How long a URL is sure to last, if that is less than it says.
    pub fn credential_life(&self) -> Option<Duration> {
        match &*self.signer {
            Signer::S3(bucket) => bucket.credential_life(),
            Signer::Store(_) => None,
        }
    }

    /// See [`Client::observed`].
    pub fn observed(self, observer: impl Fn(&Method, Outcome, Duration) + Send + Sync + 'static) -> Self {
        Self { client: self.client.observed(observer), ..self }
    }

    /// The key of a Scan's file under the configured template.
    pub fn key(&self, scan: &ScanFields<'_>, filename: &str) -> Result<Key, KeyError> {
        Ok(self.template.render(scan, filename)?.owned_by(Some(scan.namespace)))
    }

    pub fn client(&self) -> &Client {
        &self.client
    }

    /// Signs a URL for one method on one key. This is local work, except when the bucket's region is not yet
    /// known or temporary credentials are due.
    pub async fn sign(&self, method: Method, key: &Key, lifetime: Duration) -> Result<SignedUrl, Error> {
        let lifetime = lifetime.clamp(Duration::from_secs(1), MAX_URL_LIFETIME);
        match &*self.signer {
            Signer::S3(bucket) => bucket.sign(&self.client, method, key, lifetime).await,
            Signer::Store(store) => Ok(store.sign(&method, key, lifetime)),
        }
    }

    /// Describes a file, or gives `None` if the store says that there is no such file.
    pub async fn head(&self, key: &Key) -> Result<Option<Stored>, Error> {
        match self.client.head(&self.own_url(Method::HEAD, key).await?).await {
            // Only the answer to a GET tells a missing file from a missing bucket.
            Err(Error::Refused(refusal)) if refusal.status.is_client_error() && refusal.code.is_empty() => {
                Ok(self.get(key).await?.map(|(stored, _)| stored))
            }
            result => result,
        }
    }

    /// See [`Client::get`].
    pub async fn get(&self, key: &Key) -> Result<Option<(Stored, ByteStream)>, Error> {
        self.client.get(&self.own_url(Method::GET, key).await?).await
    }

    /// See [`Client::download`].
    pub async fn download(&self, key: &Key, limit: u64) -> Result<Option<(Stored, Spool)>, Error> {
        self.client.download(&self.own_url(Method::GET, key).await?, limit).await
    }

    /// See [`Client::put`].
    pub async fn put(&self, key: &Key, body: impl Into<Body>) -> Result<String, Error> {
        self.client.put(&self.own_url(Method::PUT, key).await?, body).await
    }

    /// See [`Client::replace`].
    pub async fn replace(&self, key: &Key, body: Body, version: Option<&str>) -> Result<bool, Error> {
        self.client.replace(&self.own_url(Method::PUT, key).await?, body, version).await
    }

    /// See [`Client::copy`].
    pub async fn copy(&self, from: &Key, to: &Key) -> Result<bool, Error> {
        self.client.copy(&self.own_url(Method::GET, from).await?, &self.own_url(Method::PUT, to).await?).await
    }

    /// See [`Client::delete`].
    pub async fn delete(&self, key: &Key) -> Result<(), Error> {
        self.client.delete(&self.own_url(Method::DELETE, key).await?).await
    }

    async fn own_url(&self, method: Method, key: &Key) -> Result<SignedUrl, Error> {
        self.sign(method, key, BRIEF_URL_LIFETIME).await
    }
}
