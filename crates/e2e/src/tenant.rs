//! One namespace, as the team that scans in it sees it.

use std::fmt::Debug;

use anyhow::{Context, Result, ensure};
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Event;
use kube::api::{
    ApiResource, DeleteParams, DynamicObject, GroupVersionKind, ListParams, Patch, PatchParams, TypeMeta,
};
use kube::{Api, Client, Resource, ResourceExt};
use scanmill_api::{Scan, ScanCondition, ScanState, ScanStatus};
use scanmill_testkit::{Cluster, eventually, get};
use serde_json::{Value, json};

pub struct Tenant {
    /// The administrator's view.
    pub cluster: Cluster,
    pub client: Client,
    pub namespace: String,
}

impl Tenant {
    pub async fn new(cluster: &Cluster, namespace: String) -> Result<Self> {
        let cluster = cluster.in_namespace(&namespace).await?;
        Ok(Self { client: cluster.client().await?, cluster, namespace })
    }

    /// `kubectl apply` of these documents, in order.
    pub async fn apply(&self, documents: &[&str]) -> Result<String> {
        self.cluster.apply(&documents.join("\n---\n")).await
    }

    /// Applies these objects on the server, in order. It is far quicker than kubectl.
    pub async fn put(&self, objects: impl IntoIterator<Item = Value>) -> Result<()> {
        let params = PatchParams::apply("test").force().validation_strict();
        for object in objects {
            let name = object["metadata"]["name"].as_str().context("the object has no name")?;
            self.api_of(&object)?.patch(name, &params, &Patch::Apply(&object)).await?;
        }
        Ok(())
    }

    /// The untyped API for objects of the same kind as this one.
    pub fn api_of(&self, object: &Value) -> Result<Api<DynamicObject>> {
        let kind = GroupVersionKind::try_from(serde_json::from_value::<TypeMeta>(object.clone())?)?;
        let (client, resource) = (self.client.clone(), ApiResource::from_gvk(&kind));
        Ok(if kind.kind.starts_with("Cluster") || kind.kind == "Namespace" {
            Api::all_with(client, &resource)
        } else {
            Api::namespaced_with(client, &self.namespace, &resource)
        })
    }

    /// Merges into a Scan's status, as parser and hook pods do.
    pub async fn patch_status(&self, scan: &str, status: Value) -> Result<()> {
        let patch = Patch::Merge(json!({"status": status}));
        // Untyped, since a test may write what no Scan can hold.
        self.api_of(&crate::objects::plain_scan(scan))?
            .patch_status(scan, &PatchParams::default(), &patch)
            .await?;
        Ok(())
    }

    pub async fn delete_scan(&self, scan: &str) -> Result<()> {
        self.api::<Scan>().delete(scan, &DeleteParams::background()).await?;
        Ok(())
    }

    pub async fn loses_scan(&self, scan: &str) -> Result<()> {
        eventually(&format!("Scan {scan} is gone"), async || {
            ensure!(self.api::<Scan>().get_metadata_opt(scan).await?.is_none(), "it is still there");
            Ok(())
        })
        .await
    }

    /// Waits until the Scan has failed for `reason`, in status and in an Event, and returns the description.
    pub async fn fails(&self, scan: &str, reason: &str) -> Result<String> {
        let status = self.reaches(scan, ScanState::Errored).await?;
        let failed = status.condition(ScanCondition::Failed).context("it has no Failed condition")?;
        ensure!(failed.reason == reason, "Scan {scan} failed with {}: {}", failed.reason, failed.message);
        self.event(scan, reason).await?;
        status.error_description.context("it has no description")
    }

    pub fn api<K: Resource<DynamicType = (), Scope = NamespaceResourceScope>>(&self) -> Api<K> {
        Api::namespaced(self.client.clone(), &self.namespace)
    }

    pub async fn list<K>(&self) -> Result<Vec<K>>
    where
        K: Resource<DynamicType = (), Scope = NamespaceResourceScope>,
        K: Clone + Debug + k8s_openapi::serde::de::DeserializeOwned,
    {
        Ok(self.api::<K>().list(&ListParams::default()).await?.items)
    }

    /// Waits until the Scan is in `state`. It is an error if it ends in another.
    pub async fn reaches(&self, scan: &str, state: ScanState) -> Result<ScanStatus> {
        let status = eventually(&format!("Scan {scan} is {state:?}"), async || {
            let found = self.api::<Scan>().get(scan).await?;
            let has_arrived = found.state() == state || found.state().is_finished();
            let status = found.status.filter(|status| status.state.is_some()).context("it has no state")?;
            ensure!(has_arrived, "its status is {status:?}");
            Ok(status)
        })
        .await?;
        ensure!(
            status.state == Some(state),
            "Scan {scan} ended as {:?}: {:?}",
            status.state,
            status.error_description
        );
        Ok(status)
    }

    /// The findings that the Scan's status links to, once it is Done.
    pub async fn findings(&self, scan: &str) -> Result<Vec<Value>> {
        let link =
            self.reaches(scan, ScanState::Done).await?.finding_download_link.context("it has no link")?;
        Ok(serde_json::from_str(&get(&link).await?)?)
    }

    /// Spoils the Scan's link, as the end of the credentials that signed it would. A user who may only get Scans
    /// must see its open port all the same.
    pub async fn findings_are_read_through_a_dead_link(&self, scan: &str) -> Result<()> {
        let link = self.reaches(scan, ScanState::Done).await?.finding_download_link.unwrap_or_default();
        self.patch_status(scan, json!({"findingDownloadLink": link.replace("ignature=", "ignature=00")}))
            .await?;
        self.cluster.kubectl(&["create", "role", "reader", "--verb=get", "--resource=scans"]).await?;
        self.cluster.kubectl(&["create", "rolebinding", "reader", "--role=reader", "--user=reader"]).await?;
        let reader = self.cluster.as_user("reader", &["system:authenticated"]).await?;
        let read =
            async || crate::cli(&reader, &format!("findings {scan} -n {} -o json", self.namespace), 0).await;
        eventually("the reader gets a fresh link", read).await?.says(&["Open Port"]).map(drop)
    }

    /// The Jobs that the Scan of this name owns now.
    pub async fn jobs_of(&self, scan: &str) -> Result<Vec<Job>> {
        let uid = self.api::<Scan>().get(scan).await?.uid();
        let mut jobs = self.list::<Job>().await?;
        jobs.retain(|job| job.owner_references().iter().any(|owner| Some(&owner.uid) == uid.as_ref()));
        Ok(jobs)
    }

    /// Waits for an Event about the object of this name, and returns its message.
    pub async fn event(&self, object: &str, reason: &str) -> Result<String> {
        eventually(&format!("{object} has a {reason} Event"), async || {
            let mut events = self.list::<Event>().await?;
            events.retain(|event| event.involved_object.name.as_deref() == Some(object));
            let reasons: Vec<_> = events.iter().filter_map(|event| event.reason.clone()).collect();
            let event = events.into_iter().find(|event| event.reason.as_deref() == Some(reason));
            event.and_then(|event| event.message).with_context(|| format!("it has {reasons:?}"))
        })
        .await
    }
}
