//! The load test: how much a cluster can scan, and what each scan costs.
//!
//! A [`scenario`] says which Scans arrive when. A [`run`] gives them to one operator, as a black box, on a
//! real control plane whose pods are played. The [`ledger`] notes what the watches show, the [`meter`] what it
//! costs, and [`check`] whether it was right. A [`campaign`] repeats runs and writes the [`report`].

mod agent;
mod api;
mod arrivals;
mod campaign;
mod check;
mod cluster;
mod dashboard;
mod ledger;
mod manifests;
mod measures;
mod meter;
mod nmap;
mod noise;
mod number;
mod options;
mod player;
mod report;
mod requests;
mod run;
mod scenario;
mod series;
mod storage;
mod watches;
mod wire;

use clap::Parser;

#[tokio::main(worker_threads = 2)]
async fn main() -> anyhow::Result<()> {
    campaign::run(&options::Options::parse()).await
}
