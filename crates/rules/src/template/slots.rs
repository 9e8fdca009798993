//! The fields of a rule for Scans that hold templates, and the form that each one's text must take.

use k8s_openapi::api::core::v1::EnvVar;
use scanmill_api::{ScanSpec, StringMap};
use serde_json::Value;

use super::Template;
use crate::fault::FieldFault;

pub struct Slots<'a>(Vec<Slot<'a>>);

#[derive(Clone, Copy)]
enum Form {
    Verbatim,
    LabelValue,
    Argument,
}

/// A field of a rule that holds a template.
struct Slot<'a> {
    field: String,
    form: Form,
    text: &'a mut String,
}

impl<'a> Slots<'a> {
    /// `rule` is the path of what holds `scanSpec`, `scanLabels` and `scanAnnotations`.
    pub fn of(
        rule: &str,
        scan: &'a mut ScanSpec,
        labels: &'a mut Option<StringMap>,
        annotations: &'a mut Option<StringMap>,
    ) -> Self {
        let field = format!("{rule}.scanSpec.scanType");
        let mut slots = vec![Slot { field, form: Form::Verbatim, text: &mut scan.scan_type }];
        slots.extend(arguments(&format!("{rule}.scanSpec.parameters"), &mut scan.parameters));
        slots.extend(variables(&format!("{rule}.scanSpec.env"), scan.env.iter_mut().flatten()));
        for (index, container) in scan.init_containers.iter_mut().flatten().enumerate() {
            let path = format!("{rule}.scanSpec.initContainers[{index}]");
            slots.extend(arguments(&format!("{path}.command"), container.command.iter_mut().flatten()));
            slots.extend(variables(&format!("{path}.env"), container.env.iter_mut().flatten()));
        }
        for (name, form, map) in
            [("scanLabels", Form::LabelValue, labels), ("scanAnnotations", Form::Verbatim, annotations)]
        {
            let slot = |(key, text)| Slot { field: format!("{rule}.{name}[{key}]"), form, text };
            slots.extend(map.iter_mut().flatten().map(slot));
        }
        Self(slots)
    }

    /// One template for each slot, unless it adds to `faults`. `can_exist` judges the paths that they read.
    pub fn parse(self, can_exist: impl Fn(&str) -> bool, faults: &mut Vec<FieldFault>) -> Vec<Template> {
        let checked = |text: &str| {
            let template = Template::parse(text).map_err(|error| error.to_string())?;
            let unknown =
                template.paths().find(|path| !can_exist(path)).map(|it| format!("unknown field {it}"));
            unknown.map_or(Ok(template), Err)
        };
        let parse = |slot: Slot| {
            checked(slot.text).map_err(|cause| faults.push(FieldFault::new(slot.field, cause))).ok()
        };
        self.0.into_iter().filter_map(parse).collect()
    }

    /// Replaces each slot's text with what its template gives.
    pub fn fill(self, templates: &[Template], layers: &[&Value]) -> Result<(), FieldFault> {
        for (Slot { field, form, text }, template) in self.0.into_iter().zip(templates) {
            let rendered = template.render(layers).map_err(|error| FieldFault::new(&field, error))?;
            *text = match form {
                Form::Verbatim => rendered.into_text(),
                Form::LabelValue => rendered.to_label_value(),
                Form::Argument => rendered.to_argument().map_err(|error| FieldFault::new(field, error))?,
            };
        }
        Ok(())
    }
}

fn arguments<'a>(
    path: &str,
    texts: impl IntoIterator<Item = &'a mut String>,
) -> impl Iterator<Item = Slot<'a>> {
    let slot = move |(index, text)| Slot { field: format!("{path}[{index}]"), form: Form::Argument, text };
    texts.into_iter().enumerate().map(slot)
}

/// A variable can become an argument through `$(NAME)`, so it is held to the same standard.
fn variables<'a>(path: &str, env: impl Iterator<Item = &'a mut EnvVar>) -> impl Iterator<Item = Slot<'a>> {
    env.enumerate().filter_map(move |(index, variable)| {
        Some(Slot {
            field: format!("{path}[{index}].value"),
            form: Form::Argument,
            text: variable.value.as_mut()?,
        })
    })
}
