//! The transcripts in `tests/fixtures/<agent>`, each folder of which is laid out as a home folder.

use std::fs;
use std::path::{Path, PathBuf};

use rusqlite::Connection;
use serde_json::Value;

use crate::support::{Home, Views, append, write};

pub struct File {
    /// Below the home folder.
    pub path: PathBuf,
    pub text: String,
}

impl File {
    pub fn has_extension(&self, extension: &str) -> bool {
        self.path.extension().is_some_and(|own| own == extension)
    }

    /// A script named `x.sql` makes the database `x`. An export has no usual folder, so the settings name it.
    pub fn install(&self, home: &Home) {
        if self.path.starts_with("Exports") {
            home.settings("[roots]\nchatgpt = ['~/Exports']\nclaude-ai = ['~/Exports']");
        }
        if self.has_extension("sql") {
            let database = self.path.with_extension("");
            write(&home.join(&database), "");
            Connection::open(home.join(database)).unwrap().execute_batch(&self.text).unwrap();
        } else {
            write(&home.join(&self.path), &self.text);
        }
    }
}

/// Every agent that wakelog reads. The public API lists them only in the error for an unknown one.
pub fn agents() -> Vec<String> {
    let error = wakelog::Roots::default().with("", "").unwrap_err().to_string();
    let (_, names) = error.split_once("expected one of: ").unwrap();
    names.split(", ").map(str::to_owned).collect()
}

pub fn files(agent: &str) -> Vec<File> {
    let top = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(agent);
    let (mut files, mut paths) = (Vec::new(), vec![top.clone()]);
    while let Some(path) = paths.pop() {
        if path.is_dir() {
            paths.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else {
            let text = fs::read_to_string(&path).unwrap();
            files.push(File { path: path.strip_prefix(&top).unwrap().to_owned(), text });
        }
    }
    files.sort_by(|a, b| a.path.cmp(&b.path));
    files
}

/// A home without fixtures. An agent that keeps its files in projects has them below `code`.
pub fn home_for(agent: &str) -> Home {
    let home = Home::new();
    if matches!(agent, "aider" | "crush") {
        fs::create_dir(home.join("code")).unwrap();
        home.settings(&format!("[roots]\n{agent} = [\"~/code\"]"));
    }
    home
}

pub fn installed(agent: &str) -> Home {
    let home = home_for(agent);
    files(agent).iter().for_each(|file| file.install(&home));
    home
}

pub fn synced(agent: &str) -> Home {
    let home = installed(agent);
    home.sync();
    home
}

pub fn lines(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

/// A home with one log. It checks that a sync after each line gives the same rows as one sync of them all.
#[track_caller]
pub fn synced_by_line(path: &str, log: &[Value]) -> Home {
    let (whole, by_line) = (Home::new(), Home::new());
    write(&whole.join(path), lines(log));
    whole.sync();
    for line in log {
        append(&by_line.join(path), format!("{line}\n"));
        by_line.sync();
    }
    assert_eq!(by_line.contents(), whole.contents());
    assert_eq!(whole.rows("SELECT detail FROM problems"), [""; 0]);
    by_line
}

/// How each turn of a session ended. No public view has this.
pub fn endings(home: &Home, session: &str) -> Vec<String> {
    home.rows(&format!(
        "SELECT ending FROM turns JOIN session_rows s ON s.id = session WHERE public_id = '{session}' ORDER BY number"
    ))
}
