//! `scanmill accept`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail};
use clap::Args;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::api::{Patch, PatchParams};
use kube::{Api, ResourceExt};
use scanmill_api::{
    ClusterFindingException, ClusterFindingExceptionSpec, ExceptionType, FindingException,
    FindingExceptionSpec,
};
use scanmill_findings::diff::Change;
use scanmill_findings::{FieldCondition, Filter};
use scanmill_plan::names;
use serde::Serialize;

use crate::cluster::{AnyKind, Cluster, Connection, Selection, brief};
use crate::output::{self, Output};
use crate::present::{Present, Reach, choosing};
use crate::terminal::{counted, say};
use crate::when;

const FINGERPRINT_LENGTH: usize = 32;
const SHORTEST_ID: usize = 6;
const LISTED: usize = 10;

#[derive(Debug, Args)]
pub struct Accept {
    /// The findings, by the ID that `scanmill findings` shows or by their fingerprint
    #[arg(value_name = "ID", required_unless_present = "fields", conflicts_with = "fields", value_parser = id)]
    ids: Vec<String>,
    /// The open findings that meet this condition now, as in rule=CVE-2021-3711; repeat it for several
    #[arg(long = "field", value_name = "FIELD=VALUE")]
    fields: Vec<FieldCondition>,
    /// Why they need no action
    #[arg(long)]
    reason: String,
    /// When they count again, as in 30d or 2030-01-31
    #[arg(long, visible_alias = "for", value_name = "WHEN", value_parser = when::future)]
    until: Timestamp,
    /// Say that they are wrong, and not that their risk is accepted
    #[arg(long)]
    false_positive: bool,
    /// The exception's name. One that exists is replaced [default: made from the fingerprints]
    #[arg(long)]
    name: Option<String>,
    /// Write a ClusterFindingException, which holds in every namespace
    #[arg(long)]
    cluster_wide: bool,
    /// Print the exception, and do not write it
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    connection: Connection,
}

fn id(text: &str) -> Result<String, &'static str> {
    let id = text.trim().to_lowercase();
    (id.len() >= SHORTEST_ID).then_some(id).ok_or("give at least 6 characters")
}

/// Accepting the same findings again replaces the exception.
pub(super) fn name_of(spec: &FindingExceptionSpec) -> String {
    names::derived("accepted", &spec.fingerprints.iter().flatten().map(String::as_str).collect::<Vec<_>>())
}

pub(super) async fn apply<K: AnyKind + Serialize>(api: &Api<K>, exception: K) -> Result<()> {
    let (name, params) = (exception.name_any(), PatchParams::apply("scanmill").force());
    let written = api.patch(&name, &params, &Patch::Apply(exception)).await;
    written.map(drop).map_err(brief).context("cannot write the exception")
}

impl Accept {
    pub async fn run(self) -> Result<()> {
        let fingerprints = Vec::from_iter(self.fingerprints().await?);
        let spec = FindingExceptionSpec {
            exception_type: if self.false_positive {
                ExceptionType::FalsePositive
            } else {
                ExceptionType::AcceptedRisk
            },
            reason: self.reason.clone(),
            expires: Time(self.until),
            fingerprints: Some(fingerprints),
            matches: None,
        };
        let name = self.name.clone().unwrap_or_else(|| name_of(&spec));
        if self.cluster_wide {
            let exception = ClusterFindingException::new(&name, ClusterFindingExceptionSpec(spec));
            return self.write(exception, Cluster::everywhere).await;
        }
        let mut exception = FindingException::new(&name, spec);
        exception.metadata.namespace.clone_from(&self.connection.namespace);
        self.write(exception, Cluster::api).await
    }

    async fn write<K: AnyKind + Serialize>(&self, exception: K, api: fn(&Cluster) -> Api<K>) -> Result<()> {
        if self.dry_run {
            return output::print(&exception, Output::Yaml);
        }
        let name = exception.name_any();
        apply(&api(&self.connection.open().await?), exception).await?;
        let (kind, until) = (K::kind(&()).to_lowercase(), self.until.strftime("%F %R UTC"));
        output::print_lines([format!("{kind}/{name} holds until {until}")])
    }

    /// Whole fingerprints in a manifest need no cluster. Any other must be that of an open finding.
    async fn fingerprints(&self) -> Result<BTreeSet<String>> {
        if self.dry_run && self.fields.is_empty() && self.ids.iter().all(|id| id.len() == FINGERPRINT_LENGTH)
        {
            return Ok(self.ids.iter().cloned().collect());
        }
        let (cluster, selection) =
            (self.connection.open().await?, Selection::of_namespaces(self.cluster_wide));
        let (filter, mut found) =
            (self.fields.iter().cloned().fold(Filter::default(), Filter::with_field), BTreeMap::new());
        let open =
            choosing(filter.clone(), |head, _| (head.fixed.is_none() && !head.gap).then_some(Change::New));
        Present::fetch(&cluster, &selection, Reach::default(), open).await?.each(|finding| {
            let fingerprint = finding.fingerprint().to_lowercase();
            if filter.matches(&finding)
                && (self.ids.is_empty() || self.ids.iter().any(|id| fingerprint.starts_with(id)))
            {
                let shown = finding.without_secrets();
                found.insert(fingerprint, format!("{} {}", shown.facts().title, shown.facts().place()));
            }
        })?;
        for id in &self.ids {
            match found.keys().filter(|fingerprint| fingerprint.starts_with(id)).count() {
                0 => bail!("no open finding in {} has the ID {id}", selection.place(&cluster)),
                1 => {}
                count => {
                    bail!("{count} findings have an ID that starts with {id}: give more of the fingerprint")
                }
            }
        }
        if found.is_empty() {
            bail!("no open finding in {} meets these conditions", selection.place(&cluster));
        }
        say(format_args!("It covers {}:", counted(found.len(), "finding")));
        found.values().take(LISTED).for_each(|finding| say(format_args!("  {finding}")));
        Ok(found.into_keys().collect())
    }
}
