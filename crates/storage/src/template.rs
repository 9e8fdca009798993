//! Which key a Scan's file gets: the field-access subset of Go templates that `S3_URL_TEMPLATE` takes.

use std::{collections::BTreeMap, str::FromStr};

use crate::{Key, KeyError};

/// What Go prints for a missing map entry. Keys must match those of files that are already stored.
const MISSING: &str = "<no value>";

/// The parts of a Scan that a key can be made of.
#[derive(Debug, Clone, Copy, Default)]
pub struct ScanFields<'a> {
    pub uid: &'a str,
    pub namespace: &'a str,
    pub name: &'a str,
    pub scan_type: &'a str,
    pub labels: Option<&'a BTreeMap<String, String>>,
    pub annotations: Option<&'a BTreeMap<String, String>>,
}

/// A parsed `S3_URL_TEMPLATE`. The default is `scan-{{ .Scan.UID }}/{{ .Filename }}`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct KeyTemplate(Vec<Part>);

#[derive(Debug, Clone, PartialEq, Eq)]
enum Part {
    Text(String),
    Uid,
    Namespace,
    Name,
    ScanType,
    Label(String),
    Annotation(String),
    Filename,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum TemplateError {
    #[error("a `{{{{` is never closed")]
    Unclosed,
    #[error(
        "`{0}` is not supported; use .Filename, .Scan.UID, .Scan.Namespace, .Scan.Name, .Scan.Spec.ScanType, \
         .Scan.Labels.NAME or .Scan.Annotations.NAME"
    )]
    Unsupported(String),
    #[error("without .Filename, a Scan's findings would overwrite its raw result")]
    FilesCollide,
    #[error("without .Scan.UID or .Scan.Name, Scans would overwrite each other's files")]
    ScansCollide,
    #[error(transparent)]
    Key(#[from] KeyError),
}

impl KeyTemplate {
    /// The key of `filename` for `scan`. Only the template's own text can start a new folder.
    pub fn render(&self, scan: &ScanFields<'_>, filename: &str) -> Result<Key, KeyError> {
        fn entry<'a>(map: Option<&'a BTreeMap<String, String>>, name: &str) -> &'a str {
            map.and_then(|map| map.get(name)).map_or(MISSING, String::as_str)
        }
        let mut key = String::new();
        for part in &self.0 {
            let value = match part {
                Part::Text(text) => text,
                Part::Uid => scan.uid,
                Part::Namespace => scan.namespace,
                Part::Name => scan.name,
                Part::ScanType => scan.scan_type,
                Part::Label(name) => entry(scan.labels, name),
                Part::Annotation(name) => entry(scan.annotations, name),
                Part::Filename => filename,
            };
            if value.contains('/') && !matches!(part, Part::Text(_)) {
                return Err(KeyError::Slash(format!("{value:.100?}")));
            }
            key.push_str(value);
        }
        key.parse()
    }

    /// Whether Scans of two namespaces never share a key, whatever they are called.
    pub fn keeps_namespaces_apart(&self) -> bool {
        self.0.contains(&Part::Uid) || (0..self.0.len()).any(|at| self.shows_namespace(at))
    }

    /// Namespace `a` with Scan `b-c` must not read as `a-b` with `c`. So the namespace is the first field between
    /// two slashes, and what follows it can be no part of a name.
    fn shows_namespace(&self, at: usize) -> bool {
        let is_name = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
        let (before, after) = self.0.split_at(at);
        let is_first = match before {
            [] | [Part::Text(_)] => true,
            [.., last] => matches!(last, Part::Text(text) if text.contains('/')),
        };
        is_first
            && match after {
                [Part::Namespace] => true,
                [Part::Namespace, Part::Text(text), ..] => !text.chars().all(is_name),
                _ => false,
            }
    }

    /// The labels that keys are made of.
    pub fn labels(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|part| if let Part::Label(name) = part { Some(&**name) } else { None })
    }

    pub fn annotations(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|part| if let Part::Annotation(name) = part { Some(&**name) } else { None })
    }

    pub fn has_scan_type(&self) -> bool {
        self.0.contains(&Part::ScanType)
    }
}

impl Default for KeyTemplate {
    fn default() -> Self {
        Self(vec![Part::Text("scan-".into()), Part::Uid, Part::Text("/".into()), Part::Filename])
    }
}

impl FromStr for KeyTemplate {
    type Err = TemplateError;

    fn from_str(mut rest: &str) -> Result<Self, TemplateError> {
        let mut parts = Vec::new();
        while let Some((mut text, opened)) = rest.split_once("{{") {
            let (mut action, after) = opened.split_once("}}").ok_or(TemplateError::Unclosed)?;
            rest = after;
            if let Some(trimmed) = action.strip_prefix("- ") {
                (text, action) = (text.trim_end(), trimmed);
            }
            if let Some(trimmed) = action.strip_suffix(" -") {
                (action, rest) = (trimmed, rest.trim_start());
            }
            parts.extend([Part::Text(text.into()), field(action.trim())?]);
        }
        parts.push(Part::Text(rest.into()));
        parts.retain(|part| *part != Part::Text(String::new()));

        if !parts.contains(&Part::Filename) {
            return Err(TemplateError::FilesCollide);
        }
        if !parts.contains(&Part::Uid) && !parts.contains(&Part::Name) {
            return Err(TemplateError::ScansCollide);
        }
        let template = Self(parts);
        let sample = ScanFields {
            uid: "UID",
            namespace: "NAMESPACE",
            name: "NAME",
            scan_type: "TYPE",
            ..Default::default()
        };
        template.render(&sample, "FILE")?;
        Ok(template)
    }
}

fn field(action: &str) -> Result<Part, TemplateError> {
    let is_identifier =
        |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    let path: Vec<_> = action.split('.').collect();
    let part = match path[..] {
        ["", "Filename"] => Some(Part::Filename),
        ["", "Scan", "Spec", "ScanType"] => Some(Part::ScanType),
        ["", "Scan", "ObjectMeta", ref metadata @ ..] | ["", "Scan", ref metadata @ ..] => match *metadata {
            ["UID"] => Some(Part::Uid),
            ["Namespace"] => Some(Part::Namespace),
            ["Name"] => Some(Part::Name),
            ["Labels", name] if is_identifier(name) => Some(Part::Label(name.into())),
            ["Annotations", name] if is_identifier(name) => Some(Part::Annotation(name.into())),
            _ => None,
        },
        _ => None,
    };
    part.ok_or_else(|| TemplateError::Unsupported(action.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render(template: &str, team: &str, filename: &str) -> Result<String, KeyError> {
        let map = BTreeMap::from([("team".to_owned(), team.to_owned())]);
        let (labels, annotations) = (Some(&map), Some(&map));
        let scan =
            ScanFields { uid: "u1", namespace: "ns", name: "web", scan_type: "nmap", labels, annotations };
        template.parse::<KeyTemplate>().unwrap().render(&scan, filename).map(|key| key.to_string())
    }

    #[test]
    fn the_default_is_the_documented_template() {
        assert_eq!("scan-{{ .Scan.UID }}/{{ .Filename }}".parse(), Ok(KeyTemplate::default()));
    }

    #[test]
    fn fields_render_as_they_do_in_go() {
        for (template, expected) in [
            ("{{.Scan.Namespace}}/{{ .Scan.Name }}/{{ .Filename }}", "ns/web/f.xml"),
            ("{{ .Scan.Spec.ScanType }}/{{ .Scan.ObjectMeta.UID }}-{{ .Filename }}", "nmap/u1-f.xml"),
            ("{{ .Scan.ObjectMeta.Labels.team }}/{{ .Scan.UID }}/{{ .Filename }}", "red/u1/f.xml"),
            ("{{ .Scan.Annotations.other }}/{{ .Scan.UID }}/{{ .Filename }}", "<no value>/u1/f.xml"),
            ("a/ {{- .Scan.UID -}} /{{ .Filename }}", "a/u1/f.xml"),
        ] {
            assert_eq!(render(template, "red", "f.xml").unwrap(), expected);
        }
    }

    #[test]
    fn anything_but_field_access_is_refused_by_name() {
        for action in
            [".Scan.Status.State", ".Scan.Name | lower", "if .Filename", ".Scan.Labels.a-b", "", "."]
        {
            let template = format!("{{{{ .Scan.UID }}}}/{{{{ .Filename }}}}{{{{ {action} }}}}");
            assert_eq!(template.parse::<KeyTemplate>(), Err(TemplateError::Unsupported(action.into())));
        }
        assert_eq!("{{ .Filename".parse::<KeyTemplate>(), Err(TemplateError::Unclosed));
    }

    #[test]
    fn a_template_that_would_lose_files_is_refused() {
        assert_eq!("{{ .Scan.UID }}".parse::<KeyTemplate>(), Err(TemplateError::FilesCollide));
        let per_namespace = "{{ .Scan.Namespace }}/{{ .Filename }}";
        assert_eq!(per_namespace.parse::<KeyTemplate>(), Err(TemplateError::ScansCollide));
        assert!(matches!(
            "/{{ .Scan.UID }}/{{ .Filename }}".parse::<KeyTemplate>(),
            Err(TemplateError::Key(_))
        ));
    }

    #[test]
    fn only_a_uid_or_a_namespace_that_stands_out_keeps_tenants_apart() {
        for (template, expected) in [
            ("<Name>-<UID>/", true),
            ("scans/<Namespace>/<Name>/", true),
            ("<Name>/of-<Namespace>-files/", true),
            ("<Namespace>_<Name>/", true),
            ("<Name>/", false),
            ("<Namespace>-<Name>/", false),
            ("<Name>-<Namespace>/", false),
            ("<Labels.team><Namespace>/<Name>/", false),
        ] {
            let text = template.replace('<', "{{ .Scan.").replace('>', " }}") + "{{ .Filename }}";
            assert_eq!(text.parse::<KeyTemplate>().unwrap().keeps_namespaces_apart(), expected, "{text}");
        }
    }

    #[test]
    fn text_from_a_scan_cannot_reach_another_folder() {
        let template = "{{ .Scan.Annotations.team }}/{{ .Scan.UID }}/{{ .Filename }}";
        for text in ["..", ".", "", "a/b", "../b", "a\n"] {
            assert!(render(template, text, "f.xml").is_err(), "{text:?}");
            assert!(render(template, "red", text).is_err(), "{text:?}");
        }
    }
}
