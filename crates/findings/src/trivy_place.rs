//! Where a finding of Trivy's is. secureCodeBox's format packs that into `location` and `foundIn`.

use std::borrow::Cow;
use std::fmt;

use crate::cell::{Cells, part};

pub(crate) const SCHEME: &str = "scb://trivy/";
pub(crate) const ARTIFACT: &str = "scb://trivy/?ArtifactName=";

pub(crate) struct TrivyPlace<'a> {
    location: Cow<'a, str>,
    cluster: Option<Cow<'a, str>>,
    /// A file, a kind of package such as `Node.js`, or an image with its system.
    pub target: Cow<'a, str>,
    artifact_type: Option<Cow<'a, str>>,
}

/// An object in a cluster.
#[derive(Clone, Copy, serde::Serialize)]
pub(crate) struct Object<'a> {
    pub cluster: &'a str,
    pub namespace: &'a str,
    pub kind: &'a str,
    pub name: &'a str,
}

impl<'a> TrivyPlace<'a> {
    pub fn of(finding: &'a impl Cells) -> Self {
        let target = part(finding.attribute("foundIn").text().unwrap_or_default(), |found_in| {
            let Some(quoted) = found_in.strip_prefix("Target: '") else { return Some(found_in) };
            let ends = ["' / Class: '", "' / Type: '"].into_iter().find_map(|next| quoted.split_once(next));
            ends.map(|(target, _)| target).or(quoted.strip_suffix('\''))
        });
        Self {
            location: finding.field("location").text().unwrap_or_default(),
            cluster: finding.attribute("clusterName").text(),
            target: target.unwrap_or_default(),
            artifact_type: finding.attribute("artifactType").text(),
        }
    }

    /// The image, folder or repository that was scanned.
    pub fn artifact(&self) -> Option<&str> {
        self.location.strip_prefix(ARTIFACT)
    }

    /// `None` if the finding does not say.
    pub fn is_image(&self) -> Option<bool> {
        self.artifact_type.as_ref().map(|kind| kind == "container_image")
    }

    /// Whether the target is the system's packages, as in `shop:1.0 (alpine 3.19)`.
    pub fn is_system(&self) -> bool {
        self.target.ends_with(')') && self.target.contains(" (")
    }

    pub fn object(&self) -> Option<Object<'_>> {
        let query = self.location.strip_prefix(SCHEME).filter(|_| self.artifact().is_none())?;
        // A cluster's name comes first and may hold anything, so the query is read from its end.
        let (query, name) = query.rsplit_once("&Name=")?;
        let (query, kind) = query.rsplit_once("Kind=")?;
        let (query, namespace) = query.rsplit_once("Namespace=").unwrap_or((query, ""));
        let cluster = query.strip_prefix("?ClusterName=").and_then(|cluster| cluster.strip_suffix('&'));
        Some(Object {
            cluster: cluster.or(self.cluster.as_deref()).unwrap_or_default(),
            namespace: namespace.trim_end_matches('&'),
            kind,
            name,
        })
    }
}

impl Object<'_> {
    pub fn location(&self) -> String {
        let parts = [
            ("ClusterName", self.cluster),
            ("Namespace", self.namespace),
            ("Kind", self.kind),
            ("Name", self.name),
        ];
        let given = parts.into_iter().filter(|(key, value)| !value.is_empty() || *key == "Name");
        format!(
            "{SCHEME}?{}",
            given.map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join("&")
        )
    }
}

/// `production/shop/Deployment/web`, without the parts that it lacks.
impl fmt::Display for Object<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for scope in [self.cluster, self.namespace].into_iter().filter(|scope| !scope.is_empty()) {
            write!(f, "{scope}/")?;
        }
        write!(f, "{}/{}", self.kind, self.name)
    }
}
