//! A scanner's output, line by line.

use std::io;

use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};

/// A longer line of a log is broken up.
const MAX_LINE_BYTES: u64 = 8 << 10;

/// Calls `each` with every line of a log, until the log ends.
pub async fn relay(mut log: impl AsyncBufRead + Unpin, mut each: impl FnMut(&str)) -> io::Result<()> {
    let mut line = Vec::new();
    while (&mut log).take(MAX_LINE_BYTES).read_until(b'\n', &mut line).await? > 0 {
        each(String::from_utf8_lossy(&line).trim_end());
        line.clear();
    }
    Ok(())
}
