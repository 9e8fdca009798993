//! What `kubectl apply` refuses: by the CRDs' rules, and through the webhook.

mod cases;
mod launch;
mod limits;
mod policy;
mod rules;
mod webhook;

use anyhow::{Result, bail, ensure};
use scanmill_testkit::{Cluster, eventually};

/// A manifest. `spec` holds its fields in YAML's flow style.
fn object(kind: &str, name: &str, spec: &str) -> String {
    let group = match kind {
        "CascadingRule" => "cascading.securecodebox.io",
        "TolerationPolicy" | "ScanPool" => "scanmill.dev",
        _ => "execution.securecodebox.io",
    };
    format!("apiVersion: {group}/v1\nkind: {kind}\nmetadata: {{name: {name}}}\nspec: {{{spec}}}\n")
}

/// A policy for one namespace, and named after it.
fn policy_for(namespace: &str, spec: &str) -> String {
    let selector =
        format!("namespaceSelector: {{matchLabels: {{kubernetes.io/metadata.name: {namespace}}}}}");
    object("TolerationPolicy", namespace, &format!("{selector}, {spec}"))
}

fn is_refused(outcome: Result<String>, parts: &[&str]) -> Result<()> {
    let message = match outcome {
        Ok(printed) => bail!("it was accepted, not refused with {parts:?}: {printed}"),
        Err(error) => format!("{error:#}"),
    };
    ensure!(parts.iter().all(|part| message.contains(part)), "not refused with {parts:?}: {message}");
    Ok(())
}

/// Waits until a Scan that tolerates `key` is refused in these words. Then the webhook has seen the policy.
async fn refuses_key(cluster: &Cluster, key: &str, words: &str) -> Result<()> {
    let scan = scanmill_e2e::scan("probe", &format!("tolerations: [{{key: {key}}}]"));
    eventually("the policy is in force", async || is_refused(cluster.dry_run(&scan).await, &[words])).await
}
