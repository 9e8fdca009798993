//! The key with which every replica signs and checks the authors of policies.

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::PostParams;
use kube::{Api, Client};
use parking_lot::Mutex;
use scanmill_plan::discovery::{Author, Subject};

use crate::api::{is_conflict, unless_gone};
use crate::error::Result;
use crate::token::new_token;

const FIELD: &str = "key";

pub struct Authors {
    secrets: Api<Secret>,
    /// The Secret, which the installation creates empty. `None` without the webhook.
    secret: Option<String>,
    known_key: Mutex<Option<ByteString>>,
}

impl Authors {
    /// `client` must let a follower write.
    pub fn new(client: Client, namespace: &str, webhook: Option<&str>) -> Self {
        let secret = webhook.map(|name| format!("{name}-authors"));
        Self { secrets: Api::namespaced(client, namespace), secret, known_key: Mutex::default() }
    }

    /// Makes the key if there is none. It is read each time, so that replicas agree after it is replaced.
    pub async fn stamp(&self, author: Author, subject: Subject<'_>) -> Result<String> {
        let name = self.secret.as_deref().unwrap_or_default();
        loop {
            let mut secret = self.secrets.get(name).await?;
            if let Some(key) = key_in(&secret) {
                return Ok(author.stamp(subject, &key.0));
            }
            secret.data.get_or_insert_default().insert(FIELD.into(), ByteString(new_token()?.into()));
            match self.secrets.replace(name, &PostParams::default(), &secret).await {
                Err(error) if !is_conflict(&error) => return Err(error.into()),
                _ => {}
            }
        }
    }

    /// `None` if the webhook did not see the policy as it is now.
    pub async fn of(&self, stamp: Option<&str>, subject: Subject<'_>) -> Result<Option<Author>> {
        let Some(name) = &self.secret else { return Ok(Some(Author::stand_in(subject.namespace))) };
        let Some(stamp) = stamp else { return Ok(None) };
        let verify = || Author::verify(stamp, subject, &self.known_key.lock().as_ref()?.0);
        if let Some(author) = verify() {
            return Ok(Some(author));
        }
        let secret = unless_gone(self.secrets.get(name).await)?;
        *self.known_key.lock() = secret.as_ref().and_then(key_in).cloned();
        Ok(verify())
    }
}

fn key_in(secret: &Secret) -> Option<&ByteString> {
    secret.data.as_ref()?.get(FIELD).filter(|key| !key.0.is_empty())
}
