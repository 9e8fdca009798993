//! Creates and repairs the accounts that scan pods run under.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::{Duration, Instant};

use dashmap::DashMap;
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::rbac::v1::{Role, RoleBinding};
use kube::api::PostParams;
use kube::{Api, Client, Resource, ResourceExt};
use scanmill_plan::job::account::Account;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::OnceCell;

use crate::api::{self, Created};
use crate::error::{Error, Result};

/// Jobs made within this time share one check. It costs three reads, which is less than watching
/// every account and Role in the cluster.
const SHARED_FOR: Duration = Duration::from_secs(1);

/// `Err` says what the API server refused.
type Verdict = Result<(), String>;

#[derive(Default)]
pub struct Accounts(DashMap<(Arc<str>, Account), Arc<Check>>);

struct Check {
    began: Instant,
    verdict: OnceCell<Verdict>,
}

impl Accounts {
    pub async fn ensure(&self, client: &Client, namespace: &Arc<str>, account: Account) -> Result<Verdict> {
        let key = (namespace.clone(), account);
        let recent = self.0.get(&key).map(|check| check.clone()).filter(|check| check.is_recent());
        let check = recent.unwrap_or_else(|| {
            self.0.retain(|_, check| check.is_recent());
            let new = || Arc::new(Check { began: Instant::now(), verdict: OnceCell::new() });
            self.0.entry(key).or_insert_with(new).clone()
        });
        check.verdict.get_or_try_init(|| provide(client, namespace, account)).await.cloned()
    }
}

impl Check {
    fn is_recent(&self) -> bool {
        self.began.elapsed() < SHARED_FOR
    }
}

async fn provide(client: &Client, namespace: &str, account: Account) -> Result<Verdict> {
    let rights = async {
        // The API server lets us bind only a Role that it can see we could have made.
        let role =
            ensure(client, account.role(namespace), |found: &mut Role, wanted| found.rules = wanted.rules);
        if let Err(refusal) = role.await? {
            return Ok(Err(refusal));
        }
        ensure(client, account.role_binding(namespace), |found: &mut RoleBinding, wanted| {
            found.role_ref = wanted.role_ref;
            let subjects = found.subjects.get_or_insert_default();
            let missing: Vec<_> =
                wanted.subjects.into_iter().flatten().filter(|it| !subjects.contains(it)).collect();
            subjects.extend(missing);
        })
        .await
    };
    let (account, rights) =
        tokio::try_join!(ensure(client, account.service_account(namespace), |_, _| {}), rights)?;
    Ok(account.and(rights))
}

async fn ensure<K>(client: &Client, wanted: K, repair: impl FnOnce(&mut K, K)) -> Result<Verdict>
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope>,
    K: Clone + Debug + PartialEq + Serialize + DeserializeOwned,
{
    let name = wanted.name_any();
    let objects = Api::<K>::namespaced(client.clone(), &wanted.namespace().unwrap_or_default());
    let Some(found) = objects.get_opt(&name).await? else {
        return Ok(match api::create(client, &wanted).await? {
            Created::Exists => Ok(()),
            Created::Forbidden(refusal) | Created::Invalid(refusal) => Err(refusal),
        });
    };
    let mut repaired = found.clone();
    repair(&mut repaired, wanted);
    if repaired == found {
        return Ok(Ok(()));
    }
    match objects.replace(&name, &PostParams::default(), &repaired).await {
        Ok(_) => Ok(Ok(())),
        Err(kube::Error::Api(status)) if matches!(status.code, 403 | 422) => Ok(Err(status.message)),
        Err(error) => Err(Error::Api(error)),
    }
}
