//! Moves files over HTTP, and tries again when that can help.
//!
//! Every transfer goes through a [`SignedUrl`] and one [`Client`], so the operator, the sidecar, parser and
//! hook Jobs and the command line share one path. It holds no credentials and signs nothing.

mod backoff;
mod body;
mod client;
mod digest;
mod error;
mod secret;
mod spool;

pub use backoff::{Backoff, Retry};
pub use body::Body;
pub use client::{ByteStream, Client, Outcome, Stored, http_client, http_client_for, is_loopback};
pub use digest::Digester;
pub use error::{ERROR_CODE_HEADER, Error, Refusal, element, root_cause};
pub use http::Method;
pub use secret::{Secret, SignedUrl};
pub use spool::Spool;
