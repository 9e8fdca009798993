use scanmill_findings::export::{Format, Options};
use unicode_width::UnicodeWidthStr;

use super::{as_diff, export, hostile, sample, samples};

#[test]
fn the_worst_findings_come_first_in_aligned_columns() {
    let expected = "\
SEVERITY       NAME                      CATEGORY   LOCATION
HIGH           SQL injection             Code       app/db.py:10-12
MEDIUM         Weak cipher               TLS        10.0.0.1:443
LOW            古いサーバーのバージョン  Banner
INFORMATIONAL  Open Port: 80 (http)      Open Port  tcp://10.0.0.1:80

4 findings: 1 high, 1 medium, 1 low, 1 informational
";
    assert_eq!(export(Format::Table, &Options::default(), &samples()), expected);
    assert_eq!(export(Format::Table, &Options::default(), &[]), "No findings.\n");
}

#[test]
fn a_diff_lists_the_new_findings_first() {
    let table = export(Format::Table, &as_diff(), &samples());
    let first_words: Vec<_> = table.lines().take(5).filter_map(|line| line.split(' ').next()).collect();
    assert_eq!(first_words, ["CHANGE", "new", "fixed", "unchanged", "unchanged"]);
    assert!(table.ends_with("\n1 new, 1 fixed, 2 unchanged\n"));
}

#[test]
fn no_row_is_wider_than_the_terminal() {
    let findings =
        [samples(), vec![hostile(), sample("LOW", &"❤\u{fe0f}e\u{301}\n".repeat(90), "", "")]].concat();
    for width in 25..140 {
        let table = export(Format::Table, &Options { width: Some(width), ..Options::default() }, &findings);
        let rows: Vec<_> = table.lines().take_while(|line| !line.is_empty()).collect();
        assert_eq!(rows.len(), findings.len() + 1);
        assert!(
            rows.iter().all(|row| row.width() <= width) && rows[0].width() > width / 2,
            "{width}:\n{table}"
        );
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
    findings.push(sample("HIGH", "a longer name", "", ""));
    let table = export(Format::Table, &Options::default(), &findings);
    assert!(table.lines().nth(10_002).unwrap().starts_with("HIGH           a longer name  "));
    assert!(table.ends_with("\n10002 findings: 1 high, 10001 low\n"));
}
