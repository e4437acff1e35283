//! The source has no circles: the core's folders are layers, and the command's modules are ordered too.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use canary_tests::{files_under, root};

/// Each imports only from those before it.
const LAYERS: [&str; 10] =
    ["base", "sql", "engine", "model", "store", "catalog", "checks", "cycles", "migrate", "api"];

/// For each top-level module of a crate, the others that it names, each with one file that does so.
type Imports = BTreeMap<String, BTreeMap<String, PathBuf>>;

fn imports(source: &Path) -> Imports {
    let mut imports = Imports::new();
    for file in files_under(source).into_iter().filter(|file| file.extension().is_some_and(|e| e == "rs")) {
        let relative = file.strip_prefix(source).unwrap().with_extension("");
        let path: Vec<_> =
            relative.iter().map(|part| part.to_str().unwrap()).filter(|p| *p != "mod").collect();
        if ["lib", "main"].contains(&path[0]) {
            continue;
        }
        let of_module = imports.entry(path[0].into()).or_default();
        for named in top_level_names(&std::fs::read_to_string(&file).unwrap(), path.len()) {
            if named != path[0] {
                of_module.insert(named, file.clone());
            }
        }
    }
    imports
}

/// The names that a module `depth` levels down takes from the root of its crate.
fn top_level_names(source: &str, depth: usize) -> BTreeSet<String> {
    let (code, tests) = source.split_once("mod tests {").unwrap_or((source, ""));
    let mut names = BTreeSet::new();
    for (text, depth) in [(code, depth), (tests, depth + 1)] {
        let text = text.replace(&"super::".repeat(depth), "crate::");
        for after in text.split("crate::").skip(1) {
            names.extend(first_names(after));
        }
    }
    names
}

/// The first name of a path, or of each path in a `{…}` group.
fn first_names(path: &str) -> Vec<String> {
    let first_name =
        |path: &str| path.trim_start().chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect();
    if !path.starts_with('{') {
        return vec![first_name(path)];
    }
    let mut names = Vec::new();
    let mut depth = 0;
    for (offset, character) in path.char_indices() {
        match character {
            '{' => depth += 1,
            '}' if depth == 1 => break,
            '}' => depth -= 1,
            _ => {}
        }
        if depth == 1 && matches!(character, '{' | ',') {
            names.push(first_name(&path[offset + 1..]));
        }
    }
    names.retain(|name: &String| !name.is_empty());
    names
}

#[test]
fn every_spelling_of_an_import_is_seen() {
    let source = "use crate::a::X; use crate::{b::{Y, Z}, c}; use super::own; super::super::d::f();
                  mod tests { use super::super::own; use super::super::super::e; }";
    assert_eq!(Vec::from_iter(top_level_names(source, 2)), ["a", "b", "c", "d", "e"]);
}

#[test]
fn each_layer_of_the_core_imports_only_from_those_before_it() {
    let imports = imports(&root().join("shared/src"));
    assert_eq!(imports.keys().map(String::as_str).collect::<BTreeSet<_>>(), BTreeSet::from(LAYERS));
    for (position, layer) in LAYERS.iter().enumerate() {
        for (imported, file) in &imports[*layer] {
            assert!(LAYERS[..position].contains(&imported.as_str()), "{} uses {imported}", file.display());
        }
    }
}

#[test]
fn the_modules_of_the_command_form_no_circle() {
    let mut left = imports(&root().join("cli/src"));
    assert!(left["commands"].contains_key("db"));
    // Whatever imports nothing that is left can't be on a circle.
    loop {
        let is_free = |module: &&String| left[*module].keys().all(|imported| !left.contains_key(imported));
        let Some(free) = left.keys().find(is_free).cloned() else { break };
        left.remove(&free);
    }
    assert!(left.is_empty(), "there is a circle among {left:#?}");
}
