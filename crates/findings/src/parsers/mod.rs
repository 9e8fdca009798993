//! The built-in parsers. Each module holds only what is particular to its scanner.

mod nmap;

use std::fmt;
use std::io::{Read, Write};

use crate::draft::{Output, Sink};
use crate::error::Result;
use crate::{Context, Error, Finding, FindingsWriter, Summary};

type Parse = fn(&mut dyn Read, &Context, &mut Output) -> Result;

const PARSERS: &[Parser] = &[Parser::new("nmap-xml", Some("parser-nmap"), nmap::parse)];

/// A built-in parser for one result type.
#[derive(Clone, Copy)]
pub struct Parser {
    name: &'static str,
    stock_image: Option<&'static str>,
    parse: Parse,
}

impl Parser {
    const fn new(name: &'static str, stock_image: Option<&'static str>, parse: Parse) -> Self {
        Self { name, stock_image, parse }
    }

    /// Every built-in parser, ordered by name.
    pub fn all() -> impl Iterator<Item = Self> {
        PARSERS.iter().copied()
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|parser| parser.name == name)
    }

    /// The result type it reads, such as `nmap-xml`.
    pub fn name(self) -> &'static str {
        self.name
    }

    /// The secureCodeBox image it can replace, without registry or tag, such as `parser-nmap`.
    pub fn stock_image(self) -> Option<&'static str> {
        self.stock_image
    }

    /// Turns a report into a findings file of at most `max_bytes`. After an error, `output` holds
    /// an unfinished file that must be thrown away.
    pub fn convert(
        self,
        mut report: impl Read,
        context: &Context,
        output: impl Write,
        max_bytes: u64,
    ) -> Result<Summary> {
        let mut file = FindingsWriter::new(output, max_bytes);
        self.run(&mut report, context, &mut |json, category, severity| {
            file.write_json(json, category, Some(severity))
        })?;
        file.finish()
    }

    /// Hands each finding to `sink`, which may get some before an error is met. To write a findings
    /// file, [`convert`](Self::convert) is several times faster.
    pub fn parse(
        self,
        mut report: impl Read,
        context: &Context,
        sink: &mut dyn FnMut(Finding) -> Result,
    ) -> Result {
        self.run(&mut report, context, &mut |json, _, _| {
            sink(serde_json::from_slice(json).map_err(Error::invalid)?)
        })
    }

    fn run(self, report: &mut dyn Read, context: &Context, sink: Sink) -> Result {
        let mut output = Output::new(self.name, context, sink);
        (self.parse)(report, context, &mut output)?;
        output.flush()
    }
}

impl PartialEq for Parser {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Parser {}

impl fmt::Debug for Parser {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl fmt::Display for Parser {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}
