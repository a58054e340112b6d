//! The queries on the full-text index.

use rusqlite::params;

use crate::store::write::to_json;
use crate::store::{Cached, Error, Result, SessionId, StepId, Store, words};

/// A query in the language of FTS5. Text gets into it only between quotes.
pub(crate) struct IndexQuery(String);

impl IndexQuery {
    /// The words of `text`, in order. With `is_prefix`, the last may go on.
    pub fn phrase(text: &str, is_prefix: bool) -> Self {
        Self(format!("\"{}\"{}", words::spaced(text).replace(['"', '\0'], " "), if is_prefix { "*" } else { "" }))
    }

    pub fn all(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::join(parts, " AND ")
    }

    pub fn any(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::join(parts, " OR ")
    }

    fn join(parts: impl IntoIterator<Item = Self>, operator: &str) -> Self {
        Self(format!("({})", parts.into_iter().map(|part| part.0).collect::<Vec<_>>().join(operator)))
    }
}

/// The first step of each run of steps that belong to one session, in order.
pub(crate) struct StepRuns(Vec<(StepId, SessionId)>);

impl StepRuns {
    /// Splits items, which must be in the order of their steps, into stretches of one session each.
    pub fn split<'a, T>(
        &'a self,
        mut items: &'a [T],
        step: impl Fn(&T) -> StepId + 'a,
    ) -> impl Iterator<Item = (SessionId, &'a [T])> + 'a {
        std::iter::from_fn(move || {
            let first = step(items.first()?);
            let next = self.0.partition_point(|&(start, _)| start <= first);
            let length = self.0.get(next).and_then(|&(end, _)| items.iter().position(|item| step(item) >= end));
            let stretch = items.split_off(..length.unwrap_or(items.len()))?;
            // A step before every run was forgotten after the index was read.
            Some(next.checked_sub(1).map(|run| (self.0[run].1, stretch)))
        })
        .flatten()
    }
}

/// The distinct words of the index, in lower case.
pub(crate) struct Vocabulary<'a>(&'a Store);

impl Vocabulary<'_> {
    /// The first word that does not sort before `start`.
    pub fn first_from(&self, start: &str) -> Result<Option<String>> {
        let sql = "SELECT term FROM temp.word_instances WHERE term >= ? LIMIT 1";
        self.0.run(|db| db.first(sql, [start], |row| Ok(String::from_utf8_lossy(row.get_ref(0)?.as_bytes()?).into())))
    }

    /// The most used words that contain `part`. This reads the whole index.
    pub fn containing(&self, part: &str, limit: usize) -> Result<Vec<String>> {
        let sql = "SELECT term FROM temp.word_counts WHERE instr(term, ?) ORDER BY doc DESC, term LIMIT ?";
        self.0.run(|db| db.all(sql, params![part, limit], |row| row.get(0)))
    }
}

impl Store {
    /// The ids of the steps that match, in order.
    pub fn matching_steps(&self, query: &IndexQuery) -> Result<Vec<StepId>> {
        let sql = "SELECT rowid FROM words WHERE words MATCH ? ORDER BY rowid";
        self.run(|db| db.all(sql, [&query.0], |row| row.get(0)))
    }

    /// The BM25 of each of `steps` that matches.
    pub fn relevances(&self, query: &IndexQuery, steps: &[StepId]) -> Result<Vec<(StepId, f64)>> {
        let Some((first, last)) = steps.iter().min().zip(steps.iter().max()) else { return Ok(Vec::new()) };
        // Without the `+`, FTS5 would run the query once for each step.
        let sql = "SELECT rowid, -bm25(words) FROM words
                   WHERE words MATCH ? AND rowid BETWEEN ? AND ? AND +rowid IN (SELECT value FROM json_each(?))";
        self.run(|db| db.all(sql, params![query.0, first, last, to_json(&steps)?], |row| row.try_into()))
    }

    pub fn step_runs(&self) -> Result<StepRuns> {
        let sql = "SELECT first_step, session FROM step_runs ORDER BY first_step";
        self.run(|db| db.all(sql, [], |row| row.try_into())).map(StepRuns)
    }

    /// The steps that open a turn, in order.
    pub fn prompt_steps(&self) -> Result<Vec<StepId>> {
        self.run(|db| db.all("SELECT id FROM turns ORDER BY id", [], |row| row.get(0)))
    }

    /// Call it outside a [`snapshot`](Self::snapshot), whose end would drop the tables that it makes.
    pub fn vocabulary(&self) -> Result<Vocabulary<'_>> {
        let make = || {
            let query_only: bool = self.db.one("PRAGMA query_only", [], |row| row.get(0))?;
            let made = self.db.execute_batch(
                "PRAGMA query_only = OFF;
                 CREATE VIRTUAL TABLE IF NOT EXISTS temp.word_instances USING fts5vocab (main, words, instance);
                 CREATE VIRTUAL TABLE IF NOT EXISTS temp.word_counts USING fts5vocab (main, words, row);",
            );
            self.db.pragma_update(None, "query_only", query_only).and(made)
        };
        make().map(|()| Vocabulary(self)).map_err(|cause| Error::sqlite(&self.path, cause))
    }
}
