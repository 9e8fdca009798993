//! Gives a document its type, and refuses any field that the type would drop.

use scanmill_api::{Decoder, Resource};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Document, Fault};

/// The CRD stores this field, and no type holds it.
const STORED_ONLY: &str = "spec.jobTemplate.spec.template.spec.workloadRef";

impl Document {
    /// The object as one of scanmill's kinds, or `None` if it is some other program's.
    pub fn resource(&self) -> Result<Option<Resource>, Vec<Fault>> {
        let resource = Resource::decode(self.kind(), self)?;
        if resource.is_none() && self.is_in_our_groups() {
            let kinds = Resource::KINDS.join(", ");
            return Err(vec![self.fault("kind", format_args!("it is none of {kinds}"))]);
        }
        Ok(resource)
    }

    /// The API server takes neither a status nor a null from a manifest.
    pub fn as_stored(&self) -> Value {
        let mut stored = self.value.clone();
        stored["status"] = Value::Null;
        drop_nulls(&mut stored);
        stored
    }

    fn is_in_our_groups(&self) -> bool {
        let version = self.value["apiVersion"].as_str().unwrap_or_default();
        version.contains("securecodebox.io") || version.contains("scanmill.dev")
    }
}

impl Decoder for Document {
    type Error = Vec<Fault>;

    fn decode<K>(&self) -> Result<Box<K>, Vec<Fault>>
    where
        K: kube::Resource<DynamicType = ()> + Serialize + DeserializeOwned,
    {
        if self.value["apiVersion"] != *K::api_version(&()) {
            return Err(vec![self.fault("apiVersion", format_args!("it must be {}", K::api_version(&())))]);
        }
        let written = self.as_stored();
        let object: Box<K> = serde_path_to_error::deserialize(&written).map_err(|error| {
            let (field, cause) = (error.path().to_string(), error.inner().to_string());
            let is_unquoted = cause.ends_with("expected a string") && cause.contains('`');
            let hint = if is_unquoted { "; put it in quotes" } else { "" };
            vec![self.fault(field.trim_start_matches('.'), format_args!("{cause}{hint}"))]
        })?;

        let mut unknown = Vec::new();
        find_dropped(&written, &json!(object), "", &mut unknown);
        unknown.retain(|field| field != STORED_ONLY);
        let mut faults: Vec<_> = unknown.iter().map(|field| self.fault(field, "unknown field")).collect();
        if object.meta().name.as_ref().or(object.meta().generate_name.as_ref()).is_none_or(String::is_empty) {
            faults.push(self.fault("metadata", "it has no name"));
        }
        if faults.is_empty() { Ok(object) } else { Err(faults) }
    }
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// The types write back all that they read, so what they do not write back they do not know.
fn find_dropped(written: &Value, kept: &Value, path: &str, dropped: &mut Vec<String>) {
    for (name, field) in written.as_object().into_iter().flatten() {
        let path = if path.is_empty() { name.clone() } else { format!("{path}.{name}") };
        match kept.get(name) {
            Some(kept) => find_dropped(field, kept, &path, dropped),
            None => dropped.push(path),
        }
    }
    for (index, item) in written.as_array().into_iter().flatten().enumerate() {
        find_dropped(item, &kept[index], &format!("{path}[{index}]"), dropped);
    }
}
