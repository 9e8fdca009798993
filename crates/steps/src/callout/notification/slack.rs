//! Slack messages, through an incoming webhook or as an app.

use reqwest::header::{AUTHORIZATION, HeaderMap};
use serde_json::{Value, json};

use super::message::Message;
use crate::callout::http::{Answer, Endpoint, secret_header};
use crate::callout::retry::{Patience, Setback};
use crate::{Settings, SetupError};

const POST_MESSAGE_URL: &str = "https://slack.com/api/chat.postMessage";
const HEADER_LIMIT: usize = 150;
const SECTION_LIMIT: usize = 3000;

pub(super) struct Slack {
    endpoint: Endpoint,
    app: Option<App>,
}

struct App {
    default_channel: Option<String>,
}

impl Slack {
    pub fn webhook(endpoint: Endpoint) -> Self {
        Self { endpoint, app: None }
    }

    pub fn app(settings: &Settings) -> Result<Self, SetupError> {
        let bearer = format!("Bearer {}", settings.required("SLACK_APP_TOKEN")?);
        let credentials = HeaderMap::from_iter([(AUTHORIZATION, secret_header("SLACK_APP_TOKEN", &bearer)?)]);
        let url = settings.optional("SLACK_POST_MESSAGE_URL").unwrap_or(POST_MESSAGE_URL);
        Ok(Self {
            endpoint: Endpoint::new("SLACK_POST_MESSAGE_URL", url, credentials)?,
            app: Some(App { default_channel: settings.optional("SLACK_DEFAULT_CHANNEL").map(str::to_owned) }),
        })
    }

    /// Only an app can choose its `channel`; a webhook is tied to one.
    pub async fn send(
        &self,
        message: &Message,
        channel: Option<&str>,
        key: Option<&str>,
        patience: Patience,
    ) -> Result<(), String> {
        let mut payload = payload(message);
        if let Some(app) = &self.app {
            let channel = channel.or(app.default_channel.as_deref());
            payload["channel"] = channel.ok_or("SLACK_DEFAULT_CHANNEL is not set")?.into();
        }
        let attempt = || async {
            let answer = self.endpoint.post(key, |request| request.json(&payload)).await?;
            if self.app.is_some() { app_verdict(&answer) } else { webhook_verdict(&answer) }
        };
        patience.persist(attempt).await
    }
}

fn webhook_verdict(answer: &Answer) -> Result<(), Setback> {
    answer.verdict().map_err(|setback| match (setback, error_code(&answer.body)) {
        (Setback::Lasting(cause), Some(code)) => Setback::Lasting(format!("{cause}: {code}")),
        (setback, _) => setback,
    })
}

/// The Web API reports a refusal as status 200 with `"ok": false`.
fn app_verdict(answer: &Answer) -> Result<(), Setback> {
    answer.verdict()?;
    let body: Value = serde_json::from_str(&answer.body).unwrap_or_default();
    if body["ok"] == true {
        return Ok(());
    }
    let code = body["error"].as_str().and_then(error_code).unwrap_or("no reason given");
    let cause = format!("Slack refused the message: {code}");
    let passing = matches!(code, "ratelimited" | "rate_limited" | "service_unavailable" | "request_timeout");
    Err(if passing { Setback::passing(cause) } else { Setback::Lasting(cause) })
}

/// Slack's reasons look like `channel_not_found`. Anything else may be an echo of the request.
fn error_code(text: &str) -> Option<&str> {
    let is_code = (1..=48).contains(&text.len()) && text.bytes().all(|b| b.is_ascii_lowercase() || b == b'_');
    is_code.then_some(text)
}

/// Only our own headings are mrkdwn. The rest is `plain_text`, in which Slack formats and links nothing.
fn payload(message: &Message) -> Value {
    let plain =
        |text: &str, limit| json!({"type": "plain_text", "text": escape(text, limit), "emoji": false});
    let mut blocks = vec![json!({"type": "header", "text": plain(&message.title, HEADER_LIMIT)})];
    for section in &message.sections {
        let heading = json!({"type": "mrkdwn", "text": format!("*{}*", section.heading)});
        blocks.push(json!({"type": "context", "elements": [heading]}));
        blocks.push(json!({"type": "section", "text": plain(&section.lines.join("\n"), SECTION_LIMIT)}));
    }
    json!({
        "text": escape(&message.title, SECTION_LIMIT),
        "mrkdwn": false,
        "unfurl_links": false,
        "unfurl_media": false,
        "blocks": blocks,
    })
}

/// Escapes Slack's three control characters. The result is at most `limit` long: Slack refuses more.
fn escape(text: &str, limit: usize) -> String {
    let mut escaped = String::new();
    let mut buffer = [0; 4];
    for character in text.chars() {
        let piece = match character {
            '&' => "&amp;",
            '<' => "&lt;",
            '>' => "&gt;",
            other => other.encode_utf8(&mut buffer),
        };
        if escaped.len() + piece.len() >= limit {
            escaped.push('…');
            break;
        }
        escaped.push_str(piece);
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_never_splits_an_entity() {
        assert_eq!(escape("<!here> & more", 17), "&lt;!here&gt; …");
    }
}
