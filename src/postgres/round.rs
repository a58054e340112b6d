//! One transaction in the server: the next stretch of the journal, the next part of the survey of
//! all sessions, and the cursor that says so.

use std::collections::BTreeSet;

use super::copy::{self, Outgoing, Slot};
use super::error::Result;
use super::ledger::{Cursor, Held, Ledger};
use super::{Config, Sent, values};
use crate::model::secrets::Secrets;
use crate::store::{Change, Changes, RowRef, SessionState, Store};

/// What one transaction takes on. It never splits a session that is sent whole.
const JOURNAL_ENTRIES: usize = 10_000;
const SURVEYED_SESSIONS: usize = 1000;
const SURVEYED_ROWS: usize = 10_000;

/// How much is read from the archive, and held in memory, at a time.
const CHUNK_BYTES: usize = 2 << 20;

pub(super) struct Outcome {
    pub sent: Sent,
    pub seq: i64,
    pub is_surveying: bool,
    /// All of this archive's that the server lacks for that reason, not only this round's.
    pub refused_rows: u64,
}

pub(super) struct Round<'a> {
    store: &'a Store,
    config: &'a Config,
    ledger: Ledger<'a>,
    cursor: Cursor,
    sent: Sent,
    refused_any: bool,
}

/// What is to be done with some sessions.
#[derive(Default)]
struct Plan<'s> {
    /// The newest seq before anything was read.
    through: i64,
    removed: Vec<i64>,
    /// With whether the server holds an outdated copy.
    whole: Vec<(&'s str, Vec<RowRef>, bool)>,
    changed: Vec<Slot<'s>>,
}

impl<'a> Round<'a> {
    /// Finds the cursor that this archive's history leads up to, or begins one.
    pub async fn begin(store: &'a Store, config: &'a Config, ledger: Ledger<'a>) -> Result<Self> {
        let cursors = ledger.cursors().await?;
        let mut ours = None;
        for cursor in &cursors {
            if store.journal_extends(&cursor.mark)? {
                ours = Some(cursor);
                break;
            }
        }
        let mut cursor = match ours {
            Some(cursor) if cursor.masked == config.masked => cursor.clone(),
            other => {
                if let Some(otherwise_masked) = other {
                    ledger.remove_cursor(otherwise_masked).await?;
                } else if !cursors.is_empty() {
                    tracing::warn!(
                        "the archive was restored or copied since its last push, so all of it is sent again"
                    );
                }
                ledger.add_cursor(config.masked, &store.mark()?).await?
            }
        };
        // A newer cursor than ours may have overwritten any session.
        let newest = cursors.first().map(|newest| newest.number).max(Some(cursor.number));
        let terms = Some(config.selection.digest().and_number(newest).0.cast_signed());
        if cursor.surveyed_for != terms {
            (cursor.surveyed_for, cursor.survey_after) = (terms, Some(String::new()));
        }
        Ok(Self { store, config, ledger, cursor, sent: Sent::default(), refused_any: false })
    }

    /// `refused_rows` is what the last round on this connection found. Without one, the rows that
    /// were refused are offered again.
    pub async fn run(mut self, refused_rows: Option<u64>) -> Result<Outcome> {
        let mut changes = self.store.changes_after(self.cursor.seq, JOURNAL_ENTRIES)?;
        self.refused_any = refused_rows > Some(0);
        if refused_rows.is_none() {
            for (session, row) in self.ledger.refusals().await? {
                changes.sessions.entry(session).or_default().push(Change { seq: i64::MAX, row });
                self.refused_any = true;
            }
        }
        self.follow(&changes).await?;
        if let Some(after) = self.cursor.survey_after.take() {
            self.cursor.survey_after = self.survey(&after).await?;
        }
        (self.cursor.seq, self.cursor.mark) = (changes.through, self.store.mark()?);
        self.ledger.save_cursor(&self.cursor).await?;

        let refusals = if self.refused_any { self.ledger.refusals().await? } else { Vec::new() };
        Ok(Outcome {
            sent: self.sent,
            seq: self.cursor.seq,
            is_surveying: self.cursor.survey_after.is_some(),
            refused_rows: refusals.len() as u64,
        })
    }

    async fn follow(&mut self, changes: &Changes) -> Result<()> {
        let mut held = self.ledger.held(changes.sessions.keys().chain(&changes.forgotten)).await?;
        let mut plan = Plan { through: self.store.last_seq()?, ..Plan::default() };
        for session in &changes.forgotten {
            plan.removed.extend(held.remove(session.as_str()).map(|held| held.copy));
        }
        for (session, changed) in &changes.sessions {
            self.consider(session, held.get(session.as_str()).copied(), changed, &mut plan)?;
        }
        self.carry_out(plan).await
    }

    /// Returns the last session that it looked at, unless there was none left.
    async fn survey(&mut self, after: &str) -> Result<Option<String>> {
        let sessions = self.store.session_ids_after(after, SURVEYED_SESSIONS)?;
        let held = self.ledger.held(sessions.iter()).await?;
        let mut plan = Plan { through: self.store.last_seq()?, ..Plan::default() };
        let (mut rows, mut reached) = (0, sessions.get(SURVEYED_SESSIONS - 1));
        for session in &sessions {
            rows += self.consider(session, held.get(session.as_str()).copied(), &[], &mut plan)?;
            if rows >= SURVEYED_ROWS {
                reached = Some(session);
                break;
            }
        }
        self.carry_out(plan).await?;
        Ok(reached.cloned())
    }

    /// Plans what makes the server's copy of a session right. Returns how many rows that takes.
    fn consider<'s>(
        &self,
        session: &'s str,
        held: Option<Held>,
        changes: &[Change],
        plan: &mut Plan<'s>,
    ) -> Result<usize> {
        let is_wanted = match self.store.session_state(session)? {
            SessionState::Stored(places) => self.config.selection.admits(&places),
            SessionState::Forgotten => false,
            // Lost with a restored backup, so the server may have the only copy.
            SessionState::Unknown => return Ok(0),
        };
        if !is_wanted {
            plan.removed.extend(held.map(|held| held.copy));
            return Ok(0);
        }
        let Some(Held { copy, sent_through, .. }) = held.filter(|held| held.sent_by == self.cursor.number) else {
            let rows = self.store.rows_of(session)?;
            let count = rows.len();
            plan.whole.push((session, rows, held.is_some()));
            return Ok(count);
        };
        let unsent = changes.iter().filter(|change| change.seq > sent_through);
        let rows: BTreeSet<_> = unsent.map(|change| change.row).collect();
        plan.changed.extend(rows.iter().map(|&row| Slot { session, copy, row, may_be_taken: true }));
        Ok(rows.len())
    }

    async fn carry_out(&mut self, Plan { through, removed, whole, changed }: Plan<'_>) -> Result<()> {
        self.ledger.remove(&removed).await?;
        self.sent.removed_sessions += removed.len() as u64;

        let sessions: Vec<_> = whole.iter().map(|(session, ..)| *session).collect();
        let copies = self.ledger.hold(&sessions, self.cursor.number, through).await?;
        let whole = whole.into_iter().zip(copies).flat_map(|((session, rows, may_be_taken), copy)| {
            rows.into_iter().map(move |row| Slot { session, copy, row, may_be_taken })
        });
        let mut slots = changed.into_iter().chain(whole).peekable();
        while slots.peek().is_some() {
            let chunk = self.read_chunk(&mut slots)?;
            self.refused_any |= copy::write(&self.ledger, &chunk).await? > 0;
        }
        Ok(())
    }

    /// The read transaction ends before anything is sent, so that a slow server never pins the log.
    fn read_chunk<'s>(&mut self, slots: &mut impl Iterator<Item = Slot<'s>>) -> Result<Vec<Outgoing<'s>>> {
        let (store, secrets) = (self.store, Secrets::masked_unless(!self.config.masked));
        store.snapshot(|| {
            let (mut chunk, mut bytes) = (Vec::new(), 0);
            while bytes < CHUNK_BYTES
                && let Some(slot) = slots.next()
            {
                let row = store.copy_row(slot.session, slot.row)?;
                row.iter().for_each(|row| self.sent.count(row));
                let columns = row.map(|row| values::columns(row, secrets));
                let outgoing = Outgoing { slot, columns: columns.unwrap_or_default() };
                bytes += outgoing.size();
                chunk.push(outgoing);
            }
            Ok(chunk)
        })
    }
}
