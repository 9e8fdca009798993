//! The results of a command: a JSON file, a page, and a table for the terminal.

mod chart;
mod page;
mod table;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::measures::Measures;
use crate::meter::Curves;
use crate::requests::Requests;
use crate::scenario::{Scenario, Subject};

#[derive(Serialize, Deserialize)]
pub struct Results {
    pub setting: String,
    pub scenarios: Vec<Comparison>,
}

/// One scenario's subjects side by side.
#[derive(Serialize, Deserialize)]
pub struct Comparison {
    name: String,
    about: String,
    pub series: Vec<Series>,
}

/// One subject's runs of one scenario.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Series {
    pub subject: Subject,
    /// Runs under equal conditions can stand for each other.
    pub conditions: Value,
    medians: Measures,
    /// scanmill's medians divided by these.
    ratios: Measures,
    /// How many of the runs were made for another scenario or command.
    reused_runs: usize,
    pub runs: Vec<Outcome>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    pub finished_at: String,
    pub measures: Measures,
    pub requests: Requests,
    pub faults: Vec<String>,
    pub curves: Curves,
}

impl Results {
    pub fn read(file: &Path) -> Result<Self> {
        let read = || anyhow::Ok(serde_json::from_slice(&fs::read(file)?)?);
        read().with_context(|| format!("cannot read the results in {}", file.display()))
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        let write = || {
            fs::create_dir_all(folder)?;
            fs::write(folder.join("results.json"), serde_json::to_vec(self)?)?;
            anyhow::Ok(fs::write(folder.join("index.html"), page::render(self))?)
        };
        write().with_context(|| format!("cannot write to {}", folder.display()))
    }
}

impl Comparison {
    pub fn new(scenario: &Scenario, series: Vec<Series>) -> Self {
        Self { name: scenario.name.clone(), about: scenario.about.clone(), series }
    }

    pub fn add(&mut self, index: usize, outcome: Outcome, is_reused: bool) {
        let series = &mut self.series[index];
        series.runs.push(outcome);
        series.reused_runs += usize::from(is_reused);
        series.medians = Measures::medians(&series.runs.iter().map(|run| &run.measures).collect::<Vec<_>>());
        let ours = self.series.iter().find(|it| it.subject == Subject::Scanmill).map(|it| it.medians.clone());
        for other in self.series.iter_mut().filter(|it| it.subject != Subject::Scanmill) {
            other.ratios = ours.iter().map(|ours| ours.ratios_to(&other.medians)).next().unwrap_or_default();
        }
    }

    pub fn table(&self) -> String {
        table::Table::of_measures(self).text()
    }
}

impl Series {
    pub fn new(subject: Subject, conditions: Value) -> Self {
        let (medians, ratios) = Default::default();
        Self { subject, conditions, medians, ratios, reused_runs: 0, runs: Vec::new() }
    }

    /// The run whose length is in the middle. It is the one that is plotted.
    fn typical(&self) -> Option<&Outcome> {
        let length = |run: &Outcome| run.curves.done.last().map_or(0.0, |(time, _)| *time);
        let mut runs: Vec<_> = self.runs.iter().collect();
        runs.sort_by(|a, b| length(a).total_cmp(&length(b)));
        runs.get(runs.len() / 2).copied()
    }
}

/// To three significant digits, without an exponent.
fn figure(value: f64) -> String {
    let decimals = [100.0, 10.0, 1.0].iter().take_while(|&&limit| value < limit).count();
    let text = format!("{value:.decimals$}");
    if value.fract() == 0.0 { format!("{value}") } else { text }
}
