//! Plays a runner's agent: the same requests as the real one, with no process for each scan.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reqwest::{RequestBuilder, Response, StatusCode};
use scanmill_protocol::{Call, Ending, Order, Output, Task, Ticket, Work};
use tokio::time::sleep;

use crate::api::Api;
use crate::ledger::{Ledger, Mark};
use crate::nmap::Target;
use crate::storage::Storage;
use crate::wire::Metadata;

pub struct Agent {
    pub storage: Storage,
    pub ledger: Ledger,
    pub grants: String,
}

impl Agent {
    pub async fn serve(self, api: Api, pod: Metadata) {
        let served = async { self.take_orders(&api.pod_token(&pod.namespace, &pod.name).await?).await };
        if let Err(error) = served.await {
            self.ledger.fault(format!("a runner could not be played: {error:#}"));
        }
    }

    async fn take_orders(&self, token: &str) -> Result<()> {
        let (url, mut call) = (self.grants.replace("/grants", "/runners"), Call::default());
        loop {
            call.number += 1;
            // The operator has dismissed the runner, or the run is over.
            let Ok(answer) = ask(|| self.storage.0.post(&url).bearer_auth(token).json(&call)).await else {
                return Ok(());
            };
            match answer.json().await {
                Ok(Order::Run(task)) => {
                    (call.work, call.served) = (Some(self.scan(task, token).await?), call.served + 1);
                }
                Ok(Order::Drop) => call.work = None,
                Ok(Order::CarryOn { .. }) | Err(_) => {}
            }
        }
    }

    async fn scan(&self, Task { ticket, command, .. }: Task, token: &str) -> Result<Work> {
        let target = Target::from_parameters(&command).context("the task has no target")?;
        let has_run = self
            .ledger
            .book
            .lock()
            .entries
            .get(&target.host)
            .is_some_and(|it| it.at(Mark::Running).is_some());
        ensure!(!has_run, "{} was run twice", target.host);
        self.ledger.mark(&target.host, Mark::Launched);
        self.ledger.mark(&target.host, Mark::Running);
        let Ticket { scan, uid, attempt } = &ticket;
        let grants = format!("{}?scan={scan}&uid={uid}&attempt={attempt}", self.grants);
        let upload = ask(|| self.storage.0.post(&grants).bearer_auth(token)).await?.text().await?;
        self.storage.put(&upload, target.report()).await?;
        self.ledger.mark(&target.host, Mark::Uploaded);
        Ok(Work { ticket, output: Output::default(), ending: Some(Ending::Uploaded) })
    }
}

/// Asks again for as long as the operator cannot tell yet.
async fn ask(request: impl Fn() -> RequestBuilder) -> reqwest::Result<Response> {
    loop {
        match request().send().await? {
            answer if answer.status() == StatusCode::SERVICE_UNAVAILABLE => {
                sleep(Duration::from_millis(100)).await;
            }
            answer => return answer.error_for_status(),
        }
    }
}
