//! One server transaction. It sends the next journal entries, continues the scan of all sessions for missing or
//! outdated copies, and saves the cursor.

use std::collections::{BTreeMap, HashMap};

use super::error::Result;
use super::remote::{CopyUpdate, Cursor, RemoteCopy, RemoteState};
use super::write::{self, OutgoingRow, RowLocation};
use super::{Config, Sent, columns, costs};
use crate::model::secrets::{RULES_VERSION, Secrets};
use crate::query::usage::{Ledger, PricedResponse};
use crate::store::{Change, Changes, RowKind, RowRef, SessionState, Store};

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

pub(super) struct Round<'a, 'l> {
    store: &'a Store,
    config: &'a Config,
    ledger: &'a mut Ledger<'l>,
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
    sessions: Vec<SessionPlan<'s>>,
}

struct SessionPlan<'s> {
    update: CopyUpdate<'s>,
    /// Whether the server has a copy.
    exists: bool,
    rows: Vec<PlannedRow>,
}

struct PlannedRow {
    row: RowRef,
    reason: Reason,
    /// `None` for other kinds, and for a response that the session no longer counts.
    response: Option<Box<PricedResponse>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Reason {
    Changed,
    Repriced,
    /// The step is sent only if the server's row lacks something, or may show a secret.
    Check,
}

impl<'a, 'l> Round<'a, 'l> {
    /// Finds the newest cursor that matches this archive's journal, or adds one.
    pub async fn begin(
        store: &'a Store,
        config: &'a Config,
        ledger: &'a mut Ledger<'l>,
        remote: RemoteState<'a>,
    ) -> Result<Self> {
        let cursors = remote.cursors().await?;
        let mut ours = None;
        for cursor in &cursors {
            if store.journal_extends(&cursor.mark)? {
                ours = Some(cursor);
                break;
            }
        }
        let mut cursor = match ours {
            Some(cursor) if (cursor.masked, cursor.has_text) == (config.masked, config.has_text) => cursor.clone(),
            other => {
                if let Some(outdated) = other {
                    remote.remove_cursor(outdated).await?;
                } else if !cursors.is_empty() {
                    tracing::warn!(
                        "the archive was restored or copied since its last push, so all of it is sent again"
                    );
                }
                if !config.has_text {
                    remote.remove_steps().await?;
                }
                remote.add_cursor(config.masked, config.has_text, &store.mark()?).await?
            }
        };
        // A newer cursor than ours may have overwritten any session.
        let newest = cursors.first().map(|newest| newest.number).max(Some(cursor.number));
        let settings = config.selection.digest().and_digest(ledger.version()).and_number(i64::from(RULES_VERSION));
        let scan_hash = Some(settings.and_number(newest).0.cast_signed());
        if cursor.scan_hash != scan_hash {
            (cursor.scan_hash, cursor.scan_after) = (scan_hash, Some(String::new()));
        }
        Ok(Self { store, config, ledger, remote, cursor, sent: Sent::default(), refused_any: false })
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
            self.plan_session(session, existing.get(session.as_str()), changed, &mut plan)?;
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
            rows += self.plan_session(session, existing.get(session.as_str()), &[], &mut plan)?;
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
        &mut self,
        session: &'s str,
        existing: Option<&RemoteCopy>,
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
        let Some((id, agent)) = self.store.row_and_agent(session)? else { return Ok(0) };
        let responses = self.ledger.responses(id, &agent)?;
        let current = existing.filter(|existing| existing.sent_by == self.cursor.number);
        let rows = match current {
            Some(current) => self.outdated_rows(session, current, changes, &responses)?,
            None => self.rows_of(session)?.into_iter().map(|row| (row, Reason::Changed)).collect(),
        };
        let count = rows.len();
        if count > 0 {
            let sent_through = current.map_or(plan.through, |current| current.sent_through);
            let update = CopyUpdate { session, sent_through, costs: costs::hashes(&responses) };
            let mut responses: HashMap<_, _> = responses.into_iter().map(|priced| (row_of(&priced), priced)).collect();
            let planned = |(row, reason)| PlannedRow { row, reason, response: responses.remove(&row).map(Box::new) };
            let rows = rows.into_iter().map(planned).collect();
            plan.sessions.push(SessionPlan { update, exists: existing.is_some(), rows });
        }
        Ok(count)
    }

    fn rows_of(&self, session: &str) -> Result<Vec<RowRef>> {
        let mut rows = self.store.rows_of(session)?;
        rows.retain(|row| self.config.has_text || row.kind != RowKind::Step);
        Ok(rows)
    }

    fn outdated_rows(
        &self,
        session: &str,
        copy: &RemoteCopy,
        changes: &[Change],
        responses: &[PricedResponse],
    ) -> Result<Vec<(RowRef, Reason)>> {
        let mut rows = BTreeMap::new();
        if copy.needs_check {
            let steps = self.rows_of(session)?.into_iter().filter(|row| row.kind == RowKind::Step);
            rows.extend(steps.map(|row| (row, Reason::Check)).chain([(RowRef::SESSION, Reason::Changed)]));
        }
        let repriced = costs::outdated(responses, copy.costs.as_deref());
        rows.extend(repriced.into_iter().map(|priced| (row_of(priced), Reason::Repriced)));
        let unsent = changes.iter().filter(|change| change.seq > copy.sent_through);
        rows.extend(unsent.map(|change| (change.row, Reason::Changed)));
        Ok(rows.into_iter().collect())
    }

    async fn apply(&mut self, Plan { removed, sessions, .. }: Plan<'_>) -> Result<()> {
        self.remote.remove(&removed).await?;
        self.sent.removed_sessions += removed.len() as u64;

        let updates = Vec::from_iter(sessions.iter().map(|session| &session.update));
        let copies = self.remote.upsert_copies(&updates, self.cursor.number).await?;
        let rows = sessions.into_iter().zip(copies).flat_map(|(SessionPlan { update, exists, rows }, copy)| {
            let session = update.session;
            rows.into_iter().map(move |it| (RowLocation { session, copy, row: it.row, may_exist: exists }, it))
        });
        let mut rows = rows.peekable();
        while rows.peek().is_some() {
            let chunk = self.read_chunk(&mut rows)?;
            self.refused_any |= write::write(&self.remote, &chunk).await? > 0;
        }
        Ok(())
    }

    /// The read transaction ends before anything is sent, so that a slow server never blocks a WAL checkpoint.
    fn read_chunk<'s>(
        &mut self,
        rows: &mut impl Iterator<Item = (RowLocation<'s>, PlannedRow)>,
    ) -> Result<Vec<OutgoingRow<'s>>> {
        self.store.snapshot(|| {
            let (mut chunk, mut bytes) = (Vec::new(), 0);
            while bytes < CHUNK_BYTES
                && let Some((location, planned)) = rows.next()
            {
                let columns = self.read_row(location.session, &planned)?;
                if columns.is_some() || planned.reason != Reason::Check {
                    let outgoing = OutgoingRow { location, columns: columns.unwrap_or_default() };
                    bytes += outgoing.size();
                    chunk.push(outgoing);
                }
            }
            Ok(chunk)
        })
    }

    /// `None` for a row that is gone, or need not be sent.
    fn read_row(&mut self, session: &str, planned: &PlannedRow) -> Result<Option<Vec<columns::Column>>> {
        let (secrets, has_text) = (Secrets::masked_unless(!self.config.masked), self.config.has_text);
        let (sent, reason) = (&mut self.sent, planned.reason);
        Ok(match planned.row.kind {
            RowKind::Session => self.store.copy_session(session)?.map(|session| {
                sent.sessions += 1;
                columns::of_session(session, secrets, has_text)
            }),
            RowKind::Step if !has_text => None,
            RowKind::Step => (self.store.copy_step(session, planned.row.key)?)
                .filter(|it| {
                    reason != Reason::Check || it.inherited || it.is_compaction || columns::has_secret(it, secrets)
                })
                .map(|step| {
                    *if step.role.is_some() { &mut sent.messages } else { &mut sent.tool_calls } += 1;
                    columns::of_step(step, secrets)
                }),
            RowKind::Response => planned.response.as_deref().map(|response| {
                *if reason == Reason::Repriced { &mut sent.repriced_responses } else { &mut sent.responses } += 1;
                columns::of_response(response)
            }),
        })
    }
}

fn row_of(priced: &PricedResponse) -> RowRef {
    RowRef { kind: RowKind::Response, key: priced.response.key.0.cast_signed() }
}
