//! One suite that every kind of store must pass.

use std::{io::Write, time::Duration};

use anyhow::{Context, Result};
use futures::TryStreamExt;
use jiff::Timestamp;
use scanmill_storage::{Settings, Storage};
use scanmill_transfer::{Client, Error, Method, SignedUrl, Spool};

use crate::backends::{self, HOUR, VolumeStore, failure, new_key, read};

/// Each test runs as a task, as the operator's calls do.
macro_rules! on_every_store {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use super::*;

            #[tokio::test]
            async fn minio() -> Result<()> {
                tokio::spawn($test(backends::minio().await?)).await?
            }

            #[tokio::test]
            async fn garage() -> Result<()> {
                tokio::spawn($test(backends::garage().await?)).await?
            }

            #[tokio::test]
            async fn volume() -> Result<()> {
                let store = VolumeStore::start().await?;
                tokio::spawn($test(store.settings.clone())).await?
            }
        }
    )*};
}

on_every_store!(
    a_file_is_absent_then_stored_then_replaced_then_absent,
    files_from_empty_to_larger_than_memory_come_back_whole,
    a_copy_is_whole_and_one_of_nothing_changes_nothing,
    any_name_that_a_key_allows_is_its_own_file,
    a_url_is_good_for_one_method_on_one_key_until_it_expires,
    wrong_credentials_never_read_as_absent,
    a_wrong_bucket_never_reads_as_absent,
);

async fn a_file_is_absent_then_stored_then_replaced_then_absent(settings: Settings) -> Result<()> {
    let (storage, key) = (Storage::new(&settings)?, new_key("findings.json"));
    assert!(storage.head(&key).await?.is_none() && storage.get(&key).await?.is_none());

    let first = storage.put(&key, "[1]").await?;
    let stored = storage.head(&key).await?.context("absent")?;
    assert_eq!((stored.size, &stored.version), (3, &first));
    assert!(Timestamp::now().duration_since(stored.modified.context("no time")?).unsigned_abs() < HOUR);
    let (streamed, chunks) = storage.get(&key).await?.context("absent")?;
    assert_eq!((streamed, chunks.try_collect::<Vec<_>>().await?.concat()), (stored, b"[1]".to_vec()));

    assert_ne!(storage.put(&key, "[2]").await?, first);
    assert_eq!(read(&storage, &key).await?, b"[2]");

    for _ in 0..2 {
        storage.delete(&key).await?;
        assert_eq!(storage.head(&key).await?, None);
    }
    Ok(())
}

async fn files_from_empty_to_larger_than_memory_come_back_whole(settings: Settings) -> Result<()> {
    let (storage, key) = (Storage::new(&settings)?, new_key("raw"));
    for size in [0, 1, 600_000, (3 << 20) + 7] {
        let (mut content, mut spool) = (vec![0; size], Spool::new());
        fastrand::Rng::with_seed(7).fill(&mut content);
        spool.write_all(&content)?;
        storage.put(&key, spool.body()?).await?;
        assert!(read(&storage, &key).await? == content, "{size} bytes");
    }
    assert!(matches!(failure(storage.download(&key, 3 << 20).await), Error::OverLimit { .. }));
    Ok(())
}

async fn a_copy_is_whole_and_one_of_nothing_changes_nothing(settings: Settings) -> Result<()> {
    let (storage, from, to) = (Storage::new(&settings)?, new_key("from"), new_key("to"));
    storage.put(&from, vec![7; 3 << 20]).await?;
    assert!(storage.copy(&from, &to).await? && !storage.copy(&new_key("absent"), &to).await?);
    assert!(read(&storage, &to).await? == vec![7; 3 << 20]);
    Ok(())
}

/// Garage has no conditional writes.
#[tokio::test]
async fn a_conditional_write_replaces_only_the_version_that_it_names() -> Result<()> {
    let store = VolumeStore::start().await?;
    for settings in [store.settings.clone(), backends::minio().await?] {
        let (storage, key) = (Storage::new(&settings)?, new_key("findings.json"));
        let replace = async |content: &'static str, over: Option<&str>| {
            storage.replace(&key, content.into(), over).await
        };
        assert!(replace("first", None).await? && !replace("late", None).await?);
        let first = storage.head(&key).await?.context("absent")?.version;
        assert!(replace("second", Some(&*first)).await? && !replace("late", Some(&*first)).await?);
        assert_eq!(read(&storage, &key).await?, b"second");
    }
    let (garage, key) = (Storage::new(&backends::garage().await?)?, new_key("findings.json"));
    assert!(garage.replace(&key, "stored all the same".into(), None).await?);
    Ok(())
}

async fn any_name_that_a_key_allows_is_its_own_file(settings: Settings) -> Result<()> {
    let (storage, folder) = (Storage::new(&settings)?, new_key("in"));
    let long = "x".repeat(255);
    let names = [
        "a b",
        "a+b",
        "a%20b",
        "%2e%2e",
        "?x=1&y#z",
        "<no value>",
        "größe-日本",
        "~*'();:@=,$",
        "a\\b",
        &long,
    ];
    for name in names {
        storage.put(&format!("{folder}/{name}").parse()?, name.to_owned()).await.context(name.to_owned())?;
    }
    for name in names {
        assert_eq!(read(&storage, &format!("{folder}/{name}").parse()?).await?, name.as_bytes());
    }
    Ok(())
}

async fn a_url_is_good_for_one_method_on_one_key_until_it_expires(settings: Settings) -> Result<()> {
    let (storage, key, client) = (Storage::new(&settings)?, new_key("mine"), Client::new());
    let brief = storage.sign(Method::PUT, &key, Duration::from_secs(1)).await?;
    let put: SignedUrl = storage.sign(Method::PUT, &key, HOUR).await?.expose().parse()?;
    let get = storage.sign(Method::GET, &key, 1000 * HOUR).await?;
    client.put(&put, "kept").await?;
    assert_eq!(client.download(&get, 4).await?.context("absent")?.0.size, 4);

    tokio::time::sleep(Duration::from_secs(2)).await;
    for refused in [
        failure(client.put(&brief, "late").await),
        failure(client.put(&get, "wrong method").await),
        failure(client.get(&put).await),
        failure(client.delete(&put).await),
        failure(client.put(&put.expose().replace("mine", "theirs").parse()?, "wrong key").await),
    ] {
        assert!(refused.needs_fresh_url() && !refused.is_passing(), "{refused}");
    }
    assert_eq!(read(&storage, &key).await?, b"kept");
    Ok(())
}

async fn wrong_credentials_never_read_as_absent(settings: Settings) -> Result<()> {
    let wrong = Some("not the right key at all".into());
    every_request_fails(Settings { s3_secret_key: wrong.clone(), store_key: wrong, ..settings }, "403").await
}

async fn a_wrong_bucket_never_reads_as_absent(settings: Settings) -> Result<()> {
    let store_url = settings.store_url.as_ref().map(|url| format!("{url}/elsewhere"));
    every_request_fails(
        Settings { s3_bucket: Some("elsewhere".into()), store_url, ..settings },
        "NoSuchBucket",
    )
    .await
}

async fn every_request_fails(settings: Settings, words: &str) -> Result<()> {
    // With the region unknown, MinIO refuses the question about it. With it given, the transfer itself fails.
    for s3_region in [None, Some(scanmill_testkit::Garage::REGION.into())] {
        let (storage, key) = (Storage::new(&Settings { s3_region, ..settings.clone() })?, new_key("raw"));
        for error in [
            failure(storage.head(&key).await),
            failure(storage.get(&key).await),
            failure(storage.put(&key, "").await),
            failure(storage.delete(&key).await),
        ] {
            assert!(error.to_string().contains(words) && !error.is_passing(), "{error}");
        }
    }
    Ok(())
}
