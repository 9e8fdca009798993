//! The built-in hooks, each configured like the secureCodeBox image that it stands in for.
//!
//! A [`Transform`] rewrites findings. A [`Callout`] tells another system about a Scan. Neither touches
//! Kubernetes or the object store, so the operator, a Job and `scanmill run` all run the same code.

mod callout;
mod error;
mod rules;
mod settings;
pub mod stage;
pub mod stock;
mod support;
mod transform;

pub use callout::{Callout, Delivery, FindingsFile, Host, Patience};
pub use error::{ChannelFailure, DeliveryError, SetupError};
pub use settings::Settings;
pub use support::{config_files, supports};
pub use transform::{Transform, Transformed};
