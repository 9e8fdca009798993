//! Whose rights a policy has.
//!
//! Anyone who can write a policy can write its annotations, and nothing shows afterwards whether the webhook
//! saw that write. So the webhook signs the author together with the policy's place and spec.

use k8s_openapi::api::authentication::v1::UserInfo;
use ring::hmac;
use scanmill_api::{DiscoveryPolicySpec, RequestContext, labels};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// What a user sets the annotation to in order to become the author.
const CLAIM: &str = "me";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Author {
    pub operation: Option<String>,
    pub user: UserInfo,
}

/// The policy that a stamp is good for. A cluster-scoped one has an empty namespace.
#[derive(Clone, Copy, Serialize)]
pub struct Subject<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
    pub spec: &'a DiscoveryPolicySpec,
}

#[derive(Serialize, Deserialize)]
struct Stamp {
    #[serde(flatten)]
    author: Author,
    signature: String,
}

impl Author {
    /// Stands in where there is no webhook. It is in no group, so it may do only what it was granted by name.
    pub fn stand_in(namespace: &str) -> Self {
        let name = format!("scanmill:discovery:{namespace}").trim_end_matches(':').to_owned();
        Self { operation: None, user: UserInfo { username: Some(name), ..UserInfo::default() } }
    }

    /// The value of the policy's annotation.
    pub fn stamp(self, subject: Subject, key: &[u8]) -> String {
        let signature = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), self.signed(subject).as_bytes());
        json!(Stamp { author: self, signature: hex::encode(signature) }).to_string()
    }

    /// `None` unless the stamp was made with this key for exactly this policy.
    pub fn verify(stamp: &str, subject: Subject, key: &[u8]) -> Option<Self> {
        let Stamp { author, signature } = serde_json::from_str(stamp).ok()?;
        let (key, signature) = (hmac::Key::new(hmac::HMAC_SHA256, key), hex::decode(signature).ok()?);
        hmac::verify(&key, author.signed(subject).as_bytes(), &signature).ok().map(|()| author)
    }

    pub fn name(&self) -> &str {
        self.user.username.as_deref().unwrap_or_default()
    }

    pub fn context(&self) -> RequestContext {
        RequestContext { operation: self.operation.clone(), user: self.name().into() }
    }

    fn signed(&self, subject: Subject) -> String {
        let mut signed = json!([self, subject]);
        // Stamps outlive releases, which may order fields differently or add some that are off by default.
        drop_what_is_off(&mut signed);
        signed.sort_all_objects();
        signed.to_string()
    }
}

/// Only at the levels of our own types: deeper down, in a security context, false and unset differ.
fn drop_what_is_off(signed: &mut Value) {
    let drop_false = |value: &mut Value| {
        if let Value::Object(fields) = value {
            fields.retain(|_, field| *field != false);
        }
    };
    let spec = &mut signed[1]["spec"];
    drop_false(&mut spec["targets"]);
    drop_false(&mut spec["mutate"]);
    for rule in spec["generate"].as_array_mut().into_iter().flatten() {
        drop_false(&mut rule["scanSpec"]);
        drop_false(rule);
    }
}

/// Whether the writer becomes the author. One who only adds a label, as powerful controllers do, must not.
pub fn needs_new_author(policy: &Value, old: &Value) -> bool {
    let claims = |policy: &Value| policy["metadata"]["annotations"][labels::AUTHOR] == CLAIM;
    policy["spec"] != old["spec"] || (claims(policy) && !claims(old))
}
