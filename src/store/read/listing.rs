//! The little that is read of every session, to fold, filter and rank them.

use jiff::Timestamp;
use rusqlite::params_from_iter;

use super::Filter;
use super::sessions::{active_in_period, most_recent_first};
use crate::store::columns::time_in;
use crate::store::{Cached, Result, SessionId, Store};

pub(crate) struct SessionNode {
    pub row: SessionId,
    pub parent: Option<SessionId>,
    pub agent: String,
    pub started_at: Option<Timestamp>,
    pub steps: usize,
    /// Its title, project, branch and agent, a line each.
    pub labels: String,
    pub passes_filter: bool,
}

impl Store {
    /// Every session, the most recently active first.
    pub fn session_nodes(&self, filter: &Filter) -> Result<Vec<SessionNode>> {
        let condition = active_in_period(filter);
        let sql = format!(
            "SELECT s.id, s.parent, s.agent, s.started_at, s.last_position,
                 concat_ws(char(10), s.title, s.project, s.git_branch, s.agent), coalesce({}, 0)
             FROM session_rows s WHERE s.visible ORDER BY {}, s.public_id",
            condition.sql,
            most_recent_first()
        );
        self.run(|db| {
            db.all(&sql, params_from_iter(condition.values), |row| {
                Ok(SessionNode {
                    row: row.get(0)?,
                    parent: row.get(1)?,
                    agent: row.get(2)?,
                    started_at: time_in(row, 3)?,
                    steps: row.get(4)?,
                    labels: row.get(5)?,
                    passes_filter: row.get(6)?,
                })
            })
        })
    }

    /// The names of all projects, the most recently used first.
    pub fn project_names(&self) -> Result<Vec<String>> {
        let sql = "SELECT project FROM session_rows WHERE visible AND project NOTNULL
                   GROUP BY project ORDER BY max(updated_at) DESC, project";
        self.run(|db| db.all(sql, [], |row| row.get(0)))
    }
}
