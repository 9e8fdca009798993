//! A crate's modules, and the paths that each one names. Tests are left out, and a glob names only its module.

use std::collections::BTreeMap;

use crate::tokens::{is_word, tokens};

/// The names from a crate's root down to a module or an item.
pub type Path = Vec<String>;

const TEST_ONLY: [&str; 7] = ["#", "[", "cfg", "(", "test", ")", "]"];

#[derive(Default)]
pub struct Modules(BTreeMap<Path, Module>);

#[derive(Default)]
struct Module {
    /// As they are written.
    paths: Vec<Path>,
    /// What `use` has bound to each name.
    bindings: BTreeMap<String, Path>,
}

impl Modules {
    /// `source_of` gives the text of a module that has its own file.
    pub fn read(root: &str, source_of: &dyn Fn(&[String]) -> String) -> Self {
        let mut modules = Self::default();
        modules.add(&[], &tokens(root), source_of);
        modules
    }

    /// Each module, with each thing in the crate that it names.
    pub fn imports(&self) -> impl Iterator<Item = (&Path, Path)> {
        self.0.iter().flat_map(move |(importer, module)| {
            module.paths.iter().filter_map(move |path| Some((importer, self.resolve(importer, path)?)))
        })
    }

    fn add(&mut self, own: &[String], mut rest: &[&str], source_of: &dyn Fn(&[String]) -> String) {
        let mut module = Module::default();
        while !rest.is_empty() {
            match rest {
                _ if rest.starts_with(&TEST_ONLY) => rest = &rest[item_length(rest)..],
                ["mod", name, opening @ (";" | "{"), ..] => {
                    let (child, (item, after)) = (joined(own, name), rest.split_at(item_length(rest)));
                    if *opening == ";" {
                        self.add(&child, &tokens(&source_of(&child)), source_of);
                    } else {
                        self.add(&child, &item[3..], source_of);
                    }
                    rest = after;
                }
                ["use", tree @ ..] => {
                    rest = tree;
                    for (name, path) in read_tree(&[], &mut rest) {
                        module.paths.push(path.clone());
                        module.bindings.insert(name, path);
                    }
                }
                [first, "::", ..] if is_word(first) => {
                    module.paths.extend(read_tree(&[], &mut rest).into_iter().map(|(_, path)| path));
                }
                _ => rest = &rest[1..],
            }
        }
        self.0.insert(own.to_vec(), module);
    }

    /// `None` for another crate's. What an ancestor only passes on is traced to where it comes from.
    fn resolve(&self, importer: &[String], written: &[String]) -> Option<Path> {
        let mut place = importer.to_vec();
        for (index, name) in written.iter().enumerate() {
            match name.as_str() {
                "crate" => place.clear(),
                "super" => _ = place.pop(),
                "self" => {}
                _ if self.0.contains_key(&joined(&place, name)) => place.push(name.clone()),
                _ if index == 0 => return None,
                _ => {
                    let binding = self.0[&place].bindings.get(name).filter(|_| importer.starts_with(&place));
                    return binding.map_or(Some(joined(&place, name)), |path| self.resolve(&place, path));
                }
            }
        }
        Some(place)
    }
}

/// Reads a path or a tree of them, and gives each with the name that `use` would bind.
fn read_tree(prefix: &[String], rest: &mut &[&str]) -> Vec<(String, Path)> {
    let mut path = prefix.to_vec();
    loop {
        match *rest {
            ["{", after @ ..] => {
                let mut leaves = Vec::new();
                *rest = after;
                while rest[0] != "}" {
                    leaves.extend(read_tree(&path, rest));
                    let end = rest.iter().position(|it| [",", "}"].contains(it)).expect("a tree is closed");
                    *rest = &rest[end + usize::from(rest[end] == ",")..];
                }
                *rest = &rest[1..];
                return leaves;
            }
            [name, "::", after @ ..] if is_word(name) => (path, *rest) = (joined(&path, name), after),
            [name, "as", alias, after @ ..] | [name @ alias, after @ ..] if is_word(name) => {
                *rest = after;
                return vec![((*alias).into(), joined(&path, name))];
            }
            _ => return vec![("*".into(), path)],
        }
    }
}

/// An item ends with a semicolon or with its block.
fn item_length(tokens: &[&str]) -> usize {
    let mut depth = 0;
    let is_last = |token: &&str| {
        depth += i32::from(["{", "(", "["].contains(token)) - i32::from(["}", ")", "]"].contains(token));
        depth <= 0 && [";", "}"].contains(token)
    };
    tokens.iter().position(is_last).map_or(tokens.len(), |last| last + 1)
}

fn joined(path: &[String], name: &str) -> Path {
    [path, &[name.into()]].concat()
}
