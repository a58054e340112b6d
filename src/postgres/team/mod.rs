//! Answers questions from the server.
//!
//! The server does the work that grows with the team: it filters, orders, searches and adds up. The few rows that an
//! answer needs are copied into an extract, an archive in memory, where the same code as ever turns them into the answer.

mod costs;
mod lists;
mod rows;
mod search;
mod sql;

use std::cell::RefCell;
use std::collections::HashSet;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tokio_postgres::Row;

pub(crate) use self::lists::Selected;
use super::server::Connection;
use super::value::Value;
use super::{Config, schema};
use crate::model::text::one_line;
use crate::store::{SessionId, Store};

const STATEMENT_SECONDS: u64 = 10;

/// One connection, and the extract that it fills. No transaction stays open between two statements.
pub(crate) struct Team {
    connection: Connection,
    target: String,
    /// False for a role that may read only totals.
    reads_text: bool,
    loaded: RefCell<Loaded>,
}

/// What the extract has.
#[derive(Default)]
struct Loaded {
    sessions: HashSet<SessionId>,
    with_steps: HashSet<SessionId>,
    /// Those that were pushed with counts only.
    without_text: HashSet<SessionId>,
    /// The ids whose neighbours are known.
    ids: HashSet<String>,
}

impl Team {
    /// Returns an empty extract too, which every method must be given.
    pub fn connect(config: &Config) -> Result<(Self, Store)> {
        let target = config.target();
        // The server gives up first, unless it has stopped.
        let connection = Connection::open(&config.address, &config.schema, Duration::from_secs(STATEMENT_SECONDS + 1));
        let checked = connection.and_then(|it| it.run(schema::check_for_reading).map(|()| it));
        let connection = checked.with_context(|| format!("cannot read from {target}"))?;
        let mut team = Self { connection, target, reads_text: false, loaded: RefCell::default() };
        let rights = team.query("SELECT has_table_privilege('team_steps', 'SELECT')", &[])?;
        team.reads_text = rights.first().is_some_and(|row| row.try_get(0).is_ok_and(|may| may));
        let extract = Store::extract(&team.target)?;
        Ok((team, extract))
    }

    pub fn require_text(&self) -> Result<()> {
        anyhow::ensure!(
            self.reads_text,
            "{}: this role may read totals, but no text; ask the owner for more",
            self.target
        );
        Ok(())
    }

    /// Takes one round trip.
    fn query(&self, sql: &str, params: &[Value]) -> Result<Vec<Row>> {
        // At the default cost of a page, the planner reads every session to look up a few hundred.
        let settings = format!(
            "SET LOCAL statement_timeout = '{STATEMENT_SECONDS}s'; SET LOCAL work_mem = '64MB'; SET LOCAL random_page_cost = 1.1"
        );
        let began = Instant::now();
        let answer = self.connection.run(async |server| {
            let (begin, end) = (server.begin("READ ONLY", &settings), server.execute_batch("COMMIT"));
            tokio::try_join!(biased; begin, server.query(sql, params), end)
        });
        let ((), rows, ()) = answer.with_context(|| format!("cannot read from {}", self.target))?;
        tracing::debug!("{} rows in {:.0?}: {}", rows.len(), began.elapsed(), one_line(sql, 60));
        Ok(rows)
    }

    /// Runs a statement whose first column is a copy's number.
    fn copies(&self, sql: &str, params: &[Value]) -> Result<Vec<SessionId>> {
        self.query(sql, params)?.iter().map(|row| Ok(SessionId::of_copy(row.try_get(0)?))).collect()
    }
}

fn list_of(sessions: &[SessionId]) -> Value {
    Value::list(sessions.iter().map(|session| session.copy()))
}
