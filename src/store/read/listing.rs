//! The little that is read of every session, to fold, filter and rank them.

use jiff::Timestamp;
use rusqlite::params_from_iter;

use super::Filter;
use super::sessions::active_in_period;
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

/// The values that a list can be filtered by. Each list has the most recently used first.
pub(crate) struct FilterChoices {
    pub projects: Vec<String>,
    pub agents: Vec<String>,
    pub machines: Vec<String>,
    /// In alphabetical order. Only a server has any.
    pub people: Vec<String>,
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
            self.most_recent_first()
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

    pub fn filter_choices(&self) -> Result<FilterChoices> {
        let values = |column: &str| {
            let sql = format!(
                "SELECT {column} FROM session_rows WHERE visible AND {column} NOTNULL GROUP BY 1 ORDER BY max(updated_at) DESC, 1"
            );
            self.run(|db| db.all(&sql, [], |row| row.get(0)))
        };
        Ok(FilterChoices {
            projects: values("project")?,
            agents: values("agent")?,
            machines: values("machine_name")?,
            people: Vec::new(),
        })
    }

    /// The sessions with any change after this seq.
    pub fn sessions_changed_after(&self, seq: i64) -> Result<Vec<SessionId>> {
        let sql = "SELECT DISTINCT session FROM journal WHERE seq > ? AND session NOTNULL";
        self.run(|db| db.all(sql, [seq], |row| row.get(0)))
    }
}
