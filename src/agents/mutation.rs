//! Runs every reader on randomly mutated fixtures. No reader may panic, and each must be able to
//! resume from its saved state.

use std::fs;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use rusqlite::Connection;
use serde_json::{Value, json};

use super::{ALL, Agent, Environment, Output};

const ROUNDS: u64 = 60;

/// The files in a fixture folder, with their paths under `home`.
fn files(folder: &Path, home: &Path) -> Vec<(PathBuf, String)> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    let nested = entries.flat_map(|entry| {
        let path = home.join(entry.file_name());
        match fs::read_to_string(entry.path()) {
            Ok(text) => vec![(path, text)],
            Err(_) => files(&entry.path(), &path),
        }
    });
    nested.collect()
}

/// The inputs of the agent's readers: its files, and the exports of its databases.
fn inputs(agent: &dyn Agent) -> Vec<(PathBuf, String)> {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(agent.name());
    let environment = Environment::new("/".into(), [("XDG_CONFIG_HOME".into(), "/.config".into())]);
    let named = ["/code/quilt", "/code/forge/.crush", "/Exports"].map(PathBuf::from);
    let roots = [agent.roots(&environment), named.into()].concat();
    let mut inputs = Vec::new();
    for (path, text) in files(&fixtures, Path::new("/")) {
        let Some(file) = roots.iter().find_map(|root| path.strip_prefix(root).ok()) else {
            continue;
        };
        let is_script = file.extension().is_some_and(|extension| extension == "sql");
        let own = if is_script { file.with_extension("") } else { agent.folder_of(file).unwrap_or(file).to_owned() };
        let depth = file.iter().count() - own.iter().count();
        let (file, path) = (&own, path.ancestors().nth(depth).unwrap());
        if let Some(container) = agent.source(file).and_then(|source| source.shape.container()) {
            let (folder, mut path) = (tempfile::tempdir().unwrap(), fixtures.join(path.strip_prefix("/").unwrap()));
            if is_script {
                path = folder.path().join(file.file_name().unwrap());
                Connection::open(&path).unwrap().execute_batch(&text).unwrap();
            }
            let snapshot = container.open(&path).unwrap();
            for part in snapshot.parts().unwrap().unwrap() {
                let export = String::from_utf8(snapshot.export(&part).unwrap()).unwrap();
                inputs.push((file.with_file_name(part.file_name), export));
            }
        } else if agent.source(file).is_some_and(|source| !source.shape.is_attachment()) {
            inputs.push((file.to_owned(), text));
        }
    }
    // Each file of a session's folder gave the same export.
    inputs.sort();
    inputs.dedup();
    inputs
}

fn mutate_text(text: &str, rng: &mut Rng) -> String {
    let cut = text.floor_char_boundary(rng.usize(..=text.len()));
    let (head, tail) = text.split_at(cut);
    [head.to_owned(), tail.to_owned(), format!("{head}é🧵\n{tail}"), text.repeat(2)][rng.usize(..4)].clone()
}

fn mutate(value: &mut Value, rng: &mut Rng) {
    match value {
        Value::String(text) if rng.u8(..12) == 0 => *text = mutate_text(text, rng),
        Value::Number(_) if rng.u8(..4) == 0 => {
            *value = rng.choice([json!(0), json!(u32::MAX), json!(u64::MAX), json!(i64::MIN)]).unwrap();
        }
        _ if rng.u8(..40) == 0 => {
            let odd = [json!(null), json!(true), json!(""), json!(-0.5), json!([[], 1]), json!({"type": {}})];
            *value = rng.choice(odd).unwrap();
        }
        Value::Array(items) => items.iter_mut().for_each(|item| mutate(item, rng)),
        Value::Object(fields) => fields.values_mut().for_each(|field| mutate(field, rng)),
        _ => {}
    }
}

fn mutated(text: &str, rng: &mut Rng) -> String {
    match serde_json::from_str(text) {
        Ok(mut value) if rng.u8(..10) > 0 => {
            mutate(&mut value, rng);
            value.to_string()
        }
        _ => mutate_text(text, rng),
    }
}

#[test]
fn no_reader_panics_on_mutated_input() {
    for &agent in ALL {
        let inputs = inputs(agent);
        assert!(!inputs.is_empty(), "{} has no fixtures", agent.name());
        for ((file, text), seed) in inputs.iter().flat_map(|it| (0..ROUNDS).map(move |seed| (it, seed))) {
            println!("{}, seed {seed}", file.display());
            let mut rng = Rng::with_seed(seed);
            let is_whole = agent.source(file).unwrap().shape.is_whole();
            let mut units: Vec<&str> = if is_whole { vec![text] } else { text.lines().collect() };
            if seed % 4 == 0 {
                rng.shuffle(&mut units);
            }
            let mut reader = agent.reader(file, None).unwrap();
            for unit in units {
                let mut out = Output::new(reader.session());
                // An error is acceptable; only a panic fails the test.
                let _ = reader.read(&mutated(unit, &mut rng), &mut out);
                reader = agent.reader(file, Some(&reader.save().unwrap())).unwrap();
            }
        }
    }
}
