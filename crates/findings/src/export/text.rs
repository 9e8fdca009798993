//! Makes text from a scanned system safe to show.

/// Whether a character acts on a display and does not appear on it: terminal controls, line and
/// paragraph separators, and the marks that reorder text (Unicode's `Bidi_Control`).
pub(super) fn is_control(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` on one line. Tabs and line breaks become spaces, and other controls are spelt out: `\u{1b}`.
pub fn printable(text: &str) -> impl Iterator<Item = char> {
    text.chars().flat_map(|character| {
        let character = if matches!(character, '\t' | '\n' | '\r') { ' ' } else { character };
        let spelt = is_control(character).then(|| character.escape_unicode());
        spelt.is_none().then_some(character).into_iter().chain(spelt.into_iter().flatten())
    })
}

/// How long ago `since` was, in its largest unit, as in `3d`.
pub fn age(since: jiff::Timestamp, now: jiff::Timestamp) -> String {
    let seconds = now.duration_since(since).as_secs().max(0);
    let units = [(86_400, 'd'), (3_600, 'h'), (60, 'm')];
    let (length, unit) = units.into_iter().find(|(length, _)| seconds >= *length).unwrap_or((1, 's'));
    format!("{}{unit}", seconds / length)
}
