//! The hook reconciler: runs built-in hooks in process.

use std::sync::Arc;

use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt};
use scanmill_api::{BuiltinHook, Scan, StringMap};
use scanmill_builtins::{Host, stage};
use scanmill_plan::catalog::HookEntry;
use scanmill_plan::job::File;
use scanmill_plan::lifecycle::{HookAction, HookResult, Notice};

use super::Reconcile;
use crate::api::{self, Created};
use crate::error::Result;
use crate::hook_settings;
use crate::lanes::Lane;

/// A wide cascade takes this much of the request limit, and leaves the rest to other Scans.
const CHILDREN_AT_ONCE: usize = 8;

impl Reconcile<'_> {
    pub(super) async fn hook_action(&mut self, action: &HookAction) -> Result<Vec<HookResult>> {
        self.turn.label("hook");
        match action {
            HookAction::Transform(builtin, hook) => Ok(vec![self.transform(*builtin, hook).await?]),
            HookAction::Cascade { hook, aliases } => Ok(vec![self.cascade(hook, aliases).await?]),
            HookAction::CallOut(hooks) => {
                self.enter(Lane::CallOuts)?;
                self.findings = None;
                if let Err(cause) = self.findings_size().await? {
                    return Ok(hooks
                        .iter()
                        .map(|(_, hook)| HookResult::failed(&hook.name, &cause))
                        .collect());
                }
                let scan = self.operator.files.linked(self.scan()).await?;
                // Everything that can fail and be retried comes before the first message.
                let calls =
                    try_join_all(hooks.iter().map(|(builtin, hook)| self.prepare(*builtin, hook, &scan)))
                        .await?;
                Ok(futures::future::join_all(calls).await)
            }
        }
    }

    async fn transform(&mut self, builtin: BuiltinHook, hook: &Arc<HookEntry>) -> Result<HookResult> {
        let (name, limit) = (hook.name.clone(), self.findings_limit());
        let settings = match hook_settings::resolve(self.operator, hook).await? {
            Ok(settings) => settings,
            Err(cause) => return Ok(HookResult::failed(&name, cause)),
        };
        let outcome =
            self.with_findings(move |findings| stage::transform(&name, builtin, &settings, findings, limit));
        Ok(outcome.await?.unwrap_or_else(|cause| HookResult::failed(&hook.name, cause)))
    }

    async fn cascade(&mut self, hook: &str, aliases: &StringMap) -> Result<HookResult> {
        let (mut rules, mut unreadable) = (Vec::new(), Vec::new());
        for (_, rule) in self.operator.caches.rules.list_in(&self.key.namespace) {
            match rule {
                Ok(rule) => rules.push(rule),
                Err(rule) => {
                    unreadable.push(Notice::warning("InvalidCascadingRule", format!("CascadingRule {rule}")));
                }
            }
        }
        let (name, parent, aliases) = (hook.to_owned(), self.scan().clone(), aliases.clone());
        let outcome = self.with_findings(move |findings| {
            stage::cascade(&name, &parent, rules.iter().map(Arc::as_ref), &aliases, findings)
        });
        let (mut result, children) =
            outcome.await?.unwrap_or_else(|cause| (HookResult::failed(hook, cause), Vec::new()));
        result.notices.extend(unreadable);
        if let Some(refusal) = self.create_children(children).await? {
            result.failure.get_or_insert(refusal);
        }
        Ok(result)
    }

    /// Creates every child that can be created, and tells of those that cannot.
    async fn create_children(&self, children: Vec<Scan>) -> Result<Option<String>> {
        let (client, total) = (self.operator.client.clone(), children.len());
        let create = move |child: Scan| {
            let client = client.clone();
            async move { api::create(&client, &child).await }
        };
        let answers: Vec<_> =
            futures::stream::iter(children).map(create).buffered(CHILDREN_AT_ONCE).try_collect().await?;
        let mut refusals = answers.into_iter().filter_map(|answer| match answer {
            Created::Exists => None,
            Created::Forbidden(cause) | Created::Invalid(cause) => Some(cause),
        });
        let first = refusals.next();
        Ok(first.map(|first| {
            format!("{} of {total} follow-up Scans were refused: {first}", refusals.count() + 1)
        }))
    }

    /// Gathers what a call-out needs, and returns the call.
    async fn prepare<'a>(
        &self,
        builtin: BuiltinHook,
        hook: &'a HookEntry,
        scan: &'a Scan,
    ) -> Result<impl Future<Output = HookResult> + use<'a>> {
        let settings = hook_settings::resolve(self.operator, hook).await?;
        let findings = self.download(File::Findings, self.findings_limit()).await?;
        Ok(async move {
            match settings {
                Ok(settings) => {
                    stage::call_out(&hook.name, builtin, &settings, Host::Operator, scan, findings).await
                }
                Err(cause) => HookResult::failed(&hook.name, cause),
            }
        })
    }
}
