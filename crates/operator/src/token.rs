//! Random secrets.

use ring::rand::{SecureRandom, SystemRandom};

/// 192 random bits, in hex.
pub fn new_token() -> std::io::Result<String> {
    let mut token = [0; 24];
    SystemRandom::new()
        .fill(&mut token)
        .map_err(|_| std::io::Error::other("the system gave no random bytes"))?;
    Ok(hex::encode(token))
}
