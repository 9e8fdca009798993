//! What a ScanType asks of its runners.

use jiff::SignedDuration;
use scanmill_api::ScanTypeSpec;

use crate::job::edition;

const IDLE_TIMEOUT: SignedDuration = SignedDuration::from_mins(1);
const SCANS_PER_POD: i32 = 1000;

/// The default ones are those of a ScanType that is gone or has no runners.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Terms {
    pub edition: String,
    pub max: usize,
    pub idle_timeout: SignedDuration,
    pub scans_per_pod: u32,
}

impl Terms {
    pub fn of(scan_type: &ScanTypeSpec) -> Self {
        let Some(runners) = &scan_type.runners else { return Self::default() };
        // The CRD refuses values that these defaults would replace.
        Self {
            edition: edition(scan_type),
            max: usize::try_from(runners.max).unwrap_or_default().max(1),
            idle_timeout: runners
                .idle_timeout
                .as_ref()
                .and_then(|it| it.parse().ok())
                .unwrap_or(IDLE_TIMEOUT),
            scans_per_pod: runners.scans_per_pod.unwrap_or(SCANS_PER_POD).max(1).unsigned_abs(),
        }
    }
}
