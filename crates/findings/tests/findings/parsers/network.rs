//! What holds for all the scanners that look at hosts.

use scanmill_findings::Finding;
use serde_json::Value;

use super::{changes_between, gaps};
use crate::{fixture_text, parse};

/// The rule, host, port, package and fix of a finding, with `-` for each that it lacks.
pub fn facts(finding: &Value) -> String {
    let finding: Finding = serde_json::from_value(finding.clone()).unwrap();
    let facts = finding.facts();
    let (port, package, fix) = (facts.port.map(|port| port.to_string()), facts.dependency(), facts.fix());
    let all =
        [facts.rule.as_deref(), facts.host.as_deref(), port.as_deref(), package.as_deref(), fix.as_deref()];
    all.map(|fact| fact.unwrap_or("-")).join(" | ")
}

#[test]
fn each_scanner_says_what_was_found_where_and_how_to_fix_it() {
    for (name, index, expected) in [
        ("ffuf-json", 0, "- | shop.test | 443 | - | -"),
        ("git-repo-scanner-json", 0, "- | code.test | 443 | - | -"),
        ("kube-hunter-json", 1, "KHV036 | 192.0.2.1 | 10250 | - | -"),
        (
            "ncrack-xml",
            0,
            "- | 192.0.2.2 | 22 | - | Use a more secure password or disable the service at ssh://192.0.2.2:22",
        ),
        ("nikto-json", 0, "001675 | shop.test | 443 | - | -"),
        ("nmap-xml", 3, "- | 2001:db8::1 | 22 | - | -"),
        ("nmap-xml", 7, "ftp-anon | files.test | 21 | - | -"),
        ("nuclei-json", 0, "CVE-2026-1 | shop.test | 8443 | - | -"),
        ("nuclei-json", 1, "ssh-version | 2001:db8::1 | 22 | - | -"),
        ("ssh-audit-json", 1, "- | 2001:db8::1 | 2222 | - | Change these key algorithms"),
        ("ssh-audit-json", 2, "CVE-2026-1 | 2001:db8::1 | 2222 | - | -"),
        ("sslyze-json", 1, "- | shop.test | 443 | - | Upgrade to a higher tls version."),
        ("subfinder-json", 0, "- | www.shop.test | - | - | -"),
        ("whatweb-json", 0, "- | shop.test | 443 | - | -"),
        ("wpscan-json", 2, "CVE-2026-1 | blog.test | 443 | WordPress 6.1 | Update to 6.1.1"),
        ("zap-json", 0, "40012 | shop.test | 443 | - | Escape it."),
    ] {
        assert_eq!(facts(&parse(name, fixture_text(name))[index]), expected, "{name}");
    }
}

fn changes_after(name: &str, from: &str, to: &str) -> String {
    let report = fixture_text(name);
    assert!(report.contains(from), "{name}: {from}");
    changes_between(name, &report, report.replace(from, to))
}

#[test]
fn a_finding_survives_a_new_rating_and_a_changed_message() {
    for (name, from, to) in [
        ("kube-hunter-json", "critical", "medium"),
        ("kube-hunter-json", "A pod can read them.", "Reworded."),
        ("nikto-json", "This might be interesting.", "Reworded."),
        ("nmap-xml", "220 Gr", "220 Hello"),
        ("nuclei-json", "critical", "low"),
        ("nuclei-json", "Shop takeover", "Reworded"),
        ("ssh-audit-json", "critical", "warning"),
        ("ssh-audit-json", "3072 bits", "4096 bits"),
        ("ssh-audit-json", "5.3", "9.1"),
        ("whatweb-json", "[\"Shop\"]", "[\"Sale\"]"),
        ("wpscan-json", "9.8", "5.0"),
        ("zap-json", "\"riskcode\": \"3\"", "\"riskcode\": \"1\""),
        ("zap-xml", "comes back", "is echoed"),
    ] {
        let changes = changes_after(name, from, to);
        assert!(!changes.contains("new") && !changes.contains("fixed"), "{name}: {from}: {changes}");
    }
}

#[test]
fn a_finding_differs_for_another_host_port_or_package() {
    for (name, from, to, new) in [
        ("ffuf-json", "shop.test", "mall.test", 1),
        ("git-repo-scanner-json", "team/shop", "team/mall", 1),
        ("kube-hunter-json", "10250", "10255", 1),
        ("ncrack-xml", "\"22\"", "\"2222\"", 2),
        ("nikto-json", "443", "8443", 2),
        ("nmap-xml", "files.test", "other.test", 9),
        ("nuclei-json", "8443", "9443", 1),
        ("ssh-audit-json", "2222", "22", 3),
        ("sslyze-json", "443", "8443", 5),
        ("subfinder-json", "www.", "api.", 1),
        ("whatweb-json", "shop.test", "shop.test:8443", 1),
        ("wpscan-json", "forms", "polls", 1),
        ("zap-json", "shop.test", "mall.test", 2),
    ] {
        let changes = changes_after(name, from, to);
        assert!(changes.contains(&format!("{new} new")), "{name}: {changes}");
    }
}

#[test]
fn a_scan_of_nothing_is_not_clean() {
    for (name, report) in [
        ("ffuf-json", "[]"),
        ("kube-hunter-json", "[]"),
        ("kube-hunter-json", r#"{"nodes":[],"services":[],"vulnerabilities":[]}"#),
        ("ncrack-xml", "<ncrackrun/>"),
        ("nikto-json", "[]"),
        ("nmap-xml", "<nmaprun/>"),
        ("nuclei-json", ""),
        ("nuclei-json", "[]"),
        ("ssh-audit-json", "{}"),
        ("sslyze-json", "[]"),
        ("sslyze-json", r#"{"server_scan_results":[]}"#),
        ("whatweb-json", "[\n{}\n]"),
        ("wpscan-json", "{}"),
        ("zap-json", r#"{"site":[]}"#),
        ("zap-xml", "<OWASPZAPReport/>"),
    ] {
        let gaps = gaps(name, report);
        assert!(matches!(&gaps[..], [gap] if gap.starts_with("Not scanned: any target")), "{name}: {gaps:?}");
    }
}

#[test]
fn a_scan_that_ran_and_found_nothing_is_clean() {
    for (name, report) in [
        ("kube-hunter-json", r#"{"nodes":[{"location":"192.0.2.1"}],"vulnerabilities":[]}"#),
        ("nikto-json", r#"[{"host":"shop.test","port":"80","vulnerabilities":[]}]"#),
        ("subfinder-json", ""),
        ("zap-json", r#"{"site":{"@name":"https://shop.test","alerts":[]}}"#),
    ] {
        assert_eq!(parse(name, report).len(), 0, "{name}");
    }
}
