//! The labels, annotations and finalizers that other programs rely on.

/// Which stage a Job belongs to.
pub const JOB_TYPE: &str = "securecodebox.io/job-type";
/// Which hook a hook Job runs.
pub const HOOK_NAME: &str = "securecodebox.io/hook-name";
pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
/// The value of [`MANAGED_BY`] on every pod of a Scan. Users' network policies select on it.
pub const MANAGER: &str = "securecodebox";
pub const DISCOVERY_IGNORE: &str = "auto-discovery.securecodebox.io/ignore";
pub const DISCOVERY_ENABLED: &str = "auto-discovery.securecodebox.io/enabled";
pub const ISTIO_INJECT: &str = "sidecar.istio.io/inject";
/// kubectl's copy of the whole object.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Annotations with this prefix state the scope of a cascade. Only the root sets them.
pub const SCOPE_PREFIX: &str = "scope.cascading.securecodebox.io/";

/// Holds a Scan or a ScanSeries until its stored files are gone.
pub const FINALIZER: &str = "s3.storage.securecodebox.io/scan-files";
/// What older secureCodeBox releases wrote in place of [`FINALIZER`].
pub const OLD_FINALIZER: &str = "s3.storage.securecodebox.io";

/// On a Scan: what its files' keys were made of, so that an edit or a restore loses none.
pub const FILES: &str = "scanmill.dev/files";
/// On a follow-up Scan: the name and the UID of the Scan that began its cascade, as `NAME/UID`.
pub const CASCADE_ROOT: &str = "scanmill.dev/cascade-root";
/// On a scanner Job that release 0.1.0 made: the SHA-256 of the token with which its sidecar renews its URL.
pub const RENEWAL_DIGEST: &str = "scanmill.dev/renewal-digest";
/// On a runner's Job: which Scans it can take, as JSON.
pub const RUNNER: &str = "scanmill.dev/runner";
/// On a ScanType's pod template: the user and group to run as, unless the cluster assigns them.
pub const FALLBACK_USER: &str = "scanmill.dev/fallback-user";
/// On a schedule's run: the schedule's `lastScheduleTime` when the run was made, in Unix seconds, or 0.
pub const SCHEDULED_AFTER: &str = "scanmill.dev/scheduled-after";
/// On a scanner pod: tells the sidecar that the scanner succeeded though the pod lives on.
pub const SCANNER_SUCCEEDED: &str = "scanmill.dev/scanner-succeeded";

/// On a Scan: the series that it is a run of.
pub const SERIES: &str = "scanmill.dev/series";
/// On a Scan that repeats a run of a ScheduledScan: the name of that schedule.
pub const RERUN_OF_SCHEDULE: &str = "scanmill.dev/rerun-of-schedule";
/// On a follow-up Scan: its parent's ScanSeries and the fingerprint of the finding that it is for, as `NAME/FINGERPRINT`.
pub const CAUSE: &str = "scanmill.dev/cause";
/// On a Scan: asks to end it now.
pub const CANCEL: &str = "scanmill.dev/cancel";

/// On a discovery policy or an exception: who last changed it, as the admission webhook saw them.
pub const AUTHOR: &str = "scanmill.dev/author";
/// On a generated ScheduledScan. The label is its policy's name, and the annotation adds the namespace.
pub const DISCOVERY_POLICY: &str = "scanmill.dev/discovery-policy";
/// On a target, before a ScheduledScan's name: that schedule's latest finding counts.
pub const FINDINGS_PREFIX: &str = "findings.scanmill.dev/";
/// On a generated ScheduledScan: the object or the workloads that it is about, as JSON.
pub const TARGETS: &str = "scanmill.dev/targets";
/// On a generated ScheduledScan that is suspended because its target has opted out.
pub const OPTED_OUT: &str = "scanmill.dev/opted-out";
