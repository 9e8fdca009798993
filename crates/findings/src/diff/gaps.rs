//! Whether a finding that is gone was fixed, or only not looked for.

use std::collections::{HashMap, HashSet};

use crate::cell::Cells;
use crate::gap::Gap;
use crate::{Facts, Finding};

/// All the gaps of one run.
#[derive(Debug, Default)]
pub(super) struct Gaps {
    is_unbounded: bool,
    /// The ports of each host. `None` stands for all of them.
    hosts: HashMap<String, HashSet<Option<u64>>>,
    files: HashSet<String>,
    resources: HashSet<String>,
    /// The hosts that the run has findings on.
    reached: HashSet<String>,
    has_missed_a_host: bool,
}

impl Gaps {
    /// Takes each finding of the run.
    pub fn note(&mut self, finding: &Finding) {
        if finding.is_gap() {
            self.add(Gap::of(finding));
        } else if let Some(host) = finding.facts().host {
            self.reached.insert(host.to_lowercase());
        }
    }

    pub fn add(&mut self, gap: Gap) {
        match gap {
            Gap { host: Some(host), port, .. } => {
                self.hosts.entry(host.to_lowercase()).or_default().insert(port);
                self.has_missed_a_host |= port.is_none();
            }
            Gap { file: Some(file), .. } => drop(self.files.insert(file)),
            Gap { resource: Some(resource), .. } => drop(self.resources.insert(resource)),
            _ => self.is_unbounded = true,
        }
    }

    /// Whether the run may have missed this finding.
    pub fn hide(&self, finding: &Finding) -> bool {
        if self.is_unbounded || (self.hosts.is_empty() && self.files.is_empty() && self.resources.is_empty())
        {
            return self.is_unbounded;
        }
        let Facts { host, port, file, resource, .. } = finding.facts();
        let addresses = Cells::attribute(finding, "ip_addresses").texts();
        let is_missed = |ports: &HashSet<_>| port.is_none() || ports.contains(&port) || ports.contains(&None);
        let mut names = host.as_deref().into_iter().chain(addresses.iter().map(String::as_str));
        // A name that was mistyped may have stood for any host that the run did not come across.
        let is_unseen = host.as_ref().is_some_and(|host| !self.reached.contains(&host.to_lowercase()));
        (is_unseen && self.has_missed_a_host)
            || names.any(|name| self.hosts.get(&name.to_lowercase()).is_some_and(is_missed))
            || file.is_some_and(|file| self.files.contains(&*file))
            || resource.is_some_and(|resource| self.resources.contains(&*resource))
    }
}
