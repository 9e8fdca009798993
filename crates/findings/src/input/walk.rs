//! Walking the outer arrays and objects of a JSON report, whatever their size and the order of keys.

use std::io::{self, Read, Seek};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use tempfile::SpooledTempFile;

use super::json::{Json, describe};
use super::truncated;
use crate::error::Result;
use crate::{Error, Position};

/// A value that was set aside moves to a temporary file at this size.
const MAX_ASIDE_BYTES: usize = 2 << 20;
/// A name that a list needs is handled again for each of its items.
const MAX_HEAD_TEXT_BYTES: usize = 8 << 10;

pub(crate) type Report<'a> = Json<&'a mut dyn Read>;

/// The key of an array in an object, and the other keys whose values its items need.
pub(crate) type List = (&'static str, &'static [&'static str]);

impl<'a> Report<'a> {
    /// Has `read` take the one value that `input` holds.
    pub fn document(input: &'a mut dyn Read, read: impl FnOnce(&mut Report) -> Result) -> Result {
        Self::new(input).whole(read)
    }

    /// Calls `read` at each record of JSON lines, of an array, or of several arrays in a row.
    /// An input with nothing in it is an error.
    pub fn records(input: &'a mut dyn Read, read: impl FnMut(&mut Report) -> Result) -> Result {
        Self::document(input, |json| {
            json.peek()?.ok_or_else(truncated)?;
            json.remaining_records(read)
        })
    }

    /// Like [`records`](Self::records), for a scanner that writes nothing when it finds nothing.
    pub fn lines(input: &'a mut dyn Read, read: impl FnMut(&mut Report) -> Result) -> Result {
        Self::document(input, |json| json.remaining_records(read))
    }

    fn whole(mut self, read: impl FnOnce(&mut Report) -> Result) -> Result {
        read(&mut self).and_then(|()| self.end()).map_err(|error| self.locate(error))
    }

    fn remaining_records(&mut self, mut read: impl FnMut(&mut Report) -> Result) -> Result {
        while let Some(first) = self.peek()? {
            if first == b'[' { self.items(&mut read)? } else { read(self)? }
        }
        Ok(())
    }

    /// Calls `read` at each item of an array. Go writes an empty one as `null`.
    pub fn items(&mut self, mut read: impl FnMut(&mut Report) -> Result) -> Result {
        if self.peek()? == Some(b'n') {
            return self.record();
        }
        let mut is_first = true;
        while self.next_item(std::mem::take(&mut is_first))? {
            read(self)?;
        }
        Ok(())
    }

    /// Calls `read` at each member of an object. It must take the value, if only by skipping it.
    pub fn members(&mut self, mut read: impl FnMut(&str, &mut Report) -> Result) -> Result {
        let mut is_first = true;
        while let Some(key) = self.next_key(std::mem::take(&mut is_first))? {
            read(&key, self)?;
        }
        Ok(())
    }

    pub fn skip(&mut self) -> Result {
        self.copy_value(&mut io::sink()).map(drop)
    }

    /// Takes the `[]` that stands for an empty report, if an array comes next.
    pub fn is_empty_report(&mut self) -> Result<bool> {
        let is_array = self.peek()? == Some(b'[');
        if is_array {
            self.items(|_| Err(Error::invalid("expected a JSON object, found an array")))?;
        }
        Ok(is_array)
    }

    /// Reads a record, or gives `None` for `{}`.
    pub fn record_unless_empty<T: DeserializeOwned>(&mut self) -> Result<Option<T>> {
        let members: Map<String, Value> = self.record()?;
        (!members.is_empty()).then(|| T::deserialize(members).map_err(|error| describe(&error))).transpose()
    }

    /// Keeps the next value for later.
    pub fn set_aside(&mut self) -> Result<Aside> {
        let mut copy = tempfile::spooled_tempfile(MAX_ASIDE_BYTES);
        let start = self.copy_value(&mut copy)?;
        Ok(Aside { copy, start })
    }

    /// Reads an object, and calls `read` at each item of its `lists`, with the list's key. A list
    /// that comes before the values it needs is read last. Other members go to `other`.
    pub fn lists(
        &mut self,
        lists: &[List],
        mut other: impl FnMut(&str, &mut Report) -> Result,
        mut read: impl FnMut(&'static str, &Head, &mut Report) -> Result,
    ) -> Result<Head> {
        let mut head = Head::default();
        let mut waiting = Vec::new();
        self.members(|key, json| {
            if let Some(&(list, needs)) = lists.iter().find(|(list, _)| *list == key) {
                if head.0.insert(key.to_owned(), Value::Null).is_some() {
                    return Err(Error::invalid(format_args!("duplicate field `{list}`")));
                }
                if needs.iter().all(|key| head.has(key)) {
                    return json.items(|json| read(list, &head, json));
                }
                waiting.push((list, json.set_aside()?));
            } else if lists.iter().any(|(_, needs)| needs.contains(&key)) {
                let value: Value = json.record()?;
                if value.as_str().is_some_and(|text| text.len() > MAX_HEAD_TEXT_BYTES) {
                    return Err(Error::invalid(format_args!(
                        "`{key}` is longer than {MAX_HEAD_TEXT_BYTES} bytes"
                    )));
                }
                head.0.insert(key.to_owned(), value);
            } else {
                other(key, json)?;
            }
            Ok(())
        })?;
        for (list, aside) in waiting {
            aside.read(|json| json.items(|json| read(list, &head, json)))?;
        }
        Ok(head)
    }

    /// [`lists`](Self::lists), for an object that must have one list and whose other members are
    /// of no interest.
    pub fn list(&mut self, list: List, mut read: impl FnMut(&Head, &mut Report) -> Result) -> Result {
        self.lists(&[list], |_, json| json.skip(), |_, head, json| read(head, json))?.require(list.0)
    }
}

pub(crate) struct Aside {
    copy: SpooledTempFile,
    start: Position,
}

impl Aside {
    /// Errors have their position in the original input.
    pub fn read(mut self, read: impl FnOnce(&mut Report) -> Result) -> Result {
        self.copy.rewind()?;
        Report::starting_at(self.start, &mut self.copy).whole(read)
    }
}

/// The values that an object's lists need, and a `null` for each list.
#[derive(Default)]
pub(crate) struct Head(Map<String, Value>);

impl Head {
    pub fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    pub fn require(&self, key: &str) -> Result {
        if self.has(key) { Ok(()) } else { Err(Error::invalid(format_args!("missing field `{key}`"))) }
    }

    /// A missing value reads as `null`.
    pub fn value(&self, key: &str) -> &Value {
        self.0.get(key).unwrap_or(&Value::Null)
    }

    pub fn get<'a, T: Deserialize<'a>>(&'a self, key: &str) -> Result<T> {
        T::deserialize(self.value(key)).or_else(|error| {
            self.require(key)?;
            Err(Error::invalid(format_args!("field `{key}`: {}", describe(&error))))
        })
    }
}
