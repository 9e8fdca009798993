//! What each parser makes of its fixture, and of the reports that mean its scanner failed.

use serde_json::{Value, json};

use crate::{assert_has, fixture, fixture_text, parse, parser, refusal};

#[track_caller]
fn assert_fixture_gives(name: &str, expected: &Value) {
    assert_has(&parse(name, fixture(parser(name))), expected);
}

#[test]
fn nmap_gives_ports_that_are_not_closed_then_hosts_that_are_up_then_scripts() {
    let ftp = json!({
        "port": 21, "state": "open", "service": "ftp", "serviceProduct": "vsftpd", "serviceVersion": "3.0.5",
        "tunnel": "ssl", "hostname": "files.test", "ip_addresses": ["192.0.2.9"],
        "mac_address": "02:00:00:00:00:09", "operating_system": "Linux 6.1",
        "scripts": {"banner": "220 Grüße <all>\n"},
    });
    let expected = json!([
        {"name": "Open Port: 21 (ftp)", "location": "tcp://files.test:21", "attributes": ftp},
        {"name": "Open Port: 445 (microsoft-ds)", "attributes": {"tunnel": "none", "scripts": null}},
        {"name": "Open Port: 53", "description": "Port 53 is open|filtered using udp protocol."},
        {"location": "tcp://[2001:db8::1]:22", "attributes": {"hostname": null}},
        {"name": "Host: files.test", "attributes": {"scripts": {"smb-protocols": "dialects"}}},
        {"name": "Host: 2001:db8::1", "attributes": {"timed_out": true}},
        {"name": "Server banner found", "category": "FTP", "location": "ftp://files.test:21"},
        {"name": "Anonymous FTP Login possible", "severity": "MEDIUM"},
        {"name": "SMB Dangerous Protocol Version Finding SMBv1", "severity": "HIGH"},
        {"severity": "LOW", "location": "tcp://files.test:445", "attributes": {"smb_protocol_version": 2.1}},
        {"name": "SMB Protocol Version Finding v3.11", "severity": "INFORMATIONAL"},
    ]);
    assert_fixture_gives("nmap-xml", &expected);
}

#[test]
fn ffuf_gives_each_match_with_the_settings_that_follow_it() {
    let expected = json!([{
        "description": "Content [a1b21,admin] was found on the webserver shop.test.",
        "identified_at": "2026-01-01T00:00:00.000Z", "location": "https://shop.test/admin",
        "attributes": {"httpStatus": 301, "postdata": "a=\"b\"", "headers": {"Accept": "*/*"}},
    }]);
    assert_fixture_gives("ffuf-json", &expected);
}

#[test]
fn git_repo_scanner_keeps_every_attribute() {
    let attributes = json!({"archived": false, "a \"quoted\" name": 1});
    let expected =
        json!([{"name": "GitLab Repo", "location": "https://code.test/team/shop", "attributes": attributes}]);
    assert_fixture_gives("git-repo-scanner-json", &expected);
}

#[test]
fn gitleaks_takes_severity_from_tags_in_both_of_its_formats() {
    let expected = json!([
        {"name": "api-key", "severity": "HIGH", "attributes": {"commit": "abc123", "author": "Zoë", "line_number": 7}},
        {"name": "Password", "severity": "MEDIUM", "attributes": {"tags": ["key", "generic"], "file": "old.py"}},
    ]);
    assert_fixture_gives("gitleaks-json", &expected);
}

#[test]
fn kube_hunter_places_what_it_finds_in_its_own_pod_on_the_node() {
    let expected = json!([
        {"name": "Secrets are readable", "location": "tcp://192.0.2.1", "severity": "LOW"},
        {"location": "tcp://192.0.2.1:10250", "severity": "HIGH", "attributes": {"scanner_severity": "critical"},
         "reference": {"id": "KHV036", "source": "https://docs.test/khv036"}},
    ]);
    assert_fixture_gives("kube-hunter-json", &expected);
}

#[test]
fn ncrack_gives_every_pair_of_credentials() {
    let expected = json!([
        {"location": "ssh://192.0.2.2:22", "severity": "HIGH", "attributes": {"username": "root", "password": "s&same"}},
        {"attributes": {"username": "guest", "password": "", "port": "22"}},
    ]);
    assert_fixture_gives("ncrack-xml", &expected);
}

#[test]
fn nikto_is_classified_by_test_id() {
    let references = json!([{"type": "URL"}, {"type": "CWE", "value": "CWE-530"}]);
    let expected = json!([
        {"category": "Potential Vulnerability", "severity": "HIGH", "location": "https://shop.test/backup/",
         "attributes": {"niktoId": 1675, "port": 443, "references": references}},
        {"category": "Uncommon Header", "severity": "INFORMATIONAL"},
    ]);
    assert_fixture_gives("nikto-json", &expected);
}

#[test]
fn nuclei_gives_matches_as_lines_or_as_an_array() {
    let expected = json!([
        {"name": "Shop takeover", "severity": "HIGH", "identified_at": "2026-01-01T00:00:00.123Z",
         "references": [{"type": "CVE", "value": "CVE-2026-1"}, {"type": "URL"}],
         "attributes": {"hostname": "shop.test", "scanner_severity": "critical"}},
        {"category": "ssh-version",
         "attributes": {"hostname": "2001:db8::1", "tags": ["network", "ssh"], "extracted_results": ["9.6"]}},
    ]);
    assert_fixture_gives("nuclei-json", &expected);
    let array = format!("[{}]", fixture_text("nuclei-json").lines().collect::<Vec<_>>().join(","));
    assert_has(&parse("nuclei-json", array), &expected);
}

#[test]
fn sarif_resolves_rules_messages_and_artifacts_that_come_after_the_results() {
    let expected = json!([
        {"name": "Unchecked length", "description": "'len' is unchecked in { }.", "location": "src/main.c:7",
         "category": "lint", "severity": "HIGH", "references": [{"value": "https://docs.test/c1"}],
         "attributes": {"rule_id": "C1", "suppressed": true, "suppressions": [{"kind": "inSource"}]}},
        {"name": "SqlInjection", "description": "Query from {input}.", "location": "shop::search",
         "severity": "HIGH", "references": [{"value": "CWE-89"}, {"type": "URL"}],
         "attributes": {"scanner_severity": "note", "security_severity": 8.8, "suppressed": false}},
        {"name": "unlisted", "severity": "INFORMATIONAL", "location": null},
    ]);
    assert_fixture_gives("sarif", &expected);
}

#[test]
fn an_sbom_gives_its_link_and_its_vulnerabilities() {
    let expected = json!([
        {"name": "SBOM for example.com", "attributes": {"downloadLink": "https://storage.example/raw"}},
        {"name": "CVE-2026-1", "severity": "HIGH", "mitigation": "Upgrade."},
    ]);
    assert_fixture_gives("sbom-cyclonedx", &expected);
}

#[test]
fn a_screenshot_gives_its_link() {
    let attributes = json!({"downloadLink": "https://storage.example/raw"});
    let expected =
        json!([{"name": "Screenshot for example.com", "location": "example.com", "attributes": attributes}]);
    assert_fixture_gives("screenshot-png", &expected);
}

#[test]
fn semgrep_gives_matches_without_their_code() {
    let expected = json!([{
        "name": "rules.shell", "location": "app.py:4-5", "category": "security", "severity": "MEDIUM",
        "attributes": {"owasp_category": ["A03"], "references": [{"value": "CWE-78"}, {"type": "URL"}]},
    }]);
    let findings = parse("semgrep-json", fixture_text("semgrep-json"));
    assert_has(&findings, &expected);
    assert!(!findings[0].to_string().contains("run(token)"));
}

#[test]
fn ssh_audit_gives_the_service_its_recommendations_and_its_cves() {
    let expected = json!([
        {"location": "ssh://[2001:db8::1]", "port": "2222", "attributes": {"ip_address": "2001:db8::1", "hostname": null}},
        {"name": "SSH Key Algorithms must be changed", "severity": "HIGH",
         "attributes": {"algorithms": ["rsa-sha2-256 (Note: use 3072 bits)"]}},
        {"name": "CVE-2026-1", "severity": "MEDIUM"},
    ]);
    assert_fixture_gives("ssh-audit-json", &expected);
}

#[test]
fn sslyze_gives_protocols_certificate_problems_and_flaws() {
    let expected = json!([
        {"location": "shop.test:443", "identified_at": "2026-01-01T00:00:00.123Z",
         "attributes": {"tls_versions": ["SSL 3.0", "TLS 1.2"], "cipher_suites": ["AES128-SHA"]}},
        {"name": "TLS Version SSL 3.0 is considered insecure"},
        {"name": "Expired Certificate"},
        {"name": "Invalid Hostname"},
        {"name": "Vulnerable to Heartbleed", "severity": "HIGH"},
    ]);
    assert_fixture_gives("sslyze-json", &expected);
}

#[test]
fn an_sslyze_check_that_failed_is_not_a_clean_one() {
    let server = json!({"server_location": {"hostname": "a.test", "port": 443},
        "scan_result": {"robot": {"status": "ERROR"}, "heartbleed": {"status": "NOT_SCHEDULED"}}});
    let report = json!({"date_scans_completed": "2026-01-01T00:00:00", "server_scan_results": [server]});
    let expected = json!([{"name": "TLS Service"}, {"name": "Not tested: ROBOT"}]);
    assert_has(&parse("sslyze-json", report.to_string()), &expected);
}

#[test]
fn git_repo_scanner_writes_null_when_no_repository_matches() {
    assert_eq!(parse("git-repo-scanner-json", "null").len(), 0);
}

#[test]
fn subfinder_gives_each_subdomain() {
    let expected = json!([
        {"name": "www.shop.test", "attributes": {"domain": "shop.test", "ip_addresses": ["192.0.2.1"]}},
        {"name": "mail.shop.test", "attributes": {"ip_address": null, "source": "crtsh,anubis"}},
    ]);
    assert_fixture_gives("subfinder-json", &expected);
}

#[test]
fn trivy_gives_vulnerabilities_failed_checks_secrets_and_licenses() {
    let expected = json!([
        {"name": "Vulnerability in Dependency left-pad (1.0.0)", "description": "Pads <far> too much.",
         "category": "NPM Package Vulnerability", "severity": "HIGH", "location": "scb://trivy/?ArtifactName=shop:1.0",
         "attributes": {"vulnerabilityId": "CVE-2026-1", "fixedVersion": "1.0.1", "scanner_severity": "CRITICAL"}},
        {"name": "Runs as root(Add USER)", "category": "Misconfiguration", "attributes": {"foundIn": "Dockerfile"}},
        {"name": "Token", "category": "Secret", "attributes": {"line": 3, "foundIn": ".env"}},
        {"name": "License GPL-2.0 in busybox", "severity": "INFORMATIONAL"},
    ]);
    assert_fixture_gives("trivy-json", &expected);
}

#[test]
fn trivy_gives_a_cluster_s_findings_under_each_name_it_has_used_for_the_list() {
    let vulnerability = json!({"VulnerabilityID": "CVE-2026-1", "PkgName": "zlib", "Severity": "LOW"});
    let results =
        json!([{"Target": "shop", "Class": "os-pkgs", "Type": "alpine", "Vulnerabilities": [vulnerability]}]);
    let resources = json!([
        {"Results": results, "Namespace": "web", "Kind": "Pod", "Name": "shop"},
        {"Kind": "Node", "Name": "one", "Results": results},
    ]);
    let found_in = "Target: 'shop' / Class: 'os-pkgs' / Type: 'alpine'";
    let expected = json!([
        {"location": "scb://trivy/?Namespace=web&Kind=Pod&Name=shop", "category": "Vulnerability",
         "attributes": {"id": "CVE-2026-1", "foundIn": found_in, "clusterName": "prod"}},
        {"location": "scb://trivy/?Kind=Node&Name=one"},
    ]);
    for list in ["Resources", "Findings", "Vulnerabilities"] {
        assert_has(
            &parse("trivy-json", json!({"ClusterName": "prod", list: resources}).to_string()),
            &expected,
        );
    }
}

#[test]
fn whatweb_gives_an_attribute_for_each_plugin() {
    let attributes = json!({
        "HTML5": true, "nginx": "", "Cookies": "a,b", "country": "RESERVED/ZZ", "ip_addresses": ["192.0.2.1"],
        "requestConfig": "WhatWeb/0.6", "versions": {"nginx": ["1.27"]},
    });
    assert_fixture_gives("whatweb-json", &json!([{"description": "Shop", "attributes": attributes}]));
}

#[test]
fn wpscan_gives_vulnerabilities_of_known_versions_and_lists_the_others() {
    let expected = json!([
        {"name": "WordPress Service", "identified_at": "2026-01-01T00:00:00.000Z", "confidence": 90,
         "attributes": {"wp_version": "6.1", "wp_unconfirmed_vulnerabilities": [{"title": "Old upload flaw"}]}},
        {"category": "WordPress xmlrpc", "references": [{"type": "METASPLOIT", "value": "scanner/xmlrpc"}]},
        {"name": "Stored XSS", "severity": "MEDIUM", "mitigation": "Update WordPress to 6.1.1 or later."},
        {"name": "SQL injection", "severity": "HIGH", "location": "https://blog.test/forms/"},
        {"name": "Configuration backup exposed", "location": "https://blog.test/wp-config.bak"},
        {"name": "Password of user 'admin' guessed"},
    ]);
    let findings = parse("wpscan-json", fixture_text("wpscan-json"));
    assert_has(&findings, &expected);
    assert!(!Value::from(findings).to_string().contains("guessable"));
}

#[test]
fn zap_gives_each_alert_with_its_instances() {
    let instance = json!({"uri": "https://shop.test/?q=1&p=2", "evidence": "<script>"});
    let expected = json!([
        {"name": "Cross Site Scripting", "severity": "HIGH", "description": "Input comes back unescaped.",
         "location": "https://shop.test", "mitigation": "Escape it.", "attributes": {"zap_finding_urls": [instance]},
         "references": [{"value": "https://docs.test/a"}, {"value": "https://docs.test/b"}, {"value": "CWE-79"}, {}]},
        {"severity": "INFORMATIONAL", "references": null, "mitigation": null},
    ]);
    assert_fixture_gives("zap-xml", &expected);
}

#[test]
fn zap_counts_the_instances_it_has_no_room_for() {
    let instances = "<instance><uri>https://shop.test/</uri></instance>".repeat(4_010);
    let report = fixture_text("zap-xml").replace("</instances>", &format!("{instances}</instances>"));
    assert_eq!(parse("zap-xml", report)[0]["attributes"]["zap_finding_urls_omitted"], 11);
}

#[test]
fn a_failed_run_or_an_unknown_section_is_never_clean() {
    let run = |rest: &str| {
        format!(r#"{{"version":"2.1.0","runs":[{{"tool":{{"driver":{{"name":"lint"}}}}{rest}}}]}}"#)
    };
    let failed = run(r#","results":[],"invocations":[{"executionSuccessful":false}]"#);
    for (name, report, cause) in [
        (
            "nmap-xml",
            r#"<nmaprun><runstats><finished exit="error" errormsg="no route"/></runstats></nmaprun>"#,
            "no route",
        ),
        ("wpscan-json", r#"{"scan_aborted":"the site is down"}"#, "the site is down"),
        ("semgrep-json", r#"{"results":[],"errors":[{"level":"error","message":"bad rule"}]}"#, "bad rule"),
        ("sarif", &failed, "lint did not complete"),
        ("sarif", &run(""), "lint did not complete"),
        ("sarif", r#"{"version":"2.1.0","runs":null}"#, "`runs`"),
        ("sarif", r#"{"version":"1.0.0","runs":[]}"#, "version 1.0.0"),
        ("ssh-audit-json", r#"{"target":"a:22","banner":{}}"#, "use a later ssh-audit"),
        ("sarif", r#"{"runs":[{"externalPropertyFileReferences":{"results":[{}]}}]}"#, "in another file"),
        ("sslyze-json", r#"{"server_scan_results":[{"scan_commands_results":{}}]}"#, "SSLyze 4"),
        (
            "trivy-json",
            r#"{"SchemaVersion":2,"Results":[{"Target":"a","Malware":[{}]}]}"#,
            "unknown section `Malware`",
        ),
        ("trivy-json", &fixture_text("trivy-json").replace("CRITICAL", "DIRE"), "unknown severity `DIRE`"),
    ] {
        let refusal = refusal(name, report);
        assert!(refusal.contains(cause), "{name}: {refusal}");
    }
}
