//! Leader election on a Lease, by the same rules as client-go's elector so that the two can share one.
//!
//! Every write is conditional on the version last read. No wall clock is trusted: a follower counts
//! the lease duration from when it saw the Lease change, and the leader counts its shorter renew
//! deadline from before it sent that change.

use std::time::Duration;

use futures::{StreamExt, stream::BoxStream};
use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta},
};
use kube::{Api, Client, api::PostParams, runtime::watcher};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

pub use crate::leadership::Leadership;
use crate::leadership::{LEADER, Term};
use crate::{
    ObjectKey,
    client::{LocalError, WATCH_SECONDS},
    with_causes,
};

#[derive(Clone, Copy, Debug)]
pub struct Timing {
    /// How long followers wait after the last renewal they saw.
    pub lease_duration: Duration,
    /// How long the leader acts after a renewal.
    pub renew_deadline: Duration,
    /// The time between renewals, and between a follower's looks at the Lease.
    pub retry_period: Duration,
}

impl Default for Timing {
    fn default() -> Self {
        let [lease_duration, renew_deadline, retry_period] = [15, 10, 2].map(Duration::from_secs);
        Self { lease_duration, renew_deadline, retry_period }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("leader election needs 0 < retry period < renew deadline < lease duration, but has {0:?}")]
pub struct BadTiming(Timing);

/// One replica's part in the election.
pub struct Elector {
    api: Api<Lease>,
    name: String,
    identity: String,
    timing: Timing,
    leadership: Leadership,
    /// The Lease as last read or written.
    seen: Option<Lease>,
    /// When another holder's claim runs out.
    free_at: Instant,
}

impl Elector {
    /// `client` must be a [`direct`](crate::client::direct) one. `replica`, usually the pod's name,
    /// gets a random suffix so that no two processes share an identity.
    pub fn new(client: Client, lease: &ObjectKey, replica: &str, timing: Timing) -> Result<Self, BadTiming> {
        let Timing { lease_duration, renew_deadline, retry_period } = timing;
        if retry_period.is_zero() || retry_period >= renew_deadline || renew_deadline >= lease_duration {
            return Err(BadTiming(timing));
        }
        LEADER.set(0);
        Ok(Self {
            api: Api::namespaced(client, &lease.namespace),
            name: lease.name.to_string(),
            identity: format!("{replica}_{:016x}", fastrand::u64(..)),
            timing,
            leadership: Leadership::following(),
            seen: None,
            free_at: Instant::now(),
        })
    }

    pub fn leadership(&self) -> Leadership {
        self.leadership.clone()
    }

    /// Stands for election, again after each loss, until `stop`; then releases the Lease. Cancel
    /// `stop` only after the workers have ended, since a follower takes over at once.
    pub async fn run(mut self, stop: CancellationToken) {
        let leadership = self.leadership();
        tokio::select! {
            () = stop.cancelled() => {}
            () = self.campaign() => {}
            () = report(&leadership) => {}
        }
        leadership.set(Term::Following);
        LEADER.set(0);
        if let Err(error) = within(self.request_limit(), self.release()).await {
            tracing::warn!("cannot release the Lease, so it will expire: {}", with_causes(&error));
        }
    }

    /// Short enough that one hung request leaves time for another renewal.
    fn request_limit(&self) -> Duration {
        self.timing.renew_deadline / 2
    }

    async fn campaign(&mut self) {
        let mut changes = None;
        loop {
            let next_try = Instant::now() + self.timing.retry_period;
            match within(self.request_limit(), self.step()).await {
                Ok(()) => {}
                Err(error) if is_lost_race(&error) => {
                    tracing::debug!("another replica wrote the Lease first");
                }
                Err(error) => {
                    tracing::warn!(lease = self.name, "cannot hold the Lease: {}", with_causes(&error));
                }
            }
            if self.leadership.is_leader() {
                changes = None;
                sleep_until(next_try).await;
            } else {
                let expiry = Some(self.free_at).filter(|expiry| *expiry > Instant::now());
                tokio::select! {
                    () = sleep_until(expiry.unwrap_or(next_try).min(next_try)) => {}
                    _ = changes.get_or_insert_with(|| self.changes()).next() => {}
                }
            }
        }
    }

    /// Fires when the Lease changes. It only hurries the next look, so a broken watch costs at
    /// most one retry period.
    fn changes(&self) -> BoxStream<'static, ()> {
        let selector = format!("metadata.name={}", self.name);
        let config = watcher::Config::default().fields(&selector).timeout(WATCH_SECONDS);
        let pause = self.timing.retry_period;
        let events = watcher(self.api.clone(), config).filter_map(move |event| async move {
            if event.is_err() {
                sleep(pause).await;
            }
            event.ok().filter(|event| !matches!(event, watcher::Event::Init)).map(drop)
        });
        events.boxed()
    }

    async fn step(&mut self) -> kube::Result<()> {
        // A leader knows the Lease's version, so a renewal is one request.
        if self.holder() == Some(&self.identity) {
            match self.claim().await {
                Err(error) if is_lost_race(&error) => {}
                result => return result,
            }
        }
        self.read().await?;
        if Instant::now() >= self.free_at { self.claim().await } else { Ok(()) }
    }

    fn spec(&self) -> Option<&LeaseSpec> {
        self.seen.as_ref()?.spec.as_ref()
    }

    fn holder(&self) -> Option<&str> {
        self.spec()?.holder_identity.as_deref().filter(|holder| !holder.is_empty())
    }

    async fn read(&mut self) -> kube::Result<()> {
        let lease = self.api.get_opt(&self.name).await?;
        let before = std::mem::replace(&mut self.seen, lease).and_then(|lease| lease.spec);
        // Deleting the Lease does not stop its holder, so the claim last seen still has to run out.
        if self.seen.is_none() || self.spec() == before.as_ref() {
            return Ok(());
        }
        self.free_at = Instant::now();
        if self.holder().is_some_and(|holder| holder != self.identity) {
            let seconds = self.spec().and_then(|spec| spec.lease_duration_seconds?.try_into().ok());
            self.free_at += seconds.map_or(self.timing.lease_duration, Duration::from_secs);
            self.leadership.set(Term::Following);
        }
        Ok(())
    }

    async fn claim(&mut self) -> kube::Result<()> {
        let now = MicroTime(jiff::Timestamp::now());
        let mut spec = self.spec().cloned().unwrap_or_default();
        if self.holder() != Some(&self.identity) {
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time = Some(now.clone());
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        spec.renew_time = Some(now);
        let seconds = self.timing.lease_duration.as_millis().div_ceil(1000);
        spec.lease_duration_seconds = Some(seconds.try_into().unwrap_or(i32::MAX));

        let deadline = Instant::now() + self.timing.renew_deadline;
        self.write(spec).await?;
        self.leadership.set(Term::Until(deadline));
        Ok(())
    }

    async fn release(&mut self) -> kube::Result<()> {
        loop {
            // A renewal cut off by the shutdown may land at any moment, so read first.
            self.read().await?;
            let Some(spec) = self.spec().filter(|_| self.holder() == Some(&self.identity)) else {
                return Ok(());
            };
            let released = LeaseSpec {
                holder_identity: Some(String::new()),
                lease_duration_seconds: Some(1),
                ..spec.clone()
            };
            match self.write(released).await {
                Err(error) if is_lost_race(&error) => {}
                result => return result,
            }
        }
    }

    async fn write(&mut self, spec: LeaseSpec) -> kube::Result<()> {
        let (params, spec) = (PostParams::default(), Some(spec));
        let written = if let Some(seen) = &self.seen {
            self.api.replace(&self.name, &params, &Lease { metadata: seen.metadata.clone(), spec }).await?
        } else {
            let metadata = ObjectMeta { name: Some(self.name.clone()), ..ObjectMeta::default() };
            self.api.create(&params, &Lease { metadata, spec }).await?
        };
        self.seen = Some(written);
        Ok(())
    }
}

async fn report(leadership: &Leadership) {
    loop {
        leadership.gained().await;
        LEADER.set(1);
        tracing::info!("became the leader");
        leadership.lost().await;
        LEADER.set(0);
        tracing::warn!("lost the leadership");
    }
}

async fn within(limit: Duration, requests: impl Future<Output = kube::Result<()>>) -> kube::Result<()> {
    timeout(limit, requests).await.map_err(|_| kube::Error::Service(LocalError::TimedOut(limit).into()))?
}

fn is_lost_race(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Api(status) if status.code == 409)
}

#[cfg(test)]
mod tests;
