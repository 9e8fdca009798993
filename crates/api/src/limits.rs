//! How large a spec may be.
//!
//! A few bytes of JSON can decode to kilobytes, as an empty Volume or Container does. So a spec is bounded by
//! what it holds, and is counted before it is decoded. One that passes decodes to about 10 MiB at most.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

/// The most JSON that one object may take, with its metadata and status. etcd stops at 1.5 MiB.
pub const MAX_OBJECT_BYTES: usize = 1 << 20;
const MAX_OBJECTS: usize = 4096;
/// List items and the fields of objects, together.
const MAX_ENTRIES: usize = 25_000;

/// The most items in a list of this name, at any depth. Other lists are bounded by the totals alone.
///
/// A follow-up Scan holds its ancestors' items as well as its rule's, so each limit is many times what one
/// author writes. The API server also estimates the cost of a list's CEL rules from these.
pub(crate) fn max_items(list: &str) -> Option<usize> {
    Some(match list {
        "generate" => 8,
        "containers" | "ephemeralContainers" | "initContainers" => 64,
        "allOf" | "allowlist" | "anyOf" | "defaultTolerations" | "defaults" | "envFrom"
        | "imagePullSecrets" | "matchExpressions" | "noneOf" | "ports" | "sources" | "tolerations"
        | "volumeDevices" | "volumes" => 256,
        "env" | "items" | "volumeMounts" => 1024,
        "args" | "command" | "fingerprints" | "parameters" => 10_000,
        _ => return None,
    })
}

/// Refuses a spec of any of our kinds that holds too much, in the form `FIELD: SENTENCE`.
pub fn check(spec_json: &str) -> Result<(), String> {
    let (mut tally, mut json) = (Tally::default(), serde_json::Deserializer::from_str(spec_json));
    Walk { path: &Path::Spec, tally: &mut tally }
        .deserialize(&mut json)
        .and_then(|()| json.end())
        .map_err(|error| format!("spec: it cannot be read: {error}"))?;
    tally
        .long_list
        .or_else(|| excess(&Path::Spec, tally.objects, "objects in all", MAX_OBJECTS))
        .or_else(|| excess(&Path::Spec, tally.entries, "fields and list items in all", MAX_ENTRIES))
        .map_or(Ok(()), Err)
}

fn excess(path: &Path, count: usize, unit: &str, limit: usize) -> Option<String> {
    (count > limit).then(|| format!("{path}: it has {count} {unit}, and the limit is {limit}"))
}

#[derive(Default)]
struct Tally {
    objects: usize,
    entries: usize,
    /// The refusal of the first list that is over its limit.
    long_list: Option<String>,
}

/// Where a value is. It lives on the stack, and becomes text only in a refusal.
enum Path<'a> {
    Spec,
    Field(&'a Self, &'a str),
    Item(&'a Self, usize),
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, text: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Spec => text.write_str("spec"),
            Self::Field(parent, name) => write!(text, "{parent}.{name}"),
            Self::Item(parent, index) => write!(text, "{parent}[{index}]"),
        }
    }
}

/// A field's name, which is copied only if it has escapes.
#[derive(Deserialize)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

/// Counts one value and keeps nothing of it.
struct Walk<'a> {
    path: &'a Path<'a>,
    tally: &'a mut Tally,
}

impl<'de> DeserializeSeed<'de> for Walk<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Walk<'_> {
    type Value = ();

    fn expecting(&self, text: &mut fmt::Formatter) -> fmt::Result {
        text.write_str("any value")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        let Self { path, tally } = self;
        tally.objects += 1;
        while let Some(Name(name)) = fields.next_key()? {
            tally.entries += 1;
            fields.next_value_seed(Walk { path: &Path::Field(path, &name), tally })?;
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let (Self { path, tally }, mut count) = (self, 0);
        while items.next_element_seed(Walk { path: &Path::Item(path, count), tally })?.is_some() {
            count += 1;
        }
        tally.entries += count;
        if let (Path::Field(_, name), None) = (path, &tally.long_list) {
            tally.long_list = max_items(name).and_then(|limit| excess(path, count, "items", limit));
        }
        Ok(())
    }

    fn visit_str<E>(self, _: &str) -> Result<(), E> {
        Ok(())
    }

    fn visit_bool<E>(self, _: bool) -> Result<(), E> {
        Ok(())
    }

    fn visit_i64<E>(self, _: i64) -> Result<(), E> {
        Ok(())
    }

    fn visit_u64<E>(self, _: u64) -> Result<(), E> {
        Ok(())
    }

    fn visit_f64<E>(self, _: f64) -> Result<(), E> {
        Ok(())
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }
}
