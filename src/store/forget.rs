//! Deletes sessions from the archive, and undoes their tombstones.

use std::collections::BTreeSet;

use jiff::Timestamp;
use rusqlite::{Connection, params};
use serde::Serialize;

use super::columns::{EventKind, time_in};
use super::error::Cause;
use super::originals::remove_originals;
use super::wipe::PendingWipe;
use super::wipe_index::schedule_index_wipe;
use super::write::to_json;
use super::{Cached, Error, OriginalId, Result, Session, SessionId, Store, Writer};

/// A session that is to be forgotten.
#[derive(Debug, Serialize)]
pub(crate) struct ForgetTarget {
    #[serde(skip)]
    row: SessionId,
    #[serde(skip)]
    family: Option<SessionId>,
    #[serde(skip)]
    visible: bool,
    /// The session that the user selected: this one, or an ancestor of this subagent.
    #[serde(skip)]
    root: String,
    #[serde(skip)]
    pub updated_at: Option<Timestamp>,
    /// Some of the session's stored bytes no longer exist on disk.
    #[serde(skip)]
    pub is_only_copy: bool,
    pub session_id: String,
    pub agent: String,
}

/// The content of a `forgotten` event.
#[derive(Serialize)]
struct Forgotten<'a> {
    session_id: &'a str,
    agent: &'a str,
    at: i64,
}

impl Store {
    /// These sessions and their subagents at any depth, each once.
    pub fn with_subagents(&self, public_ids: &[String]) -> Result<Vec<ForgetTarget>> {
        let sql = "WITH RECURSIVE tree (id) AS (
                       SELECT id FROM session_rows WHERE public_id = ?
                       UNION SELECT s.id FROM tree JOIN session_rows s ON s.parent = tree.id
                       UNION SELECT s.id FROM tree JOIN session_rows s ON s.host = tree.id)
                   SELECT s.id, s.family, s.visible, s.public_id, s.agent, EXISTS (
                       SELECT 1 FROM originals o WHERE o.session = s.id AND NOT EXISTS (
                           SELECT 1 FROM file_states WHERE original = o.id AND on_disk AND matched_bytes = o.size)),
                   coalesce(s.active_at, s.written_at, s.updated_at)
                   FROM tree CROSS JOIN session_rows s USING (id)";
        let (mut seen, mut all) = (BTreeSet::new(), Vec::new());
        for root in public_ids {
            let tree = self.run(|db| {
                db.all(sql, [root], |row| {
                    Ok(ForgetTarget {
                        row: row.get(0)?,
                        family: row.get(1)?,
                        visible: row.get(2)?,
                        root: root.clone(),
                        session_id: row.get(3)?,
                        agent: row.get(4)?,
                        is_only_copy: row.get(5)?,
                        updated_at: time_in(row, 6)?,
                    })
                })
            })?;
            all.extend(tree.into_iter().filter(|session| seen.insert(session.row)));
        }
        Ok(all)
    }

    /// For a session without a file of its own, the session whose transcript contains it.
    pub fn host_of(&self, session: &Session) -> Result<Option<String>> {
        self.run(|db| {
            db.first(
                "SELECT h.public_id FROM session_rows s JOIN session_rows h ON h.id = s.host WHERE s.id = ?",
                [session.row],
                |row| row.get(0),
            )
        })
    }

    /// Whether this is a subagent of a session that the archive holds.
    pub fn has_stored_parent(&self, session: &Session) -> Result<bool> {
        let sql = "SELECT 1 FROM session_rows s JOIN session_rows p ON p.id = s.parent WHERE s.id = ? AND p.visible";
        self.run(|db| db.any(sql, [session.row]))
    }

    /// The other sessions that will still contain copies of these sessions' records.
    pub fn forks_of(&self, sessions: &[ForgetTarget]) -> Result<Vec<String>> {
        // Digests are compared within a family, and each family is read once.
        let sql = "WITH chosen AS (SELECT s.id, s.family, s.agent, s.name FROM json_each(?1) CROSS JOIN session_rows s ON s.id = value)
                   SELECT f.public_id FROM session_rows f
                   WHERE f.family IN (SELECT family FROM chosen) AND f.id NOT IN (SELECT id FROM chosen) AND EXISTS (
                       SELECT 1 FROM steps m WHERE m.session = f.id AND (f.family, m.digest) IN (
                           SELECT c.family, digest FROM chosen c CROSS JOIN steps ON session = c.id WHERE c.family NOTNULL))
                   UNION SELECT f.public_id FROM chosen c CROSS JOIN session_rows f ON f.forked_from = c.name
                   WHERE +f.agent = c.agent AND f.id NOT IN (SELECT id FROM chosen)
                   ORDER BY 1";
        let rows: Vec<_> = sessions.iter().map(|session| session.row).collect();
        self.run(|db| db.all(sql, [to_json(&rows)?], |row| row.get(0)))
    }

    /// Removes these sessions and their subagents, and leaves tombstones. `wipe` should follow.
    pub fn forget(&self, public_ids: &[String], now: Timestamp) -> Result<Vec<ForgetTarget>> {
        let forgotten = self.remove_with_subagents(public_ids, now);
        // A transaction that filled the disk must give the space back, even while the daemon keeps the WAL open.
        if forgotten.as_ref().is_err_and(|error| !error.is_busy())
            && let Err(error) = self.truncate_wal()
        {
            tracing::debug!("{error}");
        }
        forgotten
    }

    /// Keeps statement journals and sorted rows in memory. Otherwise SQLite writes them to the system's temporary
    /// folder, which may be small, and where no wipe reaches.
    pub fn avoid_temporary_files(&self) -> Result<()> {
        // The pragma drops temporary views.
        if self.has_temporary_views.get() {
            Ok(())
        } else {
            self.run(|db| db.execute_batch("PRAGMA temp_store = MEMORY"))
        }
    }

    fn remove_with_subagents(&self, public_ids: &[String], now: Timestamp) -> Result<Vec<ForgetTarget>> {
        let mut writer = self.write(now)?;
        // The subagents are listed under the write lock, because the daemon may have just stored another.
        let sessions = self.with_subagents(public_ids)?;
        writer.with(|writer, _| writer.remove(&sessions))?;
        writer.commit()?;
        Ok(sessions.into_iter().filter(|session| session.visible || session.session_id == session.root).collect())
    }

    /// Removes the tombstones of the forgotten session whose id begins with `prefix`, and of the subagents that
    /// were forgotten with it. Returns the session's full id.
    pub fn unforget(&self, prefix: &str, now: Timestamp) -> Result<String> {
        let writer = self.write(now)?;
        let id = self.resolve_prefix(prefix, "SELECT public_id FROM tombstones WHERE reason = 'forgotten' AND public_id BETWEEN ? AND ? ORDER BY 1 LIMIT 2")?;
        let id = id.ok_or_else(|| Error::new(&self.path, Cause::NotForgotten(prefix.to_owned())))?;
        let sql = "SELECT root FROM tombstones WHERE reason = 'forgotten' AND public_id = ?1 AND root <> ?1";
        if let Some(root) = self.run(|db| db.first(sql, [&id], |row| row.get(0)))? {
            return Err(Error::new(&self.path, Cause::ForgottenWith { id, root }));
        }
        writer.change("DELETE FROM tombstones WHERE reason = 'forgotten' AND ? IN (public_id, root)", [&id])?;
        writer.recheck_refused_files()?;
        writer.commit()?;
        Ok(id)
    }

    /// The first forgotten session whose id begins with `prefix`.
    pub(super) fn forgotten(&self, prefix: &str) -> Result<Option<String>> {
        let sql = "SELECT min(public_id) FROM tombstones WHERE reason = 'forgotten' AND ?1 > '' AND public_id BETWEEN ?1 AND ?1 || char(1114111)";
        self.run(|db| db.one(sql, [prefix], |row| row.get(0)))
    }
}

impl Writer<'_> {
    fn remove(&mut self, sessions: &[ForgetTarget]) -> rusqlite::Result<()> {
        let db = &self.store.db;
        let forgetting: BTreeSet<_> = sessions.iter().map(|session| session.row).collect();
        let families: BTreeSet<_> = sessions.iter().filter_map(|session| session.family).collect();
        for &family in &families {
            self.resolve_ownership(family, &forgetting)?;
        }
        self.emit_ended_turns()?;

        let rows = to_json(&forgetting)?;
        db.change(
            "DELETE FROM words WHERE rowid IN (SELECT m.id FROM json_each(?) CROSS JOIN steps m ON m.session = value)",
            [&rows],
        )?;
        schedule_index_wipe(db)?;
        for ForgetTarget { row, root, session_id, agent, visible, .. } in sessions {
            db.change("INSERT OR REPLACE INTO tombstones SELECT agent, name, public_id, 'forgotten', ? FROM session_rows WHERE id = ?", params![root, row])?;
            if *visible {
                self.add_event(
                    EventKind::Forgotten,
                    None,
                    &Forgotten { session_id, agent, at: self.now.as_millisecond() },
                )?;
            }
            remove_session(db, *row)?;
        }
        db.change("DELETE FROM journal WHERE session IN (SELECT value FROM json_each(?))", [&rows])?;
        PendingWipe::FreePagesAndWal.save(db)
    }
}

/// Removes a session's rows and originals. Its files stay in `file_states`, marked as refused.
pub(super) fn remove_session(db: &Connection, id: SessionId) -> rusqlite::Result<()> {
    let originals = db.all("SELECT id FROM originals WHERE session = ?", [id], |row| row.get::<_, OriginalId>(0))?;
    for original in &originals {
        db.change("UPDATE file_states SET original = NULL, matched_bytes = 0, grew_to = 0, refused = 1, failure = NULL WHERE original = ? AND on_disk", [original])?;
    }
    remove_originals(db, &originals)?;
    db.change("DELETE FROM step_runs WHERE first_step IN (SELECT id FROM steps WHERE session = ?)", [id])?;
    // A statement's journal holds every page that it changes, so a long session's steps go in batches.
    while db.change("DELETE FROM steps WHERE id IN (SELECT id FROM steps WHERE session = ? LIMIT 1000)", [id])? > 0 {}
    for table in ["responses", "turns", "timeline", "alerted", "waits", "plan_limits"] {
        db.change(&format!("DELETE FROM {table} WHERE session = ?"), [id])?;
    }
    db.change("UPDATE session_rows SET parent = NULL WHERE parent = ?", [id])?;
    db.change("DELETE FROM session_rows WHERE id = ?", [id]).map(drop)
}
