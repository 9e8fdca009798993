//! What a run tells whoever started it.

use scanmill_api::Scan;

/// Scans run side by side, so calls about different ones may come at once. `scan` is a Scan's name.
pub trait Observer: Send + Sync {
    /// The Scan's status was written. It may say the same as before.
    fn saved(&self, scan: &Scan);
    /// Something went wrong that the status does not tell.
    fn warned(&self, scan: &str, message: &str);
    /// A line of the scanner's output is worth showing.
    fn printed(&self, scan: &str, line: &str);
    /// The scanner failed, and is about to run again.
    fn retrying(&self, scan: &str, exit_code: i32, retry: i32, limit: i32);
}
