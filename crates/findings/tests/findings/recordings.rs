//! Comparisons with what secureCodeBox's own parsers gave. They need `SCANMILL_REFERENCE`.

use std::fs;
use std::path::PathBuf;

use scanmill_findings::Parser;
use serde_json::Value;

use crate::{context, difference, parse_in};

#[test]
fn every_recorded_field_has_the_same_value() {
    let Some(reference) = std::env::var_os("SCANMILL_REFERENCE").map(PathBuf::from) else {
        return eprintln!("skipped: SCANMILL_REFERENCE is not set");
    };
    for parser in Parser::all() {
        for entry in fs::read_dir(reference.join("parsers").join(parser.name())).unwrap() {
            let path = entry.unwrap().path();
            let Ok(recording) = fs::read(path.with_added_extension("expected.json")) else { continue };
            let findings = parse_in(&context(), parser, &fs::read(&path).unwrap()).unwrap();
            let recording: Value = serde_json::from_slice(&recording).unwrap();
            assert_eq!(difference(&recording, &findings.into()), None, "{}", path.display());
        }
    }
}
