//! What is wrong with the certificates that a server presents.

use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize)]
pub(super) struct Certificates {
    certificate_deployments: Vec<Deployment>,
}

#[derive(Deserialize)]
struct Deployment {
    received_certificate_chain: Vec<Certificate>,
    path_validation_results: Vec<Validation>,
    /// Version 6 folds this into the validation.
    leaf_certificate_subject_matches_hostname: Option<bool>,
    verified_chain_has_sha1_signature: Option<bool>,
    #[serde(default)]
    ocsp_response: Value,
}

#[derive(Deserialize)]
struct Certificate {
    subject: Option<Value>,
    issuer: Option<Value>,
}

#[derive(Deserialize)]
struct Validation {
    #[serde(default)]
    trust_store: Value,
    was_validation_successful: bool,
    #[serde(rename = "validation_error", alias = "openssl_error_string")]
    error: Option<String>,
}

/// A problem's name, description and mitigation.
pub(super) type Problem = (&'static str, &'static str, Option<&'static str>);

pub(super) const UNREADABLE: Problem = (
    "ASN.1 Parsing Error",
    "An error occurred while parsing the ASN.1 value in the certificate. This may be due to a corrupted \
     certificate, improper formatting, or incompatibility with the cryptography library.",
    Some(
        "Verify the integrity of the certificate, or inspect the certificate for custom or non-standard \
         extensions.",
    ),
);
const WRONG_HOST: Problem =
    ("Invalid Hostname", "Hostname of Server didn't match the certificates subject names", None);
const EXPIRED: Problem = ("Expired Certificate", "Certificate has expired", None);
pub(super) const SELF_SIGNED: Problem = ("Self-Signed Certificate", "Certificate is self-signed", None);
const UNTRUSTED: Problem =
    ("Untrusted Certificate Root", "The certificate chain contains a certificate not trusted ", None);
const REVOKED: Problem = ("Revoked Certificate", "The stapled OCSP response says that it is revoked.", None);
const SHA1: Problem =
    ("SHA-1 Certificate Signature", "A certificate of the chain is signed with SHA-1.", None);

impl Certificates {
    pub fn problems(&self) -> Vec<Problem> {
        let mut problems: Vec<_> =
            self.certificate_deployments.iter().flat_map(Deployment::problems).collect();
        problems.sort_unstable();
        problems.dedup();
        problems
    }

    pub fn has_expired(&self) -> bool {
        self.certificate_deployments.iter().any(Deployment::has_expired)
    }
}

impl Deployment {
    fn problems(&self) -> impl Iterator<Item = Problem> {
        let flagged = [
            (self.leaf_certificate_subject_matches_hostname == Some(false)).then_some(WRONG_HOST),
            (self.ocsp_response["certificate_status"] == "REVOKED").then_some(REVOKED),
            (self.verified_chain_has_sha1_signature == Some(true)).then_some(SHA1),
        ];
        flagged.into_iter().flatten().chain(self.validation_problem())
    }

    fn validation_problem(&self) -> Option<Problem> {
        let validations = &self.path_validation_results;
        let trusting = || validations.iter().filter(|validation| validation.was_validation_successful);
        let is_trusted_by_all = !validations.is_empty() && trusting().count() == validations.len();
        if is_trusted_by_all || trusting().any(|it| it.trust_store["name"] == "Supplied CA file") {
            return None;
        }
        let leaf = self.received_certificate_chain.first();
        if self.mentions("no matching subjectAltName") {
            Some(WRONG_HOST)
        } else if leaf.is_some_and(|leaf| leaf.subject.is_some() && leaf.subject == leaf.issuer) {
            Some(SELF_SIGNED)
        } else if self.has_expired() {
            Some(EXPIRED)
        } else {
            // Some of SSLyze's stores are old, so one that lacks the root is not enough.
            let is_broken = self.mentions("missing required extension") || self.mentions("exceeds max depth");
            (is_broken || trusting().next().is_none()).then_some(UNTRUSTED)
        }
    }

    fn has_expired(&self) -> bool {
        self.mentions("not valid at validation time") || self.mentions("has expired")
    }

    fn mentions(&self, phrase: &str) -> bool {
        let mut errors = self.path_validation_results.iter().filter_map(|it| it.error.as_deref());
        errors.any(|error| error.contains(phrase))
    }
}
