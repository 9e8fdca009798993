//! What the black-box tests share: a namespace as its user sees it, an operator to serve it, and a
//! stand-in for the pods on a cluster that has no nodes.

mod chart;
mod fixtures;
mod invocation;
mod lab;
pub mod objects;
mod played;
mod receiver;
mod rig;
mod runners;
mod service;
mod tenant;
mod unchecked;

pub use chart::Release;
pub use fixtures::{AUDIENCE, NMAP_TYPE, nmap_report, scan, shipped_image};
pub use invocation::{Invocation, Printed, cli};
pub use lab::{Lab, is_job_creation, is_status_write, with_grants, with_grants_on};
pub use played::PlayedJob;
pub use receiver::Receiver;
pub use rig::{Rig, control_plane, install_crds};
pub use runners::PlayedRunners;
pub use service::Service;
pub use tenant::Tenant;
