//! Real clusters and stores for tests. It links none of the product, and drives the binaries from
//! outside. Every server listens on loopback or in a private network, and ends with the test process.

mod binary;
mod cluster;
mod command;
mod control_plane;
mod defectdojo;
mod garage;
mod minio;
mod net;
mod netns;
pub mod nuisance;
mod opensearch;
mod operator;
mod pki;
mod pods;
mod process;
pub mod proxy;
mod registry;
mod server;
mod session;
mod store;
pub mod tools;
mod wait;
mod webhook;

pub use binary::{binary, profile, static_binary, workspace_path};
pub use cluster::{Cluster, random_name};
pub use control_plane::{ControlPlane, ControlPlaneOptions};
pub use defectdojo::{MockDefectDojo, Upload};
pub use garage::Garage;
pub use minio::Minio;
pub use net::{free_address, get, http_client};
pub use nix::sys::signal::Signal;
pub use opensearch::OpenSearch;
pub use operator::{Operator, OperatorCommand, sum_of};
pub use pods::{Image, PodCluster, skip};
pub use process::Process;
pub use proxy::Proxy;
pub use registry::Registry;
pub use scanmill_release::Program;
pub use server::Server;
pub use session::scratch_dir;
pub use store::Store;
pub use wait::{PATIENCE, eventually, eventually_within};
pub use webhook::Webhook;
