use serde_json::json;

use super::network::facts;
use super::{assert_fixture_gives, changes_between, gaps};
use crate::{assert_has, parse};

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
        {"name": "Host: 2001:db8::1"},
        {"name": "Server banner found", "category": "FTP", "location": "ftp://files.test:21"},
        {"name": "Anonymous FTP Login possible", "severity": "MEDIUM"},
        {"name": "SMB Dangerous Protocol Version Finding SMBv1", "severity": "HIGH"},
        {"severity": "LOW", "location": "tcp://files.test:445", "attributes": {"smb_protocol_version": 2.1}},
        {"name": "SMB Protocol Version Finding v3.11", "severity": "INFORMATIONAL"},
    ]);
    assert_fixture_gives("nmap-xml", &expected);
}

const OPEN: &str = r#"<port protocol="tcp" portid="22"><state state="open" reason="syn-ack"/></port>"#;
const SILENT: &str = r#"<extraports state="filtered"><extrareasons reason="no-response"/></extraports>"#;

/// A run whose `counts` are the hosts that are up and all of them.
fn run(arguments: &str, content: &str, [up, total]: [u32; 2]) -> String {
    format!(
        r#"<nmaprun args="nmap -oX out.xml {arguments}">{content}
        <runstats><finished exit="success"/><hosts up="{up}" total="{total}"/></runstats></nmaprun>"#
    )
}

/// `shop.test`, which is 192.0.2.1.
fn host(state: &str, reason: &str, ports: &str) -> String {
    format!(
        r#"<host><status state="{state}" reason="{reason}"/><address addr="192.0.2.1"/>
        <hostnames><hostname name="shop.test" type="user"/></hostnames><ports>{ports}</ports></host>"#
    )
}

#[test]
fn a_target_that_was_not_scanned_is_told_with_its_cause() {
    let (up, down) = (host("up", "syn-ack", OPEN), host("down", "no-response", ""));
    let (silent, slow) = (host("up", "user-set", SILENT), up.replace("<host>", r#"<host timedout="true">"#));
    let skipped = r#"<target specification="192.0.2.7" status="skipped" reason="invalid"/>"#;
    for (arguments, content, counts, expected) in [
        ("shpo.test", "", [0, 0], "shpo.test: The name was not resolved."),
        ("-p 22 shop.test shpo.test", &up, [1, 1], "shpo.test: The name was not resolved."),
        ("-&#45;open shop.test shpo.test", &up, [1, 1], "shpo.test: The name was not resolved."),
        ("--open shop.test shpo.test", "", [1, 1], "some of shop.test, shpo.test: A name"),
        ("192.0.2.0/30 shpo.test --exclude 192.0.2.2", &up, [1, 3], "shpo.test: The name"),
        ("shop.test shpo.test/30", &up, [1, 1], "a range: The name"),
        ("shop.test 192.0.2.7", &up, [1, 2], "192.0.2.7: The host is down."),
        ("-v shop.test", &down, [0, 1], "shop.test: The host is down (no-response)."),
        ("192.0.2.7", skipped, [0, 0], "192.0.2.7: nmap skipped the target as invalid."),
        ("192.0.2.0/24", "", [0, 256], "any target: No host answered."),
        ("-iL empty.txt", "", [0, 0], "any target: nmap scanned no host."),
        ("-Pn shop.test", &silent, [1, 1], "shop.test: None of the host's ports answered."),
        ("-Pn 192.0.2.1-2", &silent.repeat(2), [2, 2], "any target: No host answered."),
        ("-Pn --open shop.test", "", [1, 1], "shop.test: With both -Pn and --open"),
        ("-Pn --open 192.0.2.0/31", "", [2, 2], "any target: With both -Pn and --open"),
        ("-sL shop.test", &host("unknown", "user-set", ""), [0, 1], "shop.test: A list scan"),
        ("--excludefile fragile.txt shop.test shpo.test", &up, [1, 1], "shpo.test: The name"),
        ("192.0.2.0/24", &(slow + &up), [2, 256], "192.0.2.1: nmap gave the host up"),
    ] {
        let gaps = gaps("nmap-xml", run(arguments, content, counts));
        let expected = format!("Not scanned: {expected}");
        assert!(matches!(&gaps[..], [gap] if gap.starts_with(&expected)), "{arguments}: {gaps:?}");
    }
}

#[test]
fn a_complete_scan_has_no_gap() {
    let up = host("up", "syn-ack", OPEN);
    let refused = r#"<extraports state="closed"><extrareasons reason="reset"/></extraports>"#;
    for (arguments, content, counts) in [
        ("-p 22 -T 4 -e eth0 --script banner --top-ports=5 --max_retries 1 -sV -d SHOP.test", &*up, [1, 1]),
        ("--script-args &quot;a=b c&quot; --host-time 5m -n 192.0.2.1/32", &up, [1, 1]),
        ("192.0.2.0/24 192.0.3.1-9,20", &(host("down", "no-response", "") + &up), [1, 266]),
        ("-Pn 192.0.2.*", &(host("up", "user-set", SILENT) + &up), [256, 256]),
        ("-Pn shop.test", &host("up", "user-set", &[SILENT, refused].concat()), [1, 1]),
        ("shop.test", &host("up", "echo-reply", SILENT), [1, 1]),
        ("-sn -Pn shop.test", &host("up", "user-set", ""), [1, 1]),
        ("-Pn --open shop.test 192.0.2.0/24", &up, [257, 257]),
        ("--open shop.test mall.test", "", [2, 2]),
        ("-iL hosts.txt", &up, [1, 5]),
        ("shop.test mall.test --exclude mall.test", &up, [1, 1]),
        ("shop.test --excludefile fragile.txt", &up, [1, 1]),
    ] {
        assert_eq!(gaps("nmap-xml", run(arguments, content, counts)), [""; 0], "{arguments}");
    }
}

#[test]
fn what_nmap_found_before_it_failed_is_kept() {
    let report = run("shop.test", &host("up", "syn-ack", OPEN), [1, 1])
        .replace("success", r#"error" errormsg="no route"#);
    let expected =
        json!([{"category": "Open Port"}, {"category": "Host"}, {"description": "nmap failed: no route"}]);
    assert_has(&parse("nmap-xml", report), &expected);
}

#[test]
fn the_ports_of_a_host_that_went_down_are_not_fixed() {
    let before = run("shop.test", &host("up", "syn-ack", OPEN), [1, 1]);
    assert!(!changes_between("nmap-xml", before, run("shop.test", "", [0, 1])).contains("fixed"));
}

fn with_script(script: &str) -> String {
    run("shop.test", &host("up", "syn-ack", &OPEN.replace("</port>", &format!("{script}</port>"))), [1, 1])
}

#[test]
fn a_banner_is_ftp_s_on_port_21_alone() {
    let report = with_script(r#"<service name="ftp"/><script id="banner" output="220"/>"#);
    assert_eq!(parse("nmap-xml", &report)[2]["category"], "TCP");
    assert_eq!(
        parse("nmap-xml", report.replace("\"22\"", "\"21\"").replace("ftp", "ssh"))[2]["category"],
        "FTP"
    );
}

#[test]
fn vulners_gives_each_cve_of_a_port_once() {
    let entry =
        |id, score| format!(r#"<table><elem key="id">{id}</elem><elem key="cvss">{score}</elem></table>"#);
    let entries = [
        entry("CVE-2026-1", 9.8),
        entry("EDB-ID:1", 9.8),
        entry("CVE-2026-1", 9.8),
        entry("CVE-2026-2", 5.3),
    ];
    let table = format!(r#"<table key="cpe:/a:openbsd:openssh:7.4">{}</table>"#, entries.concat());
    let report = with_script(&format!(r#"<script id="vulners" output="">{table}</script>"#));
    let findings = parse("nmap-xml", &report);
    assert_has(
        &findings[2..],
        &json!([{"critical": true, "attributes": {"cvss_score": 9.8}}, {"severity": "MEDIUM"}]),
    );
    let fix = "Update openssh to a release that fixes CVE-2026-1.";
    assert_eq!(facts(&findings[2]), format!("CVE-2026-1 | shop.test | 22 | openssh 7.4 | {fix}"));

    let printed = "&#xa; cpe:/a:openbsd:openssh:7.4: &#xa;&#9;CVE-2026-1&#9;9.8&#xa;&#9;CVE-2026-2&#9;7.0";
    let printed = with_script(&format!(r#"<script id="vulners" output="{printed}"/>"#));
    assert_eq!(changes_between("nmap-xml", &report, printed), "4 unchanged");
    assert!(changes_between("nmap-xml", &report, report.replace("openssh", "other")).contains("2 new"));
}

#[test]
fn a_script_s_verdict_is_a_finding_and_its_crash_a_gap() {
    let verdict = r#"<script id="ssl-heartbleed" output=""><table key="NMAP-1">
        <elem key="title">Heartbleed</elem><elem key="state">VULNERABLE</elem></table></script>"#;
    let expected =
        json!([{"name": "Heartbleed", "severity": "HIGH", "attributes": {"rule_id": "ssl-heartbleed"}}]);
    assert_has(&parse("nmap-xml", with_script(verdict))[2..], &expected);
    assert_eq!(parse("nmap-xml", with_script(&verdict.replace("VULN", "NOT VULN"))).len(), 2);
    let crashed = with_script(r#"<script id="vulners" output="ERROR: Script execution failed"/>"#);
    assert_eq!(
        gaps("nmap-xml", crashed),
        ["Not scanned: vulners on shop.test:22: ERROR: Script execution failed"]
    );
}
