//! Chooses the sessions that a list or an id can show, and loads them.

use std::collections::HashSet;

use anyhow::{Result, ensure};

use super::costs::in_period;
use super::sql::{IS_COPIED, Params, TOKENS, members, roots};
use super::{Team, list_of};
use crate::postgres::value::params;
use crate::query::sessions::SortKey;
use crate::store::{Filter, FilterChoices, Session, SessionId, Store};

/// Wider than the archive's own test for a running session, which has the last word.
const MAY_BE_RUNNING: &str =
    "s.last_active > now() - interval '25 hours' AND greatest(s.last_active, s.written_at) > now() - interval '1 hour'";

const IS_NOT_IN_FUTURE: &str = "s.last_active < now() + interval '1 minute'";

const SPARE_TREES: u64 = 200;

/// Trees of sessions that are in the extract.
pub(crate) struct Selected {
    /// Lets through the sessions that passed the server's filter.
    pub filter: Filter,
    pub members: Vec<SessionId>,
}

impl Team {
    /// Finds a session by its id, a unique prefix of its id, or `last`, and loads it and its subagents with such steps as
    /// the role may read.
    pub fn find(&self, extract: &Store, id: &str) -> Result<Session> {
        let session = if id == "last" {
            let latest = |condition: &str| {
                format!(
                    "(SELECT copy FROM team_copies s WHERE is_shown AND {condition} ORDER BY last_active DESC LIMIT 1)"
                )
            };
            let is_top = format!("parent_id IS NULL AND {IS_NOT_IN_FUTURE}");
            let choices = [&format!("{is_top} AND NOT {IS_COPIED}"), &is_top, "true"].map(latest).join(", ");
            let found = self.copies(&format!("SELECT * FROM coalesce({choices}) copy WHERE copy IS NOT NULL"), &[])?;
            self.load_sessions(extract, &found)?;
            found.first().map(|&row| extract.session(row)).transpose()?.flatten()
        } else {
            let first_two = |column| {
                format!(
                    "(SELECT copy FROM team_copies WHERE {column} BETWEEN left($1, 200) AND left($2, 200) AND is_shown ORDER BY {column} LIMIT 2)"
                )
            };
            let sql = ["id_start", "native_start"].map(first_two).join(" UNION ");
            self.load_sessions(extract, &self.copies(&sql, params![id, format!("{id}{}", char::MAX)])?)?;
            None
        };
        let session = session.map_or_else(|| extract.find_session(id), Ok)?;
        if !self.loaded.borrow().with_steps.contains(&session.row) {
            let sql = format!("WITH RECURSIVE {} SELECT copy FROM members", members("$1"));
            let tree = self.copies(&sql, &[list_of(&[session.row])])?;
            self.load_sessions(extract, &tree)?;
            self.load_steps(extract, &tree)?;
        }
        Ok(session)
    }

    /// Fails unless the extract could get the session's steps.
    pub fn require_steps(&self, session: &Session) -> Result<()> {
        self.require_text()?;
        let has_text = !self.loaded.borrow().without_text.contains(&session.row);
        ensure!(has_text, "{}: session {:?} was pushed with counts only, and has no text", self.target, session.id);
        Ok(())
    }

    /// Loads at least the sessions of a list up to the filter's limit, and returns the filter that lets only them through.
    pub fn sessions(&self, extract: &Store, filter: &Filter, only_active: bool) -> Result<Filter> {
        let found = self.latest(filter, only_active, filter.limit, "true")?;
        self.load_sessions(extract, &found)?;
        Ok(Filter { sessions: Some(found), limit: filter.limit, ..Filter::default() })
    }

    /// The same for a list of top-level sessions, each with its subagents. An order comes with the filter for the
    /// responses that count.
    pub fn trees(
        &self,
        extract: &Store,
        filter: &Filter,
        only_active: bool,
        sort: Option<(SortKey, &Filter)>,
        needed: Option<usize>,
    ) -> Result<Selected> {
        let found = match sort.zip(needed).filter(|_| !only_active) {
            None | Some(((SortKey::Updated, _), _)) => {
                self.latest(filter, only_active, needed, "s.parent_id IS NULL")?
            }
            Some(((key, counted), needed)) => self.greatest(filter, key, counted, needed)?,
        };
        self.with_trees(extract, found)
    }

    pub(super) fn with_trees(&self, extract: &Store, found: Vec<SessionId>) -> Result<Selected> {
        let (up, down) = (roots("copy = ANY ($1)"), members("ARRAY (SELECT root FROM roots)"));
        let members =
            self.copies(&format!("WITH RECURSIVE {up}, {down} SELECT DISTINCT copy FROM members"), &[list_of(&found)])?;
        self.load_sessions(extract, &members)?;
        Ok(Selected { filter: Filter { sessions: Some(found), ..Filter::default() }, members })
    }

    /// The sessions that are no older than the `needed`th of those that are `counted`. One whose time is in doubt
    /// does not count, since a list has it last.
    fn latest(
        &self,
        filter: &Filter,
        only_active: bool,
        needed: Option<usize>,
        counted: &str,
    ) -> Result<Vec<SessionId>> {
        let mut params = Params::default();
        let passes = params.sessions(filter, self.reads_text) + " AND s.is_shown";
        let is_recent = match needed {
            _ if only_active => MAY_BE_RUNNING.to_owned(),
            None => "true".to_owned(),
            Some(needed) => format!(
                "s.last_active >= coalesce((
                     SELECT last_active FROM team_copies s WHERE {passes} AND {counted} AND {IS_NOT_IN_FUTURE} AND NOT {IS_COPIED}
                     ORDER BY last_active DESC OFFSET {} LIMIT 1), '-infinity') AND s.last_active <= 'infinity'",
                params.bind(needed.saturating_sub(1).min(i32::MAX as usize) as u64)
            ),
        };
        self.copies(&format!("SELECT copy FROM team_copies s WHERE {passes} AND {is_recent}"), &params.0)
    }

    /// Sessions of the first trees in an order, and of some more. It joins each session only with its direct subagents,
    /// which is quick, and leaves the exact order of whole trees to the extract.
    fn greatest(&self, filter: &Filter, key: SortKey, counted: &Filter, needed: usize) -> Result<Vec<SessionId>> {
        let mut params = Params::default();
        let passes = params.sessions(filter, self.reads_text) + " AND s.is_shown";
        let value = match key {
            SortKey::Updated => "max(last_active)",
            SortKey::Started => "min(started_at)",
            SortKey::Prompts => "max(prompts)",
            SortKey::Calls => "max(calls)",
            SortKey::Cost => "sum(cost)",
            SortKey::Tokens => "sum(tokens)",
        };
        let (sums, model) = (in_period(counted, "true", &mut params), params.bind(counted.model.as_deref()));
        // The responses may count in another copy than the one that is shown.
        let sql = format!(
            "SELECT min(s.copy) FROM team_copies s LEFT JOIN (
                 SELECT id, sum(cost) AS cost, sum(tokens) AS tokens FROM team_ids JOIN (
                     SELECT copy, sum(cost_usd) AS cost, sum(({TOKENS})::float8) AS tokens FROM ({sums}) u
                     WHERE model = {model} OR {model} IS NULL GROUP BY copy) u USING (copy)
                 GROUP BY id) u USING (id)
             WHERE {passes} GROUP BY coalesce(parent_id, id) ORDER BY {value} DESC NULLS LAST, max(last_active) DESC LIMIT {}",
            params.bind(needed.min(i32::MAX as usize) as u64 * 2 + SPARE_TREES)
        );
        self.copies(&sql, &params.0)
    }

    pub fn filter_choices(&self) -> Result<FilterChoices> {
        let sql = "SELECT project, agent, coalesce(machine_name, host), person FROM (
                       SELECT project, agent, machine_name, archive, max(updated_at) AS at FROM team_copies GROUP BY 1, 2, 3, 4
                   ) s JOIN team_archives USING (archive) ORDER BY at DESC NULLS LAST";
        let rows = self.query(sql, &[])?;
        let values = |column: usize| {
            let mut seen = HashSet::new();
            let names = rows.iter().filter_map(|row| row.try_get::<_, &str>(column).ok());
            names.filter(|name| seen.insert(*name)).map(str::to_owned).collect::<Vec<_>>()
        };
        let mut people = values(3);
        people.sort_by_key(|name| name.to_lowercase());
        Ok(FilterChoices { projects: values(0), agents: values(1), machines: values(2), people })
    }
}
