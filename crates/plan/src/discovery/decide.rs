//! Compares what a policy wants with what exists.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use scanmill_api::{
    CoverageReportSpec, FindingStats, RequestContext, RequestState, RequestType, ResourceRef, ScheduledScan,
    UpdateRequest, UpdateRequestSpec, labels,
};
use serde_json::json;

use super::coverage::{self, Runs};
use super::gap::Reason;
use super::origin::{Origin, request_name};
use super::policy::Policy;
use super::survey::{Found, Survey};
use super::work::{Assignment, Step, Work, reference};
use super::{schedule, target};

/// How long a request with nothing left to do or to track can still be looked at.
const KEEP: SignedDuration = SignedDuration::from_mins(1);

const WAS_SUSPENDED: &str = "was-suspended";

/// What claims to belong to the policy of one name.
pub struct Existing<'a> {
    /// The policy's key.
    pub policy: &'a str,
    /// The namespace of its requests.
    pub home: &'a str,
    pub schedules: &'a [Arc<ScheduledScan>],
    pub requests: &'a [Arc<UpdateRequest>],
    pub runs: &'a dyn Fn(&ScheduledScan) -> Runs,
}

/// Since when each target that still has schedules has been gone. Losing it only delays their deletion.
pub type Missing = BTreeMap<ResourceRef, Timestamp>;

#[derive(Debug, Default, PartialEq)]
pub struct Decision {
    /// By the request's namespace and name. Empty once all is as it should be.
    pub work: BTreeMap<(String, String), Work>,
    pub scanned: i64,
    pub not_scanned: BTreeMap<Reason, i64>,
    /// The same counts for each namespace that has targets. They do not name the policy yet.
    pub reports: BTreeMap<String, CoverageReportSpec>,
    pub missing: Missing,
    /// When to decide again if nothing changes.
    pub look_again: Option<Timestamp>,
}

/// Without a survey the policy is gone, and all that it generated goes.
pub fn decide(
    survey: Option<(&Survey, &RequestContext)>,
    existing: &Existing,
    missing: &Missing,
    now: Timestamp,
) -> Decision {
    let mut generated = BTreeMap::<_, Vec<Generated>>::new();
    for schedule in existing.schedules {
        if let Some(Origin { policy_uid, rule, resource }) = Origin::of(schedule) {
            generated.entry((policy_uid, resource)).or_default().push(Generated { rule, schedule });
        }
    }
    let key = |request: &UpdateRequest| (request.namespace().unwrap_or_default(), request.name_any());
    let mut decider = Decider {
        existing,
        context: survey.map(|(_, context)| context),
        unclaimed: existing.requests.iter().map(|request| (key(request), &**request)).collect(),
        decision: Decision::default(),
        now,
    };
    let policy = survey.map(|(survey, _)| survey.policy);
    if let Some((Survey { policy, targets }, _)) = survey {
        for (resource, found) in targets {
            let own = generated.remove(&(policy.id.uid.clone(), resource.clone())).unwrap_or_default();
            decider.keep_up(policy, resource, found, &own);
        }
    }
    for ((uid, resource), own) in generated {
        let since = missing.get(&resource).copied().unwrap_or(now);
        let linger = policy.filter(|policy| policy.id.uid == uid).map(|policy| policy.linger);
        let until = linger.map(|linger| crate::time::after(since, linger));
        if until.is_some_and(|until| decider.waits_until(until)) {
            decider.linger(&uid, &resource, &own);
        } else {
            decider.clean_up(&uid, &resource, &own);
        }
        decider.decision.missing.extend(until.map(|_| (resource, since)));
    }
    decider.retire_the_rest();
    decider.decision
}

/// A schedule that is proven to be the policy's.
struct Generated<'a> {
    rule: String,
    schedule: &'a ScheduledScan,
}

struct Decider<'a> {
    existing: &'a Existing<'a>,
    context: Option<&'a RequestContext>,
    /// The requests that no target has accounted for yet.
    unclaimed: HashMap<(String, String), &'a UpdateRequest>,
    decision: Decision,
    now: Timestamp,
}

impl<'a> Decider<'a> {
    fn keep_up(&mut self, policy: &Policy, resource: &ResourceRef, found: &Found, own: &[Generated]) {
        let mut generate = self.assignment(RequestType::Generate, resource, own);
        let mut mutate = self.assignment(RequestType::Mutate, resource, &[]);
        let (mut stamps, mut reasons) = (BTreeMap::new(), Vec::new());
        let targets = schedule::targets_note(&found.subjects);
        let noted = |wanted: &ScheduledScan| {
            let mut wanted = Box::new(wanted.clone());
            wanted.annotations_mut().insert(labels::TARGETS.into(), targets.clone());
            wanted
        };
        for (rule, wanted) in policy.spec.generate.iter().zip(&found.schedules) {
            // A rule that cannot be applied just now keeps the schedule that it has.
            let is_kept = |it: &&Generated| {
                wanted.as_ref().map_or(it.rule == rule.name, |new| it.schedule.name_any() == new.name_any())
            };
            let current = own.iter().find(is_kept).map(|it| it.schedule);
            generate.after.extend(current.or(wanted.as_ref().ok()).map(reference));
            match (wanted, current) {
                (Err(gap), _) => {
                    generate.state = RequestState::Skip;
                    generate.message = format!("{:?}: {}", gap.reason, gap.detail);
                }
                (Ok(wanted), None) => generate.steps.push(Step::Create(noted(wanted))),
                (Ok(wanted), Some(current)) => {
                    if policy.spec.mutate.existing_schedules && schedule::is_outdated(current, wanted) {
                        mutate.steps.push(Step::Update(noted(wanted)));
                    }
                }
            }
            let runs = current.map(self.existing.runs).unwrap_or_default();
            reasons.extend(
                wanted.as_ref().map_or_else(|gap| Some(gap.reason), |_| self.progress(current, &runs)),
            );
            if let Some(current) = current {
                let has_opted_out = wanted.as_ref().is_err_and(|gap| gap.reason == Reason::OptedOut);
                // An update brings all of that with it.
                let is_updated = matches!(mutate.steps.last(), Some(Step::Update(new)) if new.metadata.name == current.metadata.name);
                mutate.steps.extend(retarget(current, &targets, has_opted_out).filter(|_| !is_updated));
                let counts = findings(current).map(|all| runs.open.as_ref().unwrap_or(all));
                let counts = counts.filter(|_| policy.spec.mutate.finding_counts).map(summary);
                let key = stamp_key(current);
                if found.source.stamps.get(&key) != counts.as_ref() {
                    stamps.insert(key, counts);
                }
            }
        }
        let unwanted = own.iter().filter(|it| !generate.after.contains(&reference(it.schedule)));
        generate.steps.extend(unwanted.flat_map(|it| removal(it.schedule, resource)));
        if !stamps.is_empty() {
            mutate.steps.push(Step::Stamp { target: resource.clone(), annotations: stamps });
        }

        // However many have opted out, they cost no object.
        let needs_request = !own.is_empty() || !reasons.contains(&Reason::OptedOut);
        if needs_request
            && self.assign(&policy.id.uid, generate) == Some(RequestState::Failed)
            && !reasons.is_empty()
        {
            reasons.push(Reason::RequestFailed);
        }
        if !mutate.steps.is_empty() {
            self.assign(&policy.id.uid, mutate);
        }
        let (reason, home) = (reasons.into_iter().max(), policy.spec.scan_namespace.as_deref());
        coverage::report(
            &mut self.decision.reports,
            home.unwrap_or(self.existing.home),
            &found.subjects,
            reason,
        );
        match reason {
            None => self.decision.scanned += 1,
            Some(reason) => *self.decision.not_scanned.entry(reason).or_default() += 1,
        }
    }

    fn progress(&mut self, schedule: Option<&ScheduledScan>, runs: &Runs) -> Option<Reason> {
        match schedule.map_or(Err(Reason::Pending), |it| coverage::standing(it, runs, self.now)) {
            Ok(stale_from) => stale_from.into_iter().for_each(|time| _ = self.waits_until(time)),
            Err(reason) => return Some(reason),
        }
        None
    }

    /// The schedules of a target that is gone stay for a while, and are about nothing meanwhile.
    fn linger(&mut self, uid: &str, resource: &ResourceRef, own: &[Generated]) {
        self.claim(RequestType::Generate, uid, resource);
        let is_held = |it: &Generated| it.schedule.annotations().contains_key(labels::OPTED_OUT);
        let steps: Vec<_> = own.iter().filter_map(|it| retarget(it.schedule, "[]", is_held(it))).collect();
        if !steps.is_empty() {
            self.assign(uid, Assignment { steps, ..self.assignment(RequestType::Mutate, resource, &[]) });
        }
    }

    fn clean_up(&mut self, uid: &str, resource: &ResourceRef, own: &[Generated]) {
        let steps = own.iter().flat_map(|it| removal(it.schedule, resource)).collect();
        self.assign(uid, Assignment { steps, ..self.assignment(RequestType::Generate, resource, own) });
    }

    /// Requests that are finished, overtaken or forged.
    fn retire_the_rest(&mut self) {
        for (key, request) in std::mem::take(&mut self.unclaimed) {
            let status = request.status.clone().unwrap_or_default();
            let is_final = matches!(status.state, RequestState::Completed | RequestState::Skip);
            let ended = status.updated_at.map(|time| time.0).filter(|&time| time <= self.now);
            let work = match ended {
                _ if self.context.is_none() => Work::Prune,
                _ if !is_final => Work::Carry(Box::new(Assignment {
                    spec: request.spec.clone(),
                    state: RequestState::Skip,
                    message: "The policy has nothing to do for this request".into(),
                    ..self.assignment(request.spec.request_type, &request.spec.resource, &[])
                })),
                Some(ended) if self.waits_until(ended + KEEP) => continue,
                _ => Work::Prune,
            };
            self.decision.work.insert(key, work);
        }
    }

    fn assignment(&self, request_type: RequestType, resource: &ResourceRef, own: &[Generated]) -> Assignment {
        let (policy, context) = (self.existing.policy.into(), self.context.cloned());
        let mut before: Vec<_> = own.iter().map(|it| reference(it.schedule)).collect();
        before.sort();
        Assignment {
            spec: UpdateRequestSpec { request_type, policy, resource: resource.clone(), context },
            steps: Vec::new(),
            before,
            after: Vec::new(),
            state: RequestState::Completed,
            message: String::new(),
        }
    }

    /// Adds the work unless its request shows it done. Gives the state that the request is in.
    fn assign(&mut self, uid: &str, assignment: Assignment) -> Option<RequestState> {
        let Assignment { spec, steps, after, state, message, .. } = &assignment;
        let (key, request) = self.claim(spec.request_type, uid, &spec.resource);
        let is_same = |it: &&UpdateRequest| {
            (it.spec.request_type, &it.spec.resource) == (spec.request_type, &spec.resource)
        };
        let status = request.filter(is_same).and_then(|request| request.status.as_ref());
        let shown = status.map(|it| (&it.state, &it.message, &it.generated_resources));
        if !steps.is_empty() || shown != Some((state, message, after)) {
            self.decision.work.insert(key, Work::Carry(assignment.into()));
        }
        status.map(|status| status.state)
    }

    fn claim(
        &mut self,
        kind: RequestType,
        uid: &str,
        resource: &ResourceRef,
    ) -> ((String, String), Option<&'a UpdateRequest>) {
        let key = (self.existing.home.to_owned(), request_name(kind, uid, resource));
        let request = self.unclaimed.remove(&key);
        (key, request)
    }

    fn waits_until(&mut self, time: Timestamp) -> bool {
        if self.now < time {
            self.decision.look_again = self.decision.look_again.into_iter().chain([time]).min();
        }
        self.now < time
    }
}

/// An opt-out keeps the schedule, and with it its Scans. The annotation notes whether it was suspended before.
fn retarget(schedule: &ScheduledScan, targets: &str, has_opted_out: bool) -> Option<Step> {
    let (annotations, mut changes) = (schedule.annotations(), json!({}));
    if annotations.get(labels::TARGETS).is_none_or(|noted| noted != targets) {
        changes["metadata"]["annotations"][labels::TARGETS] = targets.into();
    }
    let (note, suspend) = match (annotations.get(labels::OPTED_OUT), has_opted_out) {
        (None, true) => (json!(if schedule.spec.suspend { WAS_SUSPENDED } else { "true" }), true),
        (Some(note), true) if !schedule.spec.suspend => (json!(note), true),
        (Some(note), false) => (json!(null), note == WAS_SUSPENDED),
        _ if changes == json!({}) => return None,
        _ => return Some(Step::Retarget { schedule: reference(schedule), changes }),
    };
    changes["metadata"]["annotations"][labels::OPTED_OUT] = note;
    changes["spec"] = json!({"suspend": suspend});
    Some(Step::Retarget { schedule: reference(schedule), changes })
}

/// The counts go first: afterwards nothing would remember them.
fn removal(schedule: &ScheduledScan, target: &ResourceRef) -> Vec<Step> {
    if schedule.metadata.deletion_timestamp.is_some() {
        return Vec::new();
    }
    let may_be_stamped = findings(schedule).is_some() && !target::is_image(target);
    let unstamp =
        may_be_stamped.then(|| Step::Unstamp { target: target.clone(), annotation: stamp_key(schedule) });
    let delete = Step::Delete { schedule: reference(schedule), uid: schedule.uid().unwrap_or_default() };
    unstamp.into_iter().chain([delete]).collect()
}

fn findings(schedule: &ScheduledScan) -> Option<&FindingStats> {
    schedule.status.as_ref()?.findings.as_ref()
}

fn stamp_key(schedule: &ScheduledScan) -> String {
    format!("{}{}", labels::FINDINGS_PREFIX, schedule.name_any())
}

/// Categories are text from a report, and stay off other people's objects.
fn summary(findings: &FindingStats) -> String {
    let scanmill_api::SeverityCounts { informational, low, medium, high } = findings.severities;
    let severities = json!({"informational": informational, "low": low, "medium": medium, "high": high});
    json!({"count": findings.count, "severities": severities}).to_string()
}
