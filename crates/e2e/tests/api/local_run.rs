//! The commands that need no cluster. Every scanner here aims at loopback, or at nothing.

use std::fs;
use std::net::TcpListener;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use scanmill_e2e::{Invocation, NMAP_TYPE, Printed, Receiver, nmap_report, scan};
use scanmill_testkit::tools::Tool;
use scanmill_testkit::{MockDefectDojo, binary, eventually, scratch_dir, workspace_path};
use serde_json::{Value, json};

fn start(folder: &Path, documents: &[&str], flags: &str) -> Result<Invocation> {
    fs::write(folder.join("scan.yaml"), documents.join("\n---\n"))?;
    Invocation::offline(folder, &[Tool::Nmap], format!("run scan.yaml {flags}").trim_end())
}

async fn offline(folder: &Path, line: &str, code: i32) -> Result<Printed> {
    Invocation::offline(folder, &[], line)?.exits(code).await
}

/// A ScanType `nmap` that runs a shell script, whose `$0` is the path of the report.
fn script(body: &str, job: &str) -> String {
    let command = json!(["sh", "-c", body, "/home/securecodebox/nmap.xml"]).to_string();
    NMAP_TYPE.replace("[nmap, -oX, /home/securecodebox/nmap.xml]", &command).replace("backoffLimit: 0", job)
}

fn example(name: &str) -> Result<String> {
    Ok(fs::read_to_string(workspace_path("examples").join(name))?)
}

#[tokio::test]
async fn real_nmap_a_hook_and_a_cascade_run_and_a_baseline_lets_known_findings_pass() -> Result<()> {
    let (folder, listener) = (scratch_dir()?, TcpListener::bind("127.0.0.1:0")?);
    let port = listener.local_addr()?.port();
    let cascade = example("cascade.yaml")?
        .replace("-sV, --version-light, ", "")
        .replace("-n, 127", &format!("-n, -p{port}, 127"));
    let hook = example("post-processing.yaml")?.replace("8080", &port.to_string());
    let documents = [NMAP_TYPE, &cascade, hook.split("\n---").next().context("no hook")?];

    let first = start(folder.path(), &documents, "--fail-on high --severity HIGH -o json")?.exits(3).await?;
    first.says(&[
        "nmap-ports: Scanning",
        "Done, 2 findings (1 high, 1 informational)",
        "Failed on 2 findings",
    ])?;
    assert_eq!(first.each("/attributes/port")?, [port, port]);
    let kept: Vec<Value> = serde_json::from_slice(&fs::read(folder.path().join("findings.json"))?)?;
    assert_eq!(kept.len(), 4);

    let second = start(folder.path(), &documents, "--fail-on high --baseline findings.json -o html")?;
    second.exits(0).await?.says(&[r#""children":[{"name":"nmap-ports-nmap-"#, r#""change":"unchanged""#])?;
    assert_eq!(fs::read_dir(folder.path())?.count(), 2, "the scratch folder is left");
    Ok(())
}

#[tokio::test]
async fn a_pool_and_a_schedule_of_the_examples_run_once_each_in_turn() -> Result<()> {
    let folder = scratch_dir()?;
    fs::write(folder.path().join("report"), nmap_report(&[80]))?;
    let alone = script("mkdir busy && sleep 0.1 && rmdir busy && cp report $0", "backoffLimit: 0");
    let run = start(
        folder.path(),
        &[&alone, &example("schedule.yaml")?, &example("pool.yaml")?],
        "--category host -o json",
    )?;
    assert_eq!(
        run.exits(0).await?.each("/scan/name")?,
        ["nmap-web-ports", "nmap-nightly", "nmap-database-ports"]
    );
    Ok(())
}

#[tokio::test]
async fn stock_images_run_as_their_twins_and_a_webhook_gets_the_findings() -> Result<()> {
    let (folder, receiver) = (scratch_dir()?, Receiver::start().await?);
    fs::write(folder.path().join("report"), nmap_report(&[80]))?;
    let stock = format!(
        "apiVersion: execution.securecodebox.io/v1
kind: ParseDefinition
metadata: {{name: nmap-xml}}
spec: {{image: 'securecodebox/parser-nmap:5'}}
---
apiVersion: execution.securecodebox.io/v1
kind: ScanCompletionHook
metadata: {{name: tell}}
spec:
  type: ReadOnly
  image: securecodebox/hook-generic-webhook:5
  env: [{{name: WEBHOOK_URL, value: '{}'}}]",
        receiver.url
    );
    let copy = script("cp report $0", "backoffLimit: 0");
    start(folder.path(), &[&copy, &stock, &scan("a", "")], "")?.exits(0).await?;
    assert_eq!(receiver.bodies().await[0]["findings"][0]["attributes"]["port"], 80);
    Ok(())
}

#[tokio::test]
async fn the_twin_of_the_defectdojo_image_sends_the_report() -> Result<()> {
    let (folder, dojo) = (scratch_dir()?, MockDefectDojo::start().await?);
    fs::write(folder.path().join("report"), nmap_report(&[80]))?;
    let hook = format!(
        "apiVersion: execution.securecodebox.io/v1
kind: ScanCompletionHook
metadata: {{name: dojo}}
spec:
  type: ReadOnly
  image: securecodebox/hook-persistence-defectdojo:5
  env: [{{name: DEFECTDOJO_URL, value: '{}'}}, {{name: DEFECTDOJO_APIKEY, value: {}}}]",
        dojo.url,
        MockDefectDojo::API_KEY
    );
    let copy = script("cp report $0", "backoffLimit: 0");
    start(folder.path(), &[&copy, &hook, &scan("a", "")], "")?.exits(0).await?;
    assert_eq!(dojo.uploads()[0].file, nmap_report(&[80]));
    Ok(())
}

#[tokio::test]
async fn a_retry_starts_afresh_and_gets_its_variables() -> Result<()> {
    let folder = scratch_dir()?;
    fs::write(folder.path().join("report"), nmap_report(&[80]))?;
    let flaky = script(
        "test -e $0 && exit 9; cp $(B) $0; test -e tried || { touch tried; exit 1; }",
        "backoffLimit: 1",
    );
    let scan = scan("a", "env: [{name: A, value: rep}, {name: B, value: $(A)ort}]");
    start(folder.path(), &[&flaky, &scan], "")?.exits(0).await?.says(&["retry 1 of 1", "2 findings"])?;
    Ok(())
}

#[tokio::test]
async fn a_failed_scan_has_its_cause_and_its_own_exit_code_and_gives_no_result() -> Result<()> {
    for (body, job, spec, cause) in [
        (r"printf 'bad\033[2J\n'; exit 2", "backoffLimit: 0", "", &[r"a | bad\u{1b}[2J", "exit code 2"][..]),
        ("true", "backoffLimit: 0", "", &["no result file"]),
        ("echo '<nmaprun>' >$0", "backoffLimit: 0", "", &["Parser: "]),
        ("sleep 600", "backoffLimit: 0", "timeout: 200ms", &["the Scan's timeout"]),
        ("sleep 600", "activeDeadlineSeconds: 1", "", &["activeDeadlineSeconds"]),
    ] {
        let folder = scratch_dir()?;
        let printed =
            start(folder.path(), &[&script(body, job), &scan("a", spec)], "-o json")?.exits(4).await?;
        assert_eq!(printed.says(cause)?.stdout, "");
        assert!(!folder.path().join("findings.json").exists());
    }
    Ok(())
}

#[tokio::test]
async fn what_needs_a_pod_is_refused_before_any_scanner_starts() -> Result<()> {
    let folder = scratch_dir()?;
    let hook = "{apiVersion: execution.securecodebox.io/v1, kind: ScanCompletionHook,
      metadata: {name: h, labels: {own: x}}, spec: {type: ReadOnly, image: own-hook}}";
    let documents = [
        script("touch started", "backoffLimit: 0"),
        NMAP_TYPE.replace("{name: nmap}", "{name: other}").replace("[nmap,", "[no-such-scanner,"),
        hook.into(),
        scan("fine", "hookSelector: {matchLabels: {own: other}}"),
        scan("a", "initContainers: [{name: clone}]"),
        scan("b", "volumes: [{name: v, secret: {}}], volumeMounts: [{name: v, mountPath: /v}]"),
        scan("c", "env: [{name: TOKEN, valueFrom: {secretKeyRef: {name: s, key: k}}}]"),
        scan("d", "").replace("scanType: nmap", "scanType: other"),
        scan("e", "").replace("scanType: nmap", "scanType: absent"),
    ];
    let printed = start(folder.path(), &documents.each_ref().map(String::as_str), "")?.exits(1).await?;
    printed.says(&[
        "scanmill: scan.yaml:",
        "Scan a: the init container clone needs a pod",
        "Scan a: ScanCompletionHook h: the image own-hook needs a pod",
        "Scan b: the volume v needs a pod",
        "Scan c: valueFrom in the variable TOKEN needs a pod",
        r#"Scan d: the program "no-such-scanner" is not installed"#,
        r#"Scan e: the manifests have no ScanType "absent""#,
    ])?;
    assert!(!printed.stderr.contains("Scan fine") && !folder.path().join("started").exists());
    Ok(())
}

#[tokio::test]
async fn an_interrupt_ends_the_scanner_and_all_that_it_started() -> Result<()> {
    let folder = scratch_dir()?;
    let parent = script("sleep 600 & echo $! >new; mv new pid; wait", "backoffLimit: 0");
    let run = start(folder.path(), &[&parent, &scan("a", "")], "")?;
    let pid =
        eventually("the scanner runs", async || Ok(fs::read_to_string(folder.path().join("pid"))?)).await?;
    Command::new("sh").args(["-c", &format!("kill -INT {}", run.id().context("it has ended")?)]).status()?;
    run.exits(130).await?;
    eventually("the scanner's child has ended", async || {
        let stat = fs::read_to_string(format!("/proc/{}/stat", pid.trim())).unwrap_or_default();
        ensure!(stat.is_empty() || stat.contains(") Z "), "{stat}");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn reports_are_parsed_and_files_are_compared_with_no_cluster() -> Result<()> {
    let folder = scratch_dir()?;
    let folder = folder.path();
    for (name, ports) in [("old", [22, 80]), ("new", [80, 443])] {
        fs::write(folder.join("report"), nmap_report(&ports))?;
        fs::write(folder.join(name), offline(folder, "parse nmap-xml report", 0).await?.stdout)?;
    }
    let diff = offline(folder, "diff old new --search tcp:// --fail-on informational -o json", 3).await?;
    assert_eq!(diff.each("/attributes/port")?, [80, 443, 22]);
    assert_eq!(diff.says(&["Failed on 1 new finding"])?.each("/change")?, ["unchanged", "new", "fixed"]);
    for (format, sign) in
        [("csv", "\r\n"), ("sarif", "2.1.0"), ("yaml", "category: Open Port"), ("table", "SEVERITY")]
    {
        offline(folder, &format!("findings old new -o {format}"), 0).await?.says(&[sign])?;
    }
    offline(folder, "findings old --fail-on urgent", 2).await?;
    offline(folder, "findings report", 1).await?.says(&["findings of report"])?;
    offline(folder, "completion bash", 0).await?.says(&["--fail-on"])?;
    Ok(())
}

#[tokio::test]
async fn parse_prints_nothing_for_a_cut_report_and_is_quiet_when_its_reader_leaves() -> Result<()> {
    let folder = scratch_dir()?;
    let report = nmap_report(&(1..=500).collect::<Vec<_>>());
    fs::write(folder.path().join("whole"), &report)?;
    fs::write(folder.path().join("cut"), report.replace("</nmaprun>", ""))?;
    assert_eq!(offline(folder.path(), "parse nmap-xml cut", 1).await?.stdout, "");

    let (reader, writer) = std::io::pipe()?;
    drop(reader);
    let output = Command::new(binary("scanmill")?)
        .current_dir(&folder)
        .args(["parse", "nmap-xml", "whole"])
        .stdout(writer)
        .stderr(Stdio::piped())
        .output()?;
    assert_eq!((output.status.code(), output.stderr.len()), (Some(141), 0));
    Ok(())
}

#[tokio::test]
async fn real_nmap_on_a_name_that_does_not_resolve_is_incomplete_and_fixes_nothing() -> Result<()> {
    let (folder, listener) = (scratch_dir()?, TcpListener::bind("127.0.0.1:0")?);
    let aimed_at = |hosts: &str| {
        scan("a", "")
            .replace("127.0.0.1", &format!("-n, -p{}, {hosts}", listener.local_addr().unwrap().port()))
    };
    start(folder.path(), &[NMAP_TYPE, &aimed_at("127.0.0.1")], "--findings-file before.json")?
        .exits(0)
        .await?;

    // With its empty label, the name fails before any name server is asked.
    for hosts in ["127.0.0.1, mistyped..invalid", "mistyped..invalid"] {
        let run = start(folder.path(), &[NMAP_TYPE, &aimed_at(hosts)], "--fail-on high --severity high")?;
        run.exits(4).await?.says(&[
            "a: Done",
            "but incomplete",
            r#"a | Failed to resolve "mistyped..invalid""#,
        ])?;
    }
    let diff = offline(folder.path(), "diff before.json findings.json -o json", 4).await?;
    let changes = diff.each("/change")?;
    assert!(
        changes.ends_with(&["unchecked".into(), "unchecked".into()]) && !changes.contains(&"fixed".into())
    );
    Ok(())
}

#[tokio::test]
async fn the_kept_file_tells_of_a_scan_that_failed() -> Result<()> {
    let folder = scratch_dir()?;
    fs::write(folder.path().join("report"), nmap_report(&[80]))?;
    let copy = script(r#"test "$1" = 127.0.0.1 && cp report $0"#, "backoffLimit: 0");
    let failing = scan("b", "").replace("127.0.0.1", "other");
    start(folder.path(), &[&copy, &scan("a", ""), &failing], "")?.exits(4).await?;
    offline(folder.path(), "findings findings.json", 4)
        .await?
        .says(&["the targets of Scan b", "exit code 1"])?;
    Ok(())
}

#[tokio::test]
async fn a_gate_knows_critical_suppressed_and_incomplete_findings() -> Result<()> {
    let folder = scratch_dir()?;
    let faults = workspace_path("crates/findings/tests/faults");
    for (kind, file, flags, code) in [
        ("nikto-json", "nikto-one-port-down.json", "--fail-on high", 4),
        ("sarif", "sarif-error-notification.sarif", "--fail-on high", 4),
        ("semgrep-json", "semgrep-nothing-scanned.json", "--fail-on high --category other", 4),
        ("sbom-cyclonedx", "cyclonedx-score-only.json", "--fail-on critical --severity critical", 3),
        ("wpscan-json", "wpscan-backup-folder.json", "--fail-on high", 3),
        ("wpscan-json", "wpscan-backup-folder.json", "--fail-on critical", 0),
        ("sarif", "sarif-suppressed.sarif", "--fail-on high", 0),
        ("sbom-cyclonedx", "cyclonedx-not-affected.json", "--fail-on high", 0),
        ("trivy-json", "trivy-categories.json", "--fail-on high --field package=libyarn", 3),
        ("trivy-json", "trivy-categories.json", "--fail-on high --field package=yarn", 0),
    ] {
        fs::copy(faults.join(file), folder.path().join("report"))?;
        let parsed = offline(folder.path(), &format!("parse {kind} report"), 0).await?;
        fs::write(folder.path().join("out"), parsed.stdout)?;
        offline(folder.path(), &format!("findings out {flags}"), code).await.context(file)?;
    }
    Ok(())
}
