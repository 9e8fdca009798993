//! The front end of the dashboard and of the HTML report.
//!
//! Each is one page that holds its style and its script, and whose content security policy lets nothing else run
//! or load. The scripts are plain JavaScript modules, so building scanmill takes no other tool than Cargo.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ring::digest::{SHA256, digest};

macro_rules! joined {
    ($($file:literal),+) => { concat!($(include_str!($file)),+) };
}

const STYLE: &str = joined!("style/theme.css", "style/parts.css", "style/screens.css");

// Each module comes after those that it imports.
const SHARED: &str = joined!(
    "shared/text.js",
    "shared/dom.js",
    "shared/address.js",
    "shared/rows.js",
    "shared/parts.js",
    "shared/finding.js",
    "shared/findings.js",
    "shared/tree.js"
);
const REPORT: &str = joined!("report.js");
const DASHBOARD: &str = joined!(
    "dashboard/api.js",
    "dashboard/live.js",
    "dashboard/overview.js",
    "dashboard/accept.js",
    "dashboard/scan.js",
    "dashboard/scans.js",
    "dashboard/main.js"
);

const ICON: &str = "data:image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'>\
    <circle cx='8' cy='8' r='5.5' fill='none' stroke='royalblue' stroke-width='4' stroke-dasharray='6.6 2'/></svg>";

#[derive(Clone, Copy)]
pub enum Page {
    /// Its data goes between the two halves, so a file that is cut short lacks the script and says so.
    Report,
    /// It asks the server that gave it for its data.
    Dashboard,
}

impl Page {
    pub fn opening(self) -> String {
        let (style, script) = (source_hash(STYLE), source_hash(&self.script()));
        let (connections, placeholder) = match self {
            Self::Report => (
                "'none'",
                "This report is loading. If this message stays, the file is cut short or JavaScript is turned off. \
                 It is not a report without findings.",
            ),
            Self::Dashboard => ("'self'", "The dashboard needs JavaScript."),
        };
        format!(
            r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src '{style}'; script-src '{script}'; img-src data:; connect-src {connections}; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'">
<meta http-equiv="x-dns-prefetch-control" content="off">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>scanmill</title>
<link rel="icon" href="{ICON}">
<style>{STYLE}</style>
<div id="root"><main><p class="notice">{placeholder}</p></main></div>
"#
        )
    }

    pub fn closing(self) -> String {
        format!("<script type=\"module\">{}</script>\n", self.script())
    }

    /// The modules as one. So an import takes one line, and no two modules declare the same name.
    fn script(self) -> String {
        let own = match self {
            Self::Report => REPORT,
            Self::Dashboard => DASHBOARD,
        };
        let lines = SHARED.lines().chain(own.lines()).filter(|line| !line.starts_with("import "));
        lines.flat_map(|line| [line, "\n"]).collect()
    }
}

/// A browser hashes the text after it has turned CRLF into LF.
fn source_hash(source: &str) -> String {
    let hash = digest(&SHA256, source.replace("\r\n", "\n").as_bytes());
    format!("sha256-{}", BASE64_STANDARD.encode(hash))
}
