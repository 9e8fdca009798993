//! Where single scanners put secrets. Their parsers and [`stored`](super::stored) share these rules.

use std::borrow::Cow;

use serde_json::{Map, Value};

use super::{MASK, header_value, is_secret_name, message, secret_digest, text};

/// Whether a nuclei template with these tags looks for leaked credentials.
pub(crate) fn is_nuclei_leak(tags: &[impl AsRef<str>]) -> bool {
    let has = |wanted| tags.iter().any(|tag| tag.as_ref() == wanted);
    (has("exposure") && (has("token") || has("tokens"))) || (has("file") && has("keys"))
}

/// Tells apart what nuclei extracted, in whichever order.
pub(crate) fn extracted_digest(mut results: Vec<String>) -> Option<String> {
    results.sort();
    (!results.is_empty()).then(|| secret_digest(&results.join("\n")))
}

/// ffuf's headers, in which its `keywords` stand for the words of a list.
pub(crate) fn ffuf_headers<'a>(headers: &'a Value, keywords: &[&str]) -> Cow<'a, Value> {
    members(headers, &|name, value| header_value(name, value, keywords))
}

/// One place where a ZAP alert was raised.
pub(crate) fn zap_instance(instance: &Value) -> Cow<'_, Value> {
    let parameter = instance["param"].as_str().filter(|name| is_secret_name(name) && !name.contains('/'));
    members(instance, &|name, value| match (name, parameter) {
        ("requestheader" | "responseheader", _) => message(value),
        ("attack" | "param", _) => value.into(),
        // The rules for cookies quote a header up to the cookie's name.
        ("evidence", _) if instance["param"].as_str().is_some_and(|it| is_cookie_name(value, it)) => {
            value.into()
        }
        ("evidence", Some(parameter)) if !value.contains(parameter) => whole(value),
        _ => text(value),
    })
}

fn is_cookie_name(evidence: &str, name: &str) -> bool {
    evidence.strip_suffix(name).is_some_and(|header| header.eq_ignore_ascii_case("set-cookie: "))
}

/// For a text that is a secret from end to end.
pub(crate) fn whole(secret: &str) -> Cow<'_, str> {
    if matches!(secret, "" | MASK) { secret.into() } else { MASK.to_owned().into() }
}

/// Masks each string in a value, however deep.
pub(crate) fn strings(value: &Value, mask: impl Fn(&str) -> Cow<'_, str>) -> Cow<'_, Value> {
    members(value, &|_, text| mask(text))
}

/// Takes a string and the name of the member that holds it.
type NamedMask<'m> = &'m dyn for<'t> Fn(&str, &'t str) -> Cow<'t, str>;

fn members<'a>(value: &'a Value, mask: NamedMask) -> Cow<'a, Value> {
    masked("", value, mask).map_or(Cow::Borrowed(value), Cow::Owned)
}

/// `None` if nothing changes.
fn masked(name: &str, value: &Value, mask: NamedMask) -> Option<Value> {
    match value {
        Value::String(text) => Some(mask(name, text)).filter(|masked| masked != text).map(Value::from),
        Value::Array(items) => changed_items(items, |item| masked(name, item, mask)),
        Value::Object(members) => {
            let mut copy: Option<Map<_, _>> = None;
            for (name, member) in members {
                if let Some(member) = masked(name, member, mask) {
                    copy.get_or_insert_with(|| members.clone()).insert(name.clone(), member);
                }
            }
            copy.map(Value::from)
        }
        _ => None,
    }
}

/// A copy of the list, if `change` has a new value for any item.
pub(super) fn changed_items(items: &[Value], change: impl Fn(&Value) -> Option<Value>) -> Option<Value> {
    let mut copy = None;
    for (index, item) in items.iter().enumerate() {
        if let Some(item) = change(item) {
            copy.get_or_insert_with(|| items.to_vec())[index] = item;
        }
    }
    copy.map(Value::from)
}
