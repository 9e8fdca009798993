//! Fills in the two webhook configurations, which the installation creates empty.
//!
//! So an upgrade of the chart leaves them alone, nothing calls the webhook before it first serves, and an
//! uninstall removes them for good.

use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, ValidatingWebhookConfiguration,
};
use kube::api::{ApiResource, DynamicObject, PostParams};
use kube::{Api, Client, ResourceExt};
use scanmill_plan::names;
use scanmill_runtime::scope::Scope;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::probe::PROBE;
use super::webhooks::{Phase, Webhook};

/// Tells whether the webhooks are those of this version and these settings.
const DIGEST: &str = "scanmill.dev/webhooks-digest";

/// Where the API server finds the webhook.
pub enum Endpoint {
    Service { namespace: String, name: String },
    Url(Url),
}

impl Endpoint {
    /// The name that the certificate must have.
    pub fn host(&self) -> String {
        match self {
            Self::Service { namespace, name } => format!("{name}.{namespace}.svc"),
            Self::Url(url) => url.host_str().unwrap_or_default().trim_matches(['[', ']']).into(),
        }
    }

    fn client_config(&self, path: &str) -> Value {
        match self {
            Self::Service { namespace, name } => {
                json!({"service": {"namespace": namespace, "name": name, "path": path}})
            }
            Self::Url(url) => json!({"url": format!("{}{path}", url.as_str().trim_end_matches('/'))}),
        }
    }
}

/// One of the two configurations, as it should be.
pub struct Registration {
    api: Api<DynamicObject>,
    name: String,
    webhooks: Vec<Value>,
    digest: String,
}

impl Registration {
    pub fn new(
        client: Client,
        name: &str,
        phase: Phase,
        webhooks: &[Webhook],
        endpoint: &Endpoint,
        scope: &Scope,
    ) -> Self {
        let resource = match phase {
            Phase::Mutate => ApiResource::erase::<MutatingWebhookConfiguration>(&()),
            Phase::Validate => ApiResource::erase::<ValidatingWebhookConfiguration>(&()),
        };
        let own = webhooks.iter().filter(|webhook| webhook.phase == phase);
        let webhooks: Vec<_> = own.map(|webhook| entry(webhook, endpoint, scope)).collect();
        let digest = names::digest(&[&json!(webhooks).to_string()]);
        Self { api: Api::all_with(client, &resource), name: name.into(), webhooks, digest }
    }

    pub async fn read(&self) -> kube::Result<DynamicObject> {
        self.api.get(&self.name).await
    }

    /// Any replica may publish `bundle`. Only the leader rewrites the rest, so two versions do not take turns.
    pub async fn write(&self, mut stored: DynamicObject, bundle: &str, is_leader: bool) -> kube::Result<()> {
        let is_outdated = stored.annotations().get(DIGEST) != Some(&self.digest);
        let is_empty = stored.data["webhooks"].as_array().is_none_or(Vec::is_empty);
        if is_empty || (is_outdated && is_leader) {
            stored.annotations_mut().insert(DIGEST.into(), self.digest.clone());
            stored.data["webhooks"] = json!(self.webhooks);
        } else if trusted(&stored) == bundle {
            return Ok(());
        }
        for webhook in stored.data["webhooks"].as_array_mut().into_iter().flatten() {
            webhook["clientConfig"]["caBundle"] = json!(ByteString(bundle.into()));
        }
        self.api.replace(&self.name, &PostParams::default(), &stored).await.map(drop)
    }
}

/// The certificates, as PEM, that a stored configuration trusts.
pub fn trusted(stored: &DynamicObject) -> String {
    let bundle = ByteString::deserialize(&stored.data["webhooks"][0]["clientConfig"]["caBundle"]);
    String::from_utf8_lossy(&bundle.unwrap_or_default().0).into_owned()
}

fn entry(webhook: &Webhook, endpoint: &Endpoint, scope: &Scope) -> Value {
    let Webhook { resource, creations, updates, .. } = webhook;
    let (operations, condition) = match updates {
        None => (json!(["CREATE"]), creations.clone()),
        Some(updates) => {
            (json!(["CREATE", "UPDATE"]), format!("oldObject == null ? ({creations}) : ({updates})"))
        }
    };
    let mut conditions = vec![json!({"name": "has-a-say", "expression": condition})];
    if let Some(excluded) = scope.exclusions_as_regex() {
        let expression = format!(
            "!request.?namespace.orValue('').matches({}) || request.?name.orValue('') == '{PROBE}'",
            json!(excluded)
        );
        conditions.push(json!({"name": "is-in-scope", "expression": expression}));
    }
    let named = scope.namespaces().map(|names| {
        json!({"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "In", "values": names}]})
    });
    json!({
        "name": format!("{}.scanmill.dev", webhook.id()),
        "clientConfig": endpoint.client_config(&format!("/{}", webhook.id())),
        "rules": [{
            "apiGroups": [resource.group],
            "apiVersions": [resource.version],
            "resources": [resource.plural],
            "operations": operations,
        }],
        "namespaceSelector": named,
        "matchConditions": conditions,
        "failurePolicy": "Fail",
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    })
}
