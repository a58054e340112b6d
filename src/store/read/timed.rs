//! Reads steps with their timing, for scoring a session and following its changes.

use std::ops::RangeInclusive;

use jiff::Timestamp;
use rusqlite::params;

use super::Step;
use crate::model::{Digest, Ending, StoredKey};
use crate::store::columns::time_in;
use crate::store::{Cached, Result, SessionId, Store};

const PAGE: u32 = 64;

pub(crate) struct TimedStep {
    pub step: Step,
    pub key: StoredKey,
    pub timing: CallTiming,
}

#[derive(Clone, Copy)]
pub(crate) struct CallTiming {
    pub at: Option<Timestamp>,
    pub answered_at: Option<Timestamp>,
    /// The model response that made the call, where the agent records that.
    pub response: Option<Digest>,
}

/// When a step began and ended.
pub(crate) struct StepTimes {
    pub position: u64,
    pub is_call: bool,
    pub at: Option<Timestamp>,
    pub answered_at: Option<Timestamp>,
}

impl Store {
    /// The times of a session's own steps, in order.
    pub fn own_step_times(&self, session: SessionId) -> Result<Vec<StepTimes>> {
        let sql = "SELECT position, kind IS NOT NULL, at, result_at FROM steps
                   WHERE session = ? AND position > 0 AND NOT inherited ORDER BY position";
        self.run(|db| {
            db.all(sql, [session], |row| {
                let (at, answered_at) = (time_in(row, 2)?, time_in(row, 3)?);
                Ok(StepTimes { position: row.get(0)?, is_call: row.get(1)?, at, answered_at })
            })
        })
    }

    /// The first page of the steps at these positions.
    pub fn timed_steps(&self, session: SessionId, positions: RangeInclusive<u64>) -> Result<Vec<TimedStep>> {
        let sql = format!(
            "SELECT {}, m.result_at, m.response, m.key FROM steps m
             WHERE m.session = ? AND m.position BETWEEN ? AND ? ORDER BY m.position LIMIT {PAGE}",
            Step::COLUMNS
        );
        self.run(|db| {
            db.all(&sql, params![session, positions.start(), positions.end()], |row| {
                let (step, end) = (Step::from_row(row)?, row.as_ref().column_count());
                let timing =
                    CallTiming { at: step.at, answered_at: time_in(row, end - 3)?, response: row.get(end - 2)? };
                Ok(TimedStep { step, timing, key: row.get(end - 1)? })
            })
        })
    }

    pub fn key_at(&self, session: SessionId, position: u64) -> Result<Option<StoredKey>> {
        let sql = "SELECT key FROM steps WHERE session = ? AND position = ?";
        self.run(|db| db.first(sql, params![session, position], |row| row.get(0)))
    }

    /// When the step at a position finished, if its agent records times.
    pub fn time_at(&self, session: SessionId, position: u64) -> Result<Option<Timestamp>> {
        let sql = "SELECT coalesce(result_at, at) FROM steps WHERE session = ? AND position = ?";
        Ok(self.run(|db| db.first(sql, params![session, position], |row| time_in(row, 0)))?.flatten())
    }

    /// Whether a call at one of these positions changed after the seq `after`.
    pub fn call_changed(&self, session: SessionId, after: i64, positions: RangeInclusive<u64>) -> Result<bool> {
        let sql = "SELECT 1 FROM journal j CROSS JOIN steps m ON m.id = j.subject
                   WHERE j.seq > ? AND j.session = ? AND j.kind = 'tool_call' AND m.position BETWEEN ? AND ?";
        self.run(|db| db.any(sql, params![after, session, positions.start(), positions.end()]))
    }

    /// How a turn ended, or `None` while it is open.
    pub fn turn_ending(&self, session: SessionId, turn: Option<u64>) -> Result<Option<Ending>> {
        let sql = "SELECT ending FROM turns WHERE session = ? AND number = ?";
        Ok(self.run(|db| db.first(sql, params![session, turn], |row| row.get(0)))?.flatten())
    }
}
