use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use k8s_openapi::api::core::v1::{ConfigMap, Namespace};
use kube::core::{ApiResource, GroupVersionKind};
use parking_lot::Mutex;
use scanmill_runtime::{
    ObjectKey,
    cache::{Cache, Slim, Watch},
    readiness::Readiness,
    scope::Scope,
};
use scanmill_testkit::{ControlPlane, ControlPlaneOptions, eventually};
use serde::Deserialize;
use serde_json::json;

use crate::{connect, create_note, until};

fn names() -> Cache<String, Slim> {
    Cache::new("ConfigMap", |object: Slim| object.metadata.name)
}

async fn explains(readiness: &Readiness, fix: &str) -> Result<()> {
    eventually("readiness names the fix", async || {
        let reasons = readiness.reasons().join("\n");
        ensure!(reasons.contains(fix), "it says {reasons:?}");
        Ok(())
    })
    .await
}

async fn holds(cache: &Cache<String, Slim>, namespace: &str, expected: &[&str]) -> Result<()> {
    eventually("the cache has caught up", async || {
        let mut names: Vec<_> =
            cache.list_in(namespace).iter().map(|(key, _)| key.name.to_string()).collect();
        names.sort();
        ensure!(names == expected, "it holds {names:?}");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn it_is_ready_only_with_every_page_and_skips_excluded_namespaces() -> Result<()> {
    let plane = ControlPlane::shared().await?;
    let (client, kept, excluded) =
        (connect(plane).await?, plane.namespace().await?, plane.namespace().await?);
    try_join_all((0..260).map(async |number| create_note(&client, &kept, &format!("n{number}")).await))
        .await?;
    create_note(&client, &excluded, "hidden").await?;

    let (notes, namespaces, readiness) = (names(), names(), Readiness::default());
    let scope = Scope::all_except(&format!("kube-*, {excluded}"))?;
    let watch = Watch::of::<ConfigMap>().within(&scope).start(&client, &notes, &readiness);
    let _namespaces = Watch::of::<Namespace>().start(&client, &namespaces, &readiness);
    until("both are listed", readiness.ready()).await?;

    assert_eq!([&kept, &excluded, "kube-system"].map(|name| notes.list_in(name).len()), [260, 0, 0]);
    assert!(namespaces.contains(&ObjectKey::cluster(&*kept)));

    create_note(&client, &kept, "last").await?;
    until("it is listed again", watch.relist()).await?;
    assert_eq!(notes.list_in(&kept).len(), 261);
    Ok(())
}

#[tokio::test]
async fn named_namespaces_need_only_roles_and_a_missing_one_is_explained() -> Result<()> {
    let plane = ControlPlane::shared().await?;
    let namespaces = [plane.namespace().await?, plane.namespace().await?];
    let (admin, client) = (connect(plane).await?, connect(&plane.as_user("scoped", &[]).await?).await?);
    let (cache, readiness, scope) = (names(), Readiness::default(), Scope::only(&namespaces.join(","))?);
    let _watch = Watch::of::<ConfigMap>().within(&scope).start(&client, &cache, &readiness);

    for namespace in &namespaces {
        explains(&readiness, &format!("in namespace {namespace}: bind a Role")).await?;
        for create in
            ["role r --verb=list,watch --resource=configmaps", "rolebinding r --role=r --user=scoped"]
        {
            plane.kubectl(&format!("create {create} -n {namespace}").split(' ').collect::<Vec<_>>()).await?;
        }
        create_note(&admin, namespace, "seen").await?;
        holds(&cache, namespace, &["seen"]).await?;
    }
    until("it is ready", readiness.ready()).await
}

#[tokio::test]
async fn a_missing_crd_is_explained_and_an_undecodable_object_affects_only_itself() -> Result<()> {
    #[derive(Clone, Debug, Deserialize)]
    struct Spec {
        size: u8,
    }
    let plane = ControlPlane::shared().await?;
    let (client, namespace, readiness) =
        (connect(plane).await?, plane.namespace().await?, Readiness::default());
    let cache = Cache::new("Widget", |widget: Slim<Spec>| widget.spec.map(|spec| spec.size));
    let widgets = ApiResource::from_gvk(&GroupVersionKind::gvk("example.com", "v1", "Widget"));
    let watch = Watch::of_resource(widgets.clone()).start(&client, &cache, &readiness);
    explains(&readiness, "does not serve Widget in example.com/v1: install its CRD").await?;

    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "widgets.example.com"},
        "spec": {
            "group": "example.com",
            "scope": "Namespaced",
            "names": {"kind": "Widget", "plural": "widgets"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    });
    plane.install_crds(&crd.to_string()).await?;
    until("it is ready", readiness.ready()).await?;
    for (name, size) in [("bad", 300), ("good", 3)] {
        let widget = json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": name}, "spec": {"size": size}});
        plane.apply_in(&namespace, &widget.to_string()).await?;
    }

    // The first cache learns of them from its watch, the second from a list.
    let listed = Cache::new("Widget", |widget: Slim<Spec>| widget.spec.map(|spec| spec.size));
    let _watches = (watch, Watch::of_resource(widgets).start(&client, &listed, &readiness));
    for cache in [cache, listed] {
        let get = |name| cache.get(&ObjectKey::new(&*namespace, name)).context("it is absent");
        assert_eq!(*eventually("the good one is cached", async || get("good")).await??, Some(3));
        let complaint = get("bad")?.unwrap_err().to_string();
        assert_eq!(complaint, "bad cannot be read: spec.size: invalid value: integer `300`, expected u8");
    }
    Ok(())
}

#[tokio::test]
async fn it_catches_up_after_a_restart_of_the_api_server_and_stops_with_its_handle() -> Result<()> {
    let plane = ControlPlane::start(ControlPlaneOptions::default()).await?;
    let (client, namespace) = (connect(&plane).await?, plane.namespace().await?);
    let (cache, changes) = (names(), Arc::new(Mutex::new(Vec::new())));
    let log = changes.clone();
    cache.subscribe(move |change| log.lock().push(format!("{} {}", change.key.name, change.new.is_some())));
    let scope = Scope::only(&namespace)?;
    let watch = Watch::of::<ConfigMap>().within(&scope).start(&client, &cache, &Readiness::default());
    create_note(&client, &namespace, "doomed").await?;
    create_note(&client, &namespace, "steady").await?;
    holds(&cache, &namespace, &["doomed", "steady"]).await?;

    plane.restart_api_server().await?;
    plane.kubectl(&["delete", "configmap", "doomed", "--namespace", &namespace]).await?;
    create_note(&client, &namespace, "fresh").await?;
    holds(&cache, &namespace, &["fresh", "steady"]).await?;
    changes.lock().sort();
    assert_eq!(*changes.lock(), ["doomed false", "doomed true", "fresh true", "steady true"]);

    drop((watch, cache));
    eventually("the watch has let go of the cache", async || {
        ensure!(Arc::strong_count(&changes) == 1);
        Ok(())
    })
    .await
}
