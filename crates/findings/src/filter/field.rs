//! Conditions on one field of a finding, such as `package=tar`.

use std::borrow::Cow;
use std::str::FromStr;

use serde_json::Value;

use crate::{Finding, Severity};

type Reader = for<'a> fn(&'a Finding) -> Option<Cow<'a, str>>;

/// The fields that mean the same for every scanner.
const NAMED: [(&str, Reader); 19] = [
    ("rule", |it| it.facts().rule),
    ("package", |it| it.facts().package),
    ("installed", |it| it.facts().installed),
    ("fixed", |it| it.facts().fixed),
    ("file", |it| it.facts().file),
    ("line", |it| Some(it.facts().line?.to_string().into())),
    ("host", |it| it.facts().host),
    ("port", |it| Some(it.facts().port?.to_string().into())),
    ("image", |it| it.facts().image),
    ("resource", |it| it.facts().resource),
    ("severity", |it| Some(it.severity()?.as_str().into())),
    ("category", |it| Some(it.category().into())),
    ("name", |it| Some(it.facts().title)),
    ("scan", |it| it.get("scan")?["name"].as_str().map(Cow::from)),
    ("namespace", |it| it.get("sighting").or(it.get("scan"))?["namespace"].as_str().map(Cow::from)),
    // A finding may have several.
    ("target", |_| None),
    ("excepted", |it| Some(it.exception().is_some().to_string().into())),
    ("suppressed", |it| Some(it.is_suppressed().to_string().into())),
    ("fingerprint", |it| Some(it.fingerprint())),
];

/// `FIELD=VALUE`, `FIELD!=VALUE` or `FIELD~TEXT`, in any letter case.
#[derive(Clone, Debug)]
pub struct FieldCondition {
    /// As it was written.
    pub text: String,
    field: Field,
    operator: Operator,
    /// In lower case.
    value: String,
}

#[derive(Clone, Debug)]
enum Field {
    Named(&'static str, Reader),
    Path(Vec<String>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Operator {
    Is,
    IsNot,
    Contains,
}

impl FieldCondition {
    /// A field that the finding lacks counts as empty.
    pub(super) fn holds_for(&self, finding: &Finding) -> bool {
        self.holds_for_any(self.field.values(finding))
    }

    /// False only if it cannot hold for a finding with this rule.
    pub(super) fn allows_rule(&self, rule: &str) -> bool {
        !matches!(self.field, Field::Named("rule", _)) || self.holds_for_any(vec![rule.into()])
    }

    fn holds_for_any(&self, mut values: Vec<Cow<str>>) -> bool {
        if values.is_empty() {
            values.push("".into());
        }
        let mut values = values.iter().map(|value| value.to_lowercase());
        match self.operator {
            Operator::Is => values.any(|value| value == self.value),
            Operator::IsNot => values.all(|value| value != self.value),
            Operator::Contains => values.any(|value| value.contains(&self.value)),
        }
    }
}

impl FromStr for FieldCondition {
    type Err = String;

    fn from_str(condition: &str) -> Result<Self, String> {
        let (name, rest) = condition.split_at(condition.find(['=', '!', '~']).unwrap_or(condition.len()));
        let (operator, value) = [("=", Operator::Is), ("!=", Operator::IsNot), ("~", Operator::Contains)]
            .into_iter()
            .find_map(|(sign, operator)| Some((operator, rest.strip_prefix(sign)?)))
            .ok_or("expected FIELD=VALUE, FIELD!=VALUE or FIELD~TEXT")?;
        let (name, value) = (name.trim(), value.trim().to_lowercase());
        if operator != Operator::Contains {
            check_value(name, &value)?;
        }
        Ok(Self { text: condition.into(), field: name.parse()?, operator, value })
    }
}

/// A mistyped word would match nothing, and so pass a gate.
fn check_value(name: &str, value: &str) -> Result<(), String> {
    let words = match &*name.to_lowercase() {
        "severity" => Severity::ALL.map(Severity::word).to_vec(),
        "suppressed" | "excepted" => vec!["true", "false"],
        _ => return Ok(()),
    };
    let is_known = words.contains(&value);
    is_known.then_some(()).ok_or_else(|| format!("{name} is one of {}", words.join(", ")))
}

impl Field {
    fn values<'a>(&self, finding: &'a Finding) -> Vec<Cow<'a, str>> {
        match self {
            Self::Named("target", _) => {
                finding.sighting().into_iter().flat_map(|it| it.targets).map(Cow::from).collect()
            }
            Self::Named(name, read) => {
                of_each_package(name, finding).unwrap_or_else(|| Vec::from_iter(read(finding)))
            }
            Self::Path(path) => finding.get(&path[0]).map(|it| values_at(it, &path[1..])).unwrap_or_default(),
        }
    }
}

impl FromStr for Field {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        if let Some((known, read)) = NAMED.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)) {
            return Ok(Self::Named(known, *read));
        }
        let path: Vec<_> = name.split('.').map(str::to_owned).collect();
        if path.len() > 1 && !path.iter().any(String::is_empty) {
            return Ok(Self::Path(path));
        }
        let names = NAMED.map(|(name, _)| name).join(", ");
        Err(format!("unknown field {name:?}: expected one of {names}, or a path such as attributes.service"))
    }
}

/// One vulnerability of an SBOM may list several packages, each as `NAME VERSION` or `NAME`.
fn of_each_package<'a>(field: &str, finding: &'a Finding) -> Option<Vec<Cow<'a, str>>> {
    let packages = finding.attribute("packages")?.as_array().filter(|all| all.len() > 1)?;
    let packages = packages.iter().filter_map(Value::as_str);
    let has_version = |(_, version): &(&str, &str)| version.contains(|it: char| it.is_ascii_digit());
    let parts = packages.map(|it| it.rsplit_once(' ').filter(has_version).unwrap_or((it, "")));
    match field {
        "package" => Some(parts.map(|(name, _)| name.into()).collect()),
        "installed" => Some(parts.map(|(_, version)| version.into()).collect()),
        _ => None,
    }
}

/// A list on the way stands for each of its items.
fn values_at<'a>(value: &'a Value, path: &[String]) -> Vec<Cow<'a, str>> {
    match (value, path) {
        (Value::Null, _) => Vec::new(),
        (Value::Array(items), _) => items.iter().flat_map(|item| values_at(item, path)).collect(),
        (_, [key, rest @ ..]) => values_at(&value[key], rest),
        (Value::String(text), []) => vec![text.into()],
        (_, []) => vec![value.to_string().into()],
    }
}
