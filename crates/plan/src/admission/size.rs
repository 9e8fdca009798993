//! Whether a new Scan is small enough to be held in memory, and to be given a status.

use scanmill_api::limits::{self, MAX_OBJECT_BYTES};
use serde_json::Value;

use scanmill_rules::fault::FieldFault;

const ROOM_FOR_STATUS: usize = 64 << 10;
const MAX_NEW_BYTES: usize = MAX_OBJECT_BYTES - ROOM_FOR_STATUS;

/// The limit that a new object is beyond, if it is a Scan.
pub fn oversize(object: &Value) -> Option<FieldFault> {
    if object["kind"] != "Scan" {
        return None;
    }
    if let Err(refusal) = limits::check(&object["spec"].to_string()) {
        let (field, message) = refusal.split_once(": ").unwrap_or(("spec", &refusal));
        return Some(FieldFault::new(field, message));
    }
    let bytes = stored_bytes(&object.to_string());
    (bytes > MAX_NEW_BYTES).then(|| {
        let message = format!("the Scan takes {bytes} bytes as JSON, and the limit is {MAX_NEW_BYTES}");
        FieldFault::new("spec", message)
    })
}

/// The API server escapes a few characters that JSON allows as they are.
fn stored_bytes(json: &str) -> usize {
    let bytes = |character| match character {
        '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => r"\u0000".len(),
        _ => character.len_utf8(),
    };
    json.chars().map(bytes).sum()
}
