//! The definitions that a Scan can use, and where each parser and hook runs.

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};
use scanmill_api::{
    BuiltinHook, HookKind, HookType, ParseDefinitionSpec, PodSettings, ResourceMode, ScanCompletionHookSpec,
    ScanTypeSpec, StringMap,
};
use scanmill_findings::Parser;

/// The definitions visible from one namespace. `mode` chooses between its own and the `Cluster*` kinds.
pub trait Catalog: Sync {
    fn scan_type(&self, mode: ResourceMode, name: &str) -> Option<Arc<Entry<ScanTypeSpec>>>;
    fn parser(&self, mode: ResourceMode, name: &str) -> Option<Arc<Entry<ParseDefinitionSpec>>>;
    fn hooks(&self, mode: ResourceMode) -> Vec<Arc<HookEntry>>;

    /// The hooks for a Scan of this mode: those of its own kind, and those of the other that ask for any mode.
    ///
    /// The two kinds may share a name. So the others get a prefix that no object's name can have.
    fn hooks_for(&self, mode: ResourceMode) -> Vec<Arc<HookEntry>> {
        let (other, prefix) = match mode {
            ResourceMode::NamespaceLocal => (ResourceMode::ClusterWide, "cluster"),
            ResourceMode::ClusterWide => (ResourceMode::NamespaceLocal, "local"),
        };
        let crosses = |it: &ScanCompletionHookSpec| {
            it.any_resource_mode == Some(true) && it.hook_type == HookType::ReadOnly
        };
        let others = self.hooks(other).into_iter().filter(|hook| hook.spec.as_ref().is_ok_and(crosses));
        let renamed = others
            .map(|hook| Entry { name: format!("{prefix}_{}", hook.name), ..Entry::clone(&hook) }.into());
        self.hooks(mode).into_iter().chain(renamed).collect()
    }
}

/// One definition, whichever of its two kinds it came from.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry<Spec> {
    pub name: String,
    pub labels: StringMap,
    /// Only those that are [`passed_on`].
    pub annotations: StringMap,
    /// Whether its settings may use the operator's own network and secrets. Never true of a tenant's.
    pub trusted: bool,
    /// The spec, or why it cannot be read.
    pub spec: Result<Spec, String>,
}

/// The labels or annotations that belong to secureCodeBox's API, and not to some tool.
pub fn passed_on(all: &StringMap) -> StringMap {
    all.iter()
        .filter(|(key, _)| key.contains("securecodebox.io/"))
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}

pub type HookEntry = Entry<ScanCompletionHookSpec>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    ScanType,
    ParseDefinition,
    ScanCompletionHook,
}

impl Kind {
    pub fn name(self, mode: ResourceMode) -> String {
        match mode {
            ResourceMode::NamespaceLocal => format!("{self:?}"),
            ResourceMode::ClusterWide => format!("Cluster{self:?}"),
        }
    }
}

/// Whether `selector` takes an object with these labels. No selector takes all.
pub fn selects(selector: Option<&LabelSelector>, labels: &StringMap) -> Result<bool, String> {
    let Some(selector) = selector else { return Ok(true) };
    Ok(Selector::try_from(selector.clone()).map_err(|error| error.0)?.matches(labels))
}

/// What a definition runs: an image of its own, or a built-in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Program<Builtin> {
    Image(String),
    Builtin(Builtin),
}

impl<Builtin> Program<Builtin> {
    fn choose(builtin: Option<Builtin>, pod: &PodSettings) -> Result<Self, String> {
        match (builtin, pod.image.clone().filter(|image| !image.is_empty())) {
            (Some(builtin), None) => Ok(Self::Builtin(builtin)),
            (None, Some(image)) => Ok(Self::Image(image)),
            (Some(_), Some(_)) => Err("it sets both image and builtin: remove one".into()),
            (None, None) => Err("it sets neither image nor builtin".into()),
        }
    }
}

pub fn parser_program(spec: &ParseDefinitionSpec) -> Result<Program<Parser>, String> {
    let builtin = spec.builtin.as_deref().map(builtin_parser).transpose()?;
    Program::choose(builtin, &spec.pod)
}

pub fn builtin_parser(name: &str) -> Result<Parser, String> {
    Parser::named(name).ok_or_else(|| {
        let known: Vec<_> = Parser::all().map(Parser::name).collect();
        format!("there is no built-in parser {name:?}; there are {}", known.join(", "))
    })
}

pub fn hook_program(spec: &ScanCompletionHookSpec) -> Result<Program<BuiltinHook>, String> {
    match Program::choose(spec.builtin, &spec.pod)? {
        Program::Builtin(hook) if hook.changes_findings() && spec.hook_type == HookType::ReadOnly => {
            Err(format!("{} changes findings, so it needs type: ReadAndWrite", hook.name()))
        }
        program => Ok(program),
    }
}

/// Whether a built-in hook runs inside the operator. A tenant's hook does so only if it neither
/// connects anywhere nor reads a Secret or ConfigMap; otherwise it is a Job in the tenant's namespace.
pub fn runs_in_process(hook: BuiltinHook, pod: &PodSettings, trusted: bool) -> bool {
    match hook.kind() {
        HookKind::Cascade => true,
        HookKind::Transform(_) => trusted || !refers_to_objects(pod),
        HookKind::CallOut(_) => trusted,
    }
}

/// Whether any setting comes from another object.
pub fn refers_to_objects(pod: &PodSettings) -> bool {
    pod.env.iter().flatten().any(|variable| variable.value_from.is_some())
        || pod.volume_mounts.iter().flatten().next().is_some()
}

/// The variables that are given as plain values.
pub fn literal_env(pod: &PodSettings) -> StringMap {
    scanmill_rules::variables::resolve(pod.env.iter().flatten(), &StringMap::new())
}

/// `NAME` in `[REGISTRY/...]securecodebox/NAME[:TAG][@DIGEST]`, which covers mirrors too.
pub fn stock_name(pod: &PodSettings) -> Option<&str> {
    let mut parts = pod.image.as_deref()?.rsplit('/');
    let name = parts.next()?.split([':', '@']).next();
    name.filter(|_| parts.next() == Some("securecodebox"))
}

/// The built-in twin of a stock hook image.
pub fn stock_hook(pod: &PodSettings) -> Option<BuiltinHook> {
    match stock_name(pod)?.strip_prefix("hook-")?.trim_end_matches("-hook") {
        "persistence-defectdojo" => Some(BuiltinHook::Defectdojo),
        "persistence-elastic" => Some(BuiltinHook::Elasticsearch),
        name => BuiltinHook::named(name),
    }
}
