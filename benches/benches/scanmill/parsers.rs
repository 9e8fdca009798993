//! Report in, findings file out, counted in bytes of report.

use std::io;

use divan::Bencher;
use divan::counter::BytesCount;
use scanmill_benches::reports;
use scanmill_findings::{Context, FindingsReader, Parser};

const REPORT_BYTES: usize = 4 << 20;

fn report(parser: Parser) -> Vec<u8> {
    let mut report = Vec::new();
    reports::write(parser, REPORT_BYTES, &mut report).expect("every parser has a generator");
    report
}

#[divan::bench(args = Parser::all(), sample_count = 20)]
fn convert(bencher: Bencher, parser: Parser) {
    let (report, context) = (report(parser), Context::default());
    bencher.counter(BytesCount::of_slice(&report)).bench(|| {
        parser.convert(report.as_slice(), &context, io::sink(), u64::MAX).expect("the report is valid")
    });
}

/// What every built-in hook starts with.
#[divan::bench(sample_count = 20)]
fn read_findings_file(bencher: Bencher) {
    let parser = Parser::named("nmap-xml").expect("nmap is built in");
    let mut file = Vec::new();
    parser
        .convert(report(parser).as_slice(), &Context::default(), &mut file, u64::MAX)
        .expect("the report is valid");
    bencher
        .counter(BytesCount::of_slice(&file))
        .bench(|| FindingsReader::new(file.as_slice()).summarize().expect("the file is valid"));
}
