//! What holds for every parser: reports saved another way, cut off, foreign, huge or unreadable.

use std::io::{self, Read};

use scanmill_findings::{Error, Parser};
use serde_json::Value;

use crate::{context, fixture, fixture_text, parse, parse_in, parser, refusal};

fn text_parsers() -> impl Iterator<Item = &'static str> {
    Parser::all().map(Parser::name).filter(|name| *name != "screenshot-png")
}

#[test]
fn a_byte_order_mark_crlf_and_blank_lines_change_nothing() {
    for name in text_parsers() {
        let report = fixture_text(name);
        let resaved = format!("\u{feff}\r\n{}", report.replace('\n', "\r\n\r\n"));
        assert_eq!(parse(name, resaved), parse(name, report), "{name}");
    }
}

#[test]
fn a_report_gives_the_same_findings_wherever_a_read_splits_it() {
    for name in ["gitleaks-json", "sarif", "nmap-xml"] {
        let report = fixture_text(name).replace("vsftpd", "vsftpd✓");
        let expected = parse(name, &report);
        let around_characters = report.match_indices(['ë', '✓']).flat_map(|(at, _)| at..at + 4);
        for split in around_characters.chain((0..report.len()).step_by(37)) {
            assert_eq!(parse(name, " ".repeat((64 << 10) - split) + &report), expected, "{name} at {split}");
        }
    }
}

#[test]
fn the_order_of_keys_changes_no_finding() {
    fn reversed(value: Value) -> Value {
        match value {
            Value::Object(members) => {
                members.into_iter().rev().map(|(key, it)| (key, reversed(it))).collect()
            }
            Value::Array(items) => items.into_iter().map(reversed).collect(),
            other => other,
        }
    }
    let essentials = |findings: Vec<Value>| {
        let fields = ["fingerprint", "name", "category", "severity", "location", "attributes"];
        findings.iter().map(|finding| fields.map(|field| finding[field].clone())).collect::<Vec<_>>()
    };
    for name in text_parsers().filter(|name| !name.ends_with("-xml")) {
        let report = fixture_text(name);
        let values = serde_json::Deserializer::from_str(&report).into_iter();
        let reordered: Vec<_> = values.map(|value| reversed(value.unwrap()).to_string()).collect();
        assert_eq!(essentials(parse(name, reordered.join("\n"))), essentials(parse(name, report)), "{name}");
    }
}

#[test]
fn a_list_larger_than_any_buffer_may_come_before_what_it_needs() {
    let item = format!(r#"{{"VulnerabilityID":"CVE-1","Unused":"{}"}}"#, "x".repeat(10_000));
    let items = vec![item; 700].join(",\n");
    let report = |last: &str| format!(r#"[{{"Vulnerabilities":[{items}{last}],"Target":"late"}}]"#);
    let findings = parse("trivy-json", report(""));
    assert_eq!((findings.len(), &findings[699]["attributes"]["foundIn"]), (700, &"late".into()));
    assert!(refusal("trivy-json", report(",\n{\"Title\":7}")).ends_with("at line 701, column 10"));
}

/// JSON lines have no end marker, so a cut between two lines leaves a shorter, valid report.
#[test]
fn every_truncation_is_an_error_unless_it_falls_between_json_lines() {
    for parser in Parser::all() {
        let report = fixture(parser);
        let whole = parse(parser.name(), &report);
        for length in 0..report.trim_ascii_end().len() {
            let is_between_lines = length == 0 || report[length - 1..=length].contains(&b'\n');
            match parse_in(&context(), parser, &report[..length]) {
                Ok(mut findings) => {
                    findings.retain(|finding| finding["category"] != "Incomplete Scan");
                    assert!(
                        matches!(parser.name(), "nuclei-json" | "subfinder-json" | "trufflehog-json"),
                        "{parser} at {length}"
                    );
                    assert!(is_between_lines && whole.starts_with(&findings), "{parser} at {length}");
                }
                Err(error) => {
                    let message = error.to_string();
                    assert!(
                        message.contains(" at line ") || message.contains(" at byte "),
                        "{parser}: {message}"
                    );
                }
            }
        }
    }
}

#[test]
fn no_parser_accepts_another_scanner_s_report_or_an_error_page() {
    let pages =
        ["<html><body>502</body></html>", r#"{"error":"denied"}"#, r#"[{"error":"denied"}]"#, "denied", "7"];
    for parser in Parser::all() {
        let others = Parser::all().filter(|other| *other != parser).map(fixture);
        for report in others.chain(pages.map(Vec::from)) {
            let outcome = parse_in(&context(), parser, &report);
            assert!(matches!(outcome, Err(Error::Invalid { .. })), "{parser}: {}", report.escape_ascii());
        }
    }
}

#[test]
fn errors_give_the_place_and_never_quote_a_value() {
    let report =
        fixture_text("gitleaks-json").replace("\"lineNumber\": 2", r#""lineNumber": "a \"secret\"""#);
    assert_eq!(refusal("gitleaks-json", report), "invalid type: string, expected i64 at line 3, column 50");
    let refusal = refusal("nmap-xml", "<nmaprun>\n<host>\n</nmaprun>\n");
    assert!(refusal.contains("</host>") && refusal.contains("at line 3"), "{refusal}");
}

#[test]
fn a_byte_that_is_not_utf8_is_replaced() {
    let findings = parse("subfinder-json", b"{\"host\":\"caf\xe9.test\",\"source\":\"crtsh\"}");
    assert_eq!(findings[0]["name"], "caf\u{fffd}.test");
}

#[test]
fn input_past_a_limit_is_refused_with_that_limit() {
    let long = "x".repeat(9 << 20);
    let script = format!(r#"<script id="a" output="{}"/>"#, &long[..1 << 20]);
    let rule = format!(r#"{{"id":"a","name":"{}"}}"#, &long[..1 << 20]);
    let rules = format!(r#"{{"runs":[{{"tool":{{"driver":{{"rules":[{}]"#, vec![rule; 13].join(","));
    for (name, report, limit) in [
        ("nuclei-json", format!(r#"{{"response":"{long}"}}"#), "a record is larger than 8 MiB"),
        ("nuclei-json", format!(r#"{{"a":[{}0]}}"#, "0,".repeat(60_000)), "more than 50000 values"),
        ("nuclei-json", format!(r#"{{"info":{{"metadata":{}"#, "[".repeat(200)), "recursion limit"),
        ("trivy-json", format!(r#"{{"Metadata":{}"#, "[".repeat(100)), "deeper than 64 levels"),
        ("nmap-xml", format!("<nmaprun>{}", "<a>".repeat(100)), "deeper than 64 levels"),
        ("nmap-xml", format!(r#"<nmaprun args="{long}"/>"#), "a tag or text is larger than 8 MiB"),
        ("nmap-xml", format!("<nmaprun><host>{}", script.repeat(17)), "a <host> is larger than 16 MiB"),
        (
            "nmap-xml",
            fixture_text("nmap-xml").replace("<hostscript>", &format!("<hostscript>{script}{script}")),
            "2 MiB of script output",
        ),
        ("trivy-json", format!(r#"{{"ArtifactName":"{}"}}"#, &long[..9_000]), "longer than 8192 bytes"),
        ("sarif", rules, "take more than 12 MiB"),
    ] {
        let refusal = refusal(name, report);
        assert!(refusal.contains(limit), "{name}: {refusal}");
    }
}

#[test]
fn entities_that_a_report_declares_are_not_expanded() {
    let report = r#"<!DOCTYPE nmaprun [<!ENTITY more "more">]><nmaprun><host>&more;</host></nmaprun>"#;
    assert!(refusal("nmap-xml", report).contains("unknown XML entity"));
}

#[test]
fn a_host_may_have_every_port_open() {
    let port = |number| {
        format!(
            "<port protocol=\"tcp\" portid=\"{number}\"><state state=\"open\" reason=\"syn-ack\" reason_ttl=\"64\"/>\
             <service name=\"tcpwrapped\" method=\"probed\" conf=\"8\"/></port>\n"
        )
    };
    let ports: String = (1..=u16::MAX).map(port).collect();
    let report =
        format!(r#"<nmaprun><host><address addr="192.0.2.1"/><ports>{ports}</ports></host></nmaprun>"#);
    let summary = parser("nmap-xml").convert(report.as_bytes(), &context(), io::sink(), u64::MAX).unwrap();
    assert_eq!(summary.categories["Open Port"], 65_535);
}

#[test]
fn a_failing_reader_or_writer_can_be_retried() {
    struct Broken;
    impl Read for Broken {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::ErrorKind::UnexpectedEof.into())
        }
    }
    for parser in Parser::all() {
        let report = fixture(parser);
        let cut = report[..report.len() / 2].chain(Broken);
        assert!(
            matches!(
                parser.convert(cut, &context(), io::sink(), u64::MAX),
                Err(scanmill_findings::Error::Io(_))
            ),
            "{parser}"
        );
        let full: &mut [u8] = &mut [0; 10];
        assert!(
            matches!(
                parser.convert(&*report, &context(), full, u64::MAX),
                Err(scanmill_findings::Error::Io(_))
            ),
            "{parser}"
        );
    }
}
