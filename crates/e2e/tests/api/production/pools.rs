//! ScanPools, priority and the per-Scan timeout.

use anyhow::Result;
use kube::api::DeleteParams;
use scanmill_api::{Scan, ScanState, labels};
use scanmill_e2e::objects::{merged, scan, script, script_type};
use scanmill_e2e::{PlayedRunners, nmap_report, with_grants};
use scanmill_testkit::proxy::Fault;
use scanmill_testkit::{Operator, Proxy, Store, eventually, random_name};
use serde_json::json;

use super::{apply_pool, edit, is_held, job_hook, operator, rig, runs, submit, submit_with, tenant, waits};

/// Applying a pool and creating a Scan reach the operator by different watches.
async fn has_limit(operator: &Operator, pool: &str, limit: u8) -> Result<()> {
    operator.shows("scanmill_pool_limit", &[("pool", pool)], limit).await
}

#[tokio::test]
async fn a_slot_passes_on_by_priority_however_its_scanner_ends() -> Result<()> {
    let (rig, pool) = (rig(&[]).await?, random_name("pool"));
    rig.apply(&[&job_hook("slow", "ReadOnly")]).await?;
    apply_pool(&pool, &[&rig], "maxRunning: 1").await?;
    has_limit(&rig.operator, &pool, 1).await?;
    submit(&rig, "succeeds", json!({})).await?;
    runs(&rig, "succeeds").await?;
    for (name, spec) in [
        ("last", json!({"priority": -1})),
        ("times-out", json!({"timeout": "2s"})),
        ("suspended", json!({"priority": 1})),
        ("deleted", json!({"priority": 2})),
        ("fails", json!({"priority": -5})),
    ] {
        submit(&rig, name, spec).await?;
        waits(&rig, name, &pool).await?;
    }
    edit(&rig, "fails", json!({"priority": 3})).await?;
    submit(&rig, "withdrawn", json!({"priority": 9})).await?;
    waits(&rig, "withdrawn", &pool).await?;
    edit(&rig, "withdrawn", json!({"suspend": true})).await?;
    is_held(&rig, "withdrawn", "Suspended", "").await?;
    rig.operator.shows("scanmill_pool_scans", &[("pool", &pool), ("state", "waiting")], 5).await?;

    rig.deliver("succeeds", nmap_report(&[80])).await?;
    rig.reaches("succeeds", ScanState::HookProcessing).await?;
    rig.job("fails", "scanner").await?.fail("BackoffLimitExceeded").await?;
    runs(&rig, "deleted").await?;
    rig.api::<Scan>().delete("deleted", &DeleteParams::default()).await?;

    runs(&rig, "suspended").await?;
    edit(&rig, "suspended", json!({"suspend": true})).await?;
    submit(&rig, "later", json!({"priority": -2})).await?;
    waits(&rig, "later", &pool).await?;
    waits(&rig, "times-out", &pool).await?;
    rig.deliver("suspended", nmap_report(&[80])).await?;

    let status = rig.reaches("times-out", ScanState::Errored).await?;
    assert_eq!(status.error_description.unwrap(), "Scanner: it ran past the Scan's timeout of 2s");
    runs(&rig, "last").await?;
    assert!(rig.jobs_of("times-out").await?.is_empty());
    waits(&rig, "later", &pool).await?;
    edit(&rig, "withdrawn", json!({"suspend": false})).await?;
    waits(&rig, "withdrawn", &pool).await
}

#[tokio::test]
async fn a_pool_limits_only_what_it_selects_and_each_namespace_by_itself() -> Result<()> {
    let (a, b, free, store) = (tenant().await?, tenant().await?, tenant().await?, Store::start().await?);
    let (heavy, fair) = (random_name("heavy"), random_name("pair"));
    apply_pool(&heavy, &[&a, &b], "maxRunning: 1, scanSelector: {matchLabels: {load: heavy}}").await?;
    apply_pool(&fair, &[&a, &b], "maxRunningPerNamespace: 2").await?;
    let namespaces = [&a, &b, &free].map(|tenant| tenant.namespace.as_str()).join(",");
    let command = Operator::on(&a.cluster)?.args(["--namespaces", &namespaces, "--cluster-resources"]);
    let _operator = command.envs(store.env()).start().await?;

    for (tenant, name, load, holder) in [
        (&a, "big", "heavy", None),
        (&b, "big", "heavy", Some(&heavy)),
        (&free, "big", "heavy", None),
        (&a, "second", "light", None),
        (&a, "third", "light", Some(&fair)),
        (&b, "small", "light", None),
    ] {
        submit_with(tenant, json!({"name": name, "labels": {"load": load}}), json!({})).await?;
        match holder {
            Some(pool) => waits(tenant, name, pool).await?,
            None => runs(tenant, name).await?,
        }
    }
    a.deliver("big", nmap_report(&[])).await?;
    runs(&b, "big").await?;
    runs(&a, "third").await
}

#[tokio::test]
async fn namespaces_take_turns_whatever_their_priorities_and_across_a_restart() -> Result<()> {
    let (noisy, quiet, store) = (tenant().await?, tenant().await?, Store::start().await?);
    let pool = random_name("pool");
    apply_pool(&pool, &[&noisy, &quiet], "maxRunning: 1").await?;
    let namespaces = format!("{},{}", noisy.namespace, quiet.namespace);
    let command = Operator::on(&noisy.cluster)?.args(["--namespaces", &namespaces, "--cluster-resources"]);
    let operator = command.envs(store.env()).start().await?;
    submit(&noisy, "n1", json!({"priority": i32::MAX})).await?;
    runs(&noisy, "n1").await?;
    for (tenant, name, priority) in
        [(&noisy, "n2", i32::MAX), (&noisy, "n3", i32::MAX), (&quiet, "low", -1), (&quiet, "high", 0)]
    {
        submit(tenant, name, json!({"priority": priority})).await?;
        waits(tenant, name, &pool).await?;
    }

    noisy.deliver("n1", nmap_report(&[])).await?;
    runs(&quiet, "high").await?;
    quiet.deliver("high", nmap_report(&[])).await?;
    runs(&noisy, "n2").await?;

    operator.stop()?;
    apply_pool(&pool, &[&noisy, &quiet], "maxRunning: 2").await?;
    operator.restart().await?;
    runs(&quiet, "low").await?;
    waits(&noisy, "n3", &pool).await
}

#[tokio::test]
async fn a_pool_counts_scans_that_ran_before_it_and_follows_its_edits() -> Result<()> {
    let (rig, pool) = (rig(&[]).await?, random_name("pool"));
    for name in ["one", "two"] {
        submit(&rig, name, json!({})).await?;
        runs(&rig, name).await?;
    }
    apply_pool(&pool, &[&rig], "maxRunning: 1").await?;
    has_limit(&rig.operator, &pool, 1).await?;
    submit(&rig, "low", json!({})).await?;
    submit(&rig, "high", json!({"priority": 1})).await?;
    // As in a backup that was restored. It proves nothing about a slot.
    submit_with(&rig, json!({"name": "restored", "finalizers": [labels::FINALIZER]}), json!({})).await?;
    rig.deliver("one", nmap_report(&[])).await?;
    rig.reaches("one", ScanState::Done).await?;

    apply_pool(&pool, &[&rig], "maxRunning: 0").await?;
    has_limit(&rig.operator, &pool, 0).await?;
    rig.operator.shows("scanmill_pool_scans", &[("pool", &pool), ("state", "waiting")], 3).await?;
    apply_pool(&pool, &[&rig], "maxRunning: 3").await?;
    runs(&rig, "high").await?;
    waits(&rig, "low", &pool).await?;
    rig.cluster.kubectl(&["delete", "scanpool", &pool]).await?;
    runs(&rig, "low").await
}

#[tokio::test]
async fn a_new_operator_counts_what_runs_and_starts_the_best_of_the_rest() -> Result<()> {
    let (tenant, store, pool) = (tenant().await?, Store::start().await?, random_name("pool"));
    apply_pool(&pool, &[&tenant], "maxRunning: 2").await?;
    for priority in 0..10 {
        submit(&tenant, &format!("p{priority}"), json!({"priority": priority})).await?;
    }
    let operator = operator(&tenant, &store)?.start().await?;
    runs(&tenant, "p9").await?;
    runs(&tenant, "p8").await?;

    operator.stop()?;
    tenant.deliver("p9", nmap_report(&[])).await?;
    submit(&tenant, "urgent", json!({"priority": 10})).await?;
    operator.restart().await?;
    runs(&tenant, "urgent").await?;
    operator.shows("scanmill_pool_scans", &[("pool", &pool), ("state", "waiting")], 8).await?;

    // Nobody sees this Job end, and its Scan is not looked at.
    operator.stop()?;
    edit(&tenant, "p8", json!({"suspend": true})).await?;
    let job = tenant.job("p8", "scanner").await?.job.metadata.name.unwrap();
    tenant.cluster.kubectl(&["delete", "job", &job]).await?;
    operator.restart().await?;
    runs(&tenant, "p7").await?;
    waits(&tenant, "p6", &pool).await
}

#[tokio::test]
async fn a_scan_whose_job_is_forbidden_keeps_no_slot() -> Result<()> {
    let (tenant, store, pool) = (tenant().await?, Store::start().await?, random_name("pool"));
    apply_pool(&pool, &[&tenant], "maxRunning: 1").await?;
    submit(&tenant, "refused", json!({"priority": 1})).await?;
    submit(&tenant, "next", json!({})).await?;
    let proxy = Proxy::start(&tenant.cluster).await?;
    let mut refusal = Some(Fault::Refuse(403));
    proxy.inject(move |request| refusal.take_if(|_| request.is_write() && request.resource() == "jobs"));
    let _operator = tenant.operator_through(&proxy)?.envs(store.env()).start().await?;

    runs(&tenant, "next").await?;
    assert!(tenant.jobs_of("refused").await?.is_empty());
    tenant.deliver("next", nmap_report(&[])).await?;
    edit(&tenant, "refused", json!({"priority": 2})).await?;
    runs(&tenant, "refused").await
}

#[tokio::test]
async fn a_selector_that_cannot_be_used_lifts_no_limit() -> Result<()> {
    let rig = rig(&[]).await?;
    let broken = "maxRunning: 0, scanSelector: {matchExpressions: [{key: load, operator: Like}]}";
    apply_pool("broken", &[&rig], broken).await?;
    eventually("the pool is counted", async || {
        rig.operator.metric("scanmill_pool_limit", &[("pool", "broken")]).await
    })
    .await?;
    submit(&rig, "web", json!({})).await?;
    waits(&rig, "web", "broken").await
}

#[tokio::test]
async fn scans_on_runners_and_in_jobs_share_a_pools_slots() -> Result<()> {
    let (tenant, store) = (tenant().await?, Store::start().await?);
    let _operator = with_grants(operator(&tenant, &store)?).start().await?;
    let (runners, pool) = (PlayedRunners::new(&tenant)?, &tenant.namespace);
    apply_pool(pool, &[&tenant], "maxRunning: 1").await?;
    let scans = async {
        let hold = "while [ -d $SHARED -a ! -e $SHARED/go ]; do sleep 0.05; done";
        let on_runner = |name| scan(name, merged(script(hold, 80), json!({"scanType": "sh"})));
        tenant.put([script_type("sh", json!({"max": 2}), 0), on_runner("a")]).await?;
        runs(&tenant, "a").await?;
        tenant.put([scan("b", json!({"priority": 1})), on_runner("c")]).await?;
        waits(&tenant, "b", pool).await?;
        waits(&tenant, "c", pool).await?;
        std::fs::write(runners.shared().join("go"), "")?;
        runs(&tenant, "b").await?;
        waits(&tenant, "c", pool).await?;
        tenant.job("b", "scanner").await?.fail("BackoffLimitExceeded").await?;
        tenant.findings("c").await.map(drop)
    };
    runners.during(scans).await
}
