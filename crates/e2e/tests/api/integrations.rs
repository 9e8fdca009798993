//! A call-out that needs the scanner's own report gets it, wherever it runs.

use anyhow::Result;
use scanmill_api::ScanState;
use scanmill_e2e::objects::{builtin_hook, cluster_twin, cluster_wide_scan, nmap_type, plain_scan};
use scanmill_e2e::{Lab, nmap_report};
use scanmill_testkit::MockDefectDojo;
use serde_json::Value;

fn hook(dojo: &MockDefectDojo) -> Value {
    let env = [("DEFECTDOJO_URL", &*dojo.url), ("DEFECTDOJO_APIKEY", MockDefectDojo::API_KEY)];
    builtin_hook("dojo", "defectdojo", 0, &env)
}

fn assert_imported(dojo: &MockDefectDojo, report: &str, product: &str) {
    let uploads = dojo.uploads();
    assert_eq!((uploads.len(), &*uploads[0].fields["scan_type"]), (1, "Nmap Scan"));
    assert!(uploads[0].file == report, "the file is not the report");
    assert_eq!(dojo.objects("products")[0]["name"], product);
}

#[tokio::test]
async fn the_operator_gives_defectdojo_the_report_in_a_product_of_the_namespace() -> Result<()> {
    let (lab, dojo) = (Lab::start().await?, MockDefectDojo::start().await?);
    // Too large to be kept in memory, and larger than its findings.
    let (name, report) = (&lab.namespace, nmap_report(&[80]) + &"\n".repeat(3 << 20));
    lab.put([hook(&dojo), nmap_type()].map(|definition| cluster_twin(definition, name))).await?;
    lab.put([cluster_wide_scan("wide", name)]).await?;
    lab.deliver("wide", report.clone()).await?;
    lab.reaches("wide", ScanState::Done).await?;
    assert_imported(&dojo, &report, &format!("{name}/wide"));
    assert_eq!(lab.jobs_of("wide").await?.len(), 1);
    Ok(())
}

#[tokio::test]
async fn a_job_gives_defectdojo_the_report() -> Result<()> {
    let (lab, dojo, report) = (Lab::start().await?, MockDefectDojo::start().await?, nmap_report(&[80]));
    lab.put([hook(&dojo), nmap_type(), plain_scan("tenant")]).await?;
    lab.deliver("tenant", report.clone()).await?;
    let output = lab.run(&lab.job("tenant", "dojo").await?).await?;
    assert!(output.status.success(), "{output:?}");
    assert_imported(&dojo, &report, "tenant");
    Ok(())
}
