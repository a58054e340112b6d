//! Gives each record that a family shares one owner, and one feed event.
//!
//! The outcome depends on what the family holds, never on the order in which it arrived.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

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
    /// What a message is known by when its copies were given new ids.
    comparison: Option<Digest>,
    is_the_models: bool,
    at: Option<i64>,
    /// How complete it is: a response's output, or whether a call has its result.
    weight: i64,
    inherited: bool,
    announced: EventRef,
}

impl RecordCopy {
    const STEPS: &str = "SELECT m.id, m.session, iif(m.role IS NULL, 'tool_call', 'message'), m.key,
        iif(m.role IS NULL OR m.at IS NULL, NULL, m.digest), m.at, m.status IS NOT NULL, m.inherited, m.event, m.revision,
        coalesce(m.role, '') IN ('assistant', 'thinking')
        FROM threads s JOIN steps m ON m.session = s.id WHERE s.family = ? AND m.position > 0 AND NOT m.declared_copy ORDER BY s.public_id, m.position";
    const RESPONSES: &str = "SELECT r.id, r.session, 'usage', r.key, NULL, r.at, coalesce(r.output, -1), r.inherited, r.event, r.revision, 1
        FROM threads s JOIN responses r ON r.session = s.id WHERE s.family = ? ORDER BY s.public_id, r.id";

    fn from_row(row: &Row) -> rusqlite::Result<Self> {
        let (id, session, kind, key, comparison, at, weight, inherited, event, revision, is_the_models) =
            row.try_into()?;
        Ok(Self {
            id,
            session,
            kind,
            key,
            comparison,
            is_the_models,
            at,
            weight,
            inherited,
            announced: EventRef { event, revision },
        })
    }
}

/// The least of these owns what its members share.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Seniority {
    leaving: bool,
    is_subagent: bool,
    is_fork: bool,
    forked_at: Option<i64>,
    started_at: Option<i64>,
    /// Most forks do not say what they came from. A session that the others merely continue, or
    /// that went its own way first, is taken for the source.
    went_own_way_at: Option<i64>,
    shared_steps: usize,
    public_id: String,
}

impl Writer<'_> {
    /// `leaving` names members that are about to be forgotten, which pass on what they own.
    pub(in crate::store) fn settle_ownership(
        &mut self,
        family: SessionId,
        leaving: &[SessionId],
    ) -> rusqlite::Result<()> {
        let sql = "SELECT id, parent IS NOT NULL, coalesce(forked_from, forked_at) IS NOT NULL, forked_at, started_at, public_id FROM threads WHERE family = ?";
        let members = self.db.all(sql, [family], |row| {
            let (id, is_subagent, is_fork, forked_at, started_at, public_id) = row.try_into()?;
            let leaving = leaving.contains(&id);
            Ok((
                id,
                Seniority {
                    leaving,
                    is_subagent,
                    is_fork,
                    forked_at,
                    started_at,
                    went_own_way_at: None,
                    shared_steps: 0,
                    public_id,
                },
            ))
        })?;
        let mut members: HashMap<SessionId, Seniority> = members.into_iter().collect();

        let responses = self.db.all(RecordCopy::RESPONSES, [family], RecordCopy::from_row)?;
        let steps = group(tied_to(&responses, self.db.all(RecordCopy::STEPS, [family], RecordCopy::from_row)?));
        for copies in &steps {
            for copy in copies {
                let Some(member) = members.get_mut(&copy.session) else { continue };
                match copies.len() {
                    1 => member.went_own_way_at = member.went_own_way_at.into_iter().chain(copy.at).min(),
                    _ => member.shared_steps += 1,
                }
            }
        }
        for mut copies in steps.into_iter().chain(group(responses)) {
            copies.sort_by_key(|copy| {
                let member = members.get(&copy.session);
                (member.is_some_and(|member| member.leaving), Reverse(copy.weight), member)
            });
            self.give_to_first(&copies)?;
        }
        if leaving.is_empty() {
            return Ok(());
        }
        // A turn may own all its steps and yet have left its event to a longer copy that now goes.
        let sql = "SELECT t.id FROM threads s JOIN turns t ON t.session = s.id WHERE s.family = ? AND t.event IS NULL";
        self.ended_turns.extend(self.db.all(sql, [family], |row| row.get::<_, StepId>(0))?);
        self.announce_turns_without(leaving)
    }

    /// Makes the first copy the owner, and leaves the record one event, which is the owner's.
    fn give_to_first(&mut self, copies: &[RecordCopy]) -> rusqlite::Result<()> {
        let Some((owner, others)) = copies.split_first() else { return Ok(()) };
        let told = || copies.iter().filter(|copy| copy.announced.event.is_some());
        let mut announced = owner.announced;
        if let Some(first) = told().filter(|copy| copy.weight >= owner.weight).min_by_key(|copy| copy.announced.event) {
            let lesser =
                told().filter(|copy| copy.weight < owner.weight && copy.announced.event < first.announced.event);
            let revision = lesser.map(|copy| copy.announced.revision + 1).fold(first.announced.revision, i64::max);
            announced = EventRef { event: first.announced.event, revision };
        }
        if let Some(event) = announced.event.filter(|_| announced.event != owner.announced.event) {
            self.hand_over(event, owner.session, owner.id)?;
        }
        self.set_ownership(owner, false, announced)?;
        others.iter().try_for_each(|copy| self.set_ownership(copy, true, EventRef { event: None, ..copy.announced }))
    }

    fn set_ownership(&mut self, copy: &RecordCopy, inherited: bool, announced: EventRef) -> rusqlite::Result<()> {
        if (inherited, announced) == (copy.inherited, copy.announced) {
            return Ok(());
        }
        let sql = match copy.kind {
            EventKind::Usage => "UPDATE responses SET inherited = ?, event = ?, revision = ? WHERE id = ?",
            _ => "UPDATE steps SET inherited = ?, event = ?, revision = ? WHERE id = ?",
        };
        self.db.change(sql, params![inherited, announced.event, announced.revision, copy.id])?;
        if copy.kind != EventKind::Usage && copy.inherited && !inherited {
            let sql =
                "SELECT t.id FROM steps m JOIN turns t ON t.session = m.session AND t.number = m.turn WHERE m.id = ?";
            self.ended_turns.extend(self.db.first(sql, [copy.id], |row| row.get::<_, StepId>(0))?);
        }
        self.journal(copy.kind, copy.session, copy.id).map(drop)
    }

    /// Makes an event stand for another copy of its record.
    pub(super) fn hand_over(&self, event: i64, session: SessionId, subject: i64) -> rusqlite::Result<()> {
        self.db
            .change("UPDATE journal SET session = ?, subject = ? WHERE seq = ?", params![session, subject, event])
            .map(drop)
    }
}

/// Forks that run side by side can say the same words at the same moment. So a message is like
/// another only if it is also part of, or is answered by, the same response.
fn tied_to(responses: &[RecordCopy], mut steps: Vec<RecordCopy>) -> Vec<RecordCopy> {
    let by_time: BTreeMap<_, _> =
        responses.iter().map(|response| ((response.session, response.at), response.key)).collect();
    for step in &mut steps {
        let (session, at) = (step.session, step.at);
        let response = match step.is_the_models {
            true => by_time.range((session, None)..=(session, at)).next_back(),
            false => by_time.range((session, at)..=(session, Some(i64::MAX))).next(),
        };
        step.comparison = step.comparison.zip(response).map(|(comparison, (_, key))| comparison.and_digest(key.0));
    }
    steps
}

/// Gathers the copies of each record. They come session by session, and a session has one at most.
fn group(copies: Vec<RecordCopy>) -> Vec<Vec<RecordCopy>> {
    let mut groups: Vec<Vec<RecordCopy>> = Vec::new();
    let (mut by_key, mut by_likeness) = (HashMap::new(), HashMap::new());
    for copy in copies {
        let has_room = |&&index: &&usize| groups[index].last().is_none_or(|last| last.session != copy.session);
        let alike = || by_likeness.get(&copy.comparison?).filter(has_room);
        let index = by_key.get(&copy.key).filter(has_room).or_else(alike).copied().unwrap_or(groups.len());
        by_key.entry(copy.key).or_insert(index);
        if let Some(comparison) = copy.comparison {
            by_likeness.entry(comparison).or_insert(index);
        }
        match groups.get_mut(index) {
            Some(group) => {
                // Most records have two copies at most, and a family can have a great many records.
                group.reserve_exact(usize::from(group.len() == 1));
                group.push(copy);
            }
            None => groups.push(vec![copy]),
        }
    }
    groups
}
