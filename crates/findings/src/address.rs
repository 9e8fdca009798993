//! Hosts, ports and image names, as scanners write them.

/// `split_once("://")`, which takes longer to set up than a finding's short texts take to search.
pub(crate) fn split_scheme(url: &str) -> Option<(&str, &str)> {
    url.match_indices(':').find_map(|(at, _)| Some((&url[..at], url[at..].strip_prefix("://")?)))
}

/// The host in a URL or in `host:port`, and the port if there is one.
pub(crate) fn host_and_port(target: &str) -> (&str, Option<&str>) {
    let rest = split_scheme(target).map_or(target, |(_, rest)| rest);
    let authority = rest.split(['/', '?', '#']).next().unwrap_or(rest);
    let authority = authority.rsplit_once('@').map_or(authority, |(_, host)| host);
    let (host, port) = match authority.rsplit_once(':') {
        Some((host, port)) if !host.contains(':') || host.ends_with(']') => (host, Some(port)),
        _ => (authority, None),
    };
    (host.trim_matches(['[', ']']), port)
}

/// The port that a URL names, or else the one that its scheme implies.
pub(crate) fn port_of(target: &str) -> Option<u64> {
    match (host_and_port(target).1, split_scheme(target)) {
        (Some(port), _) => port.parse().ok(),
        (None, Some(("http", _))) => Some(80),
        (None, Some(("https", _))) => Some(443),
        (None, _) => None,
    }
}

/// A host as it stands in a URL.
pub(crate) fn url_host(host: &str) -> String {
    if host.contains(':') { format!("[{host}]") } else { host.to_owned() }
}

/// `registry:5000/app`, from that with `:TAG`, `@DIGEST` or ` (alpine 3.19)` after it.
pub(crate) fn image_repository(image: &str) -> &str {
    let name = image.match_indices('(').find_map(|(at, _)| image[..at].strip_suffix(' ')).unwrap_or(image);
    let last = name.rfind('/').map_or(0, |slash| slash + 1);
    name[last..].find([':', '@']).map_or(name, |cut| &name[..last + cut])
}
