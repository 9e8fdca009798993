//! E-mail, with a plain and an HTML part.

use std::fmt::Write;

use lettre::message::{Mailbox, Mailboxes, MultiPart};
use lettre::transport::smtp::Error as SmtpError;
use lettre::{Address, AsyncSmtpTransport, AsyncTransport, Tokio1Executor};
use quick_xml::escape::partial_escape;
use scanmill_transfer::root_cause;

use super::message::Message;
use super::smtp::{self, Server};
use crate::callout::retry::{Patience, Setback};
use crate::{Settings, SetupError};

const NOT_ADDRESSES: &str = "is not a list of e-mail addresses";

pub(super) struct Email {
    transport: AsyncSmtpTransport<Tokio1Executor>,
    from: Mailbox,
    to: Mailboxes,
}

impl Email {
    pub fn new(setting: &str, to: &str, settings: &Settings) -> Result<Self, SetupError> {
        let to = addresses(to).ok_or_else(|| SetupError::invalid(setting, NOT_ADDRESSES))?;
        let server = Server::parse(settings.required(smtp::SETTING)?)?;
        let from = sender(settings.optional("EMAIL_FROM").unwrap_or("scanmill"), server.user.as_deref())
            .ok_or_else(|| SetupError::invalid("EMAIL_FROM", "is neither an e-mail address nor a name"))?;
        Ok(Self { transport: server.transport()?, from, to })
    }

    /// `recipients` replaces the channel's own.
    pub async fn send(
        &self,
        message: &Message,
        recipients: Option<&str>,
        key: Option<&str>,
        patience: Patience,
    ) -> Result<(), String> {
        let to = match recipients {
            Some(text) => {
                addresses(text).ok_or(format!("the Scan's recipient annotation {NOT_ADDRESSES}"))?
            }
            None => self.to.clone(),
        };
        let mail = to
            .into_iter()
            .fold(lettre::Message::builder(), lettre::message::MessageBuilder::to)
            .from(self.from.clone())
            .subject(&message.title)
            // Mail systems drop a second mail with the same ID.
            .message_id(key.map(|key| format!("<{key}@{}>", self.from.email.domain())))
            .multipart(MultiPart::alternative_plain_html(plain(message), html(message)))
            .map_err(|error| format!("cannot compose the mail: {error}"))?;
        let attempt = || async { self.transport.send(mail.clone()).await.map(drop).map_err(|e| setback(&e)) };
        patience.persist(attempt).await
    }
}

fn addresses(text: &str) -> Option<Mailboxes> {
    let list: Mailboxes = text.trim().parse().ok()?;
    (!text.trim().contains(char::is_control) && list.iter().next().is_some()).then_some(list)
}

/// `from` may be a bare name. The address is then the account's, which is the one most servers allow.
fn sender(from: &str, account: Option<&str>) -> Option<Mailbox> {
    if from.contains(char::is_control) {
        return None;
    }
    if from.contains('@') {
        return from.parse().ok();
    }
    let address = account.and_then(|account| account.parse().ok());
    Some(Mailbox::new(Some(from.to_owned()), address.or_else(|| Address::new("scanmill", "localhost").ok())?))
}

/// A server's own words stay out of the cause: they can quote the command that carried the password.
fn setback(error: &SmtpError) -> Setback {
    let Some(code) = error.status() else {
        return if error.is_client() {
            Setback::Lasting(format!(
                "the mail server lacks what {} asks for: {}",
                smtp::SETTING,
                root_cause(error)
            ))
        } else if error.is_response() {
            Setback::passing("the mail server's answer is not SMTP")
        } else {
            Setback::passing(format!("cannot reach the mail server: {}", root_cause(error)))
        };
    };
    let meaning = match u16::from(code) {
        530 | 534 | 535 | 538 => " (authentication failed)",
        550 | 551 | 553 => " (sender or recipient refused)",
        _ => "",
    };
    let cause = format!("the mail server answered {code}{meaning}");
    if error.is_transient() { Setback::passing(cause) } else { Setback::Lasting(cause) }
}

fn plain(message: &Message) -> String {
    let mut text = format!("{}\n", message.title);
    for section in &message.sections {
        let _ = write!(text, "\n{}\n  {}\n", section.heading, section.lines.join("\n  "));
    }
    text
}

fn html(message: &Message) -> String {
    let mut html = format!("<!doctype html>\n<h2>{}</h2>\n", partial_escape(&message.title));
    for section in &message.sections {
        let lines: Vec<_> = section.lines.iter().map(partial_escape).collect();
        let _ = writeln!(html, "<h3>{}</h3>\n<p>{}</p>", section.heading, lines.join("<br>\n"));
    }
    html
}
