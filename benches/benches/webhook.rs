//! The admission webhook's latency at a steady rate: `cargo bench -p scanmill-benches --bench webhook`.
//!
//! A real operator serves over TLS, and this program calls it as the API server does. Reviews are sent when
//! they are due, however slow earlier ones are, and each is timed from then.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use scanmill_testkit::{
    Cluster, ControlPlane, ControlPlaneOptions, Operator, Store, Webhook, eventually, workspace_path,
};
use serde_json::{Value, json};
use tokio::runtime::Handle;

const PER_SECOND: u32 = 1000;
const SECONDS: u32 = 30;
const POLICIES: usize = 100;

/// One kind of review, and a word that the right answer holds.
#[derive(Clone)]
struct Case {
    url: String,
    body: String,
    expected: &'static str,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    // Cargo hands every benchmark the subject that was asked for.
    if std::env::args().skip(1).any(|word| !word.starts_with('-') && word != "webhook") {
        return Ok(());
    }
    let plane = ControlPlane::start(ControlPlaneOptions::default()).await?;
    plane.install_crds(&std::fs::read_to_string(workspace_path("deploy/crds.yaml"))?).await?;
    apply_policies(&plane).await?;
    let (store, webhook) = (Store::start().await?, Webhook::install(&plane).await?);
    let _operator = Operator::on(&plane)?.envs(store.env()).args(webhook.args()).start().await?;

    let trusted = reqwest::Certificate::from_pem_bundle(webhook.bundle(&plane).await?.as_bytes())?;
    let client = reqwest::Client::builder().no_proxy().tls_certs_only(trusted).build()?;
    let cases = [
        ("mutate-scans", "gpu", "JSONPatch"),
        ("validate-scans", "gpu", r#""allowed":true"#),
        ("validate-scans", "secret", "is not allowed by"),
    ]
    .map(|(path, key, expected)| Case {
        url: format!("https://{}/{path}", webhook.address),
        body: review(key).to_string(),
        expected,
    });
    eventually("the webhook answers", async || call(client.clone(), cases[0].clone()).await).await?;

    // The warm-up opens the connections, and outlasts the API server's own start.
    measure(&client, &cases, 10).await?;
    let mut times = measure(&client, &cases, SECONDS).await?;
    times.sort_unstable();
    let build = if cfg!(debug_assertions) { ", in a DEBUG BUILD" } else { "" };
    println!("{} reviews at {PER_SECOND} a second, with {POLICIES} policies{build}", times.len());
    for (name, per_mille) in [("p50", 500), ("p90", 900), ("p99", 990), ("p99.9", 999), ("max", 1000)] {
        println!("{name:>6} {:7.3} ms", times[(times.len() - 1) * per_mille / 1000].as_secs_f64() * 1000.0);
    }
    Ok(())
}

/// One is for every namespace, and one of the rest selects ours.
async fn apply_policies(cluster: &Cluster) -> Result<()> {
    let policies = (0..POLICIES).map(|number| {
        let selector = (number > 0).then(|| json!({"matchLabels": {"team": format!("team-{number}")}}));
        json!({
            "apiVersion": "scanmill.dev/v1",
            "kind": "TolerationPolicy",
            "metadata": {"name": format!("policy-{number}")},
            "spec": {
                "namespaceSelector": selector,
                "defaults": [{"key": format!("pool-{number}"), "value": "scans", "effect": "NoSchedule"}],
                "allowlist": [{"key": "zone", "value": "dmz"}, {"key": "gpu"}],
            },
        })
    });
    let list = json!({"apiVersion": "v1", "kind": "List", "items": policies.collect::<Vec<_>>()});
    cluster.apply(&list.to_string()).await?;
    cluster.kubectl(&["label", "namespace", "default", "team=team-1"]).await.map(drop)
}

/// The review of a Scan that `kubectl apply` creates.
fn review(key: &str) -> Value {
    let (group, version) = ("execution.securecodebox.io", "v1");
    let mut scan = json!({
        "apiVersion": format!("{group}/{version}"),
        "kind": "Scan",
        "metadata": {"name": "web", "namespace": "default", "labels": {"app": "shop", "team": "team-1"}},
        "spec": {
            "scanType": "nmap",
            "parameters": ["-sV", "-p", "1-1024", "shop.example.com"],
            "resourceMode": "namespaceLocal",
            "tolerations": [{"key": "zone", "value": "dmz"}, {"key": key, "operator": "Exists"}],
        },
    });
    scan["metadata"]["annotations"] =
        json!({"kubectl.kubernetes.io/last-applied-configuration": scan.to_string()});
    let request = json!({
        "uid": "0c4e1f0a-6a55-4f0b-9d0e-3b1a7c2d5e8f",
        "kind": {"group": group, "version": version, "kind": "Scan"},
        "resource": {"group": group, "version": version, "resource": "scans"},
        "name": "web",
        "namespace": "default",
        "operation": "CREATE",
        "userInfo": {"username": "someone", "groups": ["system:authenticated"]},
        "object": scan,
        "oldObject": null,
        "dryRun": false,
    });
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
}

async fn call(client: reqwest::Client, case: Case) -> Result<()> {
    let request = client.post(case.url).header("content-type", "application/json").body(case.body);
    let answer = request.send().await?.text().await?;
    ensure!(answer.contains(case.expected), "a wrong answer: {answer}");
    Ok(())
}

async fn measure(client: &reqwest::Client, cases: &[Case], seconds: u32) -> Result<Vec<Duration>> {
    let (client, cases, runtime) = (client.clone(), cases.to_vec(), Handle::current());
    // A thread keeps the pace, since tokio's timers are no finer than the time to be measured.
    let calls = tokio::task::spawn_blocking(move || {
        let start = Instant::now();
        let send = |(number, case)| {
            let due = start + Duration::from_secs(1) * number / PER_SECOND;
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
            let answered = call(client.clone(), case);
            runtime.spawn(async move { answered.await.map(|()| due.elapsed()) })
        };
        (0..seconds * PER_SECOND).zip(cases.into_iter().cycle()).map(send).collect::<Vec<_>>()
    });
    let mut times = Vec::new();
    for call in calls.await? {
        times.push(call.await??);
    }
    Ok(times)
}
