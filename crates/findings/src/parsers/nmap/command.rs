//! What nmap was asked to scan, from the command line in its report.

use std::collections::BTreeSet;
use std::net::IpAddr;

/// The options whose value may be the next word. nmap takes each with one dash or two.
const OPTIONS_WITH_VALUE: &str = "D M P S T b e g i m o p s data data-length data-string datadir dns-servers \
    exclude exclude-ports excludefile host-timeout iL iR initial-rtt-timeout ip-options max-hostgroup \
    max-os-tries max-parallelism max-rate max-retries max-rtt-timeout max-scan-delay min-hostgroup \
    min-parallelism min-rate min-rtt-timeout mtu nsock-engine oA oG oH oM oN oS oX port-ratio proxies proxy \
    resume route-dst sI scan-delay scanflags script script-args script-args-file script-help script-timeout \
    servicedb source-port spoof-mac stats-every stylesheet timing top-ports ttl version-intensity versiondb";
/// These also start an option that has a value, which nmap lets users shorten.
const FLAGS_LIKE_ABBREVIATIONS: [&str; 5] = ["d", "h", "n", "r", "v"];

#[derive(Default)]
#[expect(clippy::struct_excessive_bools, reason = "independent options of a command line")]
pub(super) struct Command {
    /// The targets that are one name or address each, in [`canonical`] form.
    pub single_targets: BTreeSet<String>,
    /// Whether there are other targets: a range, or a list in a file.
    pub has_range: bool,
    /// Whether one is given by a name, as in `shop.test/24`.
    pub has_named_range: bool,
    /// How many addresses the ranges hold, if that is known.
    pub range_size: Option<u64>,
    /// Whether nmap was told to leave out hosts that cannot be named here.
    pub has_exclusions: bool,
    pub hides_hosts_without_open_ports: bool,
    pub scans_every_address: bool,
    /// With `-Pn`, nmap calls every host up.
    pub assumes_hosts_are_up: bool,
}

impl Command {
    pub fn parse(line: &str) -> Self {
        let mut command = Self { range_size: Some(0), ..Self::default() };
        let (mut excluded, mut reads_list) = (Vec::new(), false);
        let mut words = words(line).skip(1);
        while let Some(word) = words.next() {
            if !word.starts_with('-') {
                command.add_target(word);
                continue;
            }
            let option = word.trim_start_matches('-');
            let (name, value) = option.split_once('=').map_or((option, None), |(name, it)| (name, Some(it)));
            let name = name.replace('_', "-");
            let value = value.or_else(|| takes_value(&name).then(|| words.next()).flatten());
            match name.as_str() {
                "open" => command.hides_hosts_without_open_ports = true,
                "Pn" | "PN" | "P0" => command.assumes_hosts_are_up = true,
                "resolve-all" => command.scans_every_address = true,
                "exclude" => excluded.extend(value.unwrap_or_default().split(',').map(canonical)),
                "excludefile" | "unique" => command.has_exclusions = true,
                _ => reads_list |= name == "i" || name.starts_with("iL") || name.starts_with("iR"),
            }
        }
        for target in excluded {
            command.has_exclusions |= !command.single_targets.remove(&target);
        }
        if reads_list {
            // Some versions then ignore the targets on the command line.
            command.single_targets.clear();
            (command.has_range, command.range_size) = (true, None);
        }
        command
    }

    fn add_target(&mut self, target: &str) {
        match address_count(target) {
            Some(1) => drop(self.single_targets.insert(canonical(target))),
            count => {
                self.has_range = true;
                self.has_named_range |= !target.contains(':') && target.contains(char::is_alphabetic);
                self.range_size = self.range_size.zip(count).and_then(|(sum, count)| sum.checked_add(count));
            }
        }
    }
}

/// nmap puts double quotes around a word that has blanks, and escapes those inside it.
fn words(line: &str) -> impl Iterator<Item = &str> {
    let (mut is_quoted, mut is_escaped) = (false, false);
    let words = line.split(move |character| {
        is_quoted ^= character == '"' && !is_escaped;
        is_escaped = character == '\\' && !is_escaped;
        character == ' ' && !is_quoted
    });
    words.filter(|word| !word.is_empty()).map(|word| word.trim_matches('"'))
}

fn takes_value(name: &str) -> bool {
    let mut options = OPTIONS_WITH_VALUE.split(' ');
    !name.is_empty() && !FLAGS_LIKE_ABBREVIATIONS.contains(&name) && options.any(|it| it.starts_with(name))
}

/// `None` for a range whose size is not worked out.
fn address_count(target: &str) -> Option<u64> {
    let (host, prefix) =
        target.split_once('/').map_or((target, None), |(host, it)| (host, it.parse::<u32>().ok()));
    let is_octet_range = host.bytes().all(|byte| byte.is_ascii_digit() || b".,-*".contains(&byte));
    if is_octet_range && host.parse::<IpAddr>().is_err() && host.matches('.').count() == 3 {
        // What is out of range, nmap takes for a name.
        let is_valid = host.split(['.', ',', '-', '*']).all(|it| it.is_empty() || it.parse::<u8>().is_ok());
        return (!is_valid).then_some(1);
    }
    let bits: u32 = if host.contains(':') { 128 } else { 32 };
    prefix.map_or(Some(1), |prefix| 1u64.checked_shl(bits.checked_sub(prefix)?))
}

/// One spelling for each name or address.
pub(super) fn canonical(target: &str) -> String {
    let host = target.trim_end_matches("/32").trim_end_matches("/128");
    let address = host.split('%').next().and_then(|address| address.parse::<IpAddr>().ok());
    address.map_or_else(|| host.to_lowercase(), |address| address.to_string())
}
