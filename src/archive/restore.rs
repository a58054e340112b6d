//! Writes a session's files back to disk. Never overwrites a file, and validates every stored path.

use std::fs::DirBuilder;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Component, Path, PathBuf};

use serde::Serialize;

use crate::agents;
use crate::model::serialize_path;
use crate::store::{self, OriginalReader, Session, SessionFile, Store};
use crate::sync::{Comparison, compare_file};
use crate::sys::sidecar::beside;

#[derive(Serialize)]
pub(crate) struct Restored {
    #[serde(serialize_with = "serialize_path")]
    pub path: PathBuf,
    pub bytes: u64,
    #[serde(flatten)]
    pub outcome: Restoration,
}

#[derive(Serialize, PartialEq)]
#[serde(tag = "outcome", content = "error", rename_all = "snake_case")]
pub(crate) enum Restoration {
    Written,
    /// The file already exists and contains all the stored bytes.
    Present,
    /// An earlier version, which was not asked for.
    Superseded,
    Failed(String),
}

/// Restores files to their original paths, below `to` if given. One file's failure does not stop the others.
pub(crate) fn restore(
    store: &Store,
    session: &Session,
    to: Option<&Path>,
    all_versions: bool,
) -> store::Result<Vec<Restored>> {
    let restore_file = |file: SessionFile| {
        let path = target(&file, to);
        let outcome = match check_path(&file, &session.agent) {
            Ok(()) if file.superseded && !all_versions => Ok(Restoration::Superseded),
            Ok(()) => write_unless_present(store, &file, &path, to),
            Err(refusal) => Err(refusal),
        };
        Restored {
            path,
            bytes: file.size,
            outcome: outcome.unwrap_or_else(|error| Restoration::Failed(error.to_string())),
        }
    };
    // One snapshot keeps a document that is rewritten meanwhile from being restored as a mix of two versions.
    store.snapshot(|| Ok(store.session_files(session)?.into_iter().map(restore_file).collect()))
}

/// A compressed file is restored decompressed, because its agent resumes from that form.
fn original_path(file: &SessionFile) -> PathBuf {
    match file.part.as_str() {
        "" if file.compressed => file.path.with_extension(""),
        "" => file.path.clone(),
        part => file.path.with_file_name(part),
    }
}

fn target(file: &SessionFile, to: Option<&Path>) -> PathBuf {
    let mut path = original_path(file);
    if file.superseded {
        path = beside(&path, &format!(".version-{}", file.original));
    }
    match (to, path.strip_prefix("/")) {
        (Some(to), Ok(below)) => to.join(below),
        _ => path,
    }
}

/// Refuses any path that the agent would not read as a transcript, because the archive may come from someone else.
fn check_path(file: &SessionFile, agent: &str) -> io::Result<()> {
    let path = original_path(file);
    let is_plain = path.is_absolute()
        && path.components().skip(1).all(|part| matches!(part, Component::Normal(_)))
        && !file.part.contains('/');
    let mut tails = path.ancestors().filter_map(|root| path.strip_prefix(root).ok());
    if is_plain && agents::named(agent).is_some_and(|agent| tails.any(|tail| agent.source(tail).is_some())) {
        return Ok(());
    }
    Err(io::Error::other("this is not the path of a transcript"))
}

fn write_unless_present(store: &Store, file: &SessionFile, path: &Path, to: Option<&Path>) -> io::Result<Restoration> {
    if let (None, Some(machine)) = (to, &file.other_machine) {
        return Err(io::Error::other(format!("this is a path on {machine}; restore it below a folder with --to")));
    }
    let has_all_bytes = |comparison| matches!(comparison, Some(Comparison::Same | Comparison::Longer));
    if to.is_none()
        && file.compressed
        && !file.superseded
        && has_all_bytes(compare_file(&file.path, true, file.original, store)?)
    {
        return Ok(Restoration::Present);
    }
    if let Some(link) =
        to.and_then(|to| path.ancestors().take_while(|&below| below != to).find(|below| below.is_symlink()))
    {
        return Err(io::Error::other(format!("{} is a link, which could lead out of the target", link.display())));
    }
    if path.symlink_metadata().is_ok() {
        let what = match compare_file(path, false, file.original, store)? {
            comparison if has_all_bytes(comparison) => return Ok(Restoration::Present),
            Some(Comparison::Shorter(_)) => "a copy that was cut short",
            _ => "a different file",
        };
        return Err(io::Error::other(format!("{what} is there; move it away, or restore elsewhere with --to")));
    }
    let folder = path.parent().unwrap_or(path);
    DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(|error| {
        io::Error::other(format!("cannot make its folder, which may be a link to nowhere: {error}"))
    })?;
    // The file appears atomically, so that neither the agent nor the daemon reads half of it.
    let mut temporary = tempfile::Builder::new().suffix(".tmp").tempfile_in(folder)?;
    if io::copy(&mut OriginalReader::new(store, file.original, 0), &mut temporary)? != file.size {
        return Err(io::Error::other("its stored copy changed or is incomplete; try again, then run `wakelog verify`"));
    }
    temporary.as_file().sync_all()?;
    temporary.persist_noclobber(path)?;
    Ok(Restoration::Written)
}
