//! Splits a history file into its runs, so that each can be stored and forgotten alone.

use std::borrow::Cow;
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::EXPORT_AFFIXES;
use super::blocks::{FOLDER_COMMENT, HEADER, time_in_header};
use crate::agents::common::Occurrences;
use crate::model::{Container, Digest, Json, Part, Snapshot};

/// The file is held in memory while it is read.
const MAX_BYTES: u64 = 512 << 20;

pub(super) struct History;

impl Container for History {
    fn open(&self, file: &Path) -> io::Result<Box<dyn Snapshot>> {
        let mut opened = std::fs::File::open(file)?;
        if opened.metadata()?.len() > MAX_BYTES {
            return Err(io::Error::other(
                "it is larger than the limit of 512 MiB; move its older runs to another folder",
            ));
        }
        let mut bytes = Vec::new();
        opened.read_to_end(&mut bytes)?;
        Ok(Box::new(Runs::new(file.parent().unwrap_or(file), bytes)))
    }
}

struct Runs {
    /// The first line of each export. Nothing in the file names the project.
    comment: String,
    bytes: Vec<u8>,
    runs: Vec<(Part, Range<usize>)>,
}

impl Runs {
    fn new(folder: &Path, bytes: Vec<u8>) -> Self {
        let (mut starts, mut offset, mut end) = (Vec::new(), 0, bytes.len());
        for line in bytes.split_inclusive(|&byte| byte == b'\n') {
            let text = str::from_utf8(line).unwrap_or_default().trim_start_matches('\u{feff}');
            match time_in_header(text) {
                Some(_) => starts.push(if starts.is_empty() { 0 } else { offset }),
                // A header that is being written must not end up in the run before it.
                None if !text.is_empty()
                    && !text.ends_with('\n')
                    && (HEADER.starts_with(text) || text.starts_with(HEADER)) =>
                {
                    end = offset
                }
                None => {}
            }
            offset += line.len();
        }
        let comment = format!("{FOLDER_COMMENT}{} -->\n", Json::string(&folder.to_string_lossy()).text());
        let ends = starts.iter().skip(1).copied().chain([end]);
        let mut equal_runs = Occurrences::default();
        let runs = starts.iter().zip(ends).filter_map(|(&start, end)| {
            let run = &bytes[start..end];
            let id = format!("{:016x}", equal_runs.digest(opening(run, end < bytes.len())?).0);
            let file_name = format!("{}{id}{}", EXPORT_AFFIXES.0, EXPORT_AFFIXES.1);
            Some((Part { id, file_name, version: Digest::of(run) }, start..end))
        });
        let mut runs: Vec<_> = runs.collect();
        runs.sort_by(|(one, _), (other, _)| one.id.cmp(&other.id));
        Self { comment, bytes, runs }
    }
}

/// A hash of a run from its header to the first line that was typed. It has nothing of the folder, so it survives a
/// move, and it tells apart runs that began in the same second. `None` while that much is still to be written.
fn opening(run: &[u8], has_ended: bool) -> Option<Digest> {
    let lines = run.split_inclusive(|&byte| byte == b'\n').map(String::from_utf8_lossy);
    let mut digest: Option<Digest> = None;
    for line in lines {
        let text = line.trim_start_matches('\u{feff}').trim_end();
        if !text.is_empty() && (digest.is_some() || time_in_header(text).is_some()) {
            digest = Some(digest.unwrap_or_default().and(text));
            if text.starts_with("####") && (line.ends_with('\n') || line.ends_with("  ")) {
                return digest;
            }
        }
    }
    digest.filter(|_| has_ended)
}

/// Aider begins a run with its command line, in which it masks only two of the options that take a key.
fn without_keys(run: &[u8]) -> Cow<'_, [u8]> {
    static OPTION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)( --(?:[a-z-]*api-key|set-env)[ =](?:[\w.-]+=)?)\S+").expect("the pattern is valid")
    });
    let Some(start) = memchr::memmem::find(run, b"\n> ") else { return run.into() };
    let end = memchr::memchr(b'\n', &run[start + 1..]).map_or(run.len(), |length| start + 1 + length);
    match OPTION.replace_all(&run[start..end], &b"${1}[REDACTED]"[..]) {
        Cow::Owned(line) => [&run[..start], &line, &run[end..]].concat().into(),
        Cow::Borrowed(_) => run.into(),
    }
}

impl Snapshot for Runs {
    fn parts(&self) -> io::Result<Option<Vec<Part>>> {
        Ok(Some(self.runs.iter().map(|(part, _)| part.clone()).collect()))
    }

    fn export(&self, part: &Part) -> io::Result<Vec<u8>> {
        let index = self.runs.binary_search_by(|(run, _)| run.id.cmp(&part.id)).or(Err(io::ErrorKind::NotFound))?;
        Ok([self.comment.as_bytes(), &without_keys(&self.bytes[self.runs[index].1.clone()])].concat())
    }
}
