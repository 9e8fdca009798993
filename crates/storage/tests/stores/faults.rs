//! Stores, proxies and networks that misbehave.

use std::{io, net::Ipv4Addr, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use axum::Router;
use http::StatusCode;
use parking_lot::Mutex;
use scanmill_storage::{Settings, Storage};
use scanmill_testkit::free_address;
use scanmill_transfer::{Body, Client, Error, Method, SignedUrl};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    time::sleep,
};

use crate::backends::{HOUR, VolumeStore, bucket, failure, mock, new_key, skip};

/// A server that gives `answers` in turn, and then the last one for ever.
async fn scripted(answers: &'static [(u16, &'static str)]) -> Result<String> {
    let turns = Arc::new(Mutex::new(answers.iter()));
    mock(Router::new().fallback(async move |_: bytes::Bytes| {
        let (status, body) = *turns.lock().next().or(answers.last()).unwrap();
        (StatusCode::from_u16(status).unwrap(), [("location", "/elsewhere")], body)
    }))
    .await
}

fn signed(origin: &str) -> SignedUrl {
    format!("{origin}/file?signature=hush").parse().unwrap()
}

async fn listener() -> Result<(TcpListener, SignedUrl)> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = signed(&format!("http://{}", listener.local_addr()?));
    Ok((listener, url))
}

/// Accepts a connection and reads a request up to its body.
async fn next_request(listener: &TcpListener) -> io::Result<BufReader<TcpStream>> {
    let mut lines = BufReader::new(listener.accept().await?.0).lines();
    while lines.next_line().await?.is_some_and(|line| !line.is_empty()) {}
    Ok(lines.into_inner())
}

#[tokio::test]
async fn only_passing_faults_are_retried_and_every_request_is_observed() -> Result<()> {
    for (answers, expected) in [
        (&[(503, ""), (429, ""), (200, "")][..], &["passing_error", "passing_error", "ok"][..]),
        (&[(500, "")], &["passing_error"; 3]),
        (&[(403, ""), (200, "")], &["final_error"]),
        (&[(307, ""), (200, "")], &["final_error"]),
    ] {
        let seen = Arc::new(Mutex::new(Vec::new()));
        let record = Arc::clone(&seen);
        let client = Client::new().observed(move |_, outcome, _| record.lock().push(outcome.as_str()));
        let result = client.put(&signed(&scripted(answers).await?), "x").await;
        assert_eq!((seen.lock().as_slice(), result.is_ok()), (expected, expected.contains(&"ok")));
    }
    Ok(())
}

#[tokio::test]
async fn a_proxys_not_found_page_is_not_an_absent_file() -> Result<()> {
    let url = signed(&scripted(&[(404, "<html>default backend</html>")]).await?);
    assert_eq!(failure(Client::new().get(&url).await).to_string(), "the store answered 404 Not Found");
    failure(Client::new().delete(&url).await);
    Ok(())
}

#[tokio::test]
async fn a_store_that_is_down_is_a_passing_fault_that_names_its_cause() -> Result<()> {
    let url = signed(&format!("http://{}", free_address(Ipv4Addr::LOCALHOST)?));
    let error = failure(Client::new().get(&url).await);
    assert!(error.is_passing() && error.to_string().contains("refused"), "{error}");
    Ok(())
}

#[tokio::test]
async fn a_download_that_is_cut_short_starts_over_and_one_without_a_length_is_still_limited() -> Result<()> {
    let (listener, url) = listener().await?;
    tokio::spawn(async move {
        let endless = "Transfer-Encoding: chunked\r\n\r\n6\r\nlonger\r\n";
        for answer in ["Content-Length: 5\r\n\r\nwh", "Content-Length: 5\r\n\r\nwhole", endless] {
            let answer = format!("HTTP/1.1 200 OK\r\nConnection: close\r\n{answer}");
            next_request(&listener).await?.write_all(answer.as_bytes()).await?;
        }
        io::Result::Ok(())
    });
    let (_, spool) = Client::new().download(&url, 5).await?.context("absent")?;
    assert_eq!(io::read_to_string(spool)?, "whole");
    assert!(matches!(failure(Client::new().download(&url, 5).await), Error::OverLimit { limit: 5 }));
    Ok(())
}

#[tokio::test]
async fn a_transfer_that_stops_moving_is_given_up() -> Result<()> {
    for (upload, answer) in
        [(true, ""), (false, ""), (false, "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nwh")]
    {
        let (listener, url) = listener().await?;
        let transfer = tokio::spawn(async move {
            let client = Client::new();
            if upload {
                failure(client.put(&url, "x").await)
            } else {
                failure(client.download(&url, 5).await)
            }
        });
        let mut socket = next_request(&listener).await?;
        socket.write_all(answer.as_bytes()).await?;
        sleep(Duration::from_millis(50)).await;
        tokio::time::pause();
        assert!(matches!(transfer.await?, Error::Stalled(_)));
        tokio::time::resume();
    }
    Ok(())
}

#[tokio::test]
async fn a_slow_upload_may_take_longer_than_the_stall_limit() -> Result<()> {
    // Far more than sockets buffer, so that each part read means progress for the sender.
    const PART: u64 = 64 << 20;
    let ((listener, url), file) = (listener().await?, tempfile::tempfile()?);
    file.set_len(3 * PART)?;
    let body = Body::file(file)?;
    let upload = tokio::spawn(async move { Client::new().put(&url, body).await });
    let mut socket = next_request(&listener).await?;
    for _ in 0..3 {
        skip(Duration::from_secs(12)).await;
        tokio::io::copy(&mut (&mut socket).take(PART), &mut tokio::io::sink()).await?;
    }
    socket.write_all(b"HTTP/1.1 200 OK\r\nETag: \"v\"\r\nContent-Length: 0\r\n\r\n").await?;
    assert_eq!(upload.await??, "v");
    Ok(())
}

#[tokio::test]
async fn a_file_that_shrinks_under_its_upload_is_a_local_fault_and_stores_nothing() -> Result<()> {
    let (store, key, file) = (VolumeStore::start().await?, new_key("raw"), tempfile::tempfile()?);
    file.set_len(2 << 20)?;
    let body = Body::file(file.try_clone()?)?;
    file.set_len(1 << 20)?;
    assert!(matches!(failure(store.storage.put(&key, body).await), Error::Local(_)));
    assert_eq!(store.storage.head(&key).await?, None);
    Ok(())
}

#[tokio::test]
async fn the_region_is_read_once_from_each_kind_of_answer_that_aws_gives() -> Result<()> {
    const DOWN: (u16, &str) = (503, "");
    for (answers, expected) in [
        (&[(200, r#"<LocationConstraint xmlns="x">ap-south-1</LocationConstraint>"#), DOWN], "ap-south-1"),
        (&[(200, "<?xml version=\"1.0\"?>\n<LocationConstraint xmlns=\"x\"/>\n"), DOWN], "us-east-1"),
        (&[(200, "<LocationConstraint>EU</LocationConstraint>"), DOWN], "eu-west-1"),
        (
            &[
                (
                    400,
                    "<Error><Code>AuthorizationQueryParametersError</Code><Region>sa-east-1</Region></Error>",
                ),
                DOWN,
            ],
            "sa-east-1",
        ),
        (&[(403, "<Error><Code>AccessDenied</Code></Error>"), DOWN], "ca-central-1"),
    ] {
        let settings = bucket(&scripted(answers).await?, "id", "secret");
        let storage = Storage::new(&Settings { aws_region: Some("ca-central-1".into()), ..settings })?;
        for _ in 0..2 {
            let url = storage.sign(Method::GET, &new_key("raw"), HOUR).await?;
            assert!(url.expose().contains(&format!("%2F{expected}%2Fs3%2F")), "{}", url.expose());
            skip(HOUR).await;
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_store_that_was_down_at_first_is_asked_for_its_region_again() -> Result<()> {
    let endpoint = scripted(&[(503, ""), (503, ""), (503, ""), (200, "<LocationConstraint/>")]).await?;
    let storage = Storage::new(&bucket(&endpoint, "id", "secret"))?;
    assert!(failure(storage.sign(Method::GET, &new_key("raw"), HOUR).await).is_passing());
    skip(Duration::from_secs(2)).await;
    storage.sign(Method::GET, &new_key("raw"), HOUR).await?;
    Ok(())
}
