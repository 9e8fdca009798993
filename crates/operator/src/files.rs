//! A Scan's two files in storage: their keys, their URLs and the links in its status.

use std::time::Duration;

use scanmill_api::{Scan, ScanStatus};
use scanmill_plan::job::{Access, File, Role};
use scanmill_plan::links::Renewal;
use scanmill_storage::{Key, KeyError, MAX_URL_LIFETIME, ScanFields, Storage};
use scanmill_transfer::Method;

use crate::error::{Result, StartError};
use crate::metrics;
use crate::settings::Settings;

pub struct Files {
    pub storage: Storage,
    pub renewal: Renewal,
    scanner_urls: Duration,
    parser_urls: Duration,
    hook_urls: Duration,
}

impl Files {
    pub fn new(settings: &Settings) -> Result<Self, StartError> {
        // A URL that cannot be renewed must outlast the scan.
        let scanner_default =
            if settings.renewal_url.is_some() { Duration::from_hours(1) } else { MAX_URL_LIFETIME };
        Ok(Self {
            storage: Storage::new(&settings.storage)?.observed(metrics::storage_request),
            renewal: Renewal {
                period: settings.renew_links_after.try_into().unwrap_or(jiff::SignedDuration::MAX),
                started: jiff::Timestamp::now(),
            },
            scanner_urls: settings.pods.url_expiration_scan.unwrap_or(scanner_default),
            parser_urls: settings.pods.url_expiration_parser,
            hook_urls: settings.pods.url_expiration_hook,
        })
    }

    pub fn key(&self, scan: &Scan, file: File) -> Result<Key, KeyError> {
        let fields = ScanFields {
            uid: scan.uid_str(),
            namespace: scan.namespace_name(),
            name: scan.name(),
            scan_type: &scan.spec.scan_type,
            labels: scan.metadata.labels.as_ref(),
            annotations: scan.metadata.annotations.as_ref(),
        };
        self.storage.key(&fields, file.name(scan))
    }

    /// A URL for the Job of `role`.
    pub async fn grant(&self, scan: &Scan, role: &Role, access: Access) -> Result<String> {
        let lifetime = match role {
            Role::Scanner => self.scanner_urls,
            Role::Parser => self.parser_urls,
            Role::Hook(_) => self.hook_urls,
        };
        match access {
            // A hook may hear of a Scan that failed before its report had a name. Neither file exists.
            Access::Get(file) if file.name(scan).is_empty() => {
                self.sign(scan, Method::GET, File::Findings, lifetime).await
            }
            Access::Get(file) => self.sign(scan, Method::GET, file, lifetime).await,
            Access::Put(file) => self.sign(scan, Method::PUT, file, lifetime).await,
        }
    }

    /// The Scan's status with fresh links, once there is a report to link to.
    pub async fn linked_status(&self, scan: &Scan) -> Result<ScanStatus> {
        let mut status = scan.status.clone().unwrap_or_default();
        if self.key(scan, File::Report).is_ok() {
            let link = async |method, file| self.sign(scan, method, file, MAX_URL_LIFETIME).await.map(Some);
            status.raw_result_download_link = link(Method::GET, File::Report).await?;
            status.raw_result_head_link = link(Method::HEAD, File::Report).await?;
            status.finding_download_link = link(Method::GET, File::Findings).await?;
            status.finding_head_link = link(Method::HEAD, File::Findings).await?;
        }
        Ok(status)
    }

    /// The Scan as parsers and hooks are to see it. The cached copy has no links.
    pub async fn linked(&self, scan: &Scan) -> Result<Scan> {
        let status = Some(self.linked_status(scan).await?);
        Ok(Scan { metadata: scan.metadata.clone(), spec: scan.spec.clone(), status })
    }

    /// A file that has no valid key was never stored.
    pub async fn delete(&self, scan: &Scan) -> Result {
        let keys = [File::Report, File::Findings].into_iter().filter_map(|file| self.key(scan, file).ok());
        futures::future::try_join_all(keys.map(async |key| self.storage.delete(&key).await)).await?;
        Ok(())
    }

    async fn sign(&self, scan: &Scan, method: Method, file: File, lifetime: Duration) -> Result<String> {
        Ok(self.storage.sign(method, &self.key(scan, file)?, lifetime).await?.expose().to_owned())
    }
}
