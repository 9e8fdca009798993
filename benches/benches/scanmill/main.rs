//! Every benchmark, one module to a subject: `cargo bench -p scanmill-benches -- SUBJECT`.

mod bus;
mod cache;
mod cascade;
mod findings;
mod jobs;
mod parsers;
mod queue;
mod signing;

fn main() {
    divan::main();
}
