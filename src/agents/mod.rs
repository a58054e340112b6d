//! A module per agent: where its files live, and how their bytes become records.
//!
//! Nothing here knows of the archive, the clock or threads.

mod antigravity;
mod claude;
mod cline;
mod codex;
mod common;
mod copilot;
mod cursor;
mod gemini;
pub(crate) mod lines;
#[cfg(test)]
mod mutation;
mod opencode;
mod pi;
mod qwen;
mod reader;
mod roo;
mod tasks;

use std::io;
use std::path::{Path, PathBuf};

pub(crate) use reader::{Output, Reader, Section, Unreadable, resume};

use crate::model::{Digest, Source};
use crate::sys::Environment;

/// Every agent that wakelog reads.
pub(crate) static ALL: &[&dyn Agent] = &[
    &claude::Claude,
    &codex::Codex,
    &gemini::Gemini,
    &antigravity::Antigravity,
    &copilot::Copilot,
    &cursor::Cursor,
    &opencode::OpenCode,
    &pi::Pi,
    &qwen::Qwen,
    &cline::Cline,
    &roo::Roo,
];

pub(crate) fn named(name: &str) -> Option<&'static dyn Agent> {
    ALL.iter().copied().find(|agent| agent.name() == name)
}

/// Paths given to these methods are relative to a root, and are judged by their text alone.
pub(crate) trait Agent: Sync {
    fn name(&self) -> &'static str;

    /// Counts from 1. Raise it when the reader yields something new or its saved state changes:
    /// the stored originals of this agent are then read again.
    fn parser_version(&self) -> u32 {
        1
    }

    /// The environment variables that `roots` looks at.
    fn variables(&self) -> &'static [&'static str];

    /// The folders where this agent keeps transcripts, whether or not they exist.
    fn roots(&self, environment: &Environment) -> Vec<PathBuf>;

    /// Where a root lies within the agent's own folder, for people who name that folder instead.
    fn root_within_home(&self) -> Option<&'static str> {
        None
    }

    /// How the names end of the files that are read in the agent's own folder, beside such a root.
    /// The other methods get their bare names.
    fn files_beside_root(&self) -> &'static [&'static str] {
        &[]
    }

    /// Whether a folder can hold transcripts, directly or further down.
    fn enters(&self, folder: &Path) -> bool;

    /// What a file is, or `None` for one that is not read.
    fn source(&self, file: &Path) -> Option<Source>;

    /// By full paths: files that tell the same session better. If one exists, this one is not begun.
    fn successors(&self, _file: &Path) -> Vec<PathBuf> {
        Vec::new()
    }

    /// A reader for a file that `source` accepted: a fresh one, or one that goes on from `saved`.
    fn reader(&self, file: &Path, saved: Option<&str>) -> serde_json::Result<Box<dyn Reader>>;

    /// The words of the command that resumes a session, run in its working directory.
    fn resume_command(&self, _native_id: &str) -> Option<Vec<String>> {
        None
    }

    /// For a `Shape::Database`: its sessions, cheaply.
    fn parts(&self, _file: &Path, _database: &rusqlite::Connection) -> rusqlite::Result<Vec<Part>> {
        Ok(Vec::new())
    }

    /// For a `Shape::Database`: the rows of one part, as a document that is the same while they are.
    fn export(&self, _part: &Part, _database: &rusqlite::Connection) -> rusqlite::Result<Vec<u8>> {
        Ok(Vec::new())
    }

    /// For a `Shape::Scattered`, by its full path: the session that it heads, cheaply.
    fn scattered_part(&self, _file: &Path) -> Option<Part> {
        None
    }

    /// For a `Shape::Scattered`, by its full path: all the session's files, as one document.
    fn gather(&self, _file: &Path) -> io::Result<Vec<u8>> {
        Ok(Vec::new())
    }
}

/// One session within an agent's own database, or one that is scattered over many files.
#[derive(Clone, Debug)]
pub(crate) struct Part {
    /// What `export` finds the rows by.
    pub id: String,
    /// The name of its export, as if that were a file beside the database, where `restore` puts it.
    /// `source` must take that file for a document.
    pub file_name: String,
    /// Changes whenever its rows do.
    pub version: Digest,
}
