use scanmill_findings::export::{Format, Options};
use unicode_width::UnicodeWidthStr;

use super::report::cascade;
use super::{as_diff, export, filtered_port, gap, hostile, sample, samples, suppressed, vulnerability};

fn at_width(width: usize) -> Options {
    Options { width: Some(width), ..Options::default() }
}

#[test]
fn the_worst_findings_come_first_in_aligned_columns() {
    let expected = "\
SEVERITY       FINDING                   WHERE
HIGH           SQL injection             app/db.py:10-12
MEDIUM         Weak cipher               10.0.0.1:443
LOW            古いサーバーのバージョン
INFORMATIONAL  Open Port: 80 (http)      10.0.0.1:80

4 findings: 1 high, 1 medium, 1 low, 1 informational
";
    assert_eq!(export(Format::Table, &Options::default(), &samples()), expected);
    assert_eq!(export(Format::Table, &Options::default(), &[]), "No findings.\n");
}

#[test]
fn a_row_takes_two_lines_where_one_would_be_too_narrow_to_read() {
    let findings = [vulnerability("CVE-2026-12345", "CRITICAL")];
    let narrow = "\
SEVERITY  RULE            FINDING
  PACKAGE   WHERE                            FIX
CRITICAL  CVE-2026-12345  tar: a crafted archive overwrites files outside the t…
  tar 1.34  registry.example/shop/web:1.4.2  Update to 1.35

1 finding: 1 critical
";
    assert_eq!(export(Format::Table, &at_width(80), &findings), narrow);
    assert_eq!(export(Format::Table, &at_width(120), &findings).lines().count(), 4);
}

#[test]
fn an_advisory_is_not_cut_before_a_title() {
    let ids = ["CVE-2026-1234567", "GHSA-abcd-efgh-ijkl"];
    for width in 32..200 {
        let table = export(Format::Table, &at_width(width), &ids.map(|id| vulnerability(id, "HIGH")));
        assert!(ids.iter().all(|id| table.contains(id)), "{table}");
    }
}

#[test]
fn gaps_come_first_and_suppressed_findings_last_and_both_are_counted_apart() {
    let expected = "\
SEVERITY       FINDING                     WHERE         SCAN
INCOMPLETE     Not reached: no such host   typo.example
INFORMATIONAL  Port 25 (smtp) is filtered  10.0.0.1:25   nightly
HIGH           (suppressed) Known key

1 finding: 1 informational; 1 more suppressed
Incomplete: Not reached: no such host
";
    assert_eq!(export(Format::Table, &Options::default(), &[suppressed(), filtered_port(), gap()]), expected);
}

#[test]
fn results_that_are_not_whole_never_read_as_no_findings() {
    for (options, findings, caveat) in [
        (Options::default(), vec![gap()], "Not reached: no such host"),
        (as_diff(), vec![gap()], "Not reached: no such host"),
        (cascade(), vec![], "1 Scan failed or has not finished."),
        (Options { missing: 2, ..Options::default() }, vec![], "The findings of 2 Scans could not be read."),
    ] {
        let footer = format!("Nothing to list, but the results are not complete.\nIncomplete: {caveat}\n");
        assert!(export(Format::Table, &options, &findings).ends_with(&footer), "{caveat}");
    }
}

#[test]
fn a_list_from_all_namespaces_names_the_namespace_and_the_scan() {
    let table = export(Format::Table, &Options { namespaces: true, ..Options::default() }, &samples());
    assert!(table.contains("  NAMESPACE  SCAN\n") && table.contains("  team-a     nightly\n"), "{table}");
}

#[test]
fn a_diff_lists_the_new_findings_first() {
    let table = export(Format::Table, &as_diff(), &samples());
    let first_words: Vec<_> = table.lines().take(5).filter_map(|line| line.split(' ').next()).collect();
    assert_eq!(first_words, ["CHANGE", "new", "fixed", "unchecked", "unchanged"]);
    assert!(table.ends_with("\n1 new, 1 fixed, 1 unchecked, 1 unchanged\n"));
}

#[test]
fn no_row_is_wider_than_the_terminal() {
    let findings =
        [samples(), vec![hostile(), sample("LOW", &"❤\u{fe0f}e\u{301}\n".repeat(90), "", "")]].concat();
    for width in 25..140 {
        let table = export(Format::Table, &at_width(width), &findings);
        let rows: Vec<_> = table.lines().take_while(|line| !line.is_empty()).collect();
        let widest = rows.iter().map(|row| row.width()).max().unwrap();
        assert!(rows.len() > findings.len() && (width / 2..=width).contains(&widest), "{width}:\n{table}");
    }
}

#[test]
fn colour_is_added_only_on_request_and_moves_nothing() {
    let coloured = export(Format::Table, &Options { colour: true, ..Options::default() }, &samples());
    assert!(coloured.contains("\x1b[1;31mHIGH\x1b[0m"));
    let pieces = coloured.split('\x1b');
    let plain: String = pieces.filter_map(|piece| Some(piece.split_once('m')?.1)).collect();
    assert_eq!(plain, export(Format::Table, &Options::default(), &samples()));
}

#[test]
fn a_list_too_long_to_sort_keeps_its_order_and_every_row() {
    let mut findings = vec![sample("LOW", "a", "", ""); 10_001];
    findings.push(vulnerability("CVE-2026-1", "HIGH"));
    let table = export(Format::Table, &Options::default(), &findings);
    let last = table.lines().nth(10_002).unwrap();
    assert!(last.starts_with("HIGH           CVE-2026-1  ") && last.contains("Update to 1.35"), "{last}");
    assert!(table.ends_with("\n10002 findings: 1 high, 10001 low\n"));
}
