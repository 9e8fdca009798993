//! What a tool says about how its run went, as gaps.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::catalog::Catalog;
use super::location::Location;
use super::message::Message;
use crate::draft::Output;
use crate::error::Result;
use crate::gap::Gap;
use crate::input::Report;
use crate::message::without_secrets;

/// Semgrep only warns when it gives up on a file.
const SURRENDERS: [&str; 2] = ["Timeout", "Out of memory"];

#[derive(Deserialize)]
struct Notification {
    level: Option<String>,
    #[serde(default)]
    descriptor: Value,
    #[serde(default)]
    message: Message,
    #[serde(default)]
    exception: Value,
    locations: Option<Vec<Location>>,
}

/// Says whether it told of a gap that covers the whole run. Notifications make an invocation too large
/// for a record.
pub(super) fn read(json: &mut Report, catalog: &mut Catalog, out: &mut Output) -> Result<bool> {
    let (mut has_succeeded, mut is_explained, mut cause) = (true, false, None::<String>);
    let mut directory = None;
    json.members(|key, json| match key {
        "executionSuccessful" => json.record().map(|value| has_succeeded = value),
        "workingDirectory" => json.record().map(|location| directory = location),
        "processStartFailureMessage" | "exitCodeDescription" | "exitSignalName" => {
            json.record().map(|text: Option<String>| cause = cause.take().max(text))
        }
        "toolExecutionNotifications" | "toolConfigurationNotifications" => json.items(|json| {
            let notification: Notification = json.record()?;
            let Some(error) = notification.error(catalog) else { return Ok(()) };
            // An error in the configuration is located in that, and not in what was missed.
            if let Some(file) = notification.file(catalog).filter(|_| key == "toolExecutionNotifications") {
                return out.file_not_scanned(&file, error);
            }
            is_explained = true;
            emit_failure(catalog, &error, out)
        }),
        _ => json.skip(),
    })?;
    if let Some(directory) = directory {
        catalog.roots.set_working_directory(&directory);
    }
    if !has_succeeded && !is_explained {
        emit_failure(catalog, &without_secrets(cause.as_deref().unwrap_or("The run did not succeed.")), out)?;
    }
    Ok(is_explained || !has_succeeded)
}

pub(super) fn emit_failure(catalog: &Catalog, cause: &str, out: &mut Output) -> Result {
    out.not_scanned(format_args!("the target of {}", catalog.tool_name()?), &Gap::unbounded(), cause)
}

impl Notification {
    /// Its message, if it tells of an error.
    fn error(&self, catalog: &Catalog) -> Option<String> {
        let (component, id) =
            (catalog.component(&self.descriptor["toolComponent"]), self.descriptor["id"].as_str());
        let descriptor = component.notifications.find(self.descriptor["index"].as_i64(), id);
        let level = self.level.as_deref().or(descriptor.and_then(|it| it.level.as_deref()));
        if level != Some("error") && !id.is_some_and(|id| SURRENDERS.contains(&id)) {
            return None;
        }
        let message = self.message.render(descriptor, component);
        // Semgrep goes on to quote the code that it could not parse.
        let texts = [message.split("\n `").next(), self.exception["message"].as_str(), id];
        let text = texts.into_iter().flatten().find(|text| !text.is_empty());
        Some(without_secrets(text.unwrap_or("The tool met an error.")))
    }

    /// The one file that it is about. A name without an extension or a line may be a folder's.
    fn file(&self, catalog: &Catalog) -> Option<String> {
        let [location] = self.locations.as_deref()? else { return None };
        let has_line = location.region().is_some_and(|region| region.start_line.is_some());
        let is_file =
            |path: &String| has_line || (!path.ends_with('/') && Path::new(path).extension().is_some());
        location.file(catalog).filter(is_file)
    }
}
