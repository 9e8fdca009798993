//! The checks that SSLyze ran on a server, and the flaws that they show.

use std::collections::{BTreeMap, HashSet};

use serde::Deserialize;
use serde_json::Value;

use super::certificates::{Certificates, Problem, UNREADABLE};
use crate::Severity;

/// Parts of OpenSSL's names for the suites that have no encryption, no authentication, or a broken cipher.
const BROKEN_SUITES: [&str; 7] = ["NULL", "EXP", "ADH-", "AECDH-", "RC2", "RC4", "DES-CBC-"];

#[derive(Deserialize)]
pub(super) struct Checks {
    certificate_info: Option<Attempt<Certificates>>,
    ssl_2_0_cipher_suites: Option<Attempt<Suites>>,
    ssl_3_0_cipher_suites: Option<Attempt<Suites>>,
    tls_1_0_cipher_suites: Option<Attempt<Suites>>,
    tls_1_1_cipher_suites: Option<Attempt<Suites>>,
    tls_1_2_cipher_suites: Option<Attempt<Suites>>,
    tls_1_3_cipher_suites: Option<Attempt<Suites>>,
    #[serde(flatten)]
    others: BTreeMap<String, Option<Attempt<Value>>>,
}

#[derive(Deserialize)]
struct Attempt<T> {
    status: Option<String>,
    error_reason: Option<String>,
    error_trace: Option<String>,
    result: Option<T>,
}

fn result<T>(attempt: Option<&Attempt<T>>) -> Option<&T> {
    attempt?.result.as_ref()
}

impl<T> Attempt<T> {
    fn error(&self) -> Option<&str> {
        let error = self.error_trace.as_deref().and_then(super::exception).or(self.error_reason.as_deref());
        (self.status.as_deref() == Some("ERROR")).then(|| error.unwrap_or("The check ended in an error."))
    }
}

#[derive(Deserialize)]
struct Suites {
    accepted_cipher_suites: Vec<AcceptedSuite>,
}

#[derive(Deserialize)]
struct AcceptedSuite {
    cipher_suite: Suite,
}

#[derive(Deserialize)]
struct Suite {
    openssl_name: String,
}

impl Checks {
    fn versions(&self) -> [(&'static str, &Option<Attempt<Suites>>); 6] {
        [
            ("SSL 2.0", &self.ssl_2_0_cipher_suites),
            ("SSL 3.0", &self.ssl_3_0_cipher_suites),
            ("TLS 1.0", &self.tls_1_0_cipher_suites),
            ("TLS 1.1", &self.tls_1_1_cipher_suites),
            ("TLS 1.2", &self.tls_1_2_cipher_suites),
            ("TLS 1.3", &self.tls_1_3_cipher_suites),
        ]
    }

    /// The protocol versions and the cipher suites that the server accepts.
    pub fn accepted(&self) -> (Vec<&'static str>, Vec<&str>) {
        let (mut versions, mut names, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        for (version, attempt) in self.versions() {
            let suites = result(attempt.as_ref()).map_or(&[][..], |suites| &suites.accepted_cipher_suites);
            versions.extend(suites.first().map(|_| version));
            let suites = suites.iter().map(|suite| suite.cipher_suite.openssl_name.as_str());
            names.extend(suites.filter(|name| seen.insert(*name)));
        }
        (versions, names)
    }

    /// The name and the error of each check that ended in one.
    pub fn failed(&self) -> impl Iterator<Item = (&str, &str)> {
        let versions =
            self.versions().map(|(name, attempt)| (name, attempt.as_ref().and_then(Attempt::error)));
        let certificates = ("certificate_info", self.certificate_info.as_ref().and_then(Attempt::error));
        let others =
            self.others.iter().map(|(name, it)| (name.as_str(), it.as_ref().and_then(Attempt::error)));
        versions
            .into_iter()
            .chain([certificates])
            .chain(others)
            .filter_map(|(name, error)| Some((name, error?)))
    }

    pub fn certificate_problems(&self) -> Vec<Problem> {
        match &self.certificate_info {
            Some(attempt) if attempt.error().is_some() => vec![UNREADABLE],
            attempt => result(attempt.as_ref()).map(Certificates::problems).unwrap_or_default(),
        }
    }

    pub fn has_expired_certificate(&self) -> bool {
        result(self.certificate_info.as_ref()).is_some_and(Certificates::has_expired)
    }

    pub fn flaws(&self) -> Vec<(String, Severity)> {
        let results = self.others.values().filter_map(|attempt| result(attempt.as_ref())?.as_object());
        let mut flaws: Vec<_> = results.flatten().filter_map(|(field, value)| flaw(field, value)).collect();
        if self.accepted().1.iter().any(|suite| BROKEN_SUITES.iter().any(|part| suite.contains(part))) {
            flaws.push(("broken cipher suites".into(), Severity::Medium));
        }
        flaws
    }
}

/// The flaw that one field of a check's result tells of.
fn flaw(field: &str, value: &Value) -> Option<(String, Severity)> {
    let (name, severity) = match (field, value.as_bool()) {
        ("is_vulnerable_to_heartbleed", Some(true)) => ("Heartbleed", Severity::High),
        ("is_vulnerable_to_ccs_injection", Some(true)) => ("OpenSSL CCS injection", Severity::High),
        ("robot_result", _) if value.as_str()?.starts_with("VULNERABLE") => ("ROBOT", Severity::High),
        ("supports_compression", Some(true)) => ("CRIME", Severity::Medium),
        ("supports_secure_renegotiation", Some(false)) => ("insecure renegotiation", Severity::Medium),
        ("is_vulnerable_to_client_renegotiation_dos", Some(true)) => {
            ("client renegotiation DoS", Severity::Medium)
        }
        // A check of a later version.
        (_, Some(true)) => (field.strip_prefix("is_vulnerable_to_")?, Severity::High),
        _ => return None,
    };
    Some((name.to_owned(), severity))
}
