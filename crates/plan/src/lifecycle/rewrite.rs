//! A hook's Job writes straight over the findings. So they are copied first, and put back if it fails.

use std::ops::ControlFlow::Continue;

use super::{Effect, Pass, Step};
use crate::job::File;

const KEEP: Effect = Effect::Copy { from: File::Findings, to: File::EarlierFindings };
const PUT_BACK: Effect = Effect::Copy { from: File::EarlierFindings, to: File::Findings };
const DISCARD: Effect = Effect::Discard(File::EarlierFindings);

impl Pass {
    /// Comes before the Job. A copy that exists is kept: the Job may have been made, and have written since.
    pub(super) fn keep_findings(&mut self) -> Step {
        if self.answers.done.contains(&KEEP) {
            return Continue(());
        }
        // A repeat of the hook before would take this copy for its own.
        if self.progress.unsaved || self.answers.done.contains(&DISCARD) {
            self.save()?;
        }
        if self.inspect(File::EarlierFindings)?.is_none() {
            self.verify()?;
            self.once(KEEP)?;
        }
        Continue(())
    }

    /// Takes why the Job failed, if it did, and gives why the hook has.
    pub(super) fn judge_rewrite(&mut self, hook: &str, failure: Option<String>) -> Step<Option<String>> {
        let failure = match failure {
            None => self.count()?.err().map(|unreadable| unreadable.cause),
            failure => failure,
        };
        if let Some(cause) = &failure {
            if !self.answers.done.contains(&PUT_BACK) && self.inspect(File::EarlierFindings)?.is_some() {
                // Once they are back, nothing but this tells that the hook failed.
                self.note_failure(hook, cause);
                self.save()?;
                self.verify()?;
                self.once(PUT_BACK)?;
            }
            if let Ok(counts) = self.count()? {
                self.status().findings = Some(counts);
            }
        }
        self.discard_copy()?;
        Continue(failure)
    }

    pub(super) fn discard_copy(&self) -> Step {
        self.verify()?;
        self.once(DISCARD)
    }
}
