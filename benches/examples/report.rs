//! Writes a generated report to standard output: `report RESULT_TYPE MEGABYTES`.

use std::io::{BufWriter, Write, stdout};

use anyhow::{Context, Result};
use scanmill_findings::Parser;

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let (name, megabytes) =
        arguments.next().zip(arguments.next()).context("usage: report RESULT_TYPE MEGABYTES")?;
    let parser = Parser::named(&name).with_context(|| format!("no parser is named {name}"))?;
    let mut output = BufWriter::new(stdout().lock());
    scanmill_benches::reports::write(parser, megabytes.parse::<usize>()? * 1_000_000, &mut output)?;
    Ok(output.flush()?)
}
