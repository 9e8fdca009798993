//! The HTML report in a real browser.

use scanmill_findings::Finding;
use scanmill_findings::diff::Change;
use scanmill_findings::export::{Exporter, Format, Options, ScanNode};
use scanmill_testkit::Browser;
use serde_json::json;

use super::{HOSTILE, as_diff, export, gap, hostile, sample, samples, suppressed, vulnerability};

const STATUS: &str = "#page-status, .empty";

fn node(name: &str, scan_type: &str, state: &str, children: Vec<ScanNode>) -> ScanNode {
    ScanNode {
        namespace: "team-a".into(),
        name: name.into(),
        scan_type: scan_type.into(),
        state: state.into(),
        children,
    }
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

fn diff_of(options: &Options, change: Change) -> String {
    let mut output = Vec::new();
    let mut exporter = Exporter::new(Format::Html, options, &mut output).unwrap();
    for finding in samples() {
        exporter.write_change(change, &finding).unwrap();
    }
    exporter.finish().unwrap();
    String::from_utf8(output).unwrap()
}

#[test]
fn a_reader_can_filter_search_and_group_and_the_address_keeps_it() {
    let Some(mut browser) = Browser::start() else { return };
    browser.open(&export(Format::Html, &cascade(), &estate(250)));
    assert_eq!(browser.texts("#severities .count"), json!(["0", "25", "50", "75", "100"]));
    assert_eq!(browser.texts("#tree .count"), json!(["100", "100", "–", "50"]));
    assert_eq!(browser.texts("#doubts li"), json!(["1 Scan failed or has not finished."]));
    browser.look_at("report");

    browser.click("#tree tr:nth-child(2) a");
    assert_eq!(browser.texts("#severities .count"), json!(["0", "25", "0", "75", "0"]));
    browser.click(".tile[data-tone=LOW]");
    assert_eq!(browser.texts("#total"), json!(["75 open findings"]));
    browser.search("HEADER ticket-13!");
    browser.reload();
    assert_eq!(browser.texts("#page .where"), json!(["https://host-13.shop.testteam-a / nightly-nuclei"]));
    browser.search("attributes");
    assert_eq!(browser.texts(STATUS), json!(["No finding matches these filters."]));

    browser.click("#reset");
    browser.select("by", "category");
    assert_eq!(browser.texts("#page .count"), json!(["25", "50", "75", "100"]));
    browser.click("#page tr:nth-child(2) a");
    assert_eq!(
        browser.texts(".chip, #total"),
        json!(["50 open findings", "Category: Outdated TLS Version ×"])
    );
    browser.back();
    assert_eq!(browser.texts(STATUS), json!(["1–4 of 4"]));
    browser.assert_quiet();
}

#[test]
fn the_keyboard_pages_and_opens_findings_and_printing_has_them_all() {
    let Some(mut browser) = Browser::start() else { return };
    browser.open(&export(Format::Html, &Options::default(), &estate(250)));
    browser.enter("#page-next");
    assert_eq!(browser.texts(STATUS), json!(["51–100 of 250"]));
    browser.press("Tab");
    assert!(browser.has_focus("#page tr:first-child a"));
    let top = browser.evaluate("document.activeElement.getBoundingClientRect().top");
    assert!(top.as_f64().is_some_and(|top| (0.0..200.0).contains(&top)), "{top}");

    browser.enter("#page tr:nth-child(2) a");
    assert_eq!(browser.texts("dialog[open] h2"), json!(["TLS 1.0 is enabled"]));
    browser.press("Escape");
    assert!(browser.has_focus("#page tr:nth-child(2) a"));

    browser.evaluate("addEventListener('beforeprint', () => window.printed = document.querySelectorAll('tbody tr').length)");
    browser.call("Page.printToPDF", &json!({}));
    assert_eq!((browser.evaluate("printed"), browser.texts(STATUS)), (json!(250), json!(["51–100 of 250"])));
    browser.assert_quiet();
}

#[test]
fn a_row_tells_findings_apart_and_an_opened_one_fits_the_screen() {
    let Some(mut browser) = Browser::start() else { return };
    let findings = [suppressed(), samples().remove(1), vulnerability("CVE-2026-1", "CRITICAL"), gap()];
    browser.open(&export(Format::Html, &Options { missing: 1, ..Options::default() }, &findings));
    assert_eq!(browser.texts(".tabs a"), json!(["Open2", "Suppressed1", "Not scanned1"]));
    let row = browser.texts("#page tbody tr:first-child").to_string();
    for part in ["Critical", "CVE-2026-1", "tar 1.34", "Update to 1.35", "registry.example/shop/web:1.4.2"] {
        assert!(row.contains(part), "{row}");
    }
    let doubts = ["Not reached: no such host", "The findings of 1 Scan could not be read."];
    assert_eq!(browser.texts("#doubts li"), json!(doubts));
    browser.click("#page a");
    assert_eq!(browser.evaluate("document.querySelector('dialog').scrollHeight <= innerHeight"), true);
    browser.look_at("report-finding");
    browser.assert_quiet();
}

#[test]
fn a_report_claims_nothing_about_what_it_was_not_given() {
    let Some(mut browser) = Browser::start() else { return };
    let filtered = Options { filters: vec!["--severity high".into()], ..Options::default() };
    let report = export(Format::Html, &filtered, &estate(1));
    browser.open(&report);
    assert_eq!(browser.texts("#filters code, .tile .label"), json!(["--severity high", "High"]));

    browser.open(&diff_of(
        &Options { changes: &[Change::New, Change::Unchanged], ..Options::default() },
        Change::New,
    ));
    assert_eq!(browser.texts(".tabs a"), json!(["New4", "Unchanged0"]));

    for kept in [report.find(r#"id="about""#).unwrap() - 60, report.len() - 20] {
        browser.open(&report[..kept]);
        assert!(browser.texts("#root").to_string().contains("the file is cut short"));
    }
    browser.open(&export(Format::Html, &Options::default(), &[]));
    assert_eq!(browser.texts(STATUS), json!(["No open findings."]));
}

#[test]
fn a_diff_opens_on_what_changed() {
    let Some(mut browser) = Browser::start() else { return };
    browser.open(&export(Format::Html, &as_diff(), &samples()));
    assert_eq!(browser.texts(".tabs a"), json!(["Changes3", "New1", "Fixed1", "Unchecked1", "Unchanged1"]));
    assert_eq!(browser.texts("#page .badge"), json!(["High", "Fixed", "Medium", "Unchecked", "Low", "New"]));
    browser.look_at("report-diff");

    browser.open(&diff_of(&as_diff(), Change::Fixed));
    assert_eq!(browser.texts("#page .badge[data-tone=fixed]").as_array().map(Vec::len), Some(4));
    browser.open(&diff_of(&as_diff(), Change::Unchanged));
    assert_eq!(browser.texts(STATUS), json!(["Nothing has changed."]));
    browser.assert_quiet();
}

#[test]
fn markup_in_a_finding_stays_text_and_the_policy_stops_other_code() {
    let Some(mut browser) = Browser::start() else { return };
    let scans = vec![node(HOSTILE, HOSTILE, HOSTILE, vec![])];
    let options = Options { title: HOSTILE.into(), subtitle: HOSTILE.into(), scans, ..Options::default() };
    let report = export(Format::Html, &options, &[hostile(), Finding::default()]);
    browser.open(&report);
    browser.click("#page a");

    let shown =
        HOSTILE.replace('\u{1b}', r"\u{1b}").replace('\u{9b}', r"\u{9b}").replace('\u{202e}', r"\u{202e}");
    assert_eq!(browser.texts("title, .name a, #subject"), json!([shown, shown, "(no name)", shown, shown]));
    assert_eq!(browser.texts(".tile[data-tone=UNKNOWN] .count"), json!(["2"]));
    assert_eq!(browser.texts("img, a:not([href^='#'])"), json!([]));
    browser.assert_quiet();

    browser.open(&format!("{report}<script>window.ran = 1</script>"));
    assert_eq!(browser.evaluate("'ran' in window"), false);
}

#[test]
fn fifty_thousand_findings_are_all_searchable_on_a_page_that_stays_small() {
    let Some(mut browser) = Browser::start() else { return };
    browser.open(&export(Format::Html, &cascade(), &estate(50_000)));
    assert_eq!(browser.texts(STATUS), json!(["1–50 of 50,000"]));
    assert!(browser.evaluate("document.querySelectorAll('main *').length").as_u64() < Some(1000));
    browser.search("ticket-49999!");
    assert!(browser.texts("#page .where")[0].as_str().is_some_and(|it| it.contains("host-49999.")));
    browser.assert_quiet();
}
