//! Which findings are new, fixed or unchanged since an earlier run.
//!
//! Only the keys of the earlier run are held in memory. They are counted, so a third copy of a finding
//! that was there twice is new.

mod gaps;

use std::collections::HashMap;
use std::io::Read;

use self::gaps::Gaps;
use crate::gap::Gap;
use crate::identity::{Identity, Key};
use crate::{Error, Finding, FindingsReader};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    New,
    Fixed,
    /// It is gone from the results, but the later run did not look where it was.
    Unchecked,
    Unchanged,
}

impl Change {
    pub const ALL: [Self; 4] = [Self::New, Self::Fixed, Self::Unchecked, Self::Unchanged];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::New => "new",
            Self::Fixed => "fixed",
            Self::Unchecked => "unchecked",
            Self::Unchanged => "unchanged",
        }
    }
}

/// The findings of an earlier run that no later one has been paired with yet.
#[derive(Debug, Default)]
pub struct Baseline {
    unpaired: HashMap<Key, Copies>,
    /// For a vague key, the exact ones that it stands for.
    refined: HashMap<Key, Vec<Key>>,
    gaps: Gaps,
}

#[derive(Clone, Copy, Debug, Default)]
struct Copies {
    open: u32,
    suppressed: u32,
    /// Stays set once the open copies are paired.
    was_open: bool,
}

impl Baseline {
    /// Adds a findings file. A cascade has one for each Scan.
    pub fn read(&mut self, file: impl Read) -> Result<(), Error> {
        FindingsReader::new(file).try_for_each(|finding| finding.map(|finding| _ = self.add(&finding)))
    }

    /// Gives each finding of a later file as new or unchanged.
    pub fn compare(&mut self, later: impl Read) -> impl Iterator<Item = Result<(Change, Finding), Error>> {
        FindingsReader::new(later).map(|finding| finding.map(|finding| (self.pair(&finding), finding)))
    }

    /// Says that some of the later run's findings are missing, so that none can be called fixed.
    pub fn note_missing(&mut self) {
        self.gaps.add(Gap::unbounded());
    }

    /// Comes last, for each file that was [read](Self::read): gives what no later finding was paired with.
    pub fn gone(&mut self, earlier: impl Read) -> impl Iterator<Item = Result<(Change, Finding), Error>> {
        // Most runs fix nothing, and the file need not be read again.
        let is_paired = |copies: &Copies| copies.open == 0 && copies.suppressed == 0;
        let is_all_paired = !self.unpaired.is_empty() && self.unpaired.values().all(is_paired);
        let findings = (!is_all_paired).then(|| FindingsReader::new(earlier));
        findings.into_iter().flatten().filter_map(|finding| {
            let judge = |finding: Finding| {
                // That a gap has closed is no fix.
                let key = (!finding.is_gap()).then(|| Identity::of(&finding).key)?;
                self.take_unpaired(key, finding.is_suppressed()).then_some(())?;
                Some((if self.gaps.hide(&finding) { Change::Unchecked } else { Change::Fixed }, finding))
            };
            finding.map(judge).transpose()
        })
    }

    /// Whether a copy of an earlier finding is left. Each is given once.
    pub(crate) fn take_unpaired(&mut self, key: Key, is_suppressed: bool) -> bool {
        let Some(copies) = self.unpaired.get_mut(&key) else { return false };
        let left = if is_suppressed { &mut copies.suppressed } else { &mut copies.open };
        left.checked_sub(1).map(|fewer| *left = fewer).is_some()
    }

    pub(crate) fn add(&mut self, finding: &Finding) -> Key {
        let Identity { key, vaguer, .. } = Identity::of(finding);
        let copies = self.unpaired.entry(key).or_insert_with(|| {
            for vague in vaguer {
                self.refined.entry(vague).or_insert_with(|| Vec::with_capacity(1)).push(key);
            }
            Copies::default()
        });
        let is_open = !finding.is_suppressed();
        *(if is_open { &mut copies.open } else { &mut copies.suppressed }) += 1;
        copies.was_open |= is_open;
        key
    }

    /// Gives one later finding as new or unchanged.
    pub fn pair(&mut self, finding: &Finding) -> Change {
        if self.unpaired.is_empty() {
            return Change::New;
        }
        self.gaps.note(finding);
        if self.partner(finding).is_some() { Change::Unchanged } else { Change::New }
    }

    /// The key of the earlier finding, unless this one is new.
    pub(crate) fn partner(&mut self, finding: &Finding) -> Option<Key> {
        let (identity, is_suppressed) = (Identity::of(finding), finding.is_suppressed());
        if let Some(copies) =
            self.unpaired.get_mut(&identity.key).filter(|it| identity.is_singular && it.was_open)
        {
            (copies.open, copies.suppressed) = (0, 0);
            return Some(identity.key);
        }
        let mut take = |key: &Key| Some((*key, self.unpaired.get_mut(key)?.take(is_suppressed)?));
        let paired = [identity.key].iter().chain(&identity.vaguer).find_map(&mut take).or_else(|| {
            let exact = self.refined.get_mut(&identity.key)?;
            loop {
                match take(exact.last()?) {
                    None => exact.pop(),
                    change => return change,
                };
            }
        });
        paired.filter(|(_, change)| *change == Change::Unchanged).map(|(key, _)| key)
    }
}

impl Copies {
    /// Pairs one with a later finding. That is new if it was suppressed and no longer is.
    fn take(&mut self, is_suppressed: bool) -> Option<Change> {
        if self.open > 0 && !(is_suppressed && self.suppressed > 0) {
            self.open -= 1;
            return Some(Change::Unchanged);
        }
        self.suppressed = self.suppressed.checked_sub(1)?;
        Some(if is_suppressed { Change::Unchanged } else { Change::New })
    }
}
