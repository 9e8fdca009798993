//! Targets that are not scanned.

/// Why a target is not scanned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    Pending,
    ScanFailed,
    RequestFailed,
    NoScanType,
    NoDigest,
    PullSecretOutOfReach,
    WildcardHost,
    ConditionFailed,
    TemplateFailed,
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
