use scanmill_findings::export::{Format, Options};
use serde_json::json;

use super::{as_diff, export, finding};

#[test]
fn a_row_has_a_quoted_cell_for_each_heading() {
    let finding = finding(json!({
        "name": "a, \"b\"", "severity": "low", "description": "one\r\ntwo", "fingerprint": "f", "attributes": {"n": 1},
        "references": [{"type": "CVE", "value": "CVE-1"}, {"type": "CWE", "value": "CWE-2"}], "scan": {"name": "s"},
    }));
    let expected = concat!(
        "change,severity,name,category,location,description,mitigation,references,",
        "scan,namespace,scan_type,id,fingerprint,attributes\r\n",
        r#""unchanged","LOW","a, ""b""","","","one"#,
        "\n",
        r#"two","","CVE-1 CWE-2","s","","","","f","{""n"":1}""#,
        "\r\n",
    );
    assert_eq!(export(Format::Csv, &as_diff(), &[finding]), expected);
}

#[test]
fn nothing_that_could_begin_a_cell_begins_a_formula() {
    for (name, cell) in [
        ("=1+1", "'=1+1"),
        ("-2", "'-2"),
        ("\t\r @SUM(A1)", "  '@SUM(A1)"),
        ("＋1", "'＋1"),
        ("a;\"=1\n+2", "a;\"\"'=1\n'+2"),
        ("a=b-c", "a=b-c"),
    ] {
        let output = export(Format::Csv, &Options::default(), &[finding(json!({"name": name}))]);
        assert!(output.contains(&format!("\r\n\"\",\"{cell}\",")), "{output}");
    }
}
