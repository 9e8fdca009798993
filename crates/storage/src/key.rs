//! The name of a stored file.

use std::{fmt, str::FromStr};

/// S3's limit on a key.
const MAX_KEY_BYTES: usize = 1024;
/// A file system's limit on a name, which binds MinIO and the volume store.
const MAX_SEGMENT_BYTES: usize = 255;

/// A relative path that means the same in a URL, a bucket and a folder, and cannot leave any of them.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Key {
    path: String,
    /// The namespace whose share of the volume store the file takes.
    owner: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum KeyError {
    #[error(
        "the storage key is longer than {MAX_KEY_BYTES} bytes, or a part of it longer than {MAX_SEGMENT_BYTES}"
    )]
    TooLong,
    #[error("the storage key {0:?} has a part that is empty, \".\" or \"..\"")]
    BadSegment(String),
    #[error("the storage key {0:?} holds a control character")]
    ControlCharacter(String),
    #[error("{0} holds a slash, so it cannot be part of a storage key")]
    Slash(String),
}

impl Key {
    pub fn as_str(&self) -> &str {
        &self.path
    }

    pub fn owned_by(self, namespace: Option<&str>) -> Self {
        Self { owner: namespace.map(Into::into), ..self }
    }

    pub(crate) fn owner(&self) -> Option<&str> {
        self.owner.as_deref()
    }
}

impl FromStr for Key {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        if text.len() > MAX_KEY_BYTES || text.split('/').any(|segment| segment.len() > MAX_SEGMENT_BYTES) {
            Err(KeyError::TooLong)
        } else if text.split('/').any(|segment| matches!(segment, "" | "." | "..")) {
            Err(KeyError::BadSegment(text.into()))
        } else if text.contains(char::is_control) {
            Err(KeyError::ControlCharacter(text.into()))
        } else {
            Ok(Self { path: text.into(), owner: None })
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_cannot_leave_its_folder() {
        for text in ["", "/a", "a/", "a//b", "../a", "a/..", "a/./b", "a\0b", "a\nb"] {
            assert!(text.parse::<Key>().is_err(), "{text:?}");
        }
        assert_eq!("a/..b/c d".parse::<Key>().unwrap().as_str(), "a/..b/c d");
    }

    #[test]
    fn a_key_fits_a_bucket_and_a_file_system() {
        assert!("a".repeat(255).parse::<Key>().is_ok());
        assert_eq!("a".repeat(256).parse::<Key>(), Err(KeyError::TooLong));
        assert_eq!(["a"; 513].join("/").parse::<Key>(), Err(KeyError::TooLong));
    }
}
