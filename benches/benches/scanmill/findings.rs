//! What happens to a findings file once it exists, at two sizes ten times apart: filters, exports, diffs and hooks.

use std::io;
use std::ops::Range;

use divan::Bencher;
use scanmill_api::TransformHook;
use scanmill_findings::diff::Baseline;
use scanmill_findings::export::{Exporter, Format, Options};
use scanmill_findings::{Filter, FindingsReader, Severity};
use scanmill_steps::{Allowance, Settings, Transform};

const SIZES: [usize; 2] = [100_000, 1_000_000];

/// Open ports on the hosts numbered `hosts`, about 400 bytes each.
fn file(hosts: Range<usize>, has_fingerprints: bool) -> Vec<u8> {
    let mut file = String::from("[");
    for host in hosts {
        let (port, severity) = (20 + host % 10, Severity::ALL[host % 4]);
        let fingerprint =
            if has_fingerprints { format!(r#""fingerprint":"{host:032x}","#) } else { String::new() };
        let finding = format!(
            r#"{{"name":"Open Port: {port}","category":"Open Port","severity":"{severity}",{fingerprint}
"description":"Port {port} is open using tcp protocol.","location":"tcp://host-{host}.test:{port}",
"attributes":{{"port":{port},"state":"open","hostname":"host-{host}.test"}},
"scan":{{"name":"nightly","namespace":"team-a","scan_type":"nmap"}}}},"#
        );
        file.push_str(&finding);
    }
    file.replace_range(file.len() - 1.., "]");
    file.into_bytes()
}

fn bench_export(bencher: Bencher, count: usize, format: Format, filter: &Filter) {
    let file = file(0..count, true);
    let options = Options { width: Some(120), ..Options::default() };
    bencher.counter(count).bench(|| {
        let mut exporter = Exporter::new(format, &options, io::sink()).expect("a sink takes all");
        let findings =
            FindingsReader::new(file.as_slice()).map(|finding| finding.expect("the file is valid"));
        for finding in findings.filter(|finding| filter.matches(finding)) {
            exporter.write(&finding).expect("a sink takes all");
        }
        exporter.finish().expect("a sink takes all")
    });
}

#[divan::bench(consts = SIZES, args = Format::ALL, sample_count = 3, sample_size = 1)]
fn export<const COUNT: usize>(bencher: Bencher, format: Format) {
    // GitHub takes no more results in one file, so neither does the export.
    let count = if format == Format::Sarif { COUNT / 10 } else { COUNT };
    bench_export(bencher, count, format, &Filter::default());
}

#[divan::bench(args = SIZES, sample_count = 3, sample_size = 1)]
fn search(bencher: Bencher, count: usize) {
    bench_export(
        bencher,
        count,
        Format::Table,
        &Filter::default().at_least(Severity::Low).containing("host-777"),
    );
}

/// A tenth of the findings are fixed, and as many are new.
#[divan::bench(consts = SIZES, args = ["own", "computed"], sample_count = 3, sample_size = 1)]
fn diff_by_fingerprint<const COUNT: usize>(bencher: Bencher, fingerprints: &str) {
    let [before, after] = [0, COUNT / 10].map(|first| file(first..first + COUNT, fingerprints == "own"));
    bencher.counter(COUNT).bench(|| {
        let mut baseline = Baseline::default();
        baseline.read(before.as_slice()).expect("the file is valid");
        (baseline.compare(after.as_slice()).count(), baseline.gone(before.as_slice()).count())
    });
}

#[divan::bench(args = SIZES, sample_count = 3, sample_size = 1)]
fn post_process(bencher: Bencher, count: usize) {
    let rules =
        r#"[{"matches": {"anyOf": [{"attributes": {"port": 23}}]}, "override": {"severity": "HIGH"}}]"#;
    let transform =
        Transform::new(TransformHook::FindingPostProcessing, &Settings::from_iter([("RULES", rules)]))
            .expect("the rule is valid");
    let file = file(0..count, true);
    bencher.counter(count).bench(|| {
        transform
            .run(file.as_slice(), io::sink(), &Allowance::unlimited().start())
            .expect("the file is valid")
    });
}
