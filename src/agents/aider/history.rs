//! Splits a history file into its runs, so that each can be stored and forgotten alone.

use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;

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
                Some(time) => starts.push((if starts.is_empty() { 0 } else { offset }, time)),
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
        // The id has the folder's name and not its path, so that it survives a move of the project.
        let (name, mut equal_times) =
            (Digest::of(folder.file_name().unwrap_or_default().as_encoded_bytes()), Occurrences::default());
        let comment = format!("{FOLDER_COMMENT}{} -->\n", Json::string(&folder.to_string_lossy()).text());
        let ends = starts.iter().skip(1).map(|(start, _)| *start).chain([end]);
        let runs = starts.iter().zip(ends).map(|((start, time), end)| {
            let id = format!("{:016x}", equal_times.digest(name.and(time)).0);
            let file_name = format!("{}{id}{}", EXPORT_AFFIXES.0, EXPORT_AFFIXES.1);
            (Part { id, file_name, version: Digest::of(&bytes[*start..end]) }, *start..end)
        });
        let mut runs: Vec<_> = runs.collect();
        runs.sort_by(|(one, _), (other, _)| one.id.cmp(&other.id));
        Self { comment, bytes, runs }
    }
}

impl Snapshot for Runs {
    fn parts(&self) -> io::Result<Option<Vec<Part>>> {
        Ok(Some(self.runs.iter().map(|(part, _)| part.clone()).collect()))
    }

    fn export(&self, part: &Part) -> io::Result<Vec<u8>> {
        let index = self.runs.binary_search_by(|(run, _)| run.id.cmp(&part.id)).or(Err(io::ErrorKind::NotFound))?;
        Ok([self.comment.as_bytes(), &self.bytes[self.runs[index].1.clone()]].concat())
    }
}
