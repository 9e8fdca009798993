//! The volume store under more clients than it has memory to be generous with.

use std::{fs, net::SocketAddr, time::Duration};

use anyhow::{Context, Result};
use bytes::Bytes;
use futures::future::{join_all, try_join_all};
use scanmill_storage::{Key, Settings, Storage};
use scanmill_testkit::{PATIENCE, Store, get};
use scanmill_transfer::Method;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpSocket, TcpStream},
    time::{sleep, timeout},
};

use crate::backends::{HOUR, MAX_CONNECTIONS, MAX_FILE_SIZE, VolumeStore, new_key, read, skip};

const CROWD: usize = 600;
/// The default of `--memory-limit`.
const LIMIT_MIB: u64 = 256;

async fn store_process() -> Result<(Store, Storage)> {
    let store = Store::start().await?;
    let settings = Settings {
        store_url: Some(store.url()),
        store_key: Some(store.key.as_str().into()),
        ..Settings::default()
    };
    Ok((store, Storage::new(&settings)?))
}

fn assert_within_limit(store: &Store) -> Result<()> {
    let peak = store.figure("VmHWM")? >> 10;
    println!("peak resident memory: {peak} MiB");
    assert!(peak < LIMIT_MIB, "{peak} MiB");
    Ok(())
}

/// Starts `count` downloads of a large file, and reads only the status of each.
async fn stalled_downloads(storage: &Storage, address: SocketAddr, count: usize) -> Result<Vec<TcpStream>> {
    let key = new_key("large");
    storage.put(&key, vec![7; MAX_FILE_SIZE]).await?;
    let url = storage.sign(Method::GET, &key, HOUR).await?;
    let target = &url.expose()[url.expose().find("/files/").context("no path")?..];
    let request = format!("GET {target} HTTP/1.1\r\nHost: store\r\nConnection: close\r\n\r\n");
    let stall = async |_| {
        let socket = TcpSocket::new_v4()?;
        socket.set_recv_buffer_size(64 << 10)?;
        let (mut stream, mut status) = (socket.connect(address).await?, [0; 12]);
        stream.write_all(request.as_bytes()).await?;
        stream.read_exact(&mut status).await?;
        assert_eq!(&status, b"HTTP/1.1 200");
        Ok(stream)
    };
    timeout(PATIENCE, try_join_all((0..count).map(stall))).await?
}

async fn resumes_to_the_end(mut download: TcpStream) -> bool {
    let rest = tokio::io::copy(&mut download, &mut tokio::io::sink()).await;
    rest.is_ok_and(|bytes| bytes > MAX_FILE_SIZE as u64)
}

async fn assert_serves_others(storage: &Storage, address: SocketAddr) -> Result<()> {
    assert_eq!(get(&format!("http://{address}/healthz")).await?, "ok\n");
    let key = new_key("small");
    storage.put(&key, "small").await?;
    assert_eq!(read(storage, &key).await?, b"small");
    Ok(())
}

/// Uploads `size` bytes to each of `count` keys at once.
async fn upload_at_once(storage: &Storage, count: usize, size: usize) -> Result<(Vec<Key>, Bytes)> {
    let mut content = vec![0; size];
    fastrand::fill(&mut content);
    let (keys, content): (Vec<_>, _) = ((0..count).map(|_| new_key("raw")).collect(), Bytes::from(content));
    try_join_all(keys.iter().map(|key| storage.put(key, content.clone()))).await?;
    Ok((keys, content))
}

#[tokio::test]
async fn a_crowd_of_uploads_is_stored_whole_within_the_memory_limit() -> Result<()> {
    let (store, storage) = store_process().await?;
    let (keys, content) = upload_at_once(&storage, CROWD, 2 << 20).await?;
    for key in keys {
        assert!(fs::read(store.dir().join("files").join(key.as_str()))? == content, "{key}");
    }
    assert_within_limit(&store)
}

#[tokio::test]
async fn a_crowd_of_stalled_downloads_holds_up_nobody_and_stays_within_the_memory_limit() -> Result<()> {
    let (store, storage) = store_process().await?;
    let mut downloads = stalled_downloads(&storage, store.address, CROWD).await?;
    assert_serves_others(&storage, store.address).await?;
    // Nobody had to give way, not even the first.
    assert!(resumes_to_the_end(downloads.remove(0)).await);
    assert_within_limit(&store)
}

#[tokio::test]
async fn stalled_downloads_give_way_when_the_store_is_full() -> Result<()> {
    let store = VolumeStore::start().await?;
    let downloads = stalled_downloads(&store.storage, store.address, 2 * MAX_CONNECTIONS).await?;
    assert_serves_others(&store.storage, store.address).await?;
    let whole = join_all(downloads.into_iter().map(resumes_to_the_end)).await;
    assert!((1..MAX_CONNECTIONS).contains(&whole.into_iter().filter(|whole| *whole).count()));
    Ok(())
}

#[tokio::test]
async fn uploads_take_turns_when_the_store_is_full() -> Result<()> {
    let store = VolumeStore::start().await?;
    let (keys, content) = upload_at_once(&store.storage, 3 * MAX_CONNECTIONS, 1 << 20).await?;
    for key in keys {
        assert!(read(&store.storage, &key).await? == content, "{key}");
    }
    Ok(())
}

#[tokio::test]
async fn a_download_that_stops_moving_is_ended() -> Result<()> {
    let store = VolumeStore::start().await?;
    let mut downloads = stalled_downloads(&store.storage, store.address, 1).await?;
    // A skip counts only once the socket's buffers have filled.
    for _ in 0..5 {
        sleep(Duration::from_millis(200)).await;
        skip(Duration::from_mins(2)).await;
    }
    assert!(!resumes_to_the_end(downloads.remove(0)).await);
    Ok(())
}
