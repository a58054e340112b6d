//! One server transaction. It sends the next journal entries, continues the scan of all sessions for missing or
//! outdated copies, and saves the cursor.

use std::collections::BTreeSet;

use super::copy::{self, OutgoingRow, RowLocation};
use super::error::Result;
use super::remote::{Cursor, RemoteState, SessionCopy};
use super::{Config, Sent, values};
use crate::model::secrets::{RULES_VERSION, Secrets};
use crate::store::{Change, Changes, RowRef, SessionState, Store};

/// Limits for one transaction. A session that is sent whole is never split, even if it exceeds them.
const MAX_JOURNAL_ENTRIES: usize = 10_000;
const MAX_SCANNED_SESSIONS: usize = 1000;
const MAX_SCANNED_ROWS: usize = 10_000;

/// How much is read from the archive, and held in memory, at a time.
const CHUNK_BYTES: usize = 2 << 20;

pub(super) struct Outcome {
    pub sent: Sent,
    pub seq: i64,
    pub is_surveying: bool,
    /// The archive's total of refused rows, including those of earlier rounds.
    pub refused_rows: u64,
}

pub(super) struct Round<'a> {
    store: &'a Store,
    config: &'a Config,
    remote: RemoteState<'a>,
    cursor: Cursor,
    sent: Sent,
    refused_any: bool,
}

/// The deletions and writes for a batch of sessions.
#[derive(Default)]
struct Plan<'s> {
    /// The newest seq before anything was read.
    through: i64,
    removed: Vec<i64>,
    /// Sessions to send whole: the id, the rows, and whether the server holds an outdated copy.
    whole: Vec<(&'s str, Vec<RowRef>, bool)>,
    changed: Vec<RowLocation<'s>>,
}

impl<'a> Round<'a> {
    /// Finds the newest cursor that matches this archive's journal, or adds one.
    pub async fn begin(store: &'a Store, config: &'a Config, remote: RemoteState<'a>) -> Result<Self> {
        let cursors = remote.cursors().await?;
        let mut ours = None;
        for cursor in &cursors {
            if store.journal_extends(&cursor.mark)? {
                ours = Some(cursor);
                break;
            }
        }
        let mut cursor = match ours {
            Some(cursor) if is_masked_as_configured(cursor, config) => cursor.clone(),
            other => {
                if let Some(outdated) = other {
                    remote.remove_cursor(outdated).await?;
                } else if !cursors.is_empty() {
                    tracing::warn!(
                        "the archive was restored or copied since its last push, so all of it is sent again"
                    );
                }
                remote.add_cursor(config.masked, &store.mark()?).await?
            }
        };
        // A newer cursor than ours may have overwritten any session.
        let newest = cursors.first().map(|newest| newest.number).max(Some(cursor.number));
        let scan_hash = Some(with_rules_version(config.selection.digest().and_number(newest).0.cast_signed()));
        if cursor.scan_hash != scan_hash {
            (cursor.scan_hash, cursor.scan_after) = (scan_hash, Some(String::new()));
        }
        Ok(Self { store, config, remote, cursor, sent: Sent::default(), refused_any: false })
    }

    /// `refused_rows` is the previous round's count. It is `None` on a new connection, and the refused rows are
    /// then retried.
    pub async fn run(mut self, refused_rows: Option<u64>) -> Result<Outcome> {
        let mut changes = self.store.changes_after(self.cursor.seq, MAX_JOURNAL_ENTRIES)?;
        self.refused_any = refused_rows > Some(0);
        if refused_rows.is_none() {
            for (session, row) in self.remote.refusals().await? {
                changes.sessions.entry(session).or_default().push(Change { seq: i64::MAX, row });
                self.refused_any = true;
            }
        }
        self.send_changes(&changes).await?;
        if let Some(after) = self.cursor.scan_after.take() {
            self.cursor.scan_after = self.scan(&after).await?;
        }
        (self.cursor.seq, self.cursor.mark) = (changes.through, self.store.mark()?);
        self.remote.save_cursor(&self.cursor).await?;

        let refusals = if self.refused_any { self.remote.refusals().await? } else { Vec::new() };
        Ok(Outcome {
            sent: self.sent,
            seq: self.cursor.seq,
            is_surveying: self.cursor.scan_after.is_some(),
            refused_rows: refusals.len() as u64,
        })
    }

    async fn send_changes(&mut self, changes: &Changes) -> Result<()> {
        let mut existing = self.remote.copies(changes.sessions.keys().chain(&changes.forgotten)).await?;
        let mut plan = Plan { through: self.store.last_seq()?, ..Plan::default() };
        for session in &changes.forgotten {
            plan.removed.extend(existing.remove(session.as_str()).map(|existing| existing.copy));
        }
        for (session, changed) in &changes.sessions {
            self.plan_session(session, existing.get(session.as_str()).copied(), changed, &mut plan)?;
        }
        self.apply(plan).await
    }

    /// Scans the next sessions. Returns the last id that it checked, or `None` if the scan is complete.
    async fn scan(&mut self, after: &str) -> Result<Option<String>> {
        let sessions = self.store.session_ids_after(after, MAX_SCANNED_SESSIONS)?;
        let existing = self.remote.copies(sessions.iter()).await?;
        let mut plan = Plan { through: self.store.last_seq()?, ..Plan::default() };
        let (mut rows, mut reached) = (0, sessions.get(MAX_SCANNED_SESSIONS - 1));
        for session in &sessions {
            rows += self.plan_session(session, existing.get(session.as_str()).copied(), &[], &mut plan)?;
            if rows >= MAX_SCANNED_ROWS {
                reached = Some(session);
                break;
            }
        }
        self.apply(plan).await?;
        Ok(reached.cloned())
    }

    /// Adds to `plan` the work that updates the server's copy of a session. Returns the number of rows to send.
    fn plan_session<'s>(
        &self,
        session: &'s str,
        existing: Option<SessionCopy>,
        changes: &[Change],
        plan: &mut Plan<'s>,
    ) -> Result<usize> {
        let is_wanted = match self.store.session_state(session)? {
            SessionState::Stored(places) => self.config.selection.includes(&places),
            SessionState::Forgotten => false,
            // The archive was restored from a backup that lacks the session. The server may have the only copy.
            SessionState::Unknown => return Ok(0),
        };
        if !is_wanted {
            plan.removed.extend(existing.map(|existing| existing.copy));
            return Ok(0);
        }
        let Some(SessionCopy { copy, sent_through, .. }) =
            existing.filter(|existing| existing.sent_by == self.cursor.number)
        else {
            let rows = self.store.rows_of(session)?;
            let count = rows.len();
            plan.whole.push((session, rows, existing.is_some()));
            return Ok(count);
        };
        let unsent = changes.iter().filter(|change| change.seq > sent_through);
        let rows: BTreeSet<_> = unsent.map(|change| change.row).collect();
        plan.changed.extend(rows.iter().map(|&row| RowLocation { session, copy, row, may_exist: true }));
        Ok(rows.len())
    }

    async fn apply(&mut self, Plan { through, removed, whole, changed }: Plan<'_>) -> Result<()> {
        self.remote.remove(&removed).await?;
        self.sent.removed_sessions += removed.len() as u64;

        let sessions: Vec<_> = whole.iter().map(|(session, ..)| *session).collect();
        let copies = self.remote.upsert_copies(&sessions, self.cursor.number, through).await?;
        let whole = whole.into_iter().zip(copies).flat_map(|((session, rows, may_exist), copy)| {
            rows.into_iter().map(move |row| RowLocation { session, copy, row, may_exist })
        });
        let mut locations = changed.into_iter().chain(whole).peekable();
        while locations.peek().is_some() {
            let chunk = self.read_chunk(&mut locations)?;
            self.refused_any |= copy::write(&self.remote, &chunk).await? > 0;
        }
        Ok(())
    }

    /// The read transaction ends before anything is sent, so that a slow server never blocks a WAL checkpoint.
    fn read_chunk<'s>(
        &mut self,
        locations: &mut impl Iterator<Item = RowLocation<'s>>,
    ) -> Result<Vec<OutgoingRow<'s>>> {
        let (store, secrets) = (self.store, Secrets::masked_unless(!self.config.masked));
        store.snapshot(|| {
            let (mut chunk, mut bytes) = (Vec::new(), 0);
            while bytes < CHUNK_BYTES
                && let Some(location) = locations.next()
            {
                let row = store.copy_row(location.session, location.row)?;
                row.iter().for_each(|row| self.sent.count(row));
                let columns = row.map(|row| values::columns(row, secrets));
                let outgoing = OutgoingRow { location, columns: columns.unwrap_or_default() };
                bytes += outgoing.size();
                chunk.push(outgoing);
            }
            Ok(chunk)
        })
    }
}

/// Whether the rows sent under a cursor can stay. Older rules may have let secrets through.
fn is_masked_as_configured(cursor: &Cursor, config: &Config) -> bool {
    let has_current_rules = cursor.scan_hash.is_some_and(|hash| hash == with_rules_version(hash));
    cursor.masked == config.masked && (has_current_rules || !config.masked)
}

/// Puts the version of the masking rules in a hash's low 16 bits. A column of its own would need a migration,
/// which locks every older wakelog out of a shared server.
fn with_rules_version(hash: i64) -> i64 {
    hash & !i64::from(u16::MAX) | i64::from(RULES_VERSION)
}
