//! The scanner that every Scan pretends to run. Its report follows from its parameters, and no two Scans have
//! the same, so findings that end up with the wrong Scan are noticed.

use std::fmt::Write;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    pub host: String,
    /// Ports 1 to this one are open.
    pub ports: u16,
}

impl Target {
    pub fn parameters(&self) -> [String; 2] {
        [format!("-p1-{}", self.ports), self.host.clone()]
    }

    /// Reads the end of a command line.
    pub fn from_parameters(words: &[String]) -> Option<Self> {
        let [ports, host] = words.last_chunk()?;
        Some(Self { host: host.clone(), ports: ports.strip_prefix("-p1-")?.parse().ok()? })
    }

    /// One for the host and one for each port.
    pub fn findings(&self) -> usize {
        usize::from(self.ports) + 1
    }

    pub fn report(&self) -> String {
        let mut xml = format!(
            r#"<?xml version="1.0" encoding="UTF-8"?>
<nmaprun scanner="nmap" start="1767225600" version="7.98" xmloutputversion="1.05">
<host starttime="1767225600" endtime="1767225601"><status state="up" reason="syn-ack" reason_ttl="0"/>
<address addr="192.0.2.1" addrtype="ipv4"/><hostnames><hostname name="{}" type="user"/></hostnames><ports>
"#,
            self.host
        );
        for port in 1..=self.ports {
            let state = r#"<state state="open" reason="syn-ack" reason_ttl="0"/>"#;
            let service =
                r#"<service name="http" product="nginx" version="1.27.0" method="probed" conf="10"/>"#;
            writeln!(xml, r#"<port protocol="tcp" portid="{port}">{state}{service}</port>"#).ok();
        }
        xml + r#"</ports></host><runstats><finished time="1767225601" exit="success"/></runstats></nmaprun>"#
    }
}
