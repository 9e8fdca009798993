use scanmill_findings::{Context, Facts, Finding, Severity};
use serde_json::{Value, json};

use super::{assert_fixture_gives, assert_refused, changes, changes_between, gaps};
use crate::export::finding;
use crate::{assert_has, context, fixture_text, parse, parse_in, parser};

const TRIVY: &str = "trivy-json";

fn report(kind: &str, name: &str, result: &Value) -> String {
    json!({"SchemaVersion": 2, "ArtifactName": name, "ArtifactType": kind, "Results": [result]}).to_string()
}

fn first(report: &str) -> Finding {
    finding(parse(TRIVY, report).remove(0))
}

#[test]
fn trivy_gives_vulnerabilities_failed_checks_secrets_and_licenses() {
    let expected = json!([
        {"name": "Vulnerability in Dependency left-pad (1.0.0)", "description": "Pads <far> too much.",
         "category": "NPM Package Vulnerability", "severity": "HIGH", "location": "scb://trivy/?ArtifactName=shop:1.0",
         "attributes": {"vulnerabilityId": "CVE-2026-1", "fixedVersion": "1.0.1", "scanner_severity": "CRITICAL"}},
        {"name": "Runs as root(Add USER)", "category": "Misconfiguration", "attributes": {"foundIn": "Dockerfile"}},
        {"name": "Token", "category": "Secret", "attributes": {"line": 3, "foundIn": ".env"}},
        {"name": "License GPL-2.0 in busybox", "severity": "INFORMATIONAL"},
    ]);
    assert_fixture_gives("trivy-json", &expected);
}

#[test]
fn trivy_gives_a_cluster_s_findings_under_each_name_it_has_used_for_the_list() {
    let vulnerability = json!({"VulnerabilityID": "CVE-2026-1", "PkgName": "zlib", "Severity": "LOW"});
    let results =
        json!([{"Target": "shop", "Class": "os-pkgs", "Type": "alpine", "Vulnerabilities": [vulnerability]}]);
    let resources = json!([
        {"Results": results, "Namespace": "web", "Kind": "Pod", "Name": "shop"},
        {"Kind": "Node", "Name": "one", "Results": results},
    ]);
    let found_in = "Target: 'shop' / Class: 'os-pkgs' / Type: 'alpine'";
    let expected = json!([
        {"location": "scb://trivy/?ClusterName=prod&Namespace=web&Kind=Pod&Name=shop", "category": "Vulnerability",
         "attributes": {"id": "CVE-2026-1", "foundIn": found_in, "clusterName": "prod"}},
        {"location": "scb://trivy/?ClusterName=prod&Kind=Node&Name=one"},
    ]);
    for list in ["Resources", "Findings", "Vulnerabilities"] {
        assert_has(
            &parse("trivy-json", json!({"ClusterName": "prod", list: resources}).to_string()),
            &expected,
        );
    }
}

#[test]
fn a_report_that_cannot_be_trusted_is_refused() {
    assert_refused(
        "trivy-json",
        r#"{"SchemaVersion":2,"Results":[{"Target":"a","Malware":[{}]}]}"#,
        "unknown section `Malware`",
    );
    assert_refused(
        "trivy-json",
        fixture_text("trivy-json").replace("CRITICAL", "DIRE"),
        "unknown severity `DIRE`",
    );
}

#[test]
fn a_vulnerability_s_category_goes_by_the_name_of_its_lock_file() {
    let categories = ["Ruby", "Python", "Rust", "Go"].map(|name| format!("{name} Package Vulnerability"));
    let expected =
        categories.into_iter().chain(["Image Vulnerability".into()]).map(|it| json!({"category": it}));
    assert_has(&parse(TRIVY, include_str!("../../faults/trivy-categories.json")), &expected.collect());
    for (target, category) in [("Node.js", "NPM"), ("web/package-lock.json", "NPM"), ("Composer.lock", "PHP")]
    {
        let result =
            json!({"Target": target, "Vulnerabilities": [{"VulnerabilityID": "CVE-1", "Severity": "LOW"}]});
        assert_eq!(
            first(&report("filesystem", ".", &result)).category(),
            format!("{category} Package Vulnerability")
        );
    }
}

#[test]
fn the_word_gives_the_rating_and_a_score_does_where_there_is_none() {
    for (word, score, stored, rated) in [
        ("CRITICAL", None, "HIGH", Severity::Critical),
        ("HIGH", Some(9.8), "HIGH", Severity::High),
        ("MEDIUM", None, "MEDIUM", Severity::Medium),
        ("LOW", None, "LOW", Severity::Low),
        ("UNKNOWN", None, "INFORMATIONAL", Severity::Informational),
        ("UNKNOWN", Some(9.8), "HIGH", Severity::Critical),
    ] {
        let flaw = json!({"VulnerabilityID": "CVE-1", "Severity": word, "CVSS": {"nvd": {"V3Score": score}}});
        let found =
            first(&report("container_image", "shop", &json!({"Target": "a", "Vulnerabilities": [flaw]})));
        assert_eq!((found.text("severity"), found.severity()), (Some(stored), Some(rated)), "{word}");
    }
}

#[test]
fn a_cluster_s_findings_take_securecodebox_s_stand_ins_for_what_they_lack() {
    let flaw = json!({"VulnerabilityID": "CVE-1", "PkgName": "zlib", "InstalledVersion": "1", "Severity": "LOW",
        "References": ["a note", "https://docs.test/1"]});
    let check = json!({"ID": "KSV-1", "Title": "Root", "Message": "It is root", "Severity": "LOW"});
    let results = json!([{"Target": "web", "Vulnerabilities": [flaw], "Misconfigurations": [check]}]);
    let cluster =
        json!({"ClusterName": "", "Resources": [{"Kind": "Pod", "Name": "web", "Results": results}]});
    let expected = json!([
        {"name": "Finding in Dependency zlib (1)", "location": "scb://trivy/?Kind=Pod&Name=web",
         "references": [{"value": "https://docs.test/1"}], "attributes": {"foundIn": "Target: 'web'"}},
        {"name": "Root(It is root)", "description": "It is root"},
    ]);
    assert_has(&parse(TRIVY, cluster.to_string()), &expected);
}

#[test]
fn another_object_or_cluster_is_another_finding() {
    let (alpha, beta) = (
        include_str!("../../faults/trivy-colon-name-before.json"),
        include_str!("../../faults/trivy-colon-name-after.json"),
    );
    assert_eq!(changes_between(TRIVY, alpha, beta), "1 new, 1 fixed");
    let (staging, production) = (
        include_str!("../../faults/trivy-k8s-cluster-a.json"),
        include_str!("../../faults/trivy-k8s-cluster-b.json"),
    );
    assert_eq!(changes_between(TRIVY, staging, production), "1 new, 1 fixed");
    assert_eq!(
        changes_between(TRIVY, staging, staging.replace("web:1 (alpine 3.20)", "web:2 (alpine 3.21)")),
        "1 unchanged"
    );

    // As release 0.1.0 stored it.
    let mut stored = parse(TRIVY, staging);
    stored[0]["location"] = "scb://trivy/?Namespace=shop&Kind=Deployment&Name=web".into();
    assert_eq!(changes(&stored, &parse(TRIVY, staging)), "1 unchanged");
    assert_eq!(changes(&stored, &parse(TRIVY, production)), "1 new, 1 fixed");
}

#[test]
fn a_failed_check_is_known_by_its_file_and_the_objects_that_it_names() {
    let check = json!({"ID": "KSV-1", "Title": "Root", "Severity": "LOW", "CauseMetadata": {"StartLine": 5, "Resource": "r1"},
        "Message": "Container 'app' of Deployment 'web' should set 'runAsUser'"});
    let before =
        report("filesystem", "code:a", &json!({"Target": "web:a.yaml", "Misconfigurations": [check]}));
    for (from, to, expected) in [
        (":5", ":6", "1 unchanged"),
        ("LOW", "HIGH", "1 unchanged"),
        ("should set 'runAsUser'", "must have 'securityContext.runAsUser'", "1 unchanged"),
        ("'app'", "'proxy'", "1 new, 1 fixed"),
        ("r1", "r2", "1 new, 1 fixed"),
        ("web:a", "web:b", "1 new, 1 fixed"),
        ("code:a", "code:b", "1 new, 1 fixed"),
    ] {
        assert!(before.contains(from));
        assert_eq!(changes_between(TRIVY, &before, before.replace(from, to)), expected, "{from}");
    }
}

#[test]
fn no_text_of_a_secret_s_line_is_kept_and_no_secret_is_below_high() {
    let leak = include_str!("../../faults/trivy-secret-line.json");
    let today = parse(TRIVY, leak);
    assert!(!["madeUpPw42", "DB_PASS", "./go"].iter().any(|text| today[0].to_string().contains(text)));
    assert_eq!(first(&leak.replace("CRITICAL", "MEDIUM")).severity(), Some(Severity::High));
    assert_eq!(changes_between(TRIVY, leak, leak.replace(": 2,\n", ": 3,\n")), "1 unchanged");
    assert_eq!(changes_between(TRIVY, leak, leak.replace("TOKEN=*", "TOKEN=**")), "1 new, 1 fixed");

    // As release 0.1.0 stored it.
    let mut stored = today.clone();
    let attributes = stored[0]["attributes"].as_object_mut().unwrap();
    attributes.remove("match_digest");
    attributes.insert("match".into(), "DB_PASS=madeUpPw42 TOKEN=************ ./go".into());
    assert_eq!(changes(&stored, &today), "1 unchanged");
}

#[test]
fn where_the_code_is_at_hand_another_token_of_the_same_length_is_new() {
    let folder = tempfile::tempdir().unwrap();
    let leak =
        json!({"RuleID": "token", "Severity": "HIGH", "StartLine": 1, "EndLine": 1, "Match": "T=****"});
    let report = report("filesystem", ".", &json!({"Target": ".env", "Secrets": [leak]}));
    let [before, after] = ["T=aaaa", "T=bbbb"].map(|line| {
        std::fs::write(folder.path().join(".env"), line).unwrap();
        let context = Context { working_folder: Some(folder.path().into()), ..context() };
        parse_in(&context, parser(TRIVY), report.as_bytes()).unwrap()
    });
    assert_eq!(changes(&before, &after), "1 new, 1 fixed");
    assert_eq!(changes(&parse(TRIVY, &report), &after), "1 unchanged");
}

#[test]
fn a_report_with_no_results_is_clean_only_if_there_was_something_to_scan() {
    let folder = r#""SchemaVersion": 2, "ArtifactName": "code", "ArtifactType": "filesystem""#;
    for nothing in ["[]", "null", r#"{"ClusterName": "prod"}"#, &format!("{{{folder}}}")] {
        assert_eq!(
            gaps(TRIVY, nothing),
            ["Not scanned: anything: Trivy found nothing that it could analyse"]
        );
    }
    for proof in
        [r#""HasFiles": true"#, r#""Metadata": {"Commit": "c0ffee"}"#, r#""Results": [{"Target": "go.mod"}]"#]
    {
        assert_eq!(parse(TRIVY, format!("{{{folder}, {proof}}}")).len(), 0, "{proof}");
    }
    assert_eq!(parse(TRIVY, format!("{{{}}}", folder.replace("filesystem", "container_image"))).len(), 0);
}

#[test]
fn a_workload_whose_image_was_not_pulled_has_nothing_fixed() {
    let before = include_str!("../../faults/trivy-k8s-cluster-a.json");
    let failed = |name: &str| {
        let resource =
            json!({"Namespace": "shop", "Kind": "Deployment", "Name": name, "Error": "pull refused"});
        json!({"ClusterName": "staging", "Resources": [resource]}).to_string()
    };
    assert_eq!(gaps(TRIVY, failed("web")), ["Not scanned: staging/shop/Deployment/web: pull refused"]);
    assert_eq!(changes_between(TRIVY, before, failed("web")), "1 unchecked");
    assert_eq!(changes_between(TRIVY, before, failed("other")), "1 fixed");
}

#[test]
fn what_was_set_aside_is_suppressed_and_is_new_once_it_no_longer_is() {
    let flaw = json!({"VulnerabilityID": "CVE-1", "PkgName": "zlib", "Severity": "HIGH"});
    let modified =
        json!({"Type": "vulnerability", "Status": "not_affected", "Statement": "unused", "Finding": flaw});
    let waived =
        report("container_image", "a", &json!({"Target": "b", "ExperimentalModifiedFindings": [modified]}));
    let open = report("container_image", "a", &json!({"Target": "b", "Vulnerabilities": [flaw]}));
    assert_eq!(first(&waived).suppression_reason(), Some("not_affected: unused"));
    assert_eq!([&waived, &open].map(|it| first(it).is_suppressed()), [true, false]);
    assert_eq!(changes_between(TRIVY, &open, &waived), "1 unchanged");
    assert_eq!(changes_between(TRIVY, &waived, &open), "1 new");
}

#[test]
fn the_facts_name_the_package_the_image_and_the_workload() {
    let in_cluster = first(include_str!("../../faults/trivy-k8s-cluster-a.json"));
    let facts = in_cluster.facts();
    let Facts { rule, .. } = &facts;
    assert_eq!(
        (rule.as_deref(), facts.dependency().as_deref()),
        (Some("CVE-2099-0001"), Some("libdemo 1.0.0"))
    );
    assert_eq!(
        (&*facts.place(), facts.fix().as_deref()),
        ("staging/shop/Deployment/web web:1", Some("Update to 1.0.1"))
    );
    let places: Vec<_> =
        parse(TRIVY, fixture_text(TRIVY)).into_iter().map(|it| finding(it).facts().place()).collect();
    assert_eq!(places, ["shop:1.0 package-lock.json", "shop:1.0 Dockerfile", "shop:1.0 .env:3", "shop:1.0"]);
}

#[test]
fn the_login_in_a_repository_s_url_is_left_out() {
    let result =
        json!({"Target": "go.mod", "Vulnerabilities": [{"VulnerabilityID": "CVE-1", "Severity": "LOW"}]});
    let found = first(&report("repository", "https://ci:t0ken@code.test/shop", &result));
    assert_eq!(found.location(), Some("scb://trivy/?ArtifactName=https://code.test/shop"));
}
