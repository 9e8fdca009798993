//! Which store to use, from flags or the environment.

use std::fmt::Display;

use scanmill_transfer::Secret;
use url::Url;

use crate::KeyTemplate;

/// Values stay text until [`Storage::new`](crate::Storage::new) checks them, so that an error names the
/// variable, and so that the empty value which a chart renders for an unset one counts as unset.
#[derive(Debug, Clone, Default, clap::Args)]
#[group(id = "storage")]
#[command(next_help_heading = "Storage", about = None, long_about = None)]
pub struct Settings {
    /// Address of `scanmill store`, as the operator and scan pods reach it
    #[arg(long, env = "SCANMILL_STORE_URL", value_name = "URL")]
    pub store_url: Option<String>,
    /// Signing key shared with `scanmill store`
    #[arg(long, env = "SCANMILL_STORE_KEY", value_name = "KEY", hide_env_values = true)]
    pub store_key: Option<Secret>,

    /// The certificate, as PEM, of the authority behind the store's and the operator's TLS
    #[arg(long, env = "SCANMILL_AUTHORITY_CERT", value_name = "PEM", hide_env_values = true)]
    pub authority_cert: Option<String>,

    /// Host of the S3 service, with or without a port
    #[arg(long, env = "S3_ENDPOINT", value_name = "HOST")]
    pub s3_endpoint: Option<String>,
    /// Port of the S3 service
    #[arg(long, env = "S3_PORT", value_name = "PORT")]
    pub s3_port: Option<String>,
    /// Bucket, which must exist
    #[arg(long, env = "S3_BUCKET", value_name = "NAME")]
    pub s3_bucket: Option<String>,
    /// Whether to use TLS [default: true]
    #[arg(long, env = "S3_USE_SSL", value_name = "BOOL")]
    pub s3_use_ssl: Option<String>,
    /// Region of the bucket [default: ask the service]
    #[arg(long, env = "S3_REGION", value_name = "REGION")]
    pub s3_region: Option<String>,
    /// Key of a Scan's file [default: scan-{{ .Scan.UID }}/{{ .Filename }}]
    #[arg(long, env = "S3_URL_TEMPLATE", value_name = "TEMPLATE")]
    pub s3_url_template: Option<String>,
    /// access-secret-key, aws-iam or aws-irsa [default: access-secret-key]
    #[arg(long, env = "S3_AUTH_TYPE", value_name = "TYPE")]
    pub s3_auth_type: Option<String>,
    /// Access key [default: $AWS_ACCESS_KEY_ID]
    #[arg(long, env = "MINIO_ACCESS_KEY", value_name = "KEY", hide_env_values = true)]
    pub s3_access_key: Option<Secret>,
    /// Secret key [default: $AWS_SECRET_ACCESS_KEY]
    #[arg(long, env = "MINIO_SECRET_KEY", value_name = "KEY", hide_env_values = true)]
    pub s3_secret_key: Option<Secret>,
    /// STS endpoint for web identities [default: that of $AWS_REGION]
    #[arg(long, env = "S3_AWS_STS_ENDPOINT", value_name = "URL")]
    pub s3_aws_sts_endpoint: Option<String>,

    // The older name of the above, and the variables that AWS's own tools and webhooks set.
    #[arg(long, env = "S3_AWS_IRSA_STS_ENDPOINT", hide = true)]
    pub s3_aws_irsa_sts_endpoint: Option<String>,
    #[arg(long, env = "AWS_ACCESS_KEY_ID", hide = true)]
    pub aws_access_key_id: Option<Secret>,
    #[arg(long, env = "AWS_SECRET_ACCESS_KEY", hide = true)]
    pub aws_secret_access_key: Option<Secret>,
    #[arg(long, env = "AWS_SESSION_TOKEN", hide = true)]
    pub aws_session_token: Option<Secret>,
    #[arg(long, env = "AWS_REGION", hide = true)]
    pub aws_region: Option<String>,
    #[arg(long, env = "AWS_DEFAULT_REGION", hide = true)]
    pub aws_default_region: Option<String>,
    #[arg(long, env = "AWS_ROLE_ARN", hide = true)]
    pub aws_role_arn: Option<String>,
    #[arg(long, env = "AWS_ROLE_SESSION_NAME", hide = true)]
    pub aws_role_session_name: Option<String>,
    #[arg(long, env = "AWS_WEB_IDENTITY_TOKEN_FILE", hide = true)]
    pub aws_web_identity_token_file: Option<String>,
    #[arg(long, env = "AWS_CONTAINER_CREDENTIALS_FULL_URI", hide = true)]
    pub aws_container_credentials_full_uri: Option<String>,
    #[arg(long, env = "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", hide = true)]
    pub aws_container_authorization_token_file: Option<String>,
    #[arg(long, env = "AWS_EC2_METADATA_SERVICE_ENDPOINT", hide = true)]
    pub aws_ec2_metadata_service_endpoint: Option<String>,
}

/// A setting that is missing or cannot be used.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{name}: {problem}")]
pub struct SettingsError {
    pub name: &'static str,
    pub problem: String,
}

impl SettingsError {
    pub(crate) fn new(name: &'static str, problem: impl Display) -> Self {
        Self { name, problem: problem.to_string() }
    }
}

impl Settings {
    pub fn authority(&self) -> Option<&str> {
        given(&self.authority_cert)
    }

    pub fn key_template(&self) -> Result<KeyTemplate, SettingsError> {
        let parsed = given(&self.s3_url_template).map(str::parse).transpose();
        Ok(parsed.map_err(|error| SettingsError::new("S3_URL_TEMPLATE", error))?.unwrap_or_default())
    }
}

#[expect(clippy::ref_option, reason = "takes the fields of `Settings` as they are")]
pub(crate) fn given(value: &Option<String>) -> Option<&str> {
    value.as_deref().map(str::trim).filter(|value| !value.is_empty())
}

#[expect(clippy::ref_option, reason = "takes the fields of `Settings` as they are")]
pub(crate) fn secret(value: &Option<Secret>) -> Option<&str> {
    value.as_ref().map(Secret::expose).filter(|value| !value.is_empty())
}

/// A URL that paths can be added to.
pub(crate) fn base_url(name: &'static str, text: &str) -> Result<Url, SettingsError> {
    let url =
        Url::parse(text).map_err(|error| SettingsError::new(name, format!("not a valid URL: {error}")))?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(SettingsError::new(name, "must start with http:// or https://"));
    }
    if !url.username().is_empty()
        || url.password().is_some()
        || url.query().is_some()
        || url.fragment().is_some()
    {
        return Err(SettingsError::new(name, "must not hold a user name, a password, a query or a fragment"));
    }
    Ok(url)
}
