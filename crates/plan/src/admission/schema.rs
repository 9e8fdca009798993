//! Judges a new object by its CRD's own bounds and CEL rules, as the API server would.

use std::collections::{HashMap, HashSet};

use scanmill_api::crd;
use scanmill_rules::expression::{Budget, Expression, Inputs, Variable};
use scanmill_rules::fault::FieldFault;
use serde_json::{Value, json};

const SELF: Variable = Variable { name: "self", fields: &[] };

/// The CRDs and the rules that have been needed so far.
#[derive(Default)]
pub struct Schemas {
    crds: HashMap<String, Option<Value>>,
    compiled: Compiled,
}

#[derive(Default)]
struct Compiled(HashMap<String, Result<Expression, String>>);

impl Schemas {
    /// Takes an object without nulls. Its types and unknown fields are left to decoding.
    pub fn faults(&mut self, object: &Value) -> Vec<FieldFault> {
        let mut faults = Vec::new();
        let kind = object["kind"].as_str().unwrap_or_default();
        if let Some(crd) = self.crds.entry(kind.into()).or_insert_with(|| crd::of(kind)) {
            let schema = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
            self.compiled.walk(schema, &object["spec"], "spec", &mut faults);
        }
        faults
    }
}

impl Compiled {
    fn walk(&mut self, schema: &Value, value: &Value, path: &str, faults: &mut Vec<FieldFault>) {
        if let Some(excess) = excess(schema, value) {
            return faults.push(FieldFault::new(path, excess));
        }
        let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        for name in
            required.filter(|&name| value[name].is_null() && schema["properties"][name]["default"].is_null())
        {
            faults.push(FieldFault::new(format!("{path}.{name}"), "it is required"));
        }
        if let Some(key) = schema["x-kubernetes-list-map-keys"][0].as_str() {
            let mut seen = HashSet::new();
            let mut keys = value.as_array().into_iter().flatten().map(|item| &item[key]);
            let repeated = keys.find(|&it| !seen.insert(it));
            faults.extend(repeated.map(|it| FieldFault::new(path, format!("two items have the {key} {it}"))));
        }
        let pattern = schema.get("pattern").map(|pattern| {
            json!({"rule": format!("self.matches({pattern})"), "message": format!("it must match {pattern}")})
        });
        for rule in schema["x-kubernetes-validations"].as_array().into_iter().flatten().chain(&pattern) {
            faults.extend(self.judge(rule, value).err().map(|message| FieldFault::new(path, message)));
        }
        for (name, field) in value.as_object().into_iter().flatten() {
            let schema = schema["properties"].get(name).unwrap_or(&schema["additionalProperties"]);
            self.walk(schema, field, &format!("{path}.{name}"), faults);
        }
        for (index, item) in value.as_array().into_iter().flatten().enumerate() {
            self.walk(&schema["items"], item, &format!("{path}[{index}]"), faults);
        }
    }

    fn judge(&mut self, rule: &Value, value: &Value) -> Result<(), String> {
        let source = rule["rule"].as_str().unwrap_or_default();
        // A transition rule says nothing of a new object.
        if source.contains("oldSelf") {
            return Ok(());
        }
        let compile = || Expression::compile(source, &[SELF]).map_err(|error| error.to_string());
        let expression = self.0.entry(source.into()).or_insert_with(compile).as_ref().map_err(String::clone);
        let inputs = Inputs::new([(SELF, value)]);
        match expression.and_then(|it| it.holds(&inputs, &mut Budget::default()).map_err(|it| it.to_string()))
        {
            Ok(true) => Ok(()),
            Ok(false) => Err(rule["message"].as_str().unwrap_or(source).into()),
            Err(cause) => Err(format!("cannot check the rule `{source}`: {cause}")),
        }
    }
}

/// The bound that the value is beyond, if any.
fn excess(schema: &Value, value: &Value) -> Option<String> {
    let (size, [least, most], unit) = match value {
        Value::String(text) => (text.chars().count(), ["minLength", "maxLength"], "characters"),
        Value::Array(items) => (items.len(), ["minItems", "maxItems"], "items"),
        Value::Object(fields) => (fields.len(), ["minProperties", "maxProperties"], "keys"),
        _ => {
            let number = value.as_f64()?;
            let too_low = schema["minimum"]
                .as_f64()
                .filter(|&least| number < least)
                .map(|it| format!("use {it} or more"));
            let too_high = schema["maximum"]
                .as_f64()
                .filter(|&most| number > most)
                .map(|it| format!("use {it} or less"));
            return too_low.or(too_high);
        }
    };
    let limit = |name: &str| schema[name].as_u64().and_then(|limit| usize::try_from(limit).ok());
    let too_few = limit(least).filter(|&least| size < least).map(|it| format!("give at least {it} {unit}"));
    too_few.or(limit(most).filter(|&most| size > most).map(|it| format!("give at most {it} {unit}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rules<'a>(schema: &'a Value, found: &mut Vec<&'a str>) {
        let own = schema["x-kubernetes-validations"].as_array().into_iter().flatten();
        found.extend(own.filter_map(|rule| rule["rule"].as_str()));
        schema.as_object().into_iter().flatten().for_each(|(_, part)| rules(part, found));
    }

    #[test]
    fn every_rule_of_every_crd_can_be_evaluated_without_a_cluster() {
        let (crds, mut found) = (crd::all(), Vec::new());
        for crd in &crds {
            rules(&crd["spec"]["versions"][0], &mut found);
        }
        found.retain(|rule| !rule.contains("oldSelf"));
        found.sort_unstable();
        found.dedup();
        assert!(found.len() > 20);
        for rule in found {
            assert_eq!(Expression::compile(rule, &[SELF]).err(), None, "{rule}");
        }
    }
}
