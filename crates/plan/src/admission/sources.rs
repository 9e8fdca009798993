//! Compiles what users write in other languages, with the code that will later run it.

use scanmill_api::{ScopeLimiter, StringMap};
use scanmill_rules::fault::FieldFault;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::at;
use crate::cascade::{check_rule, check_scope};
use crate::catalog::builtin_parser;
use crate::exception::check_exception;
use crate::schedule::Timetable;

pub(super) fn rule(rule: &Value) -> Vec<FieldFault> {
    read(rule, "spec").map_or_else(|fault| vec![fault], |spec| check_rule(&spec))
}

pub(super) fn exception(exception: &Value) -> Vec<FieldFault> {
    read(exception, "spec").map_or_else(Some, check_exception).into_iter().collect()
}

pub(super) fn timetable(schedule: &Value) -> Vec<FieldFault> {
    read(schedule, "spec").and_then(|spec| Timetable::new(&spec)).err().into_iter().collect()
}

/// `scan_spec` is where the object holds its ScanSpec.
pub(super) fn scope(object: &Value, scan_spec: &str) -> Vec<FieldFault> {
    let check = || {
        let limiter: Option<ScopeLimiter> = read(object, &format!("{scan_spec}.cascades.scopeLimiter"))?;
        let Some(limiter) = limiter else { return Ok(()) };
        let annotations: Option<StringMap> = read(object, "metadata.annotations")?;
        check_scope(&limiter, &annotations.unwrap_or_default(), &StringMap::new())
            .map_err(|fault| FieldFault { field: fault.field.replacen("spec", scan_spec, 1), ..fault })
    };
    check().err().into_iter().collect()
}

pub(super) fn parser(parser: &Value) -> Vec<FieldFault> {
    let builtin = at(parser, "spec.builtin").as_str().and_then(|name| builtin_parser(name).err());
    let aliases = read(parser, "spec.scopeLimiterAliases").and_then(|aliases: Option<StringMap>| {
        check_scope(&ScopeLimiter::default(), &StringMap::new(), &aliases.unwrap_or_default())
    });
    builtin.map(|cause| FieldFault::new("spec.builtin", cause)).into_iter().chain(aliases.err()).collect()
}

fn read<T: DeserializeOwned>(object: &Value, field: &str) -> Result<T, FieldFault> {
    T::deserialize(at(object, field)).map_err(|error| FieldFault::new(field, error))
}
