//! Finds a policy's targets, and the ScheduledScans that each should have.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use scanmill_api::{ResourceRef, ScanSpec, ScheduledScan, StringMap, Target as Subject, TargetType, labels};
use scanmill_rules::expression::{Budget, EvaluationError, Inputs};
use serde::Deserialize;
use serde_json::{Value, json};

use super::gap::{Gap, Reason};
use super::policy::Policy;
use super::target::{self, Target, items, text};
use super::variables::{OBJECT, TARGET};
use super::{pull_secrets, schedule};
use crate::catalog::selects;
use crate::job::JobSettings;

pub const MAX_TARGETS: usize = 10_000;

/// A watched object. As text it takes a fraction of the memory, and pods that are alike can share it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Source {
    pub json: Arc<str>,
    /// Its annotations that hold finding counts. They are not in `json`, or a result could change a schedule.
    pub stamps: StringMap,
}

pub trait Surroundings {
    /// `None` for one that is out of scope or not known yet.
    fn namespace(&self, name: &str) -> Option<Arc<Source>>;
    fn has_scan_type(&self, namespace: &str, scan: &ScanSpec) -> bool;
    fn job_settings(&self) -> &JobSettings;
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("it selects more than {MAX_TARGETS} targets: split it with selectors")]
pub struct TooManyTargets;

pub struct Survey<'a> {
    pub(super) policy: &'a Policy,
    pub(super) targets: BTreeMap<ResourceRef, Found>,
}

pub(super) struct Found {
    /// One for each rule, or why that rule gives none.
    pub schedules: Vec<Result<ScheduledScan, Gap>>,
    pub source: Arc<Source>,
    /// The object, or each container that runs the image.
    pub subjects: BTreeSet<Subject>,
    access: Access,
}

/// What a pod offers for pulling its image, the best first. The best pod speaks for all that run the image.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Access {
    Secrets,
    Anonymous,
    SecretsElsewhere,
    Unusable,
    OptedOut,
}

/// The result does not depend on the order of `sources`.
pub fn survey<'a>(
    policy: &'a Policy,
    mut sources: Vec<Arc<Source>>,
    surroundings: &impl Surroundings,
) -> Result<Survey<'a>, TooManyTargets> {
    sources.sort_unstable();
    sources.dedup();
    let mut surveyor =
        Surveyor { policy, surroundings, namespaces: HashMap::new(), budget: Budget::default() };
    // A namespace that opts out must not be able to halt the policy.
    let (mut targets, mut counted) = (BTreeMap::<_, Found>::new(), 0);
    for source in sources {
        let object = parse(&source);
        let Some(has_opted_out) = surveyor.selects(&object) else { continue };
        for mut target in target::within(policy, &object) {
            match surveyor.meets_condition(&target, &object) {
                Ok(true) => {}
                Ok(false) => continue,
                Err(error) => target.gap = Some(Gap::new(Reason::ConditionFailed, error)),
            }
            if has_opted_out {
                let why = format!("it or its namespace is annotated {}", labels::DISCOVERY_IGNORE);
                target.gap = Some(Gap::new(Reason::OptedOut, why));
            }
            let access = if has_opted_out { Access::OptedOut } else { access(&target, &object) };
            let known = targets.remove(&target.resource);
            counted +=
                usize::from(!has_opted_out && known.as_ref().is_none_or(|it| it.access == Access::OptedOut));
            let mut found = match known {
                Some(found) if found.access <= access => found,
                worse => Found {
                    schedules: surveyor.schedules(&target, &object, access),
                    source: source.clone(),
                    subjects: worse.map(|found| found.subjects).unwrap_or_default(),
                    access,
                },
            };
            found.subjects.insert(target.subject);
            targets.insert(target.resource, found);
            if counted > MAX_TARGETS {
                return Err(TooManyTargets);
            }
        }
    }
    Ok(Survey { policy, targets })
}

struct Surveyor<'a, S> {
    policy: &'a Policy,
    surroundings: &'a S,
    /// Whether each has opted in and whether out, or `None` if the policy passes it over.
    namespaces: HashMap<String, Option<[bool; 2]>>,
    budget: Budget,
}

impl<S: Surroundings> Surveyor<'_, S> {
    /// Whether the object has opted out, or `None` if it has no targets.
    fn selects(&mut self, object: &Value) -> Option<bool> {
        let opts = |it: &Value| {
            [labels::DISCOVERY_ENABLED, labels::DISCOVERY_IGNORE].map(|key| target::is_annotated(it, key))
        };
        let targets = &self.policy.spec.targets;
        let is_namespace = self.policy.source_kind() == ("v1", "Namespace");
        let namespace = text(&object["metadata"][if is_namespace { "name" } else { "namespace" }]);
        let judge = |name: &String| {
            if name.is_empty() {
                return Some([false; 2]);
            }
            let namespace = parse(&*self.surroundings.namespace(name)?);
            (!target::is_exempt(&namespace) && has_labels(&namespace, targets.namespace_selector.as_ref()))
                .then(|| opts(&namespace))
        };
        let [all_in, all_out] = (*self.namespaces.entry(namespace.into()).or_insert_with_key(judge))?;
        let [own_in, own_out] = opts(object);
        let is_selected = (all_in || own_in || !targets.opt_in)
            && !target::is_exempt(object)
            && !target::is_ours(object)
            && has_labels(object, targets.selector.as_ref());
        is_selected.then_some(all_out || own_out)
    }

    fn meets_condition(&mut self, target: &Target, object: &Value) -> Result<bool, EvaluationError> {
        let Some(condition) = &self.policy.condition else { return Ok(true) };
        condition.holds(&Inputs::new([(TARGET, &target.values), (OBJECT, object)]), &mut self.budget)
    }

    fn schedules(&self, target: &Target, object: &Value, access: Access) -> Vec<Result<ScheduledScan, Gap>> {
        let Policy { id, spec, .. } = self.policy;
        let namespace = spec.scan_namespace.as_ref().unwrap_or(&target.resource.namespace);
        let data = json!({"target": target.values, "object": object});
        let schedule = |index| {
            target.gap.clone().map_or(Ok(()), Err)?;
            let rendered = self.policy.render(index, &data);
            let mut rule = rendered.map_err(|fault| Gap::new(Reason::TemplateFailed, fault))?;
            let scan = &mut rule.schedule.scan_spec;
            if !self.surroundings.has_scan_type(namespace, scan) {
                let kind = crate::catalog::Kind::ScanType.name(scan.resource_mode);
                let detail = format!("namespace {namespace} has no {kind} {:?} to use", scan.scan_type);
                return Err(Gap::new(Reason::NoScanType, detail));
            }
            match access {
                _ if rule.ignore_pull_secrets => {}
                Access::Secrets => {
                    pull_secrets::mount(scan, &pull_secrets_of(object), self.surroundings.job_settings());
                }
                Access::SecretsElsewhere => {
                    let (image, home) = (text(&target.values["image"]), text(&target.values["namespace"]));
                    let detail = format!("{image} is pulled with Secrets that stay in namespace {home}");
                    return Err(Gap::new(Reason::PullSecretOutOfReach, detail));
                }
                Access::Anonymous | Access::Unusable | Access::OptedOut => {}
            }
            if spec.targets.target_type == TargetType::Node {
                schedule::pin(scan, &target.resource.name);
            }
            Ok(schedule::build(id, rule, &target.resource, namespace))
        };
        (0..spec.generate.len()).map(schedule).collect()
    }
}

fn parse(source: &Source) -> Value {
    serde_json::from_str(&source.json).unwrap_or_default()
}

fn has_labels(object: &Value, selector: Option<&LabelSelector>) -> bool {
    let found = || StringMap::deserialize(&object["metadata"]["labels"]).unwrap_or_default();
    selector.is_none() || selects(selector, &found()) == Ok(true)
}

fn pull_secrets_of(pod: &Value) -> Vec<&str> {
    let names = items(&pod["spec"]["imagePullSecrets"]).map(|secret| text(&secret["name"]));
    names.filter(|name| !name.is_empty()).collect()
}

fn access(target: &Target, object: &Value) -> Access {
    if target.gap.is_some() {
        Access::Unusable
    } else if !target::is_image(&target.resource) || pull_secrets_of(object).is_empty() {
        Access::Anonymous
    } else if object["metadata"]["namespace"] == target.resource.namespace {
        Access::Secrets
    } else {
        Access::SecretsElsewhere
    }
}
