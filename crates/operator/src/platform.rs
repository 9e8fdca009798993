//! What differs between clusters, and is settled at start-up.

use std::time::Duration;

use k8s_openapi::api::rbac::v1::{Role, RoleBinding, RoleRef, Subject};
use kube::api::ObjectMeta;
use kube::{Api, Client, Resource};

use crate::api::{self, Created};
use crate::error::Result;

const RETRY: Duration = Duration::from_secs(2);

/// Whether this is OpenShift, which gives each pod a user from its namespace's range.
pub async fn assigns_users(client: &Client) -> bool {
    let ask = async || match client.list_api_group_resources("security.openshift.io/v1").await {
        Err(kube::Error::Api(status)) if matches!(status.code, 403 | 404) => Ok(false),
        answer => Ok(answer.map(|_| true)?),
    };
    persist("tell whether this is OpenShift", ask).await
}

/// Binds `role` to everyone. The chart cannot: on a hardened cluster, the refusal would fail the install.
pub async fn open_to_all(client: Client, namespace: String, role: String) {
    let bind = async || {
        let owner = Api::<Role>::namespaced(client.clone(), &namespace).get_metadata(&role).await?;
        let binding = RoleBinding {
            metadata: ObjectMeta {
                name: Some(format!("{role}-to-all")),
                namespace: Some(namespace.clone()),
                owner_references: owner.owner_ref(&()).map(|owner| vec![owner]),
                ..ObjectMeta::default()
            },
            role_ref: RoleRef {
                api_group: "rbac.authorization.k8s.io".to_owned().into(),
                kind: "Role".into(),
                name: role.clone(),
            },
            subjects: Some(vec![Subject {
                kind: "Group".into(),
                name: "system:authenticated".into(),
                ..Subject::default()
            }]),
        };
        api::create(&client, &binding).await
    };
    if let Created::Forbidden(cause) | Created::Invalid(cause) = persist("let users download", bind).await {
        tracing::warn!(
            "name the groups that may download findings in the chart's store.proxyGroups: {cause}"
        );
    }
}

async fn persist<T, Attempt: Future<Output = Result<T>>>(task: &str, attempt: impl Fn() -> Attempt) -> T {
    loop {
        match attempt().await {
            Ok(outcome) => return outcome,
            Err(error) => tracing::warn!("cannot {task} yet: {error}"),
        }
        tokio::time::sleep(RETRY).await;
    }
}
