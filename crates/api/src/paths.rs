//! Fixed places in a scanner's pod.

/// Where a scanner writes its report.
pub const RESULTS_FOLDER: &str = "/home/securecodebox/";
