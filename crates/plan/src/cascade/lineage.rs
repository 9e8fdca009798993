//! A cascade as a whole: which follow-ups it has, whichever of its Scans started them.

use std::collections::HashMap;

use kube::ResourceExt;
use scanmill_api::{Scan, labels};

use super::Child;
use crate::owner::parent_scan;

/// The most follow-up Scans that one cascade has, at all its depths together.
pub const MAX_FOLLOW_UPS: usize = 10_000;

/// The Scan that began the cascade that `scan` is in, as `NAME/UID`.
pub fn root_of(scan: &Scan) -> String {
    let noted = scan.annotations().get(labels::CASCADE_ROOT).filter(|_| parent_scan(scan).is_some());
    noted.cloned().unwrap_or_else(|| format!("{}/{}", scan.name(), scan.uid_str()))
}

/// By namespace and root: the name of each follow-up, and whether it has been made.
#[derive(Debug, Default)]
pub struct Lineages(HashMap<(String, String), HashMap<Box<str>, bool>>);

impl Lineages {
    /// Keeps those of a parent's `children` that are still to be made. The result tells of any beyond the total.
    pub fn admit(&mut self, parent: &Scan, children: &mut Vec<Child>) -> Option<String> {
        let (known, mut beyond) = (self.of(parent), 0);
        children.retain(|child| {
            if known.len() >= MAX_FOLLOW_UPS && !known.contains_key(&*child.name) {
                beyond += 1;
                return false;
            }
            !*known.entry(child.name.as_str().into()).or_default()
        });
        (beyond > 0).then(|| {
            format!("a cascade has at most {MAX_FOLLOW_UPS} follow-up Scans, so {beyond} did not start")
        })
    }

    /// Notes follow-ups in the cascade of `member` that exist or once did.
    pub fn made<'a>(&mut self, member: &Scan, names: impl IntoIterator<Item = &'a str>) {
        self.of(member).extend(names.into_iter().map(|name| (name.into(), true)));
    }

    pub fn forget(&mut self, member: &Scan) {
        self.0.remove(&key(member));
    }

    fn of(&mut self, member: &Scan) -> &mut HashMap<Box<str>, bool> {
        self.0.entry(key(member)).or_default()
    }
}

fn key(member: &Scan) -> (String, String) {
    (member.namespace_name().into(), root_of(member))
}
