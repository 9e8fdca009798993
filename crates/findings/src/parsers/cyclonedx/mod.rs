//! A CycloneDX SBOM in JSON: one finding that links to it, and one for each vulnerability it lists.

mod inventory;
mod vulnerability;

use std::io::Read;

use self::inventory::Inventory;
use self::vulnerability::Vulnerability;
use crate::draft::Output;
use crate::error::Result;
use crate::gap::Gap;
use crate::input::Report;
use crate::secrets::without_login;
use crate::{Context, Error, Severity};

/// Vulnerabilities point into the components, which may come after them, so they are read last.
pub(super) fn parse(report: &mut dyn Read, context: &Context, out: &mut Output) -> Result {
    Report::document(report, |json| {
        let (mut format, mut inventory, mut vulnerabilities) = (String::new(), Inventory::default(), None);
        json.members(|key, json| match key {
            "bomFormat" => json.record().map(|value| format = value),
            "metadata" => inventory.read_metadata(json),
            "components" | "services" => inventory.read_components(json),
            "vulnerabilities" if vulnerabilities.is_some() => {
                Err(Error::invalid("duplicate field `vulnerabilities`"))
            }
            "vulnerabilities" => json.set_aside().map(|aside| vulnerabilities = Some(aside)),
            _ => json.skip(),
        })?;
        if format != "CycloneDX" {
            return Err(Error::invalid("expected `bomFormat` to be CycloneDX"));
        }
        let target = context.parameters.first().filter(|first| !first.starts_with('-'));
        let subject = without_login(target.or(inventory.subject.as_ref()).unwrap_or(&context.name));
        out.finding(format_args!("SBOM for {subject}"), "SBOM", Severity::Informational)
            .field("description", format_args!("Generated an SBOM for: '{subject}'"))
            .field("osi_layer", "APPLICATION")
            .attribute("downloadLink", &context.raw_download_link)
            .emit()?;

        let mut is_empty = !inventory.has_components;
        if let Some(vulnerabilities) = vulnerabilities {
            vulnerabilities.read(|json| {
                json.items(|json| {
                    is_empty = false;
                    json.record::<Vulnerability>()?.emit(&inventory, out)
                })
            })?;
        }
        if is_empty {
            out.not_scanned(subject, &Gap::unbounded(), "The SBOM lists no component.")?;
        }
        Ok(())
    })
}
