//! The hook stage: runs each selected hook once, in order, as a Job or in process.

use std::cmp::Reverse;
use std::ops::ControlFlow::{Break, Continue};
use std::sync::Arc;

use scanmill_api::{
    BuiltinHook, CallOutHook, HookKind, HookState, HookStatus, HookType, ScanCompletionHookSpec,
    ScanCondition, ScanState, TransformHook,
};

use super::diagnosis::Verdict;
use super::record::bounded;
use super::{
    AFTER_REFUSAL, Action, Ask, Attempt, Builtin, Cascading, Effect, Fact, Failure, Missing, Pass, Step,
    Stored, World,
};
use crate::catalog::{
    HookEntry, Kind, Program, hook_program, refers_to_objects, runs_in_process, selects, stock_hook,
};
use crate::job::{File, Launch, Role};
use crate::notice::Notice;

/// The reason of the condition and the Event.
pub const NOTIFICATION_FAILED: &str = "NotificationFailed";

/// The call-outs of one group, which go together once its Jobs are made.
type CallOuts = Vec<Builtin<CallOutHook>>;

/// Whether a hook has already changed the stored findings: they are no longer the version that it was given.
pub fn is_transformed(input_version: Option<&str>, stored_version: Option<&str>) -> bool {
    input_version.is_some() && input_version != stored_version
}

impl Pass {
    pub(super) fn choose_hooks(&mut self, world: &World) {
        match self.selected_hooks(world) {
            Ok(hooks) => {
                self.status().ordered_hook_statuses = in_order(&hooks);
                self.enter(ScanState::HookProcessing);
            }
            Err(cause) => {
                let failure = Failure::new("InvalidSpec", format!("spec.hookSelector is not valid: {cause}"));
                self.fail(&Role::hook("selection"), &failure, world);
            }
        }
    }

    fn selected_hooks(&self, world: &World) -> Result<Vec<Arc<HookEntry>>, String> {
        let mut selected = Vec::new();
        for hook in world.catalog.hooks_for(self.scan.spec.resource_mode) {
            if selects(self.scan.spec.hook_selector.as_deref(), &hook.labels)? {
                selected.push(hook);
            }
        }
        Ok(selected)
    }

    /// After a failure, cancels the hooks that have not begun, save those that asked to hear of it.
    pub(super) fn keep_only_failure_hooks(&mut self, world: &World) {
        let mut wanted = self.selected_hooks(world).unwrap_or_default();
        wanted.retain(|hook| hook.spec.as_ref().is_ok_and(runs_on_failure));
        let Some(groups) = &mut self.status().ordered_hook_statuses else {
            self.status().ordered_hook_statuses = in_order(&wanted);
            return;
        };
        for hook in groups.iter_mut().flatten().filter(|hook| hook.state == HookState::Pending) {
            if !wanted.iter().any(|entry| entry.name == hook.hook_name) {
                hook.state = HookState::Cancelled;
            }
        }
    }

    pub(super) fn cancel_hooks(&mut self) {
        let hooks = self.status().ordered_hook_statuses.iter_mut().flatten().flatten();
        hooks.filter(|hook| !hook.state.is_finished()).for_each(|hook| hook.state = HookState::Cancelled);
    }

    pub(super) fn run_hooks(&mut self, world: &World) -> Step {
        let has_failed = self.scan.state() == ScanState::Errored;
        let groups = self.status().ordered_hook_statuses.as_ref().map_or(0, Vec::len);
        let last_rewrite = (0..groups)
            .rfind(|&group| self.group(group).iter().any(|it| it.hook_type == HookType::ReadAndWrite));
        for group in 0..groups {
            if last_rewrite < Some(group) {
                self.enter_in_series(world)?;
            }
            // A fault in a later hook drops the pass, and the next one would send the messages again.
            if self.called_out.is_some_and(|earlier| earlier < group) {
                self.save()?;
            }
            let mut call_outs = CallOuts::new();
            for hook in self.group(group).into_iter().filter(|hook| !hook.state.is_finished()) {
                self.run_hook(&hook, &mut call_outs, world)?;
                self.tell_of_failure(&hook.hook_name, world);
            }
            if !call_outs.is_empty() {
                // What was sent cannot be taken back, so what it tells of must be stored first.
                self.save()?;
                self.verify()?;
                self.called_out = Some(group);
                return Break(Action::CallOut(Ask::new(call_outs, Fact::CalledOut)));
            }

            let hooks = self.group(group);
            if hooks.iter().any(|hook| !hook.state.is_finished()) {
                return Continue(());
            }
            let is_fatal = |hook: &&HookStatus| {
                hook.state == HookState::Failed
                    && !has_failed
                    && !self.is_notification(&hook.hook_name, world)
            };
            if let Some(failed) = hooks.iter().find(is_fatal) {
                let failure = Failure::new("HookFailed", failed.message.as_deref().unwrap_or("it failed"));
                self.fail(&Role::hook(&failed.hook_name), &failure, world);
                return Continue(());
            }
        }
        if !has_failed {
            self.complete(world);
        }
        Continue(())
    }

    /// For a hook that has ended just now, if its failure is not to be the Scan's own error.
    fn tell_of_failure(&mut self, name: &str, world: &World) {
        let failed = self.hook(name).filter(|hook| hook.state == HookState::Failed);
        let Some(cause) = failed.and_then(|hook| hook.message.as_deref()) else { return };
        let message = Failure::new("", cause).describe(&Role::hook(name));
        if self.is_notification(name, world) {
            self.set(ScanCondition::Notified, false, NOTIFICATION_FAILED, &message, world);
            self.notices.push(Notice::warning(NOTIFICATION_FAILED, message));
        } else if self.scan.state() == ScanState::Errored {
            self.notices.push(Notice::warning("HookFailed", message));
        }
    }

    /// A notification only tells of a result, so its failure spoils none.
    pub(super) fn is_notification(&self, name: &str, world: &World) -> bool {
        match world.catalog.hooks_for(self.scan.spec.resource_mode).iter().find(|entry| entry.name == name) {
            Some(entry) => {
                let hook = entry.spec.as_ref().ok().and_then(|spec| spec.builtin.or(stock_hook(&spec.pod)));
                hook == Some(BuiltinHook::Notification)
            }
            // It may have been deleted since it failed.
            None => self.saved.condition(ScanCondition::Notified).is_some(),
        }
    }

    fn run_hook(&mut self, hook: &HookStatus, call_outs: &mut CallOuts, world: &World) -> Step {
        let (name, role) = (&hook.hook_name, Role::hook(&hook.hook_name));
        if let Some(job_name) = world.workload(&role).map(|it| &it.job.name).or(hook.job_name.as_ref()) {
            return self.follow_hook(hook, job_name, world);
        }
        if self.take_result(name, world) {
            return Continue(());
        }
        let entries = world.catalog.hooks_for(self.scan.spec.resource_mode);
        let Some(entry) = entries.into_iter().find(|entry| entry.name == *name) else {
            if self.is_absent(Missing::Definition(Kind::ScanCompletionHook, name.clone()), world)? {
                if hook.hook_type == HookType::ReadAndWrite {
                    self.discard_copy()?;
                }
                self.end_hook(name, HookState::Cancelled, Some("the hook was deleted"));
            }
            return Continue(());
        };
        // secureCodeBox leaves hooks pending when it fails a Scan.
        if self.scan.state() == ScanState::Errored && !entry.spec.as_ref().is_ok_and(runs_on_failure) {
            return Continue(());
        }
        match entry.spec.as_ref().map_err(String::clone).and_then(|spec| Ok((hook_program(spec)?, spec))) {
            Err(cause) => {
                self.end_hook(name, HookState::Failed, Some(&format!("it cannot be used: {cause}")));
            }
            Ok((Program::Builtin(builtin), spec)) if runs_in_process(builtin, &spec.pod, entry.trusted) => {
                match builtin.kind() {
                    HookKind::Cascade => self.cascade(name, world)?,
                    HookKind::CallOut(_) if self.answers.called.contains(name) => {}
                    HookKind::CallOut(program) => {
                        self.edit_hook(name, |hook| hook.state = HookState::InProgress);
                        call_outs.push(Builtin { program, hook: entry.clone() });
                    }
                    HookKind::Transform(program) if !self.is_too_costly(name, world)? => {
                        self.transform(hook, Builtin { program, hook: entry.clone() })?;
                    }
                    // A Job could not read the Secrets of the operator's namespace.
                    HookKind::Transform(_) if refers_to_objects(&spec.pod) => {
                        let cause = "it takes more time or room than the operator gives one Scan, and with \
                                     settings from a Secret or ConfigMap it cannot run as a Job";
                        self.end_hook(name, HookState::Failed, Some(cause));
                    }
                    HookKind::Transform(_) => {
                        self.launch_hook(name, Program::Builtin(builtin), spec, world)?;
                    }
                }
            }
            Ok((program, spec)) => self.launch_hook(name, program, spec, world)?,
        }
        Continue(())
    }

    fn launch_hook(
        &mut self,
        name: &str,
        program: Program<BuiltinHook>,
        spec: &ScanCompletionHookSpec,
        world: &World,
    ) -> Step {
        let changes_findings = matches!(program, Program::Builtin(builtin) if builtin.changes_findings());
        // An earlier attempt in process may have stored its change, and then failed to say so.
        let input_version = match self.hook(name).and_then(|hook| hook.input_version.clone()) {
            None if changes_findings => self.findings_version()?,
            noted => noted,
        };
        if spec.hook_type == HookType::ReadAndWrite && matches!(program, Program::Image(_)) {
            self.keep_findings()?;
        }
        if matches!(program, Program::Builtin(_))
            && spec.hook_type == HookType::ReadOnly
            && self.scan.has_findings()
        {
            self.store_findings()?;
            self.once(Effect::MarkFindings)?;
        }
        match self
            .launch(Launch::Hook { name: name.into(), program, spec: spec.clone(), input_version }, world)?
        {
            Attempt::Done => self.begin_hook_job(name, Role::hook(name).job_name(&self.scan)),
            // A failed Scan's TTL waits only for hooks that are in progress.
            Attempt::NotYet => self.edit_hook(name, |hook| hook.state = HookState::InProgress),
            Attempt::Failed(failure) => self.end_hook(name, HookState::Failed, Some(&failure.cause)),
        }
        Continue(())
    }

    fn follow_hook(&mut self, hook: &HookStatus, job_name: &str, world: &World) -> Step {
        let name = &hook.hook_name;
        self.begin_hook_job(name, job_name.into());
        let mut failure = match &hook.message {
            Some(noted) => Some(noted.clone()),
            None => match self.follow(&Role::hook(name), job_name.into(), world)? {
                Verdict::Running => return Continue(()),
                Verdict::Succeeded => None,
                Verdict::Failed(failure) => Some(failure.cause),
                Verdict::Deleted => Some(Failure::job_deleted().cause),
            },
        };
        if hook.hook_type == HookType::ReadAndWrite {
            failure = self.judge_rewrite(name, failure)?;
        }
        self.finish_hook(name, failure.as_deref());
        Continue(())
    }

    /// Changes the findings exactly once.
    ///
    /// Findings that this pass made from the report are safe to change: a retry starts from the report
    /// again. For stored ones, their version goes into status first, so that a retry which finds
    /// another version knows that the change was made.
    fn transform(&mut self, hook: &HookStatus, builtin: Builtin<TransformHook>) -> Step {
        let name = &hook.hook_name;
        if !self.progress.from_report {
            let version = self.findings_version()?;
            if is_transformed(hook.input_version.as_deref(), version.as_deref()) {
                match self.count()? {
                    Ok(counts) => {
                        self.status().findings = Some(counts);
                        self.end_hook(name, HookState::Completed, None);
                    }
                    Err(failure) => self.end_hook(name, HookState::Failed, Some(&failure.cause)),
                }
                return Continue(());
            }
            self.edit_hook(name, |hook| (hook.state, hook.input_version) = (HookState::InProgress, version));
            self.save()?;
        }
        Break(Action::Transform(Ask::new(builtin, Fact::Transformed)))
    }

    fn is_too_costly(&self, name: &str, world: &World) -> Step<bool> {
        // If the hook stalls the Scan, an earlier pass has found as much, and waits to make the Job.
        if self.answers.too_costly.iter().any(|hook| hook == name) || self.may_own_stall(&Role::hook(name)) {
            return Continue(true);
        }
        if self.progress.from_report {
            return Continue(false);
        }
        let size = self.stored_findings()?.map_or(0, |stored| stored.size);
        Continue(size > world.limits.in_process_findings_bytes)
    }

    fn findings_version(&self) -> Step<Option<String>> {
        Continue(self.stored_findings()?.map(|stored| stored.version))
    }

    fn stored_findings(&self) -> Step<Option<Stored>> {
        self.store_findings()?;
        self.inspect(File::Findings)
    }

    fn cascade(&mut self, name: &str, world: &World) -> Step {
        if self.scan.spec.cascades.is_none() {
            self.end_hook(name, HookState::Completed, None);
            return Continue(());
        }
        if self.answers.called.iter().any(|called| called == name) {
            self.wake_at(world.now + AFTER_REFUSAL);
            return Continue(());
        }
        self.verify()?;
        let parser = world.catalog.parser(self.scan.spec.resource_mode, &self.result_type());
        let aliases = parser.and_then(|entry| entry.spec.as_ref().ok()?.scope_limiter_aliases.clone());
        let cascading = Cascading { hook: name.into(), aliases: aliases.unwrap_or_default() };
        Break(Action::Cascade(Ask::new(cascading, |_, result| Fact::Cascaded(result))))
    }

    /// Records how an in-process hook ended, if it has run.
    fn take_result(&mut self, name: &str, world: &World) -> bool {
        let Some(at) = self.answers.hooks.iter().position(|result| result.hook == name) else { return false };
        let result = self.answers.hooks.remove(at);
        if let Some(cause) = result.hindrance {
            self.edit_hook(name, |hook| hook.state = HookState::InProgress);
            self.stall(&Role::hook(name), &Failure::new("FollowUpsForbidden", cause), world);
            self.answers.called.push(name.into());
            return false;
        }
        self.progress.unsaved = true;
        self.notices.extend(result.notices);
        if let Some(counts) = result.changed {
            self.status().findings = Some(counts);
            self.progress.unstored = true;
        }
        self.finish_hook(name, result.failure.as_deref());
        true
    }

    fn begin_hook_job(&mut self, name: &str, job_name: String) {
        self.edit_hook(name, |hook| (hook.state, hook.job_name) = (HookState::InProgress, Some(job_name)));
    }

    fn finish_hook(&mut self, name: &str, failure: Option<&str>) {
        self.end_hook(
            name,
            if failure.is_some() { HookState::Failed } else { HookState::Completed },
            failure,
        );
    }

    fn end_hook(&mut self, name: &str, state: HookState, message: Option<&str>) {
        self.clear_stall(&Role::hook(name));
        self.edit_hook(name, |hook| {
            (hook.state, hook.message) = (state, message.map(|it| bounded(it).into()));
        });
    }

    /// For a hook that stays in progress until its failure has been cleared up.
    pub(super) fn note_failure(&mut self, name: &str, cause: &str) {
        self.edit_hook(name, |hook| hook.message = Some(bounded(cause).into()));
    }

    fn hook(&self, name: &str) -> Option<&HookStatus> {
        self.scan.hooks().find(|hook| hook.hook_name == name)
    }

    fn edit_hook(&mut self, name: &str, edit: impl FnOnce(&mut HookStatus)) {
        let mut hooks = self.status().ordered_hook_statuses.iter_mut().flatten().flatten();
        if let Some(hook) = hooks.find(|hook| hook.hook_name == name) {
            edit(hook);
        }
    }

    fn group(&mut self, index: usize) -> Vec<HookStatus> {
        self.status().ordered_hook_statuses.iter().flatten().nth(index).cloned().unwrap_or_default()
    }
}

fn runs_on_failure(spec: &ScanCompletionHookSpec) -> bool {
    spec.run_on_failure == Some(true)
        && spec.hook_type == HookType::ReadOnly
        && spec.builtin.is_none_or(|builtin| matches!(builtin.kind(), HookKind::CallOut(_)))
}

/// By falling priority. Within one, each ReadAndWrite hook alone, then the ReadOnly hooks together.
fn in_order(hooks: &[Arc<HookEntry>]) -> Option<Vec<Vec<HookStatus>>> {
    let pending = |hook: &Arc<HookEntry>| HookStatus {
        hook_name: hook.name.clone(),
        state: HookState::Pending,
        // One that cannot be read might have been meant to run before all the others.
        priority: hook.spec.as_ref().map_or(i32::MAX.into(), |spec| spec.priority),
        hook_type: hook.spec.as_ref().map_or(HookType::ReadAndWrite, |spec| spec.hook_type),
        job_name: None,
        input_version: None,
        message: None,
    };
    let mut hooks: Vec<_> = hooks.iter().map(pending).collect();
    hooks.sort_by_cached_key(|hook| (Reverse(hook.priority), hook.hook_type, hook.hook_name.clone()));
    let together =
        |a: &HookStatus, b: &HookStatus| a.priority == b.priority && a.hook_type == HookType::ReadOnly;
    let groups: Vec<_> = hooks.chunk_by(together).map(<[_]>::to_vec).collect();
    (!groups.is_empty()).then_some(groups)
}
