//! Checks the archive against itself and against the files on disk.

use std::collections::HashSet;
use std::path::PathBuf;

use serde::Serialize;

use crate::model::serialize_path;
use crate::store::{self, Store};
use crate::sync::{Comparison, Sources, compare_file, survey};

#[derive(Default, Serialize)]
pub(crate) struct Verdict {
    pub ok: bool,
    pub originals_checked: usize,
    pub files_compared: usize,
    /// Files that are new or have changed since they were last read. These are not faults.
    pub files_behind: usize,
    pub problems: Vec<Fault>,
}

#[derive(Serialize)]
pub(crate) struct Fault {
    #[serde(serialize_with = "serialize_path")]
    pub path: PathBuf,
    pub detail: String,
    pub remedy: &'static str,
}

const RUN_FULL_SYNC: &str = "run `wakelog sync --full`";
const REBUILD: &str =
    "run `wakelog repair`, with the same `--db` if you gave one, and `--from BACKUP` if you have a backup";

/// If a daemon is running, a file that was just rewritten is not a fault, because the daemon is about to read it.
pub(crate) fn verify(store: &Store, sources: &Sources, has_daemon: bool) -> Verdict {
    let mut verdict = Verdict::default();
    if let Err(error) = verdict.check(store, sources, has_daemon) {
        verdict.problems.push(Fault { path: store.path().to_owned(), detail: error.cause(), remedy: REBUILD });
    }
    Verdict { ok: verdict.problems.is_empty(), ..verdict }
}

impl Verdict {
    fn check(&mut self, store: &Store, sources: &Sources, has_daemon: bool) -> store::Result<()> {
        for detail in store.integrity_faults()? {
            self.problems.push(Fault { path: store.path().to_owned(), detail, remedy: REBUILD });
        }
        for session in store.sessions_with_gaps()? {
            let detail = format!("rows of session {session} are missing");
            self.problems.push(Fault { path: store.path().to_owned(), detail, remedy: RUN_FULL_SYNC });
        }
        for original in store.kept_originals()? {
            self.originals_checked += 1;
            if !store.is_intact(original.id)? {
                self.problems.push(Fault {
                    path: original.path,
                    detail: "its stored copy is damaged".to_owned(),
                    remedy: REBUILD,
                });
            }
        }
        let (mut behind, mut unresponsive) = (HashSet::new(), Vec::new());
        for root in &sources.roots {
            let survey = survey(store, root, &sources.exclusions)?;
            if survey.is_unresponsive {
                let detail = "it does not respond, so its files were not compared".to_owned();
                self.problems.push(Fault { path: root.path.clone(), detail, remedy: "check its mount" });
                unresponsive.push(root);
            }
            behind.extend(survey.changed.into_iter().map(|(transcript, _)| transcript.file.path));
        }
        for (path, compressed, original) in store.files_on_disk()? {
            if unresponsive.iter().any(|root| root.transcript(&path).is_some()) {
                continue;
            }
            self.files_compared += 1;
            let (detail, remedy) = match compare_file(&path, compressed, original, store) {
                Ok(Some(Comparison::Different)) if has_daemon && behind.contains(&path) => continue,
                Ok(Some(Comparison::Different)) => ("it differs from its stored copy".to_owned(), RUN_FULL_SYNC),
                Err(error) => (format!("it cannot be compared: {error}"), "check that it can be read"),
                Ok(_) => continue,
            };
            behind.remove(&path);
            self.problems.push(Fault { path, detail, remedy });
        }
        self.files_behind = behind.len();
        Ok(())
    }
}
