//! The sessions that are running now.

use std::collections::HashMap;

use jiff::Timestamp;
use rusqlite::params_from_iter;
use serde::{Serialize, Serializer};
use strum::Display;

use super::sessions::{LAST_ACTIVE, active_in_period, is_in_future};
use super::{Filter, Session};
use crate::model::WaitReason;
use crate::store::write::to_json;
use crate::store::{Cached, IDLE_TIMEOUT, Result, SessionId, Store};

/// The longest that an open turn counts as working, in milliseconds. Some agents record only the times of
/// prompts, so an open turn counts if its file was just written. This limit excludes old files that were just
/// copied.
const MAX_TURN_MS: i64 = 24 * 60 * 60 * 1000;

/// The most pressing comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Display)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Activity {
    /// It has stopped for its person.
    #[strum(to_string = "waiting: {0}")]
    NeedsPerson(WaitReason),
    /// In the middle of a turn.
    Working,
    /// Its last turn has only just finished.
    Waiting,
}

impl Serialize for Activity {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.serialize_str(if *self == Self::Working { "working" } else { "waiting" })
    }
}

impl Store {
    /// The sessions that were active in the filter's period. With `only_active`, only the running ones, each with its
    /// activity.
    pub fn sessions_with_activity(
        &self,
        filter: &Filter,
        only_active: bool,
    ) -> Result<Vec<(Session, Option<Activity>)>> {
        if only_active {
            let running = self.running_sessions(filter)?.into_iter().take(filter.limit.unwrap_or(usize::MAX));
            return Ok(running.map(|(session, activity)| (session, Some(activity))).collect());
        }
        let sessions = self.sessions_where(active_in_period(filter), filter.sql_limit())?;
        Ok(sessions.into_iter().map(|session| (session, None)).collect())
    }

    /// No agent records its exit, so a session counts as running if it wrote recently or waits for its person.
    /// The limit is ignored.
    pub fn running_sessions(&self, filter: &Filter) -> Result<Vec<(Session, Activity)>> {
        let (time, idle_cutoff) = (LAST_ACTIVE, (Timestamp::now() - IDLE_TIMEOUT).as_millisecond());
        let (mut condition, waiting) = (active_in_period(filter), HashMap::<_, _>::from_iter(self.waiting_sessions()?));
        condition.values.push(self.run(|_| to_json(&Vec::from_iter(waiting.keys())))?.into());
        let sql = format!(
            "SELECT s.id, EXISTS (SELECT 1 FROM turns WHERE session = s.id AND ending IS NULL) AS working FROM session_rows s
             WHERE {} AND NOT {} AND (s.id IN (SELECT value FROM json_each(?)) OR {time} > {idle_cutoff}
                OR (working AND s.written_at > {idle_cutoff} AND {time} > {idle_cutoff} - {MAX_TURN_MS})) ORDER BY {time} DESC, s.public_id",
            condition.sql,
            is_in_future()
        );
        let rows: Vec<(SessionId, bool)> =
            self.run(|db| db.all(&sql, params_from_iter(condition.values), |row| row.try_into()))?;
        let mut active = Vec::new();
        for (row, is_working) in rows {
            let activity = if is_working { Activity::Working } else { Activity::Waiting };
            let activity = waiting.get(&row).copied().map_or(activity, Activity::NeedsPerson);
            let session = self.session(row)?.filter(|session| session.on_disk);
            active.extend(session.map(|session| (session, activity)));
        }
        Ok(active)
    }
}
