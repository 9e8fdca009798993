//! The age public key that a secret is encrypted to.

#[expect(deprecated, reason = "X25519 is not post-quantum, but the `age1…` keys that users have are X25519")]
pub(crate) struct Recipient(age::x25519::Recipient);

impl Recipient {
    /// Reads a recipients file with one `age1…` key, as `age-keygen -y` writes it.
    pub fn parse(file: &str) -> Option<Self> {
        let lines = file.trim_start_matches('\u{feff}').lines().map(str::trim);
        let mut keys = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
        let key = keys.next().filter(|key| keys.next().is_none() && is_sound(key))?;
        key.to_lowercase().parse().ok().map(Self)
    }

    /// Gives the armored form.
    pub fn encrypt(&self, secret: &[u8]) -> Result<String, age::EncryptError> {
        age::encrypt_and_armor(&self.0, secret)
    }
}

/// A point of low order shares the secret zero with every key. `age` takes one, and then panics on it.
fn is_sound(key: &str) -> bool {
    let point = bech32::decode(key).ok().and_then(|(_, bytes)| bytes.try_into().ok());
    point.is_some_and(|point| x25519_dalek::x25519([1; 32], point) != [0; 32])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(point: [u8; 32]) -> String {
        bech32::encode::<bech32::Bech32>(bech32::Hrp::parse("age").unwrap(), &point).unwrap()
    }

    #[test]
    fn only_one_sound_key_makes_a_recipient() {
        let sound = key([9; 32]);
        assert!(Recipient::parse(&sound).is_some() && Recipient::parse(&sound.to_uppercase()).is_some());
        assert!(Recipient::parse(&format!("{sound}\n{sound}")).is_none());
        assert!(Recipient::parse(&key([0; 32])).is_none());
    }
}
