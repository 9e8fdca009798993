//! What runs in process: parsing a report, and the built-in hooks, each configured like the secureCodeBox
//! image that it stands in for.
//!
//! A [`Transform`] rewrites findings. A [`Callout`] tells another system about a Scan. Neither touches
//! Kubernetes or the object store, so the operator, a Job and `scanmill run` all run the same code. A
//! [`Meter`] keeps each within its [`Allowance`].

mod callout;
mod error;
mod meter;
mod rules;
pub mod series;
mod settings;
pub mod stage;
pub mod stock;
mod support;
mod transform;

pub use callout::{Callout, Delivery, Host, Letter, Patience};
pub use error::{ChannelFailure, DeliveryError, SetupError};
pub use meter::{Allowance, MAX_FINDINGS_BYTES, Meter};
pub use settings::Settings;
pub use support::{config_files, supports};
pub use transform::{Rewritten, Transform};
