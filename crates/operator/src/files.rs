//! The files of Scans and series in storage: their keys, their URLs and the links that readers follow.

use std::io::BufReader;
use std::time::Duration;

use futures::future::try_join_all;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use scanmill_api::{Scan, ScanSeries, ScanState, ScanStatus, limits};
use scanmill_plan::home::{Home, Place, Record};
use scanmill_plan::job::{Access, File, Role, SERIES_FILE};
use scanmill_plan::links::Renewal;
use scanmill_plan::names;
use scanmill_storage::{BRIEF_URL_LIFETIME, Key, KeyError, MAX_URL_LIFETIME, ScanFields, Storage};
use scanmill_transfer::Method;

use crate::error::{Result, StartError};
use crate::metrics;
use crate::settings::Settings;

pub struct Files {
    pub storage: Storage,
    pub renewal: Renewal,
    renewal_url: Option<String>,
    scanner_urls: Duration,
    parser_urls: Duration,
    hook_urls: Duration,
}

impl Files {
    pub fn new(settings: &Settings) -> Result<Self, StartError> {
        let storage = Storage::new(&settings.storage)?.observed(metrics::storage_request);
        let (mut scanner_urls, mut period) = (Duration::from_hours(1), settings.renew_links_after);
        // What nobody can ask to have renewed must last, or be renewed unasked.
        if settings.renewal_url.is_none() {
            scanner_urls = MAX_URL_LIFETIME;
            period = storage.credential_life().map_or(period, |life| period.min(life * 4 / 5));
        }
        Ok(Self {
            storage,
            renewal: Renewal {
                period: period.try_into().unwrap_or(jiff::SignedDuration::MAX),
                started: jiff::Timestamp::now(),
            },
            renewal_url: settings.renewal_path("links"),
            scanner_urls: settings.pods.url_expiration_scan.unwrap_or(scanner_urls),
            parser_urls: settings.pods.url_expiration_parser,
            hook_urls: settings.pods.url_expiration_hook,
        })
    }

    pub fn key(&self, place: &Place, file: File) -> Result<Key, KeyError> {
        self.key_in(place.home(), place.scan, file)
    }

    /// The URLs for the Job of `role`. A built-in hook that only tells of findings gets the marked ones, if there are any.
    pub async fn grant(
        &self,
        place: &Place<'_>,
        role: &Role,
        accesses: &[Access],
        is_builtin: bool,
    ) -> Result<Vec<String>> {
        let only_tells = is_builtin && accesses.iter().all(|access| matches!(access, Access::Get(_)));
        let is_marked =
            only_tells && self.storage.head(&self.key(place, File::MarkedFindings)?).await?.is_some();
        let lifetime = match role {
            Role::Scanner => self.scanner_urls,
            Role::Parser => self.parser_urls,
            Role::Hook(_) => self.hook_urls,
        };
        let sign = |&access| match access {
            // A hook may hear of a Scan that failed before its report had a name. Neither file exists.
            Access::Get(file) if file.name(place.scan).is_empty() => {
                self.sign(place, Method::GET, File::Findings, lifetime)
            }
            Access::Get(File::Findings) if is_marked => {
                self.sign(place, Method::GET, File::MarkedFindings, lifetime)
            }
            Access::Get(file) => self.sign(place, Method::GET, file, lifetime),
            Access::Put(file) => self.sign(place, Method::PUT, file, lifetime),
        };
        try_join_all(accesses.iter().map(sign).collect::<Vec<_>>()).await
    }

    pub async fn brief_link(&self, place: &Place<'_>, method: Method, file: File) -> Result<String> {
        self.sign(place, method, file, BRIEF_URL_LIFETIME).await
    }

    /// The Scan's status with fresh links, once there is a report to link to.
    pub async fn linked_status(&self, place: &Place<'_>) -> Result<ScanStatus> {
        let (scan, mut status) = (place.scan, place.scan.status.clone().unwrap_or_default());
        if self.key(place, File::Report).is_ok() {
            let link = async |method, file| self.sign(place, method, file, MAX_URL_LIFETIME).await.map(Some);
            status.raw_result_download_link = link(Method::GET, File::Report).await?;
            status.raw_result_head_link = link(Method::HEAD, File::Report).await?;
            status.finding_download_link = link(Method::GET, File::Findings).await?;
            status.finding_head_link = link(Method::HEAD, File::Findings).await?;
            if scan.state() > ScanState::Scanning || scan.runner().is_some_and(|it| it.outcome.is_some()) {
                status.output_download_link = link(Method::GET, File::Output).await?;
            }
            status.link_renewal_url = self.renewal_url_of(scan.namespace_name(), scan.name());
        }
        Ok(status)
    }

    /// The Scan as parsers and hooks are to see it. The cached copy has no links.
    pub async fn linked(&self, place: &Place<'_>) -> Result<Scan> {
        let status = Some(self.linked_status(place).await?);
        Ok(Scan { metadata: place.scan.metadata.clone(), spec: place.scan.spec.clone(), status })
    }

    /// The record in a home that `scan` only claims. Whatever else lies there is no record.
    pub async fn record(&self, home: &Home, scan: &Scan) -> Result<Option<Record>> {
        let Ok(key) = self.key_in(home, scan, File::Record) else { return Ok(None) };
        match self.storage.download(&key, limits::MAX_OBJECT_BYTES as u64).await {
            Err(scanmill_transfer::Error::OverLimit { .. }) => Ok(None),
            stored => Ok(stored?.and_then(|(_, json)| serde_json::from_reader(BufReader::new(json)).ok())),
        }
    }

    /// A file that has no valid key was never stored.
    pub async fn delete(&self, place: &Place<'_>) -> Result {
        let keys: Vec<_> = File::ALL.into_iter().filter_map(|file| self.key(place, file).ok()).collect();
        try_join_all(keys.iter().map(|key| self.storage.delete(key))).await?;
        Ok(())
    }

    /// Whoever writes a ScanSeries chooses its `id`, so the key is bound to its namespace and its name too.
    pub fn series_key(&self, series: &ScanSeries, id: &str) -> Result<Key, KeyError> {
        let (namespace, name) = (series.namespace_name(), series.name());
        let uid = format!("series-{:.32}", names::digest(&[namespace, name, id]));
        let fields =
            ScanFields { uid: &uid, namespace, name: &uid, scan_type: "series", ..Default::default() };
        self.storage.key(&fields, SERIES_FILE)
    }

    /// Signs the link to the series' record anew.
    pub async fn link_series(&self, series: &mut ScanSeries) -> Result {
        let Some(mut record) = series.spec.record.take() else { return Ok(()) };
        let link =
            self.storage.sign(Method::GET, &self.series_key(series, &record.id)?, MAX_URL_LIFETIME).await?;
        (record.download_link, record.signed_at) = (link.expose().into(), Time(jiff::Timestamp::now()));
        record.link_renewal_url = self.renewal_url_of(series.namespace_name(), series.name());
        series.spec.record = Some(record);
        Ok(())
    }

    pub async fn brief_series_link(&self, series: &ScanSeries, id: &str) -> Result<String> {
        Ok(self
            .storage
            .sign(Method::GET, &self.series_key(series, id)?, BRIEF_URL_LIFETIME)
            .await?
            .expose()
            .into())
    }

    fn renewal_url_of(&self, namespace: &str, name: &str) -> Option<String> {
        self.renewal_url.as_ref().map(|url| format!("{url}/{namespace}/{name}"))
    }

    fn key_in(&self, home: &Home, scan: &Scan, file: File) -> Result<Key, KeyError> {
        let fields = ScanFields {
            uid: &home.uid,
            namespace: &home.namespace,
            name: &home.name,
            scan_type: home.scan_type.as_ref().unwrap_or(&scan.spec.scan_type),
            labels: Some(&home.labels),
            annotations: Some(&home.annotations),
        };
        let key = self.storage.key(&fields, file.name(scan))?;
        // A namespace that has used up its share must still be able to end its Scans.
        Ok(if file == File::Record { key.owned_by(None) } else { key })
    }

    async fn sign(
        &self,
        place: &Place<'_>,
        method: Method,
        file: File,
        lifetime: Duration,
    ) -> Result<String> {
        Ok(self.storage.sign(method, &self.key(place, file)?, lifetime).await?.expose().to_owned())
    }
}
