use anyhow::{Context, Result, ensure};
use scanmill_api::{Scan, ScanSeries, ScanState};
use scanmill_e2e::objects::{builtin_hook, merged, news_hook, nmap_type, object, plain_scan, scan};
use scanmill_e2e::{Lab, Receiver, Rig, Tenant, cli, nmap_report};
use scanmill_testkit::eventually;
use scanmill_testkit::proxy::{Fault, Request};
use serde_json::json;

use super::{comes_to, look, next_second, numbers, ports, run_of_web};

#[tokio::test]
async fn dates_outlive_their_scans_and_only_a_whole_run_fixes_anything() -> Result<()> {
    Lab::on_each_store(async |lab| {
        let user = &lab.cluster;
        lab.put([nmap_type()]).await?;
        look(lab, "first", &[22, 80]).await?;
        let first = ports(user, "findings", 0).await?.remove(0).1["sighting"].clone();
        next_second().await;
        let between = jiff::Timestamp::now();
        look(lab, "second", &[22, 443]).await?;
        assert_eq!(numbers(user, "findings --all-runs", 0).await?, [22, 22, 80, 443]);
        user.kubectl(&["delete", "scans", "--all"]).await?;

        let open = ports(user, "findings", 0).await?;
        let ssh = &open[0].1["sighting"];
        assert_eq!((open.len(), &ssh["first"], &ssh["targets"]), (2, &first["first"], &json!(["web"])));
        assert_ne!(ssh["last"], first["last"]);
        assert_eq!(numbers(user, &format!("findings --new-since {between}"), 0).await?, [443]);
        assert_eq!(numbers(user, "findings --older-than 1d", 0).await?.len(), 0);
        assert_eq!(numbers(user, "findings --fixed-since 1h", 0).await?, [80]);
        let changes: Vec<_> =
            ports(user, "diff", 0).await?.into_iter().map(|(_, it)| it["change"].clone()).collect();
        assert_eq!(changes, ["unchanged", "fixed", "new"]);
        cli(user, "findings", 0).await?.says(&["ID", "AGE", "TARGET", "3 findings"])?;
        assert_eq!(cli(user, "findings --by rule -o json", 0).await?.each("/findings")?, [2, 1]);

        lab.put([run_of_web("failed", json!({}))]).await?;
        lab.job("failed", "scanner").await?.fail("BackoffLimitExceeded").await?;
        lab.reaches("failed", ScanState::Errored).await?;
        assert_eq!(numbers(user, "findings", 4).await?, [22, 443]);
        lab.operator.shows("scanmill_series_in_doubt", &[], 1).await?;
        look(lab, "back", &[22, 80, 443]).await?;
        assert_ne!(
            ports(user, "findings", 0).await?[1].1["sighting"]["first"],
            first["first"],
            "it is new again"
        );

        lab.operator.restart().await?;
        lab.operator
            .shows("scanmill_open_findings", &[("scan_namespace", &lab.namespace), ("scan_type", "nmap")], 4)
            .await?;
        ensure!(lab.operator.metric("scanmill_storage_requests_total", &[]).await.is_err(), "it read a file");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn scans_in_no_series_show_once_for_each_piece_of_work() -> Result<()> {
    let rig = Rig::start().await?;
    rig.put([nmap_type()]).await?;
    for (name, host, open) in [("a", "one", &[22, 80][..]), ("b", "one", &[22]), ("c", "two", &[443])] {
        rig.put([scan(name, json!({"parameters": [host]}))]).await?;
        rig.deliver(name, nmap_report(open)).await?;
        rig.reaches(name, ScanState::Done).await?;
        next_second().await;
    }
    assert_eq!(numbers(&rig.cluster, "findings", 0).await?, [22, 443]);
    assert_eq!(numbers(&rig.cluster, "findings --fixed", 0).await?, [80]);
    assert_eq!(rig.list::<ScanSeries>().await?, []);
    Ok(())
}

/// Waits for the Job of a Scan's notification, and runs it.
async fn tell(tenant: &Tenant, scan: &str) -> Result<()> {
    let job = tenant.job(scan, "tell").await?;
    let ran = tenant.run(&job).await?;
    ensure!(ran.status.success(), "{ran:?}");
    job.succeed().await?;
    tenant.reaches(scan, ScanState::Done).await.map(drop)
}

#[tokio::test]
async fn a_leader_killed_while_it_records_loses_no_date_and_tells_nothing_twice() -> Result<()> {
    let (lab, slack) = (Lab::start().await?, Receiver::start().await?);
    lab.put([nmap_type(), news_hook("tell", &[json!({"endPoint": slack.url})])]).await?;
    let of_the_series: fn(&Request) -> bool =
        |request| request.is_write() && request.resource() == "scanseries";
    // The record is stored by the time of each of these writes, and the Scan's status does not say so.
    let kills = [
        ("one", &[22][..], of_the_series),
        ("two", &[22, 80], of_the_series),
        ("three", &[22, 80, 443], scanmill_e2e::is_status_write),
    ];
    let mut dates = Vec::new();
    for (name, open, fatal) in kills {
        lab.put([run_of_web(name, json!({}))]).await?;
        lab.reaches(name, ScanState::Scanning).await?;
        let suffered = lab.requests(|request| request.fault.is_some());
        lab.spoil(fatal, Fault::Refuse(500));
        lab.deliver(name, nmap_report(open)).await?;
        lab.suffers(suffered + 1).await?;
        lab.operator.kill()?;
        let killed = jiff::Timestamp::now();
        next_second().await;
        lab.proxy.heal();
        lab.operator.restart().await?;
        tell(&lab, name).await?;
        let firsts = ports(&lab.cluster, "findings", 0)
            .await?
            .into_iter()
            .map(|(_, it)| it["sighting"]["first"].clone());
        let firsts: Vec<jiff::Timestamp> = serde_json::from_value(firsts.collect())?;
        assert!(
            firsts.starts_with(&dates) && firsts.iter().all(|first| *first <= killed),
            "{dates:?} {firsts:?}"
        );
        dates = firsts;
    }
    lab.put([run_of_web("same", json!({}))]).await?;
    lab.deliver("same", nmap_report(&[22, 80, 443])).await?;
    tell(&lab, "same").await?;

    let messages = slack.messages().await;
    let titles: Vec<_> = messages.iter().filter_map(|message| message.lines().next()).collect();
    assert_eq!(
        titles,
        ["Scan one has 2 new findings", "Scan two has 1 new finding", "Scan three has 1 new finding"]
    );
    assert!(messages[2].ends_with(":443, on web"), "{messages:?}");
    Ok(())
}

#[tokio::test]
async fn what_a_failed_run_could_not_tell_is_new_in_the_next() -> Result<()> {
    let (rig, slack) = (Rig::start().await?, Receiver::start().await?);
    rig.put([nmap_type(), news_hook("tell", &[json!({"endPoint": slack.url})])]).await?;
    for (name, open, is_cancelled) in [
        ("told", &[22][..], false),
        ("lost", &[22, 80], true),
        ("next", &[22, 80], false),
        ("last", &[22, 80], false),
    ] {
        rig.put([run_of_web(name, json!({}))]).await?;
        rig.deliver(name, nmap_report(open)).await?;
        if is_cancelled {
            rig.job(name, "tell").await?;
            cli(&rig.cluster, &format!("cancel {name}"), 0).await?;
        } else {
            tell(&rig, name).await?;
        }
        next_second().await;
    }
    let messages = slack.messages().await;
    assert!(
        messages.len() == 2 && messages[1].starts_with("Scan next has 1 new") && messages[1].contains(":80"),
        "{messages:?}"
    );
    Ok(())
}

/// Ends the follow-up that is waiting for its scanner, with this port open.
async fn follow_up(tenant: &Tenant, port: u16) -> Result<()> {
    let waiting = async || {
        let is_waiting = |it: &Scan| it.metadata.owner_references.is_some() && !it.state().is_finished();
        tenant.list::<Scan>().await?.into_iter().find(is_waiting).context("there is none")
    };
    let child = eventually("a follow-up waits", waiting).await?;
    tenant.deliver(child.name(), nmap_report(&[port])).await?;
    tenant.reaches(child.name(), ScanState::Done).await.map(drop)
}

#[tokio::test]
async fn a_follow_up_has_a_branch_whose_findings_are_fixed_when_its_port_closes() -> Result<()> {
    let rig = Rig::start().await?;
    let rule = json!({"matches": {"anyOf": [{"attributes": {"port": 443}}]}, "scanSpec": {"scanType": "nmap", "parameters": ["tls"]}});
    rig.put([
        nmap_type(),
        builtin_hook("cascade", "cascading-scans", 0, &[]),
        object("CascadingRule", "tls", rule),
    ])
    .await?;
    for name in ["first", "second"] {
        rig.put([run_of_web(name, json!({"cascades": {}}))]).await?;
        rig.deliver(name, nmap_report(&[22, 443])).await?;
        follow_up(&rig, 8443).await?;
        rig.reaches(name, ScanState::Done).await?;
        assert_eq!(numbers(&rig.cluster, "findings", 0).await?, [22, 443, 8443]);
    }
    // That the follow-up does not run is no reason to call anything of it fixed.
    look(&rig, "alone", &[443]).await?;
    next_second().await;
    assert_eq!(numbers(&rig.cluster, "findings", 0).await?, [443, 8443]);
    rig.put([run_of_web("closed", json!({"cascades": {}}))]).await?;
    rig.deliver("closed", nmap_report(&[22])).await?;
    comes_to(&rig.cluster, &[22]).await?;
    assert_eq!(numbers(&rig.cluster, "findings --fixed", 0).await?, [22, 443, 8443]);
    Ok(())
}

#[tokio::test]
async fn a_series_retires_with_its_schedule_and_goes_with_its_file_after_the_retention() -> Result<()> {
    let rig = Rig::start_with(|operator| operator.args(["--series-retention=4s"])).await?;
    let daily = json!({"interval": "24h", "successfulJobsHistoryLimit": 0});
    rig.put([
        nmap_type(),
        object("ScheduledScan", "daily", merged(daily, json!({"scanSpec": plain_scan("")["spec"]}))),
    ])
    .await?;
    let run =
        eventually("it has a run", async || rig.list::<Scan>().await?.pop().context("it has none")).await?;
    rig.deliver(run.name(), nmap_report(&[80])).await?;
    rig.loses_scan(run.name()).await?;
    tokio::time::sleep(std::time::Duration::from_secs(5)).await;
    assert_eq!(numbers(&rig.cluster, "findings", 0).await?, [80]);

    rig.cluster.kubectl(&["delete", "scheduledscan/daily"]).await?;
    eventually("the series and its file are gone", async || {
        let left = (rig.list::<ScanSeries>().await?.len(), rig.store.dir().join("files").read_dir()?.count());
        ensure!(left == (0, 0), "{left:?} are left");
        Ok(())
    })
    .await
}
