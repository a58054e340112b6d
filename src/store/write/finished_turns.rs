//! Emits an event for each finished turn whose content is new, once for all its copies.

use std::collections::BTreeSet;

use rusqlite::params;

use super::{EventRef, Writer};
use crate::model::{Digest, Role, StoredKey};
use crate::store::columns::{EventKind, StepId};
use crate::store::{Cached, SessionId};

/// The turns `t` of the family `?2` that open with the key `?1`. The roles are those of `prompts_by_key`.
const COPIES: &str = "steps m CROSS JOIN session_rows s ON s.id = m.session AND s.family = ?2
    AND m.key = ?1 AND (m.role = 'user' OR m.role = 'command' OR m.role = 'task') CROSS JOIN turns t ON t.id = m.id";

/// What a finished turn holds.
struct Content {
    opener: Option<Role>,
    withdrawn: bool,
    digest: Digest,
    reply: Option<StepId>,
    /// The last step is a copy, so the session that owns that step emits the turn's event.
    inherited: bool,
    last_key: Option<StoredKey>,
}

/// One session's copy of a turn.
struct TurnCopy {
    id: StepId,
    session: SessionId,
    family: SessionId,
    key: StoredKey,
    event_ref: EventRef,
}

impl Writer<'_> {
    pub(in crate::store) fn emit_ended_turns(&mut self) -> rusqlite::Result<()> {
        self.emit_ended_turns_except(&BTreeSet::new())
    }

    /// `forgetting` lists the sessions that are about to be forgotten. Their events move to their copies.
    pub(super) fn emit_ended_turns_except(&mut self, forgetting: &BTreeSet<SessionId>) -> rusqlite::Result<()> {
        let ended = std::mem::take(&mut self.ended_turns);
        ended.into_iter().try_for_each(|id| self.emit_turn(id, forgetting))
    }

    fn emit_turn(&mut self, id: StepId, forgetting: &BTreeSet<SessionId>) -> rusqlite::Result<()> {
        // A prompt with a later event than its turn was withdrawn and then restored. The feed skipped the turn
        // in between, so the turn needs a new event.
        let sql = "SELECT t.session, s.family, m.key, m.position, t.digest, t.event, t.revision, coalesce(m.event > t.event, 0)
                   FROM turns t JOIN steps m ON m.id = t.id JOIN session_rows s ON s.id = t.session WHERE t.id = ? AND t.ending IS NOT NULL";
        let Some((session, family, key, position, digest, event, revision, was_restored)) =
            self.db.first(sql, [id], |row| row.try_into())?
        else {
            return Ok(());
        };
        if forgetting.contains(&session) {
            return Ok(());
        }
        let content = self.content(session, position)?;
        let is_user_turn =
            content.opener == Some(Role::User) || content.opener == Some(Role::Command) && content.reply.is_some();
        let mut event_ref = EventRef { event, revision };
        let is_new = Some(content.digest) != digest || event.is_none() || was_restored;
        if is_new && is_user_turn && !content.inherited && !content.withdrawn {
            event_ref = match family {
                Some(family) => {
                    let turn = TurnCopy { id, session, family, key, event_ref };
                    self.emit_once_per_family(turn, &content, forgetting)?
                }
                None => self.emit(EventKind::Turn, session, id.0, event_ref)?,
            };
        }
        let sql = "UPDATE turns SET reply = ?, digest = ?, event = ?, revision = ? WHERE id = ?";
        self.db.change(sql, params![content.reply, content.digest, event_ref.event, event_ref.revision, id]).map(drop)
    }

    /// Emits an event only if no other copy of the whole turn has one.
    fn emit_once_per_family(
        &mut self,
        TurnCopy { id, session, family, key, event_ref }: TurnCopy,
        content: &Content,
        forgetting: &BTreeSet<SessionId>,
    ) -> rusqlite::Result<EventRef> {
        let read = |row: &rusqlite::Row| <(StepId, SessionId, i64, i64)>::try_from(row);
        let sql =
            "SELECT t.id, t.session, t.event, t.revision FROM turns t CROSS JOIN session_rows s ON s.id = t.session
                   WHERE t.digest = ? AND s.family = ? AND t.event IS NOT NULL AND t.id <> ?";
        let mut with_event = self.db.first(sql, params![content.digest, family, id], read)?;
        if with_event.is_none() && event_ref.event.is_none() {
            // A fork made within a turn holds only the start of it.
            let sql = format!(
                "SELECT t.id, t.session, t.event, t.revision FROM {COPIES}
                 CROSS JOIN steps last ON last.session = s.id AND last.key = ?3 AND last.turn = t.number
                 WHERE t.event IS NOT NULL AND t.id <> ?4 ORDER BY t.revision DESC, s.id"
            );
            with_event = self.db.first(&sql, params![key, family, content.last_key, id], read)?;
            if with_event.is_some_and(|(_, holder, ..)| !forgetting.contains(&holder)) {
                return Ok(event_ref);
            }
        }
        if let Some((copy, _, event, revision)) = with_event {
            self.db.change("UPDATE turns SET event = NULL WHERE id = ?", [copy])?;
            self.move_event(event, session, id.0)?;
            return Ok(EventRef { event: Some(event), revision });
        }
        let sql = format!("SELECT coalesce(max(t.revision), 0) FROM {COPIES}");
        let revision = self.db.one(&sql, params![key, family], |row| row.get(0))?;
        self.emit(EventKind::Turn, session, id.0, EventRef { event: None, revision })
    }

    fn content(&self, session: SessionId, from: i64) -> rusqlite::Result<Content> {
        let sql = "SELECT id, turn, role, digest, inherited, withdrawn, key FROM steps WHERE session = ? AND position >= ? ORDER BY position";
        let mut statement = self.db.prepare_cached(sql)?;
        let mut rows = statement.query(params![session, from])?;
        let mut content = Content {
            opener: None,
            withdrawn: false,
            digest: Digest::default(),
            reply: None,
            inherited: false,
            last_key: None,
        };
        let mut number = None;
        while let Some(row) = rows.next()? {
            let (id, turn, role, digest, inherited, withdrawn, key): (
                StepId,
                Option<i64>,
                Option<Role>,
                Digest,
                bool,
                bool,
                StoredKey,
            ) = row.try_into()?;
            if number.is_none() {
                (number, content.opener, content.withdrawn) = (turn, role, withdrawn);
            }
            if turn != number {
                break;
            }
            if super::turns::continues_turn(role) {
                content.digest = content.digest.and_digest(digest);
                (content.inherited, content.last_key) = (inherited, Some(key));
            }
            if role == Some(Role::Assistant) && !withdrawn {
                content.reply = Some(id);
            }
        }
        Ok(content)
    }
}
