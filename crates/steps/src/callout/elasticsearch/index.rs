//! The name of the index that a Scan's documents go to.

use jiff::Timestamp;
use scanmill_api::Scan;

use crate::{Settings, SetupError};

const PREFIX: &str = "ELASTICSEARCH_INDEX_PREFIX";
const SUFFIX: &str = "ELASTICSEARCH_INDEX_SUFFIX";
const APPEND_NAMESPACE: &str = "ELASTICSEARCH_INDEX_APPEND_NAMESPACE";

pub(super) struct IndexPattern {
    prefix: String,
    has_namespace: bool,
    /// For `strftime`.
    date_format: String,
}

impl IndexPattern {
    pub fn new(settings: &Settings) -> Result<Self, SetupError> {
        Ok(Self {
            prefix: settings.optional(PREFIX).unwrap_or("scb").to_owned(),
            has_namespace: settings.switch(APPEND_NAMESPACE)?.unwrap_or_default(),
            date_format: from_luxon(settings.optional(SUFFIX).unwrap_or("yyyy-MM-dd"))?,
        })
    }

    /// The date is the Scan's own, so that a repeat after midnight finds the same documents.
    pub fn name_for(&self, scan: &Scan) -> String {
        let created = scan.metadata.creation_timestamp.as_ref().map_or(Timestamp::UNIX_EPOCH, |time| time.0);
        let date = created.strftime(&self.date_format).to_string();
        let parts = [Some(&*self.prefix), self.has_namespace.then(|| scan.namespace_name()), Some(&date)];
        parts.into_iter().flatten().collect::<Vec<_>>().join("_").to_lowercase()
    }
}

/// Whether the stock image, with these settings, writes to the index that the built-in hook would.
pub(crate) fn supports(known: &Settings) -> Result<(), SetupError> {
    if !IndexPattern::new(known)?.has_namespace && known.optional(APPEND_NAMESPACE).is_some() {
        return Err(SetupError::Unsupported(format!("reading {APPEND_NAMESPACE}=false as true")));
    }
    Ok(())
}

pub(crate) fn may_be_refused(variable: &str) -> bool {
    [SUFFIX, APPEND_NAMESPACE].contains(&variable)
}

/// In Luxon's formats a token is a run of one letter, and text in single quotes is literal.
fn from_luxon(format: &str) -> Result<String, SetupError> {
    let mut converted = String::new();
    for (part, is_quoted) in format.split('\'').zip([false, true].into_iter().cycle()) {
        let characters: Vec<_> = part.chars().collect();
        for run in characters.chunk_by(|one, next| one == next) {
            let token = String::from_iter(run);
            if is_quoted || !run[0].is_alphabetic() {
                converted += &token.replace('%', "%%");
                continue;
            }
            converted += match &*token {
                "yyyy" | "y" => "%Y",
                "yy" => "%y",
                "MM" | "LL" => "%m",
                "M" | "L" => "%-m",
                "dd" => "%d",
                "d" => "%-d",
                "HH" => "%H",
                "H" => "%-H",
                "kkkk" => "%G",
                "WW" => "%V",
                "W" => "%-V",
                "q" => "%q",
                _ => return Err(SetupError::Unsupported(format!("the token {token:?} in {SUFFIX}"))),
            };
        }
    }
    Ok(converted)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_name_follows_the_settings_and_the_day_on_which_the_scan_was_made() {
        let metadata = json!({"namespace": "shop", "creationTimestamp": "2027-01-02T03:00:00Z"});
        let scan = json!({"metadata": metadata, "spec": {"scanType": "nmap", "parameters": []}});
        let scan = serde_json::from_value(scan).unwrap();
        for (setting, name) in [
            ((PREFIX, "Scans"), "scans_2027-01-02"),
            ((APPEND_NAMESPACE, "true"), "scb_shop_2027-01-02"),
            ((APPEND_NAMESPACE, "false"), "scb_2027-01-02"),
            ((SUFFIX, "kkkk-'W'WW"), "scb_2026-w53"),
            ((SUFFIX, "yy.M.d-HH'q'q%"), "scb_27.1.2-03q1%"),
        ] {
            assert_eq!(IndexPattern::new(&Settings::from_iter([setting])).unwrap().name_for(&scan), name);
        }
    }
}
