use serde_json::json;

use super::{assert_fixture_gives, assert_refused};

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
fn a_report_that_cannot_be_trusted_is_refused() {
    assert_refused(
        "nmap-xml",
        r#"<nmaprun><runstats><finished exit="error" errormsg="no route"/></runstats></nmaprun>"#,
        "no route",
    );
}
