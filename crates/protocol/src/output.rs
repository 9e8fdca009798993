//! The end of what a scanner has printed.

use serde::{Deserialize, Serialize};

const CUT_BEFORE: &str = "[At least ";
const CUT_AFTER: &str = " earlier bytes are not kept]\n";

/// The last lines of a stream, and where in it they end.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Output {
    end: u64,
    text: String,
}

impl Output {
    pub const KEPT_BYTES: usize = 32 << 10;

    /// How many bytes the stream has had.
    pub fn end(&self) -> u64 {
        self.end
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Where in the stream the text begins.
    pub fn start(&self) -> u64 {
        self.end.saturating_sub(self.text.len() as u64)
    }

    pub fn add_line(&mut self, line: &str) {
        self.text.extend([line, "\n"]);
        self.end += line.len() as u64 + 1;
        // Cutting at every line would move the whole text each time.
        if self.text.len() > 2 * Self::KEPT_BYTES {
            *self = self.since(0);
        }
    }

    /// The lines from `offset` on, as far as they fit into [`Self::KEPT_BYTES`].
    pub fn since(&self, offset: u64) -> Self {
        let wanted = usize::try_from(self.end.saturating_sub(offset)).unwrap_or(usize::MAX);
        let rest = self.last(wanted);
        let fitting = self.last(Self::KEPT_BYTES).split_once('\n').unwrap_or_default().1;
        Self { end: self.end, text: if rest.len() <= Self::KEPT_BYTES { rest } else { fitting }.into() }
    }

    /// Takes in a later part of the same stream, which may overlap this one or leave a gap.
    pub fn merge(&mut self, later: &Self) {
        let new = later.since(self.end);
        if new.text.is_empty() {
            return;
        }
        if new.start() > self.end {
            self.text.clear();
        }
        self.text += &new.text;
        self.end = new.end;
        *self = self.since(0);
    }

    /// As it is stored: plain text, whose first line says if the beginning is missing.
    pub fn to_file(&self) -> String {
        let kept = self.since(0);
        match kept.start() {
            0 => kept.text,
            missing => format!("{CUT_BEFORE}{missing}{CUT_AFTER}{}", kept.text),
        }
    }

    pub fn from_file(file: &str) -> Self {
        let cut = || {
            let (missing, text) = file.strip_prefix(CUT_BEFORE)?.split_once(CUT_AFTER)?;
            Some((missing.parse::<u64>().ok()?, text))
        };
        let (missing, text) = cut().unwrap_or((0, file));
        Self { end: missing.saturating_add(text.len() as u64), text: text.into() }
    }

    fn last(&self, bytes: usize) -> &str {
        &self.text[self.text.ceil_char_boundary(self.text.len().saturating_sub(bytes))..]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(count: usize) -> Output {
        let mut output = Output::default();
        (0..count).for_each(|number| output.add_line(&format!("línea {number}")));
        output
    }

    #[test]
    fn only_the_last_whole_lines_are_kept_and_the_file_says_so() {
        assert_eq!(lines(2).to_file(), "línea 0\nlínea 1\n");
        let (long, file) = (lines(100_000), lines(100_000).to_file());
        assert!(long.text.len() <= 2 * Output::KEPT_BYTES && file.len() < Output::KEPT_BYTES + 100);
        assert!(
            file.starts_with("[At least 1") && file.contains("kept]\nlínea ") && file.ends_with(" 99999\n")
        );
        assert_eq!(Output::from_file(&file), long.since(0));
    }

    #[test]
    fn parts_that_overlap_come_late_or_leave_a_gap_merge_into_the_streams_end() {
        let mut heard = lines(2);
        for part in [lines(4), lines(3), lines(6).since(lines(4).end)] {
            heard.merge(&part);
        }
        assert_eq!(heard, lines(6));
        heard.merge(&lines(9).since(lines(8).end));
        assert_eq!((heard.text(), heard.end), ("línea 8\n", lines(9).end));
    }
}
