//! Counts what the archive contains and what sync could not store.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::Serialize;

use crate::model::{ProblemKind, serialize_path, serialize_time};
use crate::store::columns::{path_in, time_in};
use crate::store::{Cached, Result, Store};

/// The most problems that are listed. The counts include all of them.
const MAX_LISTED_PROBLEMS: u32 = 200;

#[derive(Serialize)]
pub(crate) struct Health {
    pub sessions: u64,
    /// Sessions whose transcript is gone, so that the archive is their only copy.
    pub sessions_only_here: u64,
    pub original_bytes: u64,
    /// When a file was last read.
    #[serde(serialize_with = "serialize_time")]
    pub last_read_at: Option<Timestamp>,
    pub damaged_lines: u64,
    pub unknown_lines: u64,
    pub failed_files: u64,
    /// Files whose last line is still incomplete.
    pub unfinished_files: u64,
    /// Files of forgotten sessions and excluded projects.
    pub refused_files: u64,
    pub problems: Vec<SyncProblem>,
}

/// A line or a whole file that could not be read or parsed.
#[derive(Serialize)]
pub(crate) struct SyncProblem {
    #[serde(serialize_with = "serialize_path")]
    pub path: PathBuf,
    /// `None` for a whole file.
    pub line: Option<u64>,
    pub kind: ProblemKind,
    pub detail: String,
}

impl Store {
    pub fn health(&self) -> Result<Health> {
        self.snapshot(|| {
            self.run(|db| {
                let sql = "SELECT count(*), count(*) FILTER (WHERE NOT on_disk) FROM sessions";
                let (sessions, sessions_only_here) = db.one(sql, [], |row| row.try_into())?;
                let sql = "SELECT coalesce(sum(size * kept), 0), coalesce(sum(damaged), 0), coalesce(sum(unknown), 0), count(*) FILTER (WHERE parsed < size)
                           FROM originals o WHERE EXISTS (SELECT 1 FROM file_states WHERE original = o.id)";
                let (original_bytes, damaged_lines, unknown_lines, unfinished_files) = db.one(sql, [], |row| row.try_into())?;
                let sql = "SELECT max(seen_at), count(failure), count(*) FILTER (WHERE refused) FROM file_states";
                let (last_read_at, failed_files, refused_files) = db.one(sql, [], |row| Ok((time_in(row, 0)?, row.get(1)?, row.get(2)?)))?;
                let sql = "SELECT path, NULL AS line, 'damaged' AS kind, failure, 0 AS of_line FROM file_states WHERE failure IS NOT NULL
                           UNION ALL SELECT (SELECT path FROM file_states WHERE original = p.original ORDER BY on_disk DESC, matched_bytes DESC), line, kind, detail, 1
                           FROM problems p WHERE EXISTS (SELECT 1 FROM file_states WHERE original = p.original)
                           ORDER BY of_line, kind, path, line LIMIT ?";
                let problems = db.all(sql, [MAX_LISTED_PROBLEMS], |row| Ok(SyncProblem { path: path_in(row, 0)?, line: row.get(1)?, kind: row.get(2)?, detail: row.get(3)? }))?;
                Ok(Health {
                    sessions,
                    sessions_only_here,
                    original_bytes,
                    last_read_at,
                    damaged_lines,
                    unknown_lines,
                    failed_files,
                    unfinished_files,
                    refused_files,
                    problems,
                })
            })
        })
    }
}
