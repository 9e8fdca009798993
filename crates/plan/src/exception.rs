//! Exceptions: which findings they cover. They are applied whenever findings are read, and change no stored one.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use scanmill_api::{FindingExceptionSpec, Resource};
use scanmill_findings::Finding;
use scanmill_rules::expression::{Budget, Inputs};
use scanmill_rules::fault::FieldFault;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::matcher::{FINDING, Matcher};
use crate::names;

/// An exception of either kind, without its status.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    /// With `cluster/` before that of a ClusterFindingException.
    pub name: String,
    /// `None` if it holds in every namespace.
    pub namespace: Option<String>,
    pub author: Option<String>,
    pub spec: FindingExceptionSpec,
}

impl Terms {
    pub fn cluster_name(name: &str) -> String {
        format!("cluster/{name}")
    }

    /// `None` for a resource of any other kind.
    pub fn of(resource: &Resource) -> Option<Self> {
        let (name, namespace, status, spec) = match resource {
            Resource::FindingException(it) => (
                it.metadata.name.clone().unwrap_or_default(),
                it.metadata.namespace.clone(),
                &it.status,
                &it.spec,
            ),
            Resource::ClusterFindingException(it) => (
                Self::cluster_name(it.metadata.name.as_deref().unwrap_or_default()),
                None,
                &it.status,
                &it.spec.0,
            ),
            _ => return None,
        };
        let author = status.as_ref().and_then(|status| status.author.clone());
        Some(Self { name, namespace, author, spec: spec.clone() })
    }
}

#[derive(Debug)]
pub struct Exception {
    pub terms: Terms,
    fingerprints: Option<Vec<Arc<str>>>,
    matcher: Option<Matcher>,
    /// Of its name and of what it selects.
    digest: String,
}

impl PartialEq for Exception {
    fn eq(&self, other: &Self) -> bool {
        self.terms == other.terms
    }
}

/// Whatever keeps an exception from being applied.
pub fn check_exception(spec: FindingExceptionSpec) -> Option<FieldFault> {
    Exception::compile(Terms { name: String::new(), namespace: None, author: None, spec }).err()
}

impl Exception {
    pub fn compile(terms: Terms) -> Result<Self, FieldFault> {
        let FindingExceptionSpec { fingerprints, matches, .. } = &terms.spec;
        if fingerprints.is_none() && matches.is_none() {
            return Err(FieldFault::new("spec", "set fingerprints or matches"));
        }
        let plain = |all: &Vec<String>| all.iter().map(|it| it.trim().to_lowercase().into()).collect();
        Ok(Self {
            matcher: matches.as_ref().map(Matcher::compile).transpose()?,
            fingerprints: fingerprints.as_ref().map(plain),
            digest: names::digest(&[&terms.name, &json!([fingerprints, matches]).to_string()]),
            terms,
        })
    }

    pub fn expires(&self) -> Timestamp {
        self.terms.spec.expires.0
    }

    /// Findings whose namespace is not known may be any exception's.
    pub fn holds_in(&self, namespace: Option<&str>) -> bool {
        self.terms.namespace.as_deref().zip(namespace).is_none_or(|(own, other)| own == other)
    }

    fn mark(&self) -> Value {
        let Terms { name, author, spec, .. } = &self.terms;
        let mut mark = json!({"name": name, "type": spec.exception_type, "reason": spec.reason, "expires": spec.expires});
        if let Some(author) = author {
            mark["author"] = author.as_str().into();
        }
        mark
    }
}

/// Some exceptions, ready to be held against many findings.
#[derive(Default)]
pub struct Exceptions {
    all: Vec<(Arc<Exception>, Budget)>,
    /// Places in `all`.
    by_fingerprint: HashMap<Arc<str>, Vec<usize>>,
    without_fingerprints: Vec<usize>,
}

impl Exceptions {
    pub fn in_force(all: &[Arc<Exception>], now: Timestamp) -> Self {
        Self::expiring(all, now, Timestamp::MAX)
    }

    /// Those that lapse after one time, and no later than another.
    pub fn expiring(all: &[Arc<Exception>], after: Timestamp, until: Timestamp) -> Self {
        let mut chosen = Self::default();
        for (place, exception) in
            all.iter().filter(|it| after < it.expires() && it.expires() <= until).enumerate()
        {
            chosen.all.push((exception.clone(), Budget::default()));
            chosen.without_fingerprints.extend(exception.fingerprints.is_none().then_some(place));
            for fingerprint in exception.fingerprints.iter().flatten() {
                let places = chosen.by_fingerprint.entry(fingerprint.clone()).or_default();
                places.extend((places.last() != Some(&place)).then_some(place));
            }
        }
        chosen
    }

    /// The same for any exceptions that cover the same findings at this time. Empty if none is in force.
    pub fn digest(all: &[Arc<Exception>], now: Timestamp) -> String {
        let mut digests: Vec<_> = all.iter().filter(|it| now < it.expires()).map(|it| &*it.digest).collect();
        digests.sort_unstable();
        if digests.is_empty() { String::new() } else { format!("{:.16}", names::digest(&digests)) }
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// None covers a gap, and an expression that gives no answer covers nothing.
    pub fn covering(&mut self, finding: &mut Finding) -> Vec<&Exception> {
        if self.is_empty() || finding.is_gap() {
            return Vec::new();
        }
        let mut places = self.without_fingerprints.clone();
        if !self.by_fingerprint.is_empty() {
            places.extend(
                self.by_fingerprint.get(&*finding.fingerprint().to_lowercase()).into_iter().flatten(),
            );
        }
        let value = Value::from(std::mem::take(finding));
        let inputs = LazyCell::new(|| Inputs::new([(FINDING, &value)]));
        places.retain(|&place| {
            let (exception, budget) = &mut self.all[place];
            exception.matcher.as_ref().is_none_or(|it| it.matches(&value, || &inputs, budget) == Ok(true))
        });
        drop(inputs);
        if let Value::Object(fields) = value {
            *finding = fields.into();
        }
        places.into_iter().map(|place| &*self.all[place].0).collect()
    }

    /// Marks the finding with the exception that lasts longest. A mark that it came with counts for nothing.
    pub fn mark(&mut self, finding: &mut Finding) {
        let longest = self.covering(finding).into_iter().max_by_key(|it| (it.expires(), &it.terms.name));
        finding.set_exception(longest.map(Exception::mark));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn day(number: i64) -> Timestamp {
        Timestamp::from_second(number * 86_400).unwrap()
    }

    fn exception(name: &str, expires: i64, mut spec: Value) -> Arc<Exception> {
        json_patch::merge(
            &mut spec,
            &json!({"type": "AcceptedRisk", "reason": "Known", "expires": day(expires)}),
        );
        let spec = serde_json::from_value(spec).unwrap();
        Exception::compile(Terms { name: name.into(), namespace: None, author: None, spec }).unwrap().into()
    }

    fn marked(all: &[Arc<Exception>], now: i64, finding: &Value) -> Option<Value> {
        let mut finding: Finding = serde_json::from_value(finding.clone()).unwrap();
        Exceptions::in_force(all, day(now)).mark(&mut finding);
        finding.exception().map(|mark| mark["name"].clone())
    }

    #[test]
    fn the_longest_exception_marks_a_finding_until_all_have_lapsed() {
        let all = [
            exception("print", 2, json!({"fingerprints": [" AB12 "]})),
            exception("fields", 3, json!({"matches": {"anyOf": [{"attributes": {"port": 22}}]}})),
            exception("cel", 4, json!({"matches": {"expression": "finding.attributes.port < 23"}})),
        ];
        let finding =
            json!({"fingerprint": "ab12", "attributes": {"port": 22}, "exception": {"name": "forged"}});
        assert_eq!(marked(&all[..1], 1, &finding), Some("print".into()));
        assert_eq!(marked(&all[..2], 1, &finding), Some("fields".into()));
        assert_eq!(marked(&all, 3, &finding), Some("cel".into()));
        assert_eq!(marked(&all, 4, &finding), None);
        assert_ne!(Exceptions::digest(&all, day(1)), Exceptions::digest(&all, day(2)));
    }

    #[test]
    fn no_exception_covers_a_gap_or_a_finding_that_it_cannot_judge() {
        let everything = [exception("all", 2, json!({"matches": {"expression": "true"}}))];
        assert_eq!(marked(&everything, 1, &json!({"category": "Incomplete Scan"})), None);
        let both = json!({"fingerprints": ["a"], "matches": {"expression": "finding.attributes.port == 22"}});
        let both = [exception("both", 2, both)];
        assert_eq!(marked(&both, 1, &json!({"fingerprint": "a"})), None);
        assert_eq!(marked(&both, 1, &json!({"fingerprint": "b", "attributes": {"port": 22}})), None);
    }
}
