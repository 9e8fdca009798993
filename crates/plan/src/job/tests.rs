use serde_json::{Value, json};

use super::*;
use crate::catalog::Program;

fn scan(spec: &Value) -> Scan {
    let mut scan = json!({
        "metadata": {"name": "web", "namespace": "team", "uid": "uid", "labels": {"team": "a"}},
        "spec": {"scanType": "nmap", "parameters": ["-p80", "host"]},
    });
    scan["spec"].as_object_mut().unwrap().extend(spec.as_object().cloned().unwrap());
    serde_json::from_value(scan).unwrap()
}

fn scan_type(location: &str, pod: &Value) -> ScanTypeSpec {
    let results = json!({"type": "nmap-xml", "location": location});
    let spec = json!({"extractResults": results, "jobTemplate": {"spec": {"template": {"spec": pod}}}});
    serde_json::from_value(spec).unwrap()
}

fn scanner_pod(template: &Value, spec: &Value) -> Value {
    let launch = Launch::Scanner(Box::new(scan_type("/home/securecodebox/out.xml", template)));
    let urls = ["https://store/put".into()];
    json!(launch.build(&scan(spec), &urls, &JobSettings::default()))["spec"]["template"]["spec"].take()
}

fn names(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|item| item["name"].as_str().unwrap()).collect()
}

#[test]
fn job_names_never_change() {
    let roles = [Role::Scanner, Role::Parser, Role::hook("notify")];
    assert_eq!(
        roles.map(|role| role.job_name(&scan(&json!({})))),
        ["scan-web-d1d40a20e9", "parse-web-54095d4540", "notify-web-772d25927c"]
    );
}

#[test]
fn the_scans_additions_follow_the_templates_and_the_sidecar_starts_last() {
    let template = json!({
        "containers": [{"name": "nmap", "command": ["nmap"], "env": [{"name": "A"}]}],
        "initContainers": [{"name": "first"}],
        "volumes": [{"name": "own", "emptyDir": {}}],
    });
    let pod =
        scanner_pod(&template, &json!({"env": [{"name": "B"}], "initContainers": [{"name": "second"}]}));
    assert_eq!(pod["containers"][0]["command"], json!(["nmap", "-p80", "host"]));
    assert_eq!(names(&pod["containers"][0]["env"]), ["A", "B"]);
    assert_eq!(names(&pod["initContainers"]), ["first", "second", "lurker"]);
    assert_eq!(names(&pod["volumes"])[..2], ["own", "scan-results"]);
}

#[test]
fn the_empty_resources_that_go_clients_write_replace_nothing() {
    let own = json!({"limits": {"cpu": "1"}});
    let template = json!({"containers": [{"name": "nmap", "resources": own}]});
    let resources =
        |spec| scanner_pod(&template, &json!({"resources": spec}))["containers"][0]["resources"].take();
    assert_eq!(resources(json!({})), own);
    assert_eq!(resources(json!({"requests": {"memory": "1Gi"}})), json!({"requests": {"memory": "1Gi"}}));
}

#[test]
fn a_report_outside_the_results_folder_is_refused() {
    let pod = json!({"containers": [{"name": "nmap"}]});
    for location in ["/tmp/out.xml", "/home/securecodebox/", "/home/securecodebox/../out.xml", ""] {
        assert!(check_scan_type(&scan_type(location, &pod)).unwrap_err().contains("is not a file under"));
    }
    assert_eq!(check_scan_type(&scan_type("/home/securecodebox/reports/out.xml", &pod)), Ok(()));
}

#[test]
fn a_hook_with_a_name_too_long_for_a_label_is_still_recognised() {
    let name = "h".repeat(200);
    let spec = serde_json::from_value(json!({"type": "ReadOnly", "image": "hook"})).unwrap();
    let launch = Launch::Hook { name, program: Program::Image("hook".into()), spec, input_version: None };
    let found = launch.build(&scan(&json!({})), &[], &JobSettings::default()).metadata.labels.unwrap();
    assert!(found[labels::HOOK_NAME].len() <= 63);
    assert_eq!(Role::from_labels(&found), Some(launch.role()));
}

#[test]
fn a_templates_args_are_dropped() {
    let template = json!({"containers": [{"name": "nmap", "command": ["nmap"], "args": ["--help"]}]});
    assert_eq!(scanner_pod(&template, &json!({}))["containers"][0]["args"], Value::Null);
}

#[test]
fn a_parser_pod_has_the_scans_labels_and_empty_resources_mean_the_defaults() {
    let spec = serde_json::from_value(json!({"image": "parser", "resources": {}})).unwrap();
    let launch = Launch::Parser { program: Program::Image("parser".into()), spec };
    let pod = json!(launch.build(&scan(&json!({})), &[], &JobSettings::default()))["spec"]["template"].take();
    assert_eq!(pod["metadata"]["labels"]["team"], "a");
    assert_eq!(
        pod["spec"]["containers"][0]["resources"],
        json!(ParseDefinitionSpec::default().pod.resources)
    );
}

#[test]
fn with_both_kinds_of_private_ca_an_image_gets_one_bundle_that_holds_both() {
    let custom_ca = Some(CustomCa { config_map: "ca".into(), file: "ca.crt".into() });
    let settings = JobSettings { custom_ca, trusted_ca: Some("PEM".into()), ..JobSettings::default() };
    let launch =
        Launch::Parser { program: Program::Image("parser".into()), spec: ParseDefinitionSpec::default() };
    let pod = json!(launch.build(&scan(&json!({})), &[], &settings))["spec"]["template"]["spec"].take();
    assert_eq!(pod["initContainers"][0]["env"][1]["value"], "PEM\n$(CUSTOM_CA)");
    let mut env = pod["containers"][0]["env"].as_array().unwrap().iter();
    let extra = env.find(|it| it["name"] == "NODE_EXTRA_CA_CERTS").unwrap();
    assert_eq!(extra["value"], "/var/run/scanmill-trust/ca-certificates.crt");
}
