use scanmill_api::CallOutHook::GenericWebhook;
use scanmill_steps::{Allowance, Callout, Host, stage};
use serde_json::{Value, json};

use crate::receivers::{Http, hanging_up};
use crate::{Deliver, callout, failed_scan, file, findings, scan, settings};

fn webhook(url: &str, more: &[(&str, &str)]) -> Callout {
    callout(GenericWebhook, &settings(&[&[("WEBHOOK_URL", url)], more].concat()), Host::Tenant)
}

#[tokio::test]
async fn the_scan_and_its_findings_arrive_with_the_credentials() {
    let server = Http::accepting().await;
    let credentials = [("WEBHOOK_USER", "admin"), ("WEBHOOK_PASSWORD", "pass\n")];
    let hook = webhook(&format!("{}\n", server.url), &credentials);
    let saved_on_windows = format!("\u{feff}{:#}", findings()).replace('\n', "\r\n");
    // Spawned, as the operator does it.
    let delivery = tokio::spawn(async move { hook.deliver(&scan(), file(&saved_on_windows)).await });
    assert_eq!(delivery.await.unwrap().unwrap().sent, 1);

    let post = server.only_post();
    assert_eq!(post.body, json!({"scan": scan(), "findings": findings()}));
    assert_eq!(post.headers["authorization"], "Basic YWRtaW46cGFzcw==");
    assert!(post.headers.contains_key("content-length"));
}

#[tokio::test]
async fn an_api_key_is_sent_in_place_of_a_password() {
    let server = Http::accepting().await;
    let credentials = [
        ("WEBHOOK_USER", "admin"),
        ("WEBHOOK_APIKEY_HEADER_NAME", "X-Key"),
        ("WEBHOOK_APIKEY_HEADER_VALUE", "k\r\n"),
    ];
    webhook(&server.url, &credentials).deliver(&scan(), None).await.unwrap();
    let headers = server.only_post().headers;
    assert_eq!((headers["x-key"].as_bytes(), headers.get("authorization")), (&b"k"[..], None));
}

#[tokio::test]
async fn each_retry_carries_the_whole_of_a_large_body_under_one_key() {
    let server = Http::answering(&[(503, ""), (429, ""), (204, "")]).await;
    let many: Value =
        (0..600).map(|n| json!({"name": n.to_string(), "description": "x".repeat(1000)})).collect();
    webhook(&server.url, &[]).deliver(&scan(), file(&many)).await.unwrap();

    assert_eq!(server.posts().len(), 3);
    for post in server.posts() {
        assert_eq!(post.headers["idempotency-key"], "uid-1.tell");
        assert_eq!(post.body["findings"], many);
    }
}

#[tokio::test]
async fn a_failed_scan_is_not_sent_as_a_clean_one() {
    let server = Http::accepting().await;
    webhook(&server.url, &[]).deliver(&failed_scan("out of memory"), None).await.unwrap();
    let body = server.only_post().body;
    assert_eq!(body.get("findings"), Some(&Value::Null));
    assert_eq!(body["scan"]["status"], json!({"state": "Errored", "errorDescription": "out of memory"}));
}

#[tokio::test]
async fn only_passing_failures_are_retried_and_no_error_quotes_the_answer() {
    let cases: [(&[_], _, _); 3] = [
        (&[(401, "bad key s3cret")], 1, "401 Unauthorized"),
        (&[(307, "")], 1, "307 Temporary Redirect; redirects are not followed, so set the final URL"),
        (&[(502, "s3cret")], 3, "502 Bad Gateway (attempt 3 of 3)"),
    ];
    for (answers, posts, expected) in cases {
        let server = Http::answering(answers).await;
        let error = webhook(&server.url, &[]).deliver(&scan(), file(&"[]")).await.unwrap_err();
        assert_eq!(error.to_string(), format!("webhook: the receiver answered {expected}"));
        assert_eq!(server.posts().len(), posts);
    }
}

#[tokio::test]
async fn a_broken_connection_is_reported_without_the_url() {
    let address = hanging_up().await;
    for (scheme, stage) in [("http", "the request broke off"), ("https", "cannot connect")] {
        let hook = webhook(&format!("{scheme}://user:s3cret@{address}/s3cret"), &[]);
        let error = format!("{:?}", hook.deliver(&scan(), None).await.unwrap_err());
        assert!(error.contains(stage) && !error.contains("s3cret") && !error.contains(&address), "{error}");
    }
}

#[tokio::test]
async fn damaged_findings_are_never_sent() {
    let server = Http::accepting().await;
    for damaged in ["", "[{}", r#"[],"scan":{}"#] {
        let (kind, meter) = ((GenericWebhook, Host::Tenant), Allowance::unlimited().start());
        let settings = settings(&[("WEBHOOK_URL", &server.url)]);
        let letter = stage::compose("tell", kind, &settings, &scan(), file(&damaged), None, &meter).unwrap();
        let error = stage::deliver("tell", letter, &scan()).await.failure.unwrap();
        assert!(error.starts_with("cannot read the findings"), "{error}");
    }
    assert!(server.posts().is_empty());
}

#[test]
fn a_bad_setting_is_named_and_its_value_is_not() {
    let url = ("WEBHOOK_URL", "http://127.0.0.1/");
    let cases: [(&[_], _); 5] = [
        (&[], "WEBHOOK_URL is not set"),
        (&[("WEBHOOK_URL", "ftp://127.0.0.1/s3cret")], "WEBHOOK_URL is not an http:// or https:// URL"),
        (&[url, ("WEBHOOK_PASSWORD", "s3cret")], "WEBHOOK_USER is not set"),
        (&[url, ("WEBHOOK_APIKEY_HEADER_NAME", "X-Key")], "WEBHOOK_APIKEY_HEADER_VALUE is not set"),
        (
            &[url, ("WEBHOOK_APIKEY_HEADER_NAME", "X-Key"), ("WEBHOOK_APIKEY_HEADER_VALUE", "s3\ncret")],
            "WEBHOOK_APIKEY_HEADER_VALUE holds a character that an HTTP header cannot carry",
        ),
    ];
    for (env, expected) in cases {
        let error = Callout::new(GenericWebhook, "tell", &settings(env), Host::Tenant).err().unwrap();
        assert_eq!(error.to_string(), expected);
    }
}
