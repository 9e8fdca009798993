//! Answers one request.

use std::{fs::File, io, mem, sync::Arc, time::Duration};

use axum::{
    body::{Body, BodyDataStream, HttpBody},
    response::{IntoResponse, Response},
};
use futures::{StreamExt, stream};
use http::{Method, Request, StatusCode, header, request::Parts};
use jiff::Timestamp;
use tokio::time::timeout;

use super::{
    STALL_LIMIT, SigningKey,
    budget::{CHUNK_BYTES, WideChunks},
    failure::Failure,
    lag::Lag,
    lane::Lane,
    metrics::Metrics,
    volume::{Condition, Volume, version},
};
use crate::Key;

const LINGER_LIMIT: Duration = Duration::from_secs(2);

pub(super) struct Store {
    pub volume: Arc<Volume>,
    key: SigningKey,
    max_file_size: u64,
    /// Apart from the writes, so that no read waits behind a queue of syncs.
    reads: Lane,
    writes: Lane,
    wide_chunks: WideChunks,
    metrics: Arc<Metrics>,
}

impl Store {
    pub fn new(volume: Volume, key: SigningKey, max_file_size: u64) -> Self {
        Self {
            volume: Arc::new(volume),
            key,
            max_file_size,
            reads: Lane::new(),
            writes: Lane::new(),
            wide_chunks: WideChunks::new(),
            metrics: Arc::new(Metrics::new()),
        }
    }

    pub async fn answer(&self, request: Request<Body>, lag: &Arc<Lag>) -> Response {
        let (request, body) = request.into_parts();
        let (method, path) = (&request.method, request.uri.path());
        if let Some(response) = self.about_itself(path, lag).await {
            return response;
        }
        let announced = body.size_hint().lower();
        let mut body = body.into_data_stream();
        let outcome = self.act(&request, announced, &mut body, lag).await;
        self.metrics.count(method, outcome.as_ref().map_or_else(|failure| failure.kind().1, |_| "OK"));
        let failure = match outcome {
            Ok(response) => return response,
            Err(failure) => failure,
        };
        match failure {
            Failure::Absent | Failure::Changed | Failure::UnknownPath => {}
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

    async fn about_itself(&self, path: &str, lag: &Lag) -> Option<Response> {
        let metrics = Arc::clone(&self.metrics);
        let render = move |volume: &Volume| metrics.render(volume).map_err(io::Error::other);
        let text = match path {
            "/livez" => Ok("ok\n".into()),
            "/healthz" => self.on_volume(&self.writes, lag, Volume::probe).await.map(|()| "ok\n".into()),
            "/metrics" => self.on_volume(&self.reads, lag, render).await,
            _ => return None,
        };
        let unwell = |error| (StatusCode::SERVICE_UNAVAILABLE, format!("{}\n", Failure::from(error)));
        Some(text.map_err(unwell).into_response())
    }

    async fn act(
        &self,
        request: &Parts,
        announced: u64,
        body: &mut BodyDataStream,
        lag: &Arc<Lag>,
    ) -> Result<Response, Failure> {
        let key = self.key.verify(&request.method, &request.uri, Timestamp::now())?;
        match request.method {
            Method::GET | Method::HEAD => self.read(key, lag).await,
            Method::PUT if announced > self.max_file_size => Err(Failure::TooLarge(self.max_file_size)),
            Method::PUT => self.write(key, condition(request), announced, body, lag).await,
            Method::DELETE => {
                self.on_volume(&self.writes, lag, move |volume| volume.delete(&key)).await?;
                Ok(StatusCode::NO_CONTENT.into_response())
            }
            _ => Err(Failure::BadMethod),
        }
    }

    async fn read(&self, key: Key, lag: &Arc<Lag>) -> Result<Response, Failure> {
        let (file, metadata) = self
            .on_volume(&self.reads, lag, move |volume| volume.read(&key))
            .await?
            .ok_or(Failure::Absent)?;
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
        Ok((described, inert, self.content(file, lag)?).into_response())
    }

    fn content(&self, file: File, lag: &Arc<Lag>) -> io::Result<Body> {
        let chunk_size = self.wide_chunks.if_spare();
        let chunks = scanmill_transfer::Body::file(file)?.chunks_of(chunk_size.bytes()).boxed();
        let download = (chunks, self.reads.clone(), Arc::clone(lag), chunk_size);
        Ok(Body::from_stream(stream::unfold(download, |(mut chunks, lane, lag, chunk_size)| async {
            let chunk = lane.run(&lag, chunks.next()).await?;
            Some((chunk, (chunks, lane, lag, chunk_size)))
        })))
    }

    async fn write(
        &self,
        key: Key,
        condition: Condition,
        announced: u64,
        body: &mut BodyDataStream,
        lag: &Lag,
    ) -> Result<Response, Failure> {
        let begin = |volume: &Volume| Ok((volume.draft()?, volume.disk()?));
        let (mut draft, mut disk) = self.on_volume(&self.writes, lag, begin).await?;
        let mut room = key.owner().map(|owner| self.volume.shares.reservation(owner));
        let mut make_room = |size, disk| {
            let lacking = room.as_mut().filter(|room| !room.covers(size));
            lacking.map_or(Ok(()), |room| room.grow_to(size, disk)).map_err(Failure::OverShare)
        };
        make_room(announced, disk)?;
        let (chunk_size, mut gathered, mut size) = (self.wide_chunks.if_spare(), Vec::new(), 0);
        while let Some(chunk) = timeout(STALL_LIMIT, body.next()).await.map_err(|_| Failure::Stalled)? {
            let chunk = chunk.map_err(|_| Failure::Incomplete)?;
            size += chunk.len() as u64;
            if size > self.max_file_size {
                return Err(Failure::TooLarge(self.max_file_size));
            }
            // An upload of no stated length may have begun long ago, on an emptier volume.
            if size > announced {
                disk = self.on_volume(&self.writes, lag, Volume::disk).await?;
            }
            make_room(size, disk)?;
            // What arrives is narrow, so a wide chunk is gathered for as long as another piece would fit.
            if gathered.len() + chunk.len() + CHUNK_BYTES <= chunk_size.bytes() {
                gathered.extend_from_slice(&chunk);
                continue;
            }
            let earlier = mem::take(&mut gathered);
            let write = move |_: &Volume| {
                draft.write(&earlier)?;
                draft.write(&chunk).map(|()| draft)
            };
            draft = self.on_volume(&self.writes, lag, write).await?;
        }
        let finish = move |volume: &Volume| {
            draft.write(&gathered)?;
            volume.commit(draft, &key, &condition)
        };
        let metadata = self.on_volume(&self.writes, lag, finish).await?.ok_or(Failure::Changed)?;
        Ok([(header::ETAG, version(&metadata))].into_response())
    }

    async fn on_volume<T: Send + 'static>(
        &self,
        lane: &Lane,
        lag: &Lag,
        work: impl FnOnce(&Volume) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let volume = Arc::clone(&self.volume);
        lane.run(lag, async { tokio::task::spawn_blocking(move || work(&volume)).await }).await?
    }
}

fn condition(request: &Parts) -> Condition {
    match request.headers.get(header::IF_MATCH) {
        Some(version) => Condition::Version(String::from_utf8_lossy(version.as_bytes()).into()),
        None if request.headers.contains_key(header::IF_NONE_MATCH) => Condition::Nothing,
        None => Condition::Anything,
    }
}
