//! The queries behind `search` and `grep`.

use std::ops::Range;
use std::path::PathBuf;

use jiff::Timestamp;
use rusqlite::types::Value;
use rusqlite::{Row, params_from_iter};

use super::Filter;
use super::sessions::LAST_ACTIVE;
use super::steps::ResultPlace;
use crate::model::Role;
use crate::store::columns::{StepId, path_in, time_in};
use crate::store::{Cached, OriginalId, Result, SessionId, Store, words};

/// The searchable text of a step, and its location.
#[derive(Clone)]
pub(crate) struct Passage {
    pub session: SessionId,
    /// `None` for a result whose call has not been read.
    pub position: Option<u64>,
    pub at: Option<Timestamp>,
    pub role: Option<Role>,
    pub tool: Option<String>,
    pub ownership: Ownership,
    pub withdrawn: bool,
    /// Prose, or a call's input as JSON.
    pub text: Option<String>,
    pub result: Option<String>,
    /// The location of the full result, if `result` is truncated.
    pub whole_result: Option<ResultPlace>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ownership {
    Own,
    /// Another session in the archive has the same record.
    Shared,
    /// The transcript marks the step as a copy. Its source may or may not be stored.
    DeclaredCopy,
}

/// A session and the position of its last step.
#[derive(Clone, Copy)]
pub(crate) struct SessionLength {
    pub session: SessionId,
    pub last_position: u64,
}

/// The latest version of one of a session's files.
pub(crate) struct KeptFile {
    pub original: OriginalId,
    pub agent: String,
    pub relative: PathBuf,
    /// Some of its lines could not be read.
    pub has_problems: bool,
}

/// Rows are read this many at a time, so that no transaction stays open while the output is blocked.
const PAGE: u64 = 256;

const STEP_TIME: &str = "coalesce(m.at, m.result_at, s.active_at, s.written_at, s.updated_at)";

impl Passage {
    const SELECT: &str =
        "SELECT m.session, m.position, coalesce(m.at, m.result_at), m.role, m.name, m.inherited, m.withdrawn, m.text,
        m.result, m.result_bytes, m.result_original, m.result_start, m.result_digest, m.declared_copy
        FROM steps m CROSS JOIN session_rows s ON s.id = m.session";

    /// Splits positions into pages for [`Store::passages_at`].
    pub fn pages(positions: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let end = positions.end;
        positions.step_by(PAGE as usize).map(move |start| start..end.min(start + PAGE))
    }

    fn from_row(row: &Row) -> rusqlite::Result<Self> {
        let result: Option<String> = row.get(8)?;
        let is_whole = result.as_ref().map(String::len) == row.get(9)?;
        let place = || -> rusqlite::Result<_> {
            Ok(ResultPlace { original: row.get(10)?, start: row.get(11)?, digest: row.get(12)? })
        };
        Ok(Self {
            session: row.get(0)?,
            position: row.get(1)?,
            at: time_in(row, 2)?,
            role: row.get(3)?,
            tool: row.get(4)?,
            ownership: match (row.get(5)?, row.get(13)?) {
                (_, true) => Ownership::DeclaredCopy,
                (true, false) => Ownership::Shared,
                (false, false) => Ownership::Own,
            },
            withdrawn: row.get(6)?,
            text: row.get(7)?,
            result,
            whole_result: (!is_whole).then(place).transpose()?,
        })
    }
}

impl Store {
    /// The steps that contain the words of every phrase, with their relevance, best first. A step ranks higher
    /// if the phrases are adjacent in it.
    pub fn steps_with_words(&self, phrases: &[&str]) -> Result<Vec<(StepId, f64)>> {
        let quoted = |phrase: &str| format!("\"{}\"", words::spaced(phrase).replace(['"', '\0'], " "));
        let mut query = phrases.iter().map(|phrase| quoted(phrase)).collect::<Vec<_>>().join(" AND ");
        if phrases.len() > 1 {
            query = format!("({query}) OR {}", quoted(&phrases.join(" ")));
        }
        let sql = "SELECT rowid, -bm25(words) FROM words WHERE words MATCH ?";
        let mut steps: Vec<(StepId, f64)> = self.run(|db| db.all(sql, [query], |row| row.try_into()))?;
        steps.sort_unstable_by(|one, other| other.1.total_cmp(&one.1).then(other.0.cmp(&one.0)));
        Ok(steps)
    }

    /// Every step, latest first. Used for queries that the index cannot answer.
    pub fn steps_by_recency(&self) -> Result<Vec<StepId>> {
        let sql = "SELECT id FROM steps WHERE position > 0 ORDER BY at DESC, id DESC";
        self.run(|db| db.all(sql, [], |row| row.get(0)))
    }

    /// The passage of each step, in the same order, or `None` where the filter rejects it.
    pub fn passages(&self, steps: &[StepId], filter: &Filter) -> Result<Vec<Option<Passage>>> {
        let condition = filter.condition(STEP_TIME);
        let sql = format!("{} WHERE {} AND m.id = ?", Passage::SELECT, condition.sql);
        self.snapshot(|| {
            self.run(|db| {
                let passage = |step: &StepId| {
                    let values = condition.values.iter().cloned().chain([step.0.into()]);
                    db.first(&sql, params_from_iter(values), Passage::from_row)
                };
                steps.iter().map(passage).collect()
            })
        })
    }

    /// A session's steps at these positions, in order. Position 0 has the results that lack a call.
    pub fn passages_at(&self, session: SessionId, positions: Range<u64>, filter: &Filter) -> Result<Vec<Passage>> {
        let condition = filter.condition(STEP_TIME);
        let read = |place: &str, bounds: &[u64]| {
            let sql = format!(
                "{} WHERE {} AND m.session = ? AND m.position {place} ORDER BY m.position",
                Passage::SELECT,
                condition.sql
            );
            let bounds = bounds.iter().map(|bound| Value::from(bound.cast_signed()));
            let values = condition.values.iter().cloned().chain([session.0.into()]).chain(bounds);
            self.run(|db| db.all(&sql, params_from_iter(values), Passage::from_row))
        };
        let mut passages = if positions.start == 0 { read("IS NULL", &[])? } else { Vec::new() };
        passages.extend(read(">= ? AND m.position < ?", &[positions.start, positions.end])?);
        Ok(passages)
    }

    /// The sessions that may have steps that pass the filter, the most recently active first.
    pub fn session_lengths(&self, filter: &Filter) -> Result<Vec<SessionLength>> {
        let condition = Filter { until: None, ..filter.clone() }.condition(LAST_ACTIVE);
        let sql = format!(
            "SELECT s.id, s.last_position FROM session_rows s WHERE {} ORDER BY {LAST_ACTIVE} DESC, s.public_id",
            condition.sql
        );
        self.run(|db| {
            db.all(&sql, params_from_iter(condition.values), |row| {
                Ok(SessionLength { session: row.get(0)?, last_position: row.get(1)? })
            })
        })
    }

    pub fn kept_files(&self, session: SessionId) -> Result<Vec<KeptFile>> {
        let sql = "SELECT id, agent, relative, damaged + unknown > 0, max(version_at) FROM originals WHERE session = ? AND kept GROUP BY name ORDER BY name";
        self.run(|db| {
            db.all(sql, [session], |row| {
                Ok(KeptFile {
                    original: row.get(0)?,
                    agent: row.get(1)?,
                    relative: path_in(row, 2)?,
                    has_problems: row.get(3)?,
                })
            })
        })
    }
}
