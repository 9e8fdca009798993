use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{ListParams, ObjectMeta, PostParams, WatchEvent, WatchParams};
use kube::{Api, Client, ResourceExt};
use scanmill_testkit::proxy::Fault;
use scanmill_testkit::{ControlPlane, Proxy};
use tokio::time::timeout;

/// A proxy, and one namespace's ConfigMaps as seen through it and past it.
struct Setup {
    proxy: Proxy,
    proxied: Api<ConfigMap>,
    direct: Api<ConfigMap>,
}

async fn setup() -> Result<Setup> {
    let plane = ControlPlane::shared().await?;
    let admin = plane.in_namespace(&plane.namespace().await?).await?;
    let proxy = Proxy::start(&admin).await?;
    let mut config = proxy.config().await?;
    config.default_retry = false;
    let proxied = Api::default_namespaced(Client::try_from(config)?);
    Ok(Setup { proxy, proxied, direct: Api::default_namespaced(admin.client().await?) })
}

async fn create(api: &Api<ConfigMap>, name: &str) -> kube::Result<ConfigMap> {
    let metadata = ObjectMeta { name: Some(name.to_owned()), ..ObjectMeta::default() };
    api.create(&PostParams::default(), &ConfigMap { metadata, ..ConfigMap::default() }).await
}

async fn watch(api: &Api<ConfigMap>) -> Result<BoxStream<'static, kube::Result<WatchEvent<ConfigMap>>>> {
    let version = api.list(&ListParams::default()).await?.metadata.resource_version.unwrap_or_default();
    Ok(api.watch(&WatchParams::default(), &version).await?.boxed())
}

#[tokio::test]
async fn a_refused_write_has_no_effect_and_one_whose_reply_is_dropped_has() -> Result<()> {
    let Setup { proxy, proxied, direct } = setup().await?;

    proxy.inject(|_| Some(Fault::Refuse(429)));
    let refusal = create(&proxied, "refused").await;
    assert!(matches!(&refusal, Err(kube::Error::Api(status)) if status.code == 429), "{refusal:?}");
    assert!(direct.get_opt("refused").await?.is_none());

    proxy.inject(|request| request.is_write().then_some(Fault::DropReply));
    assert!(create(&proxied, "unanswered").await.is_err());
    proxied.get("unanswered").await?;

    let requests = proxy.requests();
    let seen: Vec<_> = requests.iter().map(|r| (r.method.as_str(), r.resource(), r.fault)).collect();
    let writes = [Fault::Refuse(429), Fault::DropReply].map(|fault| ("POST", "configmaps", Some(fault)));
    assert_eq!(seen, [writes[0], writes[1], ("GET", "configmaps", None)]);
    Ok(())
}

#[tokio::test]
async fn a_delayed_request_succeeds_late() -> Result<()> {
    const DELAY: Duration = Duration::from_millis(300);
    let Setup { proxy, proxied, .. } = setup().await?;
    proxy.inject(|_| Some(Fault::Delay(DELAY)));
    let start = Instant::now();
    create(&proxied, "late").await?;
    assert!(start.elapsed() >= DELAY);
    Ok(())
}

#[tokio::test]
async fn held_events_arrive_once_the_proxy_is_healed() -> Result<()> {
    let Setup { proxy, proxied, direct } = setup().await?;
    let mut events = watch(&proxied).await?;
    proxy.hold_watches(|watch| watch.resource() == "configmaps");
    create(&direct, "held").await?;
    assert!(timeout(Duration::from_millis(500), events.next()).await.is_err());

    proxy.heal();
    let event = events.try_next().await?.context("the watch ended")?;
    assert!(matches!(&event, WatchEvent::Added(added) if added.name_any() == "held"), "{event:?}");
    Ok(())
}

#[tokio::test]
async fn an_expired_watch_ends_with_410_and_a_cut_one_with_no_event() -> Result<()> {
    let Setup { proxy, proxied, .. } = setup().await?;
    let expired = watch(&proxied).await?;
    assert_eq!(proxy.expire_watches(|watch| watch.resource() == "pods"), 0);
    assert_eq!(proxy.expire_watches(|_| true), 1);
    let events: Vec<_> = expired.try_collect().await?;
    assert!(matches!(&events[..], [WatchEvent::Error(status)] if status.code == 410), "{events:?}");

    let mut cut = watch(&proxied).await?;
    assert_eq!(proxy.cut_watches(|_| true), 1);
    assert!(!matches!(cut.next().await, Some(Ok(_))));
    Ok(())
}

#[tokio::test]
async fn the_proxy_keeps_the_identity_it_was_started_with() -> Result<()> {
    let proxy = Proxy::start(&ControlPlane::shared().await?.as_user("ada", &[]).await?).await?;
    let name = proxy.kubectl(&["auth", "whoami", "--output=jsonpath={.status.userInfo.username}"]).await?;
    assert_eq!(name, "ada");
    Ok(())
}
