//! What the page learns of findings.
//!
//! It gets a list of *sources*, one for each subject, and fetches the findings of each whose version is new to it.
//! So the findings live in the browser, and this process keeps none.

use std::collections::HashMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use parking_lot::Mutex;
use scanmill_api::{ExceptionType, FindingException, FindingExceptionSpec};
use scanmill_findings::diff::Change;
use scanmill_findings::export::{Detail, write_row};
use scanmill_plan::exception::Exception;
use scanmill_plan::names::digest;
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::task::block_in_place;
use tokio::time::timeout;

use super::mirror::Mirror;
use crate::commands::{accept, coverage};
use crate::downloads::{self, Choose, Downloads};
use crate::marker::Marker;
use crate::present::{Record, Subject};
use crate::results::{last_failure, not_done};
use crate::when;

const PATIENCE: Duration = Duration::from_mins(2);

pub struct Sources {
    mirror: Arc<Mirror>,
    folder: PathBuf,
    /// By ID, as of the last state that was given out.
    listed: Mutex<HashMap<String, Subject>>,
}

#[derive(Deserialize)]
pub struct Wanted {
    sources: Vec<String>,
    /// Asks for the findings with this one alone, and for all their fields.
    fingerprint: Option<String>,
}

#[derive(Deserialize)]
pub struct Verdict {
    source: String,
    fingerprint: String,
    #[serde(rename = "type")]
    exception_type: ExceptionType,
    reason: String,
    until: String,
}

impl Sources {
    pub fn new(mirror: Arc<Mirror>, folder: &Path) -> Self {
        Self { mirror, folder: folder.into(), listed: Mutex::default() }
    }

    /// All that the page needs, but for findings and Scans.
    pub fn state(&self) -> Value {
        let Mirror { context, namespace, .. } = &*self.mirror;
        let (trouble, exceptions, reports, [no_series, no_coverage]) = {
            let state = self.mirror.state();
            let refusals = [state.series.refusal.clone(), state.coverage.refusal.clone()];
            (state.trouble.clone(), state.exceptions.clone(), state.coverage.list(), refusals)
        };
        let (is_listed, exceptions) = (exceptions.is_some(), exceptions.unwrap_or_default());
        let (subjects, mut doubts) = if is_listed { self.mirror.subjects() } else { <_>::default() };
        doubts
            .extend(no_series.map(|refusal| format!("Only the Scans that still exist are read: {refusal}")));

        let mut in_force = HashMap::new();
        let describe = |subject: &Subject| {
            let namespace = subject.namespace();
            let exceptions = in_force
                .entry(namespace.to_owned())
                .or_insert_with(|| digest_in_force(&exceptions.all, namespace));
            source(subject, exceptions)
        };
        let sources: Vec<_> = subjects.iter().map(describe).collect();
        *self.listed.lock() = subjects.into_iter().map(|subject| (id(&subject), subject)).collect();
        json!({
            "context": context, "namespace": namespace, "trouble": trouble, "isListed": is_listed,
            "warning": exceptions.warning, "doubts": doubts, "sources": sources, "noCoverage": no_coverage,
            "coverage": reports.iter().map(|report| coverage::object(report)).collect::<Vec<_>>(),
        })
    }

    /// A JSON list with the `id`, the `rows` and what was `lost` of each wanted source that still exists.
    pub async fn rows(&self, wanted: Wanted) -> Result<Vec<u8>> {
        let subjects: Vec<_> = wanted.sources.iter().filter_map(|id| self.subject(id).ok()).collect();
        let (cluster, folder) = (self.mirror.cluster(), TempDir::new_in(&self.folder)?);
        let downloads = Downloads::new(&cluster, folder.path());
        let all: Choose = Arc::new(|head, _| Some(head.fixed.map_or(Change::New, |_| Change::Fixed)));
        let records = downloads::each(&subjects, |subject| fetch(subject, &downloads, &all)).await;

        let mut marker = Marker::new(self.mirror.state().exceptions.clone().unwrap_or_default().all);
        let (mut output, fingerprint) = (b"[".to_vec(), wanted.fingerprint.as_deref());
        for record in &records {
            separate(&mut output);
            block_in_place(|| write_rows(&mut output, record, &all, fingerprint, &mut marker))?;
        }
        output.push(b']');
        Ok(output)
    }

    /// Gives the exception's name.
    pub async fn accept(&self, verdict: Verdict) -> Result<String> {
        let cluster = self.mirror.cluster().in_namespace(self.subject(&verdict.source)?.namespace());
        let spec = FindingExceptionSpec {
            exception_type: verdict.exception_type,
            reason: verdict.reason,
            expires: Time(
                when::future(&verdict.until).map_err(|cause| anyhow!("the end date is wrong: {cause}"))?,
            ),
            fingerprints: Some(vec![verdict.fingerprint.to_lowercase()]),
            matches: None,
        };
        let name = accept::name_of(&spec);
        accept::apply(&cluster.api(), FindingException::new(&name, spec)).await?;
        self.mirror.read_exceptions().await;
        Ok(name)
    }

    fn subject(&self, id: &str) -> Result<Subject> {
        self.listed.lock().get(id).cloned().context("its series or its Scan is gone")
    }
}

/// A download that hangs would keep the page from ever asking again.
async fn fetch(subject: &Subject, downloads: &Downloads<'_>, choose: &Choose) -> Record {
    timeout(PATIENCE, Record::fetch(subject, downloads, choose)).await.unwrap_or_else(|_| {
        let lost = vec![format!("The findings of {} take too long to fetch.", id(subject))];
        Record { subject: subject.clone(), file: None, lost }
    })
}

fn id(subject: &Subject) -> String {
    format!("{}/{}", subject.namespace(), subject.name())
}

/// Its version changes whenever its rows may have.
fn source(subject: &Subject, exceptions: &str) -> Value {
    let (files, failure) = match subject {
        Subject::Series(series) => {
            let record = series.spec.record.as_ref().map(|it| (&it.id, it.bytes, &it.result_at));
            (json!([series.metadata.uid, record]), last_failure(series))
        }
        Subject::Runs(runs) => {
            let versions = runs
                .with_findings()
                .into_iter()
                .map(|it| json!([it.uid_str(), it.metadata.resource_version]));
            (versions.collect(), not_done(&runs.last))
        }
    };
    let (targets, scan, doubt) =
        (subject.targets(), subject.last_scan(), failure.or_else(|| subject.incompleteness()));
    let version = format!("{:.16}", digest(&[&json!([files, targets]).to_string(), exceptions]));
    json!({"id": id(subject), "version": version, "namespace": subject.namespace(), "targets": targets, "scan": scan, "doubt": doubt})
}

fn digest_in_force(all: &[Arc<Exception>], namespace: &str) -> String {
    let in_force = all.iter().filter(|it| it.holds_in(Some(namespace)) && Timestamp::now() < it.expires());
    digest(&[&in_force.map(|it| json!(it.terms)).collect::<Value>().to_string()])
}

fn write_rows(
    output: &mut Vec<u8>,
    record: &Record,
    choose: &Choose,
    fingerprint: Option<&str>,
    marker: &mut Marker,
) -> Result<()> {
    let detail = fingerprint.map_or(Detail::Brief, |_| Detail::Whole);
    write!(output, r#"{{"id":{},"rows":["#, json!(id(&record.subject)))?;
    let damage = record.read(choose, |change, mut finding| {
        if fingerprint.is_none_or(|wanted| finding.fingerprint() == wanted) {
            marker.mark(Some(record.subject.namespace()), change, &mut finding);
            separate(output);
            write_row(output, &finding, detail)?;
        }
        Ok(())
    })?;
    Ok(write!(output, r#"],"lost":{}}}"#, json!(record.lost.iter().chain(&damage).collect::<Vec<_>>()))?)
}

/// Comes before each item of a JSON list.
fn separate(output: &mut Vec<u8>) {
    if output.last() != Some(&b'[') {
        output.push(b',');
    }
}
