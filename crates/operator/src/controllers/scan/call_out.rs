//! Tells other systems about a Scan, each as soon as it has a place at that receiver.

use std::sync::Arc;

use futures::future::join_all;
use scanmill_api::{CallOutHook, Scan, StringMap};
use scanmill_plan::catalog::literal_env;
use scanmill_plan::job::File;
use scanmill_plan::lifecycle::{Builtin, HookResult};
use scanmill_runtime::ObjectKey;
use scanmill_steps::{Allowance, Callout, Host, Letter, Meter, stage};
use scanmill_transfer::{Body, Spool};

use super::{Reconcile, hook_settings};
use crate::controllers::metering::{Overrun, metered};
use crate::error::{Error, Result};

impl Reconcile<'_> {
    pub(super) async fn call_out(&mut self, hooks: &[Builtin<CallOutHook>]) -> Result<Vec<HookResult>> {
        self.room.turn.label("hook");
        let (mut results, mut unsent) = (Vec::new(), Vec::new());
        for builtin in hooks {
            match self.scans.memory.delivery(self.scan(), &builtin.hook.name) {
                Some(result) => results.push(result),
                None => unsent.push(builtin),
            }
        }
        if !unsent.is_empty() {
            results.extend(self.send(unsent).await?);
        }
        Ok(results)
    }

    async fn send(&mut self, mut hooks: Vec<&Builtin<CallOutHook>>) -> Result<Vec<HookResult>> {
        let size = match self.findings_size().await? {
            Ok(size) => size,
            Err(cause) => {
                return Ok(hooks.iter().map(|it| HookResult::failed(&it.hook.name, &cause)).collect());
            }
        };
        let bytes = message_bytes(self.marked_size(size.unwrap_or_default()));
        let (mut results, mut report_size) = (Vec::new(), None);
        if size.is_some() && hooks.iter().any(|it| self.wants_report(it)) {
            match self.report_size().await? {
                Ok(size) => report_size = size,
                Err(cause) => {
                    let refused = hooks.extract_if(.., |it| self.wants_report(it));
                    results.extend(refused.map(|it| HookResult::failed(&it.hook.name, &cause)));
                }
            }
        }
        hooks.retain(|it| {
            // The report is sent in place of the findings.
            let report = report_size.filter(|_| self.wants_report(it)).unwrap_or_default();
            self.room.receiver(&it.hook.name, bytes.max(report))
        });
        if hooks.is_empty() {
            return Ok(results);
        }

        // Everything that can fail and be retried comes before the first message.
        let (mut spool, mut report) = (None, None);
        if let Some(size) = size {
            self.fetch_findings_of(size).await?;
            if let Some(size) = report_size.filter(|_| hooks.iter().any(|it| self.wants_report(it))) {
                report = Some(self.download_into_own_room(File::Report, size).await?.body()?);
            }
            if let Some((marked, permit)) = self.marked_findings().await? {
                (self.findings, spool) = (Some(marked), Some(permit));
            }
        }
        let (scan, mut letters) =
            (Arc::new(self.scans.shared.files.linked(&self.place()?).await?), Vec::new());
        for builtin in hooks {
            let letter = self.compose(builtin, scan.clone(), report.clone(), bytes).await?;
            letters.push((&builtin.hook.name, letter));
        }
        self.findings = None;
        drop((spool, report));
        self.room.keep_only_receivers();

        let calls = letters.into_iter().map(|(name, letter)| {
            let (scan, memory, place) = (&scan, &self.scans.memory, self.room.hand_over(name));
            async move {
                let result = stage::deliver(name, letter, scan).await;
                memory.note_delivery(scan, &result);
                drop(place);
                result
            }
        });
        let calls = join_all(calls);
        results.extend(self.room.wait_for(calls).await?);
        Ok(results)
    }

    fn wants_report(&self, builtin: &Builtin<CallOutHook>) -> bool {
        let known = builtin.hook.spec.iter().flat_map(|spec| literal_env(&spec.pod)).collect();
        Callout::wants_report(builtin.program, self.scan(), &known)
    }

    /// `Err` says that it is too large.
    async fn report_size(&mut self) -> Result<Result<Option<u64>, String>> {
        let limit = self.scans.limits.in_process_report_bytes;
        Ok(match self.inspect(File::Report).await? {
            Some(stored) if stored.size > limit => Err(format!(
                "the report takes more than {limit} bytes; --max-report-size and --spool-size raise that"
            )),
            stored => Ok(stored.map(|stored| stored.size)),
        })
    }

    /// `Err` is the hook's end.
    #[expect(clippy::result_large_err, reason = "a letter is larger still")]
    async fn compose(
        &mut self,
        Builtin { program, hook }: &Builtin<CallOutHook>,
        scan: Arc<Scan>,
        report: Option<Body>,
        bytes: u64,
    ) -> Result<Result<Letter, HookResult>> {
        let failed = |cause| Err(HookResult::failed(&hook.name, cause));
        let mut settings = match hook_settings::resolve(self.client(), &self.scans.namespace, hook).await? {
            Ok(settings) => settings,
            Err(cause) => return Ok(failed(cause)),
        };
        let caches = &self.scans.shared.caches;
        if caches.uses_cluster_kinds {
            let labels = caches.namespaces.get(&ObjectKey::cluster(&*self.key.namespace));
            settings.namespace_labels =
                Some(StringMap::clone(&*labels.and_then(Result::ok).ok_or(Error::Stale)?));
        }
        let (name, call, thread) = (hook.name.clone(), (*program, Host::Operator), self.room.thread().await?);
        let compose = move |findings: Option<&mut Spool>, meter: &Meter| {
            stage::compose(&name, call, &settings, &scan, findings, report, meter)
        };
        let allow = |this: &Self, size| Allowance { bytes, ..this.allowance(size, Overrun::Fails) };
        let outcome = if self.findings.is_some() {
            self.on_findings(&thread, allow, move |findings, meter| compose(Some(findings), meter)).await?
        } else {
            metered(&thread, allow(self, 0), move |meter| compose(None, meter)).await?
        };
        Ok(outcome.unwrap_or_else(failed))
    }
}

/// A message holds the findings, which may grow a little as they are written again, and the Scan.
fn message_bytes(findings: u64) -> u64 {
    findings + findings / 8 + scanmill_api::limits::MAX_OBJECT_BYTES as u64
}
