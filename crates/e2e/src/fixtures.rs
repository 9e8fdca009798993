//! Manifests and reports that many tests need.

use std::fmt::Write;

/// Of the token that a pod shows the operator.
pub const AUDIENCE: &str = "scanmill.dev/grants";

/// A ScanType `nmap` whose reports go to the built-in parser.
pub const NMAP_TYPE: &str = "
apiVersion: execution.securecodebox.io/v1
kind: ScanType
metadata: {name: nmap}
spec:
  extractResults: {type: nmap-xml, location: /home/securecodebox/nmap.xml}
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        spec:
          restartPolicy: Never
          containers:
          - {name: nmap, image: 'localhost/nmap:test', command: [nmap, -oX, /home/securecodebox/nmap.xml]}
";

/// A Scan of type `nmap`. `more` holds further fields of its spec, in YAML's flow style.
pub fn scan(name: &str, more: &str) -> String {
    format!(
        "
apiVersion: execution.securecodebox.io/v1
kind: Scan
metadata: {{name: {name}}}
spec: {{scanType: nmap, parameters: [127.0.0.1], {more}}}
"
    )
}

/// A report of one host with these ports open, which gives one finding more than it has ports.
pub fn nmap_report(ports: &[u16]) -> String {
    let ports = ports.iter().fold(String::new(), |mut xml, port| {
        let state = r#"<state state="open" reason="syn-ack"/><service name="http" method="table"/>"#;
        write!(xml, r#"<port protocol="tcp" portid="{port}">{state}</port>"#).ok();
        xml
    });
    format!(
        r#"<?xml version="1.0"?>
<nmaprun scanner="nmap" version="7.93"><host><status state="up"/><address addr="127.0.0.1" addrtype="ipv4"/>
<hostnames><hostname name="localhost" type="PTR"/></hostnames><ports>{ports}</ports></host>
<runstats><finished time="1" exit="success"/></runstats></nmaprun>
"#
    )
}

/// The image that a ScanType in `deploy/scanners` names.
pub fn shipped_image(scanner: &str) -> anyhow::Result<String> {
    let manifest = std::fs::read_to_string(scanmill_testkit::workspace_path(&format!(
        "deploy/scanners/{scanner}.yaml"
    )))?;
    let image = manifest.lines().find_map(|line| line.trim().strip_prefix("image: "));
    image.map(Into::into).ok_or_else(|| anyhow::anyhow!("{scanner} names no image"))
}
