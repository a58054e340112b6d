//! Writes a session's files back to disk. Never overwrites a file, and validates every stored path.

use std::collections::HashSet;
use std::fs::{self, DirBuilder};
use std::io::{self, BufReader, Read};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Component, Path, PathBuf};

use serde::Serialize;

use crate::agents::{self, Import};
use crate::model::serialize_path;
use crate::store::{self, OriginalReader, Session, SessionFile, Store};
use crate::sync::{Comparison, compare_file};
use crate::sys::sidecar::beside;

/// A session's files, followed by those of the sessions that hold the start of its history.
pub(crate) struct RestoredFiles {
    pub files: Vec<Restored>,
    /// The id of a session that holds part of its history, and is not in the archive.
    pub missing_source: Option<String>,
}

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

impl Restored {
    fn new(path: PathBuf, bytes: u64, outcome: io::Result<Restoration>) -> Self {
        Self { path, bytes, outcome: outcome.unwrap_or_else(|error| Restoration::Failed(error.to_string())) }
    }
}

/// Restores files to their original paths, below `to` if given. One file's failure does not stop the others.
pub(crate) fn restore(
    store: &Store,
    session: &Session,
    to: Option<&Path>,
    all_versions: bool,
) -> store::Result<RestoredFiles> {
    let (files, missing_source) = needed_files(store, session)?;
    let restore_file = |file: SessionFile| {
        let path = target(&file, to);
        let outcome = match check_path(&file, &session.agent) {
            Ok(()) if file.superseded && !all_versions => Ok(Restoration::Superseded),
            Ok(()) => write_unless_present(store, &file, &path, to),
            Err(refusal) => Err(refusal),
        };
        Restored::new(path, file.size, outcome)
    };
    Ok(RestoredFiles { files: files.into_iter().map(restore_file).collect(), missing_source })
}

/// Writes the document that the agent imports, beside the restored export. `None` if it cannot be made.
pub(crate) fn write_import(
    store: &Store,
    session: &Session,
    import: &Import,
    to: Option<&Path>,
) -> store::Result<Option<Restored>> {
    let files = store.session_files(session)?;
    let exports = files.iter().filter(|file| {
        !file.superseded && original_path(file).file_name().is_some_and(|name| *name == *import.export_name)
    });
    // A session that moved into a database has two exports. The one at its listed path ranks higher.
    let Some(export) = exports.max_by_key(|file| file.path.to_str() == session.path.as_deref()) else {
        return Ok(None);
    };
    let mut bytes = Vec::new();
    let read = OriginalReader::new(store, export.original, 0).read_to_end(&mut bytes);
    let Some(document) = read.ok().and_then(|_| (import.convert)(&bytes)) else { return Ok(None) };
    let (path, size) = (target(export, to).with_file_name(&import.import_name), document.len() as u64);
    let outcome = check_path(export, &session.agent).and_then(|()| check_links(&path, to)).and_then(|()| {
        match path.symlink_metadata() {
            Err(_) => write_new(&path, &mut document.as_slice(), size),
            Ok(existing) if existing.is_file() && fs::read(&path)? == document => Ok(Restoration::Present),
            Ok(_) => Err(occupied_by("a different file")),
        }
    });
    Ok(Some(Restored::new(path, size, outcome)))
}

/// The files to restore, and the id of a session that they refer to and that the archive lacks.
fn needed_files(store: &Store, session: &Session) -> store::Result<(Vec<SessionFile>, Option<String>)> {
    let agent = agents::named(&session.agent);
    let (mut files, mut missing_source) = (Vec::new(), None);
    let (mut pending, mut seen) = (store.session_files(session)?, HashSet::new());
    while !pending.is_empty() {
        for file in std::mem::take(&mut pending).into_iter().filter(|file| seen.insert(file.original)) {
            let mut bytes = BufReader::new(OriginalReader::new(store, file.original, 0));
            if let Some(id) = agent.filter(|_| !file.superseded).and_then(|agent| agent.history_source(&mut bytes)) {
                match store.session_named(&session.agent, &id)? {
                    Some(source) => pending.extend(store.session_files(&source)?),
                    None => missing_source = Some(id),
                }
            }
            files.push(file);
        }
    }
    Ok((files, missing_source))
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
    check_links(path, to)?;
    if path.symlink_metadata().is_ok() {
        let what = match compare_file(path, false, file.original, store)? {
            comparison if has_all_bytes(comparison) => return Ok(Restoration::Present),
            Some(Comparison::Shorter(_)) => "a copy that was cut short",
            _ => "a different file",
        };
        return Err(occupied_by(what));
    }
    write_new(path, &mut OriginalReader::new(store, file.original, 0), file.size)
}

fn check_links(path: &Path, to: Option<&Path>) -> io::Result<()> {
    match to.and_then(|to| path.ancestors().take_while(|&below| below != to).find(|below| below.is_symlink())) {
        Some(link) => {
            Err(io::Error::other(format!("{} is a link, which could lead out of the target", link.display())))
        }
        None => Ok(()),
    }
}

fn occupied_by(what: &str) -> io::Error {
    io::Error::other(format!("{what} is there; move it away, or restore elsewhere with --to"))
}

fn write_new(path: &Path, bytes: &mut impl Read, size: u64) -> io::Result<Restoration> {
    let folder = path.parent().unwrap_or(path);
    DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(|error| {
        io::Error::other(format!("cannot make its folder, which may be a link to nowhere: {error}"))
    })?;
    // The file appears atomically, so that neither the agent nor the daemon reads half of it.
    let mut temporary = tempfile::Builder::new().suffix(".tmp").tempfile_in(folder)?;
    if io::copy(bytes, &mut temporary)? != size {
        return Err(io::Error::other("its stored copy changed or is incomplete; try again, then run `wakelog verify`"));
    }
    temporary.as_file().sync_all()?;
    temporary.persist_noclobber(path)?;
    Ok(Restoration::Written)
}
