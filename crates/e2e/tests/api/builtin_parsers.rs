//! Built-in parsers: in the operator, in a Job, and in place of stock images.

use anyhow::Result;
use scanmill_api::ScanState;
use scanmill_e2e::objects::{hook_image, nmap_type, parser_image, plain_scan, variables};
use scanmill_e2e::{Lab, nmap_report};
use serde_json::json;

fn truncated(report: &str) -> String {
    report[..report.len() - 80].to_owned()
}

#[tokio::test]
async fn an_unreadable_report_is_an_error_with_its_position_and_can_still_be_downloaded() -> Result<()> {
    Lab::on_each_store(async |lab| {
        lab.put([nmap_type()]).await?;
        for (name, report) in
            [("cut", truncated(&nmap_report(&[80]))), ("foreign", "{}".into()), ("empty", String::new())]
        {
            lab.put([plain_scan(name)]).await?;
            lab.deliver(name, report.clone()).await?;
            let description = lab.fails(name, "ReportUnreadable").await?;
            assert!(name != "cut" || description.contains("line 3"), "{description}");
            let status = lab.reaches(name, ScanState::Errored).await?;
            assert_eq!(status.findings, None);
            assert_eq!(
                scanmill_testkit::get(&status.raw_result_download_link.unwrap_or_default()).await?,
                report
            );
        }
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_large_report_is_parsed_by_a_job_which_does_not_retry_an_unreadable_one() -> Result<()> {
    let test = async |lab: &Lab| {
        let report = nmap_report(&(1..=99).collect::<Vec<_>>());
        lab.put([nmap_type(), plain_scan("large"), plain_scan("cut")]).await?;
        lab.deliver("large", report.clone()).await?;
        let parser = lab.job("large", "parser").await?;
        let output = lab.run(&parser).await?;
        assert!(output.status.success(), "{output:?}");
        parser.succeed().await?;
        assert_eq!(lab.findings("large").await?.len(), 100);
        assert_eq!(lab.reaches("large", ScanState::Done).await?.findings.unwrap().count, 100);

        lab.deliver("cut", truncated(&report)).await?;
        let parser = lab.job("cut", "parser").await?;
        let output = lab.run(&parser).await?;
        assert!(String::from_utf8_lossy(&output.stderr).contains("line 3"), "{output:?}");
        let rule = &json!(parser.job)["spec"]["podFailurePolicy"]["rules"][0];
        assert_eq!(
            [&rule["action"], &rule["onExitCodes"]["values"]],
            [&json!("FailJob"), &json!([output.status.code()])]
        );
        Ok(())
    };
    Lab::on_each_store_with(|operator| operator.env("SCANMILL_MAX_REPORT_SIZE", "4Ki"), test).await
}

async fn scan_with_stock_images(lab: &Lab) -> Result<()> {
    let parser = parser_image(json!({"image": "docker.io/securecodebox/parser-nmap:5.8.0"}));
    let env = variables(&[("ATTRIBUTE_NAME", "category"), ("ATTRIBUTE_VALUE", "Ours")]);
    let hook = json!({"image": "docker.io/securecodebox/hook-update-field-hook:5.8.0", "env": env});
    lab.put([nmap_type(), parser, hook_image("hook", "ReadAndWrite", hook), plain_scan("stock")]).await?;
    lab.deliver("stock", nmap_report(&[80])).await
}

#[tokio::test]
async fn stock_images_are_replaced_when_the_flag_says_so() -> Result<()> {
    let lab = Lab::start_with(|operator| operator.args(["--replace-stock-images"])).await?;
    scan_with_stock_images(&lab).await?;
    let findings = lab.findings("stock").await?;
    assert_eq!(findings.iter().map(|finding| &finding["category"]).collect::<Vec<_>>(), ["Ours", "Ours"]);
    assert_eq!(lab.jobs_of("stock").await?.len(), 1);
    Ok(())
}

#[tokio::test]
async fn stock_images_run_as_images_without_the_flag() -> Result<()> {
    let lab = Lab::start().await?;
    scan_with_stock_images(&lab).await?;
    for (role, image) in [("parser", "parser-nmap"), ("hook", "hook-update-field-hook")] {
        let job = lab.job("stock", role).await?;
        assert_eq!(
            job.pod_spec().containers[0].image,
            Some(format!("docker.io/securecodebox/{image}:5.8.0"))
        );
        job.upload("[]").await?;
        job.succeed().await?;
    }
    Ok(())
}
