//! How parsers write findings.
//!
//! A [`Draft`] serializes each field as it is given, into buffers that are used again for the next
//! finding. No tree is built, so a finding costs little more than copying its bytes.

use std::fmt::Display;

use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::error::Result;
use crate::fingerprint::{Fingerprints, hash};
use crate::input::check_size;
use crate::{Context, Error, Severity};

/// Postponed findings are let go early once they take this much.
const MAX_POSTPONED_BYTES: usize = 1 << 20;
/// Odd, so that multiplying by it keeps positions distinct while it spreads them over all bits.
const ID_STRIDE: u128 = 0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835;

/// Takes a finished finding as JSON, with its category and severity.
pub(crate) type Sink<'a> = &'a mut dyn FnMut(&[u8], &str, Severity) -> Result;

/// Where a parser's findings go.
pub(crate) struct Output<'a> {
    fingerprints: Fingerprints,
    stamper: Stamper<'a>,
    fields: Members,
    attributes: Members,
    postponed: Vec<Postponed>,
    postponed_bytes: usize,
}

struct Postponed {
    rank: u8,
    json: Vec<u8>,
    category: String,
    severity: Severity,
}

impl<'a> Output<'a> {
    pub fn new(parser: &'static str, context: &Context, sink: Sink<'a>) -> Self {
        Self {
            fingerprints: Fingerprints::new(parser),
            stamper: Stamper::new(context, sink),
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
        self.fields.json.clear();
        self.attributes.json.clear();
        Draft { output: self, category, severity, rank: None }
            .field("name", format_args!("{name}"))
            .field("category", category)
            .field("severity", severity)
    }

    /// Sends the postponed findings.
    pub fn flush(&mut self) -> Result {
        self.postponed.sort_by_key(|finding| finding.rank);
        self.postponed_bytes = 0;
        self.postponed
            .drain(..)
            .try_for_each(|mut it| self.stamper.send(&mut it.json, &it.category, it.severity))
    }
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
        self.output.attributes.json.extend_from_slice(&shared.json);
        self
    }

    /// Attributes whose names come from the report.
    pub fn attributes(self, attributes: &Map<String, Value>) -> Self {
        for (name, value) in attributes {
            self.output.attributes.push_any(name, value);
        }
        self
    }

    /// Lists this finding after those not postponed and those of a lower rank, while memory allows.
    pub fn postpone(self, rank: u8) -> Self {
        Self { rank: Some(rank), ..self }
    }

    /// Ends the finding. Its fingerprint is a hash of `identity`, which must tell it from the
    /// report's other findings and hold nothing that changes from run to run.
    pub fn emit(self, identity: impl Serialize) -> Result {
        let Self { output, category, severity, rank } = self;
        if let Some(error) = output.fields.error.take().or(output.attributes.error.take()) {
            return Err(Error::invalid(error));
        }
        let json = &mut output.fields.json;
        json[0] = b'{';
        json.extend_from_slice(br#","attributes":{"#);
        json.extend_from_slice(output.attributes.json.get(1..).unwrap_or_default());
        json.extend_from_slice(br#"},"fingerprint":""#);
        let fingerprint = uuid::Uuid::from_u128(output.fingerprints.of(identity)?).simple();
        json.extend_from_slice(fingerprint.encode_lower(&mut [0; 32]).as_bytes());
        json.push(b'"');

        let Some(rank) = rank else { return output.stamper.send(json, category, severity) };
        output.postponed_bytes += json.len();
        output.postponed.push(Postponed {
            rank,
            json: json.clone(),
            category: category.to_owned(),
            severity,
        });
        if output.postponed_bytes > MAX_POSTPONED_BYTES { output.flush() } else { Ok(()) }
    }
}

/// The members of a JSON object, each with a comma before it.
#[derive(Default)]
pub(crate) struct Members {
    json: Vec<u8>,
    error: Option<serde_json::Error>,
}

impl Members {
    /// For values that cannot fail to serialize, such as strings and lists of them.
    pub fn with(mut self, name: &'static str, value: impl Serialize) -> Self {
        self.push(name, value);
        self
    }

    /// Names are literals in this crate and need no escaping.
    #[inline]
    fn push(&mut self, name: &'static str, value: impl Serialize) {
        self.json.extend_from_slice(b",\"");
        self.json.extend_from_slice(name.as_bytes());
        self.json.extend_from_slice(b"\":");
        self.write(value);
    }

    fn push_any(&mut self, name: &str, value: &Value) {
        self.json.push(b',');
        self.write(name);
        self.json.push(b':');
        self.write(value);
    }

    #[inline]
    fn write(&mut self, value: impl Serialize) {
        if let Err(error) = serde_json::to_writer(&mut self.json, &value) {
            self.error = Some(error);
        }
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
        Self { sink, next_id: hash(context.uid.as_bytes()), after_id }
    }

    fn send(&mut self, json: &mut Vec<u8>, category: &str, severity: Severity) -> Result {
        let id = uuid::Builder::from_random_bytes(self.next_id.to_be_bytes()).into_uuid();
        self.next_id = self.next_id.wrapping_add(ID_STRIDE);
        json.extend_from_slice(br#","id":""#);
        json.extend_from_slice(id.hyphenated().encode_lower(&mut [0; 36]).as_bytes());
        json.extend_from_slice(self.after_id.as_bytes());
        // Hooks must be able to read back whatever is written.
        check_size(json, "finding")?;
        (self.sink)(json, category, severity)
    }
}
