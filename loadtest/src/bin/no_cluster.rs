//! Times what needs no cluster, each at a usual size and at ten times that: `validate`, `run` and the store.

use std::fs::{self, File};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use scanmill_e2e::objects::{scan, script, script_type};
use scanmill_storage::{Key, ScanFields, Settings, Storage};
use scanmill_testkit::{Store, binary, scratch_dir};
use scanmill_transfer::Body;
use serde_json::Value;

const TRANSFERS_AT_ONCE: usize = 16;

#[tokio::main(worker_threads = 2)]
async fn main() -> Result<()> {
    for scale in [1, 10] {
        command("validate", 10_000 * scale, |number| scanmill_e2e::scan(&format!("scan-{number}"), ""))?;
        command("run", 500 * scale, |number| scan(&format!("scan-{number}"), script("", 80)).to_string())?;
        transfers(1000 * scale, 8 << 10).await?;
        transfers(1, 100_000_000 * scale as u64).await?;
    }
    Ok(())
}

/// Gives `scanmill` a manifest of one ScanType and `count` Scans.
fn command(name: &str, count: usize, scan: impl Fn(usize) -> String) -> Result<()> {
    let (folder, mut scan_type) = (scratch_dir()?, script_type("nmap", Value::Null, 0));
    scan_type["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"][0]["workingDir"] =
        "/home/securecodebox".into();
    let documents: Vec<_> = [scan_type.to_string()].into_iter().chain((0..count).map(scan)).collect();
    fs::write(folder.path().join("scans.yaml"), documents.join("\n---\n"))?;
    let mut command = Command::new(binary("scanmill")?);
    command.args([name, "scans.yaml"]).current_dir(&folder).stdout(Stdio::null());
    let (start, output) = (Instant::now(), command.output()?);
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    println!("`scanmill {name}` with {count} Scans: {:.2?}", start.elapsed());
    Ok(())
}

async fn transfers(count: usize, bytes: u64) -> Result<()> {
    let store = Store::start().await?;
    let setting = |name| store.env().into_iter().find(|it| it.0 == name).map(|it| it.1);
    let (store_url, store_key) =
        (setting("SCANMILL_STORE_URL"), setting("SCANMILL_STORE_KEY").map(Into::into));
    let storage = Storage::new(&Settings { store_url, store_key, ..Settings::default() })?;
    let key = |number: usize| {
        let uid = &number.to_string();
        let scan = ScanFields {
            uid,
            namespace: "load",
            name: uid,
            scan_type: "nmap",
            labels: None,
            annotations: None,
        };
        storage.key(&scan, "findings.json")
    };
    let keys = (0..count).map(key).collect::<Result<Vec<_>, _>>()?;
    let zeros: File = tempfile::tempfile()?;
    zeros.set_len(bytes)?;
    let body = Body::file(zeros)?;

    let upload = async |key: &Key| Ok(storage.put(key, body.clone()).await.map(drop)?);
    let download = async |key: &Key| {
        let (_, chunks) = storage.get(key).await?.context("a file is gone")?;
        let size = chunks.try_fold(0, async |size, chunk| Ok(size + chunk.len() as u64)).await?;
        ensure!(size == bytes, "a file has {size} bytes");
        Ok(())
    };
    let (up, down) = (each(&keys, upload).await?, each(&keys, download).await?);
    println!("The store, with {count} of {bytes} bytes: {up:.2} s up, {down:.2} s down");
    Ok(())
}

async fn each(keys: &[Key], transfer: impl AsyncFn(&Key) -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    stream::iter(keys)
        .map(|key| transfer(key))
        .buffer_unordered(TRANSFERS_AT_ONCE)
        .try_collect::<()>()
        .await?;
    Ok(start.elapsed().as_secs_f64())
}
