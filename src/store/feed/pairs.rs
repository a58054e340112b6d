//! Reads the turns that training pairs are made from, and records which were written to each file.

use rusqlite::params;

use super::EventId;
use crate::model::{Digest, Ending};
use crate::store::{Cached, Result, SessionId, Step, Store, Writer};

pub(crate) struct FinishedTurn {
    pub session: SessionId,
    pub ending: Ending,
    /// The turn's steps, starting with the prompt. A tool call comes with the key of the response that made it.
    pub steps: Vec<(Step, Option<Digest>)>,
    /// The start of what the person typed next.
    pub next_prompt: Option<String>,
}

impl Store {
    /// The turn of the event with this seq, or `None` if that event is outdated. Must be called in a snapshot.
    pub fn finished_turn(&self, seq: i64) -> Result<Option<FinishedTurn>> {
        let sql = "SELECT t.session, t.number, t.ending, m.position, (
                       SELECT substr(p.text, 1, 1000) FROM turns n JOIN steps p ON p.id = n.id
                       WHERE n.session = t.session AND n.number > t.number AND p.role = 'user' ORDER BY n.number LIMIT 1)
                   FROM journal j JOIN turns t ON t.id = j.subject AND t.event = j.seq JOIN steps m ON m.id = t.id
                   WHERE j.seq = ? AND t.ending IS NOT NULL";
        let steps = format!(
            "SELECT {}, m.response FROM steps m WHERE m.session = ? AND m.position >= ? ORDER BY m.position",
            Step::COLUMNS
        );
        self.run(|db| {
            let found: Option<(SessionId, u64, Ending, u64, Option<String>)> =
                db.first(sql, [seq], |row| row.try_into())?;
            let Some((session, number, ending, from, next_prompt)) = found else { return Ok(None) };
            let steps = db
                .prepare_cached(&steps)?
                .query_map(params![session, from], |row| Ok((Step::from_row(row)?, row.get("response")?)))?
                .take_while(|read| !matches!(read, Ok((step, _)) if step.turn != Some(number)))
                .collect::<rusqlite::Result<_>>()?;
            Ok(Some(FinishedTurn { session, ending, steps, next_prompt }))
        })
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
