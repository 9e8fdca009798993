//! The list of webhooks: which writes each one sees, and what answers them.

use futures::future::BoxFuture;
use kube::Resource;
use kube::core::ApiResource;
use scanmill_api::{
    ClusterDiscoveryPolicy, ClusterFindingException, DiscoveryPolicy, FindingException, Scan,
};
use scanmill_plan::admission::{CHECKS, DEFAULTS};
use scanmill_runtime::scope::Scope;

use super::Reviewer;
use super::verdict::{Request, Verdict};
use super::{author, guard};

/// One kind's review in one phase. It never sees a deletion or a write to a subresource.
pub struct Webhook {
    pub phase: Phase,
    pub resource: ApiResource,
    /// A CEL condition for the updates that it sees, or none to see no update.
    pub updates: Option<String>,
    /// A CEL condition for the creations that it sees.
    pub creations: String,
    pub review: Review,
}

type Review = for<'a> fn(&'a Reviewer, &'a Request) -> BoxFuture<'a, Verdict>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Before the CRD's own rules. Only this phase may patch the object.
    Mutate,
    Validate,
}

pub fn all(scope: &Scope) -> Vec<Webhook> {
    let mut webhooks = vec![Webhook {
        phase: Phase::Mutate,
        resource: ApiResource::erase::<Scan>(&()),
        creations: "true".into(),
        updates: None,
        review: |reviewer, request| Box::pin(guard::add_defaults(reviewer, request)),
    }];
    // An installation for a few namespaces must not be able to block what all of them share.
    let checks = CHECKS.iter().filter(|check| check.is_namespaced || scope.namespaces().is_none());
    webhooks.extend(checks.map(|check| Webhook {
        phase: Phase::Validate,
        resource: (check.resource)(),
        creations: sets_any(check.fields()),
        updates: Some(changes_any(check.fields().chain([DEFAULTS]))),
        review: |reviewer, request| Box::pin(guard::check(reviewer, request)),
    }));
    webhooks.extend(authored::<DiscoveryPolicy, ClusterDiscoveryPolicy>(scope, |reviewer, request| {
        Box::pin(author::stamp_policy(reviewer, request))
    }));
    webhooks.extend(authored::<FindingException, ClusterFindingException>(scope, |_, request| {
        Box::pin(async { Ok(author::stamp_exception(request)) })
    }));
    webhooks
}

/// Those that record who wrote an object of these twin kinds.
fn authored<Local, Cluster>(scope: &Scope, review: Review) -> impl Iterator<Item = Webhook>
where
    Local: Resource<DynamicType = ()>,
    Cluster: Resource<DynamicType = ()>,
{
    let cluster_wide = scope.namespaces().is_none().then(|| ApiResource::erase::<Cluster>(&()));
    cluster_wide.into_iter().chain([ApiResource::erase::<Local>(&())]).map(move |resource| Webhook {
        phase: Phase::Mutate,
        resource,
        creations: "true".into(),
        updates: Some(author::updates()),
        review,
    })
}

impl Webhook {
    /// Unique among the webhooks, and the path at which it is served.
    pub fn id(&self) -> String {
        format!("{:?}-{}", self.phase, self.resource.plural).to_lowercase()
    }
}

/// The object has one of these fields, given as dotted paths.
pub fn sets_any<'a>(fields: impl IntoIterator<Item = &'a str>) -> String {
    any(fields, |path| format!("object{path}.hasValue()"))
}

/// The update gives one of these fields a new value. Removing one is no such change.
pub fn changes_any<'a>(fields: impl IntoIterator<Item = &'a str>) -> String {
    any(fields, |path| format!("(object{path}.hasValue() && object{path} != oldObject{path})"))
}

fn any<'a>(fields: impl IntoIterator<Item = &'a str>, test: impl Fn(&str) -> String) -> String {
    let tests = fields.into_iter().map(|field| test(&format!(".{field}").replace('.', ".?")));
    tests.collect::<Vec<_>>().join(" || ")
}
