//! The main path, from `kubectl apply` to findings.

use anyhow::Result;
use scanmill_api::{Scan, ScanState};
use scanmill_e2e::objects::{nmap_type, plain_scan};
use scanmill_e2e::{NMAP_TYPE, Rig, nmap_report, scan};

#[tokio::test]
async fn a_scan_with_a_built_in_parser_takes_one_job() -> Result<()> {
    let rig = Rig::start().await?;
    rig.apply(&[NMAP_TYPE, &scan("first", "")]).await?;
    rig.deliver("first", nmap_report(&[80, 443])).await?;

    rig.cluster.kubectl(&["wait", "scan/first", "--for=condition=Complete", "--timeout=3m"]).await?;
    let findings = rig.findings("first").await?;
    let ports: Vec<_> =
        findings.iter().filter_map(|finding| finding["attributes"]["port"].as_u64()).collect();
    assert_eq!(ports, [80, 443]);
    assert_eq!(rig.jobs_of("first").await?.len(), 1);
    Ok(())
}

#[tokio::test]
async fn the_committed_crds_and_their_reference_are_those_that_the_types_give() -> Result<()> {
    for (file, args) in [("deploy/crds.yaml", &["crds"][..]), ("docs/resources.md", &["crds", "--markdown"])]
    {
        let printed =
            std::process::Command::new(scanmill_testkit::binary("scanmill")?).args(args).output()?;
        let committed = std::fs::read(scanmill_testkit::workspace_path(file))?;
        assert!(printed.stdout == committed, "{file} is out of date: run `cargo xtask crds`");
    }
    Ok(())
}

#[tokio::test]
async fn a_scans_fields_are_tracked_only_if_server_side_apply_needs_that() -> Result<()> {
    let rig = Rig::start().await?;
    rig.put([nmap_type(), plain_scan("applied")]).await?;
    rig.apply(&[&scanmill_e2e::scan("created", "")]).await?;
    for (name, is_tracked) in [("applied", true), ("created", false)] {
        rig.reaches(name, ScanState::Scanning).await?;
        assert_eq!(
            rig.api::<Scan>().get(name).await?.metadata.managed_fields.is_some(),
            is_tracked,
            "{name}"
        );
    }
    rig.apply(&[&scanmill_e2e::scan("created", "priority: 1")]).await.map(drop)
}
