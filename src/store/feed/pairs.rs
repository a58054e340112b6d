//! Reads the turns that training pairs are made from, and records which were written to each file.

use rusqlite::params;

use super::EventId;
use crate::model::{Digest, Ending, Role};
use crate::store::{Cached, Result, SessionId, Step, Store, Writer};

pub(crate) struct FinishedTurn {
    pub session: SessionId,
    pub ending: Ending,
    /// The turn's steps, starting with the prompt. A tool call comes with the key of the response that made it.
    pub steps: Vec<(Step, Option<Digest>)>,
    /// The start of what the person typed next.
    pub next_prompt: Option<String>,
    /// The start of the agent's first message after that.
    pub next_reply: Option<String>,
    /// The agent had not answered the turn before when this one began.
    pub follows_unfinished_work: bool,
}

impl Store {
    /// The turn of the event with this seq, or `None` if that event is outdated. Must be called in a snapshot.
    pub fn finished_turn(&self, seq: i64) -> Result<Option<FinishedTurn>> {
        let sql = "SELECT t.session, t.number, t.ending, m.position, (
                       SELECT p.position FROM turns n JOIN steps p ON p.id = n.id
                       WHERE n.session = t.session AND n.number > t.number AND p.role = 'user' ORDER BY n.number LIMIT 1)
                   FROM journal j JOIN turns t ON t.id = j.subject AND t.event = j.seq JOIN steps m ON m.id = t.id
                   WHERE j.seq = ? AND t.ending IS NOT NULL";
        let steps = format!(
            "SELECT {}, m.response FROM steps m WHERE m.session = ? AND m.position >= ? ORDER BY m.position",
            Step::COLUMNS
        );
        let text_from = "SELECT substr(text, 1, 1000) FROM steps WHERE session = ?1 AND position BETWEEN ?2 AND ?2 + 3
                         AND role = ?3 ORDER BY position LIMIT 1";
        let follows_call = "SELECT kind IS NOT NULL FROM steps WHERE session = ? AND position < ? AND NOT withdrawn
                            AND (kind IS NOT NULL OR role = 'assistant') ORDER BY position DESC LIMIT 1";
        self.run(|db| {
            let found: Option<(SessionId, u64, Ending, u64, Option<u64>)> =
                db.first(sql, [seq], |row| row.try_into())?;
            let Some((session, number, ending, from, next)) = found else { return Ok(None) };
            let steps = db
                .prepare_cached(&steps)?
                .query_map(params![session, from], |row| Ok((Step::from_row(row)?, row.get("response")?)))?
                .take_while(|read| !matches!(read, Ok((step, _)) if step.turn != Some(number)))
                .collect::<rusqlite::Result<_>>()?;
            let next_text = |role: Role| db.first(text_from, params![session, next, role], |row| row.get(0));
            Ok(Some(FinishedTurn {
                session,
                ending,
                steps,
                next_prompt: next_text(Role::User)?,
                next_reply: next_text(Role::Assistant)?,
                follows_unfinished_work: db.first(follows_call, params![session, from], |row| row.get(0))?
                    == Some(true),
            }))
        })
    }

    /// The prompts and last replies of up to `limit` turns before turn `number`, the latest first.
    pub fn earlier_turns(&self, session: SessionId, number: u64, limit: usize) -> Result<Vec<(String, String)>> {
        let sql = "SELECT p.text, r.text FROM turns t JOIN steps p ON p.id = t.id JOIN steps r ON r.id = t.reply
                   WHERE t.session = ? AND t.number < ? AND NOT p.withdrawn AND NOT r.withdrawn
                   ORDER BY t.number DESC LIMIT ?";
        self.run(|db| db.all(sql, params![session, number, limit], |row| row.try_into()))
    }

    /// The turns recorded for a file. A turn has its pair's hash while the write is unconfirmed.
    pub fn written_pairs(&self, file: Digest) -> Result<Vec<(EventId, Option<Digest>)>> {
        let sql = "SELECT turn, unconfirmed FROM written_pairs WHERE file = ?";
        self.run(|db| db.all(sql, [file], |row| Ok((EventId(row.get(0)?), row.get(1)?))))
    }
}

impl Writer<'_> {
    pub fn record_pair(&self, file: Digest, turn: EventId, unconfirmed: Option<Digest>) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO written_pairs (file, turn, unconfirmed) VALUES (?, ?, ?)";
        self.change(sql, params![file, turn.0, unconfirmed])
    }

    pub fn remove_pair(&self, file: Digest, turn: EventId) -> Result<()> {
        self.change("DELETE FROM written_pairs WHERE file = ? AND turn = ?", [file, turn.0])
    }
}
