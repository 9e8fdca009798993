//! Which of DefectDojo's importers reads a report.

use scanmill_api::Scan;

#[derive(Clone, Copy)]
pub(super) struct Importer {
    pub name: &'static str,
    /// Some importers tell a file's format by its name.
    pub file_name: &'static str,
    /// Whether it fails on a report that tells of a server which was not reached.
    pub needs_whole_scan: bool,
}

impl Importer {
    pub const GENERIC: Self =
        Self { name: "Generic Findings Import", file_name: "findings.json", needs_whole_scan: false };

    /// Some are left out on purpose. The reports of TruffleHog and gitleaks hold live secrets, and their findings do
    /// not. nuclei's lists the templates that did not match, and its importer takes each for a finding.
    pub fn of_report(scan: &Scan) -> Option<Self> {
        let result_type = scan.status.as_ref()?.raw_result_type.as_deref()?;
        let name = match result_type {
            "grype-json" => "Anchore Grype",
            "kube-bench-json" => "kube-bench Scan",
            "kube-hunter-json" => "KubeHunter Scan",
            "nikto-json" => "Nikto Scan",
            "nmap-xml" => "Nmap Scan",
            "sarif" => "SARIF",
            "sbom-cyclonedx" => "CycloneDX Scan",
            "semgrep-json" => "Semgrep JSON Report",
            "ssh-audit-json" => "SSH Audit Importer",
            "sslyze-json" => "SSLyze Scan (JSON)",
            "trivy-json" => "Trivy Scan",
            "wpscan-json" => "Wpscan",
            "zap-xml" => "ZAP Scan",
            _ => return None,
        };
        Some(Self {
            name,
            file_name: if result_type.ends_with("-xml") { "report.xml" } else { "report.json" },
            needs_whole_scan: ["ssh-audit-json", "sslyze-json"].contains(&result_type),
        })
    }
}
