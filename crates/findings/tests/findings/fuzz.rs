//! Seeded mutation of reports. `SCANMILL_FUZZ_ROUNDS` sets the rounds for each parser.

use std::ops::Range;
use std::panic::catch_unwind;

use fastrand::Rng;
use scanmill_findings::Parser;

use crate::{context, fixture, parse_in, recordings};

const DEFAULT_ROUNDS: u64 = 400;
const MAX_SEED_BYTES: usize = 32 << 10;
const TOKENS: &[&str] = &[
    "null",
    "true",
    "-1",
    "0",
    "1e999",
    "99999999999999999999",
    "[]",
    "{}",
    "[[]]",
    "[null]",
    "\"\"",
    "\"",
    "\\",
    ",",
    ":",
    "é",
    "\u{feff}",
    "\\ud800",
    "\\u0000",
    "{0}",
    "{",
    "}",
    "<",
    ">",
    "/>",
    "<a>",
    "</a>",
    "&",
    "&#0;",
    "&#x1f600;",
    "<![CDATA[",
    "<!--",
    "\n",
    "://",
    "@",
    "cwe-",
];

#[test]
fn a_mutated_report_gives_valid_findings_or_a_final_error() {
    let rounds =
        std::env::var("SCANMILL_FUZZ_ROUNDS").map_or(DEFAULT_ROUNDS, |rounds| rounds.parse().unwrap());
    let recorded = match recordings::reference() {
        Some(_) => ["parsers", "other-versions"].map(recordings::reports).concat(),
        None => Vec::new(),
    };
    for parser in Parser::all() {
        let recorded =
            recorded.iter().filter(|(of, _)| *of == parser).map(|(_, path)| std::fs::read(path).unwrap());
        let mut seeds: Vec<_> = recorded.filter(|report| report.len() <= MAX_SEED_BYTES).collect();
        // The fixture has the most variety, so it gets half of the rounds.
        seeds.extend(vec![fixture(parser); seeds.len().max(1)]);
        for round in 0..rounds {
            let mut rng = Rng::with_seed(round);
            let mut report = seeds[rng.usize(..seeds.len())].clone();
            (0..rng.usize(1..4)).for_each(|_| mutate(&mut report, &mut rng));
            let outcome = catch_unwind(|| {
                parse_in(&context(), parser, &report)
                    .is_err_and(|it| matches!(it, scanmill_findings::Error::Io(_)))
            });
            assert!(matches!(outcome, Ok(false)), "{parser}, round {round}: {}", report.escape_ascii());
        }
    }
}

fn mutate(report: &mut Vec<u8>, rng: &mut Rng) {
    let (place, other) = (span(report, rng), span(report, rng));
    let replacement = match rng.u8(..6) {
        0 => Vec::new(),
        1 => vec![rng.u8(..)],
        2 | 3 => report[other].to_vec(),
        _ => TOKENS[rng.usize(..TOKENS.len())].into(),
    };
    report.splice(place, replacement);
}

/// A few bytes, or more often a quoted string with or without its quotes, which keeps the syntax whole.
fn span(report: &[u8], rng: &mut Rng) -> Range<usize> {
    let quotes: Vec<_> = memchr::memchr_iter(b'"', report).collect();
    match (rng.u8(..3), rng.choice(quotes.chunks_exact(2))) {
        (0, Some(pair)) => pair[0]..pair[1] + 1,
        (1, Some(pair)) => pair[0] + 1..pair[1],
        _ => {
            let start = rng.usize(..=report.len());
            start..report.len().min(start + rng.usize(..24))
        }
    }
}
