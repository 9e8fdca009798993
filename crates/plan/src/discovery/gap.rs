//! Targets that are not scanned.

/// Why a target is not scanned. Of several reasons, the last one here counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    Pending,
    Stale,
    NotReached,
    ScanFailed,
    Suspended,
    RequestFailed,
    NoScanType,
    NoDigest,
    PullSecretOutOfReach,
    WildcardHost,
    ConditionFailed,
    TemplateFailed,
    OptedOut,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gap {
    pub reason: Reason,
    pub detail: String,
}

impl Gap {
    pub(super) fn new(reason: Reason, detail: impl std::fmt::Display) -> Self {
        Self { reason, detail: detail.to_string() }
    }
}
