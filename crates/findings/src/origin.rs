//! Which scanner a finding comes from.
//!
//! A finding does not say. Its attributes tell, alike for our parsers and for secureCodeBox's images.

use crate::cell::Cells;
use crate::gap;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// An `Incomplete Scan` finding, of any scanner.
    Gap,
    /// A scanner that secureCodeBox lacks. Its parser names it in `tool`, and uses the attributes that
    /// [`Facts`](crate::Facts) has no rule of its own for.
    Tool,
    Ffuf,
    GitRepoScanner,
    Gitleaks,
    KubeHunter,
    Ncrack,
    Nikto,
    NmapHost,
    NmapPort,
    NmapScript,
    NmapSmb,
    Nuclei,
    Sarif,
    Sbom,
    SbomVulnerability,
    Screenshot,
    Semgrep,
    SshCve,
    SshPolicy,
    SshService,
    Sslyze,
    Subfinder,
    Trivy,
    Whatweb,
    Wpscan,
    Zap,
}

/// Attributes that one scanner alone has. They outlast a hook that changes the category.
const MARKS: [(&str, Origin); 13] = [
    (gap::ATTRIBUTE, Origin::Gap),
    ("foundIn", Origin::Trivy),
    ("smb_protocol_version", Origin::NmapSmb),
    ("serviceProduct", Origin::NmapPort),
    ("template_id", Origin::Nuclei),
    ("offender", Origin::Gitleaks),
    ("owasp_category", Origin::Semgrep),
    ("zap_pluginid", Origin::Zap),
    ("niktoId", Origin::Nikto),
    ("kubeHunterRule", Origin::KubeHunter),
    ("redirectlocation", Origin::Ffuf),
    ("requestConfig", Origin::Whatweb),
    ("web_url", Origin::GitRepoScanner),
];

impl Origin {
    /// `None` for the finding of a parser that is not known here.
    pub fn of(finding: &impl Cells) -> Option<Self> {
        let has = |name| finding.attribute(name).exists();
        let (origin, proof) = match finding.field("category").text().as_deref().unwrap_or_default() {
            gap::CATEGORY => return Some(Self::Gap),
            "Open Port" => (Self::NmapPort, "state"),
            "Host" => (Self::NmapHost, "operating_system"),
            "FTP" | "TCP" | "UDP" | "SCTP" => (Self::NmapScript, "script"),
            "WEB APPLICATION" => (Self::Whatweb, "requestConfig"),
            "Discovered Credentials" => (Self::Ncrack, "username"),
            "Subdomain" => (Self::Subfinder, "domain"),
            "SBOM" => (Self::Sbom, "downloadLink"),
            "Screenshot" => (Self::Screenshot, "downloadLink"),
            "SSH Service" => (Self::SshService, "server_banner"),
            "SSH Policy Violation" => (Self::SshPolicy, "algorithms"),
            "SSH Violation" => (Self::SshCve, "cvssv2"),
            "TLS Service Info" | "Outdated TLS Version" | "Invalid Certificate" | "TLS Vulnerability" => {
                (Self::Sslyze, "port")
            }
            "WordPress Vulnerability" => (Self::Wpscan, "component"),
            wordpress if wordpress.starts_with("WordPress ") => (Self::Wpscan, "hostname"),
            _ => (Self::SbomVulnerability, "affects"),
        };
        if has(proof) {
            Some(origin)
        } else if has("tool") && has("rule_id") {
            Some(if has("kind") { Self::Sarif } else { Self::Tool })
        } else {
            MARKS.into_iter().find(|(mark, _)| has(mark)).map(|(_, origin)| origin)
        }
    }
}
