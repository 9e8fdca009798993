//! What a noisy tenant brings, and the probes that show what it costs. Every input is one that a user could
//! give by mistake.

mod inputs;
mod probes;
mod receiver;
mod transfers;

pub use inputs::{
    UNCHECKED_VERSION, post_processing_hook, scan_near_etcd_limit, scan_with_volumes, trivy_report,
    unchecked, unchecked_version,
};
pub use probes::{
    OPERATOR_LIMIT_MIB, SPOOL_LIMIT_MIB, STORE_LIMIT_MIB, SpoolPeak, memory_mib, peak_memory_mib, spool_mib,
};
pub use receiver::Receiver;
pub use transfers::{SlowDownloads, upload_at_once};
