//! Lists sessions, and the rows that changed in a range of the journal.

use std::collections::{BTreeMap, BTreeSet};

use rusqlite::params;

use super::{RowKind, RowRef};
use crate::model::Place;
use crate::store::columns::{EventKind, place_in};
use crate::store::{Cached, Result, Store};

/// The changes in a range of the journal.
#[derive(Default)]
pub(crate) struct Changes {
    /// The seq of the range's last entry.
    pub through: i64,
    /// The changes by session id. A session without changes is a subagent whose ancestor may have changed project.
    pub sessions: BTreeMap<String, Vec<Change>>,
    pub forgotten: BTreeSet<String>,
}

#[derive(Clone, Copy)]
pub(crate) struct Change {
    pub seq: i64,
    pub row: RowRef,
}

pub(crate) enum SessionState {
    /// The session is stored. Has the place of the session and of each ancestor.
    Stored(Vec<Place>),
    Forgotten,
    Unknown,
}

impl Changes {
    /// Also marks the session's own row as changed, because any change may move its `updated_at`.
    pub fn add(&mut self, session: String, change: Change) {
        let own = Change { row: RowRef::SESSION, ..change };
        self.sessions.entry(session).or_default().extend([change, own]);
    }
}

impl Store {
    /// The next `limit` entries of the journal.
    pub fn changes_after(&self, seq: i64, limit: usize) -> Result<Changes> {
        let sql = "SELECT j.seq, j.kind, iif(j.kind = 'forgotten', j.body ->> 'session_id', s.public_id),
                       CASE WHEN j.kind = 'usage' THEN (SELECT key FROM responses WHERE id = j.subject)
                            WHEN j.kind IN ('message', 'tool_call') THEN (SELECT key FROM steps WHERE id = j.subject) END
                   FROM journal j LEFT JOIN session_rows s ON s.id = j.session WHERE j.seq > ? ORDER BY j.seq LIMIT ?";
        self.snapshot(|| {
            let entries: Vec<(i64, EventKind, Option<String>, Option<i64>)> =
                self.run(|db| db.all(sql, params![seq, limit], |row| row.try_into()))?;
            let mut changes = Changes { through: seq, ..Changes::default() };
            let mut changed_sessions = BTreeMap::new();
            for (seq, kind, session, key) in entries {
                changes.through = seq;
                let Some(session) = session else { continue };
                let row = match (kind, key) {
                    (EventKind::Forgotten, _) => {
                        changes.forgotten.insert(session);
                        continue;
                    }
                    (EventKind::Session, _) => {
                        changed_sessions.insert(session.clone(), seq);
                        RowRef::SESSION
                    }
                    (EventKind::Turn, _) => RowRef::SESSION,
                    (EventKind::Usage, Some(key)) => RowRef { kind: RowKind::Response, key },
                    (_, Some(key)) => RowRef { kind: RowKind::Step, key },
                    (_, None) => continue,
                };
                changes.add(session, Change { seq, row });
            }
            for (session, seq) in changed_sessions {
                self.add_subagents(&session, seq, &mut changes)?;
            }
            Ok(changes)
        })
    }

    fn add_subagents(&self, session: &str, seq: i64, changes: &mut Changes) -> Result<()> {
        for subagent in self.with_subagents(&[session.to_owned()])? {
            changes.sessions.entry(subagent.session_id).or_default();
        }
        // Sessions inside another's file show that file's path, but get no journal entry when it moves.
        let sql = "SELECT s.public_id FROM session_rows h JOIN session_rows s ON s.host = h.id WHERE h.public_id = ?";
        for hosted in self.run(|db| db.all(sql, [session], |row| row.get(0)))? {
            changes.add(hosted, Change { seq, row: RowRef::SESSION });
        }
        Ok(())
    }

    /// The next `limit` ids of stored or forgotten sessions, in order.
    pub fn session_ids_after(&self, id: &str, limit: usize) -> Result<Vec<String>> {
        let sql = "SELECT public_id FROM session_rows WHERE visible AND public_id > ?1
                   UNION SELECT public_id FROM tombstones WHERE reason = 'forgotten' AND public_id > ?1 ORDER BY 1 LIMIT ?2";
        self.run(|db| db.all(sql, params![id, limit], |row| row.get(0)))
    }

    pub fn session_state(&self, id: &str) -> Result<SessionState> {
        let sql = "WITH RECURSIVE line (id) AS (
                       SELECT id FROM session_rows WHERE public_id = ? AND visible
                       UNION SELECT coalesce(s.parent, s.host) FROM line JOIN session_rows s USING (id))
                   SELECT s.project, s.folder_name, s.cwd, s.repository FROM line JOIN session_rows s USING (id)";
        self.run(|db| {
            let places = db.all(sql, [id], place_in)?;
            if !places.is_empty() {
                return Ok(SessionState::Stored(places));
            }
            let sql = "SELECT 1 FROM tombstones WHERE reason = 'forgotten' AND public_id = ?";
            Ok(if db.any(sql, [id])? { SessionState::Forgotten } else { SessionState::Unknown })
        })
    }
}
