//! Scanner reports of any size, made by repeating one typical record.

use std::io::{self, Write};

use scanmill_findings::Parser;

/// Stands for the record's number.
const NUMBER: &str = "#N#";

struct Shape {
    head: &'static [u8],
    record: String,
    separator: &'static str,
    tail: &'static [u8],
}

/// Writes a report of about `bytes` that `parser` reads. WPScan's is one record, so it stays small.
pub fn write(parser: Parser, bytes: usize, output: &mut impl Write) -> io::Result<()> {
    let shape = shape(parser.name()).ok_or_else(|| io::Error::other(format!("no generator for {parser}")))?;
    let bytes = if parser.name() == "wpscan-json" { bytes.min(256 << 10) } else { bytes };
    output.write_all(shape.head)?;
    let (mut written, mut number) = (0, 0);
    while written < bytes {
        let separator = if number == 0 { "" } else { shape.separator };
        let record = shape.record.replace(NUMBER, &(number + 1).to_string());
        write!(output, "{separator}{record}")?;
        written += separator.len() + record.len();
        number += 1;
    }
    output.write_all(shape.tail)
}

fn shape(name: &str) -> Option<Shape> {
    let json = |head, record: &str, tail| Shape { head, record: record.to_owned(), separator: ",\n", tail };
    let lines = |head, record: &str, tail| Shape { separator: "\n", ..json(head, record, tail) };
    Some(match name {
        "ffuf-json" => {
            json(br#"{"time":"2026-01-01T00:00:00Z","results":["#, FFUF, br#"],"config":{"headers":{}}}"#)
        }
        "git-repo-scanner-json" => json(b"[", REPOSITORY, b"]"),
        "gitleaks-json" => json(b"[", GITLEAKS, b"]"),
        "grype-json" => json(
            br#"{"matches":["#,
            GRYPE,
            br#"],"source":{"type":"directory","target":"."},"descriptor":{"name":"grype"}}"#,
        ),
        "kube-bench-json" => json(
            br#"{"Controls":[{"id":"4","node_type":"node","tests":[{"section":"4.1","results":["#,
            KUBE_BENCH,
            b"]}]}]}",
        ),
        "trufflehog-json" => lines(b"", TRUFFLEHOG, b"\n"),
        "kube-hunter-json" => json(br#"{"nodes":[],"vulnerabilities":["#, KUBE_HUNTER, b"]}"),
        "ncrack-xml" => lines(b"<ncrackrun>", NCRACK, b"</ncrackrun>"),
        "nikto-json" => {
            json(br#"[{"host":"a.test","ip":"","port":"80","banner":"","vulnerabilities":["#, NIKTO, b"]}]")
        }
        "nmap-xml" => {
            lines(b"<?xml version=\"1.0\"?>\n<nmaprun scanner=\"nmap\">\n", &nmap_host(), b"\n</nmaprun>\n")
        }
        "nuclei-json" => lines(b"", NUCLEI, b"\n"),
        "sarif" => json(
            br#"{"version":"2.1.0","runs":[{"tool":{"driver":{"name":"lint"}},"results":["#,
            SARIF,
            b"]}]}",
        ),
        "sbom-cyclonedx" => json(br#"{"bomFormat":"CycloneDX","components":["#, COMPONENT, b"]}"),
        "screenshot-png" => {
            let chunk = format!("\0\0\x20\0IDAT{}", "x".repeat(0x2000 + 4));
            Shape { separator: "", ..json(b"\x89PNG\r\n\x1a\n", &chunk, b"\0\0\0\0IEND\xae\x42\x60\x82") }
        }
        "semgrep-json" => json(br#"{"errors":[],"results":["#, SEMGREP, b"]}"),
        "ssh-audit-json" => json(b"[", SSH_AUDIT, b"]"),
        "sslyze-json" => json(
            br#"{"server_scan_results":["#,
            SSLYZE,
            br#"],"date_scans_completed":"2026-01-01T00:00:00"}"#,
        ),
        "subfinder-json" => {
            lines(b"", r#"{"host":"host#N#.a.test","input":"a.test","source":"crtsh"}"#, b"\n")
        }
        "trivy-json" => json(TRIVY_HEAD, TRIVY, b"\n      ]\n    }\n  ]\n}\n"),
        "whatweb-json" => json(b"[", WHATWEB, b"]"),
        "wpscan-json" => json(br#"{"target_url":"https://a.test/","interesting_findings":["#, WPSCAN, b"]}"),
        "zap-json" => json(
            br#"{"site":[{"@name":"https://a.test","@host":"a.test","@port":"443","alerts":["#,
            ZAP_JSON,
            b"]}]}",
        ),
        "zap-xml" => lines(
            br#"<OWASPZAPReport><site name="https://a.test" host="a.test" port="443"><alerts>"#,
            ZAP,
            b"</alerts></site></OWASPZAPReport>",
        ),
        _ => return None,
    })
}

/// A host with ten open ports.
fn nmap_host() -> String {
    let ports = [21, 22, 25, 53, 80, 110, 143, 443, 3306, 8080].map(|port| {
        format!(
            "<port protocol=\"tcp\" portid=\"{port}\"><state state=\"open\" reason=\"syn-ack\" reason_ttl=\"0\"/>\
             <service name=\"http\" product=\"nginx\" version=\"1.27.0\" method=\"probed\" conf=\"10\"/></port>\n"
        )
    });
    format!(
        r#"<host starttime="1767225600" endtime="1767225601"><status state="up" reason="syn-ack" reason_ttl="0"/>
<address addr="2001:db8::1" addrtype="ipv6"/>
<hostnames><hostname name="host#N#.a.test" type="user"/></hostnames>
<ports>{}</ports>
<times srtt="90" rttvar="19" to="100000"/>
</host>"#,
        ports.concat()
    )
}

const TRIVY_HEAD: &[u8] = br#"{
  "SchemaVersion": 2,
  "ArtifactName": "shop:1.0",
  "ArtifactType": "container_image",
  "Results": [
    {
      "Target": "shop:1.0 (debian 12.5)",
      "Class": "os-pkgs",
      "Type": "debian",
      "Vulnerabilities": [
"#;

const TRIVY: &str = r#"        {
          "VulnerabilityID": "CVE-2026-#N#",
          "PkgID": "libexample@1.2.3",
          "PkgName": "libexample",
          "PkgIdentifier": {
            "PURL": "pkg:deb/debian/libexample@1.2.3?arch=amd64\u0026distro=debian-12.5",
            "UID": "0123456789abcdef"
          },
          "InstalledVersion": "1.2.3",
          "FixedVersion": "1.2.4",
          "Status": "fixed",
          "Layer": {
            "Digest": "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef",
            "DiffID": "sha256:fedcba9876543210fedcba9876543210fedcba9876543210fedcba9876543210"
          },
          "SeveritySource": "nvd",
          "PrimaryURL": "https://advisories.test/cve-2026-#N#",
          "Title": "libexample: read past the end of a buffer while a header is parsed",
          "Description": "libexample before 1.2.4 trusts the \"length\" field of a header.\n\nA peer that sends a value larger than the message makes the library read past the end of its buffer, which can end the process or disclose memory. Only programs that accept headers from the network are affected, and only when they do not check the size of a message first.",
          "Severity": "HIGH",
          "CweIDs": [
            "CWE-125"
          ],
          "CVSS": {
            "nvd": {
              "V3Vector": "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:N/I:N/A:H",
              "V3Score": 7.5
            }
          },
          "References": [
            "https://advisories.test/security/cve/CVE-2026-#N#",
            "https://bugs.test/show_bug.cgi?id=#N#",
            "https://code.test/example/libexample/commit/0123456789abcdef0123456789abcdef01234567",
            "https://code.test/example/libexample/releases/tag/v1.2.4",
            "https://errata.test/12/ERRATA-2026-#N#.html",
            "https://lists.test/archives/list/announce/message/0123456789ABCDEF0123456789ABCDEF/",
            "https://lists.test/archives/list/security/message/FEDCBA9876543210FEDCBA9876543210/",
            "https://tracker.test/tracker/CVE-2026-#N#"
          ],
          "PublishedDate": "2026-01-01T00:00:00Z",
          "LastModifiedDate": "2026-01-02T00:00:00Z"
        }"#;

const COMPONENT: &str =
    r#"{"type":"library","name":"lib#N#","version":"1.2.3","purl":"pkg:npm/lib#N#@1.2.3"}"#;

const FFUF: &str = r#"{"input":{"FUZZ":"page#N#"},"position":#N#,"status":200,"length":512,"words":40,"lines":9,
"content-type":"text/html","redirectlocation":"","duration":1200,"url":"https://a.test/page#N#","host":"a.test"}"#;

const GITLEAKS: &str = r#"{"RuleID":"generic-api-key","Description":"API key","StartLine":#N#,"StartColumn":4,
"Match":"key = REDACTED","Secret":"REDACTED","File":"src/settings.py","Commit":"0123456789abcdef","Author":"dev",
"Email":"dev@a.test","Date":"2026-01-01T00:00:00Z","Message":"Add settings","Tags":[]}"#;

const KUBE_HUNTER: &str = r#"{"location":"node#N#:10250","vid":"KHV036","category":"Initial Access",
"severity":"high","vulnerability":"Anonymous Authentication","description":"The kubelet answers anyone.",
"evidence":"","hunter":"Kubelet Secure Ports Hunter"}"#;

const NCRACK: &str = r#"<service><address addr="192.0.2.1" addrtype="ipv4"/><port protocol="tcp" portid="22"
name="ssh"></port><credentials username="user#N#" password="guessable"></credentials></service>"#;

const NIKTO: &str =
    r#"{"id":"001675","method":"GET","url":"/folder#N#/","msg":"This might be interesting."}"#;

const NUCLEI: &str = concat!(
    r#"{"template-id":"exposed-panel","info":{"name":"Panel","author":["dev"],"tags":["panel"],"severity":"low"},"#,
    r#""type":"http","host":"host#N#.a.test","matched-at":"https://host#N#.a.test/admin","ip":"192.0.2.1","#,
    r#""request":"GET /admin HTTP/1.1\r\n\r\n","response":"HTTP/1.1 200 OK\r\n\r\n\u003ch1\u003eSign in","#,
    r#""timestamp":"2026-01-01T00:00:00.123456789Z","matcher-status":true}"#
);

const REPOSITORY: &str = r#"{"name":"GitHub Repo","description":"A GitHub repository","category":"Git Repository",
"osi_layer":"APPLICATION","severity":"INFORMATIONAL","attributes":{"id":#N#,"web_url":"https://code.test/repo#N#.git"}}"#;

const SARIF: &str = r#"{"ruleId":"unchecked-length","level":"warning","message":{"text":"The length is unchecked."},
"locations":[{"physicalLocation":{"artifactLocation":{"uri":"src/main.c"},"region":{"startLine":#N#}}}]}"#;

const SEMGREP: &str = r#"{"check_id":"rules.shell-injection","path":"app.py","start":{"line":#N#,"col":5},
"end":{"line":#N#,"col":30},"extra":{"message":"Request data reaches a shell.","severity":"ERROR",
"metadata":{"category":"security","cwe":["CWE-78: OS Command Injection"],"references":["https://docs.test/shell"]}}}"#;

const SSH_AUDIT: &str = r#"{"target":"host#N#.a.test:22","banner":{"raw":"SSH-2.0-OpenSSH_9.6","protocol":"2.0"},
"mac":[{"algorithm":"hmac-sha1","notes":{"fail":["broken hash"]}}],
"recommendations":{"critical":{"del":{"mac":[{"name":"hmac-sha1","notes":""}]}}}}"#;

const SSLYZE: &str = r#"{"server_location":{"hostname":"host#N#.a.test","ip_address":"192.0.2.1","port":443},
"scan_result":{"tls_1_0_cipher_suites":{"status":"COMPLETED","result":{"rejected_cipher_suites":[],
"accepted_cipher_suites":[{"cipher_suite":{"openssl_name":"AES128-SHA"}}]}}}}"#;

const GRYPE: &str = r#"{"vulnerability":{"id":"CVE-2026-#N#","severity":"High","fix":{"versions":["1.1"],"state":"fixed"}},
"artifact":{"name":"zlib","version":"1.0","type":"apk","locations":[{"path":"/lib/apk/db/installed"}]}}"#;

const KUBE_BENCH: &str =
    r#"{"test_number":"4.1.#N#","test_desc":"Restrict the file","status":"FAIL","scored":true}"#;

const TRUFFLEHOG: &str = r#"{"SourceMetadata":{"Data":{"Filesystem":{"file":"app#N#.py","line":2}}},
"DetectorName":"Example","Verified":false,"Raw":"made-up-token"}"#;

const WHATWEB: &str = r#"{"target":"https://host#N#.a.test","http_status":200,"plugins":{"HTML5":{},
"HTTPServer":{"string":["nginx"]},"IP":{"string":["192.0.2.1"]},"Title":{"string":["Shop"]}}}"#;

const WPSCAN: &str = r#"{"url":"https://a.test/readme#N#.html","to_s":"Readme found","type":"readme",
"found_by":"Direct Access","confidence":100,"confirmed_by":{},"references":{},"interesting_entries":[]}"#;

const ZAP_JSON: &str = r##"{"pluginid":"#N#","name":"Missing header","riskcode":"1","cweid":"693","count":"1",
"desc":"<p>A header is missing.</p>","instances":[{"uri":"https://a.test/#N#","method":"GET"}]}"##;

const ZAP: &str = r"<alertitem><pluginid>#N#</pluginid><name>Missing header</name><riskcode>1</riskcode>
<desc>&lt;p&gt;A header is missing.&lt;/p&gt;</desc><cweid>693</cweid><count>1</count>
<instances><instance><uri>https://a.test/#N#</uri><method>GET</method></instance></instances></alertitem>";

#[cfg(test)]
mod tests {
    use scanmill_findings::Context;

    use super::*;

    #[test]
    fn every_parser_finds_something_in_its_generated_report() {
        for parser in Parser::all() {
            let mut report = Vec::new();
            write(parser, 10_000, &mut report).unwrap();
            let summary = parser.convert(report.as_slice(), &Context::default(), io::sink(), u64::MAX);
            assert!(summary.as_ref().is_ok_and(|summary| summary.count > 0), "{parser}: {summary:?}");
        }
    }
}
