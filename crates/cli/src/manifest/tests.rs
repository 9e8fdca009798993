use serde_json::json;

use super::*;

const SCAN: &str = "apiVersion: execution.securecodebox.io/v1
kind: Scan
metadata:
  name: web
spec:
  scanType: nmap
  parameters: [localhost]
";

fn documents(content: &[u8]) -> Found {
    let mut found = Vec::new();
    read_file("f", content, &mut found).unwrap();
    found
}

fn faults(text: &str) -> Vec<String> {
    let checked =
        documents(text.as_bytes()).into_iter().map(|it| it.map_err(|fault| vec![fault])?.resource());
    checked.filter_map(Result::err).flatten().map(|fault| fault.to_string()).collect()
}

#[test]
fn a_manifest_saved_another_way_is_the_same_object() {
    let expected = documents(SCAN.as_bytes()).remove(0).unwrap().value;
    let utf16 = format!("\u{feff}{SCAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        format!("\u{feff}{}", SCAN.replace('\n', "\r\n")),
        format!("---\n# nothing\n---\n\n---\n{SCAN}...\n---\n"),
        format!("%YAML 1.1\n---\n{SCAN}...\n%YAML 1.1\n--- # nothing\n"),
        format!("{expected:#}").replace("  ", "\t"),
        json!({"apiVersion": "v1", "kind": "List", "items": [expected]}).to_string(),
    ];
    for content in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        let values: Vec<_> = documents(&content).into_iter().map(|it| it.unwrap().value).collect();
        assert_eq!(values, std::slice::from_ref(&expected));
    }
}

#[test]
fn json_values_may_follow_each_other_and_keep_their_lines() {
    let text = "{\"apiVersion\": \"v1\",\n\"kind\": \"A\"}\n\n{\"apiVersion\":\"v1\",\"kind\":\"\\ud83d\\ude00\\/\"}";
    let found = documents(text.as_bytes()).into_iter().map(Result::unwrap);
    let found: Vec<_> = found.map(|it| (it.kind().to_owned(), it.line)).collect();
    assert_eq!(found, [("A".into(), 1), ("😀/".into(), 4)]);
}

#[test]
fn scalars_and_merges_follow_yaml_1_1() {
    let text = "{apiVersion: v1, kind: A, a: &a {b: [yes, Off, n, 'no', 0644, 1.5, 10m]}, c: {<<: *a}}";
    let value = documents(text.as_bytes()).remove(0).unwrap().value;
    assert_eq!(value["c"]["b"], json!([true, false, false, "no", 420, 1.5, "10m"]));
}

#[test]
fn a_fault_names_its_line_and_field() {
    for (more, expected) in [
        ("  tolerationz: []\n", "f:8: Scan web: spec.tolerationz: unknown field"),
        ("  env:\n  - name: A\n    vaule: b\n", "f:10: Scan web: spec.env[0].vaule: unknown field"),
        (
            "  env:\n  - name: A\n    value: no\n",
            "f:10: Scan web: spec.env[0].value: invalid type: boolean `false`, expected a string; put it in quotes",
        ),
        ("---\nkind: Scan\n", "f:9: this object has no apiVersion"),
        ("---\n- 1\n", "f:9: this is not an object"),
        ("---\napiVersion: scanmill.dev/v1\nkind: Pool\n", "f:10: Pool: kind: it is none of Scan, "),
        ("---\napiVersion: v1\nkind: Scan\n", "f:9: Scan: apiVersion: it must be execution."),
        ("  scanType: again\n", "f:8: duplicate"),
        ("  suspend: a: b\n", "f:8: "),
    ] {
        let faults = faults(&format!("{SCAN}{more}"));
        assert!(matches!(&faults[..], [fault] if fault.starts_with(expected)), "{more}: {faults:?}");
    }
}

#[test]
fn nulls_a_status_and_other_programs_objects_are_no_fault() {
    let text =
        format!("{SCAN}  env:\n  suspend: null\nstatus: {{x: 1}}\n---\napiVersion: v1\nkind: Secret\n");
    assert_eq!(faults(&text), [""; 0]);
}

#[test]
fn ten_thousand_documents_are_read_with_their_lines() {
    let document = format!("---\n{SCAN}  env: [&a {{name: A}}, {{<<: *a, value: b}}, {{<<: *a}}]\n");
    let found = documents(document.repeat(10_000).as_bytes());
    let lines: Vec<_> = found.into_iter().map(|it| it.unwrap().line).collect();
    assert_eq!(lines, (0..10_000).map(|n| 9 * n + 2).collect::<Vec<_>>());
}

#[test]
fn one_document_may_have_many_values_aliases_and_comments() {
    let (comments, aliases) = ("  # note\n".repeat(100), "  - {<<: *a}\n".repeat(60_000));
    let text =
        format!("apiVersion: v1\nkind: A\na: &a {{b: c}}\nlist:\n{comments}  -\n{comments}    d\n{aliases}");
    let value = documents(text.as_bytes()).remove(0).unwrap().value;
    assert_eq!(value["list"][60_000], json!({"b": "c"}));
}

#[test]
fn aliases_cannot_blow_up_a_file_in_one_document_or_in_many() {
    let bomb = |levels| {
        let level = |n| format!("a{}: &a{0} [{}]\n", n + 1, format!("*a{n},").repeat(10));
        format!("---\napiVersion: v1\nkind: A\na0: &a0 x\n{}", (0..levels).map(level).collect::<String>())
    };
    assert_eq!(faults(&bomb(4)), [""; 0]);
    let long_text = format!("a: &a {}\nb: [{}]", "x".repeat(1 << 20), "*a,".repeat(100));
    for text in [bomb(12), bomb(4).repeat(100), long_text] {
        let faults = faults(&text);
        assert!(matches!(&faults[..], [fault] if fault.contains("too large")), "{faults:?}");
    }
}

#[test]
fn a_file_past_the_size_limit_is_refused_with_the_limit() {
    let error = read_file("f", io::repeat(b' ').take(MAX_FILE_BYTES + 1), &mut Vec::new()).unwrap_err();
    assert_eq!(error.to_string(), "it is larger than 64 MiB");
}

#[test]
fn a_folder_gives_its_manifests_in_order_and_its_subfolders_on_request() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("c")).unwrap();
    for name in ["b.yml", "a.YAML", "c/d.yaml", "README.md"] {
        fs::write(folder.path().join(name), format!("apiVersion: v1\nkind: {name}")).unwrap();
    }
    let kinds = |recursive| -> Vec<_> {
        read(&[folder.path().into()], recursive).into_iter().map(|it| it.unwrap().to_string()).collect()
    };
    assert_eq!(kinds(false), ["a.YAML", "b.yml"]);
    assert_eq!(kinds(true), ["a.YAML", "b.yml", "c/d.yaml"]);
}

fn assert_all_are_read(paths: &[PathBuf]) {
    let found = read(paths, true);
    assert!(found.len() > 10);
    let faults: Vec<_> = found.into_iter().filter_map(|it| it.unwrap().resource().err()).flatten().collect();
    assert_eq!(faults, []);
}

#[test]
fn the_shipped_manifests_are_read() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    assert_all_are_read(&[root.join("examples"), root.join("deploy/scanners")]);
}

#[test]
#[ignore = "needs SCANMILL_REFERENCE"]
fn the_recorded_manifests_are_read() {
    let reference = std::env::var_os("SCANMILL_REFERENCE").expect("SCANMILL_REFERENCE is set");
    assert_all_are_read(&[Path::new(&reference).join("manifests")]);
}
