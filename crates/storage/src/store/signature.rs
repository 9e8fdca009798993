//! The store's URLs: `BASE/files/KEY?expires=SECONDS&signature=HEX`.
//!
//! A URL that writes also names the file's `owner`. The signature is an HMAC of the method, the expiry, the
//! decoded key and that owner. It leaves out the host and any path before `/files/`, so a URL still works
//! through a port-forward or the API server's service proxy.

use std::time::Duration;

use http::{Method, Uri};
use jiff::Timestamp;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use ring::hmac;
use scanmill_transfer::SignedUrl;
use url::Url;

use super::failure::Failure;
use crate::{Key, SettingsError};

const PREFIX: &str = "/files/";
const MIN_KEY_BYTES: usize = 16;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_');

pub(crate) struct SigningKey(hmac::Key);

impl SigningKey {
    pub fn new(secret: &str) -> Result<Self, SettingsError> {
        if secret.len() < MIN_KEY_BYTES {
            let problem = format!("must be set to at least {MIN_KEY_BYTES} random characters");
            return Err(SettingsError::new("SCANMILL_STORE_KEY", problem));
        }
        Ok(Self(hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes())))
    }

    /// The key that a request may act on.
    pub(super) fn verify(&self, method: &Method, uri: &Uri, now: Timestamp) -> Result<Key, Failure> {
        let path = uri.path().strip_prefix(PREFIX).ok_or(Failure::UnknownPath)?;
        let key = percent_decode_str(path).decode_utf8().ok().and_then(|key| key.parse().ok());
        let parameter = |name| uri.query()?.split('&').find_map(|pair| pair.strip_prefix(name));
        let key = Key::owned_by(key.ok_or(Failure::BadKey)?, parameter("owner="));
        let expires =
            parameter("expires=").and_then(|text| text.parse().ok()).ok_or(Failure::BadSignature)?;
        let tag =
            parameter("signature=").and_then(|text| hex::decode(text).ok()).ok_or(Failure::BadSignature)?;
        hmac::verify(&self.0, message(method, &key, expires).as_bytes(), &tag)
            .map_err(|_| Failure::BadSignature)?;
        if now.as_second() > expires { Err(Failure::Expired) } else { Ok(key) }
    }
}

/// No part holds a line break, so no two requests share a message.
fn message(method: &Method, key: &Key, expires: i64) -> String {
    let owner = owner(method, key).map(|owner| format!("\n{owner}")).unwrap_or_default();
    format!("scanmill-store-1\n{method}\n{expires}\n{key}{owner}")
}

fn owner<'a>(method: &Method, key: &'a Key) -> Option<&'a str> {
    key.owner().filter(|_| !method.is_safe())
}

pub(crate) struct Signer {
    base: Url,
    key: SigningKey,
}

impl Signer {
    pub fn new(base: Url, key: SigningKey) -> Self {
        Self { base, key }
    }

    pub fn sign(&self, method: &Method, key: &Key, lifetime: Duration) -> SignedUrl {
        let expires = Timestamp::now().as_second().saturating_add_unsigned(lifetime.as_secs());
        let tag = hex::encode(hmac::sign(&self.key.0, message(method, key, expires).as_bytes()));
        let owner = owner(method, key).map(|owner| format!("&owner={owner}")).unwrap_or_default();
        let (base, key) =
            (self.base.path().trim_end_matches('/'), utf8_percent_encode(key.as_str(), ESCAPED));
        let mut url = self.base.clone();
        url.set_path(&format!("{base}{PREFIX}{key}"));
        url.set_query(Some(&format!("expires={expires}{owner}&signature={tag}")));
        url.into()
    }
}
