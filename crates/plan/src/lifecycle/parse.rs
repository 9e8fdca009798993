//! The parse stage: from a stored report to findings.

use std::ops::ControlFlow::{Break, Continue};

use scanmill_api::{FindingStats, ParseDefinitionSpec, ResourceMode, ScanCondition, ScanState};
use scanmill_findings::Parser;

use super::diagnosis::Verdict;
use super::{Action, Ask, Attempt, Fact, Failure, Missing, Parsed, Parsing, Pass, Progress, Step, World};
use crate::catalog::{Kind, Program, literal_env, parser_program, refers_to_objects};
use crate::job::{BUILTIN_CONTAINER, File, Launch, Role};
use crate::notice::Notice;

impl Pass {
    pub(super) fn parse(&mut self, world: &World) -> Step {
        let has_job = self.scan.state() == ScanState::Parsing || world.workload(&Role::Parser).is_some();
        match if has_job { self.follow_parser(world)? } else { self.start_parser(world)? } {
            Attempt::Done => {
                self.enter(ScanState::ParseCompleted);
                self.set(ScanCondition::Parsed, true, "FindingsStored", "", world);
                if let Some(gap) =
                    self.status().findings.as_ref().and_then(|counts| counts.incomplete.clone())
                {
                    self.set(ScanCondition::Incomplete, true, "TargetNotScanned", &gap, world);
                    self.notices.push(Notice::warning("Incomplete", gap));
                }
            }
            Attempt::NotYet => {}
            Attempt::Failed(failure) => self.fail(&Role::Parser, &failure, world),
        }
        Continue(())
    }

    pub(super) fn result_type(&mut self) -> String {
        self.status().raw_result_type.clone().unwrap_or_default()
    }

    fn start_parser(&mut self, world: &World) -> Step<Attempt> {
        let (mode, name) = (self.scan.spec.resource_mode, self.result_type());
        let kind = Kind::ParseDefinition.name(mode);
        let spec = match world.catalog.parser(mode, &name) {
            Some(entry) => entry.spec.clone(),
            None if Parser::named(&name).is_some() => {
                Ok(ParseDefinitionSpec { builtin: Some(name.clone()), ..Default::default() })
            }
            None if self.is_absent(Missing::Definition(Kind::ParseDefinition, name.clone()), world)? => {
                let cause = format!("there is no {kind} {name:?}, and no built-in parser of that name");
                return Continue(Attempt::Failed(Failure::new("ParserNotFound", cause)));
            }
            None => return Continue(Attempt::NotYet),
        };
        let (program, spec) = match spec.and_then(|spec| Ok((parser_program(&spec)?, spec))) {
            Ok(parser) => parser,
            Err(cause) => {
                return Continue(Attempt::Failed(Failure::new(
                    "InvalidParser",
                    format!("{kind} {name:?} cannot be used: {cause}"),
                )));
            }
        };

        if let Program::Builtin(parser) = program
            && !refers_to_objects(&spec.pod)
        {
            match self.parse_in_process(parser, &spec, world)? {
                Parsed::Findings(counts) => {
                    self.status().findings = Some(counts);
                    self.progress = Progress { unstored: true, unsaved: true, from_report: true };
                    return Continue(Attempt::Done);
                }
                Parsed::Unreadable(cause) => {
                    let cause = format!("the report cannot be read as {}: {cause}", parser.name());
                    return Continue(Attempt::Failed(Failure::new("ReportUnreadable", cause)));
                }
                Parsed::TooCostly => {}
            }
        }
        Continue(match self.launch(Launch::Parser { program, spec }, world)? {
            Attempt::Done => {
                self.enter(ScanState::Parsing);
                Attempt::NotYet
            }
            unmade => unmade,
        })
    }

    fn parse_in_process(&self, parser: Parser, spec: &ParseDefinitionSpec, world: &World) -> Step<Parsed> {
        // An earlier pass has found as much, and waits to make the Job.
        if self.may_own_stall(&Role::Parser) {
            return Continue(Parsed::TooCostly);
        }
        match self.inspect(File::Report)? {
            None => Continue(Parsed::Unreadable("it is no longer in storage".into())),
            Some(report) if report.size > world.limits.in_process_report_bytes => Continue(Parsed::TooCostly),
            Some(report) => {
                let parse = || {
                    let parsing = Parsing { parser, env: literal_env(&spec.pod), bytes: report.size };
                    Break(Action::Parse(Ask::new(parsing, |_, parsed| Fact::Parsed(parsed))))
                };
                self.answers.parsed.clone().map_or_else(parse, Continue)
            }
        }
    }

    fn follow_parser(&mut self, world: &World) -> Step<Attempt> {
        self.enter(ScanState::Parsing);
        let role = Role::Parser;
        let verdict = match self.follow(&role, role.job_name(&self.scan), world)? {
            Verdict::Running => return Continue(Attempt::NotYet),
            Verdict::Failed(failure) => return Continue(Attempt::Failed(self.with_hint(failure, world))),
            verdict => verdict,
        };
        if self.inspect(File::Findings)?.is_none() {
            return Continue(Attempt::Failed(match verdict {
                Verdict::Deleted => Failure::job_deleted(),
                _ => self
                    .with_hint(Failure::new("NoFindingsFile", "it succeeded but stored no findings"), world),
            }));
        }
        // If a hook has begun, an earlier pass has read the findings, and they may be the hook's by now.
        if world.workloads.iter().any(|it| matches!(it.job.role, Role::Hook(_))) && self.is_counted() {
            return Continue(Attempt::Done);
        }
        match self.count()? {
            Ok(_) if self.is_counted() => {}
            Ok(counts) => self.status().findings = Some(counts),
            Err(failure) => return Continue(Attempt::Failed(failure)),
        }
        Continue(Attempt::Done)
    }

    /// The pod reports its own counts. Ours are for a parser that does not. secureCodeBox's operator
    /// writes empty counts from the start, so those prove nothing.
    fn is_counted(&mut self) -> bool {
        self.status().findings.as_ref().is_some_and(|counts| counts.count > 0)
    }

    pub(super) fn count(&self) -> Step<Result<FindingStats, Failure>> {
        let count = Break(Action::Count(Ask::new((), |(), counted| Fact::Counted(counted))));
        let counted = self.answers.counted.clone().map_or(count, Continue)?;
        let unreadable =
            |cause| Failure::new("FindingsUnreadable", format!("the findings cannot be read: {cause}"));
        Continue(counted.map_err(unreadable))
    }

    /// Stock parser images look for a namespaced ParseDefinition whatever the Scan's mode.
    fn with_hint(&mut self, mut failure: Failure, world: &World) -> Failure {
        let name = self.result_type();
        let is_image =
            world.workload(&Role::Parser).is_some_and(|it| it.job.main_container != BUILTIN_CONTAINER);
        if is_image
            && self.scan.spec.resource_mode == ResourceMode::ClusterWide
            && world.catalog.parser(ResourceMode::NamespaceLocal, &name).is_none()
        {
            let hint = format!(
                ". Stock parser images need a namespaced ParseDefinition {name:?} even in clusterWide mode, and \
                 this namespace has none: add one, or use a built-in parser"
            );
            failure.cause.push_str(&hint);
        }
        failure
    }
}
