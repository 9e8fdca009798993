//! Every run that one command asks for. Subjects take turns, so that a machine's drift hits them alike.

use anyhow::{Context, Result, ensure};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use serde_json::{Value, json};

use crate::options::Options;
use crate::report::{Comparison, Outcome, Results, Series};
use crate::run;
use crate::scenario::{Load, Scenario, Subject};

const FAULTS_SHOWN: usize = 5;

pub async fn run(options: &Options) -> Result<()> {
    let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, most_files, most_files)?;
    let scenarios = options.scenarios.iter().map(|name| read(name, options)).collect::<Result<Vec<_>>>()?;
    let mut known = Vec::new();
    for file in &options.reuse {
        let series = Results::read(file)?.scenarios.into_iter().flat_map(|scenario| scenario.series);
        known.extend(series.filter(|series| series.subject != Subject::Scanmill));
    }
    let mut results = Results { setting: options.setting(), scenarios: Vec::new() };
    results.write(&options.out)?;

    let mut failed = Vec::new();
    for scenario in &scenarios {
        let empty = |&subject| Series::new(subject, conditions(options, &scenario.load, subject));
        let series = scenario.subjects.iter().map(empty).collect();
        let place = results.scenarios.len();
        results.scenarios.push(Comparison::new(scenario, series));
        for number in 0..options.runs.get() {
            for (index, &subject) in scenario.subjects.iter().enumerate() {
                let title = format!("{}, {}, run {}", scenario.name, subject.name(), number + 1);
                let series = &results.scenarios[place].series[index];
                let mut alike = known.iter().filter(|it| it.conditions == series.conditions);
                let earlier = alike.find_map(|it| it.runs.get(number)).cloned();
                let is_reused = earlier.is_some();
                let outcome = obtain(earlier, &title, options, &scenario.load, subject).await?;
                if !outcome.faults.is_empty() && subject != Subject::Peer {
                    failed.push(title);
                }
                results.scenarios[place].add(index, outcome, is_reused);
                results.write(&options.out)?;
            }
        }
        known.extend(results.scenarios[place].series.iter().cloned());
        println!("\n{}", results.scenarios[place].table());
    }
    println!("{}. The report is {}", results.setting, options.out.join("index.html").display());
    ensure!(failed.is_empty(), "these runs were not right: {}", failed.join("; "));
    Ok(())
}

fn read(name: &str, options: &Options) -> Result<Scenario> {
    let mut scenario = Scenario::read(name)?;
    if let Some(size) = options.size {
        scenario.resize(size)?;
    }
    if let Some(factor) = options.scale {
        scenario.scale(factor)?;
    }
    scenario.subjects.retain(|&subject| options.includes(subject));
    ensure!(!scenario.subjects.is_empty(), "none of the subjects of {name} is left: see --only and --peer");
    Ok(scenario)
}

/// Everything that the harness knows to bear on a run's figures.
fn conditions(options: &Options, load: &Load, subject: Subject) -> Value {
    let operator = match subject {
        Subject::Scanmill => json!([options.storage(), options.flag]),
        Subject::Peer => {
            // Their values may be secret, and these results get shared.
            let variables: Vec<_> = options.peer_env.iter().map(|(name, _)| name).collect();
            json!([options.storage(), options.peer, options.peer_flag, variables])
        }
        Subject::Bare => Value::Null,
    };
    json!({"setting": options.setting(), "subject": subject, "operator": operator, "load": load.met_by(subject)})
}

async fn obtain(
    earlier: Option<Outcome>,
    title: &str,
    options: &Options,
    load: &Load,
    subject: Subject,
) -> Result<Outcome> {
    if let Some(outcome) = earlier {
        eprintln!("{title}: the same as the run of {}", outcome.finished_at);
        return Ok(outcome);
    }
    eprintln!("{title}");
    let outcome =
        Box::pin(run::run(options, &load.met_by(subject), subject)).await.context(title.to_owned())?;
    eprintln!("\n  {} faults", outcome.faults.len());
    for fault in outcome.faults.iter().take(FAULTS_SHOWN) {
        eprintln!("  {fault}");
    }
    Ok(outcome)
}
