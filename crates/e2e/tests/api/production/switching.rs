//! Scans that secureCodeBox's operator left half done, and what it needs from those that scanmill leaves.

use anyhow::{Result, ensure};
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::coordination::v1::Lease;
use kube::api::{Patch, PatchParams, PostParams};
use kube::{Resource, ResourceExt};
use scanmill_api::{Scan, ScanState, ScheduledScan, labels};
use scanmill_e2e::{PlayedJob, Tenant, nmap_report};
use scanmill_testkit::{Store, eventually, get};
use serde_json::{Value, json};

use super::{edit, job_hook, leads, operator, rig, submit, submit_with, tenant};

const PARSER: &str = "
apiVersion: execution.securecodebox.io/v1
kind: ParseDefinition
metadata: {name: nmap-xml}
spec: {image: 'localhost/parser:test'}
";
const FINDINGS: &str =
    r#"[{"id":"00000000-0000-4000-8000-000000000001","name":"Port","category":"Port","severity":"LOW"}]"#;
/// A Scan's Jobs in the order they run: the start of secureCodeBox's name for each, its type and its hook.
const STAGES: [(&str, &str, Option<&str>); 4] = [
    ("scan", "scanner", None),
    ("parse", "parser", None),
    ("change", "read-and-write-hook", Some("change")),
    ("tell", "read-only-hook", Some("tell")),
];
const LEASE: &str = "
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: e341d981.securecodebox.io}
spec: {holderIdentity: manager_5d1c0f0e-7a52-4c0b-9d0e-0c6f3c1b2a77, leaseDurationSeconds: 600, leaseTransitions: 0}
";

async fn define_stages(tenant: &Tenant) -> Result<()> {
    tenant
        .apply(&[PARSER, &job_hook("change", "ReadAndWrite"), &job_hook("tell", "ReadOnly")])
        .await
        .map(drop)
}

/// A Scan as secureCodeBox leaves it in `state`, having made `made` Jobs of which `ended` have succeeded.
async fn leave(tenant: &Tenant, store: &Store, state: &str, made: usize, ended: usize) -> Result<String> {
    let name = format!("{}-{made}-{ended}", state.to_lowercase());
    let metadata = json!({"name": name, "finalizers": [labels::FINALIZER]});
    let scan = submit_with(tenant, metadata, json!({"resources": {}})).await?;
    let mut hooks = Vec::new();
    for (stage, (_, kind, hook)) in STAGES.into_iter().enumerate() {
        let job = if stage < made { Some(leave_job(tenant, &scan, stage).await?) } else { None };
        if let Some(job) = job.as_ref().filter(|_| stage < ended) {
            job.succeed().await?;
        }
        let progress = match (stage + 1).cmp(&made) {
            std::cmp::Ordering::Less => "Completed",
            std::cmp::Ordering::Equal => "InProgress",
            std::cmp::Ordering::Greater => "Pending",
        };
        hooks.extend(hook.map(|hook| {
            let kind = if kind == "read-only-hook" { "ReadOnly" } else { "ReadAndWrite" };
            let job = job.map(|it| it.job.name_any());
            json!([{"hookName": hook, "priority": 0, "type": kind, "state": progress, "jobName": job}])
        }));
    }
    if ended > 0 {
        store_file(store, &scan, "nmap.xml", &nmap_report(&[80]))?;
    }
    let mut status = json!({"state": state, "findings": {"severities": {}}});
    if state != "Init" {
        (status["rawResultType"], status["rawResultFile"]) = (json!("nmap-xml"), json!("nmap.xml"));
    }
    if ended > 1 {
        store_file(store, &scan, "findings.json", FINDINGS)?;
        status["findings"] = json!({"count": 1, "severities": {"low": 1}, "categories": {"Port": 1}});
    }
    if state == "HookProcessing" {
        status["orderedHookStatuses"] = json!(hooks);
    }
    let patch = Patch::Merge(json!({"status": status}));
    tenant.api::<Scan>().patch_status(&name, &PatchParams::default(), &patch).await?;
    Ok(name)
}

/// Its name is random, and a scanner's sidecar is a regular container.
async fn leave_job(tenant: &Tenant, scan: &Scan, stage: usize) -> Result<PlayedJob> {
    let (prefix, kind, hook) = STAGES[stage];
    let mut job_labels = json!({labels::JOB_TYPE: kind});
    if let Some(hook) = hook {
        job_labels[labels::HOOK_NAME] = json!(hook);
    }
    let names: &[&str] = [&["nmap", "lurker"][..], &["parser"], &["hook"], &["hook"]][stage];
    let containers: Vec<_> = names
        .iter()
        .map(|name| json!({"name": name, "image": "localhost/any:test", "resources": {}}))
        .collect();
    let job = serde_json::from_value(json!({
        "metadata": {
            "generateName": format!("{prefix}-{}-", scan.name()),
            "labels": job_labels,
            "ownerReferences": [scan.controller_owner_ref(&())],
        },
        "spec": {"template": {
            "metadata": {"labels": {labels::MANAGED_BY: labels::MANAGER}},
            "spec": {"restartPolicy": "Never", "containers": containers},
        }},
    }))?;
    Ok(PlayedJob::new(tenant.api::<Job>().create(&PostParams::default(), &job).await?, tenant.client.clone()))
}

fn store_file(store: &Store, scan: &Scan, file: &str, content: &str) -> Result<()> {
    let folder = store.dir().join("files").join(format!("scan-{}", scan.uid_str()));
    std::fs::create_dir_all(&folder)?;
    Ok(std::fs::write(folder.join(file), content)?)
}

/// Plays the Job of one stage, whoever made it.
async fn play(tenant: &Tenant, store: &Store, name: &str, stage: usize) -> Result<()> {
    let (_, kind, _) = STAGES[stage];
    let (job, scan) = (tenant.job(name, kind).await?, tenant.api::<Scan>().get(name).await?);
    if kind == "scanner" {
        store_file(store, &scan, "nmap.xml", &nmap_report(&[80]))?;
    } else if kind == "parser" {
        store_file(store, &scan, "findings.json", FINDINGS)?;
    }
    job.succeed().await
}

#[tokio::test]
async fn scans_that_securecodebox_left_in_each_state_finish_once_its_lease_runs_out() -> Result<()> {
    let (tenant, store) = (tenant().await?, Store::start().await?);
    define_stages(&tenant).await?;
    tenant.apply(&[LEASE]).await?;
    let mut left = Vec::new();
    for (state, made, ended) in [
        ("Init", 0, 0),
        ("Init", 1, 0),
        ("Scanning", 1, 0),
        ("Scanning", 1, 1),
        ("ScanCompleted", 1, 1),
        ("Parsing", 2, 1),
        ("Parsing", 2, 2),
        ("ParseCompleted", 2, 2),
        ("HookProcessing", 2, 2),
        ("HookProcessing", 3, 2),
        ("HookProcessing", 4, 3),
        ("HookProcessing", 4, 4),
    ] {
        left.push((leave(&tenant, &store, state, made, ended).await?, ended));
    }
    let before = tenant.list::<Scan>().await?;
    let operator = operator(&tenant, &store)?.args(["--leader-elect"]).start().await?;
    eventually("the operator has read the Lease", async || {
        operator.metric("scanmill_api_requests_total", &[("resource", "leases"), ("method", "WATCH")]).await
    })
    .await?;
    assert!(leads(&operator).await.is_err());
    assert_eq!(tenant.list::<Scan>().await?, before);

    let last_renewal = Patch::Merge(json!({"spec": {"leaseDurationSeconds": 1}}));
    tenant.api::<Lease>().patch("e341d981.securecodebox.io", &PatchParams::default(), &last_renewal).await?;
    for (name, ended) in left {
        for stage in ended..STAGES.len() {
            play(&tenant, &store, &name, stage).await?;
        }
        assert_eq!(json!(tenant.findings(&name).await?), serde_json::from_str::<Value>(FINDINGS)?, "{name}");
        assert_eq!(tenant.reaches(&name, ScanState::Done).await?.findings.unwrap().count, 1, "{name}");
        assert_eq!(tenant.jobs_of(&name).await?.len(), STAGES.len(), "{name}");
    }
    Ok(())
}

#[tokio::test]
async fn a_schedule_that_securecodebox_has_just_run_is_not_run_again() -> Result<()> {
    let (tenant, store) = (tenant().await?, Store::start().await?);
    let spec = json!({"interval": "1h", "retriggerOnScanTypeChange": true,
        "scanSpec": {"scanType": "nmap", "parameters": ["127.0.0.1"]}});
    let schedule = serde_json::from_value(json!({"metadata": {"name": "hourly"}, "spec": spec}))?;
    let schedules = tenant.api::<ScheduledScan>();
    let schedule = schedules.create(&PostParams::default(), &schedule).await?;
    let ran = schedule.creation_timestamp().unwrap();
    let name = format!("hourly-{}", ran.0.as_second());
    let metadata = json!({"name": name, "ownerReferences": [schedule.controller_owner_ref(&())]});
    submit_with(&tenant, metadata, json!({"resources": {}})).await?;
    let status = json!({"lastScheduleTime": ran, "scanTypeHash": "11650383283718402573", "findings": {"severities": {}}});
    let status = json!({"status": status});
    schedules.patch_status("hourly", &PatchParams::default(), &Patch::Merge(status)).await?;

    let _operator = operator(&tenant, &store)?.start().await?;
    tenant.deliver(&name, nmap_report(&[80])).await?;
    eventually("the schedule has the run's counts", async || {
        let status = schedules.get("hourly").await?.status.unwrap_or_default();
        ensure!(status.findings.as_ref().is_some_and(|findings| findings.count == 2), "it has {status:?}");
        Ok(())
    })
    .await?;
    assert_eq!(tenant.list::<Scan>().await?.len(), 1);
    Ok(())
}

#[tokio::test]
async fn in_each_state_scanmill_leaves_what_securecodebox_goes_on_from() -> Result<()> {
    let rig = rig(&[]).await?;
    define_stages(&rig).await?;
    submit(&rig, "back", json!({"suspend": true})).await?;
    rig.reaches("back", ScanState::Init).await?;
    edit(&rig, "back", json!({"suspend": false})).await?;

    let expected =
        [ScanState::Scanning, ScanState::Parsing, ScanState::HookProcessing, ScanState::HookProcessing];
    for (stage, ((_, kind, hook), state)) in STAGES.into_iter().zip(expected).enumerate() {
        // A stage has one Job, known by its controller and type. A hook has its name in status too.
        let job = rig.job("back", kind).await?.job;
        let scan = eventually("the status tells of the Job", async || {
            let scan = rig.api::<Scan>().get("back").await?;
            let is_named = scan.hooks().any(|it| it.job_name == job.metadata.name);
            ensure!(scan.state() == state && is_named == hook.is_some(), "it is {:?}", scan.status);
            Ok(scan)
        })
        .await?;
        let owner = &job.owner_references()[0];
        assert_eq!((owner.controller, &*owner.api_version), (Some(true), "execution.securecodebox.io/v1"));
        assert_eq!(job.labels().get(labels::HOOK_NAME).map(String::as_str), hook);
        assert_eq!(rig.jobs_of("back").await?.len(), stage + 1);
        assert_eq!(scan.finalizers(), ["s3.storage.securecodebox.io/scan-files"]);
        let status = scan.status.unwrap();
        assert_eq!(status.raw_result_type.as_deref(), Some("nmap-xml"));
        assert_eq!(status.raw_result_file.as_deref(), Some("nmap.xml"));

        play(&rig, &rig.store, "back", stage).await?;
        // The links are there from the first status on, and lead to the keys that both operators use.
        assert_eq!(get(&status.raw_result_download_link.unwrap()).await?, nmap_report(&[80]));
        assert!(status.finding_download_link.is_some());
    }
    Ok(())
}
