//! `scanmill validate`: what the API server and the webhook would say to `kubectl create`.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{Write, stdout};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use kube::ResourceExt;
use scanmill_api::{Resource, StringMap, TolerationPolicy};
use scanmill_plan::admission::{Check, Policies, Schemas, oversize};
use scanmill_plan::discovery::check_policy;
use scanmill_rules::fault::FieldFault;
use serde::Deserialize;

use crate::manifest::{self, Document, Fault};
use crate::terminal::{line, say};

/// The API server gives every namespace this label.
const NAME_LABEL: &str = "kubernetes.io/metadata.name";

#[derive(Debug, clap::Args)]
pub struct Validate {
    /// Files or folders; - is standard input. The TolerationPolicies and Namespaces among them apply to the rest
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Also read the folders within folders
    #[arg(short = 'R', long)]
    recursive: bool,
    /// The namespace of objects that name none
    #[arg(short, long, default_value = "default")]
    namespace: String,
}

/// What the files say of the cluster that they are meant for.
#[derive(Default)]
struct Surroundings {
    policies: Vec<(String, TolerationPolicy)>,
    namespaces: BTreeMap<String, StringMap>,
}

impl Validate {
    pub fn run(self) -> Result<()> {
        let (mut schemas, mut surroundings) = (Schemas::default(), Surroundings::default());
        let (mut faults, mut accepted) = (Vec::new(), Vec::new());
        for document in manifest::read(&self.files, self.recursive) {
            let admitted = document
                .map_err(|fault| vec![fault])
                .and_then(|document| Ok(surroundings.admit(&document, &mut schemas)?.then_some(document)));
            match admitted {
                Ok(document) => accepted.extend(document),
                Err(found) => faults.extend(found),
            }
        }
        faults.extend(surroundings.review(&accepted, &self.namespace));

        faults.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
        let mut output = stdout().lock();
        for fault in &faults {
            writeln!(output, "{}", line(fault))?;
        }
        ensure!(faults.is_empty(), "faults found: {}", faults.len());
        ensure!(!accepted.is_empty(), "these files hold none of scanmill's kinds");
        Ok(writeln!(output, "Objects checked: {}. No faults.", accepted.len())?)
    }
}

fn refuse(document: &Document, faults: &[FieldFault]) -> Result<(), Vec<Fault>> {
    let faults: Vec<_> = faults.iter().map(|fault| document.fault(&fault.field, &fault.message)).collect();
    if faults.is_empty() { Ok(()) } else { Err(faults) }
}

impl Surroundings {
    /// Plays the API server. Says whether the object is one of ours.
    fn admit(&mut self, document: &Document, schemas: &mut Schemas) -> Result<bool, Vec<Fault>> {
        let metadata = &document.value["metadata"];
        if let ("Namespace", Some(name)) = (document.kind(), metadata["name"].as_str()) {
            let labels = Option::<StringMap>::deserialize(&metadata["labels"]);
            let labels = labels.map_err(|error| vec![document.fault("metadata.labels", error)])?;
            self.namespaces.insert(name.into(), labels.unwrap_or_default());
        }
        let Some(resource) = document.resource()? else { return Ok(false) };
        let stored = document.as_stored();
        refuse(document, oversize(&stored).as_slice())?;
        refuse(document, &schemas.faults(&stored))?;
        let faults = match resource {
            Resource::DiscoveryPolicy(it) => check_policy("any", &it.name_any(), &it.spec),
            Resource::ClusterDiscoveryPolicy(it) => check_policy("", &it.name_any(), &it.spec.0),
            Resource::TolerationPolicy(policy) => {
                self.policies.push((policy.name_any(), *policy));
                Vec::new()
            }
            _ => Vec::new(),
        };
        refuse(document, &faults).map(|()| true)
    }

    /// Plays the webhook.
    fn review(&self, documents: &[Document], default_namespace: &str) -> Vec<Fault> {
        let (mut faults, mut unknown) = (Vec::new(), BTreeSet::new());
        for document in documents {
            let Some(check) = Check::of(document.kind()) else { continue };
            let namespace = document.value["metadata"]["namespace"].as_str().unwrap_or(default_namespace);
            let mut labels = self.namespaces.get(namespace).cloned().unwrap_or_else(|| {
                unknown.insert(namespace);
                StringMap::new()
            });
            labels.insert(NAME_LABEL.into(), namespace.into());
            let policies = self.policies.iter().map(|(name, policy)| (name.as_str(), &policy.spec));
            let found = check.review(&document.as_stored(), None, &Policies::selecting(&labels, policies));
            faults.extend(refuse(document, &found).err().into_iter().flatten());
        }
        if self.policies.iter().any(|(_, policy)| policy.spec.namespace_selector.is_some()) {
            for name in unknown {
                say(format_args!("Namespace {name:?} is not in the files, so policies see only its name."));
            }
        }
        faults
    }
}
