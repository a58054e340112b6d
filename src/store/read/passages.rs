//! The queries behind `search` and `grep`.

use std::ops::Range;
use std::path::PathBuf;

use jiff::Timestamp;
use rusqlite::types::Value;
use rusqlite::{Row, ToSql, params_from_iter};

use super::Filter;
use super::filter::Condition;
use super::sessions::LAST_ACTIVE;
use super::steps::ResultPlace;
use crate::model::{Digest, Role};
use crate::store::columns::{StepId, path_in, time_in};
use crate::store::{Cached, OriginalId, Result, SessionId, Store};

/// The searchable text of a step, and its location.
#[derive(Clone)]
pub(crate) struct Passage {
    pub session: SessionId,
    /// `None` for a result whose call has not been read.
    pub position: Option<u64>,
    pub turn: Option<u64>,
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

/// Which steps a search may report.
#[derive(Clone)]
pub(crate) struct StepFilter {
    pub filter: Filter,
    /// Only this session, with the steps that it shares with their owners.
    pub session: Option<SessionId>,
    /// A call has no role.
    pub roles: Vec<Option<Role>>,
    /// A step must contain each of these exactly.
    pub texts: Vec<String>,
}

impl StepFilter {
    /// The SQL condition on `steps m` and `session_rows s`. It does not check which session that is.
    pub(super) fn condition(&self) -> Condition {
        let Condition { mut sql, mut values } = self.filter.condition(STEP_TIME);
        sql += &format!(" AND m.position > 0 AND coalesce(m.role, '') IN ({})", vec!["?"; self.roles.len()].join(", "));
        values.extend(self.roles.iter().map(|role| Value::from(role.map_or("", <&str>::from).to_owned())));
        if self.session.is_none() {
            sql += " AND (NOT m.inherited OR m.declared_copy)";
        }
        for text in &self.texts {
            let json = serde_json::Value::from(text.as_str()).to_string();
            sql += " AND instr(m.text, iif(m.role IS NULL, ?, ?))";
            values.extend([json[1..json.len() - 1].to_owned(), text.clone()].map(Value::from));
        }
        Condition { sql, values }
    }
}

/// A session and the position of its last step.
#[derive(Clone, Copy)]
pub(crate) struct SessionLength {
    pub session: SessionId,
    pub last_position: u64,
    /// No step of it is later.
    pub updated_at: Option<Timestamp>,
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
        m.result, m.result_bytes, m.result_original, m.result_start, m.result_digest, m.declared_copy, m.turn
        FROM steps m CROSS JOIN session_rows s ON s.id = m.session";

    /// Splits positions into pages for [`Store::passages_at`].
    pub fn pages(positions: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let end = positions.end;
        positions.step_by(PAGE as usize).map(move |start| start..end.min(start + PAGE))
    }

    fn from_row(row: &Row) -> rusqlite::Result<Self> {
        let result: Option<String> = row.get(8)?;
        // An extract has no original to read the rest from.
        let is_cut = result.as_ref().map(String::len) != row.get(9)? && row.get::<_, Option<OriginalId>>(10)?.is_some();
        let place = || -> rusqlite::Result<_> {
            Ok(ResultPlace { original: row.get(10)?, start: row.get(11)?, digest: row.get(12)? })
        };
        Ok(Self {
            session: row.get(0)?,
            position: row.get(1)?,
            turn: row.get(14)?,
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
            whole_result: is_cut.then(place).transpose()?,
        })
    }
}

impl Store {
    pub fn passage(&self, step: StepId) -> Result<Option<Passage>> {
        self.run(|db| db.first(&format!("{} WHERE m.id = ?", Passage::SELECT), [step], Passage::from_row))
    }

    /// Those of the steps that pass the filter, each with its value.
    pub fn passages_passing<T>(&self, steps: Vec<(StepId, T)>, filter: &StepFilter) -> Result<Vec<(Passage, T)>> {
        let condition = filter.condition();
        let sql = format!("{} WHERE {} AND m.id = ?", Passage::SELECT, condition.sql);
        let read = |db: &rusqlite::Connection| {
            let passages = steps.into_iter().map(|(step, value)| {
                let values = condition.values.iter().map(|it| it as &dyn ToSql).chain([&step as &dyn ToSql]);
                Ok(db.first(&sql, params_from_iter(values), Passage::from_row)?.map(|passage| (passage, value)))
            });
            passages.filter_map(rusqlite::Result::transpose).collect()
        };
        self.snapshot(|| self.run(read))
    }

    /// A session's steps that pass the filter, each after its time.
    pub fn step_times(&self, session: SessionId, filter: &StepFilter) -> Result<Vec<(Option<Timestamp>, StepId)>> {
        let condition = filter.condition();
        let sql = format!(
            "SELECT m.at, m.id FROM session_rows s CROSS JOIN steps m ON m.session = s.id WHERE {} AND s.id = ?",
            condition.sql
        );
        let values = condition.values.into_iter().chain([session.0.into()]);
        self.run(|db| db.all(&sql, params_from_iter(values), |row| Ok((time_in(row, 0)?, row.get(1)?))))
    }

    /// A hash of each text of the session that a fork names as its source.
    pub fn texts_of_source(&self, fork: SessionId) -> Result<Vec<Digest>> {
        let sql =
            "SELECT m.text FROM session_rows f JOIN session_rows s ON s.agent = f.agent AND s.name = f.forked_from
                   JOIN steps m ON m.session = s.id WHERE f.id = ? AND s.id <> f.id AND m.position > 0";
        self.run(|db| db.all(sql, [fork], |row| Ok(Digest::of(row.get_ref(0)?.as_str()?))))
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
        let mut condition = Filter { until: None, ..filter.clone() }.condition(LAST_ACTIVE);
        if let Some(until) = filter.until {
            condition.sql += &format!(" AND (s.started_at < ? OR {LAST_ACTIVE} < ?)");
            condition.values.extend([until, until].map(|until| Value::from(until.as_millisecond())));
        }
        let sql = format!(
            "SELECT s.id, s.last_position, s.updated_at FROM session_rows s WHERE {} ORDER BY {LAST_ACTIVE} DESC, s.public_id",
            condition.sql
        );
        self.run(|db| {
            db.all(&sql, params_from_iter(condition.values), |row| {
                Ok(SessionLength { session: row.get(0)?, last_position: row.get(1)?, updated_at: time_in(row, 2)? })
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
