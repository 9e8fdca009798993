//! What a process holds, from `/proc`. Each probe gives `None` once the process has ended.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use tokio::sync::watch;

/// The chart's default limits.
pub const OPERATOR_LIMIT_MIB: f64 = 1024.0;
pub const STORE_LIMIT_MIB: f64 = 256.0;
pub const SPOOL_LIMIT_MIB: f64 = 2048.0;

const SAMPLE_EVERY: Duration = Duration::from_millis(100);

pub fn memory_mib(process: u32) -> Option<f64> {
    status_mib(process, "VmRSS:")
}

/// The most resident memory since the process started.
pub fn peak_memory_mib(process: u32) -> Option<f64> {
    status_mib(process, "VmHWM:")
}

fn status_mib(process: u32, field: &str) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kib = status.lines().find_map(|line| line.strip_prefix(field))?.trim().strip_suffix(" kB")?;
    Some(kib.parse::<f64>().ok()? / 1024.0)
}

/// The size of the files that are open and have no name. One that is open twice counts once.
#[expect(clippy::cast_precision_loss, reason = "sizes stay far below 2^52")]
pub fn spool_mib(process: u32) -> Option<f64> {
    let open = fs::read_dir(format!("/proc/{process}/fd")).ok()?;
    let files = open.filter_map(|descriptor| fs::metadata(descriptor.ok()?.path()).ok());
    let deleted = files.filter(|file| file.is_file() && file.nlink() == 0);
    let sizes: HashMap<_, _> = deleted.map(|file| ((file.dev(), file.ino()), file.len())).collect();
    Some(sizes.values().sum::<u64>() as f64 / f64::from(1 << 20))
}

/// Samples [`spool_mib`] until it is dropped, since the kernel keeps no peak of it.
pub struct SpoolPeak(watch::Receiver<f64>);

impl SpoolPeak {
    pub fn watch(process: u32) -> Self {
        let (peak, reader) = watch::channel(0.0_f64);
        std::thread::spawn(move || {
            while let Some(size) = spool_mib(process).filter(|_| !peak.is_closed()) {
                peak.send_modify(|peak| *peak = peak.max(size));
                std::thread::sleep(SAMPLE_EVERY);
            }
        });
        Self(reader)
    }

    pub fn mib(&self) -> f64 {
        *self.0.borrow()
    }
}
