use scanmill_steps::{Callout, Host};
use serde_json::json;

use crate::notification::notifier;
use crate::receivers::Smtp;
use crate::{Deliver, failed_scan, file, findings, scan, scan_with};

const ANNOTATION: &str = "notification.securecodebox.io/email-recipient";

fn mailer(server: &Smtp, options: &str, host: Host) -> Callout {
    let url = format!("smtp://bot%40corp.test:s3cret@{}/{options}", server.address);
    let channels =
        json!([{"type": "email", "template": "email", "endPoint": "a@corp.test, B <b@corp.test>"}]);
    notifier(&channels, &[("SMTP_CONFIG", &url), ("EMAIL_FROM", "Scans")], host)
}

#[tokio::test]
async fn a_summary_goes_to_every_recipient_from_the_account() {
    let server = Smtp::refusing(&[]).await;
    mailer(&server, "", Host::Tenant).deliver(&scan(), file(&findings())).await.unwrap();

    assert_eq!(server.lines("AUTH"), ["AUTH PLAIN AGJvdEBjb3JwLnRlc3QAczNjcmV0"]);
    assert_eq!(server.lines("RCPT"), ["RCPT TO:<a@corp.test>", "RCPT TO:<b@corp.test>"]);
    assert_eq!(server.lines("From:"), ["From: Scans <bot@corp.test>"]);
    assert_eq!(server.lines("Subject:"), ["Subject: Scan nightly has 3 findings"]);
    assert_eq!(server.lines("Message-ID:"), ["Message-ID: <uid-1.tell.1@corp.test>"]);
    assert!(server.transcript().contains("Open Port: 2<br>") && !server.transcript().contains("s3cret"));
}

#[tokio::test]
async fn text_cannot_become_a_header_or_markup() {
    let server = Smtp::refusing(&[]).await;
    let mut scan = failed_scan("<b>a & b</b>");
    scan.metadata.name = Some("x\r\nBcc: c@corp.test".into());
    mailer(&server, "", Host::Tenant).deliver(&scan, None).await.unwrap();

    assert!(server.lines("Bcc").is_empty());
    assert!(server.transcript().contains("<p>&lt;b&gt;a &amp; b&lt;/b&gt;</p>"));
}

#[tokio::test]
async fn a_scan_chooses_the_recipient_except_inside_the_operator() {
    let scan = scan_with(&json!({ANNOTATION: "me@team.test"}), &json!({}));
    for (host, first) in [(Host::Tenant, "RCPT TO:<me@team.test>"), (Host::Operator, "RCPT TO:<a@corp.test>")]
    {
        let server = Smtp::refusing(&[]).await;
        mailer(&server, "", host).deliver(&scan, None).await.unwrap();
        assert_eq!(server.lines("RCPT")[0], first);
        assert_eq!(server.transcript().contains("team.test"), host == Host::Tenant);
    }
}

#[tokio::test]
async fn an_annotation_that_is_no_address_is_an_error() {
    let server = Smtp::refusing(&[]).await;
    let scan = scan_with(&json!({ANNOTATION: "me@team.test\r\nBcc: c@corp.test"}), &json!({}));
    let error = mailer(&server, "", Host::Tenant).deliver(&scan, None).await.unwrap_err();
    assert!(error.to_string().contains("recipient annotation is not a list of e-mail addresses"), "{error}");
    assert!(server.lines("").is_empty());
}

#[tokio::test]
async fn a_deferred_mail_is_retried_and_arrives_once() {
    let server = Smtp::refusing(&[("MAIL", "451 try later")]).await;
    mailer(&server, "", Host::Tenant).deliver(&scan(), None).await.unwrap();
    assert_eq!((server.lines("MAIL").len(), server.lines("DATA").len()), (2, 1));
}

#[tokio::test]
async fn a_refused_login_is_reported_without_the_servers_words() {
    let server = Smtp::refusing(&[("AUTH", "535 wrong password s3cret")]).await;
    let error = mailer(&server, "", Host::Tenant).deliver(&scan(), None).await.unwrap_err();
    assert_eq!(error.to_string(), "channel 1: the mail server answered 535 (authentication failed)");
    assert_eq!(server.lines("AUTH").len(), 1);
}

#[tokio::test]
async fn the_password_is_not_sent_when_required_tls_is_missing() {
    let server = Smtp::refusing(&[]).await;
    let error = mailer(&server, "?requireTLS=true", Host::Tenant).deliver(&scan(), None).await.unwrap_err();
    assert!(error.to_string().contains("STARTTLS"), "{error}");
    assert!(server.lines("AUTH").is_empty());
}
