//! The HTML report in a real browser.

use std::time::Instant;

use scanmill_findings::Finding;
use scanmill_findings::export::{Format, Options, ScanNode};
use serde_json::json;

use super::browser::Browser;
use super::{HOSTILE, as_diff, export, gap, hostile, sample, samples, suppressed, vulnerability};

const STATUS: &str = "#status";

fn node(name: &str, scan_type: &str, state: &str, children: Vec<ScanNode>) -> ScanNode {
    ScanNode { name: name.into(), scan_type: scan_type.into(), state: state.into(), children }
}

/// Of every ten findings, one is high, two are medium, three are low and four are informational.
fn estate(count: usize) -> Vec<Finding> {
    let kinds = [
        (1, "HIGH", "Remote code execution in the upload handler", "Vulnerability", "nightly-nuclei"),
        (2, "MEDIUM", "TLS 1.0 is enabled", "Outdated TLS Version", "nightly-sslyze"),
        (3, "LOW", "Missing Content-Security-Policy header", "Missing Header", "nightly-nuclei"),
        (4, "INFORMATIONAL", "Open Port: 443 (https)", "Open Port", "nightly"),
    ];
    let cycle = kinds.into_iter().flat_map(|kind| std::iter::repeat_n(kind, kind.0)).cycle();
    let make = |(n, (_, severity, name, category, scan))| {
        let mut finding = sample(severity, name, category, &format!("https://host-{n}.shop.test"));
        finding["scan"]["name"] = json!(scan);
        finding
            .insert("description".into(), "The service answered in a way that shows this weakness.".into());
        finding.insert("attributes".into(), json!({"port": 443, "tags": ["web", format!("ticket-{n}!")]}));
        finding
    };
    cycle.take(count).enumerate().map(make).collect()
}

pub fn cascade() -> Options {
    let children = vec![
        node("nightly-nuclei", "nuclei", "Done", vec![node("nightly-zap", "zap", "Errored", vec![])]),
        node("nightly-sslyze", "sslyze", "Done", vec![]),
    ];
    let scans = vec![node("nightly", "nmap", "Done", children)];
    Options { title: "nightly".into(), subtitle: "team-a, 4 scans".into(), scans, ..Options::default() }
}

#[test]
fn a_reader_can_filter_search_page_and_open_findings() {
    let Some(mut browser) = Browser::start() else { return };
    browser.open(&export(Format::Html, &cascade(), &estate(250)));
    assert_eq!(browser.texts("#severities .count"), json!(["0", "25", "50", "75", "100"]));
    assert_eq!(browser.texts("#tree .count"), json!(["100", "100", "0", "50"]));
    assert_eq!(browser.texts("#tree ul ul ul .label"), json!(["nightly-zap zap"]));
    let warning = "Incomplete: 1 Scan failed or has not finished.";
    assert_eq!(browser.texts("#warning:not([hidden])"), json!([warning]));

    browser.click("details:nth-child(2) summary");
    assert_eq!(browser.texts("details[open] a"), json!(["https://host-10.shop.test"]));
    browser.screenshot("report");

    browser.click("#next");
    browser.click("#next");
    assert_eq!(browser.texts(STATUS), json!(["201–250 of 250"]));
    browser.click("[id='scan:nightly-nuclei']");
    assert_eq!(browser.texts("#severities .count"), json!(["0", "25", "0", "75", "0"]));
    browser.click("[id='severity:LOW']");
    assert_eq!(browser.texts(STATUS), json!(["1–75 of 75"]));
    browser.search("HEADER ticket-13!");
    assert_eq!(browser.texts("summary .location"), json!(["https://host-13.shop.test"]));
    browser.search("attributes");
    assert_eq!(browser.texts(STATUS), json!(["No finding matches."]));

    browser.click("#reset");
    browser.select("category", "Outdated TLS Version");
    assert_eq!(browser.texts(STATUS), json!(["1–50 of 50"]));
    browser.assert_quiet();
}

#[test]
fn the_report_knows_critical_and_suppressed_findings_and_warns_of_what_it_lacks() {
    let Some(mut browser) = Browser::start() else { return };
    let findings = [suppressed(), samples().remove(1), vulnerability("CVE-2026-1", "CRITICAL"), gap()];
    browser.open(&export(Format::Html, &Options { missing: 1, ..Options::default() }, &findings));
    assert_eq!(browser.texts("summary .badge"), json!(["Incomplete", "Critical", "High", "Suppressed"]));
    assert_eq!(browser.texts("#total, [id='severity:CRITICAL'] .count"), json!(["2", "1"]));
    assert_eq!(
        browser.texts("details:nth-child(2) .muted"),
        json!(["CVE-2026-1", "tar 1.34", "registry.example/shop/web:1.4.2"])
    );
    let warning =
        "Incomplete: Not reached: no such host\nIncomplete: The findings of 1 Scan could not be read.";
    assert_eq!(browser.texts("#warning:not([hidden])"), json!([warning]));
    browser.screenshot("incomplete");
    browser.assert_quiet();
}

#[test]
fn a_diff_counts_fixed_findings_only_when_asked() {
    let Some(mut browser) = Browser::start() else { return };
    browser.open(&export(Format::Html, &as_diff(), &samples()));
    assert_eq!(browser.texts("#total"), json!(["3"]));
    assert_eq!(
        browser.texts("#change option"),
        json!(["All but fixed", "1 new", "1 fixed", "1 unchecked", "1 unchanged"])
    );

    let dark = json!({"features": [{"name": "prefers-color-scheme", "value": "dark"}]});
    browser.call("Emulation.setEmulatedMedia", &dark);
    browser.screenshot("diff");
    browser.select("change", "fixed");
    assert_eq!(browser.texts("summary .name"), json!(["fixedSQL injection"]));
    browser.assert_quiet();

    browser.open(&export(Format::Html, &Options::default(), &[]));
    assert_eq!(browser.texts(STATUS), json!(["No findings."]));
}

#[test]
fn markup_in_a_finding_stays_text_and_the_policy_stops_other_code() {
    let Some(mut browser) = Browser::start() else { return };
    let scans = vec![node(HOSTILE, HOSTILE, HOSTILE, vec![])];
    let options = Options { title: HOSTILE.into(), subtitle: HOSTILE.into(), scans, ..Options::default() };
    let report = export(Format::Html, &options, &[hostile(), Finding::default()]);
    browser.open(&report);
    browser.click("summary");

    let shown =
        HOSTILE.replace('\u{1b}', r"\u{1b}").replace('\u{9b}', r"\u{9b}").replace('\u{202e}', r"\u{202e}");
    assert_eq!(browser.texts("title, summary .name"), json!([shown, shown, ""]));
    assert_eq!(browser.texts("[id='severity:UNKNOWN'] .count"), json!(["2"]));
    assert_eq!(browser.texts("img, a"), json!([]));
    browser.assert_quiet();

    browser.open(&format!("{report}<script>window.ran = 1</script>"));
    assert_eq!(browser.evaluate("'ran' in window"), false);
}

#[test]
fn fifty_thousand_findings_are_all_searchable_on_a_page_that_stays_small() {
    let Some(mut browser) = Browser::start() else { return };
    let report = export(Format::Html, &cascade(), &estate(50_000));
    let started = Instant::now();
    browser.open(&report);
    assert_eq!(browser.texts(STATUS), json!(["1–100 of 50,000"]));
    println!("opened in {:?}", started.elapsed());
    assert!(browser.evaluate("document.querySelectorAll('main *').length").as_u64() < Some(1000));

    for last in [49_999, 49_998] {
        let started = Instant::now();
        browser.search(&format!("ticket-{last}!"));
        assert_eq!(browser.texts("summary .location"), json!([format!("https://host-{last}.shop.test")]));
        println!("searched in {:?}", started.elapsed());
    }
    browser.assert_quiet();
}
