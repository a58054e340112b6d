//! The folders of `src/` are layers, and each may import only those that `docs/design/architecture.md` gives it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

/// Each folder, with the folders that it may import.
const LAYERS: [(&str, &str); 14] = [
    ("model", ""),
    ("sys", ""),
    ("watch", ""),
    ("agents", "model sys"),
    ("store", "model sys"),
    ("sync", "model sys watch agents store"),
    ("query", "model sys agents store"),
    ("archive", "model sys watch agents store sync query"),
    ("analysis", "model sys store query"),
    ("export", "model sys store query analysis"),
    ("postgres", "model sys store query"),
    ("daemon", "model sys watch store sync"),
    ("app", "model sys watch agents store sync query archive analysis export postgres daemon"),
    ("ui", "model sys app"),
];

/// The crates and macros that only an interface may use.
const ONLY_IN_UI: &str =
    r"\b(clap\w*|rmcp|ratatui|crossterm|indicatif|anstream|anstyle|axum|maud)::|\b(e?println|e?print)!\(|\bstdin\(\)";

#[test]
fn every_folder_imports_only_the_layers_below_it() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut files = Vec::new();
    collect_rust_files(&source, &mut files);
    assert!(files.len() > 100, "the source was not found");

    let mut faults = Vec::new();
    for file in files {
        let path = file.strip_prefix(&source).unwrap();
        // Tests may use any layer to set a case up.
        let is_test = path.ends_with("tests.rs") || path.starts_with("fuzz");
        if !is_test && path != "lib.rs" && path != "main.rs" {
            faults.extend(faults_in(path, &fs::read_to_string(&file).unwrap()));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn the_check_catches_each_way_around_it() {
    let faults = |path: &str, code: &str| faults_in(Path::new(path), code).len();
    assert_eq!(faults("ui/cli/show.rs", "use crate::app::View; use super::super::mcp;"), 0);
    assert_eq!(faults("ui/cli/show.rs", "fn run() { crate::store::Store::open() }"), 1);
    assert_eq!(faults("ui/cli/show.rs", "use crate::{app::{View, Page}, store::Store};"), 1);
    assert_eq!(faults("ui/cli/show.rs", "use super::super::super::store::Store;"), 1);
    assert_eq!(faults("ui/mod.rs", "use super::store::Store;"), 1);
    assert_eq!(faults("store/open.rs", "use crate::Archive;"), 1);
    assert_eq!(faults("app/sync.rs", r#"fn run() { eprintln!("done") }"#), 1);
    assert_eq!(faults("query/scope.rs", "#[derive(clap::ValueEnum)]"), 1);
    assert_eq!(faults("helpers.rs", ""), 1);
}

fn faults_in(path: &Path, code: &str) -> Vec<String> {
    let layers = BTreeMap::from(LAYERS);
    let layer = path.iter().next().unwrap().to_str().unwrap();
    let Some(allowed) = layers.get(layer) else { return vec![format!("{} is in no layer", path.display())] };

    let code = code.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let code = code.lines().filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n");
    // Enough `super::` reach the crate's root too.
    let depth = path.iter().count() - usize::from(path.ends_with("mod.rs"));
    let code = code.replace(&"super::".repeat(depth), "crate::");

    let imports = code.split("crate::").skip(1).flat_map(first_segments);
    let mut faults: Vec<_> = imports
        .filter(|import| *import != layer && !allowed.split(' ').any(|allowed| allowed == *import))
        .map(|import| format!("{} may not import `{import}`", path.display()))
        .collect();
    if layer != "ui" {
        thread_local!(static PATTERN: Regex = Regex::new(ONLY_IN_UI).unwrap());
        let found = PATTERN.with(|pattern| pattern.find(&code).map(|found| found.as_str()));
        faults.extend(found.map(|found| format!("{} uses `{found}`, which only `ui` may", path.display())));
    }
    faults
}

/// The names that directly follow a `crate::`: one, or each in a `{…}` group.
fn first_segments(rest: &str) -> Vec<&str> {
    fn name(text: &str) -> &str {
        text.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap()
    }
    if !rest.starts_with('{') {
        return vec![name(rest)];
    }
    let (mut names, mut depth) = (Vec::new(), 0);
    for (at, character) in rest.char_indices() {
        depth += i32::from(character == '{') - i32::from(character == '}');
        match (depth, character) {
            (0, _) => break,
            (1, '{' | ',') => names.push(name(&rest[at + 1..])),
            _ => {}
        }
    }
    names.retain(|name| !name.is_empty());
    names
}

fn collect_rust_files(folder: &Path, files: &mut Vec<PathBuf>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            collect_rust_files(&path, files);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            files.push(path);
        }
    }
}
