//! The webhook's flags.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use scanmill_runtime::admin::BindAddress;

use super::duration;

#[derive(Debug, Args)]
#[command(next_help_heading = "Admission webhook", about = None, long_about = None)]
#[expect(clippy::struct_field_names, reason = "the fields are named as their flags")]
pub struct WebhookSettings {
    /// Turns the webhook on. Its Service and Secret are NAME, and its two configurations NAME.NAMESPACE
    #[arg(long, env = "SCANMILL_WEBHOOK_NAME", value_name = "NAME")]
    pub webhook_name: Option<String>,
    /// Address of the webhook
    #[arg(long, value_name = "ADDRESS", default_value = ":9443")]
    pub webhook_bind_address: BindAddress,
    /// That address as the API server reaches it [default: port 443 of the Service]
    #[arg(long, env = "SCANMILL_WEBHOOK_URL", value_name = "URL")]
    pub webhook_url: Option<url::Url>,
    /// A folder with tls.crt, tls.key and ca.crt to serve, in place of certificates of its own
    #[arg(long, env = "SCANMILL_WEBHOOK_CERT_DIR", value_name = "FOLDER")]
    pub webhook_cert_dir: Option<PathBuf>,
    /// How long each certificate of its own lasts. The next is made after a third of that
    #[arg(long, env = "SCANMILL_WEBHOOK_CERT_LIFETIME", value_name = "DURATION", default_value = "2160h", value_parser = duration("SCANMILL_WEBHOOK_CERT_LIFETIME"))]
    pub webhook_cert_lifetime: Duration,
}
