//! Fingerprints: the same for a finding in every run, and different within a report.

use std::collections::HashMap;

use ring::digest::{SHA256, digest};
use serde::Serialize;

use crate::Error;
use crate::error::Result;

/// How many identities are remembered in order to tell repeats apart. More would not stay in cache.
const MAX_REMEMBERED: usize = 7_000;

pub(crate) struct Fingerprints {
    parser: &'static str,
    identity: Vec<u8>,
    repeats: HashMap<u128, u32>,
}

impl Fingerprints {
    pub fn new(parser: &'static str) -> Self {
        Self { parser, identity: Vec::new(), repeats: HashMap::new() }
    }

    /// Scanners do report one thing twice. Repeats are numbered, so that a store keyed by
    /// fingerprint loses neither.
    pub fn of(&mut self, identity: impl Serialize) -> Result<u128> {
        self.identity.clear();
        self.identity.extend_from_slice(self.parser.as_bytes());
        serde_json::to_writer(&mut self.identity, &identity).map_err(Error::invalid)?;
        let first = hash(&self.identity);
        if self.repeats.len() == MAX_REMEMBERED {
            self.repeats.clear();
        }
        let repeat = *self.repeats.entry(first).and_modify(|repeat| *repeat += 1).or_default();
        if repeat == 0 {
            return Ok(first);
        }
        self.identity.extend_from_slice(&repeat.to_be_bytes());
        Ok(hash(&self.identity))
    }
}

/// The first half of a SHA-256.
pub(crate) fn hash(bytes: &[u8]) -> u128 {
    digest(&SHA256, bytes).as_ref().first_chunk().map_or(0, |half| u128::from_be_bytes(*half))
}
