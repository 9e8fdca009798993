//! The certificates that the replicas share, and which of them to serve when.
//!
//! Each signs itself, and the API server trusts all that have not expired. One is made when the last has
//! used a third of its life, and is first served a sixth of a life later. So it is trusted long before it is
//! served, and long after.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use rcgen::{CertificateParams, DnType, ExtendedKeyUsagePurpose};
use scanmill_tls::Identity;
use serde::{Deserialize, Serialize};

use super::Failure;

/// How far the API server's clock may trail ours.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_hours(1);

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Generation {
    host: String,
    issued: Timestamp,
    expires: Timestamp,
    #[serde(flatten)]
    identity: Identity,
}

impl Generation {
    fn new(host: &str, now: Timestamp, lifetime: Duration) -> Result<Self, Failure> {
        let expires = now.checked_add(lifetime)?;
        let date = |time: Timestamp| rcgen::date_time_ymd(1970, 1, 1) + time.as_duration().unsigned_abs();
        let mut params = CertificateParams::new([host.to_owned()])?;
        params.distinguished_name.push(DnType::CommonName, format!("scanmill webhook {now:.0}"));
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        (params.not_before, params.not_after) = (date(now - CLOCK_SKEW), date(expires));
        Ok(Self { host: host.into(), issued: now, expires, identity: Identity::self_signed(&params)? })
    }

    fn has_lived(&self, sixths: i32, now: Timestamp) -> bool {
        now.duration_since(self.issued) >= self.expires.duration_since(self.issued) / 6 * sixths
    }
}

/// What the Secret holds, the oldest first.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Generations(Vec<Generation>);

impl Generations {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Drops what is of no use any more, and adds a certificate if one is due.
    pub fn renew(&mut self, host: &str, now: Timestamp, lifetime: Duration) -> Result<(), Failure> {
        self.0.retain(|generation| generation.host == host && now < generation.expires);
        if self.0.last().is_none_or(|newest| newest.has_lived(2, now)) {
            self.0.push(Generation::new(host, now, lifetime)?);
        }
        Ok(())
    }

    pub fn bundle(&self) -> String {
        self.0.iter().map(|generation| generation.identity.certificate.as_str()).collect()
    }

    /// Of those that the API server trusts, the newest that is ripe, or else the oldest with time left.
    pub fn to_serve(&self, now: Timestamp, is_trusted: impl Fn(&str) -> bool) -> Option<&Identity> {
        let trusted = || self.0.iter().filter(|generation| is_trusted(&generation.identity.certificate));
        let mut fit = trusted().filter(|generation| !generation.has_lived(5, now));
        let ripe = fit.clone().rfind(|generation| generation.has_lived(1, now));
        ripe.or_else(|| fit.next()).or_else(|| trusted().next_back()).map(|generation| &generation.identity)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIFETIME: Duration = Duration::from_hours(90 * 24);

    fn day(number: i64) -> Timestamp {
        Timestamp::from_second(1_800_000_000 + number * 86_400).unwrap()
    }

    #[test]
    fn a_certificate_is_trusted_for_days_before_and_after_it_is_served() {
        let mut generations = Generations::default();
        let (mut bundles, mut served) = (Vec::new(), Vec::new());
        for today in (0..400).map(day) {
            generations.renew("host", today, LIFETIME).unwrap();
            bundles.push(generations.bundle());
            served.push(generations.to_serve(today, |_| true).unwrap().certificate.clone());
            assert!(generations.0.len() <= 3);
        }
        for (today, certificate) in served.iter().enumerate() {
            let mut around = bundles.iter().take(today + 15).skip(today.saturating_sub(15));
            assert!(around.all(|bundle| bundle.contains(certificate)), "day {today}");
        }
        served.dedup();
        assert_eq!(served.len(), 13);
    }

    #[test]
    fn after_a_long_stop_the_old_certificate_serves_only_until_the_new_one_is_trusted() {
        let mut generations = Generations::default();
        generations.renew("host", day(0), LIFETIME).unwrap();
        let old = generations.bundle();
        generations.renew("host", day(89), LIFETIME).unwrap();
        assert_eq!(generations.to_serve(day(89), |it| it == old).unwrap().certificate, old);
        assert_ne!(generations.to_serve(day(89), |_| true).unwrap().certificate, old);

        generations.renew("renamed", day(89), LIFETIME).unwrap();
        assert!(generations.to_serve(day(89), |it| it == old).is_none());
    }
}
