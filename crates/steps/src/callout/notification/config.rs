//! Reads the list of channels, and refuses by name what only the stock image can do.

use std::path::{Path, PathBuf};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::Deserialize;

use super::smtp::{self, Server};
use crate::rules::Matches;
use crate::{Settings, SetupError};

/// Where the stock chart mounts its `notificationChannels` value and its custom templates.
const CHANNELS_FILE: &str = "/home/app/config/notification-channel.yaml";
const TEMPLATES_FOLDER: &str = "/home/app/hook-wrapper/hook/notification-templates";
pub(crate) const CHANNELS_VARIABLE: &str = "NOTIFICATION_CHANNELS";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Slack,
    SlackApp,
    Teams,
    Email,
}

/// Each channel type, with the stock template that its built-in message replaces.
const KINDS: [(&str, Kind, &str); 4] = [
    ("slack", Kind::Slack, "slack-messageCard"),
    ("slack-app", Kind::SlackApp, "slack-messageCard"),
    ("ms-teams", Kind::Teams, "msteams-messageCard"),
    ("email", Kind::Email, "email"),
];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ChannelConfig {
    pub name: Option<String>,
    #[serde(rename = "type")]
    pub type_name: String,
    template: Option<String>,
    pub end_point: Option<String>,
    pub rules: Option<Vec<Rule>>,
    /// The stock documentation has both spellings.
    #[serde(default, alias = "skipNotificationOnZeroFinding")]
    pub skip_notification_on_zero_findings: bool,
    #[serde(default)]
    pub only_new: bool,
    pub namespace_selector: Option<LabelSelector>,
}

#[derive(Deserialize)]
pub(crate) struct Rule {
    pub matches: Matches,
}

pub(crate) fn files() -> Vec<PathBuf> {
    let templates = KINDS.map(|(.., template)| format!("{TEMPLATES_FOLDER}/{template}.njk").into());
    let mut files = [&[CHANNELS_FILE.into()][..], &templates].concat();
    files.dedup();
    files
}

pub(crate) fn channels(settings: &Settings) -> Result<Vec<(Kind, ChannelConfig)>, SetupError> {
    refuse_templates(settings.files.keys().map(PathBuf::as_path))?;
    let inline = settings.optional(CHANNELS_VARIABLE).map(|text| (CHANNELS_VARIABLE, text));
    let mounted = settings.files.get(Path::new(CHANNELS_FILE)).map(|text| (CHANNELS_FILE, text.as_str()));
    let (source, text) = inline
        .or(mounted)
        .ok_or_else(|| SetupError::Missing(format!("{CHANNELS_VARIABLE} (or the file {CHANNELS_FILE})")))?;
    // A pattern's `state: on` or `country: no` is a string, as in YAML 1.2.
    let options = serde_saphyr::options! { strict_booleans: true };
    let channels: Vec<ChannelConfig> =
        serde_saphyr::from_str_with_options(text, options).map_err(|error| {
            // The library's message quotes the text, which may hold a webhook URL.
            let place = error.location().map(|at| format!(" (line {}, column {})", at.line(), at.column()));
            let expected =
                "is not a YAML list of channels, each with a type and rules that have matches.anyOf";
            SetupError::invalid(source, format!("{expected}{}", place.unwrap_or_default()))
        })?;
    channels.into_iter().map(|channel| Ok((channel.kind()?, channel))).collect()
}

impl ChannelConfig {
    fn kind(&self) -> Result<Kind, SetupError> {
        let (_, kind, stock_template) = KINDS
            .into_iter()
            .find(|(name, ..)| *name == self.type_name)
            .ok_or_else(|| SetupError::Unsupported(format!("the channel type {:?}", self.type_name)))?;
        match self.template.as_deref() {
            Some(template) if template != stock_template => {
                Err(SetupError::Unsupported(format!("the Nunjucks template {template:?}")))
            }
            _ => Ok(kind),
        }
    }
}

/// A mounted template may carry a stock name, so the place alone decides.
pub(crate) fn refuse_templates<'a>(mut paths: impl Iterator<Item = &'a Path>) -> Result<(), SetupError> {
    match paths.find(|path| path.starts_with(TEMPLATES_FOLDER)) {
        Some(path) => Err(SetupError::Unsupported(format!("custom Nunjucks templates ({})", path.display()))),
        None => Ok(()),
    }
}

pub(crate) fn may_be_refused(variable: &str) -> bool {
    [CHANNELS_VARIABLE, smtp::SETTING].contains(&variable)
}

pub(crate) fn refuse_smtp_options(settings: &Settings) -> Result<(), SetupError> {
    match settings.optional(smtp::SETTING).map(Server::parse) {
        Some(Err(error @ SetupError::Unsupported(_))) => Err(error),
        _ => Ok(()),
    }
}
