//! Many Scans through two replicas while everything around them fails.
//!
//! `SCANMILL_FAULT_SCANS` sets how many, and `SCANMILL_FAULT_SEED` the order and the dice of the faults.

mod player;
mod trouble;

use std::cell::Cell;
use std::collections::HashMap;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use scanmill_api::{Scan, ScanState};
use scanmill_e2e::objects::{builtin_hook, merged, scan, script, script_type};
use scanmill_e2e::{NMAP_TYPE, PlayedRunners, Receiver, Service, Tenant};
use scanmill_testkit::{Proxy, Store, eventually, get};
use serde_json::{Value, json};

use self::player::Player;
use self::trouble::{Site, Trouble};
use super::{apply_pool, job_hook, private_plane, tenant_on};

const POOL_LIMIT: usize = 8;
/// A longer run has more faults, not more Scans between them.
const LARGEST_BATCH: usize = 50;
/// The file in which each command on a runner notes its Scan as it begins.
const RUNS: &str = "runs";

const DEFINITIONS: &str = "
apiVersion: execution.securecodebox.io/v1
kind: ParseDefinition
metadata: {name: custom}
spec: {image: 'localhost/parser:test'}
---
apiVersion: execution.securecodebox.io/v1
kind: ScanCompletionHook
metadata: {name: team, labels: {hook: team}}
spec:
  type: ReadAndWrite
  priority: 1
  builtin: update-field
  env: [{name: ATTRIBUTE_NAME, value: attributes.team}, {name: ATTRIBUTE_VALUE, value: payments}]
";

/// A Scan is named by its number, which is also the port that it finds, and decides its way.
#[derive(Clone, Copy)]
struct Case(u16);

impl Case {
    fn named(name: &str) -> Result<Self> {
        Ok(Self(name.parse()?))
    }

    fn has_parser_job(self) -> bool {
        self.0.is_multiple_of(3)
    }

    fn is_on_runner(self) -> bool {
        self.0 % 3 == 1
    }

    fn has_hook_job(self) -> bool {
        self.0.is_multiple_of(4)
    }

    fn scan(self) -> Value {
        let hooks =
            if self.has_hook_job() { json!(["team", "count", "tell"]) } else { json!(["team", "tell"]) };
        let spec = json!({
            "scanType": if self.has_parser_job() { "custom" } else { "nmap" },
            "hookSelector": {"matchExpressions": [{"key": "hook", "operator": "In", "values": hooks}]},
            "resourceMode": "clusterWide",
            "priority": self.0 % 5,
        });
        let noted = format!("echo {} >> $SHARED/{RUNS}; sleep 0.3", self.0);
        let spec = if self.is_on_runner() {
            merged(merged(spec, script(&noted, self.0)), json!({"scanType": "sh"}))
        } else {
            spec
        };
        scan(&self.0.to_string(), spec)
    }
}

fn setting(name: &str, default: u16) -> Result<u16> {
    std::env::var(name).map_or(Ok(default), |text| text.parse().with_context(|| name.to_owned()))
}

#[tokio::test]
async fn through_every_fault_no_scan_is_lost_stuck_or_run_twice_and_the_pool_holds() -> Result<()> {
    let (count, seed) = (setting("SCANMILL_FAULT_SCANS", 96)?, setting("SCANMILL_FAULT_SEED", 1)?);
    let mut random = Rng::with_seed(seed.into());
    let (plane, store) = (private_plane().await?, Store::start().await?);
    let tenant = tenant_on(&plane).await?;
    let custom = NMAP_TYPE.replace("metadata: {name: nmap}", "metadata: {name: custom}");
    let custom = custom.replace("type: nmap-xml", "type: custom");
    let receiver = Receiver::start().await?;
    let tell = builtin_hook("tell", "generic-webhook", -1, &[("WEBHOOK_URL", &receiver.url)]);
    let tell =
        merged(tell, json!({"kind": "ClusterScanCompletionHook", "metadata": {"labels": {"hook": "tell"}}}));
    // Only a cluster-scoped hook calls out from the operator.
    let definitions = [NMAP_TYPE, &custom, DEFINITIONS, &job_hook("count", "ReadAndWrite")].join("\n---\n");
    tenant.apply(&[&definitions.replace("\nkind: ", "\nkind: Cluster")]).await?;
    let on_runners = script_type("sh", json!({"max": 3, "scansPerPod": 10}), 6);
    tenant.put([tell, merged(on_runners, json!({"kind": "ClusterScanType"}))]).await?;
    apply_pool("narrow", &[&tenant], &format!("maxRunning: {POOL_LIMIT}")).await?;

    let proxy = Proxy::start(&tenant.cluster).await?;
    let (service, runners) = (Service::start().await?, PlayedRunners::new(&tenant)?);
    let replica = |number| -> Result<_> {
        let operator = service.before(tenant.operator_through(&proxy)?, number);
        Ok(operator.envs(store.env()).args(["--leader-elect", "--lease-duration=5s"]))
    };
    let replicas = [replica(0)?.start().await?, replica(1)?.start().await?];
    let (plane, proxy, store, receiver, runners, killed) =
        (&plane, &proxy, &store, &receiver, &runners, Cell::new(0));
    let site = Site { plane, proxy, store, receiver, replicas, runners, killed };
    let (player, dice, began) = (Player::new(&tenant, runners), random.fork(), Instant::now());

    let cases: Vec<_> = (1..=count).map(Case).collect();
    let batches = cases.chunks(cases.len().div_ceil(Trouble::ALL.len()).min(LARGEST_BATCH));
    let faults = batches.len();
    let run = async {
        let (mut troubles, mut submitted) = (Vec::new(), 0);
        site.calm_down(&mut random);
        for batch in batches {
            tenant.put(batch.iter().map(|case| case.scan())).await?;
            // The fault is to meet Scans in every stage.
            player.has_ended_scanners(submitted + batch.len().div_ceil(4)).await?;
            submitted += batch.len();
            if troubles.is_empty() {
                troubles.extend(Trouble::ALL);
                random.shuffle(&mut troubles);
            }
            site.suffer(troubles.pop().unwrap(), &mut random).await?;
        }
        player.has_ended_scanners(submitted).await?;
        finished(&tenant).await
    };
    let scans = tokio::select! {
        scans = runners.during(run) => scans?,
        failure = player.play(dice) => return failure,
    };

    assert_eq!(scans.len(), cases.len());
    let runs = player.runs();
    for scan in &scans {
        check(scan, &runs).await.with_context(|| format!("Scan {} with seed {seed}", scan.name()))?;
    }
    let retries: i32 = scans.iter().filter_map(|scan| Some(scan.runner()?.attempt - 1)).sum();
    let killed = site.killed.get();
    assert!(retries <= killed, "{retries} attempts were lost to {killed} killed runners with seed {seed}");
    let mut deliveries = HashMap::<String, usize>::new();
    for body in receiver.bodies().await {
        *deliveries.entry(body["scan"]["metadata"]["name"].to_string()).or_default() += 1;
    }
    assert_eq!(deliveries.len(), cases.len(), "some Scan was not told of with seed {seed}");
    // Once for each leader. A Scan may wait to be told of through one fault and the next.
    assert!(deliveries.values().all(|&times| times <= 3), "{deliveries:?} with seed {seed}");
    let repeats = deliveries.values().sum::<usize>() - cases.len();
    let most = player.most_scanners_at_once();
    assert!(most <= POOL_LIMIT, "{most} scanners ran at once with seed {seed}");
    let spoilt = proxy.requests().iter().filter(|request| request.fault.is_some()).count();
    println!(
        "{count} Scans in {:.0?}, with seed {seed}: {faults} faults, {spoilt} requests refused or unanswered, \
         {killed} runners killed, {retries} attempts lost, {repeats} webhooks repeated, at most {most} of \
         {POOL_LIMIT} scanner Jobs at once",
        began.elapsed(),
    );
    Ok(())
}

async fn finished(tenant: &Tenant) -> Result<Vec<Scan>> {
    eventually("every Scan has finished", async || {
        let scans = tenant.list::<Scan>().await?;
        if let Some(scan) = scans.iter().find(|scan| !scan.state().is_finished()) {
            anyhow::bail!("Scan {} has {:?}", scan.name(), scan.status);
        }
        Ok(scans)
    })
    .await
}

async fn check(scan: &Scan, runs: &HashMap<(u16, String), usize>) -> Result<()> {
    let (case, status) = (Case::named(scan.name())?, scan.status.clone().unwrap_or_default());
    ensure!(scan.state() == ScanState::Done, "it failed: {:?}", status.error_description);
    let (commands, attempts) = (runs.get(&(case.0, RUNS.into())), scan.runner().map_or(0, |it| it.attempt));
    ensure!(
        commands.is_none_or(|it| i32::try_from(*it).is_ok_and(|it| it <= attempts)),
        "it ran {commands:?} times in {attempts} attempts"
    );
    let roles = [
        ("scanner", !case.is_on_runner()),
        ("parser", case.has_parser_job()),
        (player::HOOK, case.has_hook_job()),
    ];
    for (role, is_wanted) in roles {
        let jobs = runs.get(&(case.0, role.into())).copied().unwrap_or_default();
        ensure!(jobs == usize::from(is_wanted), "it had {jobs} {role} Jobs");
    }

    let link = status.finding_download_link.context("it has no link")?;
    let findings: Vec<Value> = serde_json::from_str(&get(&link).await?)?;
    let expected = if case.has_parser_job() { 1 } else { 2 };
    ensure!(findings.len() == expected, "it has {findings:?}");
    ensure!(status.findings.as_ref().map(|it| it.count) == expected.try_into().ok(), "{:?}", status.findings);
    ensure!(findings.iter().any(|finding| finding["attributes"]["port"] == case.0), "it has {findings:?}");
    for attributes in findings.iter().map(|finding| &finding["attributes"]) {
        let is_counted_once = attributes["counted"] == json!(case.has_hook_job().then_some(1));
        ensure!(attributes["team"] == "payments" && is_counted_once, "its hooks left {attributes}");
    }
    Ok(())
}
