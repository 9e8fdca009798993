//! What the operator's administrator decides about the pods it makes.

use jiff::SignedDuration;
use k8s_openapi::api::core::v1::{
    Capabilities, LocalObjectReference, PodSecurityContext, ResourceRequirements, SeccompProfile,
    SecurityContext,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

#[derive(Clone, Debug)]
pub struct JobSettings {
    pub lurker_image: String,
    /// Runs built-in parsers and hooks that cannot run inside the operator.
    pub scanmill_image: String,
    /// For those two images.
    pub pull_policy: String,
    pub pull_secrets: Vec<LocalObjectReference>,
    pub lurker_resources: ResourceRequirements,
    pub lurker_seccomp: Option<SeccompProfile>,
    /// For the sidecar and for parser and hook containers. The default passes Pod Security `restricted`.
    pub container_security: SecurityContext,
    /// For parser and hook pods.
    pub pod_security: Option<PodSecurityContext>,
    /// How long the sidecar may go on trying to upload after the scanner has ended.
    pub upload_window: SignedDuration,
    /// Where the sidecar asks for its pod's signed URLs. Without it, they are in the Job.
    pub grants_url: Option<String>,
    /// The certificate, as PEM, behind the operator's and the store's TLS.
    pub authority: Option<String>,
    pub custom_ca: Option<CustomCa>,
    /// Certificates, as PEM, that every container trusts beside the public CAs.
    pub trusted_ca: Option<String>,
    pub allow_istio_sidecars: bool,
    /// As OpenShift does, which refuses a pod that names a user outside its namespace's range.
    pub cluster_assigns_users: bool,
}

/// A certificate in a ConfigMap of each Scan's namespace.
#[derive(Clone, Debug)]
pub struct CustomCa {
    pub config_map: String,
    pub file: String,
}

impl CustomCa {
    pub(super) fn path(&self) -> String {
        format!("/etc/ssl/certs/{}", self.file)
    }
}

impl Default for JobSettings {
    fn default() -> Self {
        let amount = |name: &str, value: &str| (name.to_owned(), Quantity(value.into()));
        Self {
            // `localhost` is a name that no stranger can publish an image under.
            lurker_image: concat!("localhost/scanmill-lurker:", env!("CARGO_PKG_VERSION")).into(),
            scanmill_image: concat!("localhost/scanmill:", env!("CARGO_PKG_VERSION")).into(),
            pull_policy: "IfNotPresent".into(),
            pull_secrets: Vec::new(),
            lurker_resources: ResourceRequirements {
                requests: Some([amount("cpu", "10m"), amount("memory", "16Mi")].into()),
                // Namespaces with a quota on limits refuse containers that have none.
                limits: Some([amount("cpu", "500m"), amount("memory", "64Mi")].into()),
                claims: None,
            },
            lurker_seccomp: None,
            container_security: SecurityContext {
                run_as_non_root: Some(true),
                read_only_root_filesystem: Some(true),
                allow_privilege_escalation: Some(false),
                privileged: Some(false),
                capabilities: Some(Capabilities { drop: Some(vec!["ALL".into()]), add: None }),
                seccomp_profile: Some(SeccompProfile {
                    type_: "RuntimeDefault".into(),
                    localhost_profile: None,
                }),
                ..Default::default()
            },
            pod_security: None,
            upload_window: SignedDuration::from_mins(10),
            grants_url: None,
            authority: None,
            custom_ca: None,
            trusted_ca: None,
            allow_istio_sidecars: false,
            cluster_assigns_users: false,
        }
    }
}
