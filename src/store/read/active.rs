//! The sessions that are running now.

use jiff::Timestamp;
use rusqlite::params_from_iter;
use serde::Serialize;
use strum::Display;

use super::sessions::LAST_ACTIVE;
use super::{Filter, Session};
use crate::store::{Cached, IDLE_TIMEOUT, Result, SessionId, Store};

/// In milliseconds. Some agents record the times of prompts only, so an open turn in a file that
/// was just written counts; but not if it is older than this, as in a file that was just copied.
const LONGEST_TURN: i64 = 24 * 60 * 60 * 1000;

#[derive(Clone, Copy, Display, Serialize)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Activity {
    /// In the middle of a turn.
    Working,
    /// Its last turn has only just finished.
    Waiting,
}

impl Store {
    /// As `sessions`, or else only those that are running, each with what it is doing. No agent
    /// records its own exit, so that goes by what it wrote lately.
    pub fn sessions_with_activity(
        &self,
        filter: &Filter,
        only_active: bool,
    ) -> Result<Vec<(Session, Option<Activity>)>> {
        if !only_active {
            return Ok(self.sessions(filter)?.into_iter().map(|session| (session, None)).collect());
        }
        let (time, lately) = (LAST_ACTIVE, (Timestamp::now() - IDLE_TIMEOUT).as_millisecond());
        let condition = filter.condition(time);
        let sql = format!(
            "SELECT s.id, EXISTS (SELECT 1 FROM turns WHERE session = s.id AND ending IS NULL) AS working FROM threads s
             WHERE {} AND ({time} > {lately} OR (working AND s.written_at > {lately} AND {time} > {lately} - {LONGEST_TURN})) ORDER BY {time} DESC, s.public_id",
            condition.sql
        );
        let rows: Vec<(SessionId, bool)> =
            self.run(|db| db.all(&sql, params_from_iter(condition.values), |row| row.try_into()))?;
        let mut active = Vec::new();
        for (row, is_working) in rows {
            let activity = if is_working { Activity::Working } else { Activity::Waiting };
            let session = self.session(row)?.filter(|session| session.on_disk);
            active.extend(session.map(|session| (session, Some(activity))));
        }
        active.truncate(filter.limit.unwrap_or(usize::MAX));
        Ok(active)
    }
}
