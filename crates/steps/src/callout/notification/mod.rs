//! `notification`: one summary to each channel, of the findings that the channel's rules match.

pub(crate) mod config;
mod email;
mod gist;
mod message;
mod slack;
mod smtp;
mod teams;

use std::io::Read;

use futures::future::join_all;
use reqwest::header::HeaderMap;
use scanmill_findings::{Error, Finding, FindingsReader};
use scanmill_plan::catalog::selects;
use scanmill_rules::pattern::AnyOf;
use serde_json::Value;

use self::config::{ChannelConfig, Kind};
use self::email::Email;
pub(super) use self::gist::Gist;
use self::message::{Message, has_failed};
use self::slack::Slack;
use self::teams::Teams;
use super::http::Endpoint;
use super::{Call, Delivery, Host};
use crate::{ChannelFailure, DeliveryError, Meter, Settings, SetupError};

const SLACK_CHANNEL_ANNOTATION: &str = "notification.securecodebox.io/slack-channel";
const RECIPIENT_ANNOTATION: &str = "notification.securecodebox.io/email-recipient";

pub(super) struct Notification {
    channels: Vec<Channel>,
    /// Those whose settings cannot be used. They keep no other from its message.
    unusable: Vec<ChannelFailure>,
}

struct Channel {
    label: String,
    /// Its place in the list, from 1.
    number: usize,
    /// A finding counts when it matches all of them.
    rules: Vec<AnyOf>,
    is_for_new: bool,
    skips_empty: bool,
    transport: Transport,
    /// The annotation with which a Scan may choose the audience.
    annotation: Option<&'static str>,
}

enum Transport {
    Slack(Slack),
    Teams(Teams),
    Email(Email),
}

impl Notification {
    pub fn new(settings: &Settings) -> Result<Self, SetupError> {
        let (mut channels, mut unusable) = (Vec::new(), Vec::new());
        for ((kind, config), number) in config::channels(settings)?.into_iter().zip(1..) {
            let label =
                config.name.as_ref().map_or(format!("channel {number}"), |it| format!("channel {it:?}"));
            let channel = serves_namespace(&config, &label, settings).and_then(|serves| {
                serves.then(|| Channel::new(kind, config, label.clone(), number, settings)).transpose()
            });
            match channel {
                Ok(channel) => channels.extend(channel),
                Err(error) => unusable.push((label, error)),
            }
        }
        if channels.is_empty() && !unusable.is_empty() {
            return Err(unusable.remove(0).1);
        }
        let failure =
            |(channel, error): (_, SetupError)| ChannelFailure { channel, cause: error.to_string() };
        Ok(Self { channels, unusable: unusable.into_iter().map(failure).collect() })
    }

    /// Each channel's gist, from one pass over the file.
    pub fn count(&self, file: impl Read, meter: &Meter) -> Result<Vec<Gist>, Error> {
        let mut gists = vec![Gist::default(); self.channels.len()];
        for finding in FindingsReader::new(file) {
            meter.step()?;
            let finding = finding?;
            // Outside a series, nothing has been seen before.
            let is_new = finding.sighting().is_none_or(|sighting| sighting.new != Some(false));
            let finding = Value::from(finding);
            let mut matched = Vec::new();
            for (channel, gist) in self.channels.iter().zip(&mut gists) {
                if (is_new || !channel.is_for_new) && channel.rules.iter().all(|rule| rule.matches(&finding))
                {
                    matched.push(gist);
                }
            }
            if let Value::Object(fields) = finding {
                let finding = Finding::from(fields);
                for gist in matched {
                    gist.add(&finding);
                }
            }
        }
        Ok(gists)
    }

    pub async fn deliver(self, call: &Call<'_>, gists: Option<Vec<Gist>>) -> Result<Delivery, DeliveryError> {
        let mut delivery = Delivery::default();
        let mut sends = Vec::new();
        for (index, channel) in self.channels.iter().enumerate() {
            let gist = gists.as_ref().map(|gists| &gists[index]);
            let is_whole = !has_failed(call.scan) && call.scan.incompleteness().is_none();
            if channel.skips_empty && gist.is_some_and(|found| found.summary.count == 0) && is_whole {
                continue;
            }
            let audience = channel.audience(call, &mut delivery.ignored_annotations);
            let message = Message::new(call.scan, gist, channel.adjective());
            let key = call.idempotency_key.as_ref().map(|key| format!("{key}.{}", channel.number));
            sends.push(async move { channel.send(&message, audience, key.as_deref(), call).await });
        }

        let mut failures = self.unusable;
        for outcome in join_all(sends).await {
            match outcome {
                Ok(()) => delivery.sent += 1,
                Err(failure) => failures.push(failure),
            }
        }
        if failures.is_empty() { Ok(delivery) } else { Err(DeliveryError { failures, sent: delivery.sent }) }
    }
}

fn serves_namespace(config: &ChannelConfig, label: &str, settings: &Settings) -> Result<bool, SetupError> {
    let Some(selector) = &config.namespace_selector else { return Ok(true) };
    let invalid = |cause| SetupError::invalid(&format!("the namespaceSelector of {label}"), cause);
    let unknown =
        || invalid("works only in a ClusterScanCompletionHook that runs inside the operator".into());
    let labels = settings.namespace_labels.as_ref().ok_or_else(unknown)?;
    selects(Some(selector), labels).map_err(|cause| invalid(format!("is not valid: {cause}")))
}

impl Channel {
    fn new(
        kind: Kind,
        config: ChannelConfig,
        label: String,
        number: usize,
        settings: &Settings,
    ) -> Result<Self, SetupError> {
        let setting = format!("the endPoint of {label}");
        let address = || {
            let written = config.end_point.as_deref().ok_or_else(|| SetupError::Missing(setting.clone()))?;
            match settings.optional(written) {
                Some(value) => Ok(value),
                None if written.contains([':', '@', '/']) => Ok(written),
                None => Err(SetupError::Missing(format!("{written}, {setting},"))),
            }
        };
        let endpoint = || Endpoint::new(&setting, address()?, HeaderMap::new());
        let (transport, annotation) = match kind {
            Kind::Slack => (Transport::Slack(Slack::webhook(endpoint()?)), None),
            Kind::SlackApp => (Transport::Slack(Slack::app(settings)?), Some(SLACK_CHANNEL_ANNOTATION)),
            Kind::Teams => (Transport::Teams(Teams::new(endpoint()?, settings)), None),
            Kind::Email => {
                (Transport::Email(Email::new(&setting, address()?, settings)?), Some(RECIPIENT_ANNOTATION))
            }
        };
        let rules = config.rules.into_iter().flatten().map(|rule| rule.matches.compile()).collect();
        Ok(Self {
            label,
            number,
            rules,
            is_for_new: config.only_new,
            skips_empty: config.skip_notification_on_zero_findings || config.only_new,
            transport,
            annotation,
        })
    }

    /// What stands before the word "findings" in its messages.
    fn adjective(&self) -> &'static str {
        match (self.is_for_new, self.rules.is_empty()) {
            (true, true) => "new ",
            (true, false) => "new matching ",
            (false, true) => "",
            (false, false) => "matching ",
        }
    }

    /// The recipients or Slack channel that the Scan asks for, if it may.
    fn audience<'a>(&self, call: &Call<'a>, ignored: &mut Vec<&'static str>) -> Option<&'a str> {
        let annotation = self.annotation?;
        let wanted = call.scan.metadata.annotations.as_ref()?.get(annotation).filter(|it| !it.is_empty())?;
        if call.host == Host::Operator && !ignored.contains(&annotation) {
            ignored.push(annotation);
        }
        (call.host == Host::Tenant).then_some(wanted)
    }

    async fn send(
        &self,
        message: &Message,
        audience: Option<&str>,
        key: Option<&str>,
        call: &Call<'_>,
    ) -> Result<(), ChannelFailure> {
        let outcome = match &self.transport {
            Transport::Slack(slack) => slack.send(message, audience, key, call.patience).await,
            Transport::Teams(teams) => teams.send(message, key, call.patience).await,
            Transport::Email(email) => email.send(message, audience, key, call.patience).await,
        };
        outcome.map_err(|cause| ChannelFailure { channel: self.label.clone(), cause })
    }
}
