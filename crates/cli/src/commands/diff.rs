//! `scanmill diff`.

use anyhow::{Result, bail};
use clap::Args;
use scanmill_findings::diff::Baseline;

use crate::cluster::{Connection, Name, Selection};
use crate::exit::Exit;
use crate::present::{Present, Reach, choosing};
use crate::report::{Form, Report, View};
use crate::results::{Results, Source};

#[derive(Debug, Args)]
pub struct Diff {
    /// The earlier Scan or findings file; alone, a ScheduledScan whose last two runs with findings to compare
    /// [default: the last run of every series]
    #[arg(id = "names", value_name = "EARLIER")]
    earlier: Option<Source>,
    /// The later Scan or findings file
    later: Option<Source>,
    /// Leave out the Scans that these started
    #[arg(long)]
    no_cascade: bool,
    #[command(flatten)]
    view: View,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    connection: Connection,
}

impl Diff {
    pub async fn run(self) -> Result<Exit> {
        let Some(earlier) = &self.earlier else {
            let reach = Reach { without_follow_ups: self.no_cascade, ..Reach::default() };
            #[expect(
                clippy::redundant_closure_for_method_calls,
                reason = "a path would fix the lifetime of the head"
            )]
            let choose = choosing(self.view.filter(), |head, run| head.change_in(run));
            let present =
                Present::fetch(&self.connection.open().await?, &self.selection, reach, choose).await?;
            return present.report(&self.view, "What the last runs changed", Form::of_diff(), None);
        };
        let [earlier, later] = self.sides(earlier).await?;
        let title = format!("{later} since {earlier}");
        let earlier = Results::of_sources(&self.connection, &[earlier], !self.no_cascade).await?;
        let later = Results::of_sources(&self.connection, &[later], !self.no_cascade).await?;
        if earlier.are_missing() || later.are_missing() {
            return Ok(Exit::Incomplete);
        }
        let mut baseline = Baseline::default();
        earlier.each_file(|file| Ok(baseline.read(file)?))?;
        let mut report = Report::open(&self.view, &title, &later, Form::of_diff())?;
        earlier.lost.iter().for_each(|why| report.doubt(why.clone()));
        later.compare(&mut baseline, &mut report)?;
        if later.lack_scans() {
            baseline.note_missing();
        }
        earlier.each_file(|file| report.add(None, baseline.gone(file)))?;
        report.finish()
    }

    async fn sides(&self, earlier: &Source) -> Result<[Source; 2]> {
        let schedule = match (earlier, &self.later) {
            (earlier, Some(later)) => return Ok([earlier.clone(), later.clone()]),
            (Source::Named(name), None) => name.bare(),
            (Source::File(path), None) => {
                bail!("name a second Scan or file to compare {} with", path.display())
            }
        };
        let runs = self.connection.open().await?.runs_with_findings(schedule).await?;
        let [.., earlier, later] = &runs[..] else {
            bail!("ScheduledScan {schedule} does not have two finished runs with findings");
        };
        crate::terminal::say(format_args!("Comparing {} with {}.", earlier.name(), later.name()));
        Ok([earlier, later].map(|run| Source::Named(Name::Scan(run.name().into()))))
    }
}
