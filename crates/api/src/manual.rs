//! The resource reference of the manual, written from the CRDs.

use std::collections::HashMap;

use serde_json::Value;

use crate::crd::{self, EMBEDDED};

const HEAD: &str = "# Resources

Generated from the Rust types by `cargo xtask crds`. `kubectl explain` shows the same text. Fields of the type
*Kubernetes* are Kubernetes' own types of that name.
";

/// Every kind with its fields, as Markdown.
pub fn markdown() -> String {
    let mut page = Page { lines: vec![HEAD.into()], shown: HashMap::new() };
    for crd in crd::all() {
        let (spec, version) = (&crd["spec"], &crd["spec"]["versions"][0]);
        let (kind, root) = (text(&spec["names"]["kind"]), &version["schema"]["openAPIV3Schema"]);
        let (group, scope) = (text(&spec["group"]), text(&spec["scope"]).to_lowercase());
        page.lines.push(format!("## {kind}\n\n{}\n", text(&root["description"])));
        page.lines.push(format!("API version `{group}/{}`, scope: {scope}.\n", text(&version["name"])));
        page.lines.push("| Field | Type | Meaning |\n|---|---|---|".into());
        for part in
            ["spec", "status"].into_iter().filter(|part| root["properties"][part]["properties"].is_object())
        {
            page.field(kind, part, &root["properties"][part], false);
        }
        page.lines.push(String::new());
    }
    page.lines.join("\n")
}

struct Page {
    lines: Vec<String>,
    /// Where each set of field names was first described.
    shown: HashMap<Vec<String>, String>,
}

impl Page {
    fn field(&mut self, kind: &str, path: &str, schema: &Value, is_required: bool) {
        let (mut element, mut path) = (schema, path.to_owned());
        let is_embedded = path.rsplit('.').next().is_some_and(|name| EMBEDDED.contains(&name));
        while element["items"].is_object() {
            (element, path) = (&element["items"], path + "[]");
        }
        let fields = element["properties"].as_object().filter(|_| !is_embedded);
        let mut notes = vec![text(&schema["description"]).replace('\n', " ")];
        notes.extend(is_required.then(|| "Required.".into()));
        notes.extend(schema.get("default").map(|default| format!("Default: `{default}`.")));

        let names: Vec<_> = fields.into_iter().flat_map(|fields| fields.keys().cloned()).collect();
        let earlier = self.shown.get(&names).filter(|_| !names.is_empty()).cloned();
        notes.extend(earlier.iter().map(|earlier| format!("The fields of {earlier}.")));
        let type_name = if is_embedded { "*Kubernetes*".into() } else { type_name(element) };
        let meaning = notes.join(" ").trim().replace('|', "\\|").replace('*', "\\*");
        self.lines.push(format!("| `{path}` | {type_name} | {meaning} |"));

        if let (Some(fields), None) = (fields, earlier) {
            self.shown.insert(names, format!("[{kind}](#{}) `{path}`", kind.to_lowercase()));
            for (name, field) in fields {
                let is_required =
                    element["required"].as_array().is_some_and(|all| all.iter().any(|it| it == name));
                self.field(kind, &format!("{path}.{name}"), field, is_required);
            }
        }
    }
}

fn type_name(schema: &Value) -> String {
    match (schema["enum"].as_array(), schema.get("additionalProperties"), schema["type"].as_str()) {
        (Some(values), ..) => {
            values.iter().map(|it| format!("`{}`", text(it))).collect::<Vec<_>>().join(", ")
        }
        (_, Some(values), _) => format!("map of {}", type_name(values)),
        (.., name) => name.unwrap_or("any").into(),
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
