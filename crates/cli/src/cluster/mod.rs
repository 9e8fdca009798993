//! A cluster as its user reaches it: with their kubeconfig and their rights, and nothing more.

mod download;
mod exceptions;
mod logs;
mod route;
mod selection;

use std::fmt::Debug;
use std::future::ready;
use std::io;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use clap::Args;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use http_body_util::BodyExt;
use k8s_openapi::NamespaceResourceScope;
use kube::api::{ListParams, ObjectList, PostParams};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::core::DeserializeGuard;
use kube::{Api, Client, Config, Resource};
use scanmill_api::Scan;
use serde::de::DeserializeOwned;
use tokio::io::AsyncBufRead;
use tokio_util::io::StreamReader;

pub use self::download::Witness;
pub use self::exceptions::KnownExceptions;
pub use self::logs::Logs;
pub use self::selection::{Name, Selection};
use crate::terminal::say;

const PAGE: u32 = 500;

#[derive(Debug, Args)]
#[command(next_help_heading = "Cluster", about = None, long_about = None)]
pub struct Connection {
    /// The namespace [default: the context's]
    #[arg(short, long)]
    pub namespace: Option<String>,
    /// The kubeconfig context to use
    #[arg(long)]
    context: Option<String>,
    /// The kubeconfig file [default: $KUBECONFIG or ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
}

impl Connection {
    pub async fn config(&self) -> Result<Config> {
        let options = KubeConfigOptions { context: self.context.clone(), ..Default::default() };
        let config = match (&self.kubeconfig, &self.context) {
            (Some(path), _) => {
                let file = Kubeconfig::read_from(path).map_err(plain)?;
                Config::from_custom_kubeconfig(file, &options).await.map_err(plain)
            }
            (None, Some(_)) => Config::from_kubeconfig(&options).await.map_err(plain),
            (None, None) => Config::infer().await.map_err(plain),
        };
        let mut config = config.context("cannot tell which cluster to use")?;
        if let Some(namespace) = &self.namespace {
            config.default_namespace.clone_from(namespace);
        }
        Ok(config)
    }

    /// Names the current context, so that a later `kubectl config use-context` does not move this connection.
    pub fn pin(&mut self) -> Option<&str> {
        let file = self.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from);
        self.context = self.context.take().or(file.ok().and_then(|file| file.current_context));
        self.context.as_deref()
    }

    pub async fn open(&self) -> Result<Cluster> {
        let config = self.config().await?;
        Ok(Cluster {
            server: config.cluster_url.to_string().parse()?,
            namespace: config.default_namespace.clone(),
            client: config.try_into().map_err(brief)?,
        })
    }
}

#[derive(Clone)]
pub struct Cluster {
    client: Client,
    server: url::Url,
    namespace: String,
}

pub trait AnyKind: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned {}
impl<K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned> AnyKind for K {}

/// A kind that lives in a namespace.
pub trait Kind: AnyKind<Scope = NamespaceResourceScope> {}
impl<K: AnyKind<Scope = NamespaceResourceScope>> Kind for K {}

#[derive(Debug, thiserror::Error)]
#[error("the cluster does not have this kind; is scanmill installed?")]
struct UnknownKind;

impl Cluster {
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    pub fn in_namespace(&self, namespace: &str) -> Self {
        Self { namespace: namespace.into(), ..self.clone() }
    }

    pub fn api<K: Resource<DynamicType = (), Scope = NamespaceResourceScope>>(&self) -> Api<K> {
        Api::namespaced(self.client.clone(), &self.namespace)
    }

    /// For a kind that has no namespace, or for all namespaces.
    pub fn everywhere<K: Resource<DynamicType = ()>>(&self) -> Api<K> {
        Api::all(self.client.clone())
    }

    pub async fn get<K: Kind>(&self, name: &str) -> Result<K> {
        let place = || format!("cannot get {} {name} in namespace {}", K::kind(&()), self.namespace());
        self.api().get(name).await.map_err(brief).with_context(place)
    }

    pub async fn create(&self, scan: &Scan) -> Result<Scan> {
        self.api().create(&PostParams::default(), scan).await.map_err(brief).context("cannot create the Scan")
    }

    /// The objects of this namespace that `keep` takes.
    pub async fn list<K: Kind>(&self, params: ListParams, keep: impl Fn(&K) -> bool) -> Result<Vec<K>> {
        list(self.api(), params, keep).await
    }

    /// Sends a GET through the API server, and gives the answer as it comes.
    async fn stream(
        &self,
        request: http::request::Builder,
    ) -> Result<(http::StatusCode, impl AsyncBufRead + Unpin + use<>)> {
        let request = request.body(Vec::new().into())?;
        let response = self.client.send(request).await.map_err(brief)?;
        let status = response.status();
        Ok((status, StreamReader::new(response.into_body().into_data_stream().map_err(io::Error::other))))
    }
}

/// An object that cannot be decoded is told of, and hides no other.
async fn list<K: AnyKind>(
    api: Api<DeserializeGuard<K>>,
    params: ListParams,
    keep: impl Fn(&K) -> bool,
) -> Result<Vec<K>> {
    let objects = paged(params, |params| {
        let api = api.clone();
        async move { api.list(&params).await }
    });
    let kept = objects.try_filter_map(|object| ready(Ok(decoded(object).filter(&keep))));
    kept.try_collect().await.with_context(|| format!("cannot list {}", K::plural(&())))
}

/// A cluster that lacks a kind has none of it.
pub fn unless_unknown<K>(listed: Result<Vec<K>>) -> Result<Vec<K>> {
    listed.or_else(|error| if error.is::<UnknownKind>() { Ok(Vec::new()) } else { Err(error) })
}

/// The items of a list, which `fetch` gets a page at a time.
pub fn paged<T: Clone, Page>(
    params: ListParams,
    fetch: impl Fn(ListParams) -> Page,
) -> impl Stream<Item = Result<T>>
where
    Page: Future<Output = kube::Result<ObjectList<T>>>,
{
    let pages = stream::try_unfold(Some(params.limit(PAGE)), move |params| {
        let asked = params.map(|params| (fetch(params.clone()), params));
        async move {
            let Some((page, params)) = asked else { return anyhow::Ok(None) };
            let page = page.await.map_err(brief)?;
            let next = page.metadata.continue_.filter(|token| !token.is_empty());
            Ok(Some((stream::iter(page.items).map(Ok), next.map(|token| params.continue_token(&token)))))
        }
    });
    pages.try_flatten()
}

pub fn decoded<K: AnyKind>(object: DeserializeGuard<K>) -> Option<K> {
    let mut object = object
        .0
        .map_err(|invalid| {
            let name = invalid.metadata.name.unwrap_or_default();
            say(format_args!(
                "warning: {} {name} cannot be read and is left out: {}",
                K::kind(&()),
                invalid.error
            ));
        })
        .ok()?;
    object.meta_mut().managed_fields = None;
    Some(object)
}

/// What the API server said, or why it could not be asked.
pub fn brief(error: kube::Error) -> anyhow::Error {
    match error {
        kube::Error::Api(status) if status.code == 404 && status.details.is_none() => UnknownKind.into(),
        kube::Error::Api(status) => anyhow!("{}", status.message),
        kube::Error::Service(cause) => {
            anyhow!("cannot reach the API server: {}", scanmill_transfer::root_cause(&*cause))
        }
        other => plain(other),
    }
}

/// kube's errors quote their causes, so the chain would say everything twice.
fn plain(error: impl std::fmt::Display) -> anyhow::Error {
    anyhow!("{error}")
}
