//! What the operator puts in a pod, and where the pod's program finds it.

pub const CREDENTIALS_FOLDER: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
/// The file in that folder with the token that the operator takes.
pub const GRANTS_TOKEN: &str = "grants-token";
/// Where scanmill's images have the public CAs' certificates.
pub const PUBLIC_CAS: &str = "/etc/ssl/certs/ca-certificates.crt";

// The names of variables.
pub const GRANTS_URL: &str = "SCANMILL_GRANTS_URL";
pub const AUTHORITY_CERT: &str = "SCANMILL_AUTHORITY_CERT";
pub const TRUSTED_CA: &str = "SCANMILL_TRUSTED_CA";
