//! Reads the token counts of model responses, for `usage`.

use std::collections::HashMap;

use jiff::Timestamp;
use rusqlite::params_from_iter;

use super::Filter;
use crate::model::Tokens;
use crate::store::columns::time_in;
use crate::store::{Cached, Result, SessionId, Store};

pub(crate) struct Response<'a> {
    pub session: SessionId,
    pub at: Option<Timestamp>,
    pub model: Option<&'a str>,
    pub tier: Option<&'a str>,
    pub tokens: Tokens,
    /// The agent never wrote the final count.
    pub partial: bool,
    /// The cost that the agent recorded.
    pub cost_usd: Option<f64>,
}

/// What a session's responses can be grouped by.
pub(crate) struct SessionLabels {
    pub agent: String,
    pub project: Option<String>,
    pub machine: Option<String>,
    pub parent: Option<SessionId>,
}

impl Store {
    /// Visits every response once, even if several sessions contain copies of it.
    pub fn responses(&self, filter: &Filter, mut visit: impl FnMut(Response)) -> Result<()> {
        let condition = filter.condition("r.at");
        let sql = format!(
            "SELECT r.session, r.at, r.model, r.tier, r.input, r.output, r.cache_read, r.cache_write, r.cache_write_1h, r.partial,
                r.cost_usd
             FROM responses r CROSS JOIN session_rows s ON s.id = r.session WHERE NOT r.inherited AND {}",
            condition.sql
        );
        let visited = self.run(|db| {
            db.all(&sql, params_from_iter(condition.values), |row| {
                visit(Response {
                    session: row.get(0)?,
                    at: time_in(row, 1)?,
                    model: row.get_ref(2)?.as_str_or_null()?,
                    tier: row.get_ref(3)?.as_str_or_null()?,
                    tokens: Tokens {
                        input: row.get(4)?,
                        output: row.get(5)?,
                        cache_read: row.get(6)?,
                        cache_write: row.get(7)?,
                        cache_write_1h: row.get(8)?,
                    },
                    partial: row.get(9)?,
                    cost_usd: row.get(10)?,
                });
                Ok(())
            })
        });
        visited.map(drop)
    }

    pub fn session_labels(&self) -> Result<HashMap<SessionId, SessionLabels>> {
        let sql = "SELECT id, agent, project, machine_name, parent FROM session_rows WHERE visible";
        let labels = self.run(|db| {
            db.all(sql, [], |row| {
                let (session, agent, project, machine, parent) = row.try_into()?;
                Ok((session, SessionLabels { agent, project, machine, parent }))
            })
        })?;
        Ok(labels.into_iter().collect())
    }
}
