//! ZAP's traditional JSON report, with or without requests and responses.

use std::io::Read;

use serde_json::{Map, Value};

use super::alert::{Alert, FIELDS, INSTANCE_FIELDS};
use crate::draft::Output;
use crate::error::Result;
use crate::gap::Gap;
use crate::input::Report;
use crate::{Context, Error, secrets};

const SITE_FIELDS: [&str; 3] = ["@name", "@host", "@port"];

pub(in crate::parsers) fn parse(report: &mut dyn Read, _: &Context, out: &mut Output) -> Result {
    Report::document(report, |json| {
        let mut sites = None;
        json.members(|key, json| match key {
            "site" => {
                let sites = sites.insert(0_u64);
                let mut read = |json: &mut Report| {
                    *sites += 1;
                    read_site(json, out)
                };
                // Early versions write a lone site without its array.
                if json.peek()? == Some(b'{') { read(json) } else { json.items(read) }
            }
            "afPlanErrors" => json.items(|json| {
                let error: String = json.record()?;
                out.not_scanned("a job of the plan", &Gap::unbounded(), secrets::text(&error))
            }),
            _ => json.skip(),
        })?;
        super::require_site(sites.ok_or_else(|| Error::invalid("missing field `site`"))? > 0, out)
    })
}

fn read_site(json: &mut Report, out: &mut Output) -> Result {
    let head = json.lists(
        &[("alerts", &SITE_FIELDS)],
        |_, json| json.skip(),
        |_, site, json| read_alert(json)?.emit(&SITE_FIELDS.map(|field| text(site.value(field))), out),
    )?;
    head.require("@name").and(head.require("alerts"))
}

fn read_alert(json: &mut Report) -> Result<Alert> {
    let mut alert = Alert::default();
    json.members(|key, json| match FIELDS.into_iter().find(|field| *field == key) {
        Some(field) => json.record().map(|value| alert.set(field, &text(&value).unwrap_or_default())),
        None if key == "instances" => json.items(|json| read_instance(json).map(|it| alert.add_instance(it))),
        None => json.skip(),
    })?;
    Ok(alert)
}

/// A response's body may have any size, so an instance is not read whole.
fn read_instance(json: &mut Report) -> Result<Map<String, Value>> {
    let mut instance = Map::new();
    json.members(|key, json| {
        // `request-header` is `requestheader` in XML.
        let name = key.replace('-', "");
        if !INSTANCE_FIELDS.contains(&name.as_str()) {
            return json.skip();
        }
        instance.insert(name, text(&json.record()?).unwrap_or_default().into());
        Ok(())
    })?;
    Ok(instance)
}

fn text(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned).or_else(|| value.as_number().map(ToString::to_string))
}
