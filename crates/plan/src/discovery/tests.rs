use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use scanmill_api::{
    DiscoveryPolicySpec, RequestState, ScanSpec, ScheduledScan, UpdateRequest, UpdateRequestStatus, labels,
};
use serde_json::{Value, json};

use super::*;
use crate::job::JobSettings;

fn spec(targets: &str, parameter: &str, more: &str) -> DiscoveryPolicySpec {
    let rule = format!("name: r, schedule: '@daily', scanSpec: {{scanType: t, parameters: ['{parameter}']}}");
    serde_saphyr::from_str(&format!("{{targets: {{{targets}}}, generate: [{{{rule}}}], {more}}}")).unwrap()
}

fn source(object: &Value) -> Arc<Source> {
    Arc::new(Source { json: object.to_string().into(), ..Source::default() })
}

fn pod(namespace: &str, image_id: &str, secrets: &[&str]) -> Value {
    let secrets: Vec<_> = secrets.iter().map(|name| json!({"name": name})).collect();
    json!({
        "metadata": {"namespace": namespace},
        "spec": {"imagePullSecrets": secrets},
        "status": {"initContainerStatuses": [{"name": "c", "image": "app:1", "imageID": image_id}]},
    })
}

fn service(namespace: &str, name: &str, mut metadata: Value) -> Value {
    (metadata["namespace"], metadata["name"]) = (namespace.into(), name.into());
    json!({"metadata": metadata, "spec": {"ports": [{"port": 80, "protocol": "TCP"}]}})
}

/// A cluster that carries out each decision at once.
#[derive(Default)]
struct Cluster {
    spec: Option<DiscoveryPolicySpec>,
    objects: Vec<Value>,
    schedules: Vec<Arc<ScheduledScan>>,
    requests: BTreeMap<String, Arc<UpdateRequest>>,
    runs: Runs,
    last: Decision,
    now: Timestamp,
    settings: JobSettings,
}

impl Surroundings for Cluster {
    fn namespace(&self, name: &str) -> Option<Arc<Source>> {
        let annotations = match name {
            "unserved" => return None,
            "keen" => json!({labels::DISCOVERY_ENABLED: "true"}),
            "shy" => json!({labels::DISCOVERY_IGNORE: "true"}),
            _ => json!({}),
        };
        Some(source(&json!({"metadata": {"labels": {"name": name}, "annotations": annotations}})))
    }

    fn has_scan_type(&self, namespace: &str, _: &ScanSpec) -> bool {
        namespace != "bare"
    }

    fn job_settings(&self) -> &JobSettings {
        &self.settings
    }
}

impl Cluster {
    fn settled(spec: DiscoveryPolicySpec, objects: impl Into<Vec<Value>>) -> Self {
        let mut cluster = Self { spec: Some(spec), objects: objects.into(), ..Self::default() };
        cluster.step();
        assert_eq!(cluster.step(), []);
        assert_eq!(cluster.last.work, BTreeMap::new());
        cluster
    }

    fn step(&mut self) -> Vec<Step> {
        let id = PolicyId { name: "p".into(), uid: "uid".into(), ..PolicyId::default() };
        let policy = self.spec.as_ref().map(|spec| Policy::compile(id, spec).unwrap());
        let sources = self.objects.iter().map(source).collect();
        let found = policy.as_ref().map(|policy| survey(policy, sources, self).unwrap());
        let requests: Vec<_> = self.requests.values().cloned().collect();
        let existing = Existing {
            policy: "p",
            home: "",
            schedules: &self.schedules,
            requests: &requests,
            runs: &|_| self.runs.clone(),
        };
        let context = Author::stand_in("").context();
        self.last = decide(found.as_ref().zip(Some(&context)), &existing, &self.last.missing, self.now);
        let mut done = Vec::new();
        for ((_, name), work) in self.last.work.clone() {
            self.requests.remove(&name);
            let Work::Carry(work) = work else { continue };
            let Assignment { spec, steps, after, state, message, .. } = *work;
            let updated_at = Some(Time(self.now));
            let status = UpdateRequestStatus {
                state,
                message,
                generated_resources: after,
                updated_at,
                ..<_>::default()
            };
            let request = UpdateRequest { status: Some(status), ..UpdateRequest::new(&name, spec) };
            self.requests.insert(name, request.into());
            done.extend(steps);
        }
        for step in &done {
            match step {
                Step::Create(new) | Step::Update(new) => {
                    self.schedules.retain(|it| it.name_any() != new.name_any());
                    self.schedules.push(new.clone().into());
                }
                Step::Delete { schedule, .. } => self.schedules.retain(|it| it.name_any() != schedule.name),
                Step::Retarget { schedule, changes } => {
                    for it in self.schedules.iter_mut().filter(|it| it.name_any() == schedule.name) {
                        let mut stored = json!(**it);
                        json_patch::merge(&mut stored, changes);
                        *it = Arc::new(serde_json::from_value(stored).unwrap());
                    }
                }
                Step::Stamp { .. } | Step::Unstamp { .. } => {}
            }
        }
        done
    }

    fn parameters(&self) -> Vec<&str> {
        let mut all: Vec<_> = self.schedules.iter().map(|it| &*it.spec.scan_spec.parameters[0]).collect();
        all.sort_unstable();
        all
    }

    fn gaps(&self) -> Vec<(Reason, i64)> {
        self.last.not_scanned.clone().into_iter().filter(|(reason, _)| *reason != Reason::Pending).collect()
    }
}

#[test]
fn an_image_is_scanned_once_for_each_digest_under_a_valid_name() {
    let long =
        format!("docker-pullable://Registry.example:5000/{}@sha512:{}", "a_".repeat(99), "f".repeat(128));
    let pods = [pod("a", "x/app@sha256:1", &[]), pod("b", "mirror/app@sha256:1", &[]), pod("b", &long, &[])];
    let central = Cluster::settled(spec("type: Image", "{{target.image}}", "scanNamespace: s"), pods.clone());
    assert_eq!(central.parameters(), [&long["docker-pullable://".len()..], "x/app@sha256:1"]);
    for name in central.schedules.iter().map(|it| it.name_any()).chain(central.requests.into_keys()) {
        assert!(name.len() <= 63 && name.bytes().all(|c| matches!(c, b'a'..=b'z' | b'0'..=b'9' | b'-')));
    }
    assert_eq!(Cluster::settled(spec("type: Image", "x", ""), pods).schedules.len(), 3);
}

#[test]
fn a_discovered_target_is_scanned_at_once_even_on_a_cron_schedule() {
    let cluster = Cluster::settled(spec("type: Image", "x", ""), [pod("a", "app@sha256:1", &[])]);
    let now = Timestamp::from_second(1_800_000_007).unwrap();
    let mut schedule = (*cluster.schedules[0]).clone();
    let first = crate::schedule::decide(&schedule, [], &|_| false, None, now);
    assert!(first.create.is_some());
    schedule.status = first.status;
    assert_eq!(crate::schedule::decide(&schedule, [], &|_| false, None, now).create, None);
}

#[test]
fn pull_secrets_are_mounted_in_their_own_namespace_and_reported_elsewhere() {
    let pods = [pod("a", "app@sha256:1", &["one", "two"]), pod("a", "sha256:2", &[]), pod("a", "", &[])];
    let local = Cluster::settled(spec("type: Image", "x", ""), pods.clone());
    let scan = json!(local.schedules[0].spec.scan_spec);
    assert_eq!(scan["volumes"][2]["secret"]["secretName"], "two");
    assert_eq!(scan["env"][0]["value"], scan["initContainers"][0]["command"][2]);
    assert_eq!(local.gaps(), [(Reason::NoDigest, 1)]);

    let mut central = Cluster::settled(spec("type: Image", "x", "scanNamespace: s"), pods);
    assert_eq!(central.gaps(), [(Reason::NoDigest, 1), (Reason::PullSecretOutOfReach, 1)]);
    assert_eq!(central.schedules, []);
    central.objects.push(pod("b", "app@sha256:1", &[]));
    central.step();
    assert_eq!(central.schedules[0].spec.scan_spec.volumes, None);
}

#[test]
fn pull_secrets_of_both_formats_merge_and_the_first_wins() {
    let files = [json!({"auths": {"a": {"auth": "1"}}}), json!({"a": {"auth": "2"}, "b": {"auth": "3"}})];
    let merged = merge_pull_secrets(files.map(|file| serde_json::from_value(file).unwrap()));
    assert_eq!(merged, json!({"auths": {"a": {"auth": "1"}, "b": {"auth": "3"}}}));
}

#[test]
fn an_image_outlasts_a_restart_that_stops_every_pod_but_not_its_workload() {
    let mut cluster = Cluster::settled(spec("type: Image", "x", ""), [pod("a", "app@sha256:1", &[])]);
    let pods = std::mem::take(&mut cluster.objects);
    for objects in [vec![], pods, vec![]] {
        cluster.objects = objects;
        cluster.now += SignedDuration::from_mins(9);
        assert!(matches!(cluster.step()[..], [Step::Retarget { .. }]));
        let targets = crate::series::targets_of(&cluster.schedules[0]).unwrap();
        assert_eq!(targets.len(), cluster.objects.len());
    }
    cluster.now += SignedDuration::from_mins(10);
    assert!(matches!(cluster.step()[..], [Step::Delete { .. }]));
    cluster.step();
    cluster.now = cluster.last.look_again.unwrap();
    cluster.step();
    assert!(cluster.requests.is_empty());
}

#[test]
fn an_image_names_each_workload_that_runs_it_and_counts_in_each_of_their_namespaces() {
    let owned = |namespace, kind: &str, name: &str| {
        let mut pod = pod(namespace, "app@sha256:1", &[]);
        pod["metadata"]["ownerReferences"] = json!([{"kind": kind, "name": name}]);
        pod["metadata"]["labels"] = json!({"pod-template-hash": "5d4b"});
        pod
    };
    let pods = [
        owned("a", "ReplicaSet", "web-5d4b"),
        owned("a", "Job", "sum-30000000"),
        owned("b", "StatefulSet", "db"),
    ];
    let cluster = Cluster::settled(spec("type: Image", "x", "scanNamespace: s"), pods);
    let targets = crate::series::targets_of(&cluster.schedules[0]).unwrap();
    let targets: Vec<_> = targets.iter().map(ToString::to_string).collect();
    assert_eq!(targets, ["a/CronJob/sum (app:1)", "a/Deployment/web (app:1)", "b/StatefulSet/db (app:1)"]);
    let counts: Vec<_> =
        cluster.last.reports.iter().map(|(namespace, it)| (&**namespace, it.discovered)).collect();
    assert_eq!(counts, [("a", 1), ("b", 1)]);
}

#[test]
fn a_target_that_opts_out_keeps_its_schedule_and_is_counted() {
    let mut cluster = Cluster::settled(spec("type: ServicePort", "x", ""), [service("a", "b", json!({}))]);
    for (ignore, gaps) in [(true, vec![(Reason::OptedOut, 1)]), (false, vec![])] {
        cluster.objects[0]["metadata"]["annotations"] = json!({labels::DISCOVERY_IGNORE: ignore.to_string()});
        assert!(matches!(cluster.step()[..], [Step::Retarget { .. }]));
        assert_eq!(
            (cluster.step(), cluster.gaps(), cluster.schedules[0].spec.suspend),
            (vec![], gaps, ignore)
        );
    }
}

#[test]
fn only_a_whole_and_fresh_result_counts_as_scanned() {
    let mut cluster = Cluster::settled(spec("type: ServicePort", "x", ""), [service("a", "b", json!({}))]);
    cluster.runs.last_result = Some(cluster.now);
    let mut judge = |findings: Value, suspend, hours| {
        let schedule = Arc::make_mut(&mut cluster.schedules[0]);
        schedule.status = serde_json::from_value(json!({"findings": findings})).unwrap();
        schedule.spec.suspend = suspend;
        cluster.now = Timestamp::UNIX_EPOCH + SignedDuration::from_hours(hours);
        cluster.step();
        (cluster.last.scanned, cluster.last.not_scanned.keys().next().copied())
    };
    assert_eq!(judge(json!({}), false, 47), (1, None));
    assert_eq!(judge(json!({}), false, 48), (0, Some(Reason::Stale)));
    assert_eq!(judge(json!({}), true, 0), (0, Some(Reason::Suspended)));
    assert_eq!(judge(json!({"incomplete": "down"}), false, 0), (0, Some(Reason::NotReached)));
}

#[test]
fn selectors_conditions_and_annotations_choose_the_targets() {
    let services = [
        service("a", "plain", json!({})),
        service("a", "labelled", json!({"labels": {"scan": "yes"}})),
        service("a", "enabled", json!({"annotations": {labels::DISCOVERY_ENABLED: "True"}})),
        service("keen", "in-keen", json!({})),
        service("keen", "ignored", json!({"annotations": {labels::DISCOVERY_IGNORE: "true"}})),
        service("a", "going", json!({"deletionTimestamp": "2026-01-01T00:00:00Z"})),
        service("a", "lock", json!({"annotations": {"control-plane.alpha.kubernetes.io/leader": "{}"}})),
        service("a", "ours", json!({"labels": {labels::MANAGED_BY: labels::MANAGER}})),
        service("shy", "in-shy", json!({})),
        service("unserved", "out-of-scope", json!({})),
    ];
    for (test, expected) in [
        ("", &["enabled", "in-keen", "labelled", "plain"][..]),
        ("optIn: true", &["enabled", "in-keen"]),
        ("selector: {matchLabels: {scan: 'yes'}}", &["labelled"]),
        ("namespaceSelector: {matchLabels: {name: keen}}", &["in-keen"]),
        (r#"condition: 'target.port == 80 && object.metadata.name.startsWith("p")'"#, &["plain"]),
    ] {
        let spec = spec(&format!("type: ServicePort, {test}"), "{{target.name}}", "");
        assert_eq!(Cluster::settled(spec, services.clone()).parameters(), expected, "{test}");
    }
}

#[test]
fn text_from_a_target_stays_text_and_what_cannot_be_scanned_is_counted() {
    let noted = |namespace, name, note| service(namespace, name, json!({"annotations": {"note": note}}));
    let services = [noted("a", "b", "$(TOKEN)"), noted("a", "c", "--script=x"), noted("bare", "d", "")];
    let spec_with = |test| spec(test, "{{object.metadata.annotations.note}}", "");
    let cluster =
        Cluster::settled(spec_with("type: Object, apiVersion: v1, kind: Service"), services.clone());
    assert_eq!(cluster.parameters(), ["$$(TOKEN)"]);
    assert_eq!(cluster.gaps(), [(Reason::NoScanType, 1), (Reason::TemplateFailed, 1)]);
    let cluster = Cluster::settled(spec_with("type: ServicePort, condition: object.spec.absent"), services);
    assert_eq!(cluster.gaps(), [(Reason::ConditionFailed, 3)]);
}

#[test]
fn an_ingress_gives_its_hosts_and_a_linux_node_a_pinned_scan() {
    let rules = json!([{"host": "a.example"}, {"host": "b.test"}, {"host": "*.test"}, {}]);
    let hosts = json!({"rules": rules, "tls": [{"hosts": ["*.example"]}]});
    let ingress = json!({"metadata": {"namespace": "a", "name": "i"}, "spec": hosts});
    let cluster = Cluster::settled(spec("type: IngressHost", "{{target.url}}", ""), [ingress]);
    assert_eq!(cluster.parameters(), ["http://b.test", "https://a.example"]);
    assert_eq!(cluster.gaps(), [(Reason::WildcardHost, 1)]);

    let nodes =
        ["linux", "windows"].map(|os| json!({"metadata": {"name": os, "labels": {"kubernetes.io/os": os}}}));
    let cluster = Cluster::settled(spec("type: Node", "{{target.name}}", "scanNamespace: s"), nodes);
    assert_eq!(cluster.parameters(), ["linux"]);
    let pin = r#""matchFields":[{"key":"metadata.name","operator":"In","values":["linux"]}]"#;
    assert!(json!(cluster.schedules[0].spec.scan_spec.affinity).to_string().contains(pin));
}

#[test]
fn a_changed_policy_updates_its_schedules_unless_told_not_to() {
    let mut cluster = Cluster::settled(spec("type: ServicePort", "old", ""), [service("a", "b", json!({}))]);
    cluster.spec = Some(spec("type: ServicePort", "new", "mutate: {existingSchedules: false}"));
    assert_eq!(cluster.step(), []);
    cluster.spec = Some(spec("type: ServicePort", "new", ""));
    assert!(matches!(cluster.step()[..], [Step::Update(_)]));
    assert_eq!((cluster.step(), cluster.parameters()), (vec![], vec!["new"]));
}

#[test]
fn neither_a_forged_request_nor_copied_annotations_get_a_schedule_deleted() {
    let mut cluster = Cluster::settled(spec("type: ServicePort", "x", ""), [service("a", "b", json!({}))]);
    let mut victim = (*cluster.schedules[0]).clone();
    victim.metadata.name = Some("victim".into());
    let mut forged = (**cluster.requests.values().next().unwrap()).clone();
    forged.metadata.name = Some("forged".into());
    let generated_resources = vec![work::reference(&victim)];
    forged.status = Some(UpdateRequestStatus { generated_resources, ..<_>::default() });
    cluster.schedules.push(victim.into());
    cluster.requests.insert("forged".into(), forged.into());

    assert_eq!(cluster.step(), []);
    assert_eq!(cluster.requests["forged"].status.as_ref().unwrap().state, RequestState::Skip);
    cluster.spec = None;
    cluster.step();
    cluster.step();
    assert_eq!(cluster.schedules.iter().map(|it| it.name_any()).collect::<Vec<_>>(), ["victim"]);
    assert!(cluster.requests.is_empty());
}

#[test]
fn a_stamp_holds_only_for_its_key_author_place_and_spec() {
    let (original, changed) = (spec("type: Image", "x", ""), spec("type: Image, optIn: true", "x", ""));
    let (author, subject) = (Author::stand_in("a"), Subject { namespace: "a", name: "p", spec: &original });
    let stamp = author.clone().stamp(subject, b"key");
    assert_eq!(Author::verify(&stamp, subject, b"key"), Some(author));
    assert_eq!(Author::verify(&stamp, subject, b"other"), None);
    assert_eq!(Author::verify(&stamp.replace("discovery:a", "admin"), subject, b"key"), None);
    for other in [
        Subject { namespace: "", ..subject },
        Subject { name: "q", ..subject },
        Subject { spec: &changed, ..subject },
    ] {
        assert_eq!(Author::verify(&stamp, other, b"key"), None);
    }
}

#[test]
fn each_fault_of_a_policy_names_its_field() {
    for (targets, parameter, field) in [
        ("type: Object", "x", "spec.targets"),
        ("type: Object, apiVersion: coordination.k8s.io/v1, kind: Lease", "x", "spec.targets.kind"),
        ("type: Node", "x", "spec.targets.type"),
        ("type: Image, condition: target.imgae == 1", "x", "spec.targets.condition"),
        ("type: Image, linger: soon", "x", "spec.targets.linger"),
        ("type: Image", "{{target.imgae}}", "spec.generate[0].scanSpec.parameters[0]"),
        ("type: ServicePort, condition: has(object.status.x)", "x", "spec.targets.condition"),
        ("type: Image", "{{#open}}", "spec.generate[0].scanSpec.parameters[0]"),
    ] {
        let faults = check_policy("a", "p", &spec(targets, parameter, "scanNamespace: s"));
        assert_eq!(faults.iter().map(|fault| &fault.field).collect::<Vec<_>>(), [field]);
    }
}
