//! What a cascade left undone, folded into a list short enough for Events.

use std::collections::BTreeMap;

/// The most problems that one cascade reports.
pub const MAX_PROBLEMS: usize = 32;
/// The API server refuses an Event with a longer note.
const MAX_MESSAGE_BYTES: usize = 1024;

/// Why children were not started, the gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    /// The parent's selector or scope limiter cannot be used, so no rule ran.
    InvalidCascade,
    TooManyChildren,
    InvalidRule,
    UnsafeValue,
    ExpressionFailed,
    OutOfScope,
}

impl Reason {
    /// The reason of the Event.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::InvalidCascade => "InvalidCascade",
            Self::TooManyChildren => "TooManyChildren",
            Self::InvalidRule => "InvalidCascadingRule",
            Self::UnsafeValue => "ChildRefused",
            Self::ExpressionFailed => "ExpressionFailed",
            Self::OutOfScope => "OutOfScope",
        }
    }

    /// Whether the cascade as a whole fell short, so that its hook fails once the children exist.
    pub fn fails_the_hook(self) -> bool {
        matches!(self, Self::InvalidCascade | Self::TooManyChildren)
    }
}

/// One rule's refusals for one reason. The message quotes no finding, since findings can hold secrets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub reason: Reason,
    pub message: String,
}

/// The first message and the count, for each reason and rule.
#[derive(Default)]
pub(super) struct Problems(BTreeMap<(Reason, String), (String, usize)>);

impl Problems {
    pub fn add(&mut self, reason: Reason, rule: &str, message: impl FnOnce() -> String) {
        self.0.entry((reason, rule.to_owned())).or_insert_with(|| (message(), 0)).1 += 1;
    }

    pub fn finish(self) -> Vec<Problem> {
        let unlisted = self.0.len().saturating_sub(MAX_PROBLEMS);
        let problems =
            self.0.into_iter().zip(1..=MAX_PROBLEMS).map(|(((reason, rule), (first, count)), place)| {
                let subject = if rule.is_empty() { rule } else { format!("CascadingRule {rule}: ") };
                let repeats =
                    if count > 1 { format!(" (and {} more findings)", count - 1) } else { String::new() };
                let is_cut = place == MAX_PROBLEMS && unlisted > 0;
                let rest =
                    if is_cut { format!("; {unlisted} more problems are not listed") } else { String::new() };
                let room = MAX_MESSAGE_BYTES.saturating_sub(subject.len() + repeats.len() + rest.len());
                let first = &first[..first.floor_char_boundary(room)];
                Problem { reason, message: format!("{subject}{first}{repeats}{rest}") }
            });
        problems.collect()
    }
}
