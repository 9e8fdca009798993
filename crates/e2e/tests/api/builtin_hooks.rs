//! Built-in hooks that change findings keep their place in the order, and make each change once.

use anyhow::{Result, ensure};
use scanmill_api::{HookState, ScanState};
use scanmill_e2e::objects::{builtin_hook, findings_file, hook_image, merged, nmap_type, plain_scan};
use scanmill_e2e::{Lab, PlayedJob, is_status_write, nmap_report};
use scanmill_testkit::eventually;
use scanmill_testkit::proxy::Fault;
use serde_json::{Value, json};

/// Raises LOW to MEDIUM and MEDIUM to HIGH, so a second run shows.
fn raise_severity() -> Value {
    let rule = |from, to| json!({"matches": {"anyOf": [{"severity": from}]}, "override": {"severity": to}});
    let rules = json!([rule("MEDIUM", "HIGH"), rule("LOW", "MEDIUM")]).to_string();
    builtin_hook("raise", "finding-post-processing", 0, &[("RULES", &rules)])
}

/// Runs an image hook that leaves one LOW finding, short of its Job's end.
async fn image_hook_leaves_a_low_finding(lab: &Lab, name: &str) -> Result<PlayedJob> {
    lab.put([nmap_type(), hook_image("image", "ReadAndWrite", json!({"priority": 1})), plain_scan(name)])
        .await?;
    lab.deliver(name, nmap_report(&[80])).await?;
    let image = lab.job(name, "image").await?;
    eventually("the hook's Job is in status", async || {
        let status = lab.reaches(name, ScanState::HookProcessing).await?;
        ensure!(status.hooks().any(|hook| hook.job_name.is_some()), "it is not");
        Ok(())
    })
    .await?;
    image.upload(findings_file(&["LOW"])).await?;
    Ok(image)
}

async fn assert_raised_once(lab: &Lab, name: &str) -> Result<()> {
    assert_eq!(lab.findings(name).await?[0]["severity"], "MEDIUM", "{name}");
    let counts = json!(lab.reaches(name, ScanState::Done).await?.findings);
    let severities = json!({"medium": 1});
    assert_eq!(counts, json!({"count": 1, "severities": severities, "categories": {"Played": 1}}), "{name}");
    Ok(())
}

#[tokio::test]
async fn built_ins_keep_their_place_among_image_hooks() -> Result<()> {
    Lab::on_each_store(async |lab| {
        let set = |name, priority| {
            builtin_hook(
                name,
                "update-field",
                priority,
                &[("ATTRIBUTE_NAME", "category"), ("ATTRIBUTE_VALUE", name)],
            )
        };
        let writer = hook_image("writer", "ReadAndWrite", json!({"priority": 2}));
        let reader = hook_image("reader", "ReadOnly", json!({"priority": 1}));
        lab.put([set("before", 3), writer, set("between", 1), reader, set("after", 0)]).await?;
        lab.put([nmap_type(), plain_scan("mixed")]).await?;
        lab.deliver("mixed", nmap_report(&[80])).await?;

        let writer = lab.job("mixed", "writer").await?;
        assert_eq!(writer.findings().await?[0]["category"], "before");
        writer.upload(findings_file(&["LOW"])).await?;
        writer.succeed().await?;
        let reader = lab.job("mixed", "reader").await?;
        assert_eq!(reader.findings().await?[0]["category"], "between");
        reader.succeed().await?;

        let findings = lab.findings("mixed").await?;
        assert_eq!([&findings[0]["name"], &findings[0]["category"]], ["Played", "after"]);
        assert_eq!((findings.len(), lab.jobs_of("mixed").await?.len()), (1, 3));
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_change_is_made_once_whichever_status_write_is_refused_or_unanswered() -> Result<()> {
    Lab::on_each_store(async |lab| {
        lab.put([raise_severity()]).await?;
        let cases =
            [Fault::Refuse(500), Fault::DropReply].into_iter().flat_map(|fault| [(fault, 1), (fault, 2)]);
        for (case, (fault, spoiled)) in cases.enumerate() {
            let name = format!("case-{case}");
            let image = image_hook_leaves_a_low_finding(lab, &name).await?;
            let mut writes = 0;
            lab.proxy.inject(move |request| {
                writes += i32::from(is_status_write(request));
                (is_status_write(request) && writes == spoiled).then_some(fault)
            });
            image.succeed().await?;
            assert_raised_once(lab, &name).await?;
            lab.suffers(case + 1).await?;
        }
        Ok(())
    })
    .await
}

#[tokio::test]
async fn the_counts_are_right_when_the_cache_has_missed_those_of_the_hook_before() -> Result<()> {
    let lab = Lab::start().await?;
    lab.put([raise_severity()]).await?;
    let image = image_hook_leaves_a_low_finding(&lab, "stale").await?;
    lab.proxy.hold_watches(|request| request.resource() == "scans");
    let counts =
        json!({"count": 1, "severities": {"informational": 0, "low": 1}, "categories": {"Theirs": 1}});
    lab.patch_status("stale", json!({"findings": counts})).await?;
    let asks =
        || lab.requests(|request| request.resource().starts_with("scans") && request.path.contains("/stale"));
    let before = asks();
    image.succeed().await?;
    eventually("the operator has gone on from its stale copy", async || {
        ensure!(asks() > before, "it has not");
        Ok(())
    })
    .await?;
    lab.proxy.heal();
    assert_raised_once(&lab, "stale").await
}

#[tokio::test]
async fn a_tenants_hook_that_reads_a_secret_is_a_job_whose_second_attempt_changes_nothing() -> Result<()> {
    Lab::on_each_store(async |lab| {
        let mut hook = raise_severity();
        let secret =
            json!({"name": "UNUSED", "valueFrom": {"secretKeyRef": {"name": "theirs", "key": "key"}}});
        hook["spec"]["env"] = json!([hook["spec"]["env"][0], secret]);
        lab.put([hook]).await?;
        image_hook_leaves_a_low_finding(lab, "twice").await?.succeed().await?;
        let job = lab.job("twice", "raise").await?;
        for _attempt in 0..2 {
            let output = lab.run(&job).await?;
            assert!(output.status.success(), "{output:?}");
        }
        job.succeed().await?;
        assert_raised_once(lab, "twice").await?;
        assert_eq!(lab.requests(|request| request.resource() == "secrets"), 0);
        Ok(())
    })
    .await
}

#[tokio::test]
async fn bad_settings_fail_the_hook_by_name_and_the_findings_are_kept() -> Result<()> {
    let lab = Lab::start().await?;
    let env = json!([{"name": "RULES", "value": "[{"}]);
    lab.put([merged(raise_severity(), json!({"spec": {"env": env}})), nmap_type(), plain_scan("bad")])
        .await?;
    lab.deliver("bad", nmap_report(&[80])).await?;
    let description = lab.fails("bad", "HookFailed").await?;
    assert!(description.starts_with("Hook raise: ") && description.contains("RULES"), "{description}");
    let status = lab.reaches("bad", ScanState::Errored).await?;
    assert!(status.hooks().all(|hook| hook.state == HookState::Failed));
    assert!(
        scanmill_testkit::get(&status.finding_download_link.unwrap_or_default()).await?.contains("Open Port")
    );
    Ok(())
}
