//! Masks a finding that an earlier release or a parser image wrote. Its identity stays the same.

use std::borrow::Cow;

use serde_json::Value;

use super::scanners::changed_items;
use super::{
    MASK, code_digest, curl_command, extracted_digest, ffuf_headers, is_nuclei_leak, logins, message,
    secret_digest, strings, template, text, whole, zap_instance,
};
use crate::Finding;
use crate::cell::Cells;
use crate::origin::Origin;

const AGE_ARMOR: &str = "-----BEGIN AGE ENCRYPTED FILE-----";

impl Finding {
    /// The finding with its credentials masked, whichever release or parser image wrote it.
    pub fn without_secrets(&self) -> Cow<'_, Self> {
        let mut edit = Edit { original: self, result: Cow::Borrowed(self) };
        let shown = |name| Cells::attribute(self, name).text().filter(|secret| secret != MASK);
        match Origin::of(self) {
            Some(Origin::Gitleaks) => {
                edit.keep_digest("secret_digest", shown("offender").map(|secret| secret_digest(&secret)));
                edit.attributes(&["offender", "line"], whole);
            }
            Some(Origin::Trivy) => {
                edit.keep_digest("match_digest", shown("match").map(|line| code_digest(&line)));
                edit.attributes(&["match"], whole);
            }
            Some(Origin::Ncrack) if shown("password").is_some_and(|it| !it.starts_with(AGE_ARMOR)) => {
                edit.attributes(&["password"], whole);
            }
            Some(Origin::Nuclei) => nuclei(&mut edit),
            Some(Origin::Ffuf) => ffuf(&mut edit),
            Some(Origin::Zap) => {
                edit.fields(&["location"], text);
                edit.attributes(&["zap_otherinfo"], text);
                edit.attribute("zap_finding_urls", |instances| {
                    let changed =
                        instances.as_array().and_then(|all| changed_items(all, |it| owned(zap_instance(it))));
                    changed.map_or(Cow::Borrowed(instances), Cow::Owned)
                });
            }
            Some(Origin::Whatweb) => edit.fields(&["name", "location", "attributes"], text),
            Some(Origin::Screenshot) => screenshot(&mut edit),
            Some(Origin::Wpscan) => edit.fields(&["description", "location", "attributes"], logins),
            Some(Origin::KubeHunter) => edit.attributes(&["evidence"], text),
            _ => {}
        }
        edit.result
    }
}

fn nuclei(edit: &mut Edit) {
    let attribute = |name| Cells::attribute(edit.original, name);
    let (tags, extracted) = (attribute("tags").texts(), attribute("extracted_results").texts());
    let is_callback = attribute("interaction").is_true();
    edit.fields(&["location"], text);
    edit.attributes(&["hostname", "path", "matched_at"], text);
    edit.attributes(&["curl_command"], curl_command);
    edit.attributes(&["request"], message);
    if is_nuclei_leak(&tags) {
        edit.keep_digest("secret_digest", extracted_digest(extracted).filter(|_| !is_callback));
        edit.attributes(&["extracted_results", "response"], whole);
    } else {
        edit.attributes(&["response"], message);
    }
}

fn ffuf(edit: &mut Edit) {
    let input = edit.original.attribute("input").and_then(Value::as_object);
    let keywords: Vec<_> = input.into_iter().flatten().map(|(keyword, _)| keyword.as_str()).collect();
    edit.fields(&["location"], text);
    edit.attributes(&["redirectlocation"], text);
    edit.attributes(&["postdata"], |body| template(body, &keywords));
    edit.attribute("headers", |headers| ffuf_headers(headers, &keywords));
}

/// The name and the description quote the target.
fn screenshot(edit: &mut Edit) {
    let Some(target) = edit.original.location() else { return };
    let masked = text(target);
    edit.fields(&["name", "description", "location"], |it| it.replace(target, &masked).into());
}

fn owned(value: Cow<Value>) -> Option<Value> {
    match value {
        Cow::Owned(value) => Some(value),
        Cow::Borrowed(_) => None,
    }
}

/// Copies the finding at its first change.
struct Edit<'a> {
    original: &'a Finding,
    result: Cow<'a, Finding>,
}

impl Edit<'_> {
    fn fields(&mut self, names: &[&str], mask: impl Fn(&str) -> Cow<'_, str>) {
        for &name in names {
            if let Some(masked) = self.original.get(name).and_then(|it| owned(strings(it, &mask))) {
                self.result.to_mut().insert(name.into(), masked);
            }
        }
    }

    fn attributes(&mut self, names: &[&str], mask: impl Fn(&str) -> Cow<'_, str>) {
        for name in names {
            self.attribute(name, |value| strings(value, &mask));
        }
    }

    fn attribute(&mut self, name: &str, mask: impl Fn(&Value) -> Cow<'_, Value>) {
        if let Some(masked) = self.original.attribute(name).and_then(|it| owned(mask(it))) {
            self.set_attribute(name, masked);
        }
    }

    /// Once a secret is masked, its digest is what tells the finding from others.
    fn keep_digest(&mut self, name: &str, digest: Option<String>) {
        if let Some(digest) = digest.filter(|_| Cells::attribute(self.original, name).is_null()) {
            self.set_attribute(name, digest.into());
        }
    }

    fn set_attribute(&mut self, name: &str, value: Value) {
        if let Some(Value::Object(attributes)) = self.result.to_mut().get_mut("attributes") {
            attributes.insert(name.into(), value);
        }
    }
}
