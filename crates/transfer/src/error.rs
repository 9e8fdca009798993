//! Why a transfer failed, and whether trying again can help. No error holds a signed URL.

use std::{fmt, io, iter, sync::Arc, time::Duration};

use http::StatusCode;

/// Where the volume store repeats an error's code, because the answer to a HEAD has no body.
pub const ERROR_CODE_HEADER: &str = "x-scanmill-error-code";

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    #[error("cannot connect to the store: {0}")]
    Unreachable(String),
    #[error("the connection to the store broke: {0}")]
    Interrupted(String),
    #[error("the store made no progress for {} s", .0.as_secs())]
    Stalled(Duration),
    #[error("the store answered {0}")]
    Refused(Refusal),
    #[error("cannot get credentials for the store: {0}")]
    Credentials(String),
    #[error("the stored file is larger than the limit of {limit} bytes")]
    OverLimit { limit: u64 },
    #[error("cannot use the local file: {0}")]
    Local(Arc<io::Error>),
    #[error("the storage URL is not valid: {0}")]
    BadUrl(String),
    #[error("cannot set up the storage client: {0}")]
    Setup(String),
}

impl Error {
    /// Whether the same request may well succeed later, with nobody changing a setting.
    pub fn is_passing(&self) -> bool {
        match self {
            Self::Unreachable(_) | Self::Interrupted(_) | Self::Stalled(_) | Self::Credentials(_) => true,
            Self::Refused(refusal) => refusal.is_passing(),
            Self::OverLimit { .. } | Self::Local(_) | Self::BadUrl(_) | Self::Setup(_) => false,
        }
    }

    /// Whether the store refused the URL itself, as it does once the URL or the credentials behind it expire.
    pub fn needs_fresh_url(&self) -> bool {
        matches!(self, Self::Refused(refusal)
            if matches!(refusal.status.as_u16(), 400 | 401 | 403)
                && !refusal.is_passing()
                && refusal.code != "EntityTooLarge")
    }

    /// AWS answers 409 to the loser of a race, and 404 if a version is named of a file that is gone.
    pub(crate) fn is_unmet_condition(&self) -> bool {
        self.is_absent()
            || matches!(self, Self::Refused(refusal)
                if refusal.status == StatusCode::PRECONDITION_FAILED || refusal.code == "ConditionalRequestConflict")
    }

    /// Only the store's own word counts: a missing bucket and a proxy's error page are 404 too.
    pub(crate) fn is_absent(&self) -> bool {
        matches!(self, Self::Refused(refusal)
            if refusal.status == StatusCode::NOT_FOUND && refusal.code == "NoSuchKey")
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Local(Arc::new(error))
    }
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        let kind = if error.is_builder() {
            Self::Setup
        } else if error.is_connect() {
            Self::Unreachable
        } else {
            Self::Interrupted
        };
        kind(root_cause(&error.without_url()))
    }
}

/// The innermost error says what happened; the layers around it only say where.
pub fn root_cause(error: &dyn std::error::Error) -> String {
    iter::successors(error.source(), |cause| cause.source())
        .last()
        .map_or_else(|| error.to_string(), ToString::to_string)
}

/// An answer other than success, with the fields of its S3 error document. Those it lacks are empty.
#[derive(Debug, Clone)]
pub struct Refusal {
    pub status: StatusCode,
    pub code: String,
    pub message: String,
    pub region: String,
}

impl Refusal {
    pub(crate) fn new(status: StatusCode, document: &str) -> Self {
        // Some stores quote the request in their message.
        let printable = |text: &str| {
            let words = text.split_whitespace().filter(|word| !word.contains(['?', '=']));
            words.collect::<Vec<_>>().join(" ").chars().filter(|c| !c.is_control()).take(200).collect()
        };
        let field = |name| element(document, name).map(printable).unwrap_or_default();
        Self { status, code: field("Code"), message: field("Message"), region: field("Region") }
    }

    fn is_passing(&self) -> bool {
        (self.status.is_server_error() && self.status != StatusCode::NOT_IMPLEMENTED)
            || matches!(self.status.as_u16(), 408 | 429)
            || matches!(self.code.as_str(), "RequestTimeout" | "IncompleteBody" | "OperationAborted")
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.status)?;
        [&self.code, &self.message]
            .into_iter()
            .filter(|text| !text.is_empty())
            .try_for_each(|text| write!(f, ": {text}"))
    }
}

/// The text of the first element `name` in one of S3's flat documents, which may be cut short.
pub fn element<'a>(document: &'a str, name: &str) -> Option<&'a str> {
    let (_, from_tag) = document.split_once(&format!("<{name}"))?;
    let (_, from_text) = from_tag.split_once('>')?;
    from_text.split('<').next().map(str::trim)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refused(status: u16, code: &str) -> Error {
        let document = format!("<Error><Code>{code}</Code></Error>");
        Error::Refused(Refusal::new(StatusCode::from_u16(status).unwrap(), &document))
    }

    #[test]
    fn refusals_are_sorted_into_passing_expired_and_absent() {
        for (status, code, expected) in [
            (503, "SlowDown", (true, false, false)),
            (507, "", (true, false, false)),
            (429, "", (true, false, false)),
            (400, "RequestTimeout", (true, false, false)),
            (400, "ExpiredToken", (false, true, false)),
            (403, "AccessDenied", (false, true, false)),
            (400, "EntityTooLarge", (false, false, false)),
            (413, "", (false, false, false)),
            (501, "NotImplemented", (false, false, false)),
            (404, "NoSuchKey", (false, false, true)),
            (404, "NoSuchBucket", (false, false, false)),
            (404, "", (false, false, false)),
        ] {
            let error = refused(status, code);
            assert_eq!((error.is_passing(), error.needs_fresh_url(), error.is_absent()), expected, "{error}");
        }
    }

    #[test]
    fn a_message_that_quotes_the_request_loses_the_quote() {
        let document = "<Error><Code>Bad</Code><Message>cannot serve\n/b/k?X-Amz-Signature=abc now</Message>";
        let refusal = Refusal::new(StatusCode::BAD_REQUEST, document);
        assert_eq!(refusal.to_string(), "400 Bad Request: Bad: cannot serve now");
    }
}
