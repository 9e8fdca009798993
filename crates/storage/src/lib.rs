//! Where raw results and findings live.
//!
//! Storage is a URL signer. [`Storage`] signs URLs for an S3 bucket or for the volume [`store`], and
//! [`scanmill_transfer`] moves files through them, whichever store is behind.

mod key;
mod s3;
mod settings;
mod storage;
pub mod store;
mod template;

pub use key::{Key, KeyError};
pub use s3::BRIEF_URL_LIFETIME;
pub use settings::{Settings, SettingsError};
pub use storage::{MAX_URL_LIFETIME, Storage};
pub use template::{KeyTemplate, ScanFields, TemplateError};
