//! For each rule, a value that it accepts and one that it refuses.

/// A kind, and a spec in which `$` stands for the value at `field`.
#[derive(Clone, Copy)]
pub struct Place {
    pub kind: &'static str,
    pub spec: &'static str,
    pub field: &'static str,
}

/// A place, a good value, a bad value, the rest of the path to the fault, and words of the message.
pub type Case = (Place, &'static str, &'static str, &'static str, &'static str);

const fn place(kind: &'static str, spec: &'static str, field: &'static str) -> Place {
    Place { kind, spec, field }
}

const SCAN: Place = place("Scan", "NMAP, $", "spec");
const TOLERATION: Place = place("Scan", "NMAP, tolerations: [{key: gpu}, $]", "spec.tolerations[1]");
const SCOPE: Place =
    place("Scan", "NMAP, cascades: {scopeLimiter: {noneOf: [{$}]}}", "spec.cascades.scopeLimiter.noneOf[0]");
const SCHEDULE: Place = place("ScheduledScan", "scanSpec: {NMAP}, $", "spec");
const SCHEDULED: Place = place("ScheduledScan", "interval: 1h, scanSpec: {NMAP, $}", "spec.scanSpec");
const RULE: Place = place("CascadingRule", "matches: {anyOf: []}, scanSpec: {NMAP}, $", "spec");
const RULED: Place =
    place("CascadingRule", "matches: {anyOf: []}, scanSpec: {scanType: a, $}", "spec.scanSpec");
const MATCHES: Place = place("CascadingRule", "matches: {$}, scanSpec: {NMAP}", "spec.matches");
const RESULTS: Place =
    place("ScanType", "extractResults: {$}, jobTemplate: {spec: {template: {spec: {POD}}}}", "spec");
const JOB: Place = place("ScanType", "RESULTS, jobTemplate: {spec: {$}}", "spec");
const CLUSTER_JOB: Place = Place { kind: "ClusterScanType", ..JOB };
const PARSER: Place = place("ParseDefinition", "$", "spec");
const CLUSTER_PARSER: Place = place("ClusterParseDefinition", "$", "spec");
const HOOK: Place = place("ScanCompletionHook", "$", "spec");
const CLUSTER_HOOK: Place = place("ClusterScanCompletionHook", "type: ReadOnly, $", "spec");
const POLICY: Place =
    place("TolerationPolicy", "namespaceSelector: {matchLabels: {selects: none}}, $", "spec");
const SELECTOR: Place = place(
    "TolerationPolicy",
    "namespaceSelector: {matchExpressions: [{key: selects-none, $}]}",
    "spec.namespaceSelector.matchExpressions[0]",
);

/// Spells out the words in capitals that the specs share.
pub fn expand(spec: &str) -> String {
    spec.replace("NMAP", "scanType: nmap, parameters: []")
        .replace("RESULTS", "extractResults: {type: a, location: HOME/a}")
        .replace("HOME", "/home/securecodebox")
        .replace("POD", "containers: [{name: a}]")
        .replace("DOMAIN", "scope.cascading.securecodebox.io/domain")
}

const NO_KEY: &str = "give a key, or use operator: Exists";
const NEGATIVE: &str = "use 0 or more seconds";

#[rustfmt::skip]
pub const CRD_RULES: &[Case] = &[
    (TOLERATION, "{key: example.com/a_b.c}", "{key: 'a b'}", ".key", "use a taint's key"),
    (TOLERATION, "{key: gpu, value: ''}", "{key: gpu, value: a/b}", ".value", "use a taint's value"),
    (TOLERATION, "{key: gpu, operator: ''}", "{key: gpu, operator: exists}", ".operator", "use one of Equal, Exists"),
    (TOLERATION, "{key: gpu, effect: NoSchedule}", "{key: gpu, effect: Never}", ".effect", "use one of NoSchedule"),
    (TOLERATION, "{key: gpu, operator: Exists, value: ''}", "{key: gpu, operator: Exists, value: a}", "", "remove value"),
    (TOLERATION, "{key: gpu, effect: NoExecute, tolerationSeconds: 1}", "{key: gpu, tolerationSeconds: 1}", "", "remove tolerationSeconds"),
    (TOLERATION, "{key: gpu}", "{value: a}", "", NO_KEY),
    (SCHEDULED, "tolerations: []", "tolerations: [{}]", ".tolerations[0]", NO_KEY),
    (PARSER, "image: a, tolerations: []", "image: a, tolerations: [{}]", ".tolerations[0]", NO_KEY),
    (CLUSTER_HOOK, "image: a, tolerations: [{key: '', operator: Exists}]", "image: a, tolerations: [{}]", ".tolerations[0]", NO_KEY),
    (JOB, "template: {spec: {POD}}", "template: {spec: {POD, tolerations: [{}]}}", ".jobTemplate.spec.template.spec.tolerations[0]", NO_KEY),
    (POLICY, "defaults: [{key: a}]", "defaults: [{}]", ".defaults[0]", NO_KEY),
    (RULED, "parameters: ['{{location}}']", "parameters: [], tolerations: [{key: '{{location}}'}]", ".tolerations[0].key", "use a taint's key"),

    (SCAN, "ttlSecondsAfterFinished: 0", "ttlSecondsAfterFinished: -1", ".ttlSecondsAfterFinished", NEGATIVE),
    (PARSER, "image: a, ttlSecondsAfterFinished: null", "image: a, ttlSecondsAfterFinished: -1", ".ttlSecondsAfterFinished", NEGATIVE),
    (JOB, "ttlSecondsAfterFinished: 0, template: {spec: {POD}}", "ttlSecondsAfterFinished: -1, template: {spec: {POD}}", ".jobTemplate.spec.ttlSecondsAfterFinished", NEGATIVE),
    (SCAN, "timeout: 1h30m0.5s", "timeout: soon", ".timeout", "give more than zero, and use the units h, m and s"),
    (SCAN, "timeout: 1s, resources: {}, cascades: {scopeLimiter: {}}", "timeout: 0s", ".timeout", "give more than zero"),

    (SCHEDULE, "interval: 24h", "interval: 1d", ".interval", "use the units h, m and s"),
    (SCHEDULE, "interval: 1h, schedule: ''", "interval: -1h", ".interval", "use the units h, m and s"),
    (SCHEDULE, "interval: 1h, schedule: '@daily'", "suspend: true", "", "set schedule, or an interval"),
    (SCHEDULE, "interval: 0s, schedule: '@daily'", "interval: 0s, schedule: ''", "", "set schedule, or an interval"),

    (JOB, "template: {spec: {POD}}", "template: {spec: {containers: []}}", "", "give the scanner's container"),
    (CLUSTER_JOB, "template: {spec: {POD}}", "template: {}", "", "give the scanner's container"),
    (RESULTS, "type: a, location: HOME/out/a.json", "type: a, location: /tmp/a", ".extractResults.location", "name a file under /home/securecodebox/"),
    (RESULTS, "type: a, location: HOME/..a", "type: a, location: HOME/../a", ".extractResults.location", "with no . or .. in its path"),
    (RESULTS, "type: a, location: HOME/a", "location: HOME/a", "", "set extractResults.type"),
    (RESULTS, "type: a, location: HOME/a", "type: a", "", "set extractResults.location"),

    (PARSER, "image: '', builtin: sarif", "image: ''", "", "set image or builtin"),
    (CLUSTER_PARSER, "image: a", "image: a, builtin: sarif", "", "remove image or builtin"),
    (CLUSTER_HOOK, "builtin: notification", "priority: 1", "", "set image or builtin"),
    (HOOK, "type: ReadAndWrite, builtin: update-field", "type: ReadOnly, builtin: update-field", "", "use type: ReadAndWrite"),

    (SCOPE, "key: DOMAIN, operator: In, values: [a]", "key: domain, operator: In, values: [a]", ".key", "name an annotation that starts with scope."),
    (SCOPE, "key: DOMAIN, operator: NotSubdomainOf, values: [a]", "key: DOMAIN, operator: Is, values: [a]", ".operator", "use one of In, NotIn, Contains"),
    (SCOPE, "key: DOMAIN, operator: In, values: [a]", "key: DOMAIN, operator: In, values: []", ".values", "give at least one value"),
    (RULE, "scanAnnotations: {a: b}", "scanAnnotations: {a: b, DOMAIN: c}", ".scanAnnotations", "a rule cannot set the scope"),
    (MATCHES, "expression: 'true'", "", "", "set anyOf or expression"),

    (POLICY, "allowlist: [{key: a}]", "allowlist: [{key: '*'}]", ".allowlist[0].key", "use a taint's key"),
    (POLICY, "allowlist: [{key: a, value: b}]", "allowlist: [{key: a, value: '*'}]", ".allowlist[0].value", "use a taint's value"),
    (SELECTOR, "operator: In, values: [a]", "operator: Is, values: [a]", ".operator", "use one of In, NotIn, Exists"),
    (SELECTOR, "operator: Exists", "operator: In", "", "give values with In and NotIn"),
];

#[rustfmt::skip]
pub const WEBHOOK_CHECKS: &[Case] = &[
    (TOLERATION, "{key: gpu, operator: Exists}", "{key: secret}", "", "is not allowed by TolerationPolicy test-"),
    (MATCHES, "expression: \"finding.severity == 'HIGH'\"", "expression: 'true &&'", ".expression", "line 1, column 8"),
    (MATCHES, "expression: has(finding.location)", "expression: 'true && finding.colour == 1'", ".expression", "line 1, column 16: finding has no field \"colour\""),
    (MATCHES, "expression: \"finding.name.matches('a{9}')\"", "expression: \"finding.name.matches('(a{999}){999}')\"", ".expression", "line 1, column 22: this regular expression is too large"),
    (RULED, "parameters: ['{{#a}}b{{/a}}']", "parameters: [a, 'b {{c']", ".parameters[1]", "line 1, column 3"),
    (SCOPE, "key: DOMAIN, operator: In, values: ['{{a}}']", "key: DOMAIN, operator: In, values: ['a{{']", ".values[0]", "line 1, column 2"),
    (SCOPE, "key: DOMAIN, operator: In, values: [a]", "key: DOMAINs, operator: In, values: [a]", ".key", "the Scan has no annotation"),
    (SCHEDULE, "schedule: '0 23 * * *'", "schedule: '0 24 * * *'", ".schedule", "is not a schedule"),
    (SCHEDULE, "schedule: '@daily', timeZone: Asia/Tokyo", "schedule: '@daily', timeZone: Mars", ".timeZone", "is not a time zone"),
    (PARSER, "builtin: nmap-xml", "builtin: nmap", ".builtin", "there is no built-in parser \"nmap\""),
    (PARSER, "image: a, scopeLimiterAliases: {a: '{{b}}'}", "image: a, scopeLimiterAliases: {a: '{{b'}", ".scopeLimiterAliases[a]", "line 1, column 1"),
];
