//! The hook reconciler: changes findings and starts follow-up Scans, in process.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use futures::{StreamExt, TryStreamExt, stream};
use scanmill_api::{Scan, TransformHook};
use scanmill_plan::cascade::Child;
use scanmill_plan::catalog::refers_to_objects;
use scanmill_plan::lifecycle::{Builtin, Cascading, HookResult, Transformed};
use scanmill_plan::notice::Notice;
use scanmill_steps::stage;

use super::{Reconcile, hook_settings};
use crate::api::{self, Created};
use crate::controllers::metering::Overrun;
use crate::error::Result;

/// A wide cascade takes this much of the request limit, and leaves the rest to other Scans.
const CHILDREN_AT_ONCE: usize = 8;

impl Reconcile<'_> {
    pub(super) async fn transform(
        &mut self,
        Builtin { program, hook }: &Builtin<TransformHook>,
    ) -> Result<Transformed> {
        self.room.turn.label("hook");
        let failed = |cause| Transformed::Ran(HookResult::failed(&hook.name, cause));
        let settings = match self.fetch_findings().await? {
            Ok(()) => hook_settings::resolve(self.client(), &self.scans.namespace, hook).await?,
            Err(cause) => Err(cause),
        };
        let settings = match settings {
            Ok(settings) => settings,
            Err(cause) => return Ok(failed(cause)),
        };
        let is_bound_here = hook.spec.as_ref().is_ok_and(|spec| refers_to_objects(&spec.pod));
        let overrun = if is_bound_here { Overrun::Fails } else { Overrun::MovesToAJob };
        let (name, program, thread) = (hook.name.clone(), *program, self.room.thread().await?);
        let outcome = self.on_findings(
            &thread,
            |this, size| this.allowance(size, overrun),
            move |findings, meter| stage::transform(&name, program, &settings, findings, meter),
        );
        Ok(outcome.await?.unwrap_or_else(failed))
    }

    pub(super) async fn cascade(&mut self, cascading: &Cascading) -> Result<HookResult> {
        self.room.turn.label("hook");
        let hook = &cascading.hook;
        if let Err(cause) = self.fetch_findings().await? {
            return Ok(HookResult::failed(hook, cause));
        }
        let (mut rules, mut unreadable) = (Vec::new(), Vec::new());
        for (_, rule) in self.scans.shared.caches.rules.list_in(&self.key.namespace) {
            match rule {
                Ok(rule) => rules.push(rule),
                Err(rule) => {
                    unreadable.push(Notice::warning("InvalidCascadingRule", format!("CascadingRule {rule}")));
                }
            }
        }
        let mut memory = self.room.children().await?;
        let (cascading, parent, thread) = (cascading.clone(), self.scan().clone(), self.room.thread().await?);
        let outcome = self.on_findings(
            &thread,
            |this, size| this.allowance(size, Overrun::Fails),
            move |findings, meter| {
                stage::cascade(&cascading, &parent, rules.iter().map(Arc::as_ref), findings, meter)
            },
        );
        let (mut result, mut children) =
            outcome.await?.unwrap_or_else(|cause| (HookResult::failed(hook, cause), Vec::new()));
        result.notices.extend(unreadable);

        drop(thread);
        stage::fall_short(&mut result, self.admit(&mut children));
        memory.shrink_to(children.iter().map(|child| child.json.len() as u64).sum());
        self.room.wait_for(self.create_children(children, &mut result)).await??;
        Ok(result)
    }

    /// Leaves out those that the cascade has already, or has no room for.
    fn admit(&self, children: &mut Vec<Child>) -> Option<String> {
        if children.is_empty() {
            return None;
        }
        let existing = self.scans.shared.caches.families.cascade(self.scan());
        let mut lineages = self.scans.memory.lineages.lock();
        lineages.made(self.scan(), existing.iter().map(|key| &*key.name));
        lineages.admit(self.scan(), children)
    }

    /// Stops at the first that must wait, and tells of those that can never be made.
    async fn create_children(&self, children: Vec<Child>, result: &mut HookResult) -> Result {
        let (client, namespace, total) = (self.client().clone(), self.key.namespace.clone(), children.len());
        let must_wait = Arc::new(AtomicBool::new(false));
        let create = move |Child { name, json }| {
            let (client, namespace) = (client.clone(), namespace.clone());
            async move {
                api::create_from_json::<Scan>(&client, Some(&namespace), json).await.map(|it| (name, it))
            }
        };
        let is_stopped = must_wait.clone();
        let children = children.into_iter().take_while(move |_| !is_stopped.load(Relaxed));
        let (mut answers, mut refusals) =
            (stream::iter(children).map(create).buffered(CHILDREN_AT_ONCE), Vec::new());
        while let Some((name, answer)) = answers.try_next().await? {
            match answer {
                Created::Exists => self.scans.memory.lineages.lock().made(self.scan(), [&*name]),
                // A webhook judges the Scan itself, and would say the same again.
                Created::Forbidden(cause) if !cause.starts_with("admission webhook") => {
                    must_wait.store(true, Relaxed);
                    result.hindrance.get_or_insert(format!("a follow-up Scan cannot be made yet: {cause}"));
                }
                Created::Forbidden(cause) | Created::Invalid(cause) => refusals.push(cause),
            }
        }
        if let Some(first) = refusals.first() {
            let refused = refusals.len();
            result
                .failure
                .get_or_insert(format!("{refused} of {total} follow-up Scans were refused: {first}"));
        }
        Ok(())
    }
}
