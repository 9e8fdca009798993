//! How parsers write findings.
//!
//! A [`Draft`] serializes each field as it is given, into buffers that are used again for the next
//! finding. No tree is built, so a finding costs little more than copying its bytes.

use std::fmt::Display;

use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::cell::{Cell, Cells};
use crate::error::Result;
use crate::gap::{self, Gap};
use crate::identity::{Fingerprints, hash, spelt};
use crate::input::check_size;
use crate::members::Members;
use crate::summary::Tally;
use crate::{Context, Error, Severity};

/// Postponed findings are let go early once they take this much.
const MAX_POSTPONED_BYTES: usize = 1 << 20;
/// A scanner may quote a whole file in an error.
const MAX_CAUSE_BYTES: usize = 1000;
/// Odd, so that multiplying by it keeps positions distinct while it spreads them over all bits.
const ID_STRIDE: u128 = 0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835;

/// Takes a finished finding as JSON, with its category and what else is counted.
pub(crate) type Sink<'a> = &'a mut dyn FnMut(&[u8], &str, Tally) -> Result;

/// Where a parser's findings go.
pub(crate) struct Output<'a> {
    fingerprints: Fingerprints,
    stamper: Stamper<'a>,
    /// The Scan's parameters that are absolute paths. The code that was scanned is in one of them.
    folders: Vec<String>,
    fields: Members,
    attributes: Members,
    postponed: Vec<Postponed>,
    postponed_bytes: usize,
}

struct Postponed {
    rank: u8,
    json: Vec<u8>,
    category: String,
    tally: Tally,
}

impl<'a> Output<'a> {
    pub fn new(context: &Context, sink: Sink<'a>) -> Self {
        Self {
            fingerprints: Fingerprints::default(),
            stamper: Stamper::new(context, sink),
            folders: context
                .parameters
                .iter()
                .filter_map(|it| absolute_path(it))
                .map(str::to_owned)
                .collect(),
            fields: Members::default(),
            attributes: Members::default(),
            postponed: Vec::new(),
            postponed_bytes: 0,
        }
    }

    /// Starts a finding with the fields that every one has.
    pub fn finding<'d>(
        &'d mut self,
        name: impl Display,
        category: &'d str,
        severity: Severity,
    ) -> Draft<'d, 'a> {
        self.fields.clear();
        self.attributes.clear();
        let draft = Draft { output: self, category, severity, rank: None }
            .field("name", format_args!("{name}"))
            .field("category", category)
            .field("severity", severity.stored());
        if severity == Severity::Critical { draft.field(Severity::CRITICAL_MARK, true) } else { draft }
    }

    /// Tells that `what` was not scanned, and why. `gap` says which findings may therefore be missing.
    pub fn not_scanned(&mut self, what: impl Display, gap: &Gap, cause: impl Display) -> Result {
        let cause = cause.to_string();
        let cause = cause.trim();
        self.finding(format_args!("Not scanned: {what}"), gap::CATEGORY, Severity::Informational)
            .field("description", &cause[..cause.floor_char_boundary(MAX_CAUSE_BYTES)])
            .attribute(gap::ATTRIBUTE, gap)
            .emit()
    }

    /// A path within the folder that was scanned, if the scanner has put that folder before it.
    fn in_repository<'p>(&self, path: &'p str) -> Option<&'p str> {
        self.folders
            .iter()
            .find_map(|folder| path.strip_prefix(folder.trim_end_matches('/'))?.strip_prefix('/'))
    }

    /// Tells that one file was not scanned, and why.
    pub fn file_not_scanned(&mut self, path: &str, cause: impl Display) -> Result {
        self.not_scanned(path, &Gap::file(self.in_repository(path).unwrap_or(path)), cause)
    }

    /// Sends the postponed findings.
    pub fn flush(&mut self) -> Result {
        self.postponed.sort_by_key(|finding| finding.rank);
        self.postponed_bytes = 0;
        self.postponed
            .drain(..)
            .try_for_each(|mut it| self.stamper.send(&mut it.json, &it.category, it.tally))
    }
}

/// The path in `/code`, `--source=/code` or `file:///code`.
fn absolute_path(parameter: &str) -> Option<&str> {
    let value = parameter.strip_prefix('-').and_then(|it| it.split_once('=')).map_or(parameter, |(_, it)| it);
    Some(value.strip_prefix("file://").unwrap_or(value)).filter(|path| path.starts_with('/'))
}

/// A finding being written. Each field and attribute may be given once.
#[must_use = "a draft is dropped unless it is emitted"]
pub(crate) struct Draft<'d, 'a> {
    output: &'d mut Output<'a>,
    category: &'d str,
    severity: Severity,
    rank: Option<u8>,
}

impl Draft<'_, '_> {
    #[inline]
    pub fn field(self, name: &'static str, value: impl Serialize) -> Self {
        self.output.fields.push(name, value);
        self
    }

    /// `None` is written as `null`.
    #[inline]
    pub fn attribute(self, name: &'static str, value: impl Serialize) -> Self {
        self.output.attributes.push(name, value);
        self
    }

    /// `None` is left out.
    #[inline]
    pub fn optional_attribute(self, name: &'static str, value: Option<impl Serialize>) -> Self {
        match value {
            Some(value) => self.attribute(name, value),
            None => self,
        }
    }

    /// Attributes that many findings have in common, and that were serialized once.
    pub fn shared_attributes(self, shared: &Members) -> Self {
        self.output.attributes.extend(shared);
        self
    }

    /// Attributes whose names come from the report.
    pub fn attributes(self, attributes: &Map<String, Value>) -> Self {
        for (name, value) in attributes {
            self.output.attributes.push_any(name, value);
        }
        self
    }

    /// Notes the file's path within its repository, where `path` is an absolute one.
    pub fn in_file(self, path: &str) -> Self {
        let relative = self.output.in_repository(path);
        self.optional_attribute("repository_path", relative)
    }

    /// Marks the finding as suppressed by the report itself, which may give a reason.
    pub fn suppressed(self, is_suppressed: bool, reason: Option<impl Serialize>) -> Self {
        if is_suppressed {
            self.attribute("suppressed", true).optional_attribute("suppression_reason", reason)
        } else {
            self
        }
    }

    /// Lists this finding after those not postponed and those of a lower rank, while memory allows.
    pub fn postpone(self, rank: u8) -> Self {
        Self { rank: Some(rank), ..self }
    }

    /// Ends the finding, and gives it the fingerprint that follows from its fields.
    pub fn emit(self) -> Result {
        let Self { output, category, severity, rank } = self;
        if let Some(error) = output.fields.error.take().or(output.attributes.error.take()) {
            return Err(Error::invalid(error));
        }
        let written = Written { fields: &output.fields, attributes: &output.attributes };
        let key = output.fingerprints.of(&written);
        let tally = Tally {
            severity: Some(severity),
            gap: (category == gap::CATEGORY).then(|| Tally::gap(&written)),
        };

        let json = &mut output.fields.json;
        json[0] = b'{';
        json.extend_from_slice(br#","attributes":{"#);
        json.extend_from_slice(output.attributes.json.get(1..).unwrap_or_default());
        json.extend_from_slice(br#"},"fingerprint":""#);
        json.extend_from_slice(spelt(key, &mut [0; 32]).as_bytes());
        json.push(b'"');

        let Some(rank) = rank else { return output.stamper.send(json, category, tally) };
        output.postponed_bytes += json.len();
        output.postponed.push(Postponed { rank, json: json.clone(), category: category.to_owned(), tally });
        if output.postponed_bytes > MAX_POSTPONED_BYTES { output.flush() } else { Ok(()) }
    }
}

struct Written<'a> {
    fields: &'a Members,
    attributes: &'a Members,
}

impl Cells for Written<'_> {
    fn field(&self, name: &str) -> Cell<'_> {
        self.fields.get(name)
    }

    fn attribute(&self, name: &str) -> Cell<'_> {
        self.attributes.get(name)
    }
}

/// Adds `id`, `parsed_at` and `scan`.
struct Stamper<'a> {
    sink: Sink<'a>,
    next_id: u128,
    after_id: String,
}

impl<'a> Stamper<'a> {
    fn new(context: &Context, sink: Sink<'a>) -> Self {
        let scan = json!({
            "created_at": context.created_at,
            "name": context.name,
            "namespace": context.namespace,
            "scan_type": context.scan_type,
        });
        let after_id = format!(r#"","parsed_at":"{:.3}","scan":{scan}}}"#, context.parsed_at);
        Self { sink, next_id: u128::from_be_bytes(hash(context.uid.as_bytes())), after_id }
    }

    fn send(&mut self, json: &mut Vec<u8>, category: &str, tally: Tally) -> Result {
        let id = uuid::Builder::from_random_bytes(self.next_id.to_be_bytes()).into_uuid();
        self.next_id = self.next_id.wrapping_add(ID_STRIDE);
        json.extend_from_slice(br#","id":""#);
        json.extend_from_slice(id.hyphenated().encode_lower(&mut [0; 36]).as_bytes());
        json.extend_from_slice(self.after_id.as_bytes());
        // Hooks must be able to read back whatever is written.
        check_size(json, "finding")?;
        (self.sink)(json, category, tally)
    }
}
