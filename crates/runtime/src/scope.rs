//! The namespaces an operator acts in.

use std::{collections::BTreeSet, sync::Arc};

use globset::{Glob, GlobSet, GlobSetBuilder};

/// Named namespaces, or all but some. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Scope(Arc<Targets>);

#[derive(Debug)]
enum Targets {
    Named(BTreeSet<String>),
    AllExcept(GlobSet, Vec<String>),
}

#[derive(Debug, thiserror::Error)]
pub enum ScopeError {
    #[error("the list of namespaces is empty")]
    Empty,
    #[error("{0:?} is not a namespace name: use up to 63 lower-case letters, digits and inner hyphens")]
    Name(String),
    #[error("exclusion {0:?} can match no namespace: use lower case, and commas between patterns")]
    Unmatchable(String),
    #[error("bad namespace exclusion: {0}")]
    Glob(#[from] globset::Error),
}

impl Scope {
    pub fn all() -> Self {
        Self(Arc::new(Targets::AllExcept(GlobSet::empty(), Vec::new())))
    }

    /// Every namespace but those matching one of the comma-separated globs.
    pub fn all_except(globs: &str) -> Result<Self, ScopeError> {
        let mut excluded = GlobSetBuilder::new();
        for glob in items(globs) {
            excluded.add(Glob::new(glob)?);
            // A typo here would silently leave a namespace in scope.
            if !glob.chars().all(|c| is_name_character(c) || "*?[]!^".contains(c)) {
                return Err(ScopeError::Unmatchable(glob.to_owned()));
            }
        }
        Ok(Self(Arc::new(Targets::AllExcept(excluded.build()?, items(globs).map(str::to_owned).collect()))))
    }

    /// Exactly the comma-separated namespaces: the operator's own, a single one or several.
    pub fn only(namespaces: &str) -> Result<Self, ScopeError> {
        if let Some(bad) = items(namespaces).find(|name| !is_name(name)) {
            return Err(ScopeError::Name(bad.to_owned()));
        }
        let names: BTreeSet<_> = items(namespaces).map(str::to_owned).collect();
        if names.is_empty() {
            return Err(ScopeError::Empty);
        }
        Ok(Self(Arc::new(Targets::Named(names))))
    }

    pub fn contains(&self, namespace: &str) -> bool {
        match &*self.0 {
            Targets::Named(names) => names.contains(namespace),
            Targets::AllExcept(excluded, _) => excluded.is_empty() || !excluded.is_match(namespace),
        }
    }

    /// The namespaces to watch one by one, or `None` if the scope spans the cluster.
    pub fn namespaces(&self) -> Option<&BTreeSet<String>> {
        match &*self.0 {
            Targets::Named(names) => Some(names),
            Targets::AllExcept(..) => None,
        }
    }

    /// Matches the excluded namespaces, if there are any, for an API server to evaluate.
    pub fn exclusions_as_regex(&self) -> Option<String> {
        let Targets::AllExcept(_, globs) = &*self.0 else { return None };
        let pattern = globs.join("|").replace('?', ".").replace('*', ".*").replace("[!", "[^");
        (!globs.is_empty()).then(|| format!("^({pattern})$"))
    }
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty())
}

fn is_name(name: &str) -> bool {
    name.len() <= 63 && name.chars().all(is_name_character) && name.trim_matches('-') == name
}

fn is_name_character(c: char) -> bool {
    matches!(c, 'a'..='z' | '0'..='9' | '-')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exclusions_are_trimmed_globs_over_the_whole_name() {
        let scope = Scope::all_except(" kube-* , team-[ab],,vault\n").unwrap();
        let names = ["kube-system", "team-a", "team-c", "vault", "vault-2", "my-kube-x"];
        let kept: Vec<_> = names.into_iter().filter(|name| scope.contains(name)).collect();
        assert_eq!(kept, ["team-c", "vault-2", "my-kube-x"]);
        assert_eq!(scope.namespaces(), None);
        let regex = Scope::all_except("kube-*,t?-[!ab]").unwrap().exclusions_as_regex();
        assert_eq!(regex.unwrap(), "^(kube-.*|t.-[^ab])$");
    }

    #[test]
    fn a_bad_exclusion_is_refused_by_name() {
        for bad in ["team-[a", "Kube-*", "kube-* vault", "a;b"] {
            let error = Scope::all_except(&format!("fine,{bad}")).unwrap_err().to_string();
            assert!(error.contains(bad), "{error}");
        }
    }

    #[test]
    fn a_named_scope_holds_only_its_names() {
        let scope = Scope::only("b, a,b").unwrap();
        assert_eq!(Vec::from_iter(scope.namespaces().unwrap()), ["a", "b"]);
        assert!(scope.contains("a") && !scope.contains("scanmill-system"));
    }

    #[test]
    fn an_empty_or_misspelt_list_never_widens_to_all_namespaces() {
        assert!(matches!(Scope::only(" , "), Err(ScopeError::Empty)));
        assert!(matches!(Scope::only("team-*"), Err(ScopeError::Name(_))));
    }
}
