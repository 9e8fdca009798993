//! Which of DefectDojo's importers reads a report.

use scanmill_api::Scan;

#[derive(Clone, Copy)]
pub(super) struct Importer {
    pub name: &'static str,
    /// Some importers tell a file's format by its name.
    pub file_name: &'static str,
}

impl Importer {
    pub const GENERIC: Self = Self { name: "Generic Findings Import", file_name: "findings.json" };

    /// TruffleHog's reports are left out on purpose: they hold live secrets, and its findings do not.
    pub fn of_report(scan: &Scan) -> Option<Self> {
        let result_type = scan.status.as_ref()?.raw_result_type.as_deref()?;
        let name = match result_type {
            "gitleaks-json" => "Gitleaks Scan",
            "grype-json" => "Anchore Grype",
            "kube-bench-json" => "kube-bench Scan",
            "kube-hunter-json" => "KubeHunter Scan",
            "nikto-json" => "Nikto Scan",
            "nmap-xml" => "Nmap Scan",
            "nuclei-json" => "Nuclei Scan",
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
        })
    }
}
