//! Why a list of findings may not be whole, in sentences that the formats share.

use super::{Options, ScanNode};
use crate::Summary;

/// One for the Scans that are not done, and one for those whose findings could not be had.
pub(super) fn of_scans(options: &Options) -> Vec<String> {
    let not_done = match count_not_done(&options.scans) {
        0 => None,
        1 => Some("1 Scan failed or has not finished.".to_owned()),
        count => Some(format!("{count} Scans failed or have not finished.")),
    };
    let missing = match options.missing {
        0 => None,
        1 => Some("The findings of 1 Scan could not be read.".to_owned()),
        count => Some(format!("The findings of {count} Scans could not be read.")),
    };
    not_done.into_iter().chain(missing).collect()
}

/// Those of the Scans, led by one for the gaps among the findings that were written.
pub(super) fn all(options: &Options, written: &Summary) -> Vec<String> {
    written.incomplete().into_iter().chain(of_scans(options)).collect()
}

fn count_not_done(scans: &[ScanNode]) -> usize {
    scans.iter().map(|scan| usize::from(scan.state != "Done") + count_not_done(&scan.children)).sum()
}
