//! Gives each record that a family shares one owner and one feed event.
//!
//! The result depends on the family's records, never on the order in which they were stored.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use rusqlite::{Row, params};

use super::{EventRef, Writer};
use crate::model::{Digest, StoredKey};
use crate::store::columns::{EventKind, StepId};
use crate::store::{Cached, SessionId};

/// One session's copy of a record.
struct RecordCopy {
    id: i64,
    session: SessionId,
    kind: EventKind,
    key: StoredKey,
    /// A hash that matches copies of a message that were given new ids.
    content_hash: Option<Digest>,
    is_model_output: bool,
    at: Option<i64>,
    /// A response's output tokens, or 1 if a call has its result. The most complete copy becomes the owner.
    completeness: i64,
    inherited: bool,
    event_ref: EventRef,
}

impl RecordCopy {
    const STEPS: &str = "SELECT m.id, m.session, iif(m.role IS NULL, 'tool_call', 'message'), m.key,
        iif(m.role IS NULL OR m.at IS NULL, NULL, m.digest), m.at, m.status IS NOT NULL, m.inherited, m.event, m.revision,
        coalesce(m.role, '') IN ('assistant', 'thinking')
        FROM session_rows s JOIN steps m ON m.session = s.id WHERE s.family = ? AND m.position > 0 AND NOT m.declared_copy AND m.withdrawn < 2 ORDER BY s.public_id, m.position";
    const RESPONSES: &str = "SELECT r.id, r.session, 'usage', r.key, NULL, r.at, coalesce(r.output, -1), r.inherited, r.event, r.revision, 1
        FROM session_rows s JOIN responses r ON r.session = s.id WHERE s.family = ? AND NOT r.withdrawn ORDER BY s.public_id, r.id";

    fn from_row(row: &Row) -> rusqlite::Result<Self> {
        let (id, session, kind, key, content_hash, at, completeness, inherited, event, revision, is_model_output) =
            row.try_into()?;
        Ok(Self {
            id,
            session,
            kind,
            key,
            content_hash,
            is_model_output,
            at,
            completeness,
            inherited,
            event_ref: EventRef { event, revision },
        })
    }
}

/// Orders a family's members. Among equally complete copies, the member that sorts first is the owner.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct OwnerPriority {
    forgetting: bool,
    is_subagent: bool,
    is_fork: bool,
    forked_at: Option<i64>,
    started_at: Option<i64>,
    /// The time of the session's first unshared step. Most forks do not name their source, so the source is
    /// assumed to be a session that has no such step, or else the one that diverged first.
    diverged_at: Option<i64>,
    shared_steps: usize,
    public_id: String,
}

impl Writer<'_> {
    /// `forgetting` lists the members that are about to be forgotten. Other members take over their records.
    pub(in crate::store) fn resolve_ownership(
        &mut self,
        family: SessionId,
        forgetting: &BTreeSet<SessionId>,
    ) -> rusqlite::Result<()> {
        let sql = "SELECT id, parent IS NOT NULL, coalesce(forked_from, forked_at) IS NOT NULL, forked_at, started_at, public_id FROM session_rows WHERE family = ?";
        let members = self.db.all(sql, [family], |row| {
            let (id, is_subagent, is_fork, forked_at, started_at, public_id) = row.try_into()?;
            let forgetting = forgetting.contains(&id);
            Ok((
                id,
                OwnerPriority {
                    forgetting,
                    is_subagent,
                    is_fork,
                    forked_at,
                    started_at,
                    diverged_at: None,
                    shared_steps: 0,
                    public_id,
                },
            ))
        })?;
        let mut members: HashMap<SessionId, OwnerPriority> = members.into_iter().collect();

        let responses = self.db.all(RecordCopy::RESPONSES, [family], RecordCopy::from_row)?;
        let steps =
            group(link_to_responses(&responses, self.db.all(RecordCopy::STEPS, [family], RecordCopy::from_row)?));
        for copies in &steps {
            for copy in copies {
                let Some(member) = members.get_mut(&copy.session) else { continue };
                match copies.len() {
                    1 => member.diverged_at = member.diverged_at.into_iter().chain(copy.at).min(),
                    _ => member.shared_steps += 1,
                }
            }
        }
        for mut copies in steps.into_iter().chain(group(responses)) {
            copies.sort_by_key(|copy| {
                let member = members.get(&copy.session);
                (member.is_some_and(|member| member.forgetting), Reverse(copy.completeness), member)
            });
            self.make_first_the_owner(&copies)?;
        }
        if forgetting.is_empty() {
            return Ok(());
        }
        // A turn can own all its steps while a longer copy has its event. If that copy is forgotten, the turn
        // needs one.
        let sql =
            "SELECT t.id FROM session_rows s JOIN turns t ON t.session = s.id WHERE s.family = ? AND t.event IS NULL";
        self.ended_turns.extend(self.db.all(sql, [family], |row| row.get::<_, StepId>(0))?);
        self.emit_ended_turns_except(forgetting)
    }

    /// Makes the first copy the owner. The record keeps one event, which points at the owner's copy.
    fn make_first_the_owner(&mut self, copies: &[RecordCopy]) -> rusqlite::Result<()> {
        let Some((owner, others)) = copies.split_first() else { return Ok(()) };
        let with_event = || copies.iter().filter(|copy| copy.event_ref.event.is_some());
        let mut event_ref = owner.event_ref;
        if let Some(first) =
            with_event().filter(|copy| copy.completeness >= owner.completeness).min_by_key(|copy| copy.event_ref.event)
        {
            let less_complete = with_event()
                .filter(|copy| copy.completeness < owner.completeness && copy.event_ref.event < first.event_ref.event);
            let revision =
                less_complete.map(|copy| copy.event_ref.revision + 1).fold(first.event_ref.revision, i64::max);
            event_ref = EventRef { event: first.event_ref.event, revision };
        }
        if let Some(event) = event_ref.event.filter(|_| event_ref.event != owner.event_ref.event) {
            self.move_event(event, owner.session, owner.id)?;
        }
        self.set_ownership(owner, false, event_ref)?;
        others.iter().try_for_each(|copy| self.set_ownership(copy, true, EventRef { event: None, ..copy.event_ref }))
    }

    fn set_ownership(&mut self, copy: &RecordCopy, inherited: bool, event_ref: EventRef) -> rusqlite::Result<()> {
        if (inherited, event_ref) == (copy.inherited, copy.event_ref) {
            return Ok(());
        }
        let sql = match copy.kind {
            EventKind::Usage => "UPDATE responses SET inherited = ?, event = ?, revision = ? WHERE id = ?",
            _ => "UPDATE steps SET inherited = ?, event = ?, revision = ? WHERE id = ?",
        };
        self.db.change(sql, params![inherited, event_ref.event, event_ref.revision, copy.id])?;
        if copy.kind != EventKind::Usage && copy.inherited && !inherited {
            let sql =
                "SELECT t.id FROM steps m JOIN turns t ON t.session = m.session AND t.number = m.turn WHERE m.id = ?";
            self.ended_turns.extend(self.db.first(sql, [copy.id], |row| row.get::<_, StepId>(0))?);
        }
        self.journal(copy.kind, copy.session, copy.id).map(drop)
    }

    /// Points an existing event at another copy of its record.
    pub(super) fn move_event(&self, event: i64, session: SessionId, subject: i64) -> rusqlite::Result<()> {
        self.db
            .change("UPDATE journal SET session = ?, subject = ? WHERE seq = ?", params![session, subject, event])
            .map(drop)
    }
}

/// Mixes the key of the related response into each message's `content_hash`. Parallel forks can produce the
/// same text at the same time, so two messages match only if they belong to, or are answered by, the same
/// response.
fn link_to_responses(responses: &[RecordCopy], mut steps: Vec<RecordCopy>) -> Vec<RecordCopy> {
    let by_time: BTreeMap<_, _> =
        responses.iter().map(|response| ((response.session, response.at), response.key)).collect();
    for step in &mut steps {
        let (session, at) = (step.session, step.at);
        let response = match step.is_model_output {
            true => by_time.range((session, None)..=(session, at)).next_back(),
            false => by_time.range((session, at)..=(session, Some(i64::MAX))).next(),
        };
        step.content_hash =
            step.content_hash.zip(response).map(|(content_hash, (_, key))| content_hash.and_digest(key.0));
    }
    steps
}

/// Groups the copies of each record, with at most one per session. `copies` must be ordered by session.
fn group(copies: Vec<RecordCopy>) -> Vec<Vec<RecordCopy>> {
    let mut groups: Vec<Vec<RecordCopy>> = Vec::new();
    let (mut by_key, mut by_content) = (HashMap::new(), HashMap::new());
    for copy in copies {
        let has_room = |&&index: &&usize| groups[index].last().is_none_or(|last| last.session != copy.session);
        let same_content = || by_content.get(&copy.content_hash?).filter(has_room);
        let index = by_key.get(&copy.key).filter(has_room).or_else(same_content).copied().unwrap_or(groups.len());
        by_key.entry(copy.key).or_insert(index);
        if let Some(content_hash) = copy.content_hash {
            by_content.entry(content_hash).or_insert(index);
        }
        match groups.get_mut(index) {
            Some(group) => {
                // This avoids `Vec`'s default growth. Most records have at most two copies, and a family can
                // have very many records.
                group.reserve_exact(usize::from(group.len() == 1));
                group.push(copy);
            }
            None => groups.push(vec![copy]),
        }
    }
    groups
}
