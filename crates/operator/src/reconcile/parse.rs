//! The parse reconciler: runs built-in parsers and counts findings.

use scanmill_builtins::stage;
use scanmill_plan::job::File;
use scanmill_plan::lifecycle::{Outcome, ParseAction, Parsed};
use scanmill_storage::Spool;

use super::Reconcile;
use crate::error::{Error, Result};
use crate::lanes::Lane;

impl Reconcile<'_> {
    pub(super) async fn parse_action(&mut self, action: &ParseAction) -> Result<Outcome> {
        self.turn.label("parse");
        let operator = self.operator;
        match action {
            ParseAction::Parse { parser, env } => {
                self.enter(Lane::for_size(self.report_size))?;
                let report = self.download(File::Report, self.report_size).await?.ok_or(Error::Stale)?;
                let (parser, env, scan) = (*parser, env.clone(), operator.files.linked(self.scan()).await?);
                let limit = self.findings_limit();
                let work = move |report: &mut Spool| {
                    stage::parse(parser, &stage::context(&scan, env), report, limit)
                };
                let (outcome, _) = operator.threads.run(report, work).await?;
                let (parsed, findings) = outcome.unwrap_or_else(|cause| (Parsed::Unreadable(cause), None));
                self.findings = findings;
                Ok(Outcome::Parsed(parsed))
            }
            ParseAction::Count => {
                Ok(Outcome::Counted(self.with_findings(|findings| stage::count(findings)).await?.flatten()))
            }
        }
    }
}
