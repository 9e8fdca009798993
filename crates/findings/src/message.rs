//! The names in a message, for scanners that say nowhere else what a finding is about.
//!
//! The rest of the message is free to change. A message without such a name matches one that has it.

use crate::address::image_repository;
use crate::secrets::without_login;

/// Trivy ends a message about a secret with the line that holds it.
const MATCH: &str = "\nMatch: ";

/// The objects in `Container 'app' of Deployment "web" should set 'runAsUser'`.
pub(crate) fn objects(message: &str) -> Option<String> {
    const KINDS: [&str; 17] = [
        "container",
        "pod",
        "deployment",
        "statefulset",
        "daemonset",
        "replicaset",
        "replicationcontroller",
        "job",
        "cronjob",
        "role",
        "clusterrole",
        "rolebinding",
        "clusterrolebinding",
        "configmap",
        "service",
        "namespace",
        "image",
    ];
    let words: Vec<_> = message.split([' ', '(']).collect();
    let names = words.windows(2).filter_map(|pair| {
        let kind = pair[0].to_ascii_lowercase();
        let name = pair[1].strip_prefix(['\'', '"'])?.split(['\'', '"']).next()?;
        // An image's tag is not what the finding is about.
        let name = if kind == "image" { image_repository(name) } else { name };
        KINDS.contains(&kind.as_str()).then(|| format!("{kind}/{name}"))
    });
    let mut names: Vec<_> = names.collect();
    names.sort();
    names.dedup();
    (!names.is_empty()).then(|| names.join(" "))
}

/// Whether a rule's id names a flaw in a package.
pub(crate) fn is_advisory(rule: &str) -> bool {
    const DATABASES: [&str; 19] = [
        "ALAS", "ALSA-", "BDSA-", "CVE-", "DLA-", "DSA-", "ELSA-", "GHSA-", "GO-", "MAL-", "NSWG-", "OSV-",
        "PYSEC-", "RHSA-", "RUSTSEC-", "SNYK-", "SUSE-SU-", "TEMP-", "USN-",
    ];
    DATABASES.iter().any(|database| rule.starts_with(database))
}

/// The package in `Package: libssl`, `'libssl@3.0.1' is affected` or `a flaw in libssl before 3.0.2`.
pub(crate) fn package(message: &str) -> Option<&str> {
    const FILLERS: &str = "and at before below equal from greater in including installed is less or package \
                           prior than through to up version versions";
    const RATINGS: &str = "cvss of rated rating score severity";
    let is_one_of = |list: &str, word: &str| list.split(' ').any(|it| it.eq_ignore_ascii_case(word));
    let is_version = |word: &str| {
        word.trim_start_matches('v').split_once('.').is_some_and(|(major, _)| major.parse::<u32>().is_ok())
    };
    let mut before = None;
    let mut words =
        message.split_whitespace().map(|word| (word, word.trim_matches(|it| "'\"`(),:.".contains(it))));
    while let Some((written, word)) = words.next() {
        match word.rsplit_once('@') {
            _ if written.eq_ignore_ascii_case("package:") => return words.next().map(|(_, name)| name),
            Some((name, version)) if is_version(version) => return Some(name),
            _ if is_version(word) && before.is_some_and(|name| !is_one_of(RATINGS, name)) => return before,
            _ if is_one_of(FILLERS, word) => {}
            _ => before = Some(word),
        }
    }
    None
}

/// The rest of the line that starts with `label`.
pub(crate) fn labelled<'a>(message: &'a str, label: &str) -> Option<&'a str> {
    message.lines().find_map(|line| line.strip_prefix(label)).map(str::trim).filter(|value| !value.is_empty())
}

pub(crate) fn matched_line(message: &str) -> Option<&str> {
    message.split_once(MATCH).map(|(_, line)| line)
}

/// The message without its matched line, and without the login of any URL in it.
pub(crate) fn without_secrets(message: &str) -> String {
    let message = message.split_once(MATCH).map_or(message, |(before, _)| before);
    message.split_inclusive(char::is_whitespace).map(without_login).collect()
}

/// The header or cookie that one of Nikto's general tests names.
pub(crate) fn header(message: &str) -> Option<String> {
    const LEADS: [&str; 5] =
        ["header missing: ", "uncommon header(s) ", "uncommon header ", "cookie ", "retrieved "];
    let message = message.to_ascii_lowercase();
    let (_, rest) = LEADS.into_iter().find_map(|lead| message.split_once(lead))?;
    rest.split_whitespace().next().map(|name| name.trim_matches(['\'', '"', '.', ':', ',']).to_owned())
}

/// One of ZAP's texts without its HTML tags.
pub(crate) fn without_tags(mut html: &str) -> String {
    let mut text = String::new();
    while let Some((before, after)) =
        html.split_once('<').and_then(|(it, tag)| Some((it, tag.split_once('>')?.1)))
    {
        text.push_str(before);
        html = after;
    }
    text + html
}
