//! Reading a finding's fields in one way, whether it came from a file or a parser is still writing it.

use std::borrow::Cow;

use serde::{Serialize, Serializer};
use serde_json::Value;

pub(crate) trait Cells {
    fn field(&self, name: &str) -> Cell<'_>;
    fn attribute(&self, name: &str) -> Cell<'_>;
}

/// The value of a field. One that is absent reads as `null`.
#[derive(Clone, Copy)]
pub(crate) enum Cell<'a> {
    Absent,
    Read(&'a Value),
    /// JSON that this crate has just written.
    Written(&'a [u8]),
}

impl<'a> Cell<'a> {
    /// Whether the field is there, even as `null`.
    pub fn exists(self) -> bool {
        !matches!(self, Self::Absent)
    }

    pub fn is_null(self) -> bool {
        matches!(self, Self::Absent | Self::Read(Value::Null) | Self::Written(b"null"))
    }

    pub fn is_true(self) -> bool {
        matches!(self, Self::Read(Value::Bool(true)) | Self::Written(b"true"))
    }

    pub fn or(self, other: Self) -> Self {
        if self.is_null() { other } else { self }
    }

    /// A string that is not empty.
    pub fn text(self) -> Option<Cow<'a, str>> {
        let text: Cow<str> = match self {
            Self::Read(Value::String(text)) => text.into(),
            Self::Written([b'"', plain @ .., b'"']) if !plain.contains(&b'\\') => {
                str::from_utf8(plain).ok()?.into()
            }
            Self::Written(escaped @ [b'"', ..]) => serde_json::from_slice::<String>(escaped).ok()?.into(),
            _ => return None,
        };
        (!text.is_empty()).then_some(text)
    }

    /// A whole number, which some scanners quote.
    pub fn number(self) -> Option<u64> {
        match self {
            Self::Read(Value::Number(number)) => number.as_u64(),
            Self::Written(digits @ [b'0'..=b'9', ..]) => str::from_utf8(digits).ok()?.parse().ok(),
            _ => self.text()?.parse().ok(),
        }
    }

    pub fn value(self) -> Cow<'a, Value> {
        match self {
            Self::Absent => Cow::Owned(Value::Null),
            Self::Read(value) => Cow::Borrowed(value),
            Self::Written(json) => Cow::Owned(serde_json::from_slice(json).unwrap_or_default()),
        }
    }

    /// The strings of a list.
    pub fn texts(self) -> Vec<String> {
        self.value().as_array().into_iter().flatten().filter_map(Value::as_str).map(str::to_owned).collect()
    }
}

impl Serialize for Cell<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.text() {
            Some(text) => serializer.serialize_str(&text),
            None if self.is_null() => serializer.serialize_unit(),
            None => self.value().serialize(serializer),
        }
    }
}

/// A part of `text`, which stays borrowed if `text` is.
pub(crate) fn part(text: Cow<'_, str>, cut: impl FnOnce(&str) -> Option<&str>) -> Option<Cow<'_, str>> {
    match text {
        Cow::Borrowed(text) => cut(text).map(Cow::from),
        Cow::Owned(text) => cut(&text).map(|part| part.to_owned().into()),
    }
}
