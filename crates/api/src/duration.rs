//! Durations as Go writes them.

use jiff::SignedDuration;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A duration such as `90s` or `1h30m`.
// Kept as text so that a bad value is one object's problem, and is reported as it was typed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct GoDuration(pub String);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a duration: use the units h, m and s, as in 24h or 1h30m")]
pub struct InvalidDuration(String);

impl GoDuration {
    pub fn parse(&self) -> Result<SignedDuration, InvalidDuration> {
        let invalid = || InvalidDuration(self.0.clone());
        if !self.0.contains(|c: char| c.is_ascii_digit()) {
            return Err(invalid());
        }
        let parsed: kube::core::Duration = self.0.parse().map_err(|_| invalid())?;
        let length = SignedDuration::try_from(std::time::Duration::from(parsed)).map_err(|_| invalid())?;
        Ok(if parsed.is_negative() { -length } else { length })
    }
}

impl From<&str> for GoDuration {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn go_units_are_read() {
        assert_eq!(GoDuration::from("1h30m0s").parse(), Ok(SignedDuration::from_mins(90)));
        assert_eq!(GoDuration::from("-1.5s").parse(), Ok(SignedDuration::from_millis(-1500)));
    }

    #[test]
    fn days_and_bare_numbers_are_refused_with_the_value() {
        for text in ["1d", "60", "", "99999999999999999999999h"] {
            let error = GoDuration::from(text).parse().unwrap_err();
            assert!(error.to_string().starts_with(&format!("{text:?} is not a duration")));
        }
    }
}
