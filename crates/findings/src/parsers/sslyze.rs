//! SSLyze's `--json_out` report, from version 5: each server's protocols, certificates and flaws.

use std::io::Read;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::fields::parse_instant;
use crate::address::url_host;
use crate::draft::{Draft, Output};
use crate::error::Result;
use crate::input::Report;
use crate::{Context, Error, Severity};

#[derive(Deserialize)]
struct Server {
    #[serde(rename = "server_location")]
    location: Option<Location>,
    scan_result: Option<Checks>,
    scan_commands_results: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Location {
    hostname: String,
    ip_address: Option<String>,
    port: u16,
}

#[derive(Deserialize)]
struct Checks {
    certificate_info: Option<Attempt<Certificates>>,
    ssl_2_0_cipher_suites: Option<Attempt<Suites>>,
    ssl_3_0_cipher_suites: Option<Attempt<Suites>>,
    tls_1_0_cipher_suites: Option<Attempt<Suites>>,
    tls_1_1_cipher_suites: Option<Attempt<Suites>>,
    tls_1_2_cipher_suites: Option<Attempt<Suites>>,
    tls_1_3_cipher_suites: Option<Attempt<Suites>>,
    heartbleed: Option<Attempt<Value>>,
    openssl_ccs_injection: Option<Attempt<Value>>,
    robot: Option<Attempt<Value>>,
    tls_compression: Option<Attempt<Value>>,
    session_renegotiation: Option<Attempt<Value>>,
}

#[derive(Deserialize)]
struct Attempt<T> {
    status: Option<String>,
    result: Option<T>,
}

fn result<T>(attempt: Option<&Attempt<T>>) -> Option<&T> {
    attempt?.result.as_ref()
}

fn has_failed<T>(attempt: Option<&Attempt<T>>) -> bool {
    attempt.is_some_and(|attempt| attempt.status.as_deref() == Some("ERROR"))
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

#[derive(Deserialize)]
struct Certificates {
    certificate_deployments: Vec<Deployment>,
}

#[derive(Deserialize)]
struct Deployment {
    received_certificate_chain: Vec<Certificate>,
    path_validation_results: Vec<Validation>,
    /// Version 6 folds this into the validation.
    leaf_certificate_subject_matches_hostname: Option<bool>,
}

#[derive(Deserialize)]
struct Certificate {
    subject: Option<Value>,
    issuer: Option<Value>,
}

#[derive(Deserialize)]
struct Validation {
    was_validation_successful: bool,
    #[serde(alias = "openssl_error_string")]
    validation_error: Option<String>,
}

pub(super) fn parse(report: &mut dyn Read, _: &Context, out: &mut Output) -> Result {
    Report::document(report, |json| {
        if json.is_empty_report()? {
            return Ok(());
        }
        json.list(("server_scan_results", &["date_scans_completed"]), |run, json| match json.record()? {
            Server { scan_commands_results: Some(_), .. } => {
                Err(Error::invalid("reports of SSLyze 4 and older are not supported"))
            }
            Server { location: None, .. } => Err(Error::invalid("missing field `server_location`")),
            // SSLyze could not connect.
            Server { scan_result: None, .. } => Ok(()),
            Server { location: Some(location), scan_result: Some(checks), .. } => {
                Audit { location, checks, time: parse_instant(run.get("date_scans_completed")?)? }.emit(out)
            }
        })
    })
}

struct Audit {
    location: Location,
    checks: Checks,
    time: String,
}

/// A problem's name, description and mitigation.
type Problem = (&'static str, &'static str, Option<&'static str>);

const UNREADABLE: Problem = (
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
const SELF_SIGNED: Problem = ("Self-Signed Certificate", "Certificate is self-signed", None);
const UNTRUSTED: Problem =
    ("Untrusted Certificate Root", "The certificate chain contains a certificate not trusted ", None);

impl Audit {
    fn emit(&self, out: &mut Output) -> Result {
        let (versions, suites) = self.checks.accepted();
        self.describe(out.finding("TLS Service", "TLS Service Info", Severity::Informational), "", None)
            .attribute("tls_versions", &versions)
            .attribute("cipher_suites", suites)
            .emit()?;
        for version in versions.iter().filter(|version| !matches!(**version, "TLS 1.2" | "TLS 1.3")) {
            let name = format_args!("TLS Version {version} is considered insecure");
            let finding = out.finding(name, "Outdated TLS Version", Severity::Medium);
            let description = "The server uses outdated or insecure tls versions.";
            self.describe(finding, description, Some("Upgrade to a higher tls version."))
                .attribute("outdated_version", version)
                .emit()?;
        }
        for (name, description, mitigation) in self.checks.certificate_problems() {
            let finding = out.finding(name, "Invalid Certificate", Severity::Medium);
            self.describe(finding, description, mitigation).emit()?;
        }
        for (flaw, severity) in self.checks.flaws() {
            let finding = out.finding(format_args!("Vulnerable to {flaw}"), "TLS Vulnerability", severity);
            self.describe(finding, &format!("SSLyze's test for {flaw} succeeded."), None).emit()?;
        }
        for check in self.checks.failed() {
            let finding =
                out.finding(format_args!("Not tested: {check}"), "Incomplete Scan", Severity::Informational);
            self.describe(finding, "This check ended in an error, so the server may have the flaw.", None)
                .emit()?;
        }
        Ok(())
    }

    fn describe<'d, 'o>(
        &self,
        finding: Draft<'d, 'o>,
        description: &str,
        mitigation: Option<&str>,
    ) -> Draft<'d, 'o> {
        let Location { hostname, ip_address, port } = &self.location;
        finding
            .field("description", description)
            .field("mitigation", mitigation)
            .field("location", format_args!("{}:{port}", url_host(hostname)))
            .field("identified_at", &self.time)
            .field("osi_layer", "PRESENTATION")
            .field("reference", Value::Null)
            .attribute("hostname", hostname)
            .attribute("ip_addresses", ip_address.as_slice())
            .attribute("port", port)
    }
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
    fn accepted(&self) -> (Vec<&'static str>, Vec<&str>) {
        let (mut versions, mut names, mut seen) = (Vec::new(), Vec::new(), std::collections::HashSet::new());
        for (version, attempt) in self.versions() {
            let suites = result(attempt.as_ref()).map_or(&[][..], |suites| &suites.accepted_cipher_suites);
            versions.extend(suites.first().map(|_| version));
            let suites = suites.iter().map(|suite| suite.cipher_suite.openssl_name.as_str());
            names.extend(suites.filter(|name| seen.insert(*name)));
        }
        (versions, names)
    }

    fn failed(&self) -> impl Iterator<Item = &'static str> {
        let others = [
            ("Heartbleed", &self.heartbleed),
            ("OpenSSL CCS injection", &self.openssl_ccs_injection),
            ("ROBOT", &self.robot),
            ("CRIME", &self.tls_compression),
            ("insecure renegotiation", &self.session_renegotiation),
        ];
        let versions = self.versions().map(|(name, attempt)| (name, has_failed(attempt.as_ref())));
        let others = others.map(|(name, attempt)| (name, has_failed(attempt.as_ref())));
        versions.into_iter().chain(others).filter_map(|(name, has_failed)| has_failed.then_some(name))
    }

    fn certificate_problems(&self) -> Vec<Problem> {
        let attempt = self.certificate_info.as_ref();
        if has_failed(attempt) {
            return vec![UNREADABLE];
        }
        let deployments = result(attempt).into_iter().flat_map(|result| &result.certificate_deployments);
        let mut problems: Vec<_> = deployments.flat_map(Deployment::problems).collect();
        problems.sort_unstable();
        problems.dedup();
        problems
    }

    fn flaws(&self) -> impl Iterator<Item = (&'static str, Severity)> {
        let is = |attempt: &Option<Attempt<Value>>, field: &str, value: Value| {
            result(attempt.as_ref()).is_some_and(|result| result[field] == value)
        };
        let has_oracle = |strength: &str| is(&self.robot, "robot_result", strength.into());
        [
            ("Heartbleed", Severity::High, is(&self.heartbleed, "is_vulnerable_to_heartbleed", true.into())),
            (
                "OpenSSL CCS injection",
                Severity::High,
                is(&self.openssl_ccs_injection, "is_vulnerable_to_ccs_injection", true.into()),
            ),
            (
                "ROBOT",
                Severity::High,
                has_oracle("VULNERABLE_STRONG_ORACLE") || has_oracle("VULNERABLE_WEAK_ORACLE"),
            ),
            ("CRIME", Severity::Medium, is(&self.tls_compression, "supports_compression", true.into())),
            (
                "insecure renegotiation",
                Severity::Medium,
                is(&self.session_renegotiation, "supports_secure_renegotiation", false.into()),
            ),
        ]
        .into_iter()
        .filter_map(|(flaw, severity, is_present)| is_present.then_some((flaw, severity)))
    }
}

impl Deployment {
    fn problems(&self) -> Vec<Problem> {
        let mut problems = Vec::new();
        if self.leaf_certificate_subject_matches_hostname == Some(false) {
            problems.push(WRONG_HOST);
        }
        // One trust store is enough: it may be the CA file that the user supplied.
        let validations = &self.path_validation_results;
        if validations.iter().any(|validation| validation.was_validation_successful) {
            return problems;
        }
        let errors = || validations.iter().filter_map(|validation| validation.validation_error.as_deref());
        let mentions = |phrase: &str| errors().any(|error| error.contains(phrase));
        let leaf = self.received_certificate_chain.first();
        problems.push(if mentions("no matching subjectAltName") {
            WRONG_HOST
        } else if mentions("not valid at validation time") || mentions("has expired") {
            EXPIRED
        } else if leaf.is_some_and(|leaf| leaf.subject.is_some() && leaf.subject == leaf.issuer) {
            SELF_SIGNED
        } else {
            UNTRUSTED
        });
        problems
    }
}
