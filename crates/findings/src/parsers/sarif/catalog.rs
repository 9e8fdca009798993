//! What a run's results refer to: its tool, rules and artifacts.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;
use serde_json::Value;

use super::artifact::ArtifactLocation;
use super::roots::Roots;
use crate::error::Result;
use crate::input::Report;
use crate::message::labelled;
use crate::parsers::fields::{cwe_number, score};
use crate::secrets::speaks_of_secrets;
use crate::{Error, Severity};

/// All of this is held while the results are read.
const MAX_BYTES: usize = 12 << 20;
/// What an entry costs besides its text.
const ENTRY_BYTES: usize = 64;

#[derive(Default)]
pub(super) struct Catalog {
    driver: Component,
    extensions: Vec<Component>,
    extension_named: HashMap<String, usize>,
    artifacts: Vec<ArtifactLocation>,
    pub roots: Roots,
    bytes: usize,
}

/// The tool itself, or a plug-in with rules of its own.
#[derive(Default)]
pub(super) struct Component {
    name: Option<String>,
    pub rules: Rules,
    /// The kinds of notification, which SARIF describes as it does rules.
    pub notifications: Rules,
    pub messages: Messages,
}

#[derive(Default)]
pub(super) struct Rules {
    all: Vec<Rule>,
    index_of: HashMap<String, usize>,
}

pub(super) type Messages = BTreeMap<String, Template>;

#[derive(Deserialize)]
pub(super) struct Template {
    pub text: Option<String>,
}

/// The part of a rule that findings use.
pub(super) struct Rule {
    pub id: String,
    pub title: Option<String>,
    pub help_uri: Option<String>,
    pub level: Option<String>,
    pub score: Option<f64>,
    /// A rating that the tool gives in a word.
    pub severity: Option<Severity>,
    pub fixed_version: Option<String>,
    pub speaks_of_secrets: bool,
    pub weaknesses: Vec<u32>,
    pub messages: Messages,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Descriptor {
    id: String,
    name: Option<String>,
    short_description: Option<Template>,
    help: Option<Template>,
    help_uri: Option<String>,
    default_configuration: Option<Configuration>,
    #[serde(default)]
    message_strings: Messages,
    #[serde(default)]
    properties: Value,
    #[serde(default)]
    relationships: Vec<Value>,
}

#[derive(Deserialize)]
struct Configuration {
    level: Option<String>,
}

impl From<Descriptor> for Rule {
    fn from(rule: Descriptor) -> Self {
        let tags = rule.properties["tags"].as_array().into_iter().flatten();
        let mut words = tags.clone().filter_map(Value::as_str);
        // Trivy tags a rule with its rating, and no level is as high as this one.
        let critical = words.clone().find(|tag| *tag == "CRITICAL");
        let rating = &rule.properties["security-severity"];
        let help = rule.help.and_then(|help| help.text).unwrap_or_default();
        let labels = tags.chain(rule.relationships.iter().map(|related| &related["target"]["id"]));
        Self {
            weaknesses: labels.filter_map(Value::as_str).filter_map(cwe_number).collect(),
            score: score(rating),
            severity: critical.or(rating.as_str()).and_then(Severity::named),
            fixed_version: labelled(&help, "Fix Version:").map(str::to_owned),
            speaks_of_secrets: words.any(speaks_of_secrets)
                || rule.name.as_deref().is_some_and(speaks_of_secrets),
            id: rule.id,
            title: rule.short_description.and_then(|it| it.text).filter(|it| !it.is_empty()).or(rule.name),
            help_uri: rule.help_uri,
            level: rule.default_configuration.and_then(|configuration| configuration.level),
            messages: rule.message_strings,
        }
    }
}

impl Rule {
    fn bytes(&self) -> usize {
        let texts =
            [&self.title, &self.help_uri, &self.level].into_iter().map(|text| text_bytes(text.as_ref()));
        let own = size_of::<Self>() + 2 * self.id.len() + size_of_val(self.weaknesses.as_slice());
        let own = own + self.fixed_version.as_ref().map_or(0, String::len);
        own + texts.sum::<usize>() + message_bytes(&self.messages)
    }
}

fn text_bytes(text: Option<&String>) -> usize {
    ENTRY_BYTES + text.map_or(0, String::len)
}

fn message_bytes(messages: &Messages) -> usize {
    // A B-tree takes a node of eleven entries even for one.
    let entries =
        messages.iter().map(|(id, message)| 8 * ENTRY_BYTES + id.len() + text_bytes(message.text.as_ref()));
    entries.sum()
}

impl Catalog {
    fn charge(&mut self, bytes: usize) -> Result {
        self.bytes += bytes;
        if self.bytes > MAX_BYTES {
            let limit = MAX_BYTES >> 20;
            return Err(Error::invalid(format_args!(
                "a run's rules and artifacts take more than {limit} MiB"
            )));
        }
        Ok(())
    }

    pub fn read_tool(&mut self, json: &mut Report) -> Result {
        json.members(|key, json| match key {
            "driver" => self.read_component(json).map(|driver| self.driver = driver),
            "extensions" => json.items(|json| {
                let extension = self.read_component(json)?;
                self.extension_named.extend(extension.name.clone().zip(Some(self.extensions.len())));
                self.extensions.push(extension);
                Ok(())
            }),
            _ => json.skip(),
        })
    }

    fn read_component(&mut self, json: &mut Report) -> Result<Component> {
        let mut component = Component::default();
        json.members(|key, json| match key {
            "name" => json.record().map(|name| component.name = name),
            "globalMessageStrings" => json.record().map(|messages| component.messages = messages),
            "rules" => self.read_rules(json, &mut component.rules),
            "notifications" => self.read_rules(json, &mut component.notifications),
            _ => json.skip(),
        })?;
        self.charge(
            size_of::<Component>()
                + 2 * text_bytes(component.name.as_ref())
                + message_bytes(&component.messages),
        )?;
        Ok(component)
    }

    fn read_rules(&mut self, json: &mut Report, rules: &mut Rules) -> Result {
        json.items(|json| {
            let rule = Rule::from(json.record::<Descriptor>()?);
            self.charge(rule.bytes())?;
            rules.index_of.entry(rule.id.clone()).or_insert(rules.all.len());
            rules.all.push(rule);
            Ok(())
        })
    }

    /// An artifact may embed a whole file, so it is not read as one record.
    pub fn read_artifacts(&mut self, json: &mut Report) -> Result {
        json.items(|json| {
            let mut location = ArtifactLocation::default();
            json.members(|key, json| match key {
                "location" => json.record().map(|value| location = value),
                _ => json.skip(),
            })?;
            self.charge(ENTRY_BYTES + location.bytes())?;
            self.artifacts.push(location);
            Ok(())
        })
    }

    pub fn tool_name(&self) -> Result<&str> {
        self.driver.name.as_deref().ok_or_else(|| Error::invalid("a run lacks `tool.driver.name`"))
    }

    pub fn is_tool(&self, name: &str) -> bool {
        self.driver.name.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(name))
    }

    /// The extension that `reference` names, or else the driver.
    pub fn component(&self, reference: &Value) -> &Component {
        let index = reference["index"].as_u64().and_then(|index| usize::try_from(index).ok());
        let index = index.or_else(|| self.extension_named.get(reference["name"].as_str()?).copied());
        index.and_then(|index| self.extensions.get(index)).unwrap_or(&self.driver)
    }

    /// The location itself, or the one that it gives by index.
    pub fn artifact<'a>(&'a self, location: &'a ArtifactLocation) -> Option<&'a ArtifactLocation> {
        if location.uri.is_some() {
            return Some(location);
        }
        self.artifacts.get(usize::try_from(location.index?).ok()?)
    }
}

impl Rules {
    /// An index of -1 means none. An id may name a part of a rule, as in `CA5350/md5`.
    pub fn find(&self, index: Option<i64>, id: Option<&str>) -> Option<&Rule> {
        let by_index = index.and_then(|index| self.all.get(usize::try_from(index).ok()?));
        by_index.filter(|rule| id.is_none_or(|id| id.starts_with(&rule.id))).or_else(|| {
            let index = self.index_of.get(id?).or_else(|| self.index_of.get(id?.rsplit_once('/')?.0))?;
            self.all.get(*index)
        })
    }
}
