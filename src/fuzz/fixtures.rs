//! The project's fixtures, as inputs.

use std::fs;
use std::path::{Path, PathBuf};

use rusqlite::Connection;

use crate::agents::Agent;
use crate::model::Container;
use crate::sys::Environment;

pub(super) fn folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

/// The files in a folder, with their paths under `home`.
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

pub(super) struct Fixture {
    /// Its path within the agent's root.
    pub file: PathBuf,
    pub text: String,
    root: PathBuf,
}

/// The agent's fixtures, in the order of their paths.
pub(super) fn of(agent: &dyn Agent) -> Vec<Fixture> {
    let environment = Environment::new("/".into(), [("XDG_CONFIG_HOME".into(), "/.config".into())]);
    let named = ["/code/quilt", "/code/forge/.crush", "/Exports"].map(PathBuf::from);
    let (roots, top) = ([agent.roots(&environment), named.into()].concat(), folder(agent.name()));
    let mut files = files(&top, Path::new("/"));
    files.sort();
    let in_root = |(path, text): (PathBuf, String)| {
        let (root, file) = roots.iter().find_map(|root| Some((root, path.strip_prefix(root).ok()?)))?;
        Some(Fixture { file: file.to_owned(), text, root: top.join(root.strip_prefix("/").unwrap()) })
    };
    files.into_iter().filter_map(in_root).collect()
}

impl Fixture {
    /// A script named `x.sql` makes the database `x`.
    pub fn is_script(&self) -> bool {
        self.file.extension().is_some_and(|extension| extension == "sql")
    }

    /// The container that it is, or is part of, and that one's path within the root.
    pub fn container(&self, agent: &dyn Agent) -> Option<(&'static dyn Container, PathBuf)> {
        let own = if self.is_script() {
            self.file.with_extension("")
        } else {
            agent.folder_of(&self.file).unwrap_or(&self.file).to_owned()
        };
        Some((agent.source(&own)?.shape.container()?, own))
    }
}

/// The inputs of the agent's readers: its files, and the exports of its containers.
pub(super) fn of_readers(agent: &dyn Agent) -> Vec<(PathBuf, String)> {
    let mut inputs = Vec::new();
    for fixture in of(agent) {
        if let Some((container, own)) = fixture.container(agent) {
            let (scratch, mut path) = (tempfile::tempdir().unwrap(), fixture.root.join(&own));
            if fixture.is_script() {
                path = scratch.path().join(own.file_name().unwrap());
                Connection::open(&path).unwrap().execute_batch(&fixture.text).unwrap();
            }
            let snapshot = container.open(&path).unwrap();
            for part in snapshot.parts().unwrap().unwrap() {
                let export = String::from_utf8(snapshot.export(&part).unwrap()).unwrap();
                inputs.push((own.with_file_name(part.file_name), export));
            }
        } else if agent.source(&fixture.file).is_some_and(|source| !source.shape.is_attachment()) {
            inputs.push((fixture.file, fixture.text));
        }
    }
    // Each file of a session's folder gave the same export.
    inputs.sort();
    inputs.dedup();
    inputs
}
