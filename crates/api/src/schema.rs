//! Corrections to the schemas that are derived from the types.

use serde_json::{Map, Value};

/// For types whose fields default when read, but that the API server should store as given.
pub(crate) fn without_defaults(schema: &mut schemars::Schema) {
    let properties = schema.get_mut("properties").and_then(Value::as_object_mut);
    for property in properties.into_iter().flat_map(Map::values_mut).filter_map(Value::as_object_mut) {
        property.shift_remove("default");
    }
}
