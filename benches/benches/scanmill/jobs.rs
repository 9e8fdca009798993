//! From a Scan and its definitions to the bytes of a Job.

use divan::Bencher;
use scanmill_api::{ParseDefinitionSpec, Scan, ScanType};
use scanmill_plan::catalog::Program;
use scanmill_plan::job::{JobSettings, Launch};

const SCAN: &str = "
apiVersion: execution.securecodebox.io/v1
kind: Scan
metadata: {name: shop, namespace: team, uid: 0b5e8a52-3c1d-4f6e-9a70-2d4c6e8f0a1b, labels: {team: payments}}
spec: {scanType: nmap, parameters: [-sV, shop.test]}
";

#[divan::bench]
fn scanner(bencher: Bencher) {
    let nmap: ScanType =
        serde_saphyr::from_str(include_str!("../../../deploy/scanners/nmap.yaml")).expect("a ScanType");
    build(bencher, &Launch::Scanner(Box::new(nmap.spec)));
}

#[divan::bench]
fn parser(bencher: Bencher) {
    let program = Program::Image("localhost/parser:1".into());
    build(bencher, &Launch::Parser { program, spec: ParseDefinitionSpec::default() });
}

fn build(bencher: Bencher, launch: &Launch) {
    let scan: Scan = serde_saphyr::from_str(SCAN).expect("a Scan");
    // About as long as a signed S3 URL.
    let urls = vec![format!("https://storage.test/{}", "x".repeat(350)); launch.accesses().len()];
    let settings = JobSettings::default();
    bencher.counter(1usize).bench_local(|| serde_json::to_vec(&launch.build(&scan, &urls, &settings)));
}
