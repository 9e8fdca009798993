//! Transfers over signed URLs.

use std::{
    io::{self, Seek},
    pin::pin,
    sync::{Arc, OnceLock},
    time::Duration,
};

use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt, stream::BoxStream};
use http::{Method, StatusCode, header};
use jiff::Timestamp;
use reqwest::{Certificate, Proxy, RequestBuilder, Response};
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};
use url::{Host, Url};

use crate::{Backoff, Body, ERROR_CODE_HEADER, Error, Refusal, Retry, SignedUrl, Spool};

const CONNECT_LIMIT: Duration = Duration::from_secs(10);
/// A transfer may take as long as it likes, provided that it keeps moving.
const STALL_LIMIT: Duration = Duration::from_secs(30);
/// Shorter than the idle limit of S3 (about 20 s), so that we close a connection before the server does.
const IDLE_LIMIT: Duration = Duration::from_secs(15);
/// Retries here only hide a blip. Callers wait out an outage in their own way.
const RETRY: Backoff = Backoff { first: Duration::from_millis(75), limit: Duration::from_millis(150) };
const ATTEMPTS: u32 = 3;
const RETRY_WINDOW: Duration = Duration::from_secs(5);
const MAX_DOCUMENT_BYTES: usize = 16 << 10;

pub type ByteStream = BoxStream<'static, Result<Bytes, Error>>;
type Observer = dyn Fn(&Method, Outcome, Duration) + Send + Sync;

/// What the store says about a file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Stored {
    pub size: u64,
    /// The ETag without its quotes. It changes when the content does; S3 keeps it when the same bytes are
    /// written again.
    pub version: String,
    pub modified: Option<Timestamp>,
}

/// How one request ended, as a metric label.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Ok,
    Absent,
    Passing,
    Final,
}

impl Outcome {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Absent => "absent",
            Self::Passing => "passing_error",
            Self::Final => "final_error",
        }
    }

    fn of<T>(result: &Result<T, Error>) -> Self {
        match result {
            Ok(_) => Self::Ok,
            Err(error) if error.is_absent() => Self::Absent,
            Err(error) if error.is_passing() => Self::Passing,
            Err(_) => Self::Final,
        }
    }
}

/// An HTTP client that never follows a redirect, which would hand a credential to another host.
pub fn http_client() -> reqwest::ClientBuilder {
    // An error only says that the program has already chosen its provider.
    #[expect(
        deprecated,
        reason = "ring lacks post-quantum key exchange; it is the provider of the workspace"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder()
        .user_agent(concat!("scanmill/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .tcp_nodelay(true)
        .connect_timeout(CONNECT_LIMIT)
        .pool_idle_timeout(IDLE_LIMIT)
}

/// [`http_client`] for URLs like `url`: without the system's CAs for plain HTTP, and without a proxy for loopback.
pub fn http_client_for(url: &Url) -> reqwest::ClientBuilder {
    let builder = if url.scheme() == "https" { http_client() } else { http_client().tls_certs_only([]) };
    if is_loopback(url) { builder.no_proxy() } else { builder }
}

/// Moves files through signed URLs. Clones share their connections.
#[derive(Clone, Default)]
pub struct Client {
    /// By TLS or not, then by loopback or not. Only TLS needs, and pays for, the system's CAs; and no proxy
    /// can reach a port-forward on loopback.
    pools: Arc<[[OnceLock<reqwest::Client>; 2]; 2]>,
    /// Trusted beside the system's CAs.
    authorities: Arc<[Certificate]>,
    /// In place of the environment's.
    proxies: Option<Arc<[Proxy]>>,
    observer: Option<Arc<Observer>>,
}

impl Client {
    pub fn new() -> Self {
        Self::default()
    }

    /// One that also trusts the certificates in `pem`.
    pub fn trusting(pem: &str) -> Result<Self, Error> {
        match Certificate::from_pem_bundle(pem.as_bytes())? {
            none if none.is_empty() => Err(Error::Setup("it holds no certificate in PEM".into())),
            authorities => Ok(Self { authorities: authorities.into(), ..Self::default() }),
        }
    }

    /// One that uses these proxies, which may be none, whatever the environment says.
    pub fn through(self, proxies: Vec<Proxy>) -> Self {
        Self { proxies: Some(proxies.into()), pools: Arc::default(), ..self }
    }

    /// Calls `observer` with the method, outcome and time to the answer of every request, retries included.
    pub fn observed(self, observer: impl Fn(&Method, Outcome, Duration) + Send + Sync + 'static) -> Self {
        Self { observer: Some(Arc::new(observer)), ..self }
    }

    /// Starts a download, or gives `None` if the store says that there is no such file. The size is 0 if a
    /// proxy hides it.
    pub async fn get(&self, url: &SignedUrl) -> Result<Option<(Stored, ByteStream)>, Error> {
        let response = unless_absent(retry(|| self.send(Method::GET, url)).await)?;
        Ok(response.map(|response| (describe(&response), content(response))))
    }

    /// Downloads a file of at most `limit` bytes. The spool is positioned at its start.
    pub async fn download(&self, url: &SignedUrl, limit: u64) -> Result<Option<(Stored, Spool)>, Error> {
        let attempt = || async {
            let response = self.send(Method::GET, url).await?;
            let stored = describe(&response);
            let within_limit = |size| if size <= limit { Ok(()) } else { Err(Error::OverLimit { limit }) };
            within_limit(stored.size)?;
            let (mut chunks, mut spool, mut size) = (content(response), Spool::new(), 0);
            while let Some(chunk) = chunks.try_next().await? {
                size += chunk.len() as u64;
                within_limit(size)?;
                spool = spool.append(chunk).await?;
            }
            spool.rewind()?;
            Ok((Stored { size, ..stored }, spool))
        };
        unless_absent(retry(attempt).await)
    }

    /// Uploads `body` and returns the stored file's version.
    pub async fn put(&self, url: &SignedUrl, body: impl Into<Body>) -> Result<String, Error> {
        self.put_with(url, body.into(), |request| request).await
    }

    /// Uploads `body` only over that `version` of the file, or with `None` only if there is no file. The result
    /// is false if the store has something else, which may be what a try whose answer was lost has left.
    pub async fn replace(&self, url: &SignedUrl, body: Body, version: Option<&str>) -> Result<bool, Error> {
        let on_condition = |request: RequestBuilder| match version {
            Some(version) => request.header(header::IF_MATCH, format!("\"{version}\"")),
            None => request.header(header::IF_NONE_MATCH, "*"),
        };
        match self.put_with(url, body.clone(), on_condition).await {
            Err(error) if error.is_unmet_condition() => Ok(false),
            // Some services that speak S3 have no conditional writes. The digest then tells of a late one.
            Err(Error::Refused(refusal)) if refusal.status == StatusCode::NOT_IMPLEMENTED => {
                self.put(url, body).await.map(|_| true)
            }
            result => result.map(|_| true),
        }
    }

    /// Streams one stored file over another. The result is false if there is none to copy.
    pub async fn copy(&self, from: &SignedUrl, to: &SignedUrl) -> Result<bool, Error> {
        let Some((stored, chunks)) = self.get(from).await? else { return Ok(false) };
        let sent = |request| upload(request, stored.size, chunks);
        self.exchange(Method::PUT, to, sent).await.map(|_| true)
    }

    /// Deletes a file. One that is already gone counts as deleted.
    pub async fn delete(&self, url: &SignedUrl) -> Result<(), Error> {
        unless_absent(retry(|| self.send(Method::DELETE, url)).await).map(drop)
    }

    /// Describes a file through a URL signed for HEAD. S3 gives no reason when it refuses a HEAD, so its 404
    /// is an error here: it may mean that the bucket is missing.
    pub async fn head(&self, url: &SignedUrl) -> Result<Option<Stored>, Error> {
        let response = unless_absent(retry(|| self.send(Method::HEAD, url)).await)?;
        Ok(response.as_ref().map(describe))
    }

    /// Fetches one of S3's short XML documents.
    pub async fn document(&self, url: &SignedUrl) -> Result<String, Error> {
        retry(|| async { short_text(self.send(Method::GET, url).await?).await }).await
    }

    async fn put_with(
        &self,
        url: &SignedUrl,
        body: Body,
        prepare: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<String, Error> {
        let sent = |request| upload(prepare(request), body.size(), body.clone().chunks().err_into());
        Ok(describe(&retry(|| self.exchange(Method::PUT, url, sent)).await?).version)
    }

    async fn send(&self, method: Method, url: &SignedUrl) -> Result<Response, Error> {
        let sent = |request: RequestBuilder| async { accepted(unless_stalled(request.send()).await).await };
        self.exchange(method, url, sent).await
    }

    async fn exchange<Answer: Future<Output = Result<Response, Error>>>(
        &self,
        method: Method,
        url: &SignedUrl,
        send: impl FnOnce(RequestBuilder) -> Answer,
    ) -> Result<Response, Error> {
        let started = Instant::now();
        let result = send(self.request(method.clone(), url)?).await;
        if let Some(observer) = &self.observer {
            observer(&method, Outcome::of(&result), started.elapsed());
        }
        result
    }

    /// A bare request, with no retries and no limit on stalls, for a caller that passes on another's.
    pub fn request(&self, method: Method, url: &SignedUrl) -> Result<RequestBuilder, Error> {
        Ok(self.pool(url)?.request(method, url.0.clone()))
    }

    fn pool(&self, url: &SignedUrl) -> Result<&reqwest::Client, Error> {
        let (tls, loopback) = (url.0.scheme() == "https", is_loopback(&url.0));
        let pool = &self.pools[usize::from(tls)][usize::from(loopback)];
        if let Some(client) = pool.get() {
            return Ok(client);
        }
        let mut builder = http_client_for(&url.0).tls_certs_merge(self.authorities.iter().cloned());
        if let Some(proxies) = self.proxies.as_ref().filter(|_| !loopback) {
            builder = proxies.iter().cloned().fold(builder.no_proxy(), reqwest::ClientBuilder::proxy);
        }
        let client = builder.build()?;
        Ok(pool.get_or_init(|| client))
    }
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

async fn upload(
    request: RequestBuilder,
    size: u64,
    chunks: impl Stream<Item = Result<Bytes, Error>> + Send + 'static,
) -> Result<Response, Error> {
    // Carries a tick for each chunk, or the reason why the next one cannot be read.
    let (report, mut progress) = watch::channel(None);
    let request = request.header(header::CONTENT_LENGTH, size);
    let chunks = chunks.map(move |chunk| match chunk {
        // Nobody listens once the store has refused, and then the rest need not be sent.
        Ok(chunk) => report.send(None).map(|()| chunk).map_err(|_| io::ErrorKind::BrokenPipe.into()),
        Err(error) => {
            report.send_replace(Some(error));
            Err(io::Error::other("the file cannot be read"))
        }
    });
    let mut answer = pin!(request.body(reqwest::Body::wrap_stream(chunks)).send());
    let answer = loop {
        tokio::select! {
            answer = &mut answer => break answer,
            Ok(()) = progress.changed() => {}
            () = sleep(STALL_LIMIT) => return Err(Error::Stalled(STALL_LIMIT)),
        }
    };
    let unreadable = progress.borrow().clone();
    accepted(answer.map_err(|error| unreadable.unwrap_or_else(|| error.into()))).await
}

async fn accepted(answer: Result<Response, Error>) -> Result<Response, Error> {
    let response = answer?;
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    // The answer to a HEAD has no document, but these two stores repeat its code in a header.
    let code = [ERROR_CODE_HEADER, "x-minio-error-code"].iter().find_map(|name| text(&response, name));
    let code = code.unwrap_or_default().to_owned();
    let mut refusal = Refusal::new(status, &short_text(response).await.unwrap_or_default());
    if refusal.code.is_empty() {
        refusal.code = code;
    }
    Err(Error::Refused(refusal))
}

async fn retry<T, F: Future<Output = Result<T, Error>>>(attempt: impl Fn() -> F) -> Result<T, Error> {
    let started = Instant::now();
    let judge = |error: &Error, failures| {
        let may_be_a_blip = error.is_passing() && failures < ATTEMPTS && started.elapsed() < RETRY_WINDOW;
        if may_be_a_blip { Retry::Yes } else { Retry::No }
    };
    RETRY.retry(attempt, judge).await
}

fn unless_absent<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(error) if error.is_absent() => Ok(None),
        result => result.map(Some),
    }
}

async fn unless_stalled<T>(step: impl Future<Output = reqwest::Result<T>>) -> Result<T, Error> {
    Ok(timeout(STALL_LIMIT, step).await.map_err(|_| Error::Stalled(STALL_LIMIT))??)
}

fn content(response: Response) -> ByteStream {
    futures::stream::try_unfold(response, |mut response| async {
        Ok(unless_stalled(response.chunk()).await?.map(|chunk| (chunk, response)))
    })
    .boxed()
}

async fn short_text(response: Response) -> Result<String, Error> {
    let (mut chunks, mut bytes) = (content(response), Vec::new());
    while bytes.len() < MAX_DOCUMENT_BYTES
        && let Some(chunk) = chunks.try_next().await?
    {
        bytes.extend_from_slice(&chunk);
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn describe(response: &Response) -> Stored {
    let dates = jiff::fmt::rfc2822::DateTimeParser::new();
    Stored {
        size: text(response, "content-length").and_then(|size| size.parse().ok()).unwrap_or_default(),
        version: text(response, "etag").unwrap_or_default().trim_matches('"').to_owned(),
        modified: text(response, "last-modified").and_then(|date| dates.parse_timestamp(date).ok()),
    }
}

fn text<'a>(response: &'a Response, header: &str) -> Option<&'a str> {
    response.headers().get(header)?.to_str().ok()
}
