//! The packages of an SBOM, by the references that its vulnerabilities use.

use std::collections::HashMap;
use std::fmt;

use percent_encoding::percent_decode_str;

use crate::Error;
use crate::error::Result;
use crate::input::Report;

/// Components past this are not remembered. Their references are then read as they stand.
const MAX_BYTES: usize = 12 << 20;
/// What an entry costs besides its text.
const ENTRY_BYTES: usize = 160;
/// Any number of vulnerabilities can name one package, so one with a longer name is not remembered.
const MAX_PACKAGE_BYTES: usize = 1 << 10;
const MAX_NESTING: usize = 32;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Package {
    pub name: String,
    pub version: Option<String>,
}

#[derive(Default)]
pub(super) struct Inventory {
    /// What the SBOM describes.
    pub subject: Option<String>,
    pub has_components: bool,
    packages: HashMap<String, Package>,
    bytes: usize,
}

#[derive(Default)]
struct Component {
    reference: Option<String>,
    group: Option<String>,
    name: Option<String>,
    version: Option<String>,
}

impl Inventory {
    pub fn read_metadata(&mut self, json: &mut Report) -> Result {
        if json.peek()? == Some(b'n') {
            return json.skip();
        }
        json.members(|key, json| match key {
            "component" if json.peek()? != Some(b'n') => {
                let component = self.read_component(json, 0)?;
                self.subject.clone_from(&component.name);
                self.remember(component);
                Ok(())
            }
            _ => json.skip(),
        })
    }

    pub fn read_components(&mut self, json: &mut Report) -> Result {
        self.read_nested(json, 0)
    }

    fn read_nested(&mut self, json: &mut Report, depth: usize) -> Result {
        if depth > MAX_NESTING {
            return Err(Error::invalid(format_args!(
                "components are nested deeper than {MAX_NESTING} levels"
            )));
        }
        json.items(|json| {
            self.has_components = true;
            self.read_component(json, depth).map(|component| self.remember(component))
        })
    }

    /// A component may hold any number of others, so it is not read as one record.
    fn read_component(&mut self, json: &mut Report, depth: usize) -> Result<Component> {
        let mut component = Component::default();
        json.members(|key, json| match key {
            "bom-ref" => json.record().map(|reference| component.reference = reference),
            "group" => json.record().map(|group| component.group = group),
            "name" => json.record().map(|name| component.name = name),
            "version" => json.record().map(|version| component.version = version),
            "components" | "services" => self.read_nested(json, depth + 1),
            _ => json.skip(),
        })?;
        Ok(component)
    }

    fn remember(&mut self, component: Component) {
        let Component { reference: Some(reference), name: Some(name), group, version } = component else {
            return;
        };
        let name = group.filter(|it| !it.is_empty()).map(|group| format!("{group}/{name}")).unwrap_or(name);
        let package = Package { name, version: version.filter(|version| !version.is_empty()) };
        let bytes = package.name.len() + package.version.as_ref().map_or(0, String::len);
        let total = self.bytes + ENTRY_BYTES + reference.len() + bytes;
        if bytes <= MAX_PACKAGE_BYTES && total <= MAX_BYTES {
            self.bytes = total;
            self.packages.insert(reference, package);
        }
    }

    /// A VEX document links into another SBOM, as in `urn:cdx:SERIAL/1#REFERENCE`.
    pub fn package(&self, reference: &str) -> Package {
        let linked =
            reference.strip_prefix("urn:cdx:").and_then(|link| Some(decoded(link.split_once('#')?.1)));
        let reference = linked.as_deref().unwrap_or(reference);
        let known = self.packages.get(reference).cloned().or_else(|| Package::of_purl(reference));
        known.unwrap_or_else(|| Package { name: reference.to_owned(), version: None })
    }
}

impl Package {
    /// Reads `pkg:TYPE/NAMESPACE/NAME@VERSION?QUALIFIERS`.
    fn of_purl(purl: &str) -> Option<Self> {
        let (kind, path) = purl.strip_prefix("pkg:")?.split(['?', '#']).next()?.split_once('/')?;
        // An npm scope starts with `@` too.
        let versioned = path.rsplit_once('@').filter(|(name, _)| !name.is_empty());
        let (name, version) = versioned.map_or((path, None), |(name, version)| (name, Some(version)));
        // The namespace of these is the distribution.
        let name = if matches!(kind, "apk" | "deb" | "rpm") { name.rsplit('/').next()? } else { name };
        Some(Self { name: decoded(name), version: version.map(decoded) })
    }
}

impl fmt::Display for Package {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.version.iter().try_for_each(|version| write!(f, " {version}"))
    }
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into()
}
