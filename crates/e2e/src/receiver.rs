//! The far end of a webhook.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;

use anyhow::Result;
use axum::http::{StatusCode, Uri};
use axum::{Json, Router};
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::sync::Mutex;
use tokio::task::JoinSet;

/// Keeps every body that it is sent. It accepts them all, save those sent to `/refuse`.
pub struct Receiver {
    pub url: String,
    bodies: Arc<Mutex<Vec<Value>>>,
    _server: JoinSet<std::io::Result<()>>,
}

impl Receiver {
    pub async fn start() -> Result<Self> {
        Self::start_on(Ipv4Addr::LOCALHOST.into()).await
    }

    pub async fn start_on(address: IpAddr) -> Result<Self> {
        let listener = TcpListener::bind((address, 0)).await?;
        let url = format!("http://{}", listener.local_addr()?);
        let bodies = Arc::<Mutex<Vec<Value>>>::default();
        let kept = bodies.clone();
        let receive = move |uri: Uri, Json(body)| async move {
            kept.lock().await.push(body);
            if uri.path() == "/refuse" { StatusCode::BAD_REQUEST } else { StatusCode::OK }
        };
        let mut server = JoinSet::new();
        server.spawn(axum::serve(listener, Router::new().fallback(receive)).into_future());
        Ok(Self { url, bodies, _server: server })
    }

    /// Answers no request until this time has passed.
    pub async fn hang_for(&self, time: std::time::Duration) {
        let _held = self.bodies.lock().await;
        tokio::time::sleep(time).await;
    }

    /// The title of each Slack message so far, and with it the first of its sections.
    pub async fn messages(&self) -> Vec<String> {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let message = |body: &Value| text(&body["text"]) + "\n" + &text(&body["blocks"][2]["text"]["text"]);
        self.bodies.lock().await.iter().map(message).collect()
    }

    pub async fn bodies(&self) -> Vec<Value> {
        self.bodies.lock().await.clone()
    }
}
