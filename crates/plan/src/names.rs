//! Names that derive from what they belong to, so that making an object twice is "already exists".

use ring::digest::{Context, SHA256};

/// Job names become label values, which hold 63 characters.
const MAX_LENGTH: usize = 63;
const DIGEST_CHARACTERS: usize = 10;

/// A DNS label that starts with as much of `prefix` as fits, and ends in a digest of `seed`.
///
/// Running objects are found again by these names, so the result must never change between releases.
pub fn derived(prefix: &str, seed: &[&str]) -> String {
    let readable: String = prefix
        .chars()
        .map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' })
        .take(MAX_LENGTH - DIGEST_CHARACTERS - 1)
        .collect();
    let name = format!("{}-{}", readable.trim_end_matches('-'), &digest(seed)[..DIGEST_CHARACTERS]);
    name.trim_start_matches('-').to_owned()
}

/// The SHA-256 of `parts` in hex. Moving text from one part to the next changes it.
pub fn digest(parts: &[&str]) -> String {
    let mut context = Context::new(&SHA256);
    for part in parts {
        context.update(&(part.len() as u64).to_be_bytes());
        context.update(part.as_bytes());
    }
    hex::encode(context.finish())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_prefix_gives_a_dns_label() {
        assert!(derived("scan-Example.com", &["uid"]).starts_with("scan-example-com-"));
        assert_eq!(derived(&"x".repeat(300), &["uid"]).len(), MAX_LENGTH);
        assert_eq!(derived("…", &["uid"]).len(), DIGEST_CHARACTERS);
    }

    #[test]
    fn seed_parts_do_not_run_together() {
        assert_ne!(derived("a", &["bc", "d"]), derived("a", &["b", "cd"]));
    }
}
