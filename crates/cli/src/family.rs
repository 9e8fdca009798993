//! Which Scan started which.

use std::collections::{HashMap, HashSet};

use scanmill_api::Scan;
use scanmill_findings::export::ScanNode;
use scanmill_plan::owner::parent_scan;

/// A Scan and its cascade.
#[derive(Debug)]
pub struct Family<'a> {
    pub scan: &'a Scan,
    pub children: Vec<Family<'a>>,
}

impl<'a> Family<'a> {
    /// One family for each Scan whose parent is not among `scans`.
    pub fn all(scans: impl IntoIterator<Item = &'a Scan> + Clone) -> Vec<Self> {
        let known: HashSet<_> = scans.clone().into_iter().map(Scan::uid_str).collect();
        let mut children = HashMap::<_, Vec<_>>::new();
        for scan in scans {
            children.entry(parent_scan(scan).filter(|uid| known.contains(uid))).or_default().push(scan);
        }
        Self::under(None, &mut children)
    }

    fn under(parent: Option<&'a str>, children: &mut HashMap<Option<&'a str>, Vec<&'a Scan>>) -> Vec<Self> {
        let mut scans = children.remove(&parent).unwrap_or_default();
        scans.sort_by_key(|scan| (scan.namespace_name(), scan.name()));
        scans
            .into_iter()
            .map(|scan| Self { scan, children: Self::under(Some(scan.uid_str()), children) })
            .collect()
    }

    pub fn node(&self) -> ScanNode {
        ScanNode {
            namespace: self.scan.namespace_name().into(),
            name: self.scan.name().into(),
            scan_type: self.scan.spec.scan_type.clone(),
            state: format!("{:?}", self.scan.state()),
            children: self.children.iter().map(Self::node).collect(),
        }
    }
}

/// Those of `candidates` that descend from a Scan with one of these UIDs, each after its parent.
pub fn descendants<'a>(roots: impl IntoIterator<Item = &'a str>, candidates: Vec<Scan>) -> Vec<Scan> {
    let mut children = HashMap::<String, Vec<_>>::new();
    for scan in candidates {
        children.entry(parent_scan(&scan).unwrap_or_default().into()).or_default().push(scan);
    }
    let mut found: Vec<_> = roots.into_iter().filter_map(|uid| children.remove(uid)).flatten().collect();
    let mut next = 0;
    while let Some(scan) = found.get(next) {
        found.extend(children.remove(scan.uid_str()).unwrap_or_default());
        next += 1;
    }
    found
}
