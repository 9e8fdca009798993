//! How the container's limits are divided among slow work.
//!
//! A sixth of the memory is left for the caches, and a tenth of the spool for the file system.

use scanmill_steps::MAX_FINDINGS_BYTES;

const MIB: u64 = 1 << 20;
/// A parser's buffers or a hook's compiled rules, for one thread of each kind.
const THREAD_BYTES: u64 = 64 * MIB;
/// A report, its findings and their upload each stay in memory up to 1 MiB.
const TRANSFER_BYTES: u64 = 3 * MIB;
const CALL_OUT_BYTES: u64 = MIB;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BudgetSizes {
    /// For large files, and as many again for small ones.
    pub threads: u64,
    /// Scans that read or write their files at once.
    pub transfers: u64,
    /// Bytes for the copies of Scans with a large spec.
    pub large_specs: u64,
    /// Bytes for follow-up Scans that are yet to be created.
    pub follow_ups: u64,
    /// Call-outs under way, to all receivers.
    pub call_outs: u64,
    /// Bytes of spool for parsing and hooks. Call-outs and the records of series each have half as many again,
    /// so that a receiver which hangs stops no parsing.
    pub spool: u64,
}

impl BudgetSizes {
    pub fn within(memory: u64, spool: u64, cores: u64) -> Self {
        Self {
            // With three, one is free for another namespace however busy the first keeps the rest.
            threads: (memory / 5 / THREAD_BYTES).min(cores + 1).clamp(3, 9),
            transfers: (memory / 5 / TRANSFER_BYTES).clamp(3, 256),
            large_specs: memory / 8,
            follow_ups: memory / 16 * 3,
            call_outs: (memory / 8 / CALL_OUT_BYTES).clamp(3, 1024),
            spool: spool / 20 * 9,
        }
    }

    /// One step holds its input and its output, and leaves an eighth of the spool to small files.
    pub fn largest_file(self) -> u64 {
        (self.spool / 16 * 7).min(MAX_FINDINGS_BYTES - 1)
    }

    /// A join holds the old record and the new.
    pub fn largest_record(self) -> u64 {
        (self.spool / 4).min(MAX_FINDINGS_BYTES)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_budgets_together_fit_the_limits() {
        for (memory, spool) in [(1024 * MIB, 2048 * MIB), (8192 * MIB, 100 * MIB)] {
            let sizes = BudgetSizes::within(memory, spool, 64);
            let counted = sizes.threads * THREAD_BYTES + sizes.transfers * TRANSFER_BYTES;
            assert!(
                counted + sizes.large_specs + sizes.follow_ups + sizes.call_outs * CALL_OUT_BYTES
                    <= memory / 6 * 5
            );
            assert!(2 * sizes.spool < spool && 2 * sizes.largest_file() < sizes.spool);
        }
    }
}
