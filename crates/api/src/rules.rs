//! The CEL rules of the CRDs. Each function is a schema transform that a type or a field names.
//!
//! A rule sits on the smallest value that it reads. The API server excuses a broken rule while that value
//! stays as it is, so an object stored before the rule existed can still be changed elsewhere, finished and
//! deleted. Whatever a rule reads is bounded, since the API server estimates its cost from the bounds.
//! Lists get theirs from [`crate::limits`].

use schemars::Schema;
use serde_json::{Value, json};

use crate::labels::SCOPE_PREFIX;
use crate::paths::RESULTS_FOLDER;

const MAX_ANNOTATIONS: usize = 256;
/// Kubernetes' own limits for the key and the value of a label or a taint.
const MAX_KEY: usize = 253 + 1 + 63;
const MAX_VALUE: usize = 63;
/// For a duration or one of a few fixed words, with room for a wrong one to get the rule's message.
const MAX_WORD: usize = 64;
const MAX_TEXT: usize = 4096;
/// It is written beside each finding that it is about.
const MAX_REASON: usize = 1000;

const NAME: &str = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?";
const DOMAIN: &str = "[a-z0-9]([-a-z0-9.]*[a-z0-9])?";
const DURATION: &str = "[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|ms|s|m|h))+)";
const NAME_ADVICE: &str = "up to 63 letters and digits, with -, _ or . between them";
const DURATION_ADVICE: &str = "use the units h, m and s, as in 24h or 1h30m";

const SCOPE_OPERATORS: [&str; 8] =
    ["In", "NotIn", "Contains", "DoesNotContain", "InCIDR", "NotInCIDR", "SubdomainOf", "NotSubdomainOf"];

pub(crate) fn tolerations(list: &mut Schema) {
    toleration_list(Node::of(list));
}

fn toleration_list(list: Node) {
    let mut toleration = list.items();
    taint_key(toleration.field("key"), "self == '' || ");
    taint_value(toleration.field("value"));
    toleration.field("operator").one_of(&["", "Equal", "Exists", "Lt", "Gt"]);
    toleration.field("effect").one_of(&["", "NoSchedule", "PreferNoSchedule", "NoExecute"]);
    let exists = "(has(self.operator) && self.operator == 'Exists')";
    let evicts = "(has(self.effect) && self.effect == 'NoExecute')";
    toleration
        .rule(&format!("{} || {exists}", is_set("key")), "give a key, or use operator: Exists")
        .rule(&format!("!({} && {exists})", is_set("value")), "remove value, or use operator: Equal")
        .rule(
            &format!("!has(self.tolerationSeconds) || {evicts}"),
            "remove tolerationSeconds, or use effect: NoExecute",
        );
}

pub(crate) fn allowlist(list: &mut Schema) {
    let mut entry = Node::of(list).items();
    taint_key(entry.field("key"), "");
    taint_value(entry.field("value"));
}

fn taint_key(key: Node, unless: &str) {
    let advice = format!("use a taint's key: an optional prefix such as example.com/, and {NAME_ADVICE}");
    key.max_length(MAX_KEY).rule(&format!("{unless}self.matches('^({DOMAIN}/)?{NAME}$')"), &advice);
}

fn taint_value(value: Node) {
    let advice = format!("use a taint's value: {NAME_ADVICE}");
    value.max_length(MAX_VALUE).rule(&format!("self.matches('^({NAME})?$')"), &advice);
}

pub(crate) fn selector(selector: &mut Schema) {
    let mut selector = Node::of(selector);
    let mut requirement = selector.field("matchExpressions").items();
    requirement.field("operator").one_of(&["In", "NotIn", "Exists", "DoesNotExist"]);
    requirement.rule(
        "(self.operator in ['Exists', 'DoesNotExist']) != (has(self.values) && size(self.values) > 0)",
        "give values with In and NotIn, and none with Exists and DoesNotExist",
    );
}

pub(crate) fn ttl(seconds: &mut Schema) {
    not_negative(Node::of(seconds));
}

fn not_negative(seconds: Node) {
    seconds.rule("self >= 0", "use 0 or more seconds, or leave it out");
}

pub(crate) fn timeout(duration: &mut Schema) {
    let rule = format!("self.matches('^{DURATION}$') && self.matches('[1-9]')");
    Node::of(duration)
        .max_length(MAX_WORD)
        .rule(&rule, &format!("give more than zero, and {DURATION_ADVICE}"));
}

/// Beside a schedule, secureCodeBox's client writes `0s`.
pub(crate) fn interval(duration: &mut Schema) {
    Node::of(duration)
        .max_length(MAX_WORD)
        .rule(&format!("self.matches('^({DURATION})?$')"), DURATION_ADVICE);
}

pub(crate) fn scheduled_scan(spec: &mut Schema) {
    let mut spec = Node::of(spec);
    spec.field("schedule").max_length(MAX_TEXT);
    let rule = format!("{} || (has(self.interval) && self.interval.matches('[1-9]'))", is_set("schedule"));
    spec.rule(&rule, "set schedule, or an interval of more than zero");
}

pub(crate) fn scan_spec(spec: &mut Schema) {
    Node::of(spec).field("scanType").max_length(MAX_TEXT);
}

/// For a Scan's own spec. The ScanSpec of a schedule or a rule may change.
pub(crate) fn freeze(spec: &mut Value) {
    for field in ["scanType", "parameters", "resourceMode"] {
        Node(spec).field(field).rule("self == oldSelf", "it cannot change: create another Scan");
    }
}

pub(crate) fn scan_type(spec: &mut Schema) {
    let mut spec = Node::of(spec);
    let mut results = spec.field("extractResults");
    results.field("type").max_length(MAX_TEXT);
    let is_inside = format!("self.matches('^{RESULTS_FOLDER}[^/]+(/[^/]+)*$')");
    results.field("location").max_length(MAX_TEXT).rule(
        &format!("{is_inside} && !self.matches('/[.][.]?(/|$)')"),
        &format!("name a file under {RESULTS_FOLDER}, with no . or .. in its path"),
    );
    let mut template = spec.field("jobTemplate");
    let mut job = template.field("spec");
    not_negative(job.field("ttlSecondsAfterFinished"));
    toleration_list(job.field("template").field("spec").field("tolerations"));

    let containers = "jobTemplate.spec.template.spec.containers";
    let has_container = format!("{} && size(self.{containers}) > 0", has(containers));
    spec.rule(&has_container, &format!("give the scanner's container in {containers}"))
        .rule(&is_set("extractResults.type"), "set extractResults.type to the report's format")
        .rule(&has("extractResults.location"), "set extractResults.location to the report's path");
}

pub(crate) fn parser(spec: &mut Schema) {
    program(Node::of(spec));
}

/// `changers` are the built-in hooks that change findings.
pub(crate) fn hook(spec: &mut Schema, changers: impl Iterator<Item = &'static str>) {
    let rule = format!(
        "!(has(self.builtin) && self.builtin in {}) || self.type == 'ReadAndWrite'",
        json!(changers.collect::<Vec<_>>())
    );
    program(Node::of(spec)).rule(&rule, "this built-in changes findings: use type: ReadAndWrite").rule(
        "!(has(self.anyResourceMode) && self.anyResourceMode) || self.type == 'ReadOnly'",
        "only a ReadOnly hook can have anyResourceMode",
    );
}

fn program(mut spec: Node) -> Node {
    spec.field("image").max_length(MAX_TEXT);
    let image = is_set("image");
    spec.rule(&format!("{image} || has(self.builtin)"), "set image or builtin")
        .rule(&format!("!({image} && has(self.builtin))"), "remove image or builtin: only one can run")
}

pub(crate) fn scope_requirements(list: &mut Schema) {
    let mut requirement = Node::of(list).items();
    let advice = format!("name an annotation that starts with {SCOPE_PREFIX}");
    requirement.field("key").max_length(MAX_KEY).rule(&format!("self.startsWith('{SCOPE_PREFIX}')"), &advice);
    requirement.field("operator").one_of(&SCOPE_OPERATORS);
    requirement.field("values").rule("size(self) > 0", "give at least one value");
}

pub(crate) fn matches(matches: &mut Schema) {
    Node::of(matches).rule("has(self.anyOf) || has(self.expression)", "set anyOf or expression");
}

pub(crate) fn exception(spec: &mut Schema) {
    let mut spec = Node::of(spec);
    spec.field("reason").max_length(MAX_REASON).rule("self.matches('[^ ]')", "say why");
    spec.rule("has(self.fingerprints) || has(self.matches)", "set fingerprints or matches");
}

pub(crate) fn rule_annotations(map: &mut Schema) {
    let map = Node::of(map);
    map.0["maxProperties"] = MAX_ANNOTATIONS.into();
    let advice = format!("a rule cannot set the scope: remove the keys that start with {SCOPE_PREFIX}");
    map.rule(&format!("self.all(key, !key.startsWith('{SCOPE_PREFIX}'))"), &advice);
}

/// The dotted path exists.
fn has(path: &str) -> String {
    let ends = path.match_indices('.').map(|(end, _)| end).chain([path.len()]);
    ends.map(|end| format!("has(self.{})", &path[..end])).collect::<Vec<_>>().join(" && ")
}

/// Clients written in Go send an unset string as an empty one.
fn is_set(path: &str) -> String {
    format!("({} && self.{path} != '')", has(path))
}

/// The schema of one value.
struct Node<'a>(&'a mut Value);

impl<'a> Node<'a> {
    fn of(schema: &'a mut Schema) -> Self {
        Self(schema.pointer_mut("").expect("the empty pointer names the schema itself"))
    }

    fn field(&mut self, name: &str) -> Node<'_> {
        Node(&mut self.0["properties"][name])
    }

    fn items(self) -> Self {
        Self(&mut self.0["items"])
    }

    fn max_length(self, characters: usize) -> Self {
        self.0["maxLength"] = characters.into();
        self
    }

    fn rule(self, rule: &str, message: &str) -> Self {
        let rule = json!({"rule": rule, "message": message});
        match &mut self.0["x-kubernetes-validations"] {
            Value::Array(rules) => rules.push(rule),
            none => *none = json!([rule]),
        }
        self
    }

    fn one_of(self, words: &[&str]) {
        let named: Vec<_> = words.iter().copied().filter(|word| !word.is_empty()).collect();
        self.max_length(MAX_WORD)
            .rule(&format!("self in {}", json!(words)), &format!("use one of {}", named.join(", ")));
    }
}
