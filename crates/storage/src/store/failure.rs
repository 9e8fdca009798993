//! The store's refusals, worded as S3 error documents so that one client reads both.

use std::io;

use axum::response::{IntoResponse, Response};
use http::{StatusCode, header};
use scanmill_transfer::ERROR_CODE_HEADER;

#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error("files are under /files/")]
    UnknownPath,
    #[error("the key is not a valid relative path")]
    BadKey,
    #[error(
        "the signature does not fit this method and key; SCANMILL_STORE_KEY may differ from the signer's"
    )]
    BadSignature,
    #[error("the URL has expired")]
    Expired,
    #[error("only GET, HEAD, PUT and DELETE are served")]
    BadMethod,
    #[error("there is no such file")]
    Absent,
    #[error("the key is a folder of other files, or lies inside a file")]
    Conflict,
    #[error("the file is larger than SCANMILL_STORE_MAX_FILE_SIZE, which is {0} bytes")]
    TooLarge(u64),
    #[error("the upload stopped sending")]
    Stalled,
    #[error("the upload ended early")]
    Incomplete,
    #[error("the file is not the version that the upload was to replace")]
    Changed,
    #[error("namespace {0} has used up its share of the store's volume; delete some of its Scans")]
    OverShare(String),
    #[error("the store's volume is full")]
    Full,
    #[error("the store's volume failed: {0}")]
    Volume(io::Error),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        use io::ErrorKind::{AlreadyExists, IsADirectory, NotADirectory, QuotaExceeded, StorageFull};
        match error.kind() {
            StorageFull | QuotaExceeded => Self::Full,
            AlreadyExists | IsADirectory | NotADirectory => Self::Conflict,
            _ => Self::Volume(error),
        }
    }
}

impl Failure {
    /// The status, and S3's name for the error.
    pub fn kind(&self) -> (StatusCode, &'static str) {
        match self {
            Self::UnknownPath => (StatusCode::NOT_FOUND, "NoSuchBucket"),
            Self::BadKey => (StatusCode::BAD_REQUEST, "InvalidURI"),
            Self::BadSignature => (StatusCode::FORBIDDEN, "SignatureDoesNotMatch"),
            Self::Expired => (StatusCode::FORBIDDEN, "AccessDenied"),
            Self::BadMethod => (StatusCode::METHOD_NOT_ALLOWED, "MethodNotAllowed"),
            Self::Absent => (StatusCode::NOT_FOUND, "NoSuchKey"),
            Self::Conflict => (StatusCode::CONFLICT, "KeyConflict"),
            Self::TooLarge(_) => (StatusCode::PAYLOAD_TOO_LARGE, "EntityTooLarge"),
            Self::Stalled => (StatusCode::REQUEST_TIMEOUT, "RequestTimeout"),
            Self::Incomplete => (StatusCode::BAD_REQUEST, "IncompleteBody"),
            Self::Changed => (StatusCode::PRECONDITION_FAILED, "PreconditionFailed"),
            Self::OverShare(_) => (StatusCode::INSUFFICIENT_STORAGE, "QuotaExceeded"),
            Self::Full => (StatusCode::INSUFFICIENT_STORAGE, "StorageFull"),
            Self::Volume(_) => (StatusCode::INTERNAL_SERVER_ERROR, "InternalError"),
        }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let (status, code) = self.kind();
        let headers = [(header::CONTENT_TYPE.as_str(), "application/xml"), (ERROR_CODE_HEADER, code)];
        (status, headers, format!("<Error><Code>{code}</Code><Message>{self}</Message></Error>\n"))
            .into_response()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg(target_os = "linux")]
    fn a_full_disk_is_reported_as_such() {
        let response = Failure::from(std::fs::write("/dev/full", "x").unwrap_err()).into_response();
        assert_eq!(response.status(), StatusCode::INSUFFICIENT_STORAGE);
        assert_eq!(response.headers()[ERROR_CODE_HEADER], "StorageFull");
    }
}
