//! The built-in parsers. Each module holds only what is particular to its scanner.

mod cyclonedx;
mod ffuf;
mod fields;
mod git_repo_scanner;
mod gitleaks;
mod grype;
mod kube_bench;
mod kube_hunter;
mod ncrack;
mod nikto;
mod nmap;
mod nuclei;
mod sarif;
mod screenshot;
mod semgrep;
mod ssh_audit;
mod sslyze;
mod subfinder;
mod trivy;
mod trufflehog;
mod unreached;
mod whatweb;
mod wpscan;
mod zap;

use std::collections::BTreeMap;
use std::fmt;
use std::io::{Read, Write};

use crate::draft::{Output, Sink};
use crate::error::Result;
use crate::gap::Gap;
use crate::growth::Growth;
use crate::{Context, Error, Finding, FindingsWriter, Summary};

type Parse = fn(&mut dyn Read, &Context, &mut Output) -> Result;

const PARSERS: &[Parser] = &[
    Parser::new("ffuf-json", Some("parser-ffuf"), ffuf::parse),
    Parser::new("git-repo-scanner-json", Some("parser-git-repo-scanner"), git_repo_scanner::parse),
    Parser::new("gitleaks-json", Some("parser-gitleaks"), gitleaks::parse),
    Parser::new("grype-json", None, grype::parse),
    Parser::new("kube-bench-json", None, kube_bench::parse),
    Parser::new("kube-hunter-json", Some("parser-kube-hunter"), kube_hunter::parse),
    Parser::new("ncrack-xml", Some("parser-ncrack"), ncrack::parse),
    Parser::new("nikto-json", Some("parser-nikto"), nikto::parse),
    Parser::new("nmap-xml", Some("parser-nmap"), nmap::parse),
    Parser::new("nuclei-json", Some("parser-nuclei"), nuclei::parse),
    Parser::new("sarif", None, sarif::parse),
    Parser::new("sbom-cyclonedx", Some("parser-trivy-sbom"), cyclonedx::parse),
    Parser::new("screenshot-png", Some("parser-screenshooter"), screenshot::parse),
    Parser::new("semgrep-json", Some("parser-semgrep"), semgrep::parse),
    Parser::new("ssh-audit-json", Some("parser-ssh-audit"), ssh_audit::parse),
    Parser::new("sslyze-json", Some("parser-sslyze"), sslyze::parse),
    Parser::new("subfinder-json", Some("parser-subfinder"), subfinder::parse),
    Parser::new("trivy-json", Some("parser-trivy"), trivy::parse),
    Parser::new("trufflehog-json", None, trufflehog::parse),
    Parser::new("whatweb-json", Some("parser-whatweb"), whatweb::parse),
    Parser::new("wpscan-json", Some("parser-wpscan"), wpscan::parse),
    Parser::new("zap-json", None, zap::json::parse),
    Parser::new("zap-xml", Some("parser-zap-automation-framework"), zap::xml::parse),
];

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

    /// Whether `env` names a mounted file that this parser needs. Such a parse belongs in the
    /// tenant's own pod, which calls [`load_mounted_files`](Self::load_mounted_files).
    pub fn needs_mounted_files(self, env: &BTreeMap<String, String>) -> bool {
        self.name == "ncrack-xml" && ncrack::key_file(env).is_some()
    }

    /// Reads those files into `env`. Parsing never does, since the operator must not open a path
    /// that a tenant chose.
    pub fn load_mounted_files(self, env: &mut BTreeMap<String, String>) -> Result {
        if self.needs_mounted_files(env) { ncrack::load_key_file(env) } else { Ok(()) }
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
        self.run(&mut report, context, &mut |json, category, tally| file.write_json(json, category, tally))?;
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
        let growth = Growth::default();
        let mut bounded = |json: &[u8], category: &str, tally| {
            growth.allow(json.len()).and_then(|()| sink(json, category, tally))
        };
        let mut output = Output::new(context, &mut bounded);
        (self.parse)(&mut growth.counting(report), context, &mut output)?;
        output.flush()
    }
}

/// The `Incomplete Scan` finding for a Scan that has no findings to give.
pub fn not_scanned(context: &Context, cause: &str) -> Result<Finding> {
    let mut finding = Finding::default();
    let mut keep =
        |json: &[u8], _: &str, _| serde_json::from_slice(json).map(|it| finding = it).map_err(Error::invalid);
    let what = format_args!("the targets of Scan {}", context.name);
    Output::new(context, &mut keep).not_scanned(what, &Gap::unbounded(), cause)?;
    Ok(finding)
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
