//! How a Scan is doing, in a few words.

use scanmill_api::{FindingStats, HookState, Scan, ScanCondition, ScanState};

use crate::terminal::{counted, say};

/// Tells of each change of one Scan once.
#[derive(Default)]
pub struct Progress(String);

impl Progress {
    pub fn note(&mut self, scan: &Scan) {
        let standing = standing(scan);
        if standing != self.0 {
            say(format_args!("{}: {standing}", scan.name()));
            self.0 = standing;
        }
    }
}

/// The state, and what there is to know about it.
pub fn standing(scan: &Scan) -> String {
    let state = scan.state();
    detail(scan).map_or_else(|| format!("{state:?}"), |detail| format!("{state:?}, {detail}"))
}

pub fn detail(scan: &Scan) -> Option<String> {
    let status = scan.status.as_ref()?;
    let message = |kind| status.condition(kind).map(|it| it.message.clone()).filter(|it| !it.is_empty());
    match scan.state() {
        ScanState::Errored => status.error_description.clone(),
        ScanState::Done => {
            let gap = scan.incompleteness().map(|gap| format!(", but incomplete. {gap}")).unwrap_or_default();
            status.findings.as_ref().map(|stats| counts(stats) + &gap)
        }
        _ if scan.spec.suspend => Some("spec.suspend is true".into()),
        ScanState::Init => message(ScanCondition::Stalled).or_else(|| message(ScanCondition::Started)),
        _ => message(ScanCondition::Stalled).or_else(|| {
            let running = status.hooks().filter(|hook| hook.state == HookState::InProgress);
            let names: Vec<_> = running.map(|hook| hook.hook_name.as_str()).collect();
            (!names.is_empty()).then(|| format!("running {}", names.join(", ")))
        }),
    }
}

fn counts(stats: &FindingStats) -> String {
    let (total, parts) =
        (counted(stats.count, "finding"), scanmill_plan::counts::severities(stats).to_string());
    if parts.is_empty() { total } else { format!("{total} ({parts})") }
}
