//! Relays the events of open watches, and holds, cuts or expires them on demand.

use std::sync::Mutex;

use anyhow::{Result, anyhow};
use bytes::{Bytes, BytesMut};
use futures::channel::oneshot;
use futures::{StreamExt, stream};
use http::{Response, header};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use serde_json::json;
use tokio::sync::watch;

use super::{Body, Request, failure, lock};

type Filter = Box<dyn Fn(&Request) -> bool + Send + Sync>;

#[derive(Clone, Copy)]
pub(super) enum Order {
    Cut,
    Expire,
}

#[derive(Default)]
pub(super) struct Watches {
    held: watch::Sender<Option<Filter>>,
    open: Mutex<Vec<(Request, oneshot::Sender<Order>)>>,
}

impl Watches {
    pub fn hold(&self, which: Option<Filter>) {
        self.held.send_replace(which);
    }

    pub fn end(&self, which: impl Fn(&Request) -> bool, order: Order) -> usize {
        let mut open = lock(&self.open);
        open.extract_if(.., |(request, _)| which(request))
            .filter_map(|(_, watch)| watch.send(order).ok())
            .count()
    }

    pub fn relay(&self, request: Request, response: Response<kube::client::Body>) -> Response<Body> {
        let (sender, order) = oneshot::channel();
        lock(&self.open).push((request.clone(), sender));
        let kind = response.headers().get(header::CONTENT_TYPE);
        let is_json = kind.is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"));
        response.map(|upstream| {
            let events =
                Events { request, upstream, is_json, unsent: BytesMut::new(), held: self.held.subscribe() };
            let chunks = stream::unfold(Some((events, order)), |state| async {
                let (mut events, mut order) = state?;
                tokio::select! {
                    biased;
                    Ok(order) = &mut order => Some((last_words(order), None)),
                    chunk = events.next() => Some((chunk.transpose()?, Some((events, order)))),
                }
            });
            StreamBody::new(chunks.map(|chunk| chunk.map(Frame::data))).boxed_unsync()
        })
    }
}

fn last_words(order: Order) -> Result<Bytes> {
    match order {
        Order::Cut => Err(anyhow!("the watch is cut")),
        Order::Expire => {
            Ok(format!("{}\n", json!({"type": "ERROR", "object": failure(410, "Expired")})).into())
        }
    }
}

struct Events {
    request: Request,
    upstream: kube::client::Body,
    is_json: bool,
    unsent: BytesMut,
    held: watch::Receiver<Option<Filter>>,
}

impl Events {
    /// The next events. JSON ones are passed on whole, so that an expiry never lands in the middle of one.
    async fn next(&mut self) -> Result<Option<Bytes>> {
        while let Some(frame) = self.upstream.frame().await {
            self.unsent.extend_from_slice(&frame?.into_data().unwrap_or_default());
            if let Some(last) = self.unsent.iter().rposition(|&byte| byte == b'\n' || !self.is_json) {
                self.held.wait_for(|held| !held.as_ref().is_some_and(|holds| holds(&self.request))).await?;
                return Ok(Some(self.unsent.split_to(last + 1).freeze()));
            }
        }
        Ok(None)
    }
}
