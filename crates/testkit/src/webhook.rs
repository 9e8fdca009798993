//! What an installation provides for the operator's admission webhook.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::Result;

use crate::{Cluster, free_address, random_name};

/// Two empty Secrets and two empty configurations, which an operator given [`Self::args`] fills in.
///
/// They outlast the operator, and then refuse what it would have reviewed. On a shared cluster, limit the
/// operator to the test's namespace.
pub struct Webhook {
    /// Of the Secret.
    pub name: String,
    /// Of the mutating and of the validating configuration.
    pub configuration: String,
    /// Where the API server sends its reviews.
    pub address: SocketAddr,
}

impl Webhook {
    /// The namespace of `cluster` must be the operator's own.
    pub async fn install(cluster: &Cluster) -> Result<Self> {
        let webhook = Self::named(&random_name("webhook"), &cluster.config().await?.default_namespace)?;
        let Self { name, configuration, .. } = &webhook;
        let empty = |kind| {
            format!(
                "{{apiVersion: admissionregistration.k8s.io/v1, kind: {kind}, metadata: {{name: {configuration}}}}}"
            )
        };
        let objects = [
            format!("apiVersion: v1\nkind: Secret\nmetadata: {{name: {name}}}"),
            format!("apiVersion: v1\nkind: Secret\nmetadata: {{name: {name}-authors}}"),
            empty("MutatingWebhookConfiguration"),
            empty("ValidatingWebhookConfiguration"),
        ];
        cluster.apply(&objects.join("\n---\n")).await?;
        Ok(webhook)
    }

    /// One that a chart has installed.
    pub fn named(name: &str, namespace: &str) -> Result<Self> {
        let address = free_address(Ipv4Addr::LOCALHOST)?;
        Ok(Self { name: name.into(), configuration: format!("{name}.{namespace}"), address })
    }

    /// The flags of an operator that is the only replica.
    pub fn args(&self) -> [String; 3] {
        self.args_behind(self.address)
    }

    /// The flags of a replica that listens on `own`, to which the test forwards [`Self::address`].
    pub fn args_behind(&self, own: SocketAddr) -> [String; 3] {
        [
            format!("--webhook-name={}", self.name),
            format!("--webhook-url=https://{}", self.address),
            format!("--webhook-bind-address={own}"),
        ]
    }

    /// The certificates, as PEM, that the API server trusts.
    pub async fn bundle(&self, cluster: &Cluster) -> Result<String> {
        let template = "--output=go-template={{(index .webhooks 0).clientConfig.caBundle | base64decode}}";
        cluster.kubectl(&["get", "validatingwebhookconfiguration", &self.configuration, template]).await
    }
}
