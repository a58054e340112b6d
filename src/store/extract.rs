//! An archive in memory that holds rows fetched from a server, so that the usual queries can read them.
//!
//! It has no originals and no responses. A session may have all of its steps, some of them, or none.

use std::path::Path;

use rusqlite::{Connection, params};

use super::columns::millis;
use super::write::{insert_edit, opens_turn};
use super::{Cached, Result, SessionCopy, SessionId, StepCopy, StepId, Store, words};
use crate::model::{Edit, Ending, Role};

/// What an archive derives from its files and steps is stored with the session instead.
const SCHEMA: &str = "
    CREATE TABLE server_sessions (
        session INTEGER PRIMARY KEY, parent_id, path, on_disk, person, prompts, calls, total_tokens, endings, is_copied
    );
    DROP VIEW sessions;
    CREATE VIEW sessions AS
    SELECT public_id AS id, native_id, agent, parent_id, project, cwd, git_branch, title, path, on_disk, person
    FROM session_rows JOIN server_sessions ON session = id";

pub(crate) struct ExtractedSession {
    pub copy: SessionCopy,
    pub total_tokens: Option<u64>,
    /// It records no times, and its file has the time at which it was copied.
    pub is_copied: bool,
}

pub(crate) struct ExtractedStep {
    pub session: SessionId,
    pub step: StepCopy,
    pub edits: Vec<Edit>,
}

impl SessionId {
    /// In an extract, a session has the number of the server's copy.
    pub fn of_copy(copy: i64) -> Self {
        Self(copy)
    }

    pub fn copy(self) -> i64 {
        self.0
    }
}

impl Store {
    /// An empty extract. Errors name `source` in place of a path.
    pub fn extract(source: &str) -> Result<Self> {
        let store = Self { is_extract: true, ..Self::in_memory(Path::new(source))? };
        store.run(|db| db.execute_batch(SCHEMA)).map(|()| store)
    }

    /// Skips a session that the extract has.
    pub fn add_extracted_sessions(&self, sessions: &[ExtractedSession]) -> Result<()> {
        self.fill(|db| {
            sessions.iter().try_for_each(|session| add_session(db, session))?;
            // A subagent belongs only to a session of the same person.
            db.execute_batch(
                "UPDATE session_rows AS s SET parent = p.id FROM server_sessions e
                 CROSS JOIN session_rows p ON p.public_id = e.parent_id CROSS JOIN server_sessions f ON f.session = p.id
                 WHERE e.session = s.id AND s.parent ISNULL AND f.person IS e.person",
            )
        })
    }

    /// Records ids that the server has, so that a short id is unique there.
    pub fn add_known_ids(&self, ids: &[String]) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO tombstones VALUES ('', ?1, ?1, 'elsewhere', ?1)";
        self.fill(|db| ids.iter().try_for_each(|id| db.change(sql, [id]).map(drop)))
    }

    /// Skips a step that the extract has. With `are_all`, they are all the steps of their sessions, in order.
    pub fn add_extracted_steps(&self, steps: &[ExtractedStep], are_all: bool) -> Result<()> {
        self.fill(|db| {
            steps.iter().try_for_each(|step| add_step(db, step))?;
            let mut sessions = steps.chunk_by(|one, next| one.session == next.session).filter(|_| are_all);
            sessions.try_for_each(|steps| replace_turns(db, steps[0].session))
        })
    }

    /// Adds the steps that are new to the full-text index.
    pub fn index_extract(&self) -> Result<()> {
        let sql = "SELECT id, role, text FROM steps WHERE id > (SELECT coalesce(max(id), 0) FROM words_docsize)";
        self.fill(|db| {
            for (id, role, text) in db.all::<(StepId, Option<Role>, String)>(sql, [], |row| row.try_into())? {
                if let Some(words) = words::of_step(role, &text) {
                    db.change("INSERT INTO words (rowid, text) VALUES (?, ?)", params![id, words])?;
                }
            }
            Ok(())
        })
    }

    /// The prompts, calls and tokens that the server counted.
    pub(super) fn extracted_counts(&self, session: SessionId) -> Result<(u64, u64, Option<u64>)> {
        let sql = "SELECT prompts, calls, total_tokens FROM server_sessions WHERE session = ?";
        self.run(|db| db.one(sql, [session], |row| row.try_into()))
    }

    fn fill(&self, write: impl FnOnce(&Connection) -> rusqlite::Result<()>) -> Result<()> {
        self.run(|db| {
            let transaction = db.unchecked_transaction()?;
            write(db).and_then(|()| transaction.commit())
        })
    }
}

fn add_session(db: &Connection, session: &ExtractedSession) -> rusqlite::Result<()> {
    let ExtractedSession { copy, total_tokens, is_copied } = session;
    let s = &copy.session;
    let added = db.change(
        "INSERT OR IGNORE INTO session_rows (id, public_id, name, agent, native_id, visible, project, cwd, git_branch, title,
             started_at, updated_at, active_at, written_at, last_position, machine_name, folder_name, repository, forked_from)
         VALUES (?1, ?2, ?2, ?, ?, 1, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        params![
            s.row, s.id, s.agent, s.native_id, s.project, s.cwd, s.git_branch, s.title, millis(s.started_at),
            millis(s.updated_at), millis(copy.active_at), millis(s.written_at), copy.last_position, copy.machine_name,
            copy.folder_name, copy.repository, copy.forked_from
        ],
    )?;
    if added == 0 {
        return Ok(());
    }
    let endings = super::write::to_json(&copy.endings)?;
    db.change(
        "INSERT INTO server_sessions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        params![
            s.row,
            s.parent_id,
            s.path,
            s.on_disk,
            s.person,
            copy.prompts,
            copy.calls,
            total_tokens,
            endings,
            is_copied
        ],
    )?;
    // Until its steps are here, the last turn alone says whether the session is at work.
    let sql = "INSERT INTO turns (id, session, number, ending) VALUES (-?1, ?1, ?2, ?3)";
    copy.endings.last().map_or(Ok(()), |last| db.change(sql, params![s.row, copy.endings.len(), last]).map(drop))
}

fn add_step(db: &Connection, ExtractedStep { session, step: s, edits }: &ExtractedStep) -> rusqlite::Result<()> {
    let status = s.status.filter(|status| *status != crate::model::CallStatus::Pending);
    let added = db.change(
        "INSERT OR IGNORE INTO steps (session, key, position, turn, at, result_at, start, response, withdrawn, inherited,
             is_compaction, role, model, kind, status, exit_code, call_id, name, target, result, result_bytes, text)
         VALUES (?1, ?2, ?2, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        params![
            session, s.position, s.turn, millis(s.at), millis(s.result_at), s.offset.unwrap_or(0), s.response, s.withdrawn,
            s.inherited, s.is_compaction, s.role, s.model, s.kind, status, s.exit_code, s.call_id, s.name, s.target, s.result,
            s.result_bytes, s.text
        ],
    )?;
    if added == 0 {
        return Ok(());
    }
    let id = db.last_insert_rowid();
    db.change("INSERT INTO step_runs VALUES (?, ?)", params![id, session])?;
    if opens_turn(s.role, None) {
        // The ranking of sessions asks which steps are prompts, even of a session that is here in part.
        db.change(
            "INSERT INTO turns (id, session, number, ending) VALUES (?, ?, 0, ?)",
            params![id, session, Ending::Idle],
        )?;
    }
    for (number, edit) in edits.iter().enumerate() {
        let lines = edit.line_counts();
        insert_edit(db, *session, StepId(id), number, edit, lines)?;
    }
    let sql = "INSERT INTO edit_results VALUES (?, ?, 0, ?, ?)";
    s.is_new_file.map_or(Ok(()), |is_new| db.change(sql, params![id, is_new, s.lines_added, s.lines_removed]).map(drop))
}

/// A turn begins with its first step. The first release pushed no endings.
fn replace_turns(db: &Connection, session: SessionId) -> rusqlite::Result<()> {
    db.change("DELETE FROM turns WHERE session = ?", [session])?;
    let sql = "WITH endings AS MATERIALIZED (
                   SELECT key + 1 AS turn, value FROM server_sessions, json_each(endings) WHERE session = ?1)
               INSERT INTO turns (id, session, number, ending)
               SELECT m.id, ?1, m.turn, iif(e.turn ISNULL, ?2, e.value)
               FROM (SELECT id, turn, min(position) FROM steps WHERE session = ?1 AND turn NOTNULL GROUP BY turn) m
               LEFT JOIN endings e USING (turn)";
    db.change(sql, params![session, Ending::Idle]).map(drop)
}
