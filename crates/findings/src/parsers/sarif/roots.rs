//! The folders that a run names, which turn its URIs into paths in the repository.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::artifact::ArtifactLocation;
use crate::error::Result;
use crate::input::Report;
use crate::location::uri_path;

/// Each result is tried against all of them, so further or longer ones are passed over.
const MAX_ROOTS: usize = 64;
const MAX_ROOT_BYTES: usize = 4 << 10;
/// Bases may refer to each other in a circle.
const MAX_CHAIN: usize = 8;

#[derive(Default)]
pub(super) struct Roots {
    bases: BTreeMap<String, ArtifactLocation>,
    repositories: Vec<ArtifactLocation>,
    working_directory: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Repository {
    mapped_to: Option<ArtifactLocation>,
}

impl Roots {
    pub fn read_bases(&mut self, json: &mut Report) -> Result {
        json.members(|id, json| {
            let base: ArtifactLocation = json.record()?;
            if self.bases.len() < MAX_ROOTS && id.len() + base.bytes() <= MAX_ROOT_BYTES {
                self.bases.insert(id.to_owned(), base);
            }
            Ok(())
        })
    }

    pub fn read_repositories(&mut self, json: &mut Report) -> Result {
        json.items(|json| {
            let has_room = self.repositories.len() < MAX_ROOTS;
            let root = json.record::<Repository>()?.mapped_to;
            self.repositories.extend(root.filter(|root| has_room && root.bytes() <= MAX_ROOT_BYTES));
            Ok(())
        })
    }

    pub fn set_working_directory(&mut self, directory: &ArtifactLocation) {
        self.working_directory = self.resolve(directory).map(|(root, path)| root + &path);
    }

    /// The path in the repository, or the whole path if no root holds it. `None` for what is no file.
    pub fn path(&self, location: &ArtifactLocation) -> Option<String> {
        let (root, path) = self.resolve(location)?;
        let whole = [root.as_str(), &path].concat();
        let inside = |root: String| {
            let rest = whole.strip_prefix(root.trim_end_matches('/'))?.strip_prefix('/')?;
            (root.len() > 1).then(|| rest.to_owned())
        };
        let folder = |location| self.resolve(location).map(|(root, path)| root + &path);
        let in_repository = self.repositories.iter().filter_map(folder).find_map(inside);
        let guess = || {
            let in_base = self.bases.values().filter_map(folder).filter_map(inside).max_by_key(String::len);
            in_base.or_else(|| inside(self.working_directory.clone()?))
        };
        let found = in_repository.or_else(|| is_absolute(&path).then(guess).flatten());
        Some(found.unwrap_or(path)).filter(|path| !path.is_empty())
    }

    /// The absolute base that a location's chain of bases ends in, if any, and the path from there.
    fn resolve(&self, location: &ArtifactLocation) -> Option<(String, String)> {
        let as_path = |location: &ArtifactLocation| {
            uri_path(location.uri.as_deref().unwrap_or_default().trim()).map(String::from)
        };
        let base_of = |location: &ArtifactLocation| self.bases.get(location.uri_base_id.as_ref()?);
        let mut path = as_path(location)?;
        if is_absolute(&path) {
            return Some((String::new(), path));
        }
        for base in std::iter::successors(base_of(location), |base| base_of(base)).take(MAX_CHAIN) {
            let Some(mut folder) = as_path(base).filter(|folder| !folder.is_empty()) else { break };
            if !folder.ends_with('/') {
                folder.push('/');
            }
            if is_absolute(&folder) {
                return Some((folder, path));
            }
            path.insert_str(0, &folder);
        }
        Some((String::new(), path))
    }
}

fn is_absolute(path: &str) -> bool {
    matches!(path.as_bytes(), [b'/', ..] | [_, b':', b'/', ..])
}
