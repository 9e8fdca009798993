//! What the lurker uploads, and how it gets past a store that refuses.

use std::{
    fs::{self, File},
    os::unix::fs::symlink,
    time::Duration,
};

use anyhow::{Context, Result};
use nix::{sys::stat::Mode, unistd::mkfifo};
use scanmill_protocol::SidecarExit;
use scanmill_storage::{Settings, Storage};
use scanmill_testkit::{Minio, Signal, eventually};
use scanmill_transfer::Method;
use serde_json::json;

use crate::{
    pod::{Pod, REPORT},
    stand_in::StandIn,
};

/// Gives the pod an operator that renews its URL.
async fn operator(pod: &mut Pod) -> Result<StandIn> {
    let operator = StandIn::plain().await?;
    pod.env = vec![("SCANMILL_GRANTS_URL", format!("http://{}/grants", operator.address))];
    Ok(operator)
}

/// Replaces the pod's URL with one that has expired, and returns a good one.
async fn expire(pod: &mut Pod) -> Result<String> {
    let sign = async |seconds| pod.storage.sign(Method::PUT, &pod.key, Duration::from_secs(seconds)).await;
    let (short, long) = (sign(1).await?, sign(3600).await?);
    pod.url = short.expose().into();
    tokio::time::sleep(Duration::from_secs(2)).await;
    Ok(long.expose().into())
}

#[tokio::test]
async fn an_empty_result_is_a_result() -> Result<()> {
    let pod = Pod::new().await?;
    File::create(&pod.file)?;
    pod.ends(&pod.terminate().await?, SidecarExit::Uploaded, "uploaded 0 bytes").await?;
    assert_eq!(pod.stored().await?.as_deref(), Some(""));
    Ok(())
}

#[tokio::test]
async fn a_gibibyte_is_uploaded_in_constant_memory() -> Result<()> {
    let pod = Pod::new().await?;
    File::create(&pod.file)?.set_len(1 << 30)?;
    let lurker = pod.start().await?;
    let idle = lurker.figure("VmHWM")?;
    // After a nudge the process stays, so its peak can still be read.
    pod.annotate("true")?;
    pod.says("uploaded 1073741824 bytes").await?;
    let peak = lurker.figure("VmHWM")?;
    println!("resident memory: {idle} KiB idle, {peak} KiB at the peak");
    assert!(peak - idle < 16 << 10);
    assert_eq!(pod.storage.head(&pod.key).await?.context("not stored")?.size, 1 << 30);
    Ok(())
}

#[tokio::test]
async fn only_a_regular_file_inside_the_results_folder_is_uploaded() -> Result<()> {
    let mut pod = Pod::new().await?;
    symlink(pod.path("account/token"), pod.path("results/link"))?;
    symlink("../account", pod.path("results/linked-folder"))?;
    symlink("../account/token", pod.path("downward/link"))?;
    fs::create_dir(pod.path("results/folder"))?;
    mkfifo(&pod.path("results/pipe"), Mode::S_IRWXU)?;
    for (file, words) in [
        ("results/missing", "the scanner did not write"),
        ("results/link", "links out of"),
        ("results/linked-folder/token", "links out of"),
        ("results/../account/token", "links out of"),
        ("downward/link", "links out of"),
        ("results/folder", "not a regular file"),
        ("results/pipe", "not a regular file"),
    ] {
        pod.file = pod.path(file);
        pod.ends(&pod.terminate().await?, SidecarExit::NoResultFile, words).await?;
        assert_eq!(pod.stored().await?, None, "{file}");
    }

    pod.file = pod.path("results/folder/latest");
    symlink("../report.xml", &pod.file)?;
    pod.ends(&pod.terminate().await?, SidecarExit::Uploaded, "uploaded").await?;
    assert_eq!(pod.stored().await?.as_deref(), Some(REPORT));
    Ok(())
}

#[tokio::test]
async fn a_result_that_is_too_large_ends_at_once() -> Result<()> {
    let mut pod = Pod::new().await?;
    let operator = operator(&mut pod).await?;
    File::create(&pod.file)?.set_len(2 << 30)?;
    pod.ends(&pod.terminate().await?, SidecarExit::UploadFailed, "SCANMILL_STORE_MAX_FILE_SIZE").await?;
    assert_eq!(operator.asked().len(), 0);
    Ok(())
}

#[tokio::test]
async fn an_outage_is_waited_out_with_its_cause_left_for_a_kill() -> Result<()> {
    let (mut pod, store) = (Pod::new().await?, StandIn::plain().await?);
    store.answer(507, "<Error><Code>StorageFull</Code></Error>");
    pod.url = store.url();
    let lurker = pod.terminate().await?;
    pod.says("upload failed: the store answered 507 Insufficient Storage: StorageFull").await?;
    store.is_asked_again().await?;
    store.answer(200, "");
    pod.ends(&lurker, SidecarExit::Uploaded, "uploaded").await
}

#[tokio::test]
async fn an_expired_url_is_renewed_once_the_operator_answers() -> Result<()> {
    let mut pod = Pod::new().await?;
    let fresh = expire(&mut pod).await?;
    pod.ends(&pod.terminate().await?, SidecarExit::UploadFailed, "the URL has expired").await?;

    let operator = operator(&mut pod).await?;
    for status in [403, 410] {
        operator.answer(status, "");
        pod.ends(
            &pod.terminate().await?,
            SidecarExit::UploadFailed,
            &format!("no fresh URL: the operator answered {status}"),
        )
        .await?;
    }

    operator.answer(503, "");
    let lurker = pod.terminate().await?;
    operator.is_asked_again().await?;
    operator.answer(200, fresh + "\n");
    pod.ends(&lurker, SidecarExit::Uploaded, "uploaded").await?;
    assert_eq!(operator.asked()[0], "POST /grants Bearer grants-token");
    assert_eq!(pod.stored().await?.as_deref(), Some(REPORT));
    Ok(())
}

#[tokio::test]
async fn a_url_is_asked_for_at_the_start_so_that_the_upload_needs_no_operator() -> Result<()> {
    let mut pod = Pod::new().await?;
    let operator = operator(&mut pod).await?;
    operator.answer(200, std::mem::take(&mut pod.url));
    let lurker = pod.start().await?;
    eventually("it has asked", async || operator.asked().pop().context("it has not")).await?;
    // The answer to a request that came before this was already chosen.
    operator.answer(503, "");
    pod.api.answer(503, "");
    lurker.signal(Signal::SIGTERM)?;
    pod.api.is_asked_again().await?;
    pod.scanner_is(&json!({"terminated": {"exitCode": 0}}));
    pod.ends(&lurker, SidecarExit::Uploaded, "uploaded").await?;
    assert_eq!(operator.asked().len(), 1);
    Ok(())
}

#[tokio::test]
async fn a_large_upload_to_minio_survives_an_expired_url() -> Result<()> {
    let (mut pod, minio) = (Pod::new().await?, Minio::start().await?);
    pod.storage = Storage::new(&Settings {
        s3_endpoint: Some(minio.url()),
        s3_bucket: Some(Minio::BUCKET.into()),
        s3_access_key: Some(Minio::ACCESS_KEY.into()),
        s3_secret_key: Some((&minio.secret_key).into()),
        ..Settings::default()
    })?;
    File::create(&pod.file)?.set_len(32 << 20)?;
    let operator = operator(&mut pod).await?;
    operator.answer(200, expire(&mut pod).await?);
    pod.ends(&pod.terminate().await?, SidecarExit::Uploaded, "uploaded").await?;
    assert_ne!(operator.asked().len(), 0);
    assert_eq!(pod.storage.head(&pod.key).await?.context("not stored")?.size, 32 << 20);
    Ok(())
}

#[tokio::test]
async fn a_store_with_a_private_authority_is_trusted_only_through_ssl_cert_file() -> Result<()> {
    let (mut pod, (store, authority)) = (Pod::new().await?, StandIn::tls().await?);
    pod.url = store.url().replace("http:", "https:");
    fs::write(pod.path("store.crt"), authority)?;

    pod.env = vec![("SSL_CERT_FILE", "account/ca.crt".into())];
    let distrustful = pod.terminate().await?;
    pod.says("upload failed: cannot connect to the store: invalid peer certificate").await?;
    drop(distrustful);

    pod.env = vec![("SSL_CERT_FILE", "store.crt".into())];
    pod.ends(&pod.terminate().await?, SidecarExit::Uploaded, "uploaded").await
}

#[tokio::test]
async fn a_proxy_is_used_for_a_remote_store_only() -> Result<()> {
    let (mut pod, proxy) = (Pod::new().await?, StandIn::plain().await?);
    pod.env = vec![("ALL_PROXY", format!("http://{}", proxy.address))];
    pod.ends(&pod.terminate().await?, SidecarExit::Uploaded, "uploaded").await?;
    assert_eq!(proxy.asked().len(), 0);

    pod.url = "http://store.invalid/file".into();
    pod.ends(&pod.terminate().await?, SidecarExit::Uploaded, "uploaded").await?;
    assert_eq!(proxy.asked(), ["PUT http://store.invalid/file "]);
    Ok(())
}
