//! The sidecar's exit codes. It ends with them, and `plan` reads them in a pod's status.

/// How the sidecar ended. Running pods outlive an upgrade of the operator, so a code never changes its meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum SidecarExit {
    Uploaded = 0,
    /// The code that clap ends with, too.
    Usage = 2,
    NoResultFile = 3,
    UploadFailed = 4,
    ScannerFailed = 5,
    ScannerUnknown = 6,
}

impl SidecarExit {
    pub const ALL: [Self; 6] = [
        Self::Uploaded,
        Self::Usage,
        Self::NoResultFile,
        Self::UploadFailed,
        Self::ScannerFailed,
        Self::ScannerUnknown,
    ];

    /// The code as a container's status has it.
    pub const fn code(self) -> i32 {
        self as i32
    }

    pub const fn meaning(self) -> &'static str {
        match self {
            Self::Uploaded => "Uploaded",
            Self::Usage => "Bad arguments or environment",
            Self::NoResultFile => "No result file",
            Self::UploadFailed => "The upload failed",
            Self::ScannerFailed => "The scanner did not succeed, so nothing was uploaded",
            Self::ScannerUnknown => "Could not learn how the scanner ended",
        }
    }
}

impl From<SidecarExit> for std::process::ExitCode {
    fn from(exit: SidecarExit) -> Self {
        Self::from(exit as u8)
    }
}
