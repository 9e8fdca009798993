//! When the lurker uploads, and when it must not.

use std::{fs, time::Duration};

use anyhow::{Context, Result};
use scanmill_protocol::SidecarExit;
use scanmill_testkit::Signal;
use serde_json::json;
use tokio::time::sleep;

use crate::pod::{Pod, REPORT};

/// Long enough for something that must not happen to have its chance.
const A_WHILE: Duration = Duration::from_millis(300);

#[tokio::test]
async fn it_sleeps_on_one_thread_until_sigterm_then_asks_once_and_uploads() -> Result<()> {
    let pod = Pod::new().await?;
    let lurker = pod.start().await?;
    pod.annotate("")?;
    sleep(A_WHILE).await;
    assert_eq!((pod.api.asked().len(), pod.stored().await?, lurker.figure("Threads")?), (0, None, 1));

    lurker.signal(Signal::SIGTERM)?;
    pod.ends(&lurker, SidecarExit::Uploaded, "uploaded 10 bytes").await?;
    assert_eq!(
        pod.api.asked(),
        [format!("GET /api/v1/namespaces/team/pods/{} Bearer account-token", pod.name)]
    );
    assert_eq!(pod.stored().await?.as_deref(), Some(REPORT));
    Ok(())
}

#[tokio::test]
async fn the_probe_waits_for_its_own_lurker_and_not_a_neighbours() -> Result<()> {
    let (pod, neighbour) = (Pod::new().await?, Pod::new().await?);
    let _other = neighbour.start().await?;
    let probe = pod.probe()?;
    sleep(A_WHILE).await;
    assert_eq!(probe.exit_status()?, None);
    let _own = pod.spawn()?;
    assert!(probe.ended().await?.success());
    Ok(())
}

#[tokio::test]
async fn it_waits_out_an_api_outage_and_a_lagging_status() -> Result<()> {
    let pod = Pod::new().await?;
    pod.api.answer(503, "");
    let lurker = pod.terminate().await?;
    pod.says("the API server answered 503").await?;
    pod.scanner_is(&json!({"running": {}}));
    pod.api.is_asked_again().await?;
    assert_eq!(pod.stored().await?, None);
    pod.scanner_is(&json!({"terminated": {"exitCode": 0}}));
    pod.ends(&lurker, SidecarExit::Uploaded, "uploaded").await
}

#[tokio::test]
async fn the_partial_file_of_a_failed_scanner_is_not_uploaded() -> Result<()> {
    let pod = Pod::new().await?;
    pod.scanner_is(&json!({"terminated": {"exitCode": 137}}));
    pod.ends(&pod.terminate().await?, SidecarExit::ScannerFailed, "the scanner exited with code 137").await?;
    assert_eq!(pod.stored().await?, None);
    Ok(())
}

#[tokio::test]
async fn nothing_is_uploaded_when_the_pod_cannot_be_read() -> Result<()> {
    let pod = Pod::new().await?;
    for (status, exit, words) in [
        (404, SidecarExit::ScannerFailed, "deleted"),
        (401, SidecarExit::ScannerUnknown, "401"),
        (403, SidecarExit::ScannerUnknown, "the right to get pods"),
    ] {
        pod.api.answer(status, "{}");
        pod.ends(&pod.terminate().await?, exit, words).await?;
    }
    fs::remove_file(pod.path("account/token"))?;
    pod.ends(&pod.terminate().await?, SidecarExit::ScannerUnknown, "account/token: No such file").await?;
    assert_eq!(pod.stored().await?, None);
    Ok(())
}

#[tokio::test]
async fn the_token_is_not_sent_to_a_server_with_another_certificate() -> Result<()> {
    let (pod, other) = (Pod::new().await?, Pod::new().await?);
    fs::copy(other.path("account/ca.crt"), pod.path("account/ca.crt"))?;
    let _lurker = pod.terminate().await?;
    pod.says("certificate").await?;
    assert_eq!(pod.api.asked().len(), 0);
    Ok(())
}

#[tokio::test]
async fn a_nudge_uploads_once_without_asking_and_the_lurker_stays() -> Result<()> {
    for before_start in [true, false] {
        let pod = Pod::new().await?;
        pod.annotate(if before_start { "true" } else { "" })?;
        let lurker = pod.start().await?;
        pod.annotate("true")?;
        pod.says("uploaded").await?;
        fs::write(&pod.file, "changed")?;
        pod.annotate("again")?;
        sleep(A_WHILE).await;

        lurker.signal(Signal::SIGTERM)?;
        pod.ends(&lurker, SidecarExit::Uploaded, "uploaded 10 bytes").await?;
        assert_eq!((pod.api.asked().len(), pod.stored().await?.as_deref()), (0, Some(REPORT)));
    }
    Ok(())
}

#[tokio::test]
async fn a_nudge_arrives_even_where_the_folder_cannot_be_watched() -> Result<()> {
    let pod = Pod::new().await?;
    pod.annotate("true")?;
    fs::rename(pod.path("downward"), pod.path("away"))?;
    let lurker = pod.start().await?;
    lurker
        .wait_until("gives up watching", async || lurker.log().find("cannot watch").context("it has not"))
        .await?;
    fs::rename(pod.path("away"), pod.path("downward"))?;
    pod.says("uploaded").await
}

#[tokio::test]
async fn a_bad_setting_is_refused_before_the_scanner_starts() -> Result<()> {
    let mut pod = Pod::new().await?;
    pod.env = vec![("POD_NAME", String::new())];
    pod.ends(&pod.spawn()?, SidecarExit::Usage, "POD_NAME is not set").await?;
    (pod.env, pod.url) = (Vec::new(), String::new());
    pod.ends(&pod.spawn()?, SidecarExit::Usage, "neither --url nor SCANMILL_GRANTS_URL").await?;
    pod.url = "store/file?signature=hush".into();
    pod.ends(&pod.spawn()?, SidecarExit::Usage, "--url").await
}
