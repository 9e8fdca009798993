//! The far end of a webhook.

use std::net::Ipv4Addr;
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
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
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

    pub async fn bodies(&self) -> Vec<Value> {
        self.bodies.lock().await.clone()
    }
}
