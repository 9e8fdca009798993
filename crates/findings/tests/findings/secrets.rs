//! Credentials stay out of findings, whether they are parsed today or were stored earlier.

use std::borrow::Cow;

use scanmill_findings::{Context, Finding, Parser};
use serde_json::{Value, json};

use crate::parsers::changes;
use crate::{context, fixture, fixture_text, parse, parse_in, parser};

fn hidden(finding: &Value) -> Value {
    serde_json::from_value::<Finding>(finding.clone()).unwrap().without_secrets().into_owned().into()
}

fn nuclei(field: &str, value: &str) -> Value {
    let event = json!({"template-id": "t", "info": {"severity": "low"}, "host": "shop.test", field: value});
    parse("nuclei-json", event.to_string()).remove(0)
}

#[test]
fn credentials_are_masked_and_what_stands_around_them_is_kept() {
    for (field, written) in [
        ("matched-at", "https://«ann:p@ss»@shop.test/a?q=1&access_token=«t0k»&user%5Bpassword%5D=«pw»"),
        ("matched-at", "«ann:pw»@shop.test:22"),
        ("matched-at", "https://auth:8443/token/@me?monkey=1&author=ann"),
        (
            "curl-command",
            "curl -X 'GET' -H 'Accept: */*' -H 'Authorization: «Bearer t0k»' 'https://shop.test'",
        ),
        ("curl-command", r"curl -H 'X-Own: «it'\''s»' -u '«ann:pw»' -b '«id=1»' -d 'a=b c&pwd=«pw»'"),
        ("request", "POST /?apiKey=«k» HTTP/1.1\r\nHost: a\r\nCookie: «a=1; b=2»\r\n\r\nuser=ann&pass=«pw»"),
        (
            "request",
            "POST / HTTP/1.1\r\n\r\n{\"user\": \"ann\", \"password\" : \"«p\\\"w»\", \"token\":«12»}",
        ),
        (
            "request",
            "POST / HTTP/1.1\r\n\r\n--b\r\nContent-Disposition: form-data; name=\"password\"\r\n\r\n«pw»\r\n",
        ),
        ("request", "POST / HTTP/1.1\r\n\r\n<login><password>«pw»</password></login>"),
        (
            "response",
            "HTTP/1.1 302 Found\r\nSet-Cookie: «id=1»\r\nLocation: /?sig=«s»\r\n\r\nDB_PASSWORD=«pw»\n",
        ),
        ("response", "hello «eyJhbGciOiJub25lIn0.e30.c2ln» {\\\"secret\\\":\\\"«s»\\\"}"),
    ] {
        let plain = written.replace(['«', '»'], "");
        let masked: String = written
            .split(['«', '»'])
            .enumerate()
            .map(|(at, part)| if at % 2 == 0 { part } else { "REDACTED" })
            .collect();
        let (today, attribute) = (nuclei(field, &plain), field.replace('-', "_"));
        assert_eq!(today["attributes"][&attribute], masked);

        let mut stored = today.clone();
        stored["attributes"][&attribute] = plain.into();
        assert_eq!([hidden(&stored), hidden(&today)], [today.clone(), today.clone()]);
        assert_eq!(changes(&[stored], &[today]), "1 unchanged");
    }
}

#[test]
fn each_scanner_s_credentials_are_masked_alike_when_parsed_and_when_stored() {
    for (name, from, to) in [
        ("ffuf-json", r#""Accept": "*/*""#, r#""X-Own": "s3cr3t""#),
        ("ffuf-json", r#"a=\"b\""#, "user=FUZZ&password=s3cr3t"),
        ("ffuf-json", "shop.test/admin", "shop.test/admin?token=s3cr3t"),
        ("kube-hunter-json", r#""evidence": """#, r#""evidence": "clientSecret: s3cr3t""#),
        ("whatweb-json", "https://shop", "https://s3cr3t@shop"),
        ("wpscan-json", "https://blog", "https://s3cr3t@blog"),
        ("zap-json", r#""id": "7""#, r#""request-header": "GET / HTTP/1.1\r\nCookie: s3cr3t\r\n""#),
        ("zap-json", r#""evidence": "<script>""#, r#""param": "JSESSIONID", "evidence": "s3cr3t""#),
        ("zap-xml", "q=1", "password=s3cr3t"),
    ] {
        let today = parse(name, fixture_text(name).replace(from, to));
        let text = serde_json::to_string(&today).unwrap();
        assert!(!text.contains("s3cr3t") && text.contains("REDACTED"), "{name}: {text}");

        let stored: Vec<Value> = serde_json::from_str(&text.replace("REDACTED", "s3cr3t")).unwrap();
        assert_eq!(stored.iter().map(hidden).collect::<Vec<_>>(), today, "{name}");
        assert_eq!(changes(&stored, &today), format!("{} unchanged", today.len()), "{name}");
    }
}

#[test]
fn a_screenshot_s_target_loses_its_login() {
    let context = Context { parameters: vec!["https://ann:pw@shop.test".into()], ..context() };
    let png = parser("screenshot-png");
    let today = parse_in(&context, png, &fixture(png)).unwrap().remove(0);
    assert_eq!(today["name"], "Screenshot for https://REDACTED@shop.test");
    assert_eq!(hidden(&today.to_string().replace("REDACTED", "ann:pw").parse().unwrap()), today);
}

#[test]
fn a_stored_secret_is_masked_and_its_finding_keeps_its_identity() {
    let finding =
        |category, attributes| json!({"name": "rule", "category": category, "attributes": attributes});
    for stored in [
        finding(
            "Potential Secret",
            json!({"offender": "s3cr3t-0123456789", "line": "a = s3cr3t", "file": "a"}),
        ),
        finding("Secret", json!({"foundIn": "a", "id": "rule", "match": "pw=s3cr3t token=***"})),
        finding("Discovered Credentials", json!({"username": "root", "password": "s3cr3t"})),
        finding(
            "t",
            json!({"template_id": "t", "tags": ["exposure", "token"], "extracted_results": ["s3cr3t"]}),
        ),
    ] {
        let masked = hidden(&stored);
        assert!(!masked.to_string().contains("s3cr3t"), "{masked}");
        let [before, after] = [stored, masked].map(|it| serde_json::from_value::<Finding>(it).unwrap());
        assert_eq!(before.fingerprint(), after.fingerprint());
        assert!(matches!(after.without_secrets(), Cow::Borrowed(_)));
    }
    let encrypted = json!({"username": "root", "password": "-----BEGIN AGE ENCRYPTED FILE-----\nYWdl"});
    let encrypted = finding("Discovered Credentials", encrypted);
    assert_eq!(hidden(&encrypted), encrypted);
}

#[test]
fn a_finding_with_nothing_to_hide_is_not_copied() {
    let has_secrets = |name| matches!(name, "gitleaks-json" | "ncrack-xml" | "trivy-json");
    for parser in Parser::all().filter(|parser| !has_secrets(parser.name())) {
        for finding in parse(parser.name(), fixture(parser)) {
            let finding: Finding = serde_json::from_value(finding).unwrap();
            assert!(matches!(finding.without_secrets(), Cow::Borrowed(_)), "{parser}");
        }
    }
}
