//! Finding and listing sessions.

use std::collections::BTreeMap;
use std::time::SystemTime;

use jiff::Timestamp;
use rusqlite::{Row, params_from_iter};
use serde::Serialize;

use super::filter::Condition;
use super::{Activity, Filter};
use crate::model::{ProjectSet, serialize_time};
use crate::store::columns::{place_in, time_in};
use crate::store::error::Cause;
use crate::store::write::CLOCK_TOLERANCE_MS;
use crate::store::{Cached, Error, Result, SessionId, Store};

/// One conversation with an agent: a row of the `sessions` view.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Session {
    #[serde(skip)]
    pub(crate) row: SessionId,
    /// Unique in the archive.
    pub id: String,
    /// The agent's own id for it.
    pub native_id: String,
    /// Such as `claude` or `codex`.
    pub agent: String,
    /// For a subagent, the session that started it.
    pub parent_id: Option<String>,
    /// The name of the repository or folder that it worked in.
    pub project: Option<String>,
    /// The directory that it began in.
    pub cwd: Option<String>,
    /// The branch that it began on.
    pub git_branch: Option<String>,
    /// The agent's title for it, else the start of its first prompt.
    pub title: Option<String>,
    #[serde(serialize_with = "serialize_time")]
    pub(crate) started_at: Option<Timestamp>,
    #[serde(serialize_with = "serialize_time")]
    pub(crate) updated_at: Option<Timestamp>,
    /// When its transcript was last written.
    #[serde(skip)]
    pub(crate) written_at: Option<Timestamp>,
    /// Where its transcript is, or last was.
    pub path: Option<String>,
    /// Whether the transcript still exists.
    pub on_disk: bool,
    /// Who pushed it. Only a server knows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) person: Option<String>,
}

/// A session with the counts of its own records.
#[derive(Serialize)]
pub(crate) struct Listed {
    #[serde(flatten)]
    pub session: Session,
    pub prompts: u64,
    pub tool_calls: u64,
    /// Input, output and cache together.
    pub total_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub activity: Option<Activity>,
}

/// SQL for the last activity of `session_rows s`. It falls back to the last write if the transcript's times are
/// wrong or missing.
pub(super) const LAST_ACTIVE: &str = "coalesce(s.active_at, s.written_at, s.updated_at)";

/// SQL for whether that time is in the future.
pub(super) fn is_in_future() -> String {
    format!("{LAST_ACTIVE} > unixepoch() * 1000 + {CLOCK_TOLERANCE_MS}")
}

/// The filter's condition, for sessions that were active at any time in its period.
pub(super) fn active_in_period(filter: &Filter) -> Condition {
    let mut condition = Filter { until: None, ..filter.clone() }.condition(LAST_ACTIVE);
    if let Some(until) = filter.until.map(|until| until.as_millisecond()) {
        condition.sql += &format!(
            " AND ({LAST_ACTIVE} < ? OR s.started_at < ? AND EXISTS (
                SELECT 1 FROM steps m WHERE m.session = s.id AND NOT m.inherited AND m.at >= ? AND m.at < ?))"
        );
        let since = filter.since.map_or(i64::MIN, |since| since.as_millisecond());
        condition.values.extend([until, until, since, until].map(Into::into));
    }
    condition
}

impl Session {
    /// Its earliest recorded time.
    pub fn started_at(&self) -> Option<SystemTime> {
        self.started_at?.try_into().ok()
    }

    /// Its latest recorded time.
    pub fn updated_at(&self) -> Option<SystemTime> {
        self.updated_at?.try_into().ok()
    }

    /// The time that a list shows. Some agents record none, and their sessions are listed by their files.
    pub(crate) fn listed_at(&self) -> Option<Timestamp> {
        self.updated_at.or(self.written_at)
    }

    fn from_row(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            row: row.get(0)?,
            id: row.get(1)?,
            native_id: row.get(2)?,
            agent: row.get(3)?,
            parent_id: row.get(4)?,
            project: row.get(5)?,
            cwd: row.get(6)?,
            git_branch: row.get(7)?,
            title: row.get(8)?,
            started_at: time_in(row, 9)?,
            updated_at: time_in(row, 10)?,
            path: row.get_ref(11)?.as_bytes_or_null()?.map(|path| String::from_utf8_lossy(path).into_owned()),
            on_disk: row.get(12)?,
            person: row.get(13)?,
            written_at: time_in(row, 14)?,
        })
    }
}

impl Store {
    /// SQL that orders `session_rows s` from the most recently active, with those whose time is in doubt at the end.
    ///
    /// A file's time is in doubt if a transcript that was over a day old was written within about a minute of it.
    /// Both were then copied. An extract lacks most transcripts, so the server says which those are.
    pub(super) fn most_recent_first(&self) -> String {
        let is_copied = match self.is_extract {
            true => "s.id IN (SELECT session FROM server_sessions WHERE is_copied)",
            false => {
                "s.active_at IS NULL AND s.written_at / 60000 IN (
                SELECT c.written_at / 60000 + near.column1 FROM session_rows c, (VALUES (-1), (0), (1)) near
                WHERE c.written_at > c.active_at + 86400000)"
            }
        };
        format!("CASE WHEN {} THEN 2 WHEN {is_copied} THEN 1 ELSE 0 END, {LAST_ACTIVE} DESC", is_in_future())
    }

    /// The start of a query for what [`Session::from_row`] reads.
    fn select(&self) -> String {
        format!(
            "SELECT s.id, v.id, v.native_id, v.agent, v.parent_id, v.project, v.cwd, v.git_branch, v.title, s.started_at,
                 s.updated_at, v.path, v.on_disk, {}, s.written_at
             FROM session_rows s JOIN sessions v ON v.id = s.public_id",
            if self.is_extract { "v.person" } else { "NULL" }
        )
    }

    /// The sessions whose last activity passes the filter, most recently active first.
    pub fn sessions(&self, filter: &Filter) -> Result<Vec<Session>> {
        self.sessions_where(filter.condition(LAST_ACTIVE), filter.sql_limit())
    }

    pub(super) fn sessions_where(&self, condition: Condition, limit: i64) -> Result<Vec<Session>> {
        let select = self.select();
        let order = format!("ORDER BY {}, s.public_id", self.most_recent_first());
        let sql = format!(
            "{select} WHERE s.id IN (SELECT id FROM session_rows s WHERE {} {order} LIMIT {limit}) {order}",
            condition.sql
        );
        self.run(|db| db.all(&sql, params_from_iter(condition.values), Session::from_row))
    }

    pub fn session(&self, row: SessionId) -> Result<Option<Session>> {
        let select = self.select();
        self.run(|db| db.first(&format!("{select} WHERE s.id = ?"), [row], Session::from_row))
    }

    /// A session that is not listed, because its stored files hold only bookkeeping, such as a summary.
    fn unlisted(&self, id: &str) -> Result<Option<Session>> {
        let sql =
            "SELECT id, public_id, native_id, agent, NULL, project, cwd, git_branch, title, started_at, updated_at,
                       NULL, 0, NULL, written_at
                   FROM session_rows s WHERE public_id = ? AND EXISTS (SELECT 1 FROM originals WHERE session = s.id)";
        self.run(|db| db.first(sql, [id], Session::from_row))
    }

    /// The session that an agent's own files call `name`.
    pub fn session_named(&self, agent: &str, name: &str) -> Result<Option<Session>> {
        let select = self.select();
        self.run(|db| db.first(&format!("{select} WHERE s.agent = ? AND s.name = ?"), [agent, name], Session::from_row))
    }

    /// The id of the session that a fork's transcript names as its source. It need not be in the archive.
    pub fn fork_source(&self, fork: &Session) -> Result<Option<String>> {
        let sql = "SELECT coalesce(s.public_id, f.forked_from) FROM session_rows f
                   LEFT JOIN session_rows s ON s.agent = f.agent AND s.name = f.forked_from WHERE f.id = ?";
        Ok(self.run(|db| db.first(sql, [fork.row], |row| row.get(0)))?.flatten())
    }

    /// The sessions in these projects, except subagents that are stored or forgotten along with another session.
    pub fn sessions_in(&self, projects: &ProjectSet) -> Result<Vec<SessionId>> {
        if projects.is_empty() {
            return Ok(Vec::new());
        }
        let sql =
            "SELECT project, folder_name, cwd, repository, id, parent FROM session_rows WHERE visible AND host IS NULL";
        let all = self.run(|db| {
            db.all(sql, [], |row| Ok(projects.matches(&place_in(row)?).then_some((row.get(4)?, row.get(5)?))))
        })?;
        let parents: BTreeMap<SessionId, Option<SessionId>> = all.into_iter().flatten().collect();
        let topmost = parents.iter().filter(|(_, parent)| parent.is_none_or(|parent| !parents.contains_key(&parent)));
        Ok(topmost.map(|(&session, _)| session).collect())
    }

    pub fn is_empty(&self) -> Result<bool> {
        Ok(!self.run(|db| db.any("SELECT 1 FROM session_rows WHERE visible", []))?)
    }

    /// A session, its ancestors, and every session that shares records with any of them.
    pub fn ancestors_and_forks(&self, session: SessionId) -> Result<Vec<SessionId>> {
        let sql = "WITH RECURSIVE line (id, parent, family) AS (
                       SELECT id, parent, family FROM session_rows WHERE id = ?
                       UNION SELECT s.id, s.parent, s.family FROM line JOIN session_rows s ON s.id = line.parent)
                   SELECT id FROM line UNION SELECT s.id FROM line JOIN session_rows s ON s.family = line.family";
        self.run(|db| db.all(sql, [session], |row| row.get(0)))
    }

    /// A session's direct subagents, oldest first.
    pub fn subagents(&self, parent: &Session) -> Result<Vec<Session>> {
        let select = self.select();
        self.run(|db| {
            db.all(
                &format!("{select} WHERE s.parent = ? ORDER BY s.started_at, s.public_id"),
                [parent.row],
                Session::from_row,
            )
        })
    }

    /// Finds a session by its id, a unique prefix of its id, or `last`.
    pub fn find_session(&self, id: &str) -> Result<Session> {
        let select = self.select();
        if id == "last" {
            let sql = format!(
                "SELECT id FROM session_rows s WHERE visible ORDER BY parent IS NOT NULL, {}, id DESC LIMIT 1",
                self.most_recent_first()
            );
            let row = self.run(|db| db.first(&sql, [], |row| row.get(0)))?;
            return row
                .map(|row| self.session(row))
                .transpose()?
                .flatten()
                .ok_or_else(|| Error::new(&self.path, Cause::NoSessionYet));
        }
        let by = |column: &str| {
            let sql = format!(
                "SELECT public_id FROM session_rows WHERE visible AND {column} BETWEEN ? AND ? ORDER BY 1 LIMIT 2"
            );
            self.resolve_prefix(id, &sql)
        };
        let whole = by("public_id")?.map_or_else(|| by("native_id"), |whole| Ok(Some(whole)))?;
        match self.run(|db| db.first(&format!("{select} WHERE s.public_id = ?"), [whole], Session::from_row))? {
            // A prefix of a forgotten session's id must not resolve to another session, or repeating `forget`
            // would delete that one.
            Some(session) if session.id == id => Ok(session),
            found => match (found, self.forgotten(id)?) {
                (Some(session), None) => Ok(session),
                (Some(session), Some(forgotten)) if forgotten != id => {
                    let examples = vec![session.id, format!("the forgotten {forgotten}")];
                    Err(Error::new(&self.path, Cause::Ambiguous { prefix: id.to_owned(), examples }))
                }
                (_, Some(forgotten)) => Err(Error::new(&self.path, Cause::Forgotten(forgotten))),
                (None, None) => {
                    self.unlisted(id)?.ok_or_else(|| Error::new(&self.path, Cause::NoSuchSession(id.to_owned())))
                }
            },
        }
    }

    /// Resolves a prefix to one id. `sql` must list the first two ids between its two parameters.
    pub(in crate::store) fn resolve_prefix(&self, prefix: &str, sql: &str) -> Result<Option<String>> {
        let found: Vec<String> =
            self.run(|db| db.all(sql, [prefix, &format!("{prefix}{}", char::MAX)], |row| row.get(0)))?;
        match found.as_slice() {
            _ if prefix.is_empty() => Ok(None),
            [first, _] if first != prefix => {
                Err(Error::new(&self.path, Cause::Ambiguous { prefix: prefix.to_owned(), examples: found }))
            }
            _ => Ok(found.into_iter().next()),
        }
    }

    /// The shortest unique prefix of an id that has at least 8 characters, besides a label that many ids begin with.
    pub fn short_id<'a>(&self, id: &'a str) -> Result<&'a str> {
        let sql = "SELECT max(public_id) FROM session_rows WHERE public_id < ?1 UNION ALL SELECT min(public_id) FROM session_rows WHERE public_id > ?1
                   UNION ALL SELECT max(public_id) FROM tombstones WHERE public_id < ?1 UNION ALL SELECT min(public_id) FROM tombstones WHERE public_id > ?1";
        let neighbours: Vec<Option<String>> = self.run(|db| db.all(sql, [id], |row| row.get(0)))?;
        let common = |other: &String| id.chars().zip(other.chars()).take_while(|(ours, theirs)| ours == theirs).count();
        let length = neighbours.iter().flatten().map(|other| common(other) + 1).fold(label_length(id) + 8, usize::max);
        Ok(id.char_indices().nth(length).map_or(id, |(end, _)| &id[..end]))
    }

    pub fn with_totals(&self, session: Session, activity: Option<Activity>) -> Result<Listed> {
        let sql = "SELECT CAST(total(input) + total(output) + total(cache_read) + total(cache_write) AS INTEGER)
                   FROM responses WHERE session = ? AND NOT inherited HAVING count(*)";
        let total_tokens = match self.is_extract {
            true => self.extracted_counts(session.row)?.2,
            false => self.run(|db| db.first(sql, [session.row], |row| row.get(0)))?,
        };
        let (prompts, tool_calls) = self.prompts_and_calls(session.row)?;
        Ok(Listed { session, prompts, tool_calls, total_tokens, activity })
    }

    pub fn prompts_and_calls(&self, session: SessionId) -> Result<(u64, u64)> {
        if self.is_extract {
            return self.extracted_counts(session).map(|(prompts, calls, _)| (prompts, calls));
        }
        let sql = "SELECT count(*) FILTER (WHERE role = 'user'), count(kind)
                   FROM steps WHERE session = ? AND NOT inherited AND NOT withdrawn";
        self.run(|db| db.one(sql, [session], |row| row.try_into()))
    }
}

/// The length of a word or date that many ids begin with, as in `session_…`, `20260601_…` or `T-<uuid>`.
fn label_length(id: &str) -> usize {
    let (word, rest) = id.split_at(id.find(|it: char| !it.is_ascii_alphanumeric()).unwrap_or(id.len()));
    let is_before_uuid = || rest.split('-').map(str::len).take(3).eq([0, 8, 4]);
    if rest.starts_with('_') || is_before_uuid() { word.len() + 1 } else { 0 }
}
