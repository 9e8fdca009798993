//! Answers one request.

use std::{io, sync::Arc, time::Duration};

use axum::{
    body::{Body, BodyDataStream, HttpBody},
    response::{IntoResponse, Response},
};
use futures::StreamExt;
use http::{Method, Request, StatusCode, header, request::Parts};
use jiff::Timestamp;
use tokio::time::timeout;

use super::{
    SigningKey,
    failure::Failure,
    volume::{Volume, version},
};
use crate::Key;

const STALL_LIMIT: Duration = Duration::from_mins(1);
const LINGER_LIMIT: Duration = Duration::from_secs(2);

pub(super) struct Store {
    pub volume: Arc<Volume>,
    pub key: SigningKey,
    pub max_file_size: u64,
}

impl Store {
    pub async fn answer(&self, request: Request<Body>) -> Response {
        let (request, body) = request.into_parts();
        if request.uri.path() == "/healthz" {
            return "ok\n".into_response();
        }
        let announced = body.size_hint().lower();
        let mut body = body.into_data_stream();
        let failure = match self.act(&request, announced, &mut body).await {
            Ok(response) => return response,
            Err(failure) => failure,
        };
        let (method, path) = (&request.method, request.uri.path());
        match failure {
            Failure::Absent | Failure::UnknownPath => {}
            Failure::Full | Failure::Volume(_) => tracing::error!(%method, path, "{failure}"),
            _ => tracing::warn!(%method, path, "{failure}"),
        }
        // Closing a socket with unread data resets it, and the client would lose the answer. A client that
        // waits for "100 Continue" has sent nothing, and reading would invite it to.
        if method == Method::PUT && !request.headers.contains_key(header::EXPECT) {
            tokio::spawn(timeout(LINGER_LIMIT, async move { while let Some(Ok(_)) = body.next().await {} }));
        }
        failure.into_response()
    }

    async fn act(
        &self,
        request: &Parts,
        announced: u64,
        body: &mut BodyDataStream,
    ) -> Result<Response, Failure> {
        let key = self.key.verify(&request.method, &request.uri, Timestamp::now())?;
        match request.method {
            Method::GET | Method::HEAD => self.read(key).await,
            Method::PUT if announced > self.max_file_size => Err(Failure::TooLarge(self.max_file_size)),
            Method::PUT => self.write(key, body).await,
            Method::DELETE => {
                self.on_volume(move |volume| volume.delete(&key)).await?;
                Ok(StatusCode::NO_CONTENT.into_response())
            }
            _ => Err(Failure::BadMethod),
        }
    }

    async fn read(&self, key: Key) -> Result<Response, Failure> {
        let (file, metadata) =
            self.on_volume(move |volume| volume.read(&key)).await?.ok_or(Failure::Absent)?;
        let modified = Timestamp::try_from(metadata.modified()?).unwrap_or_default();
        let described = [
            (header::CONTENT_LENGTH, metadata.len().to_string()),
            (header::ETAG, version(&metadata)),
            (header::LAST_MODIFIED, modified.strftime("%a, %d %b %Y %H:%M:%S GMT").to_string()),
        ];
        // Reports quote scanned systems, so a browser must never render one.
        let inert = [
            (header::CONTENT_TYPE, "application/octet-stream"),
            (header::CONTENT_DISPOSITION, "attachment"),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::CACHE_CONTROL, "no-store"),
        ];
        Ok((described, inert, Body::from_stream(crate::Body::file(file)?.chunks())).into_response())
    }

    async fn write(&self, key: Key, body: &mut BodyDataStream) -> Result<Response, Failure> {
        let mut draft = self.on_volume(Volume::draft).await?;
        let mut size = 0;
        while let Some(chunk) = timeout(STALL_LIMIT, body.next()).await.map_err(|_| Failure::Stalled)? {
            let chunk = chunk.map_err(|_| Failure::Incomplete)?;
            size += chunk.len() as u64;
            if size > self.max_file_size {
                return Err(Failure::TooLarge(self.max_file_size));
            }
            draft = self.on_volume(move |_| draft.write(&chunk).map(|()| draft)).await?;
        }
        let metadata = self.on_volume(move |volume| volume.commit(draft, &key)).await?;
        Ok([(header::ETAG, version(&metadata))].into_response())
    }

    async fn on_volume<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Volume) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let volume = Arc::clone(&self.volume);
        tokio::task::spawn_blocking(move || work(&volume)).await?
    }
}
