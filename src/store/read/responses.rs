//! Reads the token counts of model responses, and what `usage` groups and explains them by.

use jiff::Timestamp;
use rusqlite::{Row, params_from_iter};

use super::Filter;
use crate::model::{Digest, Tokens};
use crate::store::columns::time_in;
use crate::store::{Cached, Result, SessionId, Store};

/// The deepest nesting of subagents that is followed. The limit stops a cycle of sessions that name each other
/// as parent.
const MAX_DEPTH: usize = 64;

#[derive(Clone, Default)]
pub(crate) struct Response {
    /// The calls that it made have this as their `response`.
    pub key: Digest,
    pub at: Option<Timestamp>,
    /// The offset of its line, which orders it among records of the same time.
    pub offset: u64,
    pub model: Option<String>,
    pub tier: Option<String>,
    pub tokens: Tokens,
    /// The agent never wrote the final count.
    pub partial: bool,
    /// The cost that the agent recorded.
    pub cost_usd: Option<f64>,
    /// It counts for another session.
    pub inherited: bool,
    /// The counts are of several responses.
    pub is_sum: bool,
}

impl Response {
    fn from_row(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            key: row.get(0)?,
            at: time_in(row, 1)?,
            offset: row.get(2)?,
            model: row.get(3)?,
            tier: row.get(4)?,
            tokens: Tokens {
                input: row.get(5)?,
                output: row.get(6)?,
                cache_read: row.get(7)?,
                cache_write: row.get(8)?,
                cache_write_1h: row.get(9)?,
            },
            partial: row.get(10)?,
            cost_usd: row.get(11)?,
            inherited: row.get(12)?,
            is_sum: row.get(13)?,
        })
    }
}

/// What a session's responses can be grouped by.
#[derive(Clone, PartialEq)]
pub(crate) struct SessionLabels {
    pub row: SessionId,
    /// Its most distant ancestor, if a server has looked that up.
    pub root: Option<SessionId>,
    pub agent: String,
    pub project: Option<String>,
    pub machine: Option<String>,
    pub person: Option<String>,
}

/// Where a turn begins.
pub(crate) struct TurnStart {
    pub number: u64,
    pub at: Option<Timestamp>,
    pub offset: u64,
}

impl Store {
    /// A session's responses in order of time, inherited ones included.
    pub fn responses(&self, session: SessionId) -> Result<Vec<Response>> {
        let sql = "SELECT key, at, start, model, tier, input, output, cache_read, cache_write, cache_write_1h, partial,
                       cost_usd, inherited, is_sum
                   FROM responses WHERE session = ? AND NOT withdrawn";
        let mut responses = self.run(|db| db.all(sql, [session], Response::from_row))?;
        responses.sort_by_key(|response| (response.at, response.offset));
        Ok(responses)
    }

    /// The sessions that may have responses that pass the filter. `within` keeps to one session and its subagents.
    pub fn session_labels(&self, filter: &Filter, within: Option<SessionId>) -> Result<Vec<SessionLabels>> {
        let mut condition = Filter { until: None, ..filter.clone() }.condition("s.updated_at");
        if let Some(SessionId(row)) = within {
            condition.sql += " AND s.id IN (WITH RECURSIVE tree (id) AS (
                SELECT ? UNION SELECT c.id FROM tree JOIN session_rows c ON c.parent = tree.id AND c.visible) SELECT id FROM tree)";
            condition.values.push(row.into());
        }
        let sql =
            format!("SELECT s.id, s.agent, s.project, s.machine_name FROM session_rows s WHERE {}", condition.sql);
        self.run(|db| {
            db.all(&sql, params_from_iter(condition.values), |row| {
                let (row, agent, project, machine) = row.try_into()?;
                Ok(SessionLabels { row, root: None, agent, project, machine, person: None })
            })
        })
    }

    /// A session and its stored ancestors, nearest first. The list ends at `top` if it gets there.
    pub fn lineage(&self, session: SessionId, top: Option<SessionId>) -> Result<Vec<SessionId>> {
        let sql = "SELECT p.id FROM session_rows s JOIN session_rows p ON p.id = s.parent WHERE s.id = ? AND p.visible";
        let (mut lineage, mut last) = (vec![session], session);
        while Some(last) != top
            && lineage.len() < MAX_DEPTH
            && let Some(parent) = self.run(|db| db.first(sql, [last], |row| row.get(0)))?
        {
            lineage.push(parent);
            last = parent;
        }
        Ok(lineage)
    }

    /// The times of a session's compactions, in order.
    pub fn compaction_times(&self, session: SessionId) -> Result<Vec<Timestamp>> {
        let sql = "SELECT at FROM steps WHERE session = ? AND is_compaction ORDER BY at";
        Ok(self.run(|db| db.all(sql, [session], |row| time_in(row, 0)))?.into_iter().flatten().collect())
    }

    pub fn turn_starts(&self, session: SessionId) -> Result<Vec<TurnStart>> {
        let sql = "SELECT t.number, m.at, m.start FROM turns t JOIN steps m ON m.id = t.id WHERE t.session = ? ORDER BY t.number";
        self.run(|db| {
            db.all(sql, [session], |row| {
                Ok(TurnStart { number: row.get(0)?, at: time_in(row, 1)?, offset: row.get(2)? })
            })
        })
    }

    /// When a session took its first step that is not a copy of another's.
    pub fn own_start(&self, session: SessionId) -> Result<Option<Timestamp>> {
        let sql = "SELECT at FROM steps WHERE session = ? AND position > 0 AND NOT inherited ORDER BY position LIMIT 1";
        Ok(self.run(|db| db.first(sql, [session], |row| time_in(row, 0)))?.flatten())
    }

    /// The start of each hour in which an agent had a response, in order.
    pub fn hours_in_use(&self, agent: &str) -> Result<Vec<Timestamp>> {
        let sql =
            "SELECT DISTINCT r.at / 3600000 * 3600000 FROM session_rows s CROSS JOIN responses r ON r.session = s.id
                   WHERE s.agent = ? AND NOT r.inherited ORDER BY 1";
        Ok(self.run(|db| db.all(sql, [agent], |row| time_in(row, 0)))?.into_iter().flatten().collect())
    }
}
