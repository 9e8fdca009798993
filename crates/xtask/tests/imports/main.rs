//! No modules import each other in a circle, in any crate and at any level.
//!
//! A folder counts as one module among its siblings. A module may use its parent's own items.

mod modules;
mod tokens;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use self::modules::{Modules, Path};

/// For each module, the siblings that it or anything inside it imports.
type Graph = BTreeMap<Path, BTreeSet<Path>>;

fn siblings(modules: &Modules) -> Graph {
    let mut graph = Graph::new();
    for (importer, imported) in modules.imports() {
        if let Some(fork) = importer.iter().zip(&imported).position(|(a, b)| a != b) {
            graph.entry(importer[..=fork].to_vec()).or_default().insert(imported[..=fork].to_vec());
        }
    }
    graph
}

fn leads_to(graph: &Graph, start: &Path, goal: &Path) -> bool {
    let (mut seen, mut next) = (BTreeSet::new(), vec![start]);
    while let Some(module) = next.pop() {
        next.extend(graph.get(module).into_iter().flatten().filter(|&it| seen.insert(it)));
    }
    seen.contains(goal)
}

/// Every import that is part of a circle.
fn circular_imports(modules: &Modules) -> Vec<String> {
    let graph = siblings(modules);
    let imports = graph.iter().flat_map(|(from, all)| all.iter().map(move |to| (from, to)));
    let circular = imports.filter(|(from, to)| leads_to(&graph, to, from));
    circular.map(|(from, to)| format!("{} -> {}", from.join("::"), to.join("::"))).collect()
}

/// The folder of every package in the workspace.
fn packages() -> Result<Vec<PathBuf>> {
    let root = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../..");
    let mut packages = Vec::new();
    for entry in fs::read_dir(&root)?.chain(fs::read_dir(root.join("crates"))?) {
        packages.extend(Some(entry?.path()).filter(|folder| folder.join("Cargo.toml").exists()));
    }
    Ok(packages)
}

#[test]
fn no_modules_import_each_other_in_a_circle() -> Result<()> {
    let (mut found, mut crates) = (Vec::new(), 0);
    for package in packages()? {
        let (name, sources) = (package.file_name().unwrap().display(), package.join("src"));
        let source_of = |module: &[String]| {
            let path = sources.join(module.join("/"));
            let source = fs::read_to_string(path.with_extension("rs"))
                .or_else(|_| fs::read_to_string(path.join("mod.rs")));
            source.unwrap_or_else(|error| panic!("{}: {error}", path.display()))
        };
        for root in
            ["lib.rs", "main.rs"].iter().filter_map(|root| fs::read_to_string(sources.join(root)).ok())
        {
            let imports = circular_imports(&Modules::read(&root, &source_of));
            found.extend(imports.iter().map(|import| format!("{name}::{import}")));
            crates += 1;
        }
    }
    assert!(crates > 10, "only {crates} crates were found");
    assert!(found.is_empty(), "these imports form circles:\n{}", found.join("\n"));
    Ok(())
}

fn circles_in(source: &str) -> Vec<String> {
    circular_imports(&Modules::read(source, &|_| "use crate::a::A;".into()))
}

#[test]
fn a_circle_is_found_however_it_is_written() {
    for source in [
        "mod a { use crate::b::B; } mod b;",
        "mod a { use super::{b::{self, B as C}, Own}; } mod b;",
        "mod a { fn f<'x>(_: &'x u8) { g('\"', crate::b::f::<u8>()) } } mod b;",
        "mod a { mod inner { use super::super::b::*; } } mod b;",
        "mod a { use crate::Renamed; } mod b; pub use b::B as Renamed;",
    ] {
        assert_eq!(circles_in(source), ["a -> b", "b -> a"], "{source}");
    }
    let nested = "mod p { mod a { use super::b; } mod b { use super::c; } mod c { use crate::p::a; } }";
    assert_eq!(circles_in(nested), ["p::a -> p::b", "p::b -> p::c", "p::c -> p::a"]);
}

#[test]
fn parents_tests_comments_and_strings_make_no_circle() {
    for source in [
        "mod a { use super::Own; } use a::A; struct Own;",
        "mod a { #[cfg(test)] mod tests { use crate::b::B; } } mod b;",
        "mod a { /* crate::b */ const A: [&str; 2] = [\"\\\" crate::b\", r#\"\" crate::b\"#]; // crate::b\n } mod b;",
    ] {
        assert_eq!(circles_in(source), [""; 0], "{source}");
    }
}
