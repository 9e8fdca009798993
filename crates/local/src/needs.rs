//! Finds what a Scan needs and this machine cannot give, before its scanner starts.

use std::path::Path;

use scanmill_api::{BuiltinHook, PodSettings, RESULTS_FOLDER, Scan};
use scanmill_plan::catalog::{
    Catalog, Kind, Program, builtin_parser, hook_program, parser_program, refers_to_objects, selects,
};
use scanmill_plan::job::check_scan_type;
use scanmill_plan::owner::parent_scan;

use crate::command::{ScannerCommand, needs_pod};

pub fn obstacles(scan: &Scan, catalog: &dyn Catalog) -> Vec<String> {
    let (mode, name) = (scan.spec.resource_mode, &scan.spec.scan_type);
    let Some(Ok(scan_type)) = catalog.scan_type(mode, name).map(|entry| entry.spec.clone()) else {
        let (kind, namespace) = (Kind::ScanType.name(mode), scan.namespace_name());
        return vec![format!("the manifests have no {kind} {name:?} for namespace {namespace}")];
    };
    if let Err(cause) = check_scan_type(&scan_type) {
        return vec![format!("{} {name} cannot be used: {cause}", Kind::ScanType.name(mode))];
    }

    let mut found = Vec::new();
    found.extend(scan.spec.suspend.then(|| "it is suspended".into()));
    found.extend(ScannerCommand::new(scan, &scan_type, Path::new(RESULTS_FOLDER)).err());

    let mut check = |kind: Kind, name: &str, verdict: Result<(), String>| {
        found.extend(verdict.err().map(|cause| format!("{} {name}: {cause}", kind.name(mode))));
    };
    let format = &scan_type.extract_results.result_type;
    let parser = match catalog.parser(mode, format) {
        Some(entry) => {
            entry.spec.clone().and_then(|spec| runs_here(parser_program(&spec)?, &spec.pod).map(drop))
        }
        None => builtin_parser(format).map(drop),
    };
    check(Kind::ParseDefinition, format, parser);

    let mut has_cascade_hook = false;
    for hook in catalog.hooks_for(mode) {
        if selects(scan.spec.hook_selector.as_deref(), &hook.labels) == Ok(true) {
            let builtin = hook.spec.clone().and_then(|spec| runs_here(hook_program(&spec)?, &spec.pod));
            has_cascade_hook |= builtin == Ok(BuiltinHook::CascadingScans);
            check(Kind::ScanCompletionHook, &hook.name, builtin.map(drop));
        }
    }
    // A child may leave the hook out on purpose.
    if scan.spec.cascades.is_some() && !has_cascade_hook && parent_scan(scan).is_none() {
        found.push("spec.cascades does nothing without a hook that has builtin: cascading-scans".into());
    }
    found
}

fn runs_here<Builtin>(program: Program<Builtin>, pod: &PodSettings) -> Result<Builtin, String> {
    match program {
        Program::Image(image) => Err(needs_pod(&format!("the image {image}"))),
        Program::Builtin(_) if refers_to_objects(pod) => {
            Err(needs_pod("a setting from valueFrom or a volume"))
        }
        Program::Builtin(builtin) => Ok(builtin),
    }
}
