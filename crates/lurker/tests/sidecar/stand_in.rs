//! A loopback server that gives scripted answers and remembers what it was asked.

use std::{io, net::SocketAddr, sync::Arc};

use anyhow::{Result, ensure};
use axum::{Router, extract::Request, http::StatusCode, serve::Listener};
use futures::StreamExt;
use parking_lot::Mutex;
use scanmill_testkit::eventually;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{ServerConfig, crypto::CryptoProvider},
    server::TlsStream,
};

#[derive(Clone)]
pub struct StandIn {
    pub address: SocketAddr,
    answer: Arc<Mutex<(StatusCode, String)>>,
    asked: Arc<Mutex<Vec<String>>>,
}

impl StandIn {
    pub async fn plain() -> Result<Self> {
        Self::serve(TcpListener::bind("127.0.0.1:0").await?)
    }

    /// Also returns the certificate to trust.
    pub async fn tls() -> Result<(Self, String)> {
        // Chooses the process's TLS provider.
        drop(scanmill_transfer::http_client());
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
        let config = ServerConfig::builder_with_provider(Arc::clone(CryptoProvider::get_default().unwrap()))
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![identity.cert.der().clone()], identity.signing_key.into())?;
        let listener = Tls(TcpListener::bind("127.0.0.1:0").await?, Arc::new(config).into());
        Ok((Self::serve(listener)?, identity.cert.pem()))
    }

    fn serve(listener: impl Listener<Addr = SocketAddr>) -> Result<Self> {
        let this = Self { address: listener.local_addr()?, answer: Arc::default(), asked: Arc::default() };
        let server = this.clone();
        let router = Router::new().fallback(async move |request: Request| {
            let (head, body) = request.into_parts();
            body.into_data_stream().count().await;
            let credential = head.headers.get("authorization").map_or("", |value| value.to_str().unwrap());
            server.asked.lock().push(format!("{} {} {credential}", head.method, head.uri));
            server.answer.lock().clone()
        });
        tokio::spawn(axum::serve(listener, router).into_future());
        Ok(this)
    }

    pub fn url(&self) -> String {
        format!("http://{}/path?signature=hush", self.address)
    }

    pub fn answer(&self, status: u16, body: impl Into<String>) {
        *self.answer.lock() = (StatusCode::from_u16(status).unwrap(), body.into());
    }

    /// The method, path and `Authorization` header of each request so far.
    pub fn asked(&self) -> Vec<String> {
        self.asked.lock().clone()
    }

    pub async fn is_asked_again(&self) -> Result<()> {
        let enough = self.asked().len() + 2;
        eventually("it asks again", async || {
            ensure!(self.asked().len() >= enough);
            Ok(())
        })
        .await
    }
}

struct Tls(TcpListener, TlsAcceptor);

impl Listener for Tls {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            let (socket, peer) = self.0.accept().await.unwrap();
            if let Ok(stream) = self.1.accept(socket).await {
                return (stream, peer);
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.0.local_addr()
    }
}
