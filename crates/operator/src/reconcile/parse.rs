//! The parse reconciler: runs built-in parsers and counts findings.

use std::io::Seek;

use scanmill_builtins::stage;
use scanmill_plan::job::File;
use scanmill_plan::lifecycle::{Outcome, ParseAction};

use super::Reconcile;
use crate::error::{Error, Result};
use crate::lanes::Lane;

/// Findings repeat what a report says once, so they may be this many times its limit. Beyond that a
/// Job takes over.
const GROWTH: u64 = 8;

impl Reconcile<'_> {
    pub(super) async fn parse_action(&mut self, action: &ParseAction) -> Result<Outcome> {
        self.turn.label("parse");
        let operator = self.operator;
        match action {
            ParseAction::Parse { parser, env } => {
                self.enter(Lane::for_size(self.report_size))?;
                let report = self.download(File::Report, self.report_size).await?.ok_or(Error::Stale)?;
                let (parser, env, scan) = (*parser, env.clone(), operator.files.linked(self.scan()).await?);
                let limit = operator
                    .limits
                    .in_process_report_bytes
                    .saturating_mul(GROWTH)
                    .min(stage::MAX_FINDINGS_BYTES);
                let (parsed, findings) =
                    operator.threads.run(move || stage::parse(parser, &scan, env, report, limit)).await?;
                self.findings = findings;
                Ok(Outcome::Parsed(parsed))
            }
            ParseAction::Count => Ok(Outcome::Counted(match self.take_findings().await? {
                Ok(mut findings) => {
                    operator
                        .threads
                        .run(move || findings.rewind().and_then(|()| stage::count(findings)))
                        .await?
                }
                Err(cause) => Err(cause),
            })),
        }
    }
}
