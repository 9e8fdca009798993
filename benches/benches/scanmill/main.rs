//! Every benchmark, one module to a subject: `cargo bench -p scanmill-benches -- SUBJECT`.

mod parsers;

fn main() {
    divan::main();
}
