//! Which findings are new, fixed or unchanged since an earlier run.
//!
//! Only the earlier run's fingerprints are held in memory. They are counted, so a third copy of a
//! finding that was there twice is new.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::Read;

use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::fingerprint::hash;
use crate::{Error, Finding, FindingsReader};

/// Attributes in which the stock parsers record the run and not the weakness.
const VOLATILE_ATTRIBUTES: [&str; 12] = [
    "curl_command",
    "downloadLink",
    "duration",
    "ip_address",
    "ip_addresses",
    "last_activity_at",
    "request",
    "response",
    "timestamp",
    "wpscan_requests",
    "zap_count",
    "zap_finding_urls",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    New,
    Fixed,
    Unchanged,
}

impl Change {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::New => "new",
            Self::Fixed => "fixed",
            Self::Unchanged => "unchanged",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Changes {
    pub new: u64,
    pub fixed: u64,
    pub unchanged: u64,
}

impl Changes {
    pub fn add(&mut self, change: Change) {
        *match change {
            Change::New => &mut self.new,
            Change::Fixed => &mut self.fixed,
            Change::Unchanged => &mut self.unchanged,
        } += 1;
    }
}

/// The findings of an earlier run that no later one has been paired with yet.
#[derive(Debug, Default)]
pub struct Baseline {
    // Bytes, since a u128's alignment would make each entry a third larger.
    unpaired: HashMap<[u8; 16], u64>,
}

impl Baseline {
    /// Adds a findings file. A cascade has one for each Scan.
    pub fn read(&mut self, file: impl Read) -> Result<(), Error> {
        FindingsReader::new(file).try_for_each(|finding| finding.map(|finding| self.add(&finding)))
    }

    /// Gives each finding of a later file as new or unchanged.
    pub fn compare(&mut self, later: impl Read) -> impl Iterator<Item = Result<(Change, Finding), Error>> {
        FindingsReader::new(later).map(|finding| {
            finding.map(|it| (if self.take(&it) { Change::Unchanged } else { Change::New }, it))
        })
    }

    /// Comes last, for each file that was [read](Self::read): what no later finding was paired with is fixed.
    pub fn fixed(&mut self, earlier: impl Read) -> impl Iterator<Item = Result<(Change, Finding), Error>> {
        let unpaired = FindingsReader::new(earlier).filter(|it| it.as_ref().map_or(true, |it| self.take(it)));
        unpaired.map(|finding| Ok((Change::Fixed, finding?)))
    }

    fn add(&mut self, finding: &Finding) {
        *self.unpaired.entry(key(finding)).or_default() += 1;
    }

    /// Removes one finding with the same fingerprint, and says whether there was one. If not, this one is new.
    fn take(&mut self, finding: &Finding) -> bool {
        if self.unpaired.is_empty() {
            return false;
        }
        let key = key(finding);
        match self.unpaired.get_mut(&key) {
            None => return false,
            Some(1) => drop(self.unpaired.remove(&key)),
            Some(copies) => *copies -= 1,
        }
        true
    }
}

fn key(finding: &Finding) -> [u8; 16] {
    hash(fingerprint(finding).as_bytes()).to_le_bytes()
}

/// The finding's own fingerprint, or else a hash of its name, category, location, description and attributes.
pub fn fingerprint(finding: &Finding) -> Cow<'_, str> {
    if let Some(own) = finding.fingerprint().filter(|own| !own.is_empty()) {
        return own.into();
    }
    let attributes = finding.get("attributes").and_then(Value::as_object).into_iter().flatten();
    let lasting = sorted(attributes.filter(|(name, _)| !VOLATILE_ATTRIBUTES.contains(&name.as_str())));
    let identity = (finding.name(), finding.category(), finding.location(), finding.description(), lasting);
    // Strings and JSON values always serialize.
    format!("{:032x}", hash(&serde_json::to_vec(&identity).unwrap_or_default())).into()
}

/// Serializes alike whatever the order of an object's fields, and whether a field is null or absent.
struct Canonical<'a>(&'a Value);

impl Serialize for Canonical<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Object(fields) => serializer.collect_map(sorted(fields.iter())),
            Value::Array(items) => serializer.collect_seq(items.iter().map(Canonical)),
            scalar => scalar.serialize(serializer),
        }
    }
}

fn sorted<'a>(fields: impl Iterator<Item = (&'a String, &'a Value)>) -> Vec<(&'a String, Canonical<'a>)> {
    let mut fields: Vec<_> =
        fields.filter(|(_, value)| !value.is_null()).map(|(name, value)| (name, Canonical(value))).collect();
    fields.sort_unstable_by_key(|(name, _)| *name);
    fields
}
