//! `scanmill parse`.

use std::fs::File;
use std::io::{self, BufWriter, Read};
use std::os::fd::AsFd;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use scanmill_api::Scan;
use scanmill_findings::{Error, Parser};
use scanmill_plan::catalog::builtin_parser;
use scanmill_steps::stage;

use super::pair;

/// Findings up to this size are printed only once the whole report has been read.
const HELD_BYTES: usize = 1 << 20;

#[derive(Debug, Args)]
pub struct Parse {
    /// The report's format, such as nmap-xml or sarif
    #[arg(value_name = "TYPE", value_parser = builtin_parser)]
    parser: Parser,
    /// The report, or - for standard input
    file: PathBuf,
    /// A parameter that the scanner was given; some parsers take the target from these
    #[arg(long = "parameter", value_name = "TEXT", allow_hyphen_values = true)]
    parameters: Vec<String>,
    /// An annotation of the Scan
    #[arg(long = "annotation", value_name = "KEY=VALUE", value_parser = pair)]
    annotations: Vec<(String, String)>,
    /// A setting of the parser, as in a ParseDefinition's env
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair)]
    env: Vec<(String, String)>,
}

impl Parse {
    pub fn run(self) -> Result<()> {
        let path = self.file.display().to_string();
        let report: Box<dyn Read> = match path.as_str() {
            "-" => Box::new(io::stdin().lock()),
            _ => Box::new(File::open(&self.file).with_context(|| format!("cannot open {path}"))?),
        };
        let mut scan = Scan::default();
        scan.metadata.name = Some(self.file.file_name().unwrap_or_default().to_string_lossy().into());
        scan.metadata.namespace = Some("local".into());
        scan.metadata.uid = Some(format!("{path} {}", jiff::Timestamp::now()));
        scan.metadata.annotations = Some(self.annotations.into_iter().collect());
        scan.spec.scan_type = self.parser.name().into();
        scan.spec.parameters = self.parameters;

        let mut context = stage::context(&scan, self.env.into_iter().collect());
        self.parser.load_mounted_files(&mut context.env)?;
        // `Stdout` itself would search every write for line breaks.
        let stdout = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        let mut output = BufWriter::with_capacity(HELD_BYTES, stdout);
        let converted = self.parser.convert(report, &context, &mut output, u64::MAX);
        // A success has flushed the buffer. After an error, what it holds is thrown away.
        drop(output.into_parts());
        match converted {
            Ok(_) => Ok(()),
            Err(Error::Io(error)) => Err(error).with_context(|| format!("cannot convert {path}")),
            Err(error) => Err(error).with_context(|| format!("cannot read {path} as {}", self.parser)),
        }
    }
}
