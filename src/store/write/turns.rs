//! Opens and ends turns, and announces each finished one whose content is new.

use jiff::{SignedDuration, Timestamp};
use rusqlite::{Connection, params};

use super::section::Section;
use super::{Announced, Writer};
use crate::model::{Digest, Ending, Role, StoredKey};
use crate::store::columns::{EventKind, StepId, millis, time_in};
use crate::store::{Cached, OriginalId, Result, SessionId, Store};

/// A turn whose file has not been written for this long is finished.
pub(crate) const QUIET: SignedDuration = SignedDuration::from_mins(10);

/// The last turn of a session.
#[derive(Clone, Copy)]
pub(super) struct CurrentTurn {
    id: StepId,
    pub number: i64,
    pub opener: Role,
    open: bool,
    /// Only silence finished it, so word of how it ended may yet come.
    idle: bool,
}

impl CurrentTurn {
    pub fn of(db: &Connection, session: SessionId) -> rusqlite::Result<Option<Self>> {
        let sql = "SELECT t.id, t.number, m.role, t.ending IS NULL, t.ending IS 'idle' FROM turns t JOIN steps m ON m.id = t.id
                   WHERE t.session = ? ORDER BY t.number DESC LIMIT 1";
        db.first(sql, [session], |row| {
            Ok(Self { id: row.get(0)?, number: row.get(1)?, opener: row.get(2)?, open: row.get(3)?, idle: row.get(4)? })
        })
    }
}

/// A task opens turns only in a subagent. Early transcripts have them within a person's turn.
pub(super) fn opens_turn(role: Option<Role>, last_opener: Option<Role>) -> bool {
    match role {
        Some(Role::User | Role::Command) => true,
        Some(Role::Task) => last_opener.is_none_or(|opener| opener == Role::Task),
        _ => false,
    }
}

impl Section<'_, '_> {
    /// Takes note of a step that has just been placed last.
    pub fn join_turn(&mut self, id: StepId, role: Option<Role>) -> rusqlite::Result<()> {
        if let Some(opener) = role.filter(|_| opens_turn(role, self.turn.map(|turn| turn.opener))) {
            self.end_turn(Ending::NextPrompt)?;
            let number = self.turn.map_or(1, |turn| turn.number + 1);
            self.db.change("INSERT INTO turns (id, session, number) VALUES (?, ?, ?)", params![id, self.id, number])?;
            self.turn = Some(CurrentTurn { id, number, opener, open: true, idle: false });
            self.prompts_changed = true;
        } else if let Some(turn) = self.turn.as_mut().filter(|turn| !turn.open && role != Some(Role::System)) {
            // Injected text comes between turns as well as within them, so it reopens nothing.
            self.db.change("UPDATE turns SET ending = NULL WHERE id = ?", [turn.id])?;
            turn.open = true;
        }
        Ok(())
    }

    pub fn end_turn(&mut self, ending: Ending) -> rusqlite::Result<()> {
        if let Some(turn) = self.turn.as_mut().filter(|turn| turn.open || turn.idle) {
            self.db.change("UPDATE turns SET ending = ? WHERE id = ?", params![ending, turn.id])?;
            self.writer.ended_turns.insert(turn.id);
            (turn.open, turn.idle) = (false, false);
        }
        Ok(())
    }

    /// Has a turn announced again if it is finished, since one of its steps was revised.
    pub fn turn_changed(&mut self, number: Option<i64>) -> rusqlite::Result<()> {
        let id = self.db.first(
            "SELECT id FROM turns WHERE session = ? AND number = ?",
            params![self.id, number],
            |row| row.get::<_, StepId>(0),
        )?;
        self.writer.ended_turns.extend(id);
        Ok(())
    }
}

impl Store {
    /// When the next open turn will have been quiet for long enough.
    pub fn next_quiet_turn(&self) -> Result<Option<Timestamp>> {
        let sql = "SELECT min(coalesce(s.written_at, 0)) FROM turns t JOIN threads s ON s.id = t.session WHERE t.ending IS NULL";
        Ok(self.run(|db| db.one(sql, [], |row| time_in(row, 0)))?.and_then(|written| written.checked_add(QUIET).ok()))
    }
}

/// What a finished turn holds.
struct Content {
    opener: Option<Role>,
    withdrawn: bool,
    digest: Digest,
    reply: Option<StepId>,
    /// Its last step is a copy, so the session that owns that step tells of the turn.
    inherited: bool,
    last_key: Option<StoredKey>,
}

/// One session's copy of a turn.
struct TurnCopy {
    id: StepId,
    session: SessionId,
    family: SessionId,
    key: StoredKey,
    announced: Announced,
}

impl Writer<'_> {
    /// Takes note that a file whose content is unchanged is older than was thought.
    pub fn written_by(&mut self, original: OriginalId, at: Timestamp) -> Result<()> {
        let sql = "UPDATE threads SET written_at = ?2 WHERE id = (SELECT session FROM originals WHERE id = ?1) AND last_original = ?1 AND written_at > ?2";
        self.change(sql, params![original, millis(at)])
    }

    pub fn end_quiet_turns(&mut self) -> Result<()> {
        let sql = "UPDATE turns SET ending = ? WHERE ending IS NULL
                   AND (SELECT coalesce(written_at, 0) FROM threads WHERE id = turns.session) <= ? RETURNING id";
        let ended = self
            .store
            .run(|db| db.all(sql, params![Ending::Idle, millis(self.now - QUIET)], |row| row.get::<_, StepId>(0)))?;
        self.ended_turns.extend(ended);
        Ok(())
    }

    pub(in crate::store) fn announce_ended_turns(&mut self) -> rusqlite::Result<()> {
        self.announce_turns_without(&[])
    }

    /// `leaving` names sessions that are about to be forgotten, whose events pass to their copies.
    pub(super) fn announce_turns_without(&mut self, leaving: &[SessionId]) -> rusqlite::Result<()> {
        let ended = std::mem::take(&mut self.ended_turns);
        ended.into_iter().try_for_each(|id| self.announce_turn(id, leaving))
    }

    fn announce_turn(&mut self, id: StepId, leaving: &[SessionId]) -> rusqlite::Result<()> {
        // A prompt that was announced after its turn has been withdrawn and has come back, and
        // meanwhile the feed passed over the turn.
        let sql = "SELECT t.session, s.family, m.key, m.position, t.digest, t.event, t.revision, coalesce(m.event > t.event, 0)
                   FROM turns t JOIN steps m ON m.id = t.id JOIN threads s ON s.id = t.session WHERE t.id = ? AND t.ending IS NOT NULL";
        let Some((session, family, key, position, digest, event, revision, is_back)) =
            self.db.first(sql, [id], |row| row.try_into())?
        else {
            return Ok(());
        };
        if leaving.contains(&session) {
            return Ok(());
        }
        let content = self.content(session, position)?;
        let is_a_persons =
            content.opener == Some(Role::User) || content.opener == Some(Role::Command) && content.reply.is_some();
        let mut announced = Announced { event, revision };
        let is_new = Some(content.digest) != digest || event.is_none() || is_back;
        if is_new && is_a_persons && !content.inherited && !content.withdrawn {
            announced = match family {
                Some(family) => {
                    let turn = TurnCopy { id, session, family, key, announced };
                    self.announce_within(turn, &content, leaving)?
                }
                None => self.announce(EventKind::Turn, session, id.0, announced)?,
            };
        }
        let sql = "UPDATE turns SET reply = ?, digest = ?, event = ?, revision = ? WHERE id = ?";
        self.db.change(sql, params![content.reply, content.digest, announced.event, announced.revision, id]).map(drop)
    }

    /// A turn is news only if no copy that holds all of it has been announced.
    fn announce_within(
        &mut self,
        TurnCopy { id, session, family, key, announced }: TurnCopy,
        content: &Content,
        leaving: &[SessionId],
    ) -> rusqlite::Result<Announced> {
        let read = |row: &rusqlite::Row| <(StepId, SessionId, i64, i64)>::try_from(row);
        let sql = "SELECT t.id, t.session, t.event, t.revision FROM turns t JOIN threads s ON s.id = t.session
                   WHERE t.digest = ? AND s.family = ? AND t.event IS NOT NULL AND t.id <> ?";
        let mut told = self.db.first(sql, params![content.digest, family, id], read)?;
        if told.is_none() && announced.event.is_none() {
            // A fork made within a turn holds only the start of it.
            let sql = "SELECT t.id, t.session, t.event, t.revision FROM threads s JOIN steps m ON m.session = s.id AND m.key = ?
                       JOIN turns t ON t.id = m.id JOIN steps last ON last.session = s.id AND last.key = ? AND last.turn = t.number
                       WHERE s.family = ? AND t.event IS NOT NULL AND t.id <> ? ORDER BY t.revision DESC";
            told = self.db.first(sql, params![key, content.last_key, family, id], read)?;
            if told.is_some_and(|(_, holder, ..)| !leaving.contains(&holder)) {
                return Ok(announced);
            }
        }
        if let Some((copy, _, event, revision)) = told {
            self.db.change("UPDATE turns SET event = NULL WHERE id = ?", [copy])?;
            self.hand_over(event, session, id.0)?;
            return Ok(Announced { event: Some(event), revision });
        }
        let sql = "SELECT coalesce(max(t.revision), 0) FROM threads s JOIN steps m ON m.session = s.id AND m.key = ?
                   JOIN turns t ON t.id = m.id WHERE s.family = ?";
        let revision = self.db.one(sql, params![key, family], |row| row.get(0))?;
        self.announce(EventKind::Turn, session, id.0, Announced { event: None, revision })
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
            if role != Some(Role::System) {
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
