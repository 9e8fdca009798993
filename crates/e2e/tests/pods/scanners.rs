//! The shipped ScanTypes, unchanged, each with its real program in a pod and a fault to find.
//!
//! The images are made here, under the names and with the layout of those that the ScanTypes name.

use anyhow::{Context, Result, ensure};
use scanmill_api::ScanState;
use scanmill_e2e::objects::{merged, scan};
use scanmill_e2e::shipped_image;
use scanmill_testkit::tools::{self, Tool};
use scanmill_testkit::{Image, Minio, workspace_path};
use scanmill_tls::Authority;
use serde_json::{Value, json};

use crate::rig::PodRig;

/// Made of two halves, so that this file has no leak of its own.
const TOKEN: &str = concat!("ghp_", "u7Kq2ZxT9mWb4Ye1RcVn8HdLs3Gf6Jp0AoXi");

/// Runs the scanner in a namespace that enforces `restricted`. A finding must have `fault`, and the log must not.
async fn finds(rig: &PodRig, name: &str, image: Image, spec: Value, fault: &str) -> Result<String> {
    rig.pods.load(&image)?;
    let restricted = "pod-security.kubernetes.io/enforce=restricted";
    rig.cluster.kubectl(&["label", "namespace", &rig.namespace, restricted]).await?;
    rig.apply(&[&std::fs::read_to_string(workspace_path(&format!("deploy/scanners/{name}.yaml")))?]).await?;
    // Their requests would not fit on a small node together.
    let small = json!({"scanType": name, "resources": {"requests": {"cpu": "10m"}}});
    rig.put([scan(name, merged(small, spec))]).await?;

    let status = rig.ends(name, ScanState::Done).await?;
    let findings = json!(rig.findings(name).await?).to_string();
    ensure!(findings.contains(fault) && !findings.contains("Incomplete Scan"), "{findings}\n{status:?}");
    let selector = "--selector=app.kubernetes.io/managed-by=securecodebox";
    let log = rig.cluster.kubectl(&["logs", selector, "--container", name, "--tail=-1"]).await?;
    ensure!(!log.contains(fault) && !log.contains(TOKEN), "the log tells of the finding:\n{log}");
    Ok(findings)
}

fn with_program(name: &str, tool: Tool) -> Result<Image> {
    Image::busybox(&shipped_image(name)?)?.program(&tools::path(tool)?, &format!("/usr/bin/{name}"))
}

fn with_python(name: &str, tool: Tool) -> Result<Image> {
    Image::busybox(&shipped_image(name)?)?.python(&tools::path(tool)?)
}

/// A Scan's spec, in which an init container writes `files` into `/code`.
fn on_files(parameters: &[&str], files: &[(&str, &str)]) -> Value {
    let mounts = json!([{"name": "code", "mountPath": "/code"}]);
    let script = r#"while [ $# != 0 ]; do printf '%s\n' "$2" > "/code/$1"; shift 2; done"#;
    let files = files.iter().flat_map(|&(name, content)| [name, content]);
    let command: Vec<_> = ["sh", "-c", script, "sh"].into_iter().chain(files).collect();
    let security = json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}});
    json!({"parameters": parameters, "volumes": [{"name": "code", "emptyDir": {}}], "volumeMounts": mounts,
        "initContainers": [{"name": "plant", "image": Image::BUSYBOX, "command": command, "volumeMounts": mounts,
            "securityContext": security}]})
}

/// Starts a pod in a namespace of its own, and gives its address once `port` is open.
async fn serve(rig: &PodRig, image: &str, script: &str, port: u16) -> Result<String> {
    let namespace = rig.pods.namespace().await?;
    let container = json!({"name": "target", "image": image, "command": ["sh", "-ec", script],
        "readinessProbe": {"tcpSocket": {"port": port}, "periodSeconds": 1}});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "target"}, "spec": {"containers": [container]}});
    rig.pods.apply_in(&namespace, &pod.to_string()).await?;
    let wait = ["wait", "pod/target", "--for=condition=Ready", "--timeout=3m", "--namespace", &namespace];
    if let Err(error) = rig.pods.kubectl(&wait).await {
        return Err(error).context(rig.pods.describe(&namespace).await);
    }
    rig.pods.kubectl(&["get", "pod/target", "-ojsonpath={.status.podIP}", "--namespace", &namespace]).await
}

#[tokio::test]
async fn nmap_finds_an_open_telnet_port() -> Result<()> {
    let Some(rig) = PodRig::start(|it| it).await? else { return Ok(()) };
    let target = serve(&rig, Image::BUSYBOX, "exec httpd -f -p 2323", 2323).await?;
    let spec = json!({"parameters": ["-Pn", "-p2300-2400", target]});
    finds(&rig, "nmap", Image::nmap(&shipped_image("nmap")?)?, spec, "2323").await.map(drop)
}

#[tokio::test]
async fn trivy_finds_a_token() -> Result<()> {
    let Some(rig) = PodRig::start(|it| it).await? else { return Ok(()) };
    let spec = on_files(&["fs", "--scanners=secret", "/code"], &[("deploy.env", &format!("TOKEN={TOKEN}"))]);
    finds(&rig, "trivy", with_program("trivy", Tool::Trivy)?, spec, "github-pat").await.map(drop)
}

#[tokio::test]
async fn gitleaks_finds_a_token_and_keeps_it_to_itself() -> Result<()> {
    let Some(rig) = PodRig::start(|it| it).await? else { return Ok(()) };
    let spec = on_files(&["dir", "/code"], &[("deploy.env", &format!("TOKEN={TOKEN}"))]);
    let findings =
        finds(&rig, "gitleaks", with_program("gitleaks", Tool::Gitleaks)?, spec, "github-pat").await?;
    assert!(!findings.contains(TOKEN));
    Ok(())
}

#[tokio::test]
async fn semgrep_finds_an_eval() -> Result<()> {
    let Some(rig) = PodRig::start(|it| it).await? else { return Ok(()) };
    let rules = "rules: [{id: no-eval, languages: [python], severity: ERROR, message: Input is run, pattern: eval(...)}]";
    let files = [("rules.yaml", rules), ("app.py", "eval(input())")];
    let spec = on_files(&["--config=/code/rules.yaml", "/code/app.py"], &files);
    finds(&rig, "semgrep", with_python("semgrep", Tool::Semgrep)?, spec, "Input is run").await.map(drop)
}

#[tokio::test]
async fn ssh_audit_finds_a_broken_cipher() -> Result<()> {
    let Some(rig) = PodRig::start(|it| it).await? else { return Ok(()) };
    let server = "localhost/sshd:test";
    let account = "sshd:x:65532:65532::/tmp:/bin/sh";
    rig.pods.load(
        &Image::busybox(server)?.debian("openssh-server", "usr/sbin/sshd")?.script("/etc/passwd", account)?,
    )?;
    let script = format!(
        "umask 077; echo '{}' > /tmp/key; exec /usr/sbin/sshd -D -e -f /dev/null -h /tmp/key -p 2222 -o Ciphers=3des-cbc,aes256-ctr",
        Authority::generate()?.key
    );
    let target = serve(&rig, server, &script, 2222).await?;

    let launcher = "from ssh_audit.ssh_audit import main\nraise SystemExit(main())";
    let image = with_python("ssh-audit", Tool::SshAudit)?.script("/ssh-audit.py", launcher)?;
    let spec = json!({"parameters": ["--skip-rate-test", format!("{target}:2222")]});
    finds(&rig, "ssh-audit", image, spec, "3des-cbc").await.map(drop)
}

#[tokio::test]
async fn sslyze_finds_a_certificate_that_nobody_vouches_for() -> Result<()> {
    let Some(rig) = PodRig::start(|it| it).await? else { return Ok(()) };
    let identity = rcgen::generate_simple_self_signed([rig.pods.host_ip().to_string()])?;
    let (certificate, key) = (identity.cert.pem(), identity.signing_key.serialize_pem());
    let server = Minio::start_with_tls(rig.pods.host_ip(), &certificate, &key).await?;
    let spec = json!({"parameters": [server.address]});
    finds(&rig, "sslyze", with_python("sslyze", Tool::Sslyze)?, spec, "Self-Signed").await.map(drop)
}

#[tokio::test]
async fn nuclei_finds_an_exposed_repository() -> Result<()> {
    if std::env::var_os("SCANMILL_SLOW_TESTS").is_none() {
        let notice = "SKIPPED: compiling nuclei takes minutes; set SCANMILL_SLOW_TESTS=1\n";
        return Ok(std::io::Write::write_all(&mut std::io::stderr(), notice.as_bytes())?);
    }
    let Some(rig) = PodRig::start(|it| it).await? else { return Ok(()) };
    let script = "mkdir /tmp/.git; echo '[core]' > /tmp/.git/config; exec httpd -f -p 8080 -h /tmp";
    let target = format!("http://{}:8080", serve(&rig, Image::BUSYBOX, script, 8080).await?);
    let template = json!({"id": "exposed-git", "info": {"name": "Exposed repository", "author": "scanmill", "severity": "high"},
        "http": [{"method": "GET", "path": ["{{BaseURL}}/.git/config"], "matchers": [{"type": "word", "words": ["[core]"]}]}]});
    let parameters =
        ["-target", &target, "-templates=/code/git.yaml", "-disable-update-check", "-no-interactsh"];
    let spec = on_files(&parameters, &[("git.yaml", &serde_saphyr::to_string(&template)?)]);
    finds(&rig, "nuclei", with_program("nuclei", Tool::Nuclei)?, spec, "exposed-git").await.map(drop)
}
