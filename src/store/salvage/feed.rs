//! Lets the consumers of a damaged archive go on in the rebuilt one.
//!
//! Rebuilding gives every event a new seq, above all old ones. Each cursor then moves past those, and the events
//! that some consumer had yet to get are moved to the end in their old order. If they cannot be read, the cursors
//! stay, and the consumers get everything again.

use std::collections::HashMap;

use jiff::Timestamp;
use rusqlite::types::Value;
use rusqlite::{Connection, Row, params, params_from_iter};

use crate::model::WaitReason;
use crate::store::{Cached, EventKind, OtherArchive, Result, SessionId, Store, Writer};

/// The largest integer that every JSON parser keeps exact. A greater seq was read from a damaged page.
const MAX_SEQ: i64 = 1 << 53;

/// The tables that parsing cannot fill again, and that nothing repeats, with what they hold.
const IRREPLACEABLE: &[(&str, &str)] = &[
    ("session_rows", "the hosts of sessions, and titles from agents' indexes"),
    ("machines", "the names of other machines"),
    ("consumers", "consumers' cursors"),
    ("marks", "imported cursors"),
    ("journal", "past alerts"),
    ("written_pairs", "the record of which training pairs were written"),
    ("timeline", "monitor timelines"),
];

/// The rebuilt archive's id for each session of the damaged one.
type Sessions = HashMap<SessionId, SessionId>;

impl Store {
    /// What this damaged archive may have lost besides originals.
    pub fn incomplete_parts(&self) -> Vec<&'static str> {
        let is_damaged = |table| {
            !self.db.table_exists(Some("main"), table).is_ok_and(|exists| !exists) && !self.is_table_sound(table)
        };
        IRREPLACEABLE.iter().filter(|(table, _)| is_damaged(*table)).map(|(_, holds)| *holds).collect()
    }

    /// Gives a new archive the id and the consumers of the first of `sources` that has them, and starts its journal
    /// above every seq of `damaged`. Returns whether an id was found.
    pub fn continue_feed(&self, damaged: Option<&Store>, sources: &[&OtherArchive], now: Timestamp) -> Result<bool> {
        let writer = self.write(now)?;
        let id = sources.iter().find_map(|source| source.store.id().ok());
        if let Some(id) = &id {
            writer.change("UPDATE archive SET id = ?", [id])?;
            writer.set_local_machine(id)?;
        }
        // A backup would bring back consumers that were removed since.
        let has_all_consumers = damaged.is_some_and(|damaged| damaged.is_table_sound("consumers"));
        for source in sources.iter().take(if has_all_consumers { 1 } else { sources.len() }) {
            self.run(|db| copy_rows(&source.store.db, "SELECT * FROM consumers", db, "consumers", None))?;
        }
        // No journal grows by one entry a microsecond, so the time is above any seq that cannot be read.
        let head =
            damaged.filter(|damaged| damaged.is_table_sound("journal")).and_then(|damaged| damaged.last_seq().ok());
        let head = head.filter(|head| *head < MAX_SEQ).unwrap_or_else(|| now.as_microsecond());
        writer.change("UPDATE consumers SET cursor = min(cursor, ?)", [head])?;
        // This entry is no event. It only keeps the seqs below it from being used.
        writer.change("INSERT INTO journal (seq, kind) VALUES (? + 1, 'session')", [head])?;
        writer.commit().map(|_| id.is_some())
    }

    /// Call once the salvaged originals are parsed. Returns whether every cursor kept its place among the events.
    pub fn resume_consumers(&self, damaged: &Store, salvaged: &OtherArchive, now: Timestamp) -> Result<bool> {
        let mut sessions = Sessions::new();
        let theirs: Vec<(SessionId, String, String)> =
            salvaged.store.run(|db| db.all("SELECT id, agent, name FROM session_rows", [], |row| row.try_into()))?;
        for (id, agent, name) in theirs {
            let sql = "SELECT id FROM session_rows WHERE agent = ? AND name = ?";
            sessions.extend(self.run(|db| db.first(sql, [agent, name], |row| Ok((id, row.get(0)?))))?);
        }
        let mut writer = self.write(now)?;
        writer.with(|_, db| copy_feed_state(&damaged.db, db, &sessions))?;
        writer.commit()?;

        let mut writer = self.write(now)?;
        match writer.with(|writer, db| writer.move_cursors(&damaged.db, db, &sessions)) {
            Ok(()) => writer.commit().map(|_| true),
            Err(error) => {
                tracing::debug!("the cursors stay where they were: {error}");
                Ok(false)
            }
        }
    }

    pub fn has_consumers(&self) -> Result<bool> {
        self.run(|db| db.any("SELECT 1 FROM consumers", []))
    }
}

impl Writer<'_> {
    fn move_cursors(&mut self, old: &Connection, db: &Connection, sessions: &Sessions) -> rusqlite::Result<()> {
        let sql = "SELECT name, cursor FROM consumers ORDER BY cursor DESC";
        let mut waiting: Vec<(String, i64)> = db.all(sql, [], |row| row.try_into())?;
        let Some(&(_, oldest)) = waiting.last() else { return Ok(()) };
        // A turn that is still open must reach the hooks when it ends.
        db.change("UPDATE journal SET imported = 0 WHERE imported", [])?;

        // Unlike the feed's own query, this one needs no index. A turn that was open may have ended by now, so it
        // counts as the newest event.
        let mut pending = old.prepare(
            "SELECT j.seq, j.kind, j.session, coalesce(m.key, r.key), (SELECT imported FROM journal WHERE seq = coalesce(m.event, j.seq))
             FROM journal j LEFT JOIN session_rows s ON s.id = j.session
             LEFT JOIN steps m ON m.id = iif(j.kind IN ('message', 'tool_call', 'turn', 'attention'), j.subject, NULL)
             LEFT JOIN waits w ON w.step = iif(j.kind = 'attention', j.subject, NULL)
             LEFT JOIN turns t ON t.id = iif(j.kind = 'turn', j.subject, NULL)
             LEFT JOIN responses r ON r.id = iif(j.kind = 'usage', j.subject, NULL)
             WHERE j.seq > ? AND (j.body NOTNULL OR j.seq IN (s.event, m.event, t.event, r.event, w.event))
             UNION ALL SELECT ?, 'turn', m.session, m.key, 0 FROM turns t NOT INDEXED JOIN steps m USING (id) WHERE t.ending ISNULL
             ORDER BY 1",
        )?;
        let set_cursor = |name: String| {
            db.change("UPDATE consumers SET cursor = (SELECT max(seq) FROM journal) WHERE name = ?", [name])
        };
        for event in pending.query_map([oldest, MAX_SEQ], |row| row.try_into())? {
            let (seq, kind, session, key, imported): (i64, EventKind, Option<SessionId>, Option<i64>, Option<bool>) =
                event?;
            while let Some((name, _)) = waiting.pop_if(|(_, cursor)| *cursor < seq) {
                set_cursor(name)?;
            }
            let session = session.map(|old| sessions.get(&old).copied().ok_or(rusqlite::Error::QueryReturnedNoRows));
            self.is_importing = imported.unwrap_or_default();
            self.requeue_event(db, seq, kind, session.transpose()?.unwrap_or_default(), key)?;
        }
        waiting.into_iter().try_for_each(|(name, _)| set_cursor(name).map(drop))?;
        db.change("UPDATE marks SET seq = (SELECT max(seq) FROM journal) WHERE seq > 0", []).map(drop)
    }

    fn requeue_event(
        &mut self,
        db: &Connection,
        seq: i64,
        kind: EventKind,
        session: SessionId,
        key: Option<i64>,
    ) -> rusqlite::Result<()> {
        let (table, row) = match kind {
            EventKind::Session => ("session_rows", "id = ?1 AND ?2 ISNULL"),
            EventKind::Message | EventKind::ToolCall => ("steps", "session = ? AND key = ?"),
            EventKind::Usage => ("responses", "session = ? AND key = ?"),
            EventKind::Turn => ("turns", "id = (SELECT id FROM steps WHERE session = ? AND key = ?)"),
            EventKind::Attention => ("waits", "step = (SELECT id FROM steps WHERE session = ? AND key = ?)"),
            // These have their content in the journal.
            EventKind::Alert | EventKind::Forgotten => {
                let moved = self.journal(kind, session, 0)?;
                return db.change("UPDATE OR REPLACE journal SET seq = ? WHERE seq = ?", [moved, seq]).map(drop);
            }
        };
        let sql = format!("SELECT rowid FROM {table} WHERE {row} AND event NOTNULL");
        if let Some(id) = db.first(&sql, params![session, key], |row| row.get(0))? {
            let moved = self.journal(kind, session, id)?;
            db.change(&format!("UPDATE {table} SET event = ? WHERE rowid = ?"), [moved, id])?;
        }
        Ok(())
    }
}

fn copy_feed_state(old: &Connection, db: &Connection, sessions: &Sessions) -> rusqlite::Result<()> {
    for (table, columns, key, has_session) in [
        ("marks", "*", "consumer", false),
        ("written_pairs", "*", "file", false),
        ("timeline", "*", "id", true),
        ("alerted", "*", "session", true),
        ("journal", "seq, kind, session, body", "seq", true),
    ] {
        let only = if table == "journal" { "WHERE body NOTNULL" } else { "" };
        let sql = format!("SELECT {columns} FROM {table} {only} ORDER BY {key}");
        copy_rows(old, &sql, db, table, has_session.then_some(sessions))?;
    }
    // Consumers drop an event whose revision they have seen, so no revision may fall.
    for (table, select, row) in [
        ("session_rows", "m.id, NULL, m.revision FROM session_rows m WHERE m.revision", "id = ?1 AND ?2 ISNULL"),
        ("steps", "m.session, m.key, m.revision FROM steps m WHERE m.revision", "session = ?1 AND key = ?2"),
        ("responses", "m.session, m.key, m.revision FROM responses m WHERE m.revision", "session = ?1 AND key = ?2"),
        (
            "turns",
            "s.session, s.key, m.revision FROM turns m JOIN steps s USING (id) WHERE m.revision",
            "id = (SELECT id FROM steps WHERE session = ?1 AND key = ?2)",
        ),
    ] {
        let update = format!("UPDATE {table} SET revision = ?3 WHERE {row} AND revision < ?3");
        readable_rows(old, &format!("SELECT {select} > 1 ORDER BY m.id"), |row| {
            let Ok((session, key, revision)) = <(SessionId, Option<i64>, u32)>::try_from(row) else { return Ok(()) };
            db.change(&update, params![sessions.get(&session), key, revision]).map(drop)
        })?;
    }
    copy_waits(old, db, sessions)
}

/// Parsing finds only the waits that still hold, but a consumer may lack the event of one that has ended.
fn copy_waits(old: &Connection, db: &Connection, sessions: &Sessions) -> rusqlite::Result<()> {
    let select =
        "SELECT s.session, s.key, w.reason, w.at, w.is_answered, w.revision FROM waits w JOIN steps s ON s.id = w.step
                  WHERE w.revision > 0 ORDER BY w.step";
    let insert = "INSERT INTO waits (step, session, reason, at, is_answered, event, revision)
                  SELECT id, session, ?3, ?4, ?5, 0, ?6 FROM steps WHERE session = ?1 AND key = ?2
                  ON CONFLICT DO UPDATE SET revision = max(revision, excluded.revision)";
    readable_rows(old, select, |row| {
        let wait = <(SessionId, i64, WaitReason, Option<i64>, bool, u32)>::try_from(row);
        let Ok((session, key, reason, at, is_answered, revision)) = wait else { return Ok(()) };
        db.change(insert, params![sessions.get(&session), key, reason, at, is_answered, revision]).map(drop)
    })
}

/// Copies the readable rows that `table` accepts. With `sessions`, the column `session` is translated.
fn copy_rows(
    from: &Connection,
    select: &str,
    db: &Connection,
    table: &str,
    sessions: Option<&Sessions>,
) -> rusqlite::Result<()> {
    readable_rows(from, select, |row| {
        let names: Vec<_> = row.as_ref().column_names().collect();
        let value = |(column, name): (usize, &&str)| match (row.get(column).ok()?, sessions) {
            (Value::Integer(old), Some(sessions)) if *name == "session" => {
                Some(sessions.get(&SessionId(old))?.0.into())
            }
            (value, _) => Some(value),
        };
        let Some(values) = names.iter().enumerate().map(value).collect::<Option<Vec<Value>>>() else { return Ok(()) };
        let sql = format!(
            "INSERT OR IGNORE INTO {table} ({}) VALUES (?{})",
            names.join(", "),
            ", ?".repeat(values.len() - 1)
        );
        match db.change(&sql, params_from_iter(values)) {
            // OR IGNORE does not cover a value of the wrong type.
            Err(error) if error.sqlite_error_code() == Some(rusqlite::ErrorCode::ConstraintViolation) => Ok(()),
            inserted => inserted.map(drop),
        }
    })
}

/// Visits the rows up to a damaged page. If `select` ends with an `ORDER BY`, it then visits them from the other end.
fn readable_rows(
    from: &Connection,
    select: &str,
    mut visit: impl FnMut(&Row) -> rusqlite::Result<()>,
) -> rusqlite::Result<()> {
    for direction in ["", " DESC"] {
        let Ok(mut statement) = from.prepare(&format!("{select}{direction}")) else { break };
        let mut rows = statement.query([])?;
        loop {
            match rows.next() {
                Ok(Some(row)) => visit(row)?,
                Ok(None) => return Ok(()),
                Err(_) => break,
            }
        }
    }
    Ok(())
}
