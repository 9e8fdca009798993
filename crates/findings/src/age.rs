//! Encrypting a short secret to an X25519 recipient, in the armored form of
//! <https://age-encryption.org/v1>.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use ring::error::Unspecified;
use ring::rand::{SystemRandom, generate};
use ring::{aead, agreement, hkdf, hmac};

const X25519_LABEL: &str = "age-encryption.org/v1/X25519";
const CHUNK_BYTES: usize = 64 << 10;
/// These make one line of 64 characters in base64.
const ARMOR_LINE_BYTES: usize = 48;

pub(crate) struct Recipient([u8; 32]);

impl Recipient {
    /// Reads a recipients file with one `age1…` key, as `age-keygen -y` writes it.
    pub fn parse(file: &str) -> Option<Self> {
        let lines = file.trim_start_matches('\u{feff}').lines().map(str::trim);
        let mut keys = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
        let (prefix, key) = bech32::decode(keys.next()?).ok()?;
        (prefix.to_lowercase() == "age" && keys.next().is_none()).then_some(Self(key.try_into().ok()?))
    }

    pub fn encrypt(&self, secret: &[u8]) -> Result<String, Unspecified> {
        let random = SystemRandom::new();
        let file_key: [u8; 16] = generate(&random)?.expose();
        let mut file = self.header(&file_key, &random)?.into_bytes();

        let nonce: [u8; 16] = generate(&random)?.expose();
        file.extend(nonce);
        let payload_key = derive(&file_key, &nonce, "payload", &aead::CHACHA20_POLY1305)?;
        let payload_key = aead::LessSafeKey::new(payload_key);
        // An empty secret is still one chunk.
        let last = secret.len().saturating_sub(1) / CHUNK_BYTES;
        for index in 0..=last {
            let chunk = secret.chunks(CHUNK_BYTES).nth(index).unwrap_or_default();
            let mut counter = [0; 12];
            counter[3..11].copy_from_slice(&(index as u64).to_be_bytes());
            counter[11] = u8::from(index == last);
            file.extend(seal(&payload_key, counter, chunk)?);
        }

        let lines: Vec<_> = file.chunks(ARMOR_LINE_BYTES).map(|line| STANDARD.encode(line)).collect();
        Ok(format!(
            "-----BEGIN AGE ENCRYPTED FILE-----\n{}\n-----END AGE ENCRYPTED FILE-----\n",
            lines.join("\n")
        ))
    }

    fn header(&self, file_key: &[u8], random: &SystemRandom) -> Result<String, Unspecified> {
        let ephemeral = agreement::EphemeralPrivateKey::generate(&agreement::X25519, random)?;
        let share = ephemeral.compute_public_key()?;
        let recipient = agreement::UnparsedPublicKey::new(&agreement::X25519, self.0);
        let salt = [share.as_ref(), &self.0].concat();
        let wrap_key = agreement::agree_ephemeral(ephemeral, &recipient, |shared| {
            derive(shared, &salt, X25519_LABEL, &aead::CHACHA20_POLY1305)
        })??;
        let wrapped = seal(&aead::LessSafeKey::new(wrap_key), [0; 12], file_key)?;

        let (share, wrapped) = (STANDARD_NO_PAD.encode(share), STANDARD_NO_PAD.encode(wrapped));
        let header = format!("age-encryption.org/v1\n-> X25519 {share}\n{wrapped}\n---");
        let mac = hmac::sign(&derive(file_key, &[], "header", hmac::HMAC_SHA256)?, header.as_bytes());
        Ok(format!("{header} {}\n", STANDARD_NO_PAD.encode(mac)))
    }
}

fn derive<Key, Kind>(secret: &[u8], salt: &[u8], label: &str, kind: Kind) -> Result<Key, Unspecified>
where
    Kind: hkdf::KeyType,
    Key: for<'a> From<hkdf::Okm<'a, Kind>>,
{
    Ok(hkdf::Salt::new(hkdf::HKDF_SHA256, salt).extract(secret).expand(&[label.as_bytes()], kind)?.into())
}

fn seal(key: &aead::LessSafeKey, nonce: [u8; 12], plain: &[u8]) -> Result<Vec<u8>, Unspecified> {
    let mut sealed = plain.to_vec();
    key.seal_in_place_append_tag(aead::Nonce::assume_unique_for_key(nonce), aead::Aad::empty(), &mut sealed)?;
    Ok(sealed)
}
