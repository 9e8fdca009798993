//! The hooks that tell another system about a Scan: `generic-webhook` and `notification`.

mod http;
pub(crate) mod notification;
mod retry;
mod webhook;

use std::io::{self, Read};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use scanmill_api::{BuiltinHook, Scan};
use scanmill_findings::Error;

use self::notification::Notification;
pub use self::retry::Patience;
use self::webhook::Webhook;
use crate::{DeliveryError, Settings, SetupError};

/// A findings file of any size. It is read once, on a blocking thread.
pub type FindingsFile = Box<dyn Read + Send>;

/// Whose network and credentials a call-out uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Host {
    /// The operator's, for a cluster-scoped hook. A Scan's annotations then choose nothing.
    Operator,
    /// Those of whoever made the Scan: a Job in its namespace, or `scanmill run`.
    Tenant,
}

/// A hook that calls out, ready for any number of Scans.
pub struct Callout {
    receiver: Receiver,
    name: String,
    host: Host,
    patience: Patience,
}

enum Receiver {
    Webhook(Box<Webhook>),
    Notification(Notification),
}

/// What a call-out did.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Delivery {
    /// Messages that a receiver accepted.
    pub sent: usize,
    /// Annotations of the Scan that [`Host::Operator`] kept from taking effect. Their author should be told.
    pub ignored_annotations: Vec<&'static str>,
}

/// One Scan's turn, as each receiver sees it.
struct Call<'a> {
    scan: &'a Scan,
    host: Host,
    patience: Patience,
    /// The same for every attempt, in any process. It fits both an HTTP header and a mail's ID.
    idempotency_key: Option<String>,
}

const ESCAPED_IN_KEYS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');

impl Callout {
    /// `name` is that of the hook's definition.
    pub fn new(hook: BuiltinHook, name: &str, settings: &Settings, host: Host) -> Result<Self, SetupError> {
        let receiver = match hook {
            BuiltinHook::GenericWebhook => Receiver::Webhook(Box::new(Webhook::new(settings)?)),
            BuiltinHook::Notification => Receiver::Notification(Notification::new(settings)?),
            other => return Err(SetupError::invalid(other.name(), "is not a hook that calls out")),
        };
        Ok(Self { receiver, name: name.to_owned(), host, patience: Patience::default() })
    }

    pub fn with_patience(self, patience: Patience) -> Self {
        Self { patience, ..self }
    }

    /// Tells every receiver about `scan`. `findings` is absent when the Scan failed before it had any.
    ///
    /// Retries are included. Calling this again after an error would repeat the messages that did arrive.
    pub async fn deliver(
        &self,
        scan: &Scan,
        findings: Option<FindingsFile>,
    ) -> Result<Delivery, DeliveryError> {
        let key = |uid| utf8_percent_encode(&format!("{uid}.{}", self.name), ESCAPED_IN_KEYS).to_string();
        let idempotency_key = scan.metadata.uid.as_ref().map(key);
        let call = Call { scan, host: self.host, patience: self.patience, idempotency_key };
        match &self.receiver {
            Receiver::Webhook(webhook) => webhook.deliver(&call, findings).await,
            Receiver::Notification(notification) => notification.deliver(&call, findings).await,
        }
    }
}

async fn off_the_runtime<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(io::Error::from)?
}
