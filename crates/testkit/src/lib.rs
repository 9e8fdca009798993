//! Real clusters and stores for tests. It depends on no other scanmill crate and drives the binaries from
//! outside. Every server listens on loopback or in a private network, and ends with the test process.

mod cluster;
mod command;
mod control_plane;
mod minio;
mod net;
mod pki;
mod process;
mod session;
pub mod tools;
mod wait;

pub use cluster::{Cluster, random_name};
pub use control_plane::{ControlPlane, ControlPlaneOptions};
pub use minio::Minio;
pub use net::{free_address, get, http_client};
pub use nix::sys::signal::Signal;
pub use process::Process;
pub use session::scratch_dir;
pub use wait::{PATIENCE, eventually, eventually_within};
