//! How much a YAML text may grow into.
//!
//! The library's own limits refuse ordinary files far below the size that a manifest may have. Only
//! aliases make a text grow, so one limit on all that it yields takes their place.

use std::cell::Cell;
use std::rc::Rc;

use serde_saphyr::Options;

/// What aliases may add to the most that a text of its length could hold without them.
const SPARE_NODES: usize = 250_000;
const SPARE_BYTES: usize = 64 << 20;

/// What is left for the rest of a text's documents. They share it, so that many small bombs are one large one.
pub struct Allowance(Rc<Cell<Left>>);

#[derive(Clone, Copy)]
struct Left {
    nodes: usize,
    bytes: usize,
}

impl Allowance {
    pub fn for_text(text: &str) -> Self {
        Self(Rc::new(Cell::new(Left { nodes: text.len() + SPARE_NODES, bytes: text.len() + SPARE_BYTES })))
    }

    /// Options that read within what is left, and deduct what they read. Nesting keeps its limit, which
    /// protects the stack.
    pub fn limit(&self, mut options: Options) -> Options {
        let left = self.0.clone();
        let Left { nodes, bytes } = left.get();
        options.budget = serde_saphyr::budget! {
            max_nodes: nodes,
            max_total_scalar_bytes: bytes,
            // A list or a map is two events.
            max_recorded_anchor_events: 2 * nodes,
            max_recorded_anchor_bytes: bytes,
            max_documents: usize::MAX,
            max_events: usize::MAX,
            max_anchors: usize::MAX,
            max_aliases: usize::MAX,
            max_merge_keys: usize::MAX,
            max_buffered_comment_events: usize::MAX,
            max_total_comment_bytes: usize::MAX,
            enforce_alias_anchor_ratio: false,
        };
        options.alias_limits = serde_saphyr::alias_limits! { max_total_replayed_events: usize::MAX };
        options.with_budget_report(move |used| {
            left.set(Left {
                nodes: nodes.saturating_sub(used.nodes),
                bytes: bytes.saturating_sub(used.total_scalar_bytes),
            });
        })
    }
}
