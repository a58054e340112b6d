//! Writes a session's files back to disk. The only file that it replaces is an outdated export, which the archive holds.

use std::collections::HashSet;
use std::fs::{DirBuilder, File};
use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::IgnoredAny;

use super::destination::{Destination, restored_path};
use crate::agents::{self, Import, Unpack, UnpackedFile};
use crate::model::serialize_path;
use crate::store::{self, OriginalId, OriginalReader, Session, SessionFile, Store};
use crate::sync::{Comparison, compare_file};
use crate::sys::new_file;
use crate::sys::sidecar::beside;

/// Where a session's files belong at a destination, followed by those of the sessions that hold the start of its history.
pub(crate) struct RestorePlan {
    /// Each file at its new path, or the refusal to place it.
    files: Vec<Result<SessionFile, Restored>>,
    /// The session's listed path, as it is at the destination.
    pub transcript: PathBuf,
    /// The id of a session that holds part of its history, and is not in the archive.
    pub missing_source: Option<String>,
    unpack: Option<Unpack>,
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
    /// A run of intact bytes from a damaged original, under a name that gives their offsets.
    Partial,
    Failed(String),
}

impl Restored {
    fn new(path: PathBuf, bytes: u64, outcome: io::Result<Restoration>) -> Self {
        Self { path, bytes, outcome: outcome.unwrap_or_else(|error| Restoration::Failed(error.to_string())) }
    }
}

impl RestorePlan {
    /// Writes nothing.
    pub fn new(store: &Store, session: &Session, to: &Destination) -> store::Result<Self> {
        let (stored, missing_source) = needed_files(store, session)?;
        let listed = PathBuf::from(session.path.as_deref().unwrap_or_default());
        let (mut transcript, mut taken) = (None, HashSet::new());
        let place = |stored: SessionFile| {
            let refused = |refusal| Restored::new(restored_path(&stored), stored.size, Err(refusal));
            let mut file = to.place(&stored, &session.agent).map_err(refused)?;
            // Versions from two machines or roots, or a database and its restored export, can have one path here.
            // The newest comes first.
            file.superseded = file.superseded || !taken.insert(restored_path(&file));
            if stored.path == listed || transcript.is_none() && stored.path.file_name() == listed.file_name() {
                transcript = Some(file.path.clone());
            }
            Ok(file)
        };
        let files = stored.into_iter().map(place).collect();
        let unpack = agents::named(&session.agent).and_then(|agent| agent.unpack());
        Ok(Self { files, transcript: transcript.unwrap_or(listed), missing_source, unpack })
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    /// Leaves only the files that are gone. While the session is on disk, its rows are in the agent's database.
    pub fn keep_only_missing(&mut self, session: &Session) {
        self.files.retain(|file| match file {
            Ok(file) if file.superseded => false,
            Ok(file) if file.part.is_empty() => !file.path.exists() && !restored_path(file).exists(),
            _ => !session.on_disk,
        });
    }

    /// One file's failure does not stop the others.
    pub fn run(self, store: &Store, to: &Destination, all_versions: bool) -> Vec<Restored> {
        let versions = Vec::from_iter(self.files.iter().flatten().map(|file| file.original));
        let restore = |file: Result<SessionFile, Restored>| match file {
            Ok(file) if file.superseded && !all_versions => {
                vec![Restored::new(target(&file), file.size, Ok(Restoration::Superseded))]
            }
            Ok(file) => (self.unpack.filter(|_| !file.part.is_empty() && !file.superseded))
                .and_then(|unpack| restore_folder(store, &file, unpack, to))
                .unwrap_or_else(|| restore_file(store, &file, &versions, to)),
            Err(refused) => vec![refused],
        };
        self.files.into_iter().flat_map(restore).collect()
    }
}

/// Writes the files in the export of a folder. `None` if the export is damaged, so that it is restored as it is.
fn restore_folder(store: &Store, export: &SessionFile, unpack: Unpack, to: &Destination) -> Option<Vec<Restored>> {
    let mut bytes = Vec::new();
    OriginalReader::new(store, export.original, 0).read_to_end(&mut bytes).ok()?;
    let files = unpack(&bytes)?;
    let write = |UnpackedFile { path, content, is_redacted }| {
        let (path, size) = (export.path.join(path), content.len() as u64);
        // The agent's own copy has the settings that the stored one lacks.
        let is_json = || {
            File::open(&path).is_ok_and(|file| serde_json::from_reader::<_, IgnoredAny>(BufReader::new(file)).is_ok())
        };
        if is_redacted && path.is_file() && is_json() {
            return Restored::new(path, size, Ok(Restoration::Present));
        }

        let outcome = to.check_links(&path).and_then(|()| write_unless_equal(&path, content.as_slice(), size));
        Restored::new(path, size, outcome)
    };
    Some(files.into_iter().map(write).collect())
}

/// Restores the whole file, or else its intact parts.
fn restore_file(store: &Store, file: &SessionFile, versions: &[OriginalId], to: &Destination) -> Vec<Restored> {
    let path = target(file);
    if let Err(refusal) = to.check_links(&path) {
        return vec![Restored::new(path, file.size, Err(refusal))];
    }
    let outcome =
        remove_outdated_export(store, file, versions, &path).and_then(|()| write_unless_present(store, file, &path));
    let intact = outcome.as_ref().err().and_then(|_| store.intact_ranges(file.original).ok());
    let lost =
        intact.as_ref().map(|ranges| file.size.saturating_sub(ranges.iter().map(|run| run.end - run.start).sum()));
    let (Some(intact), Some(lost @ 1..)) = (intact, lost) else {
        return vec![Restored::new(path, file.size, outcome)];
    };
    let write_part = |run: Range<u64>| {
        // The padding makes the names sort in the order of their offsets.
        let digits = file.size.to_string().len();
        let part = beside(&path, &format!(".bytes-{:0digits$}-{:0digits$}", run.start, run.end));
        let size = run.end - run.start;
        let bytes = OriginalReader::new(store, file.original, run.start).take(size);
        let outcome = write_unless_equal(&part, bytes, size).map(|_| Restoration::Partial);
        Restored::new(part, size, outcome)
    };
    let damage = format!("{lost} of its {} bytes are damaged in the archive; run `wakelog repair`", file.size);
    let whole = Restored { path: path.clone(), bytes: file.size, outcome: Restoration::Failed(damage) };
    [whole].into_iter().chain(intact.into_iter().map(write_part)).collect()
}

/// Writes the document that the agent imports, beside the restored export. `None` if it cannot be made.
pub(crate) fn write_import(
    store: &Store,
    session: &Session,
    import: &Import,
    to: &Destination,
) -> store::Result<Option<Restored>> {
    let files = store.session_files(session)?;
    let mut taken = HashSet::new();
    let exports = files.iter().filter(|file| {
        let path = restored_path(file);
        !file.superseded && path.ends_with(&import.export_name) && taken.insert(path)
    });
    // A session that moved into a database has two exports. The one at its listed path ranks higher.
    let Some(export) = exports.min_by_key(|file| file.path.to_str() != session.path.as_deref()) else {
        return Ok(None);
    };
    let mut bytes = Vec::new();
    let read = OriginalReader::new(store, export.original, 0).read_to_end(&mut bytes);
    let Some(document) = read.ok().and_then(|_| (import.convert)(&bytes)) else { return Ok(None) };
    let Ok(export) = to.place(export, &session.agent) else { return Ok(None) };
    let (mut path, size) = (export.path.with_file_name(&import.import_name), document.len() as u64);
    // The archive does not hold the document of an earlier restore, so that one stays.
    if path.is_file() && std::fs::read(&path).is_ok_and(|earlier| earlier != document) {
        path = beside(&path, &format!("-{}", &blake3::hash(&document).to_hex()[..8]));
    }
    let outcome = to.check_links(&path).and_then(|()| write_unless_equal(&path, document.as_slice(), size));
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

fn target(file: &SessionFile) -> PathBuf {
    let path = restored_path(file);
    if file.superseded { beside(&path, &format!(".version-{}", file.original)) } else { path }
}

/// An earlier restore may have left an export, which its agent does not keep up to date.
fn remove_outdated_export(store: &Store, file: &SessionFile, versions: &[OriginalId], path: &Path) -> io::Result<()> {
    if file.part.is_empty() || file.superseded || !path.symlink_metadata().is_ok_and(|found| found.is_file()) {
        return Ok(());
    }
    let equals = |version| compare_file(path, false, version, store).is_ok_and(|it| it == Some(Comparison::Same));
    let is_intact = |version| store.is_intact(version).unwrap_or(false);
    let is_outdated = !equals(file.original) && versions.iter().any(|&version| equals(version) && is_intact(version));
    if is_outdated && is_intact(file.original) { std::fs::remove_file(path) } else { Ok(()) }
}

fn write_unless_present(store: &Store, file: &SessionFile, path: &Path) -> io::Result<Restoration> {
    let has_all_bytes = |comparison| matches!(comparison, Some(Comparison::Same | Comparison::Longer));
    if file.compressed && !file.superseded && has_all_bytes(compare_file(&file.path, true, file.original, store)?) {
        return Ok(Restoration::Present);
    }
    if path.symlink_metadata().is_ok() {
        let what = match compare_file(path, false, file.original, store)? {
            comparison if has_all_bytes(comparison) => return Ok(Restoration::Present),
            Some(Comparison::Shorter(_)) => "a copy that was cut short",
            _ => "a different file",
        };
        return Err(occupied_by(what));
    }
    let bytes = OriginalReader::new(store, file.original, 0);
    if let lost @ 1.. = store.lost_bytes(file.original).map_err(io::Error::other)? {
        let rest = beside(path, ".incomplete");
        write_unless_equal(&rest, bytes, file.size)?;
        return Err(io::Error::other(format!("a repair lost {lost} of its bytes; the rest is in {}", rest.display())));
    }
    write_new(path, bytes, file.size)
}

fn write_unless_equal(path: &Path, mut bytes: impl Read, size: u64) -> io::Result<Restoration> {
    let hash = |reader: &mut dyn Read| blake3::Hasher::new().update_reader(reader).map(|hasher| hasher.finalize());
    match path.symlink_metadata() {
        Err(_) => write_new(path, bytes, size),
        Ok(file) if file.is_file() && hash(&mut File::open(path)?)? == hash(&mut bytes)? => Ok(Restoration::Present),
        Ok(_) => Err(occupied_by("a different file")),
    }
}

fn occupied_by(what: &str) -> io::Error {
    io::Error::other(format!("{what} is there; move it away, or restore elsewhere with --to"))
}

fn write_new(path: &Path, mut bytes: impl Read, size: u64) -> io::Result<Restoration> {
    DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path)).map_err(|error| {
        io::Error::other(format!("cannot make its folder, which may be a link to nowhere: {error}"))
    })?;
    // The file appears atomically, so that neither the agent nor the daemon reads half of it.
    new_file::create(path, |file| match io::copy(&mut bytes, file)? == size {
        true => Ok(()),
        false => {
            Err(io::Error::other("its stored copy changed or is incomplete; try again, then run `wakelog repair`"))
        }
    })?;
    Ok(Restoration::Written)
}
