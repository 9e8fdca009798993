//! Scanners that fail or must be stopped, runners that are lost, and leaders that change.

use anyhow::{Context, Result, ensure};
use scanmill_api::{ScanCondition, ScanState};
use scanmill_e2e::objects::{merged, scan, script, script_type};
use scanmill_e2e::{Invocation, Lab, PlayedRunners, cli, with_grants};
use scanmill_testkit::{Signal, eventually};
use serde_json::json;

use super::{have_run, held, last_attempt, let_go};

#[tokio::test]
async fn a_scanner_that_fails_has_a_jobs_reason_and_its_output_is_kept() -> Result<()> {
    let lab = Lab::start_with(with_grants).await?;
    let runners = PlayedRunners::new(&lab)?;
    let scans = async {
        let loud = "seq 100000; printf 'no route \\033[2J\\n' >&2; echo half > nmap.xml; exit 3";
        let lost = merged(script("", 80), json!({"env": [{"name": "PATH", "value": "/nowhere"}]}));
        lab.put([
            script_type("nmap", json!({"max": 1}), 0),
            scan("loud", script(loud, 80)),
            scan("idle", script("exit 0", 80)),
            scan("linked", script("ln -s ../token nmap.xml; exit 0", 80)),
            scan("lost", lost),
            scan("fine", script("", 80)),
        ])
        .await?;
        for (name, reason, cause) in [
            ("loud", "NonZeroExit", "exit code 3"),
            ("idle", "NoResultFile", "did not write"),
            ("linked", "NoResultFile", "links out"),
            ("lost", "NonZeroExit", "its command cannot start"),
        ] {
            let description = lab.fails(name, reason).await?;
            assert!(description.contains(cause) && !description.contains("no route"), "{description}");
        }
        lab.findings("fine").await?;
        assert_eq!(runners.started(), 1);

        let explained = cli(&lab.cluster, "explain loud", 0).await?;
        explained.says(&["Attempt 1, on runner runner-nmap-", "Runner Job", "| 100000", "| no route"])?;
        let log = cli(&lab.cluster, "logs loud", 0).await?.stdout;
        assert!(
            log.len() < 33 << 10
                && log.contains("bytes are not shown]")
                && log.contains("\n100000\nno route")
        );
        assert!(!log.contains('\u{1b}') && !explained.stdout.contains('\u{1b}'));
        Ok(())
    };
    runners.during(scans).await
}

#[tokio::test]
async fn a_timeout_and_a_deletion_stop_the_command_and_the_runner_goes_on() -> Result<()> {
    let lab = Lab::start_with(with_grants).await?;
    let runners = PlayedRunners::new(&lab)?;
    let scans = async {
        lab.put([script_type("nmap", json!({"max": 1}), 0), held("deleted", json!({}))]).await?;
        have_run(&runners, &["deleted"]).await?;
        lab.delete_scan("deleted").await?;
        lab.loses_scan("deleted").await?;
        lab.put([held("slow", json!({"timeout": "4s"}))]).await?;
        lab.fails("slow", "TimedOut").await?;
        lab.put([scan("next", script("", 80))]).await?;
        lab.findings("next").await?;
        assert_eq!(runners.started(), 1);
        Ok(())
    };
    runners.during(scans).await
}

#[tokio::test]
async fn a_runner_that_is_killed_evicted_or_cut_off_costs_its_scan_one_attempt() -> Result<()> {
    let lose = async |signal, reason: &str| {
        let lab = Lab::start_with(|operator| with_grants(operator).args(["--start-patience=15s"])).await?;
        let runners = PlayedRunners::new(&lab)?;
        let scans = async {
            lab.put([script_type("nmap", json!({"max": 1}), 1), held("web", json!({}))]).await?;
            have_run(&runners, &["web"]).await?;
            runners.agents().pop().context("there is no agent")?.process.signal(signal)?;
            have_run(&runners, &["web", "web"]).await?;
            let_go(&runners, "web")?;
            assert_eq!((last_attempt(&lab, "web").await?.attempt, runners.started()), (2, 2));
            lab.operator.shows("scanmill_runner_attempts_total", &[("outcome", reason)], 1).await
        };
        runners.during(scans).await.with_context(|| format!("after {signal}"))
    };
    let (killed, evicted) = (lose(Signal::SIGKILL, "NonZeroExit"), lose(Signal::SIGTERM, "NonZeroExit"));
    tokio::try_join!(killed, evicted, lose(Signal::SIGSTOP, "PodDisrupted")).map(drop)
}

#[tokio::test]
async fn commands_outlast_the_operator_run_once_and_can_be_followed_throughout() -> Result<()> {
    let lab = Lab::start_with(with_grants).await?;
    let runners = PlayedRunners::new(&lab)?;
    let scans = async {
        lab.put([script_type("nmap", json!({"max": 2}), 0), held("long", json!({}))]).await?;
        have_run(&runners, &["long"]).await?;
        lab.put([held("short", json!({}))]).await?;
        have_run(&runners, &["long", "short"]).await?;
        let shows_its_start = async || {
            let log = cli(&lab.cluster, "logs long", 0).await?.stdout;
            ensure!(log == "began\n", "it shows {log:?}");
            Ok(())
        };
        eventually("the running Scan has output", shows_its_start).await?;
        let following = Invocation::start(&lab.cluster, "logs long --follow")?;

        lab.operator.kill()?;
        let_go(&runners, "short")?;
        lab.operator.restart().await?;
        assert_eq!(last_attempt(&lab, "short").await?.attempt, 1);
        eventually("the new leader has the output", shows_its_start).await?;
        let_go(&runners, "long")?;
        let status = lab.reaches("long", ScanState::Done).await?;
        assert_eq!(status.condition(ScanCondition::Started).map(|it| &*it.reason), Some("OnRunner"));
        assert_eq!(following.exits(0).await?.stdout, "began\nended\n");
        have_run(&runners, &["long", "short"]).await
    };
    runners.during(scans).await
}
