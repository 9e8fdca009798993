//! Marks findings with the exceptions that are in force in their namespaces.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use scanmill_findings::Finding;
use scanmill_findings::diff::Change;
use scanmill_plan::exception::{Exception, Exceptions};

pub struct Marker {
    all: Vec<Arc<Exception>>,
    in_force: HashMap<Option<String>, Exceptions>,
}

impl Marker {
    pub fn new(all: Vec<Arc<Exception>>) -> Self {
        Self { all, in_force: HashMap::new() }
    }

    /// Without a namespace, the finding is taken at its word for its own.
    pub fn mark(&mut self, namespace: Option<&str>, change: Change, finding: &mut Finding) {
        if change == Change::Fixed || self.all.is_empty() {
            return finding.set_exception(None);
        }
        let claimed = || {
            finding.get("sighting").or(finding.get("scan"))?["namespace"].as_str().filter(|it| !it.is_empty())
        };
        let choose = |namespace: &Option<String>| {
            let holding = self.all.iter().filter(|it| it.holds_in(namespace.as_deref()));
            Exceptions::in_force(&holding.cloned().collect::<Vec<_>>(), Timestamp::now())
        };
        self.in_force
            .entry(namespace.or_else(claimed).map(Into::into))
            .or_insert_with_key(choose)
            .mark(finding);
    }
}
