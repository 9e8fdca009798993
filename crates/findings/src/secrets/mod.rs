//! Keeps credentials out of findings, and yet tells one from another.

mod http;
mod quoted;
mod scanners;
mod stored;
mod text;

use std::borrow::Cow;

use ring::digest::{SHA256, digest};

pub(crate) use self::http::{curl_command, header_value, message};
pub(crate) use self::quoted::{is_secret_weakness, speaks_of_secrets, without_quoted};
pub(crate) use self::scanners::{
    extracted_digest, ffuf_headers, is_nuclei_leak, strings, whole, zap_instance,
};
pub(crate) use self::text::{is_secret_name, logins, template, text};

/// Stands where a secret was. gitleaks writes the same.
pub(crate) const MASK: &str = "REDACTED";

/// The advice for any secret that has leaked.
pub(crate) const REVOKE: &str = "Revoke the secret, then remove it.";

/// Tells secrets apart, and is too short to tell which one it was.
///
/// It has one bit for each byte of the secret, up to 32. Even a password that a person chose has about
/// twice that much to guess, so most of the guesses that fit the digest are wrong.
pub(crate) fn secret_digest(secret: &str) -> String {
    hex_digest(secret.as_bytes(), (secret.len() / 4).clamp(1, 8))
}

/// The same for code, which may hold a secret: 16 bits, whatever its layout.
pub(crate) fn code_digest(code: &str) -> String {
    hex_digest(code.split_whitespace().collect::<String>().as_bytes(), 4)
}

fn hex_digest(bytes: &[u8], digits: usize) -> String {
    let start = digest(&SHA256, bytes).as_ref().first_chunk().map_or(0, |start| u32::from_be_bytes(*start));
    format!("{start:08x}")[..digits].to_owned()
}

/// A URL without the user and password before its host.
pub(crate) fn without_login(url: &str) -> Cow<'_, str> {
    let Some((scheme, rest)) = crate::address::split_scheme(url) else { return url.into() };
    let authority = rest.split(['/', '?', '#']).next().unwrap_or(rest);
    authority.rfind('@').map_or(url.into(), |at| format!("{scheme}://{}", &rest[at + 1..]).into())
}
