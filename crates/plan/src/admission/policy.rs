//! The TolerationPolicies of one namespace, taken together.

use k8s_openapi::api::core::v1::Toleration;
use scanmill_api::{AllowedTaint, StringMap, TolerationPolicySpec};
use serde_json::json;

use crate::catalog::selects;
use crate::toleration::{covers, key, leaves_out, only_value, text};

/// How many names or entries a refusal lists.
const LISTED: usize = 8;

/// The union of the policies that select a namespace. With none, it restricts nothing.
#[derive(Debug, Default)]
pub struct Policies<'a>(Vec<(&'a str, &'a TolerationPolicySpec)>);

impl<'a> Policies<'a> {
    /// Picks from every policy, by name, those for a namespace with these labels.
    pub fn selecting(
        labels: &StringMap,
        all: impl IntoIterator<Item = (&'a str, &'a TolerationPolicySpec)>,
    ) -> Self {
        let select = |(name, policy): (_, &'a TolerationPolicySpec)| match selects(
            policy.namespace_selector.as_ref(),
            labels,
        ) {
            Ok(is_selected) => is_selected.then_some((name, policy)),
            Err(_) => Some((name, UNREADABLE)),
        };
        let mut policies: Vec<_> = all.into_iter().filter_map(select).collect();
        policies.sort_by_key(|(name, _)| *name);
        Self(policies)
    }

    /// The defaults for the keys that `given` leaves out, each once.
    pub fn defaults_beside(&self, given: &[Toleration]) -> Vec<Toleration> {
        let mut defaults = Vec::new();
        for default in self.defaults().filter(|default| leaves_out(given, default)) {
            if !defaults.contains(default) {
                defaults.push(default.clone());
            }
        }
        defaults
    }

    /// Why the toleration is refused, if it is.
    pub(crate) fn refusal(&self, toleration: &Toleration) -> Option<String> {
        let instead = match (key(toleration), only_value(toleration)) {
            _ if self.allows(toleration) => return None,
            ("", _) => "has no key, so it tolerates every taint, and ",
            (_, None) => "tolerates every value of its key, and ",
            _ => "",
        };
        Some(format!("{} {instead}is not allowed by {}", json!(toleration), self.describe()))
    }

    /// A pod that names its node skips the scheduler, as if it tolerated every NoSchedule taint.
    pub(crate) fn node_name_refusal(&self) -> Option<String> {
        let any = Toleration { operator: Some("Exists".into()), ..Toleration::default() };
        let advice = "it ignores taints, so use a node selector or affinity";
        (!self.allows(&any)).then(|| format!("{advice}. It is not allowed by {}", self.describe()))
    }

    fn allows(&self, wanted: &Toleration) -> bool {
        let value = only_value(wanted);
        let lists = |entry: &AllowedTaint| {
            !entry.key.is_empty()
                && entry.key == key(wanted)
                && entry.value.as_deref().is_none_or(|allowed| Some(allowed) == value)
        };
        self.0.is_empty() || self.allowlist().any(lists) || self.defaults().any(|it| covers(it, wanted))
    }

    fn describe(&self) -> String {
        let entry = |key: &str, value: Option<&str>| value.map_or(key.to_owned(), |it| format!("{key}={it}"));
        let listed = self.allowlist().map(|it| entry(&it.key, it.value.as_deref()));
        let defaults = self.defaults().map(|it| match text(it.effect.as_ref()) {
            "" => entry(key(it), only_value(it)),
            effect => format!("{}:{effect}", entry(key(it), only_value(it))),
        });
        let names = self.0.iter().map(|(name, _)| (*name).to_owned());
        format!("TolerationPolicy {} (allowed: {})", list(names), list(listed.chain(defaults)))
    }

    fn defaults(&self) -> impl Iterator<Item = &'a Toleration> {
        self.0.iter().flat_map(|(_, policy)| &policy.defaults)
    }

    fn allowlist(&self) -> impl Iterator<Item = &'a AllowedTaint> {
        self.0.iter().flat_map(|(_, policy)| &policy.allowlist)
    }
}

/// Stands in for a policy that cannot be read: it is in force everywhere, and allows nothing.
pub const UNREADABLE: &TolerationPolicySpec =
    &TolerationPolicySpec { namespace_selector: None, defaults: Vec::new(), allowlist: Vec::new() };

fn list(mut items: impl Iterator<Item = String>) -> String {
    let first = items.by_ref().take(LISTED).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 if first.is_empty() => "nothing".into(),
        0 => first,
        more => format!("{first} and {more} more"),
    }
}
