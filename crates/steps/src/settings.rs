//! What configures a hook: its environment and its mounted files.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use crate::SetupError;

/// A hook's `env` and mounted files, with every Secret and ConfigMap reference already resolved.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Settings {
    pub env: BTreeMap<String, String>,
    /// File contents, by the path at which the hook's container would see them.
    pub files: BTreeMap<PathBuf, String>,
    /// The labels of the Scan's namespace, which only the operator knows.
    pub namespace_labels: Option<BTreeMap<String, String>>,
}

impl Settings {
    /// A variable without the line break that `kubectl create secret --from-file` leaves at its end.
    /// A blank one counts as unset.
    pub(crate) fn optional(&self, name: &str) -> Option<&str> {
        let value = self.env.get(name)?.trim_end_matches(['\r', '\n']);
        (!value.trim().is_empty()).then_some(value)
    }

    pub(crate) fn required(&self, name: &str) -> Result<&str, SetupError> {
        self.optional(name).ok_or_else(|| SetupError::Missing(name.to_owned()))
    }

    pub(crate) fn has_any(&self, names: [&str; 2]) -> bool {
        names.iter().any(|name| self.optional(name).is_some())
    }

    pub(crate) fn switch(&self, name: &str) -> Result<Option<bool>, SetupError> {
        let switch = self.optional(name).map(|value| value.to_ascii_lowercase().parse());
        switch.transpose().map_err(|_| SetupError::invalid(name, "is neither true nor false"))
    }
}

/// Settings made of variables alone.
impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for Settings {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(env: I) -> Self {
        let env = env.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        Self { env, ..Self::default() }
    }
}

/// Shows names only: any value may be a secret.
impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settings")
            .field("env", &self.env.keys())
            .field("files", &self.files.keys())
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn debug_output_has_names_but_no_values() {
        let mut settings = Settings::from_iter([("WEBHOOK_PASSWORD", "s3cret")]);
        settings.files.insert("/config".into(), "s3cret".into());
        assert_eq!(
            format!("{settings:?}"),
            r#"Settings { env: ["WEBHOOK_PASSWORD"], files: ["/config"], .. }"#
        );
    }
}
