//! What goes wrong.

use std::cell::Cell;
use std::time::Duration;

use anyhow::{Result, bail};
use fastrand::Rng;
use scanmill_e2e::{PlayedRunners, Receiver, is_status_write};
use scanmill_testkit::proxy::Fault;
use scanmill_testkit::{ControlPlane, Operator, Proxy, Signal, Store, eventually};
use tokio::time::sleep;

use crate::production::leads;

const SPELL: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug)]
pub enum Trouble {
    LeaderKilled,
    LeaderStopped,
    LeaderFrozen,
    ApiServerRestart,
    WatchesExpire,
    Throttling,
    RepliesLost,
    StorageOutage,
    StatusRefused,
    ReceiverHangs,
    RunnersKilled,
}

impl Trouble {
    pub const ALL: [Self; 11] = [
        Self::LeaderKilled,
        Self::LeaderStopped,
        Self::LeaderFrozen,
        Self::ApiServerRestart,
        Self::WatchesExpire,
        Self::Throttling,
        Self::RepliesLost,
        Self::StorageOutage,
        Self::StatusRefused,
        Self::ReceiverHangs,
        Self::RunnersKilled,
    ];
}

pub struct Site<'a> {
    pub plane: &'a ControlPlane,
    pub proxy: &'a Proxy,
    pub store: &'a Store,
    pub receiver: &'a Receiver,
    pub replicas: [Operator; 2],
    pub runners: &'a PlayedRunners<'a>,
    /// How many of those.
    pub killed: Cell<i32>,
}

impl Site<'_> {
    pub async fn suffer(&self, trouble: Trouble, random: &mut Rng) -> Result<()> {
        let (leader, follower) = eventually("a replica leads", async || self.roles().await).await?;
        match trouble {
            Trouble::LeaderKilled => leader.restart().await?,
            Trouble::LeaderStopped => {
                leader.signal(Signal::SIGTERM)?;
                leader.ended().await?;
                leader.restart().await?;
            }
            Trouble::LeaderFrozen => {
                leader.signal(Signal::SIGSTOP)?;
                eventually("the follower leads", async || leads(follower).await).await?;
                sleep(SPELL / 2).await;
                leader.signal(Signal::SIGCONT)?;
            }
            Trouble::ApiServerRestart => self.plane.restart_api_server().await?,
            Trouble::WatchesExpire => {
                self.proxy.hold_watches(|_| true);
                sleep(SPELL).await;
                self.proxy.expire_watches(|_| true);
            }
            Trouble::Throttling => {
                self.spoil(random, 0.6, 0.0);
                sleep(SPELL).await;
            }
            Trouble::RepliesLost => {
                self.spoil(random, 0.0, 0.6);
                sleep(SPELL).await;
            }
            Trouble::StatusRefused => {
                self.proxy.inject(|request| is_status_write(request).then_some(Fault::Refuse(500)));
                sleep(SPELL).await;
            }
            Trouble::ReceiverHangs => self.receiver.hang_for(SPELL).await,
            Trouble::RunnersKilled => {
                for agent in self.runners.agents() {
                    agent.process.kill()?;
                    self.killed.update(|killed| killed + 1);
                }
            }
            Trouble::StorageOutage => {
                self.store.stop()?;
                sleep(SPELL).await;
                self.store.restart().await?;
            }
        }
        self.calm_down(random);
        Ok(())
    }

    /// Even between faults, a few requests fail.
    pub fn calm_down(&self, random: &mut Rng) {
        self.proxy.heal();
        self.spoil(random, 0.01, 0.02);
    }

    /// Gives these shares of the requests a 429, or no reply.
    fn spoil(&self, random: &mut Rng, refused: f32, unanswered: f32) {
        let mut dice = random.fork();
        self.proxy.inject(move |_| match dice.f32() {
            roll if roll < refused => Some(Fault::Refuse(429)),
            roll if roll < refused + unanswered => Some(Fault::DropReply),
            _ => None,
        });
    }

    async fn roles(&self) -> Result<(&Operator, &Operator)> {
        let [first, second] = &self.replicas;
        for (leader, follower) in [(first, second), (second, first)] {
            if leads(leader).await.is_ok() {
                return Ok((leader, follower));
            }
        }
        bail!("both follow")
    }
}
