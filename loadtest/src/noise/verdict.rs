//! What the noise did to the quiet tenant and to the servers, and which targets that misses.

use scanmill_testkit::nuisance::{OPERATOR_LIMIT_MIB, SPOOL_LIMIT_MIB, STORE_LIMIT_MIB, peak_memory_mib};

use super::Noise;
use crate::ledger::{Book, Entry, Mark};
use crate::measures::{Measures, p99};
use crate::number::real;
use crate::scenario::{Load, Phase};

const MAX_SLOWDOWN: f64 = 5.0;

impl Noise<'_> {
    /// Adds its figures, and gives a fault for each target that is missed.
    pub fn judge(&self, book: &Book, load: &Load, measures: &mut Measures) -> Vec<String> {
        let [idle, noisy] = [Phase::Before, Phase::During].map(|phase| self.quiet_p99(book, load, phase));
        measures.add("Quiet time to Done when idle, p99 s", idle);
        measures.add("Quiet time to Done under noise, p99 s", noisy);
        let slowdown = noisy.zip(idle).map(|(noisy, idle)| noisy / idle);
        let mut faults = Vec::new();
        for (name, value, limit, unit) in [
            ("Quiet p99 under noise", slowdown, MAX_SLOWDOWN, "times idle"),
            ("Operator peak memory", peak_memory_mib(self.operator.server.id()), OPERATOR_LIMIT_MIB, "MiB"),
            ("Store peak memory", peak_memory_mib(self.store.store.id()), STORE_LIMIT_MIB, "MiB"),
            ("Operator peak spool", Some(self.spool.mib()), SPOOL_LIMIT_MIB, "MiB"),
        ] {
            measures.add(&format!("{name} (limit {limit}), {unit}"), value);
            match value {
                Some(value) if value < limit => {}
                Some(value) => faults.push(format!("{name} is {value:.1} {unit}, and the limit is {limit}")),
                None => faults.push(format!("{name} was not measured")),
            }
        }
        measures.add("Operator's requests while Scans wait, per s", self.requests_while_waiting);
        for (name, count) in [
            ("Calls to the quiet webhook", self.tenants.healthy.calls()),
            ("Calls to the hung webhook", self.tenants.hung.calls()),
            ("Calls to the stalled webhook", self.tenants.stalled.calls()),
            ("Uploads refused or cut off", self.store.failed),
        ] {
            measures.add(name, Some(real(count)));
        }
        if self.store.unanswered > 0 {
            faults.push(format!("{} uploads never ended", self.store.unanswered));
        }
        faults
    }

    /// A Scan that has not ended counts with its age, so that starving it cannot improve the figure.
    fn quiet_p99(&self, book: &Book, load: &Load, phase: Phase) -> Option<f64> {
        let is_member = |entry: &&Entry| entry.group.is_some_and(|it| load.groups[it].noise == Some(phase));
        let age =
            |entry: &Entry| Some(entry.at(Mark::Ended).unwrap_or(self.ledger.now()) - entry.at(Mark::Due)?);
        p99(book.scans().filter(is_member).filter_map(age).collect())
    }
}
