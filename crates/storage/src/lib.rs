//! Where raw results and findings live.
//!
//! Storage is a URL signer. [`Storage`] signs URLs for an S3 bucket or for the volume [`store`], and every
//! transfer goes through such a URL and one [`Client`]. So the operator, the sidecar, parser and hook Jobs
//! and the command line share one transfer path, whichever store is behind it.

mod body;
mod client;
mod error;
mod key;
mod s3;
mod secret;
mod settings;
mod spool;
mod storage;
pub mod store;
mod template;

pub use body::Body;
pub use client::{ByteStream, Client, Outcome, Stored, http_client, http_client_for};
pub use error::{Error, Refusal, root_cause};
pub use http::Method;
pub use key::{Key, KeyError};
pub use secret::{Secret, SignedUrl};
pub use settings::{Settings, SettingsError};
pub use spool::Spool;
pub use storage::{MAX_URL_LIFETIME, Storage};
pub use template::{KeyTemplate, ScanFields, TemplateError};
