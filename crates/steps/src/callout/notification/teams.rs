//! Microsoft Teams messages, as Adaptive Cards: both Workflows and the older connectors take those.

use serde_json::{Value, json};

use super::message::Message;
use crate::Settings;
use crate::callout::http::Endpoint;
use crate::callout::retry::{Patience, Setback};

pub(super) struct Teams {
    endpoint: Endpoint,
    buttons: Vec<Button>,
}

/// A link into a vulnerability management system. `{{ uid }}` in it stands for the Scan's UID.
struct Button {
    title: &'static str,
    url: String,
}

const BUTTONS: [(&str, &str); 2] = [
    ("VULNMANAG_DASHBOARD_URL", "Open the dashboard"),
    ("VULNMANAG_DASHBOARD_FINDINGS_URL", "Show the findings"),
];

impl Teams {
    pub fn new(endpoint: Endpoint, settings: &Settings) -> Self {
        let enabled =
            settings.optional("VULNMANAG_ENABLED").is_some_and(|on| on.eq_ignore_ascii_case("true"));
        let button = |(name, title)| Some(Button { title, url: settings.optional(name)?.to_owned() });
        let buttons = BUTTONS.into_iter().filter(|_| enabled).filter_map(button).collect();
        Self { endpoint, buttons }
    }

    pub async fn send(&self, message: &Message, key: Option<&str>, patience: Patience) -> Result<(), String> {
        let payload = self.payload(message);
        let attempt = || async {
            let answer = self.endpoint.post(key, |request| request.json(&payload)).await?;
            answer.verdict()?;
            // A connector reports throttling and other failures in the body of a 200.
            if answer.body.contains("endpoint returned HTTP error") {
                return Err(Setback::passing("the Teams connector could not pass the message on"));
            }
            Ok(())
        };
        patience.persist(attempt).await
    }

    fn payload(&self, message: &Message) -> Value {
        let mut body = vec![text(&message.title, "Large", "Bolder", "Default")];
        for section in &message.sections {
            body.push(text(section.heading, "Default", "Bolder", "Medium"));
            body.extend(section.lines.iter().map(|line| text(line, "Default", "Default", "None")));
        }
        let action = |button: &Button| {
            let url = button.url.replace("{{ uid }}", &message.uid).replace("{{uid}}", &message.uid);
            json!({"type": "Action.OpenUrl", "title": button.title, "url": url})
        };
        json!({
            "type": "message",
            "attachments": [{
                "contentType": "application/vnd.microsoft.card.adaptive",
                "content": {
                    "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
                    "type": "AdaptiveCard",
                    "version": "1.2",
                    "body": body,
                    "actions": self.buttons.iter().map(action).collect::<Vec<_>>(),
                },
            }],
        })
    }
}

/// A `TextRun`, because `TextBlock` and `FactSet` render Markdown.
fn text(text: &str, size: &str, weight: &str, spacing: &str) -> Value {
    let run = json!({"type": "TextRun", "text": text, "size": size, "weight": weight});
    json!({"type": "RichTextBlock", "spacing": spacing, "inlines": [run]})
}
