use scanmill_findings::export::{Format, Options};
use serde_json::json;

use super::{as_diff, export, filtered_port, finding, suppressed, vulnerability};

#[test]
fn a_row_has_a_quoted_cell_for_each_heading() {
    let finding = finding(json!({
        "name": "a, \"b\"", "severity": "low", "description": "one\r\ntwo", "fingerprint": "f", "attributes": {"n": 1},
        "references": [{"type": "CVE", "value": "CVE-1"}, {"type": "CWE", "value": "CWE-2"}], "scan": {"name": "s"},
    }));
    let expected = concat!(
        "change,severity,name,category,location,description,mitigation,references,",
        "scan,namespace,scan_type,id,fingerprint,attributes,",
        "rule,package,installed,fixed,file,line,host,port,image,resource,fix,suppressed,exception,target,first_seen,last_seen,fixed_at\r\n",
        r#""unchanged","LOW","a, ""b""","","","one"#,
        "\n",
        r#"two","","CVE-1 CWE-2","s","","","","f","{""n"":1}","","","","","","","","","","","","false","","","","","""#,
        "\r\n",
    );
    assert_eq!(export(Format::Csv, &as_diff(), &[finding]), expected);
}

#[test]
fn a_row_says_what_was_found_where_and_how_to_fix_it() {
    let findings = [vulnerability("CVE-2026-1", "CRITICAL"), filtered_port(), suppressed()];
    let output = export(Format::Csv, &Options::default(), &findings);
    let rows: Vec<_> = output.split("\r\n").skip(1).collect();
    let facts = r#""CVE-2026-1","tar","1.34","1.35","","","","","registry.example/shop/web:1.4.2","","Update to 1.35","false","","","","","""#;
    assert!(rows[0].starts_with(r#""CRITICAL","#) && rows[0].ends_with(facts), "{}", rows[0]);
    assert!(
        rows[1].contains(r#","Port 25 (smtp) is filtered","#) && rows[1].contains(r#","10.0.0.1","25","#)
    );
    assert!(rows[2].ends_with(r#","true","","","","","""#));
    assert!(!output.contains("scb://"));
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
