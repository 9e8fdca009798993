use scanmill_api::CallOutHook::Defectdojo;
use scanmill_api::Scan;
use scanmill_steps::{Callout, Host};
use scanmill_testkit::{MockDefectDojo, Upload};
use serde_json::{Value, json};

use crate::{Deliver, callout, failed_scan, file, findings, gap, scan, scan_with, settings};

const REPORT: &str = "<nmaprun/>\r\n";

async fn dojo() -> MockDefectDojo {
    MockDefectDojo::start().await.expect("a running mock")
}

fn hook(dojo: &MockDefectDojo, host: Host, more: &[(&str, &str)]) -> Callout {
    let env = [("DEFECTDOJO_URL", &*dojo.url), ("DEFECTDOJO_APIKEY", MockDefectDojo::API_KEY)];
    callout(Defectdojo, &settings(&[&env, more].concat()), host).with_report(Some(REPORT.into()))
}

async fn send(dojo: &MockDefectDojo, host: Host, scan: &Scan) {
    hook(dojo, host, &[]).deliver(scan, file(&findings())).await.expect("an import");
}

fn annotated(annotations: &[(&str, &str)]) -> Scan {
    let full = annotations.iter().map(|(key, value)| (format!("defectdojo.securecodebox.io/{key}"), *value));
    scan_with(&full.collect(), &json!({"state": "HookProcessing", "rawResultType": "nmap-xml"}))
}

fn each(dojo: &MockDefectDojo, kind: &str, field: &str) -> Vec<Value> {
    dojo.objects(kind).iter().map(|object| object[field].clone()).collect()
}

fn entries(upload: &Upload) -> Value {
    serde_json::from_str::<Value>(&upload.file).expect("a generic file")["findings"].take()
}

#[tokio::test]
async fn the_importer_follows_the_reports_type_and_not_the_scan_types_name() {
    let (dojo, mut renamed) = (dojo().await, annotated(&[]));
    renamed.spec.scan_type = "ports".into();
    send(&dojo, Host::Tenant, &renamed).await;
    send(&dojo, Host::Tenant, &scan_with(&json!({}), &json!({"rawResultType": "my-own"}))).await;
    let without_reports = hook(&dojo, Host::Tenant, &[("DEFECTDOJO_SEND_REPORTS", "false")]);
    without_reports.deliver(&renamed, file(&findings())).await.unwrap();

    let uploads = dojo.uploads();
    let importers: Vec<_> = uploads.iter().map(|it| [&it.fields["scan_type"], &it.file_name]).collect();
    let generic = ["Generic Findings Import", "findings.json"];
    assert_eq!(importers, [["Nmap Scan", "report.xml"], generic, generic]);
    assert_eq!(uploads[0].file, REPORT);
}

#[tokio::test]
async fn a_generic_entry_has_the_facts_within_the_limits_of_their_fields() {
    let dojo = dojo().await;
    let finding = json!({
        "name": "x".repeat(600), "description": "a\0b", "severity": "HIGH", "critical": true, "fingerprint": "f1",
        "references": [{"type": "CVE", "value": "CVE-2021-1"}, {"type": "URL", "value": "https://a.test"}],
        "attributes": {"package": "ssl", "installed_version": "1", "fixed_version": "2", "file": "go.mod"},
    });
    hook(&dojo, Host::Tenant, &[]).deliver(&scan(), file(&json!([finding]))).await.unwrap();
    let expected = json!([{
        "title": "x".repeat(511), "severity": "Critical",
        "description": "ab\n\n**Location:** go.mod\n\n**Fingerprint:** f1", "mitigation": "Update to 2",
        "references": "https://a.test", "vulnerability_ids": ["CVE-2021-1"], "file_path": "go.mod",
        "component_name": "ssl", "component_version": "1", "unique_id_from_tool": "f1", "active": true,
    }]);
    assert_eq!(entries(&dojo.uploads()[0]), expected);
}

#[tokio::test]
async fn annotations_choose_the_place_and_a_new_version_is_a_new_engagement() {
    let dojo = dojo().await;
    for version in ["v1", "v2", "v1"] {
        let scan = annotated(&[
            ("product-type-name", "OWASP"),
            ("product-name", "Juice & Co"),
            ("product-description", "A shop"),
            ("product-tags", "web, shop"),
            ("engagement-name", "Daily"),
            ("engagement-version", version),
            ("engagement-tags", "auto"),
            ("engagement-deduplicate-on-engagement", "true"),
            ("test-title", "Ports"),
            ("minimum_severity", "low"),
        ]);
        send(&dojo, Host::Tenant, &scan).await;
    }
    let product = json!({"id": 1, "name": "Juice & Co", "description": "A shop", "prod_type": 2, "tags": ["web", "shop"]});
    assert_eq!(dojo.objects("products"), [product]);
    assert_eq!(each(&dojo, "product_types", "name")[1], "OWASP");
    assert_eq!(each(&dojo, "engagements", "version"), ["v1", "v2"]);
    let engagement = dojo.objects("engagements").remove(0);
    let settings = ["name", "tags", "deduplication_on_engagement"].map(|field| &engagement[field]);
    assert_eq!(json!(settings), json!(["Daily", ["auto"], true]));
    let last = dojo.uploads().remove(2);
    assert_eq!(json!(["id", "engagement", "title"].map(|field| &last.test[field])), json!([1, 1, "Ports"]));
    assert_eq!(last.fields["minimum_severity"], "Low");
}

#[tokio::test]
async fn a_lost_answer_and_the_next_run_of_a_schedule_go_into_the_same_test() {
    let dojo = dojo().await;
    dojo.spoil_next_answer(502).unwrap();
    for name in ["ports-1800000000", "ports-1800003600"] {
        let mut run = scan_with(&json!({"scanmill.dev/rerun-of-schedule": "ports"}), &json!({}));
        run.metadata.name = Some(name.into());
        send(&dojo, Host::Tenant, &run).await;
    }
    assert_eq!(each(&dojo, "products", "name"), ["ports"]);
    assert_eq!(each(&dojo, "engagements", "name"), ["ports"]);
    assert_eq!(each(&dojo, "tests", "title"), ["ports (nmap)"]);
    assert_eq!(dojo.uploads().iter().map(|it| it.closes).collect::<Vec<_>>(), [false, true, true]);
}

#[tokio::test]
async fn a_run_that_comes_late_changes_nothing() {
    let dojo = dojo().await;
    for day in [2, 1, 3] {
        let status = json!({"finishedAt": format!("2030-01-0{day}T00:00:00Z")});
        send(&dojo, Host::Tenant, &scan_with(&json!({}), &status)).await;
    }
    let imported: Vec<_> = dojo.uploads().iter().map(|it| it.fields["build_id"].clone()).collect();
    assert_eq!(imported, ["2030-01-02T00:00:00Z", "2030-01-03T00:00:00Z"]);
}

#[tokio::test]
async fn no_importer_gets_a_report_that_it_would_misread_or_that_holds_secrets() {
    for (result_type, importers) in [("nuclei-json", 2), ("gitleaks-json", 2), ("sslyze-json", 1)] {
        let (dojo, scan) = (dojo().await, scan_with(&json!({}), &json!({"rawResultType": result_type})));
        hook(&dojo, Host::Tenant, &[]).deliver(&scan, file(&json!([gap()]))).await.unwrap();
        assert_eq!(each(&dojo, "tests", "scan_type"), vec!["Generic Findings Import"; importers]);
    }
}

#[tokio::test]
async fn an_import_that_may_still_be_running_is_not_sent_again_and_leaves_a_warning() {
    let dojo = dojo().await;
    dojo.spoil_next_answer(504).unwrap();
    let error = hook(&dojo, Host::Tenant, &[]).deliver(&scan(), file(&findings())).await.unwrap_err();
    assert!(error.to_string().contains("may still be running"), "{error}");
    let uploads = dojo.uploads();
    assert_eq!(uploads.len(), 2);
    assert_eq!(entries(&uploads[1])[0]["title"], "Scan not imported");
}

#[tokio::test]
async fn in_the_operator_no_annotation_leads_out_of_the_namespace() {
    let (dojo, mut intruder) =
        (dojo().await, annotated(&[("product-name", "team-a/nightly"), ("product-type-name", "Mine")]));
    intruder.metadata.namespace = Some("team-b".into());
    send(&dojo, Host::Operator, &annotated(&[])).await;
    let delivery = hook(&dojo, Host::Operator, &[]).deliver(&intruder, file(&"[]")).await.unwrap();
    assert_eq!(delivery.ignored_annotations, ["defectdojo.securecodebox.io/product-type-name"]);
    assert_eq!(each(&dojo, "products", "name"), ["team-a/nightly", "team-b/team-a/nightly"]);
    assert_eq!(each(&dojo, "tests", "engagement"), [1, 2]);
    assert_eq!(dojo.objects("product_types").len(), 1);
}

#[tokio::test]
async fn namesakes_in_other_namespaces_and_follow_ups_have_tests_of_their_own() {
    let dojo = dojo().await;
    for namespace in ["team-a", "team-b"] {
        let mut namesake = scan();
        namesake.metadata.namespace = Some(namespace.into());
        send(&dojo, Host::Tenant, &namesake).await;
    }
    assert_eq!(
        each(&dojo, "tests", "tags"),
        [json!(["scanmill:team-a:nmap"]), json!(["scanmill:team-b:nmap"])]
    );

    for (root, target) in
        [("nightly-1800000000/1", "a"), ("nightly-1800000000/1", "b"), ("nightly-1800003600/2", "a")]
    {
        let inherited =
            json!({"scanmill.dev/cascade-root": root, "defectdojo.securecodebox.io/test-title": "All"});
        let mut follow_up = scan_with(&inherited, &json!({}));
        follow_up.spec.parameters = vec![target.into()];
        send(&dojo, Host::Tenant, &follow_up).await;
    }
    assert_eq!(dojo.uploads()[2..].iter().map(|it| it.test["id"].clone()).collect::<Vec<_>>(), [3, 4, 3]);
    assert_eq!(dojo.objects("engagements").len(), 1);
}

#[tokio::test]
async fn a_scan_that_fell_short_closes_nothing_and_leaves_a_warning_until_a_whole_one() {
    let (dojo, scan) = (dojo().await, annotated(&[("minimum_severity", "High")]));
    send(&dojo, Host::Tenant, &scan).await;
    hook(&dojo, Host::Tenant, &[]).deliver(&scan, file(&json!([gap()]))).await.unwrap();
    hook(&dojo, Host::Tenant, &[]).deliver(&failed_scan("out of memory"), None).await.unwrap();
    send(&dojo, Host::Tenant, &scan).await;

    assert_eq!(each(&dojo, "tests", "title"), ["nightly (nmap)", "nightly (nmap): not scanned"]);
    let uploads = dojo.uploads().split_off(1);
    let steps: Value = uploads.iter().map(|it| json!([it.test["id"], it.closes])).collect();
    assert_eq!(steps, json!([[2, false], [1, false], [2, true], [1, true], [2, true]]));
    assert!(uploads[0].file.contains("db is down") && uploads[2].file.contains("out of memory"));
    assert_eq!(uploads[0].fields["minimum_severity"], "Info");
    assert_eq!(entries(&uploads[4]), json!([]));
}

#[tokio::test]
async fn a_failure_names_its_cause_but_no_address_or_key_and_imports_nothing() {
    let dojo = dojo().await;
    let with = |env: &[_]| hook(&dojo, Host::Tenant, env);
    for (hook, annotations, cause) in [
        (
            with(&[("DEFECTDOJO_APIKEY", "s3cret")]),
            &[][..],
            "cannot list the products: the receiver answered 403",
        ),
        (with(&[]), &[("product-tags", "s3cret tag")], "400 Bad Request about tags"),
        (with(&[]), &[("minimum_severity", "urgent")], "minimum_severity is none of"),
        (with(&[]).with_report(None), &[], "the report is no longer in storage"),
        (
            with(&[("DEFECTDOJO_LOW_PRIVILEGED_MODE", "true")]),
            &[("product-type-name", "New")],
            "no product type",
        ),
    ] {
        let error = hook.deliver(&annotated(annotations), file(&findings())).await.unwrap_err().to_string();
        assert!(error.contains(cause) && !error.contains("s3cret") && !error.contains("127.0"), "{error}");
    }
    assert_eq!((dojo.uploads().len(), dojo.objects("products").len()), (0, 0));
}
