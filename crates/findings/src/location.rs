//! The file that a finding's `location` names.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;

use crate::cell::{Cells, part};

/// Splits `FILE:FIRST-LAST`.
pub(crate) fn semgrep_place(location: &str) -> (&str, Option<(u64, u64)>) {
    let split = location.rsplit_once(':').and_then(|(file, lines)| {
        let (first, last) = lines.split_once('-')?;
        Some((file, Some((first.parse().ok()?, last.parse().ok()?))))
    });
    split.unwrap_or((location, None))
}

/// The path that a relative or `file:` URI stands for. `None` for any other URL.
pub(crate) fn uri_path(uri: &str) -> Option<Cow<'_, str>> {
    let path = match uri.strip_prefix("file:") {
        // A host, if there is one, is of no use. Some tools write a slash too many after it.
        Some(rest) => {
            let path = rest.strip_prefix("//").and_then(|rest| rest.find('/').map(|slash| &rest[slash..]));
            let path = path.unwrap_or(rest);
            if matches!(path.as_bytes(), [b'/', b'/', ..] | [b'/', _, b':', ..]) { &path[1..] } else { path }
        }
        None if uri.contains("://") => return None,
        None => uri.trim_start_matches("./"),
    };
    Some(percent_decode_str(path).decode_utf8_lossy())
}

/// A SARIF result's location without its line.
pub(crate) fn sarif_file(finding: &impl Cells) -> Option<Cow<'_, str>> {
    let has_line = finding.attribute("start_line").exists();
    part(finding.field("location").text()?, |location| {
        Some(location.rsplit_once(':').filter(|_| has_line).map_or(location, |(file, _)| file))
    })
}
