//! Reads manifests as kubectl does: YAML or JSON, with several documents or a `List`, from files,
//! folders and standard input.
//!
//! [`read`] gives each object as it was written, and [`Document::resource`] gives it its type.

mod allowance;
mod node;
mod resource;
#[cfg(test)]
mod tests;

use std::fmt::{self, Display};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde_json::Value;
use serde_json::value::RawValue;

use self::node::Lines;

const MAX_FILE_BYTES: u64 = 64 << 20;
const EXTENSIONS: [&str; 3] = ["json", "yaml", "yml"];

/// One object of any kind.
#[derive(Clone, Debug)]
pub struct Document {
    pub file: String,
    pub line: u64,
    pub value: Value,
    lines: Lines,
}

/// What is wrong with a manifest, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{file}{}: {message}", line.map(|line| format!(":{line}")).unwrap_or_default())]
pub struct Fault {
    pub file: String,
    pub line: Option<u64>,
    pub message: String,
}

impl Fault {
    fn new(file: impl Display, line: impl Into<Option<u64>>, message: impl Display) -> Self {
        Self { file: file.to_string(), line: line.into(), message: message.to_string() }
    }
}

impl Document {
    pub fn kind(&self) -> &str {
        self.value["kind"].as_str().unwrap_or_default()
    }

    /// A fault at the line of `field`, as in `spec.env[1].name`, or of as much of it as was written.
    pub fn fault(&self, field: &str, message: impl Display) -> Fault {
        let line = self.lines.of(field).unwrap_or(self.line);
        let field = if field.is_empty() { String::new() } else { format!("{field}: ") };
        Fault::new(&self.file, line, format_args!("{self}: {field}{message}"))
    }
}

/// Its kind and name.
impl Display for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.kind())?;
        self.value["metadata"]["name"].as_str().map_or(Ok(()), |name| write!(f, " {name}"))
    }
}

/// Every object under `paths`, in order. `-` is standard input. A fault does not hide other files.
pub fn read(paths: &[PathBuf], recursive: bool) -> Vec<Result<Document, Fault>> {
    let mut found = Vec::new();
    for path in paths {
        let read = match path.to_str() {
            Some("-") => read_file("(standard input)", io::stdin().lock(), &mut found),
            _ if path.is_dir() => read_folder(path, recursive, &mut found),
            _ => File::open(path).and_then(|file| read_file(&path.to_string_lossy(), file, &mut found)),
        };
        found.extend(read.err().map(|error| Err(Fault::new(path.display(), None, error))));
    }
    found
}

type Found = Vec<Result<Document, Fault>>;

fn read_folder(folder: &Path, recursive: bool, found: &mut Found) -> io::Result<()> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let path = entry.path();
        let is_manifest =
            path.extension().is_some_and(|own| EXTENSIONS.iter().any(|it| own.eq_ignore_ascii_case(it)));
        // A link to a folder is not followed, since it could lead in a circle.
        if if entry.file_type()?.is_dir() { recursive } else { is_manifest && !path.is_dir() } {
            paths.push(path);
        }
    }
    paths.sort();
    found.extend(read(&paths, recursive));
    Ok(())
}

fn read_file(file: &str, content: impl Read, found: &mut Found) -> io::Result<()> {
    let mut bytes = Vec::new();
    if content.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other(format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20)));
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        let line = text.lines().zip(1..).find(|(text, _)| text.contains(char::REPLACEMENT_CHARACTER));
        found.push(Err(Fault::new(file, line.map(|(_, line)| line), "this is not UTF-8 text")));
    } else {
        found.extend(parse(file, &text));
    }
    Ok(())
}

fn parse(file: &str, text: &str) -> Found {
    let mut found = Vec::new();
    for (text, lines_before) in json_values(text).unwrap_or_else(|| vec![(text, 0)]) {
        match node::documents(text, lines_before) {
            Ok(documents) => {
                for (value, lines) in documents {
                    unpack(file, value, lines, &mut found);
                }
            }
            Err((line, message)) => found.push(Err(Fault::new(file, line, message))),
        }
    }
    found
}

/// JSON is YAML, save that its values follow each other with no `---`, as jq prints them.
fn json_values(text: &str) -> Option<Vec<(&str, u64)>> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    let (mut values, mut counted, mut lines) = (Vec::new(), 0, 0);
    while let Some(value) = stream.next() {
        let value = value.ok()?.get();
        let start = stream.byte_offset() - value.len();
        lines += text[counted..start].matches('\n').count() as u64;
        counted = start;
        values.push((value, lines));
    }
    Some(values)
}

fn unpack(file: &str, mut value: Value, mut lines: Lines, found: &mut Found) {
    let lacks = |field: &&str| value[*field].as_str().is_none_or(str::is_empty);
    if value.is_null() {
        return;
    }
    if !value.is_object() {
        found.push(Err(Fault::new(file, lines.first, "this is not an object with an apiVersion and a kind")));
    } else if let Some(field) = ["apiVersion", "kind"].into_iter().find(lacks) {
        found.push(Err(Fault::new(file, lines.first, format_args!("this object has no {field}"))));
    } else if let Some(items) = value.get_mut("items").and_then(Value::as_array_mut) {
        let mut lines = lines.take("items");
        for (index, item) in std::mem::take(items).into_iter().enumerate() {
            unpack(file, item, lines.take(&index.to_string()), found);
        }
    } else {
        found.push(Ok(Document { file: file.into(), line: lines.first, value, lines }));
    }
}
