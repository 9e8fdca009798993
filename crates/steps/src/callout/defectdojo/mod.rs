//! `defectdojo`: imports a Scan's report, or else its findings, into a test in DefectDojo.
//!
//! Each attempt looks for an object before it makes one, and imports into a test that exists, so a repeat
//! adds nothing.

mod api;
mod destination;
mod form;
mod generic;
mod importer;

use std::io::Read;
use std::time::Duration;

use jiff::Timestamp;
use scanmill_api::Scan;
use scanmill_findings::Error;
use scanmill_transfer::Body;
use serde_json::json;

use self::api::{Api, Object};
use self::destination::Destination;
use self::form::Form;
use self::generic::{GenericFile, shortfall_file};
use self::importer::Importer;
use super::http::{Endpoint, authorization};
use super::retry::Setback;
use super::shortfall::{Shortfall, read_findings};
use super::{Call, Delivery, Patience};
use crate::{DeliveryError, Meter, Settings, SetupError};

pub(crate) const LOW_PRIVILEGED: &str = "DEFECTDOJO_LOW_PRIVILEGED_MODE";
const SEND_REPORTS: &str = "DEFECTDOJO_SEND_REPORTS";
/// The one that a new installation has.
const DEFAULT_PRODUCT_TYPE: u64 = 1;
/// It answers only when it has stored every finding.
const TIMEOUTS_PER_IMPORT: u32 = 20;

pub(super) struct DefectDojo {
    api: Api,
    is_low_privileged: bool,
    sends_reports: bool,
}

pub(super) struct Import {
    results: Results,
    shortfall: Option<Shortfall>,
}

enum Results {
    File(Importer, Body),
    /// The Scan failed before it had any, or its importer would.
    None,
    ReportLost,
}

struct Upload<'a> {
    test: &'a str,
    importer: Importer,
    file: Body,
    minimum_severity: &'a str,
    closes_old_findings: bool,
    may_create_test: bool,
}

impl<'a> Upload<'a> {
    /// A report's importer knows nothing of gaps, so they are told in a test of their own. `None` lifts it.
    fn warning(test: &'a str, shortfall: Option<&Shortfall>) -> Self {
        Self {
            test,
            importer: Importer::GENERIC,
            file: shortfall_file(shortfall),
            minimum_severity: "Info",
            closes_old_findings: true,
            may_create_test: shortfall.is_some(),
        }
    }
}

pub(super) fn reads_report_of(scan: &Scan, known: &Settings) -> bool {
    Importer::of_report(scan).is_some() && !matches!(known.switch(SEND_REPORTS), Ok(Some(false)))
}

pub(crate) fn supports<'a>(
    known: &Settings,
    mount_paths: impl IntoIterator<Item = &'a str>,
) -> Result<(), SetupError> {
    if mount_paths.into_iter().any(|path| path.contains("cacerts") || path.contains("/java")) {
        return Err(SetupError::Unsupported("a Java trust store".into()));
    }
    known.switch(LOW_PRIVILEGED).map(drop)
}

impl DefectDojo {
    pub fn new(settings: &Settings) -> Result<Self, SetupError> {
        let (url, key) = ("DEFECTDOJO_URL", "DEFECTDOJO_APIKEY");
        let credentials = authorization(key, "Token", settings.required(key)?)?;
        Ok(Self {
            api: Api(Endpoint::new(url, settings.required(url)?, credentials)?),
            is_low_privileged: settings.switch(LOW_PRIVILEGED)?.unwrap_or(false),
            sends_reports: settings.switch(SEND_REPORTS)?.unwrap_or(true),
        })
    }

    pub fn compose(
        &self,
        scan: &Scan,
        findings: Option<impl Read>,
        report: Option<Body>,
        meter: &Meter,
    ) -> Result<Import, Error> {
        let importer = Importer::of_report(scan).filter(|_| self.sends_reports);
        let (has_findings, mut generic) = (findings.is_some(), GenericFile::new(meter.bytes())?);
        let shortfall = read_findings(scan, findings, meter, |finding| {
            if importer.is_some() || finding.is_gap() { Ok(()) } else { generic.add(&finding) }
        })?;
        let results = match (importer, report) {
            _ if !has_findings => Results::None,
            (Some(importer), _) if importer.needs_whole_scan && shortfall.is_some() => Results::None,
            (None, _) => Results::File(Importer::GENERIC, generic.finish()?),
            (Some(importer), Some(report)) => Results::File(importer, report),
            (Some(_), None) => Results::ReportLost,
        };
        Ok(Import { results, shortfall })
    }

    pub async fn deliver(&self, call: &Call<'_>, import: Import) -> Result<Delivery, DeliveryError> {
        self.import(call, import).await.map_err(|cause| DeliveryError::of("DefectDojo", cause))
    }

    async fn import(
        &self,
        call: &Call<'_>,
        Import { results, shortfall }: Import,
    ) -> Result<Delivery, String> {
        let to = Destination::of(call.scan, call.host)?;
        let is_whole = shortfall.is_none();
        let results = match results {
            Results::ReportLost => return Err("the report is no longer in storage".into()),
            Results::None => None,
            Results::File(importer, file) => Some(Upload {
                test: &to.test,
                importer,
                file,
                minimum_severity: to.minimum_severity,
                closes_old_findings: is_whole,
                may_create_test: true,
            }),
        };
        let product = call.patience.persist(|| self.product(&to)).await?;
        let engagement = call.patience.persist(|| self.engagement(&to, product)).await?;
        let send = |upload| self.upload(&to, engagement, upload, call.patience);
        let not_scanned = format!("{}: not scanned", to.test);

        // The warning is raised before partial results, and lifted after whole ones.
        if !is_whole {
            send(Upload::warning(&not_scanned, shortfall.as_ref())).await?;
        }
        if let Some(results) = results
            && let Err(cause) = send(results).await
        {
            // A failed import may leave an empty test behind. Its cause matters more than the warning's.
            let shortfall = Shortfall { outcome: "not imported", cause };
            send(Upload::warning(&not_scanned, Some(&shortfall))).await.ok();
            return Err(shortfall.cause);
        }
        if is_whole {
            send(Upload::warning(&not_scanned, None)).await?;
        }
        Ok(Delivery { sent: 1, ignored_annotations: to.ignored_annotations.clone() })
    }

    async fn product_type(&self, name: &str) -> Result<u64, Setback> {
        let (kind, filters) = ("product_types", [("name", name)]);
        match self.api.find(kind, &filters, named(name)).await? {
            Some(found) => Ok(found.id),
            None if self.is_low_privileged => Err(Setback::Lasting(format!(
                "there is no product type {name:?}, and with {LOW_PRIVILEGED} none is made"
            ))),
            None => self.api.create(kind, &json!({"name": name}), &filters, named(name)).await,
        }
    }

    async fn product(&self, to: &Destination<'_>) -> Result<u64, Setback> {
        let (kind, filters) = ("products", [("name_exact", &*to.product)]);
        if let Some(found) = self.api.find(kind, &filters, named(&to.product)).await? {
            return Ok(found.id);
        }
        let product_type = match to.product_type {
            Some(name) => self.product_type(name).await?,
            None => DEFAULT_PRODUCT_TYPE,
        };
        let product = json!({
            "name": to.product,
            "description": to.product_description.unwrap_or(&to.product),
            "prod_type": product_type,
            "tags": to.product_tags,
        });
        self.api.create(kind, &product, &filters, named(&to.product)).await
    }

    async fn engagement(&self, to: &Destination<'_>, product: u64) -> Result<u64, Setback> {
        let (kind, product_id) = ("engagements", product.to_string());
        let mut filters = vec![("product", &*product_id), ("name", &*to.engagement)];
        filters.extend(to.version.map(|version| ("version", version)));
        let is_wanted = |it: &Object| {
            named(&to.engagement)(it) && it.version.as_deref().filter(|it| !it.is_empty()) == to.version
        };
        if let Some(found) = self.api.find(kind, &filters, is_wanted).await? {
            return Ok(found.id);
        }
        let day = to.looked_at.strftime("%F").to_string();
        let engagement = json!({
            "product": product,
            "name": to.engagement,
            "version": to.version,
            "tags": to.engagement_tags,
            "deduplication_on_engagement": to.deduplicates_on_engagement,
            "engagement_type": "CI/CD",
            "status": "In Progress",
            "target_start": day,
            "target_end": day,
        });
        self.api.create(kind, &engagement, &filters, is_wanted).await
    }

    async fn upload(
        &self,
        to: &Destination<'_>,
        engagement: u64,
        upload: Upload<'_>,
        patience: Patience,
    ) -> Result<(), String> {
        let limit = patience.sending(upload.file.size()).timeout * TIMEOUTS_PER_IMPORT;
        let (engagement, patience) =
            (engagement.to_string(), Patience { timeout: limit + patience.timeout, ..patience });
        patience.persist(|| self.attempt_upload(to, &engagement, &upload, limit)).await
    }

    async fn attempt_upload(
        &self,
        to: &Destination<'_>,
        engagement: &str,
        upload: &Upload<'_>,
        limit: Duration,
    ) -> Result<(), Setback> {
        let filters =
            [("engagement", engagement), ("title", upload.test), ("scan_type", upload.importer.name)];
        let is_wanted = |it: &Object| named(upload.test)(it) && it.tags.contains(&to.test_tag);
        let test = self.api.find("tests", &filters, is_wanted).await?;
        let imported_run = test.as_ref().and_then(|test| test.build_id.as_ref()?.parse::<Timestamp>().ok());
        // It would close what a later run has found, and open what that has not.
        if imported_run > Some(to.looked_at) {
            return Ok(());
        }
        let (test, looked_at) = (test.map(|test| test.id.to_string()), to.looked_at.to_string());
        let (action, parent, closes) = match &test {
            Some(test) => ("reimport-scan", ("test", &**test), upload.closes_old_findings),
            // A first import would close the findings of the engagement's other tests.
            None if upload.may_create_test => ("import-scan", ("engagement", engagement), false),
            None => return Ok(()),
        };
        let mut fields = vec![
            parent,
            ("scan_type", upload.importer.name),
            ("test_title", upload.test),
            ("build_id", &looked_at),
            ("minimum_severity", upload.minimum_severity),
            ("close_old_findings", if closes { "true" } else { "false" }),
        ];
        // Tags in a later import would replace those that people have added.
        fields.extend(test.is_none().then_some(("tags", &*to.test_tag)));
        let form = Form::new(&fields, upload.importer.file_name, upload.file.clone())?;
        self.api.import(action, form, limit).await
    }
}

fn named(name: &str) -> impl Fn(&Object) -> bool {
    move |object| object.name.as_deref() == Some(name)
}
