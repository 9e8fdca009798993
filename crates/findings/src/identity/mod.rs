//! What makes two findings the same one.
//!
//! An identity is worked out from a finding's own fields, by the [`rules`]. So it is the same for a
//! finding that a parser is writing, for one that an earlier release stored, and for one from
//! secureCodeBox's image. Those last two lack some details, so a finding also has the *vaguer* keys that
//! it would have without them. Two findings match if the key of one is any key of the other.

mod rules;
mod tool_fingerprint;
mod unknown;

use std::borrow::Cow;
use std::collections::HashMap;

use ring::digest::{SHA256, digest};
use serde::Serialize;

pub(crate) use self::tool_fingerprint::tool_fingerprint;
use crate::Finding;
use crate::cell::Cells;
use crate::origin::Origin;

/// Bytes, since a u128's alignment would make each entry of a baseline larger.
pub(crate) type Key = [u8; 16];

#[derive(Debug, Default)]
pub(crate) struct Identity {
    pub key: Key,
    pub vaguer: Vec<Key>,
    /// Any number of findings with this key are one problem, as one secret in several commits is.
    pub is_singular: bool,
}

impl Identity {
    pub fn of(finding: &Finding) -> Self {
        let Some(origin) = Origin::of(finding) else {
            return Self { key: unknown::key(finding), ..Self::default() };
        };
        let mut keys = Keys { wants_vaguer: true, ..Keys::default() };
        rules::apply(origin, finding, &mut keys);
        Self { key: keys.first.unwrap_or_default(), vaguer: keys.vaguer, is_singular: keys.is_singular }
    }
}

impl Finding {
    /// The same for the same finding in every run: the one that it was stored with, or else its identity.
    pub fn fingerprint(&self) -> Cow<'_, str> {
        self.field("fingerprint")
            .text()
            .unwrap_or_else(|| spelt(Identity::of(self).key, &mut [0; 32]).to_owned().into())
    }
}

/// Takes a finding's keys from a rule, the most exact first.
#[derive(Default)]
struct Keys {
    wants_vaguer: bool,
    /// What the first key is the hash of, unless vaguer ones followed.
    text: Vec<u8>,
    first: Option<Key>,
    vaguer: Vec<Key>,
    is_singular: bool,
}

impl Keys {
    /// `family` keeps the keys of different scanners apart.
    fn add(&mut self, family: &str, parts: impl Serialize) {
        if self.first.is_some() && !self.wants_vaguer {
            return;
        }
        self.text.clear();
        self.text.extend_from_slice(family.as_bytes());
        // Strings, numbers and JSON values always serialize.
        serde_json::to_writer(&mut self.text, &parts).ok();
        let key = hash(&self.text);
        if *self.first.get_or_insert(key) != key && !self.vaguer.contains(&key) {
            self.vaguer.push(key);
        }
    }

    /// Adds `base` with all the details that are known, and then without each, the last first.
    fn refine(&mut self, family: &str, base: impl Serialize, details: &[Option<String>]) {
        for known in (1..=details.len()).rev().filter(|known| details[known - 1].is_some()) {
            self.add(family, (&base, &details[..known]));
        }
        self.add(family, base);
    }
}

/// How many identities are remembered in order to tell repeats apart. More would not stay in cache.
const MAX_REMEMBERED: usize = 7_000;

/// Gives the findings of one report their fingerprints.
#[derive(Default)]
pub(crate) struct Fingerprints {
    keys: Keys,
    repeats: HashMap<Key, u32>,
}

impl Fingerprints {
    /// The finding's key. Scanners do report one thing twice: repeats are numbered, so that a store
    /// which is keyed by fingerprint loses neither.
    pub fn of(&mut self, finding: &impl Cells) -> Key {
        self.keys.first = None;
        rules::apply(Origin::of(finding).unwrap_or(Origin::Tool), finding, &mut self.keys);
        let key = self.keys.first.unwrap_or_default();
        if self.repeats.len() == MAX_REMEMBERED {
            self.repeats.clear();
        }
        let repeat = *self.repeats.entry(key).and_modify(|repeat| *repeat += 1).or_default();
        if repeat == 0 {
            return key;
        }
        self.keys.text.extend_from_slice(&repeat.to_be_bytes());
        hash(&self.keys.text)
    }
}

/// The first half of a SHA-256.
pub(crate) fn hash(bytes: &[u8]) -> Key {
    digest(&SHA256, bytes).as_ref().first_chunk().copied().unwrap_or_default()
}

/// A key as a fingerprint: 32 hex digits.
pub(crate) fn spelt(key: Key, buffer: &mut [u8; 32]) -> &str {
    uuid::Uuid::from_bytes(key).simple().encode_lower(buffer)
}
