//! The difference between two JSON values.

use serde_json::{Map, Value};

/// The JSON merge patch that turns `old` into `new`. It names no field that is the same in both, so it
/// cannot undo what another program wrote there.
pub fn merge_patch(old: &Value, new: Value) -> Value {
    let (Value::Object(old), Value::Object(fields)) = (old, &new) else { return new };
    let removed = old.keys().filter(|key| !fields.contains_key(*key)).map(|key| (key.clone(), Value::Null));
    let changed = fields.iter().filter(|(key, value)| old.get(*key) != Some(value));
    let changed = changed
        .map(|(key, value)| (key.clone(), merge_patch(old.get(key).unwrap_or(&Value::Null), value.clone())));
    Value::Object(removed.chain(changed).collect::<Map<_, _>>())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_patch_holds_what_changed_and_nulls_for_what_went() {
        let old =
            json!({"state": "A", "findings": {"count": 2, "categories": {"x": 1, "y": 1}}, "file": "f"});
        let new = json!({"state": "B", "findings": {"count": 2, "categories": {"z": 2}}, "file": "f"});
        let patch = json!({"state": "B", "findings": {"categories": {"x": null, "y": null, "z": 2}}});
        assert_eq!(merge_patch(&old, new), patch);
    }
}
