use scanmill_api::CallOutHook::Notification;
use scanmill_steps::{Callout, DeliveryError, Host, config_files};
use serde_json::{Value, json};

use crate::receivers::Http;
use crate::{Deliver, callout, failed_scan, file, findings, scan, scan_with, settings};

pub fn notifier(channels: &Value, env: &[(&str, &str)], host: Host) -> Callout {
    let channels = channels.to_string();
    callout(Notification, &settings(&[&[("NOTIFICATION_CHANNELS", &*channels)], env].concat()), host)
}

fn to(kind: &str, server: &Http) -> Value {
    json!({"name": kind, "type": kind, "endPoint": server.url})
}

/// The text of every object of type `kind`, at any depth.
fn texts(value: &Value, kind: &str) -> Vec<String> {
    match value {
        Value::Object(_) if value["type"] == kind => {
            value["text"].as_str().map(str::to_owned).into_iter().collect()
        }
        Value::Object(fields) => fields.values().flat_map(|field| texts(field, kind)).collect(),
        Value::Array(items) => items.iter().flat_map(|item| texts(item, kind)).collect(),
        _ => Vec::new(),
    }
}

#[tokio::test]
async fn the_stock_charts_config_file_sends_the_matching_counts_to_slack() {
    let server = Http::accepting().await;
    let mut settings = settings(&[("SLACK_URL", &server.url)]);
    let channels = "\u{feff}
- endPoint: SLACK_URL
  name: ports
  rules:
  - matches:
      anyOf:
      - category: Open Port
        attributes: {port: 23, state: open}
      - attributes: {port: \"443\"}
  template: slack-messageCard
  type: slack
";
    settings.files.insert(
        config_files(scanmill_api::BuiltinHook::Notification).remove(0),
        channels.replace('\n', "\r\n"),
    );
    let hook = callout(Notification, &settings, Host::Tenant);
    tokio::spawn(async move { hook.deliver(&scan(), file(&findings())).await }).await.unwrap().unwrap();

    let expected = [
        "Scan nightly has 1 matching finding",
        "LOW Open Port",
        "Type: nmap\nNamespace: team-a",
        "Critical: 0\nHigh: 0\nMedium: 0\nLow: 1\nInformational: 0",
        "Open Port: 1",
    ];
    assert_eq!(texts(&server.only_post().body, "plain_text"), expected);
}

#[tokio::test]
async fn a_finding_must_match_every_rule_of_a_channel() {
    let server = Http::accepting().await;
    let mut channel = to("slack", &server);
    channel["rules"] = json!([{"matches": {"anyOf": [{"severity": "low"}]}}, {"matches": {"anyOf": [{"category": "Host"}]}}]);
    notifier(&json!([channel]), &[], Host::Tenant).deliver(&scan(), file(&findings())).await.unwrap();
    assert_eq!(server.only_post().body["text"], "Scan nightly has 1 matching finding");
}

#[tokio::test]
async fn skipping_empty_results_never_hides_a_failed_scan() {
    for spelling in ["skipNotificationOnZeroFindings", "skipNotificationOnZeroFinding"] {
        let server = Http::accepting().await;
        let mut channel = to("slack", &server);
        channel[spelling] = true.into();
        let hook = || notifier(&json!([channel]), &[], Host::Tenant);
        assert_eq!(hook().deliver(&scan(), file(&"[]")).await.unwrap().sent, 0);
        hook().deliver(&failed_scan("exit code 2"), file(&"[]")).await.unwrap();
        assert_eq!(
            texts(&server.only_post().body, "plain_text")[..2],
            ["Scan nightly failed", "exit code 2"]
        );
    }
}

#[tokio::test]
async fn a_failing_channel_neither_stops_nor_repeats_the_others() {
    let gone = Http::answering(&[(404, "no_service")]).await;
    let throttled =
        Http::answering(&[(200, "Microsoft Teams endpoint returned HTTP error 429"), (200, "1")]).await;
    let fine = Http::accepting().await;
    let channels = json!([to("slack", &gone), to("ms-teams", &throttled), to("slack", &fine)]);
    let error = notifier(&channels, &[], Host::Tenant).deliver(&scan(), file(&findings())).await.unwrap_err();

    assert_eq!(error.to_string(), r#"channel "slack": the receiver answered 404 Not Found: no_service"#);
    assert!(matches!(error, DeliveryError { sent: 2, .. }));
    assert_eq!([gone.posts().len(), throttled.posts().len()], [1, 2]);
    assert_eq!(fine.only_post().headers["idempotency-key"], "uid-1.tell.3");
}

#[tokio::test]
async fn markup_in_findings_and_errors_stays_text() {
    let (slack, teams) = (Http::accepting().await, Http::accepting().await);
    let markup = "<!channel> *[a](http://b)*\n\u{202e}";
    let hook = notifier(&json!([to("slack", &slack), to("ms-teams", &teams)]), &[], Host::Tenant);
    hook.deliver(&failed_scan(markup), file(&json!([{"category": markup}]))).await.unwrap();

    let (slack, teams) = (slack.only_post().body, teams.only_post().body);
    assert_eq!(
        texts(&slack, "mrkdwn"),
        ["*Error*", "*The worst*", "*Scan*", "*Findings by severity*", "*Findings by category*"]
    );
    assert_eq!(texts(&slack, "plain_text")[5], r"&lt;!channel&gt; *[a](http://b)* \u{202e}: 1");
    assert_eq!(texts(&teams, "TextRun")[2], r"<!channel> *[a](http://b)* \u{202e}");
    assert!(texts(&teams, "TextBlock").is_empty());
}

#[tokio::test]
async fn many_long_categories_fit_the_limits_of_slack_and_teams() {
    let (slack, teams) = (Http::accepting().await, Http::accepting().await);
    let many: Value =
        (0..100).map(|n| json!({"category": format!("{n}{}", "<\u{1b}😀".repeat(500))})).collect();
    let hook = notifier(&json!([to("slack", &slack), to("ms-teams", &teams)]), &[], Host::Tenant);
    hook.deliver(&failed_scan(&"😀".repeat(9000)), file(&many)).await.unwrap();

    assert!(texts(&slack.only_post().body, "plain_text").iter().all(|text| text.chars().count() <= 3000));
    assert!(teams.only_post().body.to_string().len() < 28_000);
}

#[tokio::test]
async fn teams_buttons_link_to_the_scan_in_the_dashboard() {
    let server = Http::accepting().await;
    let env =
        [("VULNMANAG_ENABLED", "true"), ("VULNMANAG_DASHBOARD_FINDINGS_URL", "https://d.test/{{ uid }}")];
    notifier(&json!([to("ms-teams", &server)]), &env, Host::Tenant).deliver(&scan(), None).await.unwrap();
    let card = &server.only_post().body["attachments"][0]["content"];
    assert_eq!(card["actions"][0]["url"], "https://d.test/uid-1");
    assert_eq!(texts(card, "TextRun")[0], "Scan nightly ended without a findings file");
}

fn slack_app(server: &Http, host: Host) -> Callout {
    let env = [
        ("SLACK_APP_TOKEN", "s3cret"),
        ("SLACK_DEFAULT_CHANNEL", "#all"),
        ("SLACK_POST_MESSAGE_URL", &server.url),
    ];
    notifier(&json!([{"type": "slack-app"}]), &env, host)
}

#[tokio::test]
async fn a_scan_chooses_the_slack_channel_except_inside_the_operator() {
    let annotation = "notification.securecodebox.io/slack-channel";
    let scan = scan_with(&json!({annotation: "#mine"}), &json!({}));
    for (host, channel, ignored) in
        [(Host::Tenant, "#mine", vec![]), (Host::Operator, "#all", vec![annotation])]
    {
        let server = Http::accepting().await;
        let delivery = slack_app(&server, host).deliver(&scan, file(&findings())).await.unwrap();
        assert_eq!(delivery.ignored_annotations, ignored);
        assert_eq!(server.only_post().body["channel"], channel);
        assert_eq!(server.only_post().headers["authorization"], "Bearer s3cret");
    }
}

#[tokio::test]
async fn a_refusal_inside_slacks_200_is_an_error() {
    let server = Http::answering(&[(200, r#"{"ok":false,"error":"not_in_channel"}"#)]).await;
    let error = slack_app(&server, Host::Tenant).deliver(&scan(), None).await.unwrap_err();
    assert_eq!(error.to_string(), "channel 1: Slack refused the message: not_in_channel");
}

#[test]
fn a_bad_channel_is_named_and_its_url_is_not() {
    for (channels, expected) in [
        ("[{type: slack, endPoint: SLACK_URL}]", "SLACK_URL, the endPoint of channel 1, is not set"),
        (
            "[{type: slack, name: a, endPoint: hooks.test/s3cret}]",
            r#"the endPoint of channel "a" is not an http"#,
        ),
        ("[{type: email, endPoint: a@b.test}]", "SMTP_CONFIG is not set"),
        ("- type: slack\n  rules: https://hooks.test/s3cret", "(line 2, column 10)"),
    ] {
        let settings = settings(&[("NOTIFICATION_CHANNELS", channels)]);
        let error = Callout::new(Notification, "tell", &settings, Host::Tenant).err().unwrap().to_string();
        assert!(error.contains(expected) && !error.contains("s3cret"), "{error}");
    }
}

#[tokio::test]
async fn a_channel_for_new_findings_names_the_worst_and_nothing_that_may_be_secret() {
    let server = Http::accepting().await;
    let vulnerability = |number: u8, severity, is_new: bool| {
        let attributes = json!({"tool": "grype", "rule_id": format!("CVE-{number}"), "package": "tar",
            "installed_version": "1.0", "fixed_version": "1.1", "image": "app@sha256:1"});
        let sighting = json!({"new": is_new, "targets": ["a/Deployment/web (app:1)", "b"]});
        json!({"name": "s3cret", "description": "s3cret", "severity": severity, "attributes": attributes, "sighting": sighting})
    };
    let mut all: Vec<_> = (1..7).map(|number| vulnerability(number, "LOW", true)).collect();
    let mut excepted = vulnerability(7, "HIGH", true);
    excepted["exception"] = json!({"name": "known"});
    let page = json!({"name": "s3cret", "category": "Page", "severity": "MEDIUM", "location": "https://u:s3cret@h/s3cret?s3cret"});
    all.extend([excepted, vulnerability(8, "HIGH", false), vulnerability(9, "HIGH", true), page]);
    let channel = json!([{"type": "slack", "endPoint": server.url, "onlyNew": true}]);
    let tell = async |findings: Value| {
        notifier(&channel, &[], Host::Tenant).deliver(&scan(), file(&findings)).await.unwrap().sent
    };
    assert_eq!([tell(json!([vulnerability(8, "HIGH", false)])).await, tell(all.into()).await], [0, 1]);

    let body = server.only_post().body;
    let said = texts(&body, "plain_text");
    let worst: Vec<_> = said[1].lines().collect();
    assert_eq!((&*said[0], worst.len()), ("Scan nightly has 8 new findings", 5));
    assert_eq!(
        worst[..2],
        [
            "HIGH CVE-9 in tar 1.0, fixed in 1.1, on a/Deployment/web (app:1) and 1 more",
            "MEDIUM Page, at h:443"
        ]
    );
    assert!(
        said[2].contains("Excepted, and not counted: 1") && !body.to_string().contains("s3cret"),
        "{body}"
    );
}
