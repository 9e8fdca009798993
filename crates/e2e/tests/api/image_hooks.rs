//! Parser and hook images: their order, their counts, and the status writes that they cost.

use std::collections::BTreeSet;

use anyhow::Result;
use kube::ResourceExt;
use scanmill_api::{HookState, ScanState};
use scanmill_e2e::objects::{findings_file, hook_image, labelled, nmap_type, parser_image, plain_scan, scan};
use scanmill_e2e::{Lab, is_status_write, nmap_report};
use serde_json::json;

#[tokio::test]
async fn hooks_run_by_falling_priority_with_writers_alone_before_readers_together() -> Result<()> {
    let lab = Lab::start().await?;
    let hooks = [
        ("last", "ReadAndWrite", -1),
        ("a-reader", "ReadOnly", 0),
        ("b-reader", "ReadOnly", 0),
        ("c-writer", "ReadAndWrite", 0),
        ("d-writer", "ReadAndWrite", 0),
        ("first", "ReadOnly", 5),
    ];
    lab.put(hooks.map(|(name, kind, priority)| hook_image(name, kind, json!({"priority": priority}))))
        .await?;
    let unselected = labelled(hook_image("unselected", "ReadOnly", json!({})), json!({"skip": "yes"}));
    let selector =
        json!({"hookSelector": {"matchExpressions": [{"key": "skip", "operator": "DoesNotExist"}]}});
    lab.put([unselected, nmap_type(), scan("order", selector)]).await?;
    lab.deliver("order", nmap_report(&[80])).await?;

    let groups: [&[&str]; 5] =
        [&["first"], &["c-writer"], &["d-writer"], &["a-reader", "b-reader"], &["last"]];
    let mut expected = BTreeSet::new();
    for group in groups {
        let jobs = futures::future::try_join_all(group.iter().map(|hook| lab.job("order", hook))).await?;
        expected.extend(group.iter().map(ToString::to_string));
        let made = lab.jobs_of("order").await?;
        let made = made.iter().filter_map(|job| job.labels().get("securecodebox.io/hook-name").cloned());
        assert_eq!(made.collect::<BTreeSet<_>>(), expected);
        for job in jobs {
            job.succeed().await?;
        }
    }
    let status = lab.reaches("order", ScanState::Done).await?;
    assert_eq!(status.hooks().map(|hook| hook.hook_name.as_str()).collect::<Vec<_>>(), groups.concat());
    assert!(status.hooks().all(|hook| hook.state == HookState::Completed && hook.job_name.is_some()));
    Ok(())
}

#[tokio::test]
async fn a_failed_hook_fails_the_scan_and_cancels_the_later_ones() -> Result<()> {
    let lab = Lab::start().await?;
    let hooks = [hook_image("early", "ReadAndWrite", json!({})), hook_image("late", "ReadOnly", json!({}))];
    lab.put(hooks.into_iter().chain([nmap_type(), plain_scan("broken")])).await?;
    lab.deliver("broken", nmap_report(&[80])).await?;
    lab.job("broken", "early").await?.fail("BackoffLimitExceeded").await?;

    assert!(lab.fails("broken", "HookFailed").await?.starts_with("Hook early: "));
    let status = lab.reaches("broken", ScanState::Errored).await?;
    assert_eq!(
        status.hooks().map(|hook| hook.state).collect::<Vec<_>>(),
        [HookState::Failed, HookState::Cancelled]
    );
    assert_eq!((status.findings.map(|it| it.count), lab.jobs_of("broken").await?.len()), (Some(2), 2));
    Ok(())
}

#[tokio::test]
async fn the_counts_that_a_pod_wrote_stand_though_the_cache_has_not_seen_them() -> Result<()> {
    Lab::on_each_store(async |lab| {
        let hook = hook_image("hook", "ReadAndWrite", json!({}));
        lab.put([nmap_type(), parser_image(json!({})), hook, plain_scan("counts")]).await?;
        lab.deliver("counts", nmap_report(&[])).await?;

        for (role, state, count) in
            [("parser", ScanState::Parsing, 41), ("hook", ScanState::HookProcessing, 42)]
        {
            let job = lab.job("counts", role).await?;
            lab.reaches("counts", state).await?;
            lab.proxy.hold_watches(|request| request.resource() == "scans");
            let about_the_scan = || lab.requests(|request| request.path.contains("/scans/counts"));
            let before = about_the_scan();
            job.upload(findings_file(&["LOW"])).await?;
            lab.patch_status("counts", json!({"findings": {"count": count}})).await?;
            job.succeed().await?;
            scanmill_testkit::eventually("the operator acts on its stale copy", async || {
                anyhow::ensure!(about_the_scan() > before, "it has not");
                Ok(())
            })
            .await?;
            lab.proxy.heal();
            let next = if role == "parser" { ScanState::HookProcessing } else { ScanState::Done };
            assert_eq!(lab.reaches("counts", next).await?.findings.map(|it| it.count), Some(count));
        }
        assert_eq!(lab.reaches("counts", ScanState::Done).await?.findings.unwrap().count, 42);
        Ok(())
    })
    .await
}

#[tokio::test]
async fn each_stage_costs_one_status_write_and_built_ins_cost_none() -> Result<()> {
    Lab::on_each_store(async |lab| {
        lab.put([nmap_type(), plain_scan("built-in")]).await?;
        lab.reaches("built-in", ScanState::Scanning).await?;
        lab.deliver("built-in", nmap_report(&[80])).await?;
        lab.reaches("built-in", ScanState::Done).await?;
        assert_eq!(lab.requests(is_status_write), 2);

        lab.put([parser_image(json!({})), hook_image("hook", "ReadOnly", json!({})), plain_scan("images")])
            .await?;
        lab.deliver("images", nmap_report(&[80])).await?;
        let parser = lab.job("images", "parser").await?;
        parser.upload(findings_file(&["HIGH", "LOW"])).await?;
        parser.succeed().await?;
        lab.job("images", "hook").await?.succeed().await?;
        // This parser reported no counts, so they are the operator's.
        let counts = lab.reaches("images", ScanState::Done).await?.findings.unwrap_or_default();
        assert_eq!((counts.count, counts.severities.high), (2, 1));
        assert_eq!(lab.requests(is_status_write), 2 + 4);
        Ok(())
    })
    .await
}
