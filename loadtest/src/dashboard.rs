//! How long the dashboard takes to load and to answer, in a real browser.

use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result};
use scanmill_testkit::{Browser, Cluster, Dashboard};

use crate::measures::Measures;
use crate::number::real;

type Step = fn(&mut Browser);

/// Each lasts until the page is drawn again.
const STEPS: [(&str, Step); 7] = [
    ("open the list", |it| it.click("#to-findings")),
    ("turn a page", |it| it.click("#page-next")),
    ("first search", |it| it.search("open")),
    ("next search", |it| it.search("port 2")),
    ("clear the filters", |it| it.click("#reset")),
    ("group by target", |it| it.select("by", "target")),
    ("back to the overview", |it| it.click("#to-overview")),
];

pub async fn measure(scanmill: &Path, cluster: &Cluster, measures: &mut Measures) -> Result<()> {
    let (mut browser, start) = (Browser::start().context("there is no browser")?, Instant::now());
    let dashboard = Dashboard::start(scanmill, cluster, &[]).await?;
    browser.visit(&dashboard.link);
    browser.shows("#namespaces", &[""]).await?;
    measures.add("Dashboard: its first findings, s", Some(start.elapsed().as_secs_f64()));
    browser.shows("#progress, #total", &["open findings"]).await?;
    measures.add("Dashboard: all findings, s", Some(start.elapsed().as_secs_f64()));
    for (name, step) in STEPS {
        let start = Instant::now();
        step(&mut browser);
        measures.add(&format!("Dashboard: {name}, s"), Some(start.elapsed().as_secs_f64()));
    }
    let heap = browser.call("Runtime.getHeapUsage", &serde_json::json!({}))["usedSize"].as_f64();
    measures.add("Dashboard: the page's heap, MiB", heap.map(|bytes| bytes / f64::from(1 << 20)));
    let peak = real(dashboard.process.figure("VmHWM")?.try_into()?);
    measures.add("Dashboard: the command's peak memory, MiB", Some(peak / 1024.0));
    Ok(())
}
