use anyhow::{Context, Result, ensure};
use kube::api::{Patch, PatchParams};
use scanmill_api::{FindingException, ScanSeries};
use scanmill_e2e::objects::{merged, news_hook, nmap_type, object};
use scanmill_e2e::{Invocation, Receiver, Release, Tenant, cli, install_crds, nmap_report, with_grants};
use scanmill_testkit::{
    ControlPlane, ControlPlaneOptions, Operator, Store, Webhook, eventually, scratch_dir,
};
use serde_json::{Value, json};

use super::{look, next_second, numbers, ports};

const FOREVER: &str = "2999-01-01T00:00:00Z";

fn exception(kind: &str, name: &str, more: Value) -> Value {
    object(
        kind,
        name,
        merged(json!({"type": "AcceptedRisk", "reason": "It is known", "expires": FOREVER}), more),
    )
}

async fn has_status(tenant: &Tenant, what: &str, expected: &str) -> Result<()> {
    eventually(&format!("{what} is {expected}"), async || {
        let path = "--output=jsonpath={..status.state} {..status.matches} {..status.author}";
        let status = tenant.cluster.kubectl(&["get", what, path]).await?;
        ensure!(status.starts_with(expected), "it is {status}");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_team_sees_excepts_and_hears_of_its_own_findings_only() -> Result<()> {
    // A hook for every mode, and a cluster's exception, must not meet the Scans of other tests.
    let (plane, store) = (ControlPlane::start(ControlPlaneOptions::default()).await?, Store::start().await?);
    install_crds(&plane).await?;
    let release = Release::new(&plane.namespace().await?);
    release.install(&plane).await?;
    let identity = plane.as_service_account(&release.namespace, "scanmill").await?;
    let webhook = Webhook::named("scanmill-webhook", &release.namespace)?;
    let operator =
        with_grants(Operator::on(&identity)?.args(webhook.args()).envs(store.env())).start().await?;
    let (shop, bank) = (
        Tenant::new(&plane, plane.namespace().await?).await?,
        Tenant::new(&plane, plane.namespace().await?).await?,
    );
    let faulty = exception("FindingException", "faulty", json!({"matches": {"expression": "finding.nmae"}}));
    eventually("the webhook refuses a faulty exception", async || {
        let outcome = format!("{:?}", shop.cluster.dry_run(&faulty.to_string()).await);
        ensure!(outcome.contains("spec.matches.expression"), "{outcome}");
        Ok(())
    })
    .await?;

    let (shop_slack, bank_slack) = (Receiver::start().await?, Receiver::start().await?);
    let route = |slack: &Receiver, team: &Tenant| json!({"endPoint": slack.url, "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": team.namespace}}});
    let hook = news_hook("tell", &[route(&shop_slack, &shop), route(&bank_slack, &bank)]);
    shop.put([
        merged(hook, json!({"kind": "ClusterScanCompletionHook", "spec": {"anyResourceMode": true}})),
        nmap_type(),
    ])
    .await?;
    let ssh = json!({"matches": {"anyOf": [{"attributes": {"port": 22}}]}});
    bank.put([exception("ClusterFindingException", "ssh", ssh), nmap_type()]).await?;
    has_status(&bank, "clusterfindingexception/ssh", "Active 0").await?;
    look(&shop, "one", &[22, 80]).await?;
    look(&bank, "one", &[22, 80, 5432]).await?;
    let (told_shop, told_bank) = (shop_slack.messages().await.concat(), bank_slack.messages().await.concat());
    assert!(
        told_shop.contains("has 2 new") && !told_shop.contains(":22") && told_bank.contains(":5432"),
        "{told_shop}"
    );
    has_status(&bank, "clusterfindingexception/ssh", "Active 2").await?;

    let role = format!("--clusterrole=scanmill.{}:edit", release.namespace);
    shop.cluster.kubectl(&["create", "rolebinding", "dev", &role, "--user=dev"]).await?;
    let dev = plane.as_user("dev", &["system:authenticated"]).await?.in_namespace(&shop.namespace).await?;
    let seen = eventually("the team has its rights", async || ports(&dev, "findings", 0).await).await?;
    assert_eq!((seen.len(), &seen[0].1["exception"]["name"]), (2, &json!("cluster/ssh")));
    let gate = "findings --field category~port --fail-on informational";
    cli(&dev, gate, 3).await?;
    let id =
        seen[1].1["fingerprint"].as_str().and_then(|it| it.get(..10)).context("it has no fingerprint")?;
    let accept = format!("accept {id} --name http --reason public --for 3d");
    for refused in [
        "findings -A".into(),
        format!("findings -n {}", bank.namespace),
        format!("{accept} -n {}", bank.namespace),
        format!("{accept} --cluster-wide"),
    ] {
        cli(&dev, &refused, 1).await?.says(&["forbidden"])?;
    }
    cli(&dev, &accept, 0).await?.says(&["findingexception/http holds until"])?;
    cli(&dev, gate, 0).await?.says(&["2 excepted, and no others", "(excepted)"])?;
    cli(&dev, "findings one --field port=80 --fail-on informational", 0).await?;
    assert_eq!(numbers(&shop.cluster, "findings -A --field excepted=false", 0).await?, [80, 5432]);
    dev.kubectl(&["annotate", "--overwrite", "findingexception/http", "scanmill.dev/author=boss"]).await?;
    has_status(&shop, "findingexception/http", "Active 1 dev").await?;
    let of_shop = [("scan_namespace", &*shop.namespace)];
    operator.shows("scanmill_open_findings", &of_shop, 1).await?;
    operator.shows("scanmill_exceptions_lapsing", &of_shop, 1).await?;

    // Whoever may write a ScanSeries still gets only a link to a file of that namespace.
    let (own, other) =
        (shop.list::<ScanSeries>().await?.remove(0), bank.list::<ScanSeries>().await?.remove(0));
    let forged = json!({"spec": {"record": {"id": other.spec.record.map(|it| it.id), "downloadLink": own.spec.record.as_ref().map(|it| it.download_link.replace("ignature=", "ignature=00"))}}});
    shop.api::<ScanSeries>().patch(own.name(), &PatchParams::default(), &Patch::Merge(forged)).await?;
    let is_refused = async || cli(&dev, "findings", 4).await?.says(&["no longer in storage"]).map(drop);
    eventually("the forged series leads nowhere", is_refused).await?;
    let mended = json!({"spec": {"record": {"id": own.spec.record.as_ref().map(|it| &it.id)}}});
    shop.api::<ScanSeries>().patch(own.name(), &PatchParams::default(), &Patch::Merge(mended)).await?;

    let soon = Patch::Merge(
        json!({"spec": {"expires": jiff::Timestamp::now() + jiff::SignedDuration::from_secs(2)}}),
    );
    shop.api::<FindingException>().patch("http", &PatchParams::default(), &soon).await?;
    has_status(&shop, "findingexception/http", "Lapsed 0").await?;
    cli(&dev, gate, 3).await?;
    operator.shows("scanmill_open_findings", &of_shop, 2).await?;
    next_second().await;
    for name in ["two", "three"] {
        look(&shop, name, &[22, 80]).await?;
    }
    let messages = shop_slack.messages().await;
    assert!(
        messages.len() == 2 && messages[1].starts_with("Scan two has 1 new") && messages[1].contains(":80"),
        "{messages:?}"
    );
    Ok(())
}

#[tokio::test]
async fn the_same_manifests_work_as_files() -> Result<()> {
    let folder = scratch_dir()?;
    let run = async |line: &str, code| Invocation::offline(folder.path(), &[], line)?.exits(code).await;
    let write = |name, text: String| std::fs::write(folder.path().join(name), text);
    write("report.xml", nmap_report(&[80]))?;
    let parsed = run("parse nmap-xml report.xml", 0).await?;
    write("findings.json", parsed.stdout.clone())?;
    let prints: Vec<_> =
        parsed.each("/fingerprint")?.iter().filter_map(|it| it.as_str().map(str::to_uppercase)).collect();
    let accepted =
        run(&format!("accept {} --reason known --until 2999-01-01 --dry-run", prints.join(" ")), 0)
            .await?
            .stdout;
    write("accepted.yaml", format!("\u{feff}{}", accepted.replace('\n', "\r\n")))?;
    write("lapsed.yaml", accepted.replace("2999", "2001"))?;
    write(
        "faulty.yaml",
        exception("FindingException", "x", json!({"matches": {"expression": "finding.nmae"}})).to_string(),
    )?;

    let gate = "findings findings.json --fail-on informational --exceptions";
    run("validate accepted.yaml", 0).await?;
    let excepted = run(&format!("{gate} accepted.yaml -o json"), 0).await?;
    run(&format!("{gate} accepted.yaml -o sarif"), 0).await?.says(&["Accepted until 2999-01-01: known"])?;
    // A file that was written while they held carries no exception along.
    write("findings.json", excepted.stdout)?;
    run(&format!("{gate} lapsed.yaml"), 3).await?;
    run(&format!("{gate} faulty.yaml"), 2).await?.says(&["faulty.yaml:1", "spec.matches.expression"])?;
    run("validate faulty.yaml", 1).await.map(drop)
}
