//! Every benchmark, one module to a subject: `cargo bench -p scanmill-benches -- SUBJECT`.

mod bus;
mod cache;
mod cascade;
mod findings;
mod parsers;
mod queue;

fn main() {
    divan::main();
}
