//! What Scans on one runner share, and what they do not.

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::batch::v1::Job;
use kube::ResourceExt;
use scanmill_api::{Scan, ScanState};
use scanmill_e2e::objects::{builtin_hook, merged, scan, script, script_type, variables};
use scanmill_e2e::{Lab, PlayedRunners, cli, nmap_report, with_grants};
use scanmill_testkit::proxy::Request;
use scanmill_testkit::{eventually, http_client};
use serde_json::json;

use super::{have_run, held, last_attempt, let_go};

#[tokio::test]
async fn many_scans_take_few_runners_and_three_writes_each_and_the_runners_end_when_idle() -> Result<()> {
    Lab::on_each_store_with(with_grants, async |lab| {
        let hook =
            builtin_hook("team", "update-field", 0, &[("ATTRIBUTE_NAME", "team"), ("ATTRIBUTE_VALUE", "a")]);
        lab.put([script_type("nmap", json!({"max": 2, "idleTimeout": "2s"}), 0), hook]).await?;
        let runners = PlayedRunners::new(lab)?;
        let scans = async {
            lab.put((1..=12).map(|port| scan(&format!("port-{port}"), script("", port)))).await?;
            for port in 1..=12 {
                let findings = lab.findings(&format!("port-{port}")).await?;
                assert!(findings.iter().any(|it| it["attributes"]["port"] == port && it["team"] == "a"));
            }
            lab.operator.shows("scanmill_runner_attempts_total", &[], 12).await?;
            lab.operator.shows("scanmill_runners", &[], 0).await?;
            eventually("the runners are gone", async || {
                ensure!(lab.list::<Job>().await?.is_empty() && runners.agents().is_empty(), "one is left");

                Ok(())
            })
            .await?;

            // On a warm runner, so that no Scan has had to wait or to move.
            lab.put([script_type("nmap", json!({"max": 1}), 0), scan("first", script("", 1))]).await?;
            lab.findings("first").await?;
            let before = lab.requests(Request::is_write);
            lab.put([scan("second", script("", 1))]).await?;
            lab.findings("second").await?;
            assert_eq!(lab.requests(Request::is_write) - before, 3);
            Ok(())
        };
        runners.during(scans).await
    })
    .await
}

#[tokio::test]
async fn a_scan_meets_no_file_variable_or_process_of_the_one_before_but_finds_its_cache() -> Result<()> {
    let lab = Lab::start_with(with_grants).await?;
    let litter =
        "mkdir -p deep/er; touch .hidden deep/er/file ../cache; setsid sleep 300 & echo $! > ../daemon";
    let env = variables(&[("REPORT", &nmap_report(&[80])), ("PASSWORD", "secret")]);
    let look = r#"echo "files: $(ls -A)"; echo "variable: $PASSWORD"; ls ../cache; kill -0 $(cat ../daemon) 2>&- || echo gone"#;
    let runners = PlayedRunners::new(&lab)?;
    let scans = async {
        let first = scan("first", merged(script(litter, 80), json!({"env": env})));
        lab.put([script_type("nmap", json!({"max": 1}), 0), first]).await?;
        let runner = last_attempt(&lab, "first").await?.job_name;
        lab.put([scan("second", script(look, 80))]).await?;
        assert_eq!(last_attempt(&lab, "second").await?.job_name, runner);
        assert_eq!(cli(&lab.cluster, "logs second", 0).await?.stdout, "files:\nvariable:\n../cache\ngone\n");
        cli(&lab.cluster, "logs first", 0).await?.says(&["has printed nothing"])?;
        Ok(())
    };
    runners.during(scans).await
}

#[tokio::test]
async fn a_runner_gets_a_url_only_for_the_scan_that_it_holds() -> Result<()> {
    let lab = Lab::start_with(with_grants).await?;
    let runners = PlayedRunners::new(&lab)?;
    let scans = async {
        lab.put([script_type("nmap", json!({"max": 2}), 0), held("mine", json!({}))]).await?;
        have_run(&runners, &["mine"]).await?;
        let agent = runners.agents().pop().context("there is no agent")?;
        lab.put([held("other", json!({}))]).await?;
        have_run(&runners, &["mine", "other"]).await?;

        let words = agent.job.pod_spec().containers.remove(0).command.unwrap_or_default();
        let url =
            words.iter().find_map(|word| word.strip_prefix("--grants-url=")).context("it has no URL")?;
        let ask = async |scan: &str, attempt| {
            let uid = lab.api::<Scan>().get(scan).await?.uid().unwrap_or_default();
            let request = http_client()?.post(format!("{url}?scan={scan}&uid={uid}&attempt={attempt}"));
            anyhow::Ok(request.bearer_auth(&agent.token).send().await?.status().is_success())
        };
        assert_eq!(
            [ask("mine", 1).await?, ask("mine", 2).await?, ask("other", 1).await?],
            [true, false, false]
        );
        let_go(&runners, "mine")?;
        lab.reaches("mine", ScanState::Done).await?;
        assert!(!ask("mine", 1).await?);
        assert!(
            !json!(lab.list::<Job>().await?).to_string().contains("began"),
            "a Job holds a Scan's parameters"
        );
        Ok(())
    };
    runners.during(scans).await
}

#[tokio::test]
async fn scans_wait_by_priority_and_say_so_and_a_changed_scan_type_drains_its_runners() -> Result<()> {
    let lab = Lab::start_with(with_grants).await?;
    let runners = PlayedRunners::new(&lab)?;
    let scans = async {
        lab.put([script_type("nmap", json!({"max": 1}), 0), held("first", json!({}))]).await?;
        have_run(&runners, &["first"]).await?;
        let own_pod = held("own", json!({"volumes": [{"name": "code", "emptyDir": {}}]}));
        lab.put([held("low", json!({})), held("high", json!({"priority": 1})), own_pod]).await?;
        for name in ["low", "high"] {
            lab.reaches(name, ScanState::Init).await?;
        }
        cli(&lab.cluster, "explain low", 0).await?.says(&["waiting for a runner", "runners.max"])?;
        lab.job("own", "scanner").await?;
        cli(&lab.cluster, "explain own", 0)
            .await?
            .says(&["It has a Job of its own, since the Scan has volumes"])?;

        lab.put([script_type("nmap", json!({"max": 1}), 1)]).await?;
        ["high", "low", "first"].into_iter().try_for_each(|scan| let_go(&runners, scan))?;
        have_run(&runners, &["first", "high", "low"]).await?;
        assert_ne!(last_attempt(&lab, "first").await?.job_name, last_attempt(&lab, "low").await?.job_name);
        assert_eq!(runners.started(), 2);
        Ok(())
    };
    runners.during(scans).await
}
