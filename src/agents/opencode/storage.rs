//! The `storage` folder of versions before 1.2, with a file per session, message and part. A session
//! is exported in the same format as from the database, with each file as a row's `data`.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::EXPORT_EXTENSION;
use super::rows::Times;
use crate::agents::common::{Lenient, is_plain_name, json_or_string};
use crate::model::{Container, Digest, Part, Snapshot};
use crate::sys::stall;

/// How many of a session's last messages are checked for changes in place.
const CHECKED_MESSAGES: usize = 4;

/// The container of one session. Only the session's own file is watched, since there is a folder
/// for every message.
pub(super) struct Storage;

impl Container for Storage {
    fn extend_stamp(&self, file: &Path, stamp: Digest) -> Digest {
        stamp.and_digest(part(file).map(|part| part.version).unwrap_or_default())
    }

    fn open(&self, file: &Path) -> io::Result<Box<dyn Snapshot>> {
        Ok(Box::new(SessionFile(file.to_owned())))
    }
}

struct SessionFile(PathBuf);

impl Snapshot for SessionFile {
    fn parts(&self) -> io::Result<Option<Vec<Part>>> {
        Ok(Some(Vec::from_iter(part(&self.0))))
    }

    fn export(&self, _: &Part) -> io::Result<Vec<u8>> {
        gather(&self.0)
    }
}

/// `file` is `storage/session/<project>/<session>.json`.
fn storage_and_id(file: &Path) -> Option<(&Path, &str)> {
    file.ancestors().nth(3).zip(file.file_stem()?.to_str())
}

/// The ids and paths of the files in a folder, oldest first. Ids sort by time.
fn list_json_files(folder: &Path) -> io::Result<Vec<(String, PathBuf)>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let mut files = Vec::new();
    for entry in entries {
        stall::progress();
        let entry = entry?;
        let name = entry.file_name();
        let id = name.to_str().and_then(|name| name.strip_suffix(".json"));
        if let Some(id) = id.filter(|id| is_plain_name(id))
            && entry.file_type()?.is_file()
        {
            files.push((id.to_owned(), entry.path()));
        }
    }
    files.sort();
    Ok(files)
}

fn part(file: &Path) -> Option<Part> {
    let (storage, id) = storage_and_id(file)?;
    // An error in listing is ignored here, since `gather` reports it.
    let messages = list_json_files(&storage.join("message").join(id)).unwrap_or_default();
    let last = &messages[messages.len().saturating_sub(CHECKED_MESSAGES)..];
    let parts = last.iter().flat_map(|(id, _)| list_json_files(&storage.join("part").join(id))).flatten();
    let files = last.iter().cloned().chain(parts).map(|(_, path)| path).chain([file.to_owned()]);
    let version = files
        .flat_map(fs::metadata)
        .flat_map(|file| [file.size().cast_signed(), file.ctime(), file.ctime_nsec()])
        .fold(Digest::of(messages.len().to_le_bytes()), Digest::and_number);
    Some(Part { id: id.to_owned(), file_name: format!("{id}{EXPORT_EXTENSION}"), version })
}

#[derive(Serialize)]
struct Document<'a> {
    messages: Vec<Entry>,
    session: SessionRow<'a>,
}

#[derive(Serialize)]
struct Entry {
    row: Row,
    parts: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    id: String,
    data: Box<RawValue>,
}

impl Row {
    fn read((id, path): (String, PathBuf)) -> io::Result<Self> {
        stall::progress();
        Ok(Self { id, data: json_or_string(&fs::read(path)?) })
    }
}

/// The fields of a session's file, renamed to the database's column names.
#[derive(Deserialize, Serialize)]
struct Columns<'a> {
    #[serde(borrow, rename(deserialize = "parentID"))]
    parent_id: Option<&'a RawValue>,
    directory: Option<&'a RawValue>,
    title: Option<&'a RawValue>,
    version: Option<&'a RawValue>,
    revert: Option<&'a RawValue>,
    #[serde(skip_serializing)]
    time: Lenient<Times>,
}

#[derive(Serialize)]
struct SessionRow<'a> {
    #[serde(flatten)]
    file: &'a Row,
    time_created: Option<i64>,
    #[serde(flatten)]
    columns: Columns<'a>,
}

fn gather(file: &Path) -> io::Result<Vec<u8>> {
    let (storage, id) = storage_and_id(file).ok_or(io::ErrorKind::InvalidInput)?;
    let file = Row::read((id.to_owned(), file.to_owned()))?;
    let columns: Columns =
        serde_json::from_str(file.data.get()).map_err(|_| io::Error::other("it is not a whole JSON object"))?;
    let mut messages = Vec::new();
    for message in list_json_files(&storage.join("message").join(id))? {
        let parts = list_json_files(&storage.join("part").join(&message.0))?.into_iter().map(Row::read);
        messages.push(Entry { parts: parts.collect::<Result<_, _>>()?, row: Row::read(message)? });
    }
    let time_created = columns.time.and_then(|times| times.created.millis());
    let session = SessionRow { file: &file, time_created, columns };
    Ok(serde_json::to_vec(&Document { messages, session })?)
}
