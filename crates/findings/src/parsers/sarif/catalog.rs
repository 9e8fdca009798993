//! What a run's results refer to: its tool, rules and artifacts.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;
use serde_json::Value;

use crate::Error;
use crate::error::Result;
use crate::input::Report;
use crate::parsers::fields::{cwe_number, score};

/// All of this is held while the results are read.
const MAX_BYTES: usize = 12 << 20;
/// What an entry costs besides its text.
const ENTRY_BYTES: usize = 64;

#[derive(Default)]
pub(super) struct Catalog {
    driver: Component,
    extensions: Vec<Component>,
    extension_named: HashMap<String, usize>,
    artifacts: Vec<Option<String>>,
    bytes: usize,
}

/// The tool itself, or a plug-in with rules of its own.
#[derive(Default)]
pub(super) struct Component {
    name: Option<String>,
    rules: Vec<Rule>,
    index_of: HashMap<String, usize>,
    pub messages: Messages,
}

pub(super) type Messages = BTreeMap<String, Message>;

#[derive(Deserialize)]
pub(super) struct Message {
    pub text: Option<String>,
}

/// The part of a rule that findings use.
pub(super) struct Rule {
    pub id: String,
    pub title: Option<String>,
    pub help_uri: Option<String>,
    pub level: Option<String>,
    pub score: Option<f64>,
    pub weaknesses: Vec<u32>,
    pub messages: Messages,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Descriptor {
    id: String,
    name: Option<String>,
    short_description: Option<Message>,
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
        let labels = tags.chain(rule.relationships.iter().map(|related| &related["target"]["id"]));
        Self {
            weaknesses: labels.filter_map(Value::as_str).filter_map(cwe_number).collect(),
            score: score(&rule.properties["security-severity"]),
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
            "rules" => json.items(|json| {
                let rule = Rule::from(json.record::<Descriptor>()?);
                self.charge(rule.bytes())?;
                component.index_of.entry(rule.id.clone()).or_insert(component.rules.len());
                component.rules.push(rule);
                Ok(())
            }),
            _ => json.skip(),
        })?;
        self.charge(
            size_of::<Component>()
                + 2 * text_bytes(component.name.as_ref())
                + message_bytes(&component.messages),
        )?;
        Ok(component)
    }

    /// An artifact may embed a whole file, so it is not read as one record.
    pub fn read_artifacts(&mut self, json: &mut Report) -> Result {
        json.items(|json| {
            let mut uri = None;
            json.members(|key, json| match key {
                "location" => json.record().map(|location: ArtifactLocation| uri = location.uri),
                _ => json.skip(),
            })?;
            self.charge(text_bytes(uri.as_ref()))?;
            self.artifacts.push(uri);
            Ok(())
        })
    }

    pub fn tool_name(&self) -> Result<&str> {
        self.driver.name.as_deref().ok_or_else(|| Error::invalid("a run lacks `tool.driver.name`"))
    }

    /// The extension that `reference` names, or else the driver.
    pub fn component(&self, reference: &Value) -> &Component {
        let index = reference["index"].as_u64().and_then(|index| usize::try_from(index).ok());
        let index = index.or_else(|| self.extension_named.get(reference["name"].as_str()?).copied());
        index.and_then(|index| self.extensions.get(index)).unwrap_or(&self.driver)
    }

    pub fn uri<'a>(&'a self, location: &'a ArtifactLocation) -> Option<&'a str> {
        location
            .uri
            .as_deref()
            .or_else(|| self.artifacts.get(usize::try_from(location.index?).ok()?)?.as_deref())
    }
}

impl Component {
    /// An index of -1 means none. An id may name a part of a rule, as in `CA5350/md5`.
    pub fn rule(&self, index: Option<i64>, id: Option<&str>) -> Option<&Rule> {
        let by_index = index.and_then(|index| self.rules.get(usize::try_from(index).ok()?));
        by_index.filter(|rule| id.is_none_or(|id| id.starts_with(&rule.id))).or_else(|| {
            let index = self.index_of.get(id?).or_else(|| self.index_of.get(id?.rsplit_once('/')?.0))?;
            self.rules.get(*index)
        })
    }
}

#[derive(Deserialize)]
pub(super) struct ArtifactLocation {
    uri: Option<String>,
    index: Option<i64>,
}
