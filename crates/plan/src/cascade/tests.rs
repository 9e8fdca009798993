use std::collections::HashSet;

use super::*;

fn patched<T: serde::de::DeserializeOwned>(mut base: Value, patch: &Value) -> T {
    json_patch::merge(&mut base, patch);
    serde_json::from_value(base).unwrap()
}

fn parent(patch: &Value) -> Scan {
    let metadata = json!({"name": "nmap-shop", "namespace": "team", "uid": "uid-1"});
    patched(
        json!({"metadata": metadata, "spec": {"scanType": "nmap", "parameters": [], "cascades": {}}}),
        patch,
    )
}

fn rule(name: &str, patch: &Value) -> CascadingRule {
    let spec = json!({
        "matches": {"anyOf": [{"category": "Open Port"}]},
        "scanSpec": {"scanType": "tls", "parameters": ["{{$.hostOrIP}}"]},
    });
    CascadingRule::new(name, patched(spec, patch))
}

fn port(hostname: &str) -> Value {
    json!({"id": "f1", "category": "Open Port", "attributes": {"hostname": hostname, "port": 443}})
}

/// An [`super::Outcome`] with its children decoded.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Outcome {
    pub children: Vec<Scan>,
    pub problems: Vec<Problem>,
}

pub(super) fn finish(cascade: Cascade) -> Outcome {
    let super::Outcome { children, problems } = cascade.finish();
    Outcome { children: children.iter().map(|child| child.scan().unwrap()).collect(), problems }
}

fn run(parent: &Scan, rules: &[CascadingRule], findings: &[Value]) -> Outcome {
    let mut cascade = Cascade::new(parent, rules, &StringMap::new());
    for finding in findings {
        cascade.offer(finding);
    }
    finish(cascade)
}

fn only_child(parent: &Scan, rules: &[CascadingRule], finding: Value) -> Scan {
    let Outcome { children, problems } = run(parent, rules, &[finding]);
    assert_eq!(problems, []);
    let [child] = children.try_into().unwrap();
    child
}

fn messages(outcome: &Outcome) -> Vec<(Reason, &str)> {
    outcome.problems.iter().map(|problem| (problem.reason, problem.message.as_str())).collect()
}

#[test]
fn a_child_names_its_parent_its_rule_and_its_finding() {
    let child = only_child(&parent(&json!({})), &[rule("check", &json!({}))], port("a.test"));
    assert!(child.name().starts_with("nmap-shop-tls-"), "{}", child.name());
    assert_eq!((child.namespace_name(), &child.spec.parameters[..]), ("team", &["a.test".to_owned()][..]));
    let owner = &child.owner_references()[0];
    assert_eq!((owner.uid.as_str(), owner.controller), ("uid-1", Some(true)));
    let lineage = [PARENT_SCAN, CHAIN, MATCHED_FINDING].map(|key| child.annotations()[key].as_str());
    assert_eq!(lineage, ["nmap-shop", "check", "f1"]);
}

#[test]
fn a_retry_gives_the_same_children_and_another_parent_of_the_same_name_gives_others() {
    let mut rules = [rule("a", &json!({})), rule("b", &json!({}))];
    let findings = [port("a.test"), port("a.test"), port("b.test")];
    let first = run(&parent(&json!({})), &rules, &findings);
    rules.reverse();
    assert_eq!(run(&parent(&json!({"status": {"state": "HookProcessing"}})), &rules, &findings), first);
    let other = run(&parent(&json!({"metadata": {"uid": "uid-2"}})), &rules, &findings);
    assert_eq!(first.children.iter().chain(&other.children).map(Scan::name).collect::<HashSet<_>>().len(), 4);
}

#[test]
fn only_selected_rules_run_and_none_twice_in_a_chain() {
    let mut rules = [rule("light", &json!({})), rule("invasive", &json!({}))];
    rules[0].labels_mut().insert("kind".into(), "light".into());
    let selecting = parent(&json!({"spec": {"cascades": {"matchLabels": {"kind": "light"}}}}));
    let child = only_child(&selecting, &rules, port("a.test"));
    assert_eq!(child.annotations()[CHAIN], "light");
    assert_eq!(run(&child, &rules, &[port("a.test")]), Outcome::default());
    assert_eq!(
        run(&parent(&json!({"spec": {"cascades": null}})), &rules, &[port("a.test")]),
        Outcome::default()
    );
}

#[test]
fn a_finding_without_a_host_name_is_scanned_by_its_first_address() {
    let finding = json!({"category": "Open Port", "attributes": {"hostname": null, "ip_addresses": ["::1", "10.0.0.1"]}});
    assert_eq!(
        only_child(&parent(&json!({})), &[rule("r", &json!({}))], finding).spec.parameters,
        ["10.0.0.1"]
    );
}

#[test]
fn bad_rules_are_reported_and_the_good_ones_still_run() {
    let rules = [
        rule("cel", &json!({"matches": {"expression": "finding.port == 1"}})),
        rule("good", &json!({})),
        rule("scope", &json!({"scanAnnotations": {"scope.cascading.securecodebox.io/domain": "other.test"}})),
        rule("template", &json!({"scanSpec": {"parameters": ["-v", "x{{host"]}})),
    ];
    let outcome = run(&parent(&json!({})), &rules, &[port("a.test")]);
    assert_eq!(outcome.children.len(), 1);
    let expected = [
        "CascadingRule cel: spec.matches.expression: line 1, column 8: finding has no field \"port\"",
        "CascadingRule scope: spec.scanAnnotations[scope.cascading.securecodebox.io/domain]: a rule cannot set",
        "CascadingRule template: spec.scanSpec.parameters[1]: line 1, column 2: this tag is never closed",
    ];
    assert_eq!(outcome.problems.len(), expected.len());
    for (problem, expected) in outcome.problems.iter().zip(expected) {
        assert!(
            problem.reason == Reason::InvalidRule && problem.message.starts_with(expected),
            "{problem:?}"
        );
    }
}

#[test]
fn a_check_lists_every_fault_of_a_rule() {
    let bad = rule("r", &json!({"matches": {"anyOf": null}, "scanLabels": {"a": "{{"}}));
    let fields: Vec<_> = check_rule(&bad.spec).into_iter().map(|fault| fault.field).collect();
    assert_eq!(fields, ["spec.matches", "spec.scanLabels[a]"]);
}

#[test]
fn an_expression_narrows_the_patterns_and_its_failures_are_counted() {
    let rules =
        [rule("r", &json!({"matches": {"expression": "finding.attributes.hostname.endsWith('.test')"}}))];
    let bare = json!({"category": "Open Port"});
    let findings = [port("a.example"), json!({"category": "Host"}), bare.clone(), port("a.test"), bare];
    let outcome = run(&parent(&json!({})), &rules, &findings);
    assert_eq!(
        outcome.children.iter().map(|child| &child.spec.parameters[0]).collect::<Vec<_>>(),
        ["a.test"]
    );
    let message = "CascadingRule r: no child for finding 3: a field that the expression reads is absent: \
                   test for it with has() (and 1 more findings)";
    assert_eq!(messages(&outcome), [(Reason::ExpressionFailed, message)]);
}

#[test]
fn a_value_that_would_become_a_flag_refuses_that_child_alone() {
    for scan_spec in [
        json!({}),
        json!({"parameters": ["$(T)"], "env": [{"name": "T", "value": "{{$.hostOrIP}}"}]}),
        json!({"parameters": [], "initContainers": [{"name": "i", "command": ["ping", "{{$.hostOrIP}}"]}]}),
    ] {
        let rules = [rule("r", &json!({"scanSpec": scan_spec}))];
        let outcome = run(&parent(&json!({})), &rules, &[port("--script=x"), port("a.test")]);
        assert_eq!(outcome.children.len(), 1);
        let [(Reason::UnsafeValue, message)] = messages(&outcome)[..] else { panic!("{outcome:?}") };
        assert!(message.contains("finding 1: spec.scanSpec.") && message.contains("flag"), "{message}");
    }
}

#[test]
fn a_url_stays_verbatim_a_variable_reference_stays_text_and_a_label_is_valid() {
    let template = "$(OWN){{location}}";
    let env = json!([{"name": "T", "value": template}]);
    let rules = [rule(
        "r",
        &json!({
            "scanLabels": {"at": "{{location}}"},
            "scanAnnotations": {"at": "{{metadata.name}} {{location}}"},
            "scanSpec": {"parameters": [template], "env": env, "initContainers": [{"name": "i", "command": [template], "env": env}]},
        }),
    )];
    let finding = json!({"category": "Open Port", "location": "https://a.test/?a=1&b=$(KEY)"});
    let child = json!(only_child(&parent(&json!({})), &rules, finding));
    for field in ["parameters/0", "env/0/value", "initContainers/0/command/0", "initContainers/0/env/0/value"]
    {
        assert_eq!(child.pointer(&format!("/spec/{field}")).unwrap(), "$(OWN)https://a.test/?a=1&b=$$(KEY)");
    }
    assert_eq!(child["metadata"]["annotations"]["at"], "nmap-shop https://a.test/?a=1&b=$(KEY)");
    assert_eq!(child["metadata"]["labels"]["at"], "https---a.test--a-1-b---KEY");
}

#[test]
fn a_rule_sets_resources_node_selector_and_ttl_but_not_cascades() {
    let own = json!({"resources": {"limits": {"cpu": "2"}}, "nodeSelector": {"zone": "a"}, "ttlSecondsAfterFinished": 60});
    let mut rule = rule("r", &json!({"scanSpec": own}));
    rule.spec.scan_spec.cascades = Some(Box::default());
    let parent = parent(&json!({"spec": {"resourceMode": "clusterWide", "cascades": {"inheritEnv": true}}}));
    let spec = only_child(&parent, &[rule], port("a.test")).spec;
    for (field, value) in own.as_object().unwrap() {
        assert_eq!(json!(spec)[field], *value);
    }
    assert_eq!((spec.cascades, spec.resource_mode), (parent.spec.cascades, parent.spec.resource_mode));
}

#[test]
fn placement_follows_the_table_and_keeps_unset_apart_from_empty() {
    let place = |key: &str| json!({"tolerations": [{"key": key}], "affinity": {key: {}}});
    let (parents, rules) = (place("nodeAffinity"), place("podAffinity"));
    let both = json!({"tolerations": [{"key": "nodeAffinity"}, {"key": "podAffinity"}], "affinity": rules["affinity"]});
    let (unset, empty) = (json!({}), json!({"tolerations": [], "affinity": {}}));
    for (of_parent, of_rule, inherited, not_inherited) in [
        (&unset, &unset, &unset, &unset),
        (&empty, &unset, &empty, &unset),
        (&parents, &unset, &parents, &unset),
        (&parents, &rules, &both, &rules),
        (&unset, &rules, &rules, &rules),
        (&parents, &empty, &empty, &empty),
    ] {
        for (inherit, expected) in [(true, inherited), (false, not_inherited)] {
            let mut spec = of_parent.clone();
            spec["cascades"] = json!({"inheritAffinity": inherit, "inheritTolerations": inherit});
            let rules = [rule("r", &json!({"scanSpec": of_rule}))];
            let child = json!(only_child(&parent(&json!({"spec": spec})), &rules, port("a.test")).spec);
            for field in ["affinity", "tolerations"] {
                assert_eq!(child[field], expected[field], "{spec} with {of_rule}");
            }
        }
    }
}

#[test]
fn grandchildren_get_what_the_root_set_and_nothing_of_the_rule_between() {
    let map = |who: &str| json!({"shared": who, who: "yes"});
    let spec = |who: &str| {
        json!({
            "env": [{"name": "shared", "value": who}, {"name": who}],
            "volumes": [{"name": "shared", "secret": {"secretName": who}}],
            "volumeMounts": [{"name": who, "mountPath": "/shared"}],
            "initContainers": [{"name": "shared", "image": who}],
            "hookSelector": {"matchLabels": map(who), "matchExpressions": [{"key": who, "operator": "Exists"}]},
        })
    };
    let mut root = spec("root");
    root["cascades"] = json!({"inheritEnv": true, "inheritVolumes": true, "inheritInitContainers": true, "inheritHookSelector": true});
    let root =
        parent(&json!({"metadata": {"labels": map("root"), "annotations": map("root")}, "spec": root}));
    let first = rule(
        "first",
        &json!({"scanLabels": map("rule"), "scanAnnotations": map("rule"), "scanSpec": spec("rule")}),
    );
    let child = only_child(&root, &[first], port("a.test"));
    assert_eq!(json!(child.labels()), json!({"shared": "rule", "root": "yes", "rule": "yes"}));
    assert_eq!(json!(child.spec.volumes), spec("rule")["volumes"]);

    // By now the first rule has been deleted.
    let grandchild = only_child(&child, &[rule("second", &json!({}))], json!({"category": "Open Port"}));
    for (field, value) in spec("root").as_object().unwrap() {
        assert_eq!(json!(grandchild.spec)[field], *value);
    }
    assert_eq!(grandchild.labels(), root.labels());
    let mut annotations = map("root");
    annotations[CHAIN] = "first,second".into();
    annotations[PARENT_SCAN] = child.name().into();
    annotations[scanmill_api::labels::CASCADE_ROOT] = "nmap-shop/uid-1".into();
    annotations[heritage::HOOK] = "cascading-scans".into();
    assert_eq!(json!(grandchild.annotations()), annotations);
}

#[test]
fn the_scope_is_passed_on_whatever_is_inherited_and_a_broken_one_starts_nothing() {
    let key = "scope.cascading.securecodebox.io/domain";
    let limiter = json!({"allOf": [{"key": key, "operator": "SubdomainOf", "values": ["{{$.hostOrIP}}"]}]});
    let spec = json!({"cascades": {"inheritAnnotations": false, "scopeLimiter": limiter}});
    let (rules, findings) = ([rule("r", &json!({}))], [port("www.a.test"), port("b.test")]);

    let outcome =
        run(&parent(&json!({"metadata": {"annotations": {key: "a.test"}}, "spec": spec})), &rules, &findings);
    assert_eq!(
        outcome.children.iter().map(|child| &child.annotations()[key]).collect::<Vec<_>>(),
        ["a.test"]
    );
    assert!(
        matches!(messages(&outcome)[..], [(Reason::OutOfScope, message)] if message.contains("finding 2"))
    );

    let outcome = run(&parent(&json!({"spec": spec})), &rules, &findings);
    assert_eq!(outcome.children, []);
    assert!(matches!(messages(&outcome)[..], [(Reason::InvalidCascade, message)] if message.contains(key)));
}

#[test]
fn going_over_the_cap_is_an_error_that_counts_what_was_left_out() {
    let findings: Vec<_> = (0..MAX_FOLLOW_UPS + 3).map(|host| port(&format!("{host}.test"))).collect();
    let outcome = run(&parent(&json!({})), &[rule("r", &json!({}))], &findings);
    assert_eq!(outcome.children.len(), MAX_FOLLOW_UPS);
    let [(reason, message)] = messages(&outcome)[..] else { panic!("{:?}", outcome.problems) };
    assert!(
        reason.fails_the_hook() && message.contains("at most 10000") && message.contains("2 more"),
        "{message}"
    );
}

#[test]
fn the_total_holds_for_all_the_parents_of_a_cascade_together() {
    let root = parent(&json!({}));
    let child = only_child(&root, &[rule("r", &json!({}))], port("a.test"));
    let named = |numbers: std::ops::Range<usize>| -> Vec<_> {
        numbers.map(|number| Child { name: number.to_string(), json: Vec::new() }).collect()
    };
    let (mut lineages, mut first) = (Lineages::default(), named(0..MAX_FOLLOW_UPS - 1));
    assert_eq!(lineages.admit(&root, &mut first), None);
    lineages.made(&root, first.iter().map(|child| child.name.as_str()));

    let mut second = named(MAX_FOLLOW_UPS - 3..MAX_FOLLOW_UPS + 2);
    assert!(lineages.admit(&child, &mut second).unwrap().ends_with("so 2 did not start"));
    assert_eq!(second, named(MAX_FOLLOW_UPS - 1..MAX_FOLLOW_UPS));
}

#[test]
fn problems_are_bounded_in_number_and_length() {
    let bad = json!({"scanSpec": {"scanType": format!("{{{{#{}}}}}", "é".repeat(2000))}});
    let rules: Vec<_> = (0..40).map(|index| rule(&format!("r{index}"), &bad)).collect();
    let problems = run(&parent(&json!({})), &rules, &[]).problems;
    assert_eq!(problems.len(), MAX_PROBLEMS);
    assert!(problems.iter().all(|problem| problem.message.len() <= 1024));
    assert!(problems[MAX_PROBLEMS - 1].message.ends_with("8 more problems are not listed"));
}

#[test]
fn the_shipped_rules_pick_the_right_scanner_and_scheme_for_each_port() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy/scanners/rules");
    let files =
        std::fs::read_dir(folder).unwrap().map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap());
    let rules: Vec<_> = files.map(|text| serde_saphyr::from_str(&text).unwrap()).collect();
    for (service, tunnel, expected) in [
        ("ssh", "none", &["-Pn --script=ssh2-enum-algos -p443 a.test"][..]),
        ("http", "none", &["-target a.test:443", "-t http://a.test:443"]),
        ("http", "ssl", &["-target a.test:443", "-t https://a.test:443"]),
        ("https", "none", &["-target a.test:443", "-t https://a.test:443"]),
        ("smtp", "ssl", &[]),
    ] {
        let finding = patched(
            port("a.test"),
            &json!({"attributes": {"state": "open", "service": service, "tunnel": tunnel}}),
        );
        let Outcome { children, problems } = run(&parent(&json!({})), &rules, &[finding]);
        assert_eq!(problems, []);
        assert_eq!(
            children.iter().map(|child| child.spec.parameters.join(" ")).collect::<Vec<_>>(),
            expected
        );
    }
}
