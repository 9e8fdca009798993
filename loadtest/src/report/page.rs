//! The results as one page that needs no other file and runs no script.

use quick_xml::escape::escape;

use super::table::Table;
use super::{Comparison, Results, chart};
use crate::measures::STAGES;
use crate::meter::{Curve, Curves};

const FAULTS_SHOWN: usize = 20;
/// Throughput is averaged over this many samples, since the Job controller works in waves.
const SMOOTHING: usize = 6;

const STYLE: &str = "
:root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif }
body { max-width: 1280px; margin: 2rem auto; padding: 0 1rem }
h2 { margin: 2.5rem 0 0; padding-top: 1rem; border-top: 1px solid #8886 }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(340px, 1fr)); gap: 1.5rem }
.tables { display: flex; flex-wrap: wrap; gap: 0 3rem; align-items: start; overflow-x: auto }
figure { margin: 0 } figcaption { font-weight: 600 }
figure span { font-size: 13px; margin-right: .6rem; white-space: nowrap }
i { display: inline-block; width: 10px; height: 10px; margin-right: 4px; background: currentColor }
text { font-size: 12px; fill: currentColor } .grid { stroke: #8884 } rect { fill: currentColor }
polyline { fill: none; stroke: currentColor; stroke-width: 2.5; stroke-linejoin: round; stroke-linecap: round }
.c0 { color: #0072b2 } .c1 { color: #d55e00 } .c2 { color: #888 } .c3 { color: #bbb }
.c4 { color: #e69f00 } .c5 { color: #56b4e9 } .c6 { color: #cc79a7 } .c7 { color: #009e73 }
table { margin-top: 1.5rem; border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums }
th, td { padding: 2px 10px; text-align: right } tr > :first-child { text-align: left }
tr:nth-child(even) { background: #8881 } .faults { color: #d33 }
";

pub fn render(results: &Results) -> String {
    let sections: String = results.scenarios.iter().map(section).collect();
    format!(
        r#"<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>scanmill load test</title><style>{STYLE}</style><h1>scanmill load test</h1>
<p>{}. Figures are medians of the runs, and each plot shows the run of middle length. Requests are those of every
component, from the API server's metrics, without the harness's reads and node heartbeats.</p>{sections}</html>"#,
        escape(&results.setting)
    )
}

fn section(comparison: &Comparison) -> String {
    let plot = |title: &str, pick: fn(&Curves) -> Curve| {
        let curves = comparison.series.iter().filter_map(|series| {
            Some(((series.subject.name(), series.subject as usize), pick(&series.typical()?.curves)))
        });
        chart::lines(title, &curves.collect::<Vec<_>>())
    };
    let charts = [
        plot("Scans ended per second", |curves| slope(&curves.done)),
        stages(comparison),
        plot("Scans waiting for a Job", |curves| curves.waiting.clone()),
        plot("Depth of the operator's queue", |curves| curves.queue_depth.clone()),
        plot("Operator memory, MiB", |curves| curves.memory_mib.clone()),
        plot("API requests per second", |curves| curves.requests_per_second.clone()),
    ];
    let mut faults = Vec::new();
    for series in &comparison.series {
        let first = series.runs.iter().flat_map(|run| &run.faults).take(FAULTS_SHOWN);
        faults.extend(first.map(|fault| format!("<li>{}: {}</li>", series.subject.name(), escape(fault))));
    }
    format!(
        r#"<h2>{}</h2><p>{}</p><ul class="faults">{}</ul><div class="charts">{}</div><div class="tables">{}{}</div>"#,
        escape(&comparison.name),
        escape(&comparison.about),
        faults.concat(),
        charts.concat(),
        Table::of_measures(comparison).html(),
        Table::of_requests(comparison).html(),
    )
}

fn stages(comparison: &Comparison) -> String {
    let short = |name: &'static str| name.trim_start_matches("Stage: ").trim_end_matches(", median s");
    let parts: Vec<_> = STAGES.iter().map(|(name, ..)| short(name)).zip(3..).collect();
    let rows = comparison.series.iter().map(|series| {
        (
            series.subject.name(),
            STAGES.iter().map(|(name, ..)| series.medians.get(name).unwrap_or(0.0)).collect(),
        )
    });
    chart::bars("Median latency by stage", &parts, &rows.collect::<Vec<_>>())
}

fn slope(total: &Curve) -> Curve {
    let at = |(index, &(time, value)): (usize, &(f64, f64))| {
        let (then, before) = index.checked_sub(SMOOTHING).map_or((0.0, 0.0), |earlier| total[earlier]);
        (time, (value - before) / (time - then))
    };
    total.iter().enumerate().map(at).collect()
}
