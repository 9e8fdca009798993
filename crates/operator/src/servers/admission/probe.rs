//! Waits until the API server reaches the webhook.
//!
//! A replica is ready a moment before its Service routes to it, and it cannot test that route while it
//! is not ready. So the installation does, before it tells its user to go on.

use std::time::Duration;

use kube::api::PostParams;
use kube::{Api, Client, ResourceExt};
use scanmill_api::Scan;

/// A dry run of this name is reviewed even in a namespace that is excluded.
pub(super) const PROBE: &str = "scanmill-webhook-probe";
const PAUSE: Duration = Duration::from_millis(250);

/// Repeats a dry run in `namespace` until the webhook has answered it. `tell` hears of each new obstacle.
pub async fn await_webhook(client: Client, namespace: &str, mut tell: impl FnMut(&str)) {
    let scans = Api::<Scan>::namespaced(client, namespace);
    let mut scan = Scan::default();
    scan.metadata.name = Some(PROBE.into());
    scan.spec.scan_type = PROBE.into();
    let (dry_run, mut told) = (PostParams { dry_run: true, ..PostParams::default() }, String::new());
    loop {
        let obstacle = match scans.create(&dry_run, &scan).await {
            Ok(scan) if scan.annotations().contains_key(PROBE) => return,
            Ok(_) => "the webhook is not registered yet".to_owned(),
            // Later steps of admission, such as a quota or another program's policy, may refuse the probe.
            Err(kube::Error::Api(status)) if is_later_refusal(status.code, &status.message) => return,
            Err(error) => error.to_string(),
        };
        if obstacle != told {
            tell(&obstacle);
            told = obstacle;
        }
        tokio::time::sleep(PAUSE).await;
    }
}

fn is_later_refusal(code: u16, message: &str) -> bool {
    crate::api::is_refusal(code) && !message.contains("cannot create resource")
}
