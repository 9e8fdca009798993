//! Writes the same JSON as serde_json, faster.
//!
//! A finding is nearly all strings with nothing to escape. serde_json tests those byte by byte, and
//! writes bytes that must be checked again to be read as text. This tests eight at a time, and writes text.

use std::fmt::{self, Display, Error, Write};

use serde::ser::{self, Impossible, Serialize, Serializer};

#[inline]
pub(crate) fn append(json: &mut String, value: &(impl Serialize + ?Sized)) -> serde_json::Result<()> {
    let start = json.len();
    value.serialize(Encoder(json)).or_else(|Error| {
        json.truncate(start);
        serde_json::to_string(value).map(|text| json.push_str(&text))
    })
}

/// Fails at the shapes that findings rarely have, which leaves the whole value to serde_json.
struct Encoder<'a>(&'a mut String);

impl<'a> Encoder<'a> {
    #[inline]
    fn open(self, opening: char, closing: char) -> Compound<'a> {
        self.0.push(opening);
        Compound { json: self.0, closing, is_empty: true }
    }
}

macro_rules! integers {
    ($($method:ident($type:ty)),*) => {$(
        fn $method(self, number: $type) -> fmt::Result {
            self.serialize_u64(u64::try_from(number).map_err(|_| Error)?)
        }
    )*};
}

macro_rules! declined {
    ($($method:ident($($type:ty),*) -> $output:ty),*) => {$(
        fn $method(self, $(_: $type),*) -> Result<$output, Error> {
            Err(Error)
        }
    )*};
}

impl<'a> Serializer for Encoder<'a> {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Compound<'a>;
    type SerializeTuple = Compound<'a>;
    type SerializeMap = Compound<'a>;
    type SerializeStruct = Compound<'a>;
    type SerializeTupleStruct = Impossible<(), Error>;
    type SerializeTupleVariant = Impossible<(), Error>;
    type SerializeStructVariant = Impossible<(), Error>;

    integers! {
        serialize_u8(u8), serialize_u16(u16), serialize_u32(u32),
        serialize_i8(i8), serialize_i16(i16), serialize_i32(i32), serialize_i64(i64)
    }

    declined! {
        serialize_f32(f32) -> (),
        serialize_f64(f64) -> (),
        serialize_char(char) -> (),
        serialize_bytes(&[u8]) -> (),
        serialize_unit_struct(&str) -> (),
        serialize_unit_variant(&str, u32, &str) -> (),
        serialize_tuple_struct(&str, usize) -> Impossible<(), Error>,
        serialize_tuple_variant(&str, u32, &str, usize) -> Impossible<(), Error>,
        serialize_struct_variant(&str, u32, &str, usize) -> Impossible<(), Error>
    }

    fn serialize_newtype_variant<T: ?Sized>(self, _: &str, _: u32, _: &str, _: &T) -> fmt::Result {
        Err(Error)
    }

    fn serialize_str(self, text: &str) -> fmt::Result {
        self.0.push('"');
        match first_to_escape(text.as_bytes()) {
            None => self.0.push_str(text),
            Some(_) => escape(self.0, text)?,
        }
        self.0.write_char('"')
    }

    /// The text comes in many short pieces, so it is tested once it is whole.
    fn collect_str<T: Display + ?Sized>(self, text: &T) -> fmt::Result {
        self.0.push('"');
        let start = self.0.len();
        write!(self.0, "{text}")?;
        if let Some(at) = first_to_escape(&self.0.as_bytes()[start..]) {
            let rest = self.0.split_off(start + at);
            escape(self.0, &rest)?;
        }
        self.0.write_char('"')
    }

    fn serialize_u64(self, number: u64) -> fmt::Result {
        if number >= 10 {
            Encoder(self.0).serialize_u64(number / 10)?;
        }
        self.0.write_char(char::from(b'0' + (number % 10) as u8))
    }

    fn serialize_bool(self, is_true: bool) -> fmt::Result {
        self.0.write_str(if is_true { "true" } else { "false" })
    }

    fn serialize_unit(self) -> fmt::Result {
        self.0.write_str("null")
    }

    fn serialize_none(self) -> fmt::Result {
        self.serialize_unit()
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> fmt::Result {
        value.serialize(self)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &str, value: &T) -> fmt::Result {
        value.serialize(self)
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Compound<'a>, Error> {
        Ok(self.open('[', ']'))
    }

    fn serialize_tuple(self, _: usize) -> Result<Compound<'a>, Error> {
        Ok(self.open('[', ']'))
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Compound<'a>, Error> {
        Ok(self.open('{', '}'))
    }

    fn serialize_struct(self, name: &str, _: usize) -> Result<Compound<'a>, Error> {
        // serde_json's own types, such as `RawValue`, pose as structs with such names.
        if name.starts_with('$') { Err(Error) } else { Ok(self.open('{', '}')) }
    }
}

/// An array or an object.
struct Compound<'a> {
    json: &'a mut String,
    closing: char,
    is_empty: bool,
}

impl Compound<'_> {
    #[inline]
    fn item(&mut self, item: &(impl Serialize + ?Sized)) -> fmt::Result {
        if !std::mem::take(&mut self.is_empty) {
            self.json.push(',');
        }
        item.serialize(Encoder(self.json))
    }

    #[inline]
    fn value(&mut self, value: &(impl Serialize + ?Sized)) -> fmt::Result {
        self.json.push(':');
        value.serialize(Encoder(self.json))
    }
}

macro_rules! compound {
    ($kind:ident { $($method:item)* }) => {
        impl ser::$kind for Compound<'_> {
            type Ok = ();
            type Error = Error;

            $($method)*

            #[inline]
            fn end(self) -> fmt::Result {
                self.json.write_char(self.closing)
            }
        }
    };
}

compound!(SerializeSeq {
    fn serialize_element<T: Serialize + ?Sized>(&mut self, item: &T) -> fmt::Result {
        self.item(item)
    }
});

compound!(SerializeTuple {
    fn serialize_element<T: Serialize + ?Sized>(&mut self, item: &T) -> fmt::Result {
        self.item(item)
    }
});

compound!(SerializeStruct {
    fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> fmt::Result {
        self.item(name)?;
        self.value(value)
    }
});

compound!(SerializeMap {
    /// Declines a key that is not a string.
    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> fmt::Result {
        self.item(key)?;
        if self.json.ends_with('"') { Ok(()) } else { Err(Error) }
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> fmt::Result {
        self.value(value)
    }
});

/// Writes the inside of a string.
#[cold]
fn escape(json: &mut String, mut text: &str) -> fmt::Result {
    while let Some(at) = first_to_escape(text.as_bytes()) {
        json.push_str(&text[..at]);
        match text.as_bytes()[at] {
            b'"' => json.push_str("\\\""),
            b'\\' => json.push_str("\\\\"),
            b'\n' => json.push_str("\\n"),
            b'\r' => json.push_str("\\r"),
            b'\t' => json.push_str("\\t"),
            0x08 => json.push_str("\\b"),
            0x0c => json.push_str("\\f"),
            control => write!(json, "\\u{control:04x}")?,
        }
        text = &text[at + 1..];
    }
    json.write_str(text)
}

#[inline]
fn first_to_escape(text: &[u8]) -> Option<usize> {
    let Some(last) = text.last_chunk() else {
        return text.iter().position(|byte| matches!(byte, ..b' ' | b'"' | b'\\'));
    };
    let mut words = text.as_chunks().0.iter().enumerate();
    let found = words.find_map(|(index, word)| Some(8 * index + first_in_word(*word)?));
    // The last word overlaps the one before it.
    found.or_else(|| Some(text.len() - 8 + first_in_word(*last)?))
}

/// Tests eight bytes at once. A subtraction sets the top bit of the first ASCII byte that is too small for it.
#[inline]
fn first_in_word(word: [u8; 8]) -> Option<usize> {
    let word = u64::from_le_bytes(word);
    let each = |byte| u64::from_le_bytes([byte; 8]);
    let equal = |byte| (word ^ each(byte)).wrapping_sub(each(1));
    let found = (word.wrapping_sub(each(b' ')) | equal(b'"') | equal(b'\\')) & !word & each(0x80);
    (found != 0).then(|| found.trailing_zeros() as usize / 8)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde::Serialize;
    use serde_json::json;
    use serde_json::value::RawValue;

    #[track_caller]
    fn assert_same(value: impl Serialize) {
        let mut json = String::from("before");
        let ours = super::append(&mut json, &value).ok().map(|()| json);
        assert_eq!(ours, serde_json::to_string(&value).ok().map(|json| format!("before{json}")));
    }

    #[test]
    fn any_character_at_any_place_is_escaped_as_serde_json_does() {
        for character in ('\0'..='\u{a0}').chain(['\u{2028}', '😀']) {
            for (before, after) in (0..35).flat_map(|before| [0, 1, 15, 16].map(|after| (before, after))) {
                let text = format!("{}{character}{}", "a".repeat(before), "b".repeat(after));
                assert_same((&text, format_args!("{text}{character}{text}")));
            }
        }
    }

    #[test]
    fn every_shape_is_written_as_serde_json_does() -> serde_json::Result<()> {
        #[derive(Serialize)]
        enum Variant {
            Unit,
            Newtype(u8),
        }
        #[derive(Serialize)]
        struct Fields<T> {
            first: Option<bool>,
            second: T,
        }
        assert_same(json!({"a\"": [], "b": {}, "c": [null, true, false, 0, 9, 10, u64::MAX, {"d": ""}]}));
        assert_same(Fields { first: None, second: (Some(1_u16), [1_i8]) });
        assert_same([1, -1, i64::MIN]);
        assert_same(Fields { first: Some(true), second: [7.0, 1e21, f64::NAN] });
        assert_same([Variant::Unit, Variant::Newtype(1)]);
        assert_same(("raw", serde_json::from_str::<&RawValue>("[1, 2]")?));
        assert_same(BTreeMap::from([(1, 2)]));
        assert_same(BTreeMap::from([(["no key"], 2)]));
        Ok(())
    }
}
