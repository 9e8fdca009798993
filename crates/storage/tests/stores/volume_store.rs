//! What is particular to the volume store.

use std::{collections::HashSet, fs, time::Duration};

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use scanmill_storage::Key;
use scanmill_testkit::{eventually, get, http_client};
use scanmill_transfer::Method;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::backends::{HOUR, MAX_FILE_SIZE, VolumeStore, failure, new_key, read};

/// Starts a PUT by hand, under a host name that the signer never saw.
async fn begin_put(store: &VolumeStore, key: &Key, headers: &str, body: &str) -> Result<TcpStream> {
    let url = store.storage.sign(Method::PUT, key, HOUR).await?;
    let target = &url.expose()[url.expose().find("/files/").context("no path")?..];
    let mut socket = TcpStream::connect(store.address).await?;
    let request = format!("PUT {target} HTTP/1.1\r\nHost: port-forward\r\n{headers}\r\n\r\n{body}");
    socket.write_all(request.as_bytes()).await?;
    Ok(socket)
}

async fn status(socket: &mut TcpStream) -> Result<u16> {
    let mut start = [0; 12];
    socket.read_exact(&mut start).await?;
    Ok(str::from_utf8(&start[9..])?.parse()?)
}

async fn holds(store: &VolumeStore, folder: &str, entries: usize) -> Result<()> {
    eventually(&format!("{folder} has {entries} entries"), async || {
        ensure!(fs::read_dir(store.path(folder))?.count() == entries);
        Ok(())
    })
    .await
}

#[tokio::test]
async fn uploads_are_taken_with_any_framing_and_content_type() -> Result<()> {
    let store = VolumeStore::start().await?;
    for (headers, body, expected) in [
        ("Content-Length: 2\r\nContent-Type:", "[]", "[]"),
        ("Content-Length: 3\r\nContent-Type: application/x-www-form-urlencoded", "a+b", "a+b"),
        ("Transfer-Encoding: chunked", "1\r\n[\r\n1\r\n]\r\n0\r\n\r\n", "[]"),
        ("Accept: */*", "", ""),
    ] {
        let key = new_key("findings.json");
        assert_eq!(status(&mut begin_put(&store, &key, headers, body).await?).await?, 200);
        assert_eq!(read(&store.storage, &key).await?, expected.as_bytes());
    }
    Ok(())
}

#[tokio::test]
async fn a_download_cannot_be_rendered_and_its_expiry_cannot_be_edited() -> Result<()> {
    let (store, key) = (VolumeStore::start().await?, new_key("report.html"));
    store.storage.put(&key, "<script>").await?;
    let url = store.storage.sign(Method::GET, &key, HOUR).await?;
    let response = http_client()?.get(url.expose()).send().await?;
    let headers = ["content-type", "content-disposition", "x-content-type-options"]
        .map(|name| &response.headers()[name]);
    assert_eq!(headers, ["application/octet-stream", "attachment", "nosniff"]);

    let (unsigned, _) = url.expose().split_once('?').context("no query")?;
    for url in [unsigned, &url.expose().replace("expires=", "expires=9")] {
        assert_eq!(http_client()?.get(url).send().await?.status(), 403);
    }
    assert_eq!(http_client()?.get(format!("{unsigned}%2F..%2F..")).send().await?.status(), 400);
    Ok(())
}

#[tokio::test]
async fn a_file_over_the_limit_is_refused_before_it_is_sent() -> Result<()> {
    let (store, key) = (VolumeStore::start().await?, new_key("raw"));
    store.storage.put(&key, vec![1; MAX_FILE_SIZE]).await?;

    let over = MAX_FILE_SIZE + 1;
    for expect in ["", "\r\nExpect: 100-continue"] {
        let mut socket = begin_put(&store, &key, &format!("Content-Length: {over}{expect}"), "").await?;
        assert_eq!(status(&mut socket).await?, 413);
    }
    let chunk = format!("{over:x}\r\n{}\r\n", "x".repeat(over));
    assert_eq!(status(&mut begin_put(&store, &key, "Transfer-Encoding: chunked", &chunk).await?).await?, 413);
    let error = failure(store.storage.put(&key, vec![2; 4 * over]).await);
    assert!(!error.is_passing() && !error.needs_fresh_url(), "{error}");

    assert!(read(&store.storage, &key).await? == vec![1; MAX_FILE_SIZE]);
    holds(&store, "incoming", 0).await
}

#[tokio::test]
async fn an_upload_that_breaks_off_or_stalls_leaves_the_old_file_and_no_litter() -> Result<()> {
    let (store, key) = (VolumeStore::start().await?, new_key("raw"));
    store.storage.put(&key, "old").await?;

    let broken = begin_put(&store, &key, "Content-Length: 10", "new").await?;
    holds(&store, "incoming", 1).await?;
    drop(broken);
    holds(&store, "incoming", 0).await?;

    let mut stalled = begin_put(&store, &key, "Content-Length: 10", "new").await?;
    holds(&store, "incoming", 1).await?;
    tokio::time::pause();
    tokio::time::sleep(Duration::from_mins(2)).await;
    tokio::time::resume();
    assert_eq!(status(&mut stalled).await?, 408);
    holds(&store, "incoming", 0).await?;
    assert_eq!(read(&store.storage, &key).await?, b"old");
    Ok(())
}

#[tokio::test]
async fn every_write_gets_a_new_version() -> Result<()> {
    let (store, key) = (VolumeStore::start().await?, new_key("raw"));
    let mut versions = HashSet::new();
    for _ in 0..20 {
        assert!(versions.insert(store.storage.put(&key, "same").await?));
    }
    Ok(())
}

#[tokio::test]
async fn writes_and_deletes_that_share_folders_lose_nothing_and_leave_none_behind() -> Result<()> {
    let store = VolumeStore::start().await?;
    let churn = async |number: usize| {
        let key = format!("team/scan/{number}").parse()?;
        for _ in 0..10 {
            store.storage.put(&key, number.to_string()).await?;
            ensure!(read(&store.storage, &key).await? == number.to_string().as_bytes());
            store.storage.delete(&key).await?;
        }
        Ok(())
    };
    try_join_all((0..4).map(churn)).await?;
    holds(&store, "files", 0).await
}

#[tokio::test]
async fn a_key_cannot_replace_a_folder_or_lie_inside_a_file() -> Result<()> {
    let store = VolumeStore::start().await?;
    store.storage.put(&"a/b".parse()?, "kept").await?;
    for key in ["a".parse()?, "a/b/c".parse()?] {
        assert!(failure(store.storage.put(&key, "").await).to_string().contains("KeyConflict"));
        assert_eq!(store.storage.head(&key).await?, None);
        store.storage.delete(&key).await?;
    }
    assert_eq!(read(&store.storage, &"a/b".parse()?).await?, b"kept");
    Ok(())
}

#[tokio::test]
async fn a_start_clears_what_a_crash_left_and_keeps_the_files() -> Result<()> {
    let dir = tempfile::tempdir()?;
    ["incoming", "files/empty/inner", "files/scan"]
        .iter()
        .try_for_each(|name| fs::create_dir_all(dir.path().join(name)))?;
    fs::write(dir.path().join("incoming/scanmill-draft-1"), "ha")?;
    fs::write(dir.path().join("incoming/not-ours"), "")?;
    fs::write(dir.path().join("files/scan/raw"), "whole")?;
    let store = VolumeStore::start_in(dir).await?;
    holds(&store, "incoming", 1).await?;
    assert!(store.path("incoming/not-ours").exists());
    holds(&store, "files", 1).await?;
    assert_eq!(read(&store.storage, &"scan/raw".parse()?).await?, b"whole");
    Ok(())
}

#[tokio::test]
async fn a_volume_that_went_away_does_not_read_as_absent() -> Result<()> {
    let store = VolumeStore::start().await?;
    fs::remove_dir(store.path("files"))?;
    assert!(failure(store.storage.head(&new_key("raw")).await).is_passing());
    Ok(())
}

#[tokio::test]
async fn a_shutdown_lets_a_running_upload_finish() -> Result<()> {
    let (mut store, key) = (VolumeStore::start().await?, "raw".parse()?);
    let health = format!("http://{}/healthz", store.address);
    assert_eq!(get(&health).await?, "ok\n");
    let mut upload = begin_put(&store, &key, "Content-Length: 5", "wh").await?;
    holds(&store, "incoming", 1).await?;

    store.stop.cancel();
    eventually("it takes no new requests", async || get(&health).await.err().context("it does")).await?;
    upload.write_all(b"ole").await?;
    assert_eq!(status(&mut upload).await?, 200);
    (&mut store.stopped).await?;
    assert_eq!(fs::read_to_string(store.path("files/raw"))?, "whole");
    Ok(())
}
