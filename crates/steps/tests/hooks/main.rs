//! The built-in hooks, through their public API and against servers on loopback.

mod defectdojo;
mod elasticsearch;
mod email;
mod notification;
mod receivers;
mod support;
mod transform;
mod webhook;

use std::io::Cursor;
use std::time::Duration;

use scanmill_api::{CallOutHook, Scan};
use scanmill_steps::{Allowance, Callout, Delivery, DeliveryError, Host, Patience, Settings};
use scanmill_transfer::Backoff;
use serde_json::{Value, json};

fn settings(env: &[(&str, &str)]) -> Settings {
    env.iter().copied().collect()
}

/// Three attempts in quick succession, each with time to spare.
fn callout(hook: CallOutHook, settings: &Settings, host: Host) -> Callout {
    let pause = Duration::from_millis(1);
    let patience = Patience {
        attempts: 3,
        timeout: Duration::from_mins(1),
        backoff: Backoff { first: pause, limit: pause },
    };
    Callout::new(hook, "tell", settings, host).expect("the settings are valid").with_patience(patience)
}

trait Deliver {
    /// Both halves of a call-out, for findings that can be read.
    async fn deliver(self, scan: &Scan, findings: Option<Cursor<String>>) -> Result<Delivery, DeliveryError>;
}

impl Deliver for Callout {
    async fn deliver(self, scan: &Scan, findings: Option<Cursor<String>>) -> Result<Delivery, DeliveryError> {
        let letter = self.compose(scan, findings, &Allowance::unlimited().start());
        letter.expect("the findings are valid").deliver(scan).await
    }
}

fn scan_with(annotations: &Value, status: &Value) -> Scan {
    let scan = json!({
        "apiVersion": "execution.securecodebox.io/v1",
        "kind": "Scan",
        "metadata": {"name": "nightly", "namespace": "team-a", "uid": "uid-1", "annotations": annotations},
        "spec": {"scanType": "nmap", "parameters": ["--token=s3cret"]},
        "status": status,
    });
    serde_json::from_value(scan).expect("a valid Scan")
}

fn scan() -> Scan {
    scan_with(&json!({}), &json!({"state": "HookProcessing"}))
}

fn failed_scan(reason: &str) -> Scan {
    scan_with(&json!({}), &json!({"state": "Errored", "errorDescription": reason}))
}

fn findings() -> Value {
    let port = |port: u16, severity| {
        let attributes = json!({"port": port, "state": "open"});
        json!({"name": format!("Port {port}"), "category": "Open Port", "severity": severity, "attributes": attributes})
    };
    json!([port(23, "LOW"), port(443, "INFORMATIONAL"), {"name": "Host", "category": "Host", "severity": "LOW"}])
}

fn gap() -> Value {
    json!({"name": "Not scanned", "category": "Incomplete Scan", "description": "db is down"})
}

#[expect(clippy::unnecessary_wraps, reason = "every caller passes it on as an option")]
fn file(content: &impl ToString) -> Option<Cursor<String>> {
    Some(Cursor::new(content.to_string()))
}
