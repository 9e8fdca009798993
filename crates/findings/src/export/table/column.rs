//! The table's columns, and how each one's text is cut.

use std::borrow::Cow;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// How much of a fingerprint is shown.
pub(super) const ID_LENGTH: usize = 10;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Column {
    Change,
    Severity,
    Id,
    Age,
    Rule,
    Finding,
    Package,
    Where,
    Fix,
    Namespace,
    Target,
    Scan,
}

impl Column {
    pub const ALL: [Self; 12] = [
        Self::Change,
        Self::Severity,
        Self::Id,
        Self::Age,
        Self::Rule,
        Self::Finding,
        Self::Package,
        Self::Where,
        Self::Fix,
        Self::Namespace,
        Self::Target,
        Self::Scan,
    ];

    pub fn heading(self) -> &'static str {
        match self {
            Self::Change => "CHANGE",
            Self::Severity => "SEVERITY",
            Self::Id => "ID",
            Self::Age => "AGE",
            Self::Target => "TARGET",
            Self::Rule => "RULE",
            Self::Finding => "FINDING",
            Self::Package => "PACKAGE",
            Self::Where => "WHERE",
            Self::Fix => "FIX",
            Self::Namespace => "NAMESPACE",
            Self::Scan => "SCAN",
        }
    }

    /// With less room than this, a cell that is cut says too little.
    pub fn readable_width(self) -> usize {
        match self {
            Self::Change => "unchanged".len(),
            Self::Severity => "INFORMATIONAL".len(),
            Self::Rule => "GHSA-xxxx-xxxx-xxxx".len(),
            Self::Id => ID_LENGTH,
            Self::Age => "1000d".len(),
            Self::Finding | Self::Target => 26,
            Self::Where => 30,
            Self::Package | Self::Fix => 19,
            Self::Namespace | Self::Scan => 12,
        }
    }

    /// `text` in at most `width` terminal columns, with an ellipsis for what is left out.
    pub fn clip(self, text: &str, width: usize) -> Cow<'_, str> {
        if text.width() <= width {
            return text.into();
        }
        let room = width.saturating_sub(1);
        // A long rule id ends in its name, a package in its version, a place in its line or port, and the
        // Scans of a cascade differ at the end.
        let room_at_end = match self {
            Self::Rule => room,
            Self::Package | Self::Where | Self::Target | Self::Scan => room * 2 / 3,
            _ => 0,
        };
        let start = &text[..bytes_that_fit(text.chars(), room - room_at_end)];
        let end = &text[text.len() - bytes_that_fit(text.chars().rev(), room_at_end)..];
        format!("{start}…{end}").into()
    }
}

fn bytes_that_fit(characters: impl Iterator<Item = char>, width: usize) -> usize {
    let mut used = 0;
    let fitting = characters.take_while(|&character| {
        // The emoji selector has no width itself, but widens what it follows.
        used += if character == '\u{fe0f}' { 1 } else { character.width().unwrap_or_default() };
        used <= width
    });
    fitting.map(char::len_utf8).sum()
}
