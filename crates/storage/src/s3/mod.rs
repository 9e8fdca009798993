//! Signs URLs for an S3-compatible bucket.

mod bucket;
mod credentials;

use std::time::Duration;

use http::Method;
use object_store::{
    aws::AmazonS3,
    path::Path,
    signer::{SignedUrlOptions, Signer as _},
};
use scanmill_transfer::{Client, Error, SignedUrl, element};
use tokio::{
    sync::{Mutex, OnceCell},
    time::Instant,
};

use self::{
    bucket::{Bucket, DEFAULT_REGION},
    credentials::{Connector, Credentials},
};
use crate::{Key, Settings, SettingsError};

/// The lifetime of a URL that is used at once. It is S3's allowance for clock skew.
pub const BRIEF_URL_LIFETIME: Duration = Duration::from_mins(15);
/// A URL dies with the temporary credentials that signed it. Those last an hour, so replacing them this early
/// leaves every URL at least 50 minutes.
const SESSION_AGE: Duration = Duration::from_mins(10);
const SESSION_LIFE: Duration = Duration::from_hours(1);
/// After a failure, callers share its error for this long instead of each waiting for their own.
const FAILURE_AGE: Duration = Duration::from_secs(1);
const RENEWAL_RETRY: Duration = Duration::from_secs(30);

pub(crate) struct Signer {
    bucket: Bucket,
    credentials: Credentials,
    region: OnceCell<String>,
    session: Mutex<Option<Session>>,
}

struct Session {
    signer: Result<AmazonS3, Error>,
    until: Instant,
}

impl Signer {
    pub fn new(endpoint: &str, settings: &Settings) -> Result<Self, SettingsError> {
        let bucket = Bucket::new(endpoint, settings)?;
        let region = OnceCell::new_with(bucket.known_region.clone());
        Ok(Self { bucket, credentials: Credentials::new(settings)?, region, session: Mutex::default() })
    }

    pub fn credential_life(&self) -> Option<Duration> {
        self.credentials.are_temporary().then_some(SESSION_LIFE.saturating_sub(SESSION_AGE))
    }

    pub async fn sign(
        &self,
        client: &Client,
        method: Method,
        key: &Key,
        lifetime: Duration,
    ) -> Result<SignedUrl, Error> {
        let path = Path::parse(key.as_str()).map_err(|error| Error::BadUrl(error.to_string()))?;
        let url = self.current(client).await?.signed_url(method, &path, lifetime).await;
        url.map(SignedUrl::from).map_err(credentials::failure)
    }

    async fn current(&self, client: &Client) -> Result<AmazonS3, Error> {
        let mut session = self.session.lock().await;
        if let Some(session) = session.as_ref().filter(|session| Instant::now() < session.until) {
            return session.signer.clone();
        }
        let (signer, age) = match (self.open(client).await, session.take()) {
            (Ok(signer), _) => (Ok(signer), SESSION_AGE),
            (Err(error), Some(Session { signer: Ok(previous), .. })) => {
                tracing::warn!(%error, "keeping the storage credentials that are in use");
                (Ok(previous), RENEWAL_RETRY)
            }
            (Err(error), _) => (Err(error), FAILURE_AGE),
        };
        session.insert(Session { signer, until: Instant::now() + age }).signer.clone()
    }

    async fn open(&self, client: &Client) -> Result<AmazonS3, Error> {
        let credentials = self.credentials.fetch().await?;
        let in_region = |region: &str| {
            let builder = self.bucket.builder(region).with_credentials(credentials.clone());
            builder.with_http_connector(Connector { remote: false }).build().map_err(credentials::failure)
        };
        let discover = || async { self.discover_region(client, &in_region(DEFAULT_REGION)?).await };
        in_region(self.region.get_or_try_init(discover).await?)
    }

    /// Asks with GetBucketLocation. A service that insists on its own region names it when it refuses.
    async fn discover_region(&self, client: &Client, signer: &AmazonS3) -> Result<String, Error> {
        let options = SignedUrlOptions::default().with_query([("location", "")]);
        let url = signer.signed_url_opts(Method::GET, &Path::default(), BRIEF_URL_LIFETIME, &options).await;
        let region = match client.document(&url.map_err(credentials::failure)?.into()).await {
            Ok(document) => match element(&document, "LocationConstraint").unwrap_or_default() {
                "" => DEFAULT_REGION.into(),
                "EU" => "eu-west-1".into(),
                region => region.into(),
            },
            Err(Error::Refused(refusal)) if !refusal.region.is_empty() => refusal.region,
            Err(Error::Refused(refusal))
                if matches!(refusal.code.as_str(), "AccessDenied" | "NotImplemented") =>
            {
                let region = self.bucket.likely_region.clone();
                tracing::warn!(%refusal, region, "guessing the bucket's region; set S3_REGION if it is wrong");
                region
            }
            Err(error) => return Err(error),
        };
        if bucket::is_name(&region) {
            Ok(region)
        } else {
            Err(Error::Setup(format!("the store names its region {region:.64?}; set S3_REGION")))
        }
    }
}
