//! ZAP's traditional XML report.

use std::io::Read;

use super::alert::{Alert, FIELDS, INSTANCE_FIELDS};
use crate::Context;
use crate::draft::Output;
use crate::error::Result;
use crate::input::Xml;

pub(in crate::parsers) fn parse(report: &mut dyn Read, _: &Context, out: &mut Output) -> Result {
    let mut has_site = false;
    Xml::document(report, "OWASPZAPReport", |xml| {
        xml.children_named("site", |xml| {
            has_site = true;
            let site = xml.tag().attributes(["name", "host", "port"])?.map(|value| value.map(String::from));
            xml.children_named("alerts", |xml| {
                xml.children_named("alertitem", |xml| read_alert(xml)?.emit(&site, out))
            })
        })
    })?;
    super::require_site(has_site, out)
}

fn read_alert(xml: &mut Xml<impl Read>) -> Result<Alert> {
    let mut alert = Alert::default();
    xml.children(|xml| {
        if xml.tag().name() == "instances" {
            return xml.children_named("instance", |xml| {
                let fields = xml.record()?.children().filter(|field| INSTANCE_FIELDS.contains(&field.name()));
                alert.add_instance(
                    fields.map(|field| (field.name().to_owned(), field.text().into())).collect(),
                );
                Ok(())
            });
        }
        if let Some(field) = FIELDS.into_iter().find(|field| *field == xml.tag().name()) {
            alert.set(field, xml.record()?.text());
        }
        Ok(())
    })?;
    Ok(alert)
}
