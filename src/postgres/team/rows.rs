//! Copies sessions and steps from the server into the extract.

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::de::value::StrDeserializer;
use tokio_postgres::Row;

use super::sql::{IS_COPIED, OWN_COPIES, TOKENS};
use super::{Team, list_of};
use crate::model::{CallKind, Digest, Role};
use crate::postgres::value::{Time, params};
use crate::query::edits_in_input;
use crate::store::{ExtractedSession, ExtractedStep, Session, SessionCopy, SessionId, StepCopy, Store};

/// How many sessions one statement reads, without and with their steps.
const SESSIONS_AT_ONCE: usize = 2000;
const WHOLE_SESSIONS_AT_ONCE: usize = 20;

/// The columns of `team_steps m` that `step_in` reads.
pub(super) const STEP_COLUMNS: &str =
    "m.copy, m.position, m.turn, m.at, m.result_at, m.byte_offset, m.response, m.withdrawn,
    m.inherited, m.is_compaction, m.role, m.model, m.kind, m.status, m.exit_code, m.call_id, m.name, m.target, m.result,
    m.result_bytes, m.text, m.is_new_file, m.lines_added, m.lines_removed";

/// The ids just before and after `s.id`.
const NEIGHBOURS: &str =
    "(SELECT id FROM team_ids WHERE id_start < left(s.id, 200) ORDER BY id_start DESC LIMIT 1) AS before,
    (SELECT id FROM team_ids WHERE id_start > left(s.id, 200) ORDER BY id_start LIMIT 1) AS after";

impl Team {
    pub fn load_sessions(&self, extract: &Store, sessions: &[SessionId]) -> Result<()> {
        let sql = format!(
            "SELECT s.copy, s.id, s.native_id, s.agent, s.parent_id, s.forked_from, s.project, s.folder_name, s.repository, s.cwd,
                 s.git_branch, s.title, s.path, s.started_at, s.updated_at, s.active_at, s.written_at, s.on_disk, s.prompts, s.calls,
                 s.last_position, s.endings, s.has_text, coalesce(s.machine_name, a.host) AS machine, a.person,
                 (SELECT sum({TOKENS})::bigint FROM team_sums WHERE {OWN_COPIES}) AS tokens,
                 {IS_COPIED} AS is_copied, {NEIGHBOURS}
             FROM team_copies s JOIN team_archives a USING (archive) WHERE s.copy = ANY ($1)"
        );
        let loaded = &mut *self.loaded.borrow_mut();
        let missing = Vec::from_iter(sessions.iter().copied().filter(|&session| loaded.sessions.insert(session)));
        for some in missing.chunks(SESSIONS_AT_ONCE) {
            let rows = self.query(&sql, &[list_of(some)])?;
            let sessions = rows.iter().map(session_in).collect::<Result<Vec<_>>>()?;
            for (row, ExtractedSession { copy: SessionCopy { session, .. }, .. }) in rows.iter().zip(&sessions) {
                loaded.ids.insert(session.id.clone());
                loaded.without_text.extend((!row.try_get::<_, bool>("has_text")?).then_some(session.row));
            }
            extract.add_extracted_sessions(&sessions)?;
            extract.add_known_ids(&neighbours_in(&rows))?;
        }
        Ok(())
    }

    /// Loads what it takes to shorten an id.
    pub fn load_neighbours(&self, extract: &Store, id: &str) -> Result<()> {
        if self.loaded.borrow_mut().ids.insert(id.to_owned()) {
            let rows = self.query(&format!("SELECT {NEIGHBOURS} FROM (SELECT $1 AS id) s"), params![id])?;
            extract.add_known_ids(&neighbours_in(&rows))?;
        }
        Ok(())
    }

    /// Loads all steps of sessions that the extract has, if the role may read them.
    pub fn load_steps(&self, extract: &Store, sessions: &[SessionId]) -> Result<()> {
        let sql = format!("SELECT {STEP_COLUMNS} FROM team_steps m WHERE copy = ANY ($1) ORDER BY copy, position");
        let loaded = &mut self.loaded.borrow_mut().with_steps;
        let missing =
            Vec::from_iter(sessions.iter().copied().filter(|&session| loaded.insert(session) && self.reads_text));
        for some in missing.chunks(WHOLE_SESSIONS_AT_ONCE) {
            extract.add_extracted_steps(&steps_in(&self.query(&sql, &[list_of(some)])?)?, true)?;
        }
        Ok(())
    }
}

fn session_in(row: &Row) -> Result<ExtractedSession> {
    let session = Session {
        row: SessionId::of_copy(row.try_get("copy")?),
        id: row.try_get("id")?,
        native_id: row.try_get("native_id")?,
        agent: row.try_get("agent")?,
        parent_id: row.try_get("parent_id")?,
        project: row.try_get("project")?,
        cwd: row.try_get("cwd")?,
        git_branch: row.try_get("git_branch")?,
        title: row.try_get("title")?,
        started_at: time_in(row, "started_at")?,
        updated_at: time_in(row, "updated_at")?,
        written_at: time_in(row, "written_at")?,
        path: row.try_get("path")?,
        on_disk: row.try_get("on_disk")?,
        person: row.try_get("person")?,
    };
    let endings = row.try_get::<_, Option<&str>>("endings")?.into_iter().flat_map(|all| all.split(','));
    let copy = SessionCopy {
        session,
        active_at: time_in(row, "active_at")?,
        last_position: count_in(row, "last_position")?.unwrap_or(0),
        machine_name: row.try_get("machine")?,
        folder_name: row.try_get("folder_name")?,
        repository: row.try_get("repository")?,
        forked_from: row.try_get("forked_from")?,
        prompts: count_in(row, "prompts")?.unwrap_or(0),
        calls: count_in(row, "calls")?.unwrap_or(0),
        endings: endings.map(named).collect(),
    };
    Ok(ExtractedSession { copy, total_tokens: count_in(row, "tokens")?, is_copied: row.try_get("is_copied")? })
}

/// A role or kind that a newer wakelog pushed becomes the most general one.
pub(super) fn steps_in(rows: &[Row]) -> Result<Vec<ExtractedStep>> {
    let step_in = |row: &Row| {
        let kind = row.try_get::<_, Option<&str>>("kind")?.map(|kind| named(kind).unwrap_or(CallKind::Other));
        let step = StepCopy {
            position: row.try_get("position")?,
            turn: row.try_get("turn")?,
            at: time_in(row, "at")?,
            withdrawn: row.try_get("withdrawn")?,
            role: kind.is_none().then_some(name_in(row, "role")?.unwrap_or(Role::System)),
            model: row.try_get("model")?,
            text: row.try_get::<_, Option<_>>("text")?.unwrap_or_default(),
            kind,
            call_id: row.try_get("call_id")?,
            name: row.try_get("name")?,
            target: row.try_get("target")?,
            status: name_in(row, "status")?,
            exit_code: row.try_get("exit_code")?,
            result: row.try_get("result")?,
            result_bytes: row.try_get("result_bytes")?,
            result_at: time_in(row, "result_at")?,
            inherited: row.try_get("inherited")?,
            is_compaction: row.try_get("is_compaction")?,
            offset: row.try_get("byte_offset")?,
            response: row.try_get::<_, Option<i64>>("response")?.map(|key| Digest(key.cast_unsigned())),
            is_new_file: row.try_get("is_new_file")?,
            lines_added: row.try_get("lines_added")?,
            lines_removed: row.try_get("lines_removed")?,
        };
        let call = kind.zip(step.name.as_deref());
        let edits = call.map(|(kind, name)| edits_in_input(kind, name, step.target.as_deref(), &step.text));
        Ok(ExtractedStep { session: SessionId::of_copy(row.try_get("copy")?), edits: edits.unwrap_or_default(), step })
    };
    rows.iter().map(step_in).collect()
}

fn neighbours_in(rows: &[Row]) -> Vec<String> {
    rows.iter().flat_map(|row| ["before", "after"].map(|column| row.try_get(column).ok())).flatten().collect()
}

pub(super) fn time_in(row: &Row, column: &str) -> Result<Option<jiff::Timestamp>> {
    Ok(row.try_get::<_, Option<Time>>(column)?.and_then(|time| time.0))
}

pub(super) fn count_in(row: &Row, column: &str) -> Result<Option<u64>> {
    Ok(row.try_get::<_, Option<i64>>(column)?.and_then(|count| count.try_into().ok()))
}

pub(super) fn name_in<T: DeserializeOwned>(row: &Row, column: &str) -> Result<Option<T>> {
    Ok(row.try_get::<_, Option<&str>>(column)?.and_then(named))
}

fn named<T: DeserializeOwned>(name: &str) -> Option<T> {
    T::deserialize(StrDeserializer::<serde::de::value::Error>::new(name)).ok()
}
