//! The operator's flags and environment. Each is checked at start-up, and an error names it.

mod budgets;
mod webhook;

use std::time::Duration;

use clap::{ArgAction, Args, value_parser};
use jiff::SignedDuration;
use k8s_openapi::api::core::v1::{
    LocalObjectReference, PodSecurityContext, ResourceRequirements, SeccompProfile, SecurityContext,
};
use scanmill_api::GoDuration;
use scanmill_plan::home::KeyFields;
use scanmill_plan::job::{CustomCa, JobSettings};
use scanmill_plan::lifecycle::Limits;
use scanmill_runtime::admin::BindAddress;
use scanmill_runtime::scope::Scope;
use scanmill_runtime::{client, lease};
use scanmill_transfer::Secret;
use serde::de::DeserializeOwned;

pub use self::budgets::BudgetSizes;
pub use self::webhook::WebhookSettings;
use crate::error::StartError;

#[derive(Debug, Args)]
#[command(about = None, long_about = None)]
pub struct Settings {
    /// Address of /metrics; 0 turns it off
    #[arg(long, value_name = "ADDRESS", default_value = ":8080")]
    pub metrics_bind_address: BindAddress,
    /// Address of /healthz and /readyz
    #[arg(long, value_name = "ADDRESS", default_value = ":8081")]
    pub health_probe_bind_address: BindAddress,
    /// Address on which pods and readers ask for signed URLs, if --renewal-url is set
    #[arg(long, value_name = "ADDRESS", default_value = ":8082")]
    pub renewal_bind_address: BindAddress,
    /// The same with TLS, if --authority-key is set
    #[arg(long, value_name = "ADDRESS", default_value = ":8443")]
    pub renewal_tls_bind_address: BindAddress,
    /// One of those addresses as scan pods reach it. Without it, Jobs hold their signed URLs
    #[arg(long, env = "SCANMILL_RENEWAL_URL", value_name = "URL")]
    pub renewal_url: Option<url::Url>,
    /// The key, as PEM, of the authority that issues the certificate for that URL
    #[arg(long, env = "SCANMILL_AUTHORITY_KEY", value_name = "PEM", hide_env_values = true)]
    pub authority_key: Option<Secret>,
    /// The store's address without TLS, for scanner Jobs of release 0.1.0 that still run
    #[arg(long, env = "SCANMILL_PLAIN_STORE_URL", value_name = "URL")]
    pub plain_store_url: Option<String>,

    /// A Role in the operator's namespace to bind to every authenticated user, if the cluster allows that
    #[arg(long, env = "SCANMILL_OPEN_ROLE", value_name = "NAME")]
    pub open_role: Option<String>,

    /// Act only while holding the Lease, so that several replicas can run
    #[arg(long, action = ArgAction::Set, default_value = "false", default_missing_value = "true", num_args = 0..=1, require_equals = true)]
    pub leader_elect: bool,
    /// How long followers wait for a leader that has gone silent
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = duration("--lease-duration"))]
    pub lease_duration: Duration,
    /// This replica's name in the Lease and in Events
    #[arg(long, env = "HOSTNAME", hide = true)]
    pub replica: Option<String>,

    /// Scan only in these comma-separated namespaces; `.` is the operator's own [default: all]
    #[arg(long, env = "SCANMILL_NAMESPACES", value_name = "LIST", conflicts_with = "exclude_namespaces")]
    pub namespaces: Option<String>,
    /// Scan in all namespaces but those that match these comma-separated globs
    #[arg(long, env = "SCANMILL_EXCLUDE_NAMESPACES", value_name = "GLOBS")]
    pub exclude_namespaces: Option<String>,
    /// With --namespaces, also use the cluster-scoped kinds, which takes a ClusterRole
    #[arg(long, env = "SCANMILL_CLUSTER_RESOURCES")]
    pub cluster_resources: bool,

    /// Run secureCodeBox's stock parser and hook images as their built-in twins
    #[arg(long, env = "SCANMILL_REPLACE_STOCK_IMAGES")]
    pub replace_stock_images: bool,
    /// Delete finished Scans that set no ttlSecondsAfterFinished after this long [default: never]
    #[arg(long, env = "SCANMILL_DEFAULT_TTL", value_name = "DURATION", value_parser = duration("SCANMILL_DEFAULT_TTL"))]
    pub default_ttl: Option<Duration>,
    /// How long a series keeps a fixed finding, and how long it is kept itself once nothing runs in it
    #[arg(long, env = "SCANMILL_SERIES_RETENTION", value_name = "DURATION", default_value = "2160h", value_parser = duration("SCANMILL_SERIES_RETENTION"))]
    pub series_retention: Duration,
    /// Sign a finished Scan's links again when they are this old
    #[arg(long, env = "SCANMILL_RENEW_LINKS_AFTER", value_name = "DURATION", default_value = "144h", value_parser = duration("SCANMILL_RENEW_LINKS_AFTER"))]
    pub renew_links_after: Duration,
    /// Fail a Scan whose image cannot be pulled, or whose container cannot start, for this long
    #[arg(long, env = "SCANMILL_START_PATIENCE", value_name = "DURATION", default_value = "3m", value_parser = duration("SCANMILL_START_PATIENCE"))]
    pub start_patience: Duration,
    /// Parse larger reports in a Job
    #[arg(long, env = "SCANMILL_MAX_REPORT_SIZE", value_name = "SIZE", default_value = "64Mi", value_parser = scanmill_storage::store::size)]
    pub max_report_size: u64,
    /// The container's memory limit, from which the budgets for slow work follow
    #[arg(long, env = "SCANMILL_MEMORY_LIMIT", value_name = "SIZE", default_value = "1Gi", value_parser = scanmill_storage::store::size)]
    pub memory_limit: u64,
    /// The room in TMPDIR for reports and findings under way
    #[arg(long, env = "SCANMILL_SPOOL_SIZE", value_name = "SIZE", default_value = "2Gi", value_parser = scanmill_storage::store::size)]
    pub spool_size: u64,
    /// Reconciles at once
    #[arg(long, env = "SCANMILL_WORKERS", value_name = "COUNT", default_value = "16", value_parser = value_parser!(u16).range(1..))]
    pub workers: u16,
    /// API requests in flight at once
    #[arg(long, env = "SCANMILL_MAX_REQUESTS", value_name = "COUNT", default_value = "32", value_parser = value_parser!(u16).range(1..))]
    pub max_requests: u16,

    #[command(flatten)]
    pub pods: PodSettings,
    #[command(flatten)]
    pub webhook: WebhookSettings,
    #[command(flatten)]
    pub storage: scanmill_storage::Settings,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Scan pods", about = None, long_about = None)]
pub struct PodSettings {
    /// The sidecar's image
    #[arg(long, env = "LURKER_IMAGE", value_name = "IMAGE")]
    pub lurker_image: Option<String>,
    /// The image for built-in parsers and hooks that run as Jobs
    #[arg(long, env = "SCANMILL_IMAGE", value_name = "IMAGE")]
    pub scanmill_image: Option<String>,
    /// Pull policy of both: Always, IfNotPresent or Never [default: IfNotPresent]
    #[arg(long, env = "LURKER_PULL_POLICY", value_name = "POLICY")]
    pub lurker_pull_policy: Option<String>,
    /// Comma-separated Secrets, in each Scan's namespace, with which to pull both
    #[arg(long, env = "SCANMILL_PULL_SECRETS", value_name = "NAMES", value_delimiter = ',')]
    pub pull_secrets: Vec<String>,
    /// The sidecar's seccomp profile: RuntimeDefault, Unconfined or Localhost/PROFILE
    #[arg(long, env = "LURKER_SECCOMP_PROFILE", value_name = "PROFILE")]
    pub lurker_seccomp_profile: Option<String>,
    /// The sidecar's resources, as JSON
    #[arg(long, env = "LURKER_RESOURCES", value_name = "JSON")]
    pub lurker_resources: Option<String>,
    /// How long the sidecar keeps trying to upload once the scanner has ended
    #[arg(long, env = "LURKER_UPLOAD_WINDOW", value_name = "DURATION", default_value = "10m", value_parser = duration("LURKER_UPLOAD_WINDOW"))]
    pub upload_window: Duration,
    /// Security context of the sidecar and of parser and hook containers, as JSON
    #[arg(long, env = "SCANMILL_CONTAINER_SECURITY_CONTEXT", value_name = "JSON")]
    pub container_security_context: Option<String>,
    /// Security context of parser and hook pods, as JSON
    #[arg(long, env = "SCANMILL_POD_SECURITY_CONTEXT", value_name = "JSON")]
    pub pod_security_context: Option<String>,
    /// Life of a scanner's upload URL [default: 1h with --renewal-url, else 168h]
    #[arg(long, env = "URL_EXPIRATION_SCAN", value_name = "DURATION", value_parser = duration("URL_EXPIRATION_SCAN"))]
    pub url_expiration_scan: Option<Duration>,
    /// Life of a parser Job's URLs
    #[arg(long, env = "URL_EXPIRATION_PARSER", value_name = "DURATION", default_value = "12h", value_parser = duration("URL_EXPIRATION_PARSER"))]
    pub url_expiration_parser: Duration,
    /// Life of a hook Job's URLs
    #[arg(long, env = "URL_EXPIRATION_HOOK", value_name = "DURATION", default_value = "12h", value_parser = duration("URL_EXPIRATION_HOOK"))]
    pub url_expiration_hook: Duration,
    /// A ConfigMap, in each Scan's namespace, with a CA certificate for its pods to trust
    #[arg(long, env = "CUSTOM_CA_CERTIFICATE_EXISTING_CERTIFICATE", value_name = "NAME")]
    pub custom_ca_config_map: Option<String>,
    /// The certificate's key in that ConfigMap
    #[arg(long, env = "CUSTOM_CA_CERTIFICATE_NAME", value_name = "KEY")]
    pub custom_ca_file: Option<String>,
    /// CA certificates, as PEM, for every container of scan pods to trust
    #[arg(long, env = "SCANMILL_TRUSTED_CA", value_name = "PEM", hide_env_values = true)]
    pub trusted_ca: Option<String>,
    /// Let Istio inject its sidecar into scan pods
    #[arg(long, env = "ALLOW_ISTIO_SIDECAR_INJECTION_IN_JOBS", value_parser = switch("ALLOW_ISTIO_SIDECAR_INJECTION_IN_JOBS"))]
    pub allow_istio_sidecars: bool,
}

impl Settings {
    pub(crate) fn scope(&self, own: &str) -> Result<Scope, StartError> {
        let scope = self.listed_scope(own)?;
        let has_one_tenant = scope.namespaces().is_some_and(|names| names.len() == 1);
        if !has_one_tenant && !self.storage.key_template()?.keeps_namespaces_apart() {
            let problem = "Scans of two namespaces could share their files: add {{ .Scan.UID }}, or give \
                           {{ .Scan.Namespace }} a folder of its own";
            return Err(StartError::setting("S3_URL_TEMPLATE", problem));
        }
        Ok(scope)
    }

    pub(crate) fn authority_key(&self) -> Option<&str> {
        self.authority_key.as_ref().map(Secret::expose).filter(|key| !key.is_empty())
    }

    pub(crate) fn renewal_path(&self, path: &str) -> Option<String> {
        Some(format!("{}/{path}", self.renewal_url.as_ref()?.as_str().trim_end_matches('/')))
    }

    fn listed_scope(&self, own: &str) -> Result<Scope, StartError> {
        match &self.namespaces {
            Some(list) => {
                let names: Vec<_> =
                    list.split(',').map(|name| if name.trim() == "." { own } else { name }).collect();
                Scope::only(&names.join(","))
                    .map_err(|error| StartError::setting("SCANMILL_NAMESPACES", error))
            }
            None => Scope::all_except(self.exclude_namespaces.as_deref().unwrap_or_default())
                .map_err(|error| StartError::setting("SCANMILL_EXCLUDE_NAMESPACES", error)),
        }
    }

    pub(crate) fn uses_cluster_kinds(&self) -> bool {
        self.namespaces.is_none() || self.cluster_resources
    }

    /// In the proportions of client-go's 15 s, 10 s and 2 s.
    pub(crate) fn lease_timing(&self) -> lease::Timing {
        let lease_duration = self.lease_duration;
        lease::Timing {
            lease_duration,
            renew_deadline: lease_duration * 2 / 3,
            retry_period: lease_duration * 2 / 15,
        }
    }

    pub(crate) fn client_limits(&self) -> client::Limits {
        client::Limits { in_flight: self.max_requests.into(), ..Default::default() }
    }

    pub(crate) fn budget_sizes(&self) -> BudgetSizes {
        let cores = std::thread::available_parallelism().map_or(1, std::num::NonZero::get);
        BudgetSizes::within(self.memory_limit, self.spool_size, cores as u64)
    }

    pub(crate) fn limits(&self) -> Result<Limits, StartError> {
        let (largest_file, template) = (self.budget_sizes().largest_file(), self.storage.key_template()?);
        Ok(Limits {
            in_process_report_bytes: self.max_report_size.min(largest_file),
            // Findings repeat what a report says once.
            in_process_findings_bytes: self.max_report_size.saturating_mul(8).min(largest_file),
            start_patience: signed(self.start_patience),
            upload_window: signed(self.pods.upload_window),
            default_ttl: self.default_ttl.map(signed),
            allows_runners: self.renewal_url.is_some(),
            key_fields: KeyFields {
                scan_type: template.has_scan_type(),
                labels: template.labels().map(Into::into).collect(),
                annotations: template.annotations().map(Into::into).collect(),
            },
        })
    }

    pub(crate) fn replica(&self) -> &str {
        self.replica.as_deref().unwrap_or("scanmill")
    }

    pub(crate) fn retention(&self) -> jiff::SignedDuration {
        signed(self.series_retention)
    }

    pub(crate) fn job_settings(&self) -> Result<JobSettings, StartError> {
        let (pods, defaults) = (&self.pods, JobSettings::default());
        let lurker_image = given(pods.lurker_image.as_ref()).map_or(defaults.lurker_image, String::from);
        if lurker_image.contains("securecodebox/lurker") {
            let problem =
                "secureCodeBox's sidecar does not work with scanmill: name scanmill's own lurker image";
            return Err(StartError::setting("LURKER_IMAGE", problem));
        }
        let pull_policy = given(pods.lurker_pull_policy.as_ref()).map_or(defaults.pull_policy, String::from);
        if !matches!(pull_policy.as_str(), "Always" | "IfNotPresent" | "Never") {
            let problem = format!("{pull_policy:?} is not Always, IfNotPresent or Never");
            return Err(StartError::setting("LURKER_PULL_POLICY", problem));
        }
        let custom_ca = match (given(pods.custom_ca_config_map.as_ref()), given(pods.custom_ca_file.as_ref()))
        {
            (Some(config_map), Some(file)) => {
                Some(CustomCa { config_map: config_map.into(), file: file.into() })
            }
            (Some(_), None) => {
                return Err(StartError::setting("CUSTOM_CA_CERTIFICATE_NAME", "it is not set"));
            }
            (None, _) => None,
        };
        let trusted_ca = given(pods.trusted_ca.as_ref());
        let checked = trusted_ca.map(scanmill_transfer::Client::trusting).transpose();
        checked.map_err(|error| StartError::setting("SCANMILL_TRUSTED_CA", error))?;
        let secrets = pods.pull_secrets.iter().filter_map(|name| given(Some(name)));
        Ok(JobSettings {
            lurker_image,
            scanmill_image: given(pods.scanmill_image.as_ref()).map_or(defaults.scanmill_image, String::from),
            pull_policy,
            pull_secrets: secrets.map(|name| LocalObjectReference { name: name.into() }).collect(),
            lurker_resources: json::<ResourceRequirements>(
                "LURKER_RESOURCES",
                pods.lurker_resources.as_ref(),
            )?
            .unwrap_or(defaults.lurker_resources),
            lurker_seccomp: given(pods.lurker_seccomp_profile.as_ref()).map(seccomp_profile).transpose()?,
            container_security: json::<SecurityContext>(
                "SCANMILL_CONTAINER_SECURITY_CONTEXT",
                pods.container_security_context.as_ref(),
            )?
            .unwrap_or(defaults.container_security),
            pod_security: json::<PodSecurityContext>(
                "SCANMILL_POD_SECURITY_CONTEXT",
                pods.pod_security_context.as_ref(),
            )?,
            upload_window: signed(pods.upload_window),
            grants_url: self.renewal_path("grants"),
            authority: self.storage.authority().map(Into::into),
            custom_ca,
            trusted_ca: trusted_ca.map(Into::into),
            allow_istio_sidecars: pods.allow_istio_sidecars,
            // Only the cluster can tell, so `run` asks it.
            cluster_assigns_users: false,
        })
    }
}

/// Charts render an unset value as an empty one.
fn given(value: Option<&String>) -> Option<&str> {
    value.map(|value| value.trim()).filter(|value| !value.is_empty())
}

fn json<T: DeserializeOwned>(name: &'static str, value: Option<&String>) -> Result<Option<T>, StartError> {
    given(value).map(serde_json::from_str).transpose().map_err(|error| StartError::setting(name, error))
}

fn seccomp_profile(text: &str) -> Result<SeccompProfile, StartError> {
    match text.split_once('/') {
        None if matches!(text, "RuntimeDefault" | "Unconfined") => {
            Ok(SeccompProfile { type_: text.into(), localhost_profile: None })
        }
        Some(("Localhost", file)) => {
            Ok(SeccompProfile { type_: "Localhost".into(), localhost_profile: Some(file.into()) })
        }
        _ => Err(StartError::setting(
            "LURKER_SECCOMP_PROFILE",
            format!("{text:?} is not RuntimeDefault, Unconfined or Localhost/PROFILE"),
        )),
    }
}

/// Takes the setting's name because clap's errors name only the flag, and most users set the variable.
fn duration(name: &'static str) -> impl Fn(&str) -> Result<Duration, String> + Clone + Send + Sync {
    move |text| match GoDuration::from(text.trim()).parse() {
        Ok(span) if span.is_positive() => Ok(span.unsigned_abs()),
        Ok(_) => Err(format!("{name} must be more than zero")),
        Err(error) => Err(format!("{name}: {error}")),
    }
}

fn switch(name: &'static str) -> impl Fn(&str) -> Result<bool, String> + Clone + Send + Sync {
    move |text| match text.trim().to_ascii_lowercase().as_str() {
        "true" | "1" => Ok(true),
        "false" | "0" | "" => Ok(false),
        _ => Err(format!("{name} must be true or false")),
    }
}

fn signed(span: Duration) -> SignedDuration {
    span.try_into().unwrap_or(SignedDuration::MAX)
}
