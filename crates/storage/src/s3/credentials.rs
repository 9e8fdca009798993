//! Where S3 credentials come from. The source is chosen once, from the settings, and never falls back: a
//! missing key must not end in a request to the metadata service.

use std::{sync::Arc, time::Duration};

use object_store::{
    ClientOptions, RetryConfig, StaticCredentialProvider,
    aws::{AmazonS3Builder, AmazonS3ConfigKey as Config, AwsCredential, AwsCredentialProvider},
    client::{HttpClient, HttpConnector},
};
use scanmill_transfer::{Error, http_client, is_loopback, root_cause};
use url::Url;

use super::bucket::own_region;
use crate::{
    Settings, SettingsError,
    settings::{base_url, given, secret},
};

const REQUEST_LIMIT: Duration = Duration::from_secs(5);

pub(super) enum Credentials {
    Fixed(AwsCredentialProvider),
    /// `remote` is false for the node's own services, which no proxy can reach and which speak plain HTTP.
    Temporary {
        config: Vec<(Config, String)>,
        remote: bool,
    },
}

impl Credentials {
    pub fn new(settings: &Settings) -> Result<Self, SettingsError> {
        match given(&settings.s3_auth_type).map(str::to_ascii_lowercase).as_deref() {
            None | Some("access-secret-key") => Self::fixed(settings),
            Some("aws-iam") => Self::of_pod(settings)?.map_or_else(|| Self::of_node(settings), Ok),
            Some("aws-irsa") => Self::of_pod(settings)?.ok_or_else(|| {
                let problem =
                    "not set, so the service account has no role; S3_AUTH_TYPE=aws-iam would use the node's";
                SettingsError::new("AWS_WEB_IDENTITY_TOKEN_FILE", problem)
            }),
            Some(other) => Err(SettingsError::new(
                "S3_AUTH_TYPE",
                format!("{other:?} is not access-secret-key, aws-iam or aws-irsa"),
            )),
        }
    }

    pub fn are_temporary(&self) -> bool {
        matches!(self, Self::Temporary { .. })
    }

    fn fixed(settings: &Settings) -> Result<Self, SettingsError> {
        let minio = (secret(&settings.s3_access_key), secret(&settings.s3_secret_key));
        let aws = (secret(&settings.aws_access_key_id), secret(&settings.aws_secret_access_key));
        let (key_id, secret_key, token) = match (minio, aws) {
            ((Some(id), Some(key)), _) => (id, key, None),
            ((None, None), (Some(id), Some(key))) => (id, key, secret(&settings.aws_session_token)),
            ((Some(_), None), _) => return Err(SettingsError::new("MINIO_SECRET_KEY", "not set")),
            ((None, None), (Some(_), None)) => {
                return Err(SettingsError::new("AWS_SECRET_ACCESS_KEY", "not set"));
            }
            ((None, _), _) => {
                return Err(SettingsError::new(
                    "MINIO_ACCESS_KEY",
                    "not set; for a role, set S3_AUTH_TYPE=aws-iam",
                ));
            }
        };
        let credential = AwsCredential {
            key_id: key_id.into(),
            secret_key: secret_key.into(),
            token: token.map(Into::into),
        };
        Ok(Self::Fixed(Arc::new(StaticCredentialProvider::new(credential))))
    }

    /// IAM roles for service accounts, or else EKS Pod Identity.
    fn of_pod(settings: &Settings) -> Result<Option<Self>, SettingsError> {
        let required =
            |name, value| given(value).map(String::from).ok_or_else(|| SettingsError::new(name, "not set"));
        let token_file = |name, value| {
            let path = required(name, value)?;
            std::fs::File::open(&path)
                .map_err(|error| SettingsError::new(name, format!("{path}: {error}")))?;
            Ok(path)
        };
        if given(&settings.aws_web_identity_token_file).or(given(&settings.aws_role_arn)).is_some() {
            let token = token_file("AWS_WEB_IDENTITY_TOKEN_FILE", &settings.aws_web_identity_token_file)?;
            let sts = sts_endpoint(settings)?;
            let remote = sts.scheme() == "https";
            let config = vec![
                (Config::WebIdentityTokenFile, token),
                (Config::RoleArn, required("AWS_ROLE_ARN", &settings.aws_role_arn)?),
                (
                    Config::RoleSessionName,
                    given(&settings.aws_role_session_name).unwrap_or("scanmill").into(),
                ),
                (Config::StsEndpoint, sts.into()),
            ];
            return Ok(Some(Self::Temporary { config, remote }));
        }
        let Some(agent) = given(&settings.aws_container_credentials_full_uri) else { return Ok(None) };
        let agent = base_url("AWS_CONTAINER_CREDENTIALS_FULL_URI", agent)?;
        let token = token_file(
            "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
            &settings.aws_container_authorization_token_file,
        )?;
        let remote = agent.scheme() == "https";
        let config = vec![
            (Config::ContainerCredentialsFullUri, agent.into()),
            (Config::ContainerAuthorizationTokenFile, token),
        ];
        Ok(Some(Self::Temporary { config, remote }))
    }

    /// The instance profile, through IMDSv2.
    fn of_node(settings: &Settings) -> Result<Self, SettingsError> {
        let mut config = Vec::new();
        if let Some(endpoint) = given(&settings.aws_ec2_metadata_service_endpoint) {
            let endpoint = base_url("AWS_EC2_METADATA_SERVICE_ENDPOINT", endpoint)?;
            config.push((Config::MetadataEndpoint, endpoint.as_str().trim_end_matches('/').into()));
        }
        Ok(Self::Temporary { config, remote: false })
    }

    /// A provider that holds new credentials, and that replaces them itself when they are about to expire.
    pub async fn fetch(&self) -> Result<AwsCredentialProvider, Error> {
        let (config, remote) = match self {
            Self::Fixed(provider) => return Ok(provider.clone()),
            Self::Temporary { config, remote } => (config, *remote),
        };
        let retry = RetryConfig { max_retries: 2, retry_timeout: REQUEST_LIMIT, ..RetryConfig::default() };
        // The library hands out its providers only as part of a client, which must name some bucket.
        let builder = AmazonS3Builder::new().with_bucket_name("unused").with_retry(retry);
        let builder = config.iter().fold(builder, |builder, (key, value)| builder.with_config(*key, value));
        let provider =
            builder.with_http_connector(Connector { remote }).build().map_err(failure)?.credentials().clone();
        provider.get_credential().await.map_err(failure)?;
        Ok(provider)
    }
}

fn sts_endpoint(settings: &Settings) -> Result<Url, SettingsError> {
    let (name, text) = match (given(&settings.s3_aws_sts_endpoint), given(&settings.s3_aws_irsa_sts_endpoint))
    {
        (Some(text), _) => ("S3_AWS_STS_ENDPOINT", text.to_owned()),
        (None, Some(text)) => ("S3_AWS_IRSA_STS_ENDPOINT", text.to_owned()),
        (None, None) => match own_region(settings)? {
            Some(region) if region.starts_with("cn-") => {
                ("AWS_REGION", format!("https://sts.{region}.amazonaws.com.cn"))
            }
            Some(region) => ("AWS_REGION", format!("https://sts.{region}.amazonaws.com")),
            None => ("AWS_REGION", "https://sts.amazonaws.com".to_owned()),
        },
    };
    let url = base_url(name, &text)?;
    if url.scheme() == "https" || is_loopback(&url) {
        Ok(url)
    } else {
        Err(SettingsError::new(
            name,
            "must start with https://, because the service account's token is sent to it",
        ))
    }
}

#[expect(clippy::needless_pass_by_value, reason = "the shape that `map_err` takes")]
pub(super) fn failure(error: object_store::Error) -> Error {
    Error::Credentials(
        root_cause(&error).split_whitespace().collect::<Vec<_>>().join(" ").chars().take(500).collect(),
    )
}

/// Gives the library clients that follow no redirect and give up quickly.
#[derive(Debug)]
pub(super) struct Connector {
    pub remote: bool,
}

impl HttpConnector for Connector {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        let builder = if self.remote { http_client() } else { http_client().no_proxy().tls_certs_only([]) };
        let client = builder.timeout(REQUEST_LIMIT).build();
        client
            .map(HttpClient::new)
            .map_err(|error| object_store::Error::Generic { store: "S3", source: error.into() })
    }
}
