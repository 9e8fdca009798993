//! The hooks that tell another system about a Scan.

pub(crate) mod defectdojo;
mod draft;
pub(crate) mod elasticsearch;
mod http;
pub(crate) mod notification;
mod retry;
mod shortfall;
mod webhook;

use std::io::Read;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use scanmill_api::{CallOutHook, Scan};
use scanmill_findings::Error;
use scanmill_transfer::Body;

use self::defectdojo::{DefectDojo, Import};
use self::elasticsearch::{Documents, Elasticsearch};
use self::notification::{Gist, Notification};
pub use self::retry::Patience;
use self::webhook::Webhook;
use crate::{DeliveryError, Meter, Settings, SetupError};

/// Whose network and credentials a call-out uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Host {
    /// The operator's, for a cluster-scoped hook. A Scan's annotations then choose nothing outside its namespace.
    Operator,
    /// Those of whoever made the Scan: a Job in its namespace, or `scanmill run`.
    Tenant,
}

/// A hook that calls out.
pub struct Callout {
    receiver: Receiver,
    name: String,
    host: Host,
    patience: Patience,
    report: Option<Body>,
}

enum Receiver {
    Webhook(Box<Webhook>),
    Notification(Notification),
    DefectDojo(Box<DefectDojo>),
    Elasticsearch(Box<Elasticsearch>),
}

/// A call-out that has all that it needs of the findings.
pub struct Letter {
    envelope: Envelope,
    name: String,
    host: Host,
    patience: Patience,
}

enum Envelope {
    Webhook(Box<Webhook>, Body),
    /// With each channel's counts, if there were findings.
    Notification(Notification, Option<Vec<Gist>>),
    DefectDojo(Box<DefectDojo>, Import),
    Elasticsearch(Box<Elasticsearch>, Documents),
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
    pub fn new(hook: CallOutHook, name: &str, settings: &Settings, host: Host) -> Result<Self, SetupError> {
        let receiver = match hook {
            CallOutHook::GenericWebhook => Receiver::Webhook(Box::new(Webhook::new(settings)?)),
            CallOutHook::Notification => Receiver::Notification(Notification::new(settings)?),
            CallOutHook::Defectdojo => Receiver::DefectDojo(Box::new(DefectDojo::new(settings)?)),
            CallOutHook::Elasticsearch => Receiver::Elasticsearch(Box::new(Elasticsearch::new(settings)?)),
        };
        Ok(Self { receiver, name: name.to_owned(), host, patience: Patience::default(), report: None })
    }

    /// Whether the hook may send the scanner's own report, which is then to be fetched for it.
    pub fn wants_report(hook: CallOutHook, scan: &Scan, known: &Settings) -> bool {
        hook == CallOutHook::Defectdojo && defectdojo::reads_report_of(scan, known)
    }

    pub fn with_report(self, report: Option<Body>) -> Self {
        Self { report, ..self }
    }

    pub fn with_patience(self, patience: Patience) -> Self {
        Self { patience, ..self }
    }

    /// Reads the findings, which are absent when the Scan failed before it had any. It blocks.
    pub fn compose(self, scan: &Scan, findings: Option<impl Read>, meter: &Meter) -> Result<Letter, Error> {
        let Self { receiver, name, host, patience, report } = self;
        let envelope = match receiver {
            Receiver::Webhook(webhook) => Envelope::Webhook(webhook, webhook::body(scan, findings, meter)?),
            Receiver::Notification(notification) => {
                let counts = findings.map(|file| notification.count(file, meter)).transpose()?;
                Envelope::Notification(notification, counts)
            }
            Receiver::DefectDojo(dojo) => {
                let import = dojo.compose(scan, findings, report, meter)?;
                Envelope::DefectDojo(dojo, import)
            }
            Receiver::Elasticsearch(cluster) => {
                Envelope::Elasticsearch(cluster, Documents::new(scan, findings, meter)?)
            }
        };
        Ok(Letter { envelope, name, host, patience })
    }
}

impl Letter {
    /// Tells every receiver about `scan`, with retries.
    pub async fn deliver(self, scan: &Scan) -> Result<Delivery, DeliveryError> {
        let key = |uid| utf8_percent_encode(&format!("{uid}.{}", self.name), ESCAPED_IN_KEYS).to_string();
        let idempotency_key = scan.metadata.uid.as_ref().map(key);
        let call = Call { scan, host: self.host, patience: self.patience, idempotency_key };
        match self.envelope {
            Envelope::Webhook(webhook, body) => webhook.deliver(&call, body).await,
            Envelope::Notification(notification, counts) => notification.deliver(&call, counts).await,
            Envelope::DefectDojo(dojo, import) => dojo.deliver(&call, import).await,
            Envelope::Elasticsearch(cluster, documents) => cluster.deliver(&call, documents).await,
        }
    }
}
