//! Values that grant access, in types that cannot be logged by accident.

use std::{fmt, str::FromStr};

use url::Url;

use crate::Error;

/// A password or signing key.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    /// The value, without the line break that a Secret made from a file usually ends with.
    pub fn expose(&self) -> &str {
        self.0.trim()
    }
}

impl<T: Into<String>> From<T> for Secret {
    fn from(value: T) -> Self {
        Self(value.into())
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<redacted>")
    }
}

/// A URL that lets its holder do one thing to one file. It prints as its origin only.
#[derive(Clone, PartialEq, Eq)]
pub struct SignedUrl(pub(crate) Url);

impl SignedUrl {
    /// The whole URL, for a Job's arguments or a download link. Never for a log, an error or an Event.
    pub fn expose(&self) -> &str {
        self.0.as_str()
    }
}

impl From<Url> for SignedUrl {
    fn from(url: Url) -> Self {
        Self(url)
    }
}

impl FromStr for SignedUrl {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match Url::parse(text) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(Self(url)),
            Ok(_) => Err(Error::BadUrl("it starts with neither http:// nor https://".into())),
            Err(error) => Err(Error::BadUrl(error.to_string())),
        }
    }
}

impl fmt::Display for SignedUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/<redacted>", self.0.origin().ascii_serialization())
    }
}

impl fmt::Debug for SignedUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signed_url_prints_only_its_origin() {
        let url: SignedUrl = "https://user:pass@s3.test:9000/b/k?X-Amz-Signature=abc".parse().unwrap();
        assert_eq!(
            format!("{url} {url:?}"),
            "https://s3.test:9000/<redacted> https://s3.test:9000/<redacted>"
        );
    }

    #[test]
    fn a_bad_url_is_refused_without_being_repeated() {
        for text in ["ftp://host/?signature=abc", "host/?signature=abc"] {
            assert!(!text.parse::<SignedUrl>().unwrap_err().to_string().contains("abc"));
        }
    }
}
