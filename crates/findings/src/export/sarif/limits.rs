//! What GitHub code scanning takes in one upload.

use std::borrow::Cow;
use std::io::{self, BufWriter, Write};

use flate2::Compression;
use flate2::write::GzEncoder;

/// GitHub accepts 25,000 results and as many rules in a run, but keeps only this many of the results.
pub(super) const ENTRIES_PER_RUN: u64 = 5_000;
const MAX_RUNS: usize = 20;
const MAX_GZIPPED_MB: usize = 10;
pub(super) const MAX_NAME_CHARS: usize = 255;
pub(super) const MAX_TEXT_CHARS: usize = 1024;

pub(super) fn check_runs(runs: usize) -> io::Result<()> {
    if runs > MAX_RUNS {
        return Err(exceeded(&format!("{MAX_RUNS} runs of {ENTRIES_PER_RUN} results")));
    }
    Ok(())
}

fn exceeded(limit: &str) -> io::Error {
    io::Error::other(format!(
        "the SARIF file would pass GitHub's limit of {limit}: filter the findings, or export fewer Scans at a time"
    ))
}

/// `text` in at most `most` characters, with an ellipsis for what is left out.
pub(super) fn shortened(text: &str, most: usize) -> Cow<'_, str> {
    let mut past_the_room = text.char_indices().skip(most - 1);
    match (past_the_room.next(), past_the_room.next()) {
        (Some((end, _)), Some(_)) => format!("{}…", &text[..end]).into(),
        _ => text.into(),
    }
}

/// Compresses the log as an upload would, only to learn its size.
pub(super) struct Upload(BufWriter<GzEncoder<Room>>);

/// How many more compressed bytes fit.
struct Room(usize);

/// Writes to the output and to the upload.
struct Both<'a, W>(&'a mut W, &'a mut Upload);

impl Default for Upload {
    fn default() -> Self {
        Self::with_room(MAX_GZIPPED_MB * 1_000_000)
    }
}

impl Upload {
    fn with_room(bytes: usize) -> Self {
        Self(BufWriter::new(GzEncoder::new(Room(bytes), Compression::default())))
    }

    /// `output`, with all that is written to it counted.
    pub fn to<'a>(&'a mut self, output: &'a mut impl Write) -> impl Write {
        Both(output, self)
    }

    pub fn finish(&mut self) -> io::Result<()> {
        self.0.flush()?;
        self.0.get_mut().try_finish()
    }
}

impl Write for Room {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let left = self.0.checked_sub(bytes.len());
        self.0 = left.ok_or_else(|| exceeded(&format!("{MAX_GZIPPED_MB} MB after gzip")))?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl<W: Write> Write for Both<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Self(output, Upload(compressor)) = self;
        compressor.write_all(bytes)?;
        output.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_size_that_counts_is_the_compressed_one() {
        let upload = |bytes: &[u8]| {
            let mut upload = Upload::with_room(1000);
            upload.to(&mut io::sink()).write_all(bytes)?;
            upload.finish()
        };
        let mut bytes = vec![0; 100_000];
        assert!(upload(&bytes).is_ok());
        fastrand::Rng::with_seed(1).fill(&mut bytes);
        for noise in [&bytes[..1000], &bytes] {
            assert!(upload(noise).unwrap_err().to_string().contains("limit of 10 MB after gzip"));
        }
    }
}
