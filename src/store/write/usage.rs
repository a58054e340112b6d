//! Upserts the token counts of model responses.

use std::cmp::Ordering;

use rusqlite::{Row, params};

use super::EventRef;
use super::session::{Pass, SessionWriter};
use crate::model::{Digest, Key, StoredKey, Tokens, Usage};
use crate::store::columns::{EventKind, millis};
use crate::store::rows::UsageRow;
use crate::store::{Cached, OriginalId, SessionId};

struct StoredResponse {
    id: i64,
    session: SessionId,
    at: Option<i64>,
    tokens: Tokens,
    partial: bool,
    digest: Digest,
    event_ref: EventRef,
    original: OriginalId,
    start: u64,
    withdrawn: bool,
    cost_usd: Option<f64>,
}

impl StoredResponse {
    /// The response with key `?1` in session `?2`, and its copy in one other session.
    const QUERY: &str =
        "SELECT id, session, at, partial, digest, event, revision, original, start, withdrawn, cost_usd,
                         input, output, cache_read, cache_write FROM responses
         WHERE key = ?1 AND session IN (?2, (SELECT min(session) FROM responses WHERE key = ?1 AND session <> ?2))";

    fn from_row(row: &Row) -> rusqlite::Result<Self> {
        let (
            id,
            session,
            at,
            partial,
            digest,
            event,
            revision,
            original,
            start,
            withdrawn,
            cost_usd,
            input,
            output,
            cache_read,
            cache_write,
        ) = row.try_into()?;
        let (tokens, event_ref) =
            (Tokens { input, output, cache_read, cache_write, cache_write_1h: None }, EventRef { event, revision });
        Ok(Self { id, session, at, tokens, partial, digest, event_ref, original, start, withdrawn, cost_usd })
    }
}

impl SessionWriter<'_, '_> {
    pub fn write_usage(&mut self, UsageRow { start, usage }: UsageRow) -> rusqlite::Result<()> {
        if usage.is_sum && self.db.any("SELECT 1 FROM session_rows WHERE id = ? AND usage_in_parent", [self.id])? {
            // The row is stored all the same, so that the order of reading makes no difference.
            let key = self.key(usage.key);
            if !self.db.any("SELECT 1 FROM responses WHERE key = ? AND session = ?", params![key, self.id])? {
                self.insert_usage(key, start, &usage)?;
            }
            return self.count_usage_in_parent();
        }
        // Nearly every response is new, and this one lookup is much cheaper than the two below.
        let plain = self.key(usage.key);
        if !matches!(usage.key, Key::Content(_)) && !self.db.any("SELECT 1 FROM responses WHERE key = ?", [plain])? {
            self.writer.stored.responses += 1;
            return self.insert_usage(plain, start, &usage);
        }
        let key = self.response_key(&usage)?;
        let copies = self.db.all(StoredResponse::QUERY, params![key, self.id], StoredResponse::from_row)?;
        let changed = match copies.iter().find(|existing| existing.session == self.id) {
            Some(existing) => self.revise_usage(existing, start, usage)?,
            None => self.insert_usage(key, start, &usage).map(|()| true)?,
        };
        if changed {
            self.writer.stored.responses += 1;
            if let Some(copy) = copies.iter().find(|existing| existing.session != self.id) {
                self.join_family_of(copy.session)?;
            }
        }
        Ok(())
    }

    /// Withdraws the session's sums, and marks it so that later ones are withdrawn too.
    pub fn count_usage_in_parent(&mut self) -> rusqlite::Result<()> {
        self.db.change("UPDATE session_rows SET usage_in_parent = 1 WHERE id = ?", [self.id])?;
        let sql = "SELECT id FROM responses WHERE session = ? AND is_sum";
        let responses = self.db.all(sql, [self.id], |row| row.get(0))?;
        self.retract_responses(responses)
    }

    fn insert_usage(&mut self, key: StoredKey, start: u64, usage: &Usage) -> rusqlite::Result<()> {
        let Usage { at, model, tokens, partial, is_sum, tier, cost_usd, .. } = usage;
        let Tokens { input, output, cache_read, cache_write, cache_write_1h } = tokens;
        let (event, original) = (self.writer.last_seq + 1, self.origin.original);
        self.db.change(
            "INSERT INTO responses (id, session, key, at, model, input, output, cache_read, cache_write, cache_write_1h, partial, tier,
                cost_usd, is_sum, digest, event, revision, original, start) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 1, ?, ?)",
            params![self.writer.new_response_id()?, self.id, key, millis(*at), model, input, output, cache_read, cache_write, cache_write_1h, partial, tier, cost_usd, is_sum, digest_of(usage), event, original, start],
        )?;
        let id = self.db.last_insert_rowid();
        self.yielded.iter_mut().for_each(|yielded| yielded.responses.extend([id]));
        self.writer.journal(EventKind::Usage, self.id, id).map(drop)
    }

    /// Updates a stored response, and returns whether it changed. Counts only grow while a response streams, so
    /// the line with the most output wins. A higher-ranked file, the same line reparsed, or a rewritten
    /// document always wins.
    fn revise_usage(&mut self, existing: &StoredResponse, start: u64, mut usage: Usage) -> rusqlite::Result<bool> {
        let original = self.origin.original;
        let (ours, theirs) = self.precedences(existing.original)?;
        let is_same_line = (original, start) == (existing.original, existing.start);
        let (rank, line) = (ours.rank.cmp(&theirs.rank), (ours.version, start).cmp(&(theirs.version, existing.start)));
        let output = if self.origin.whole { Ordering::Equal } else { usage.tokens.output.cmp(&existing.tokens.output) };
        let is_outdated = !is_same_line && output.then(line).is_lt();
        // An earlier parser may have given this row the counts of a later response with the same id.
        let was_misread = self.origin.pass == Pass::Reparse
            && original == existing.original
            && usage.tokens.has_input()
            && !usage.tokens.has_same_input(existing.tokens)
            && self.yielded.as_ref().is_some_and(|yielded| !yielded.responses.contains(&existing.id));
        let loses = !existing.withdrawn && !was_misread && (rank.is_lt() || rank.is_eq() && is_outdated);
        self.yielded.iter_mut().for_each(|yielded| yielded.responses.extend([existing.id]));
        if loses {
            return Ok(false);
        }
        if usage.tokens.output < existing.tokens.output {
            self.keep_version(existing.original)?;
        }
        if existing.withdrawn {
            self.db.change("UPDATE responses SET withdrawn = 0, inherited = 0 WHERE id = ?", [existing.id])?;
            self.family_changed();
        }
        usage.partial &= existing.partial;
        let digest = digest_of(&usage);
        let changed = digest != existing.digest || existing.withdrawn || existing.at.is_none() && usage.at.is_some();
        if !changed && is_same_line && usage.cost_usd == existing.cost_usd {
            return Ok(false);
        }
        let EventRef { event, revision } = if changed {
            self.writer.emit(EventKind::Usage, self.id, existing.id, existing.event_ref)?
        } else {
            existing.event_ref
        };
        let Usage { at, model, tokens, partial, tier, cost_usd, .. } = usage;
        let Tokens { input, output, cache_read, cache_write, cache_write_1h } = tokens;
        let at = if rank.is_gt() || was_misread { millis(at).or(existing.at) } else { existing.at.or(millis(at)) };
        if !changed && (at, cost_usd) != (existing.at, existing.cost_usd) {
            // This is no event, but saved costs and replicas must learn of it.
            self.writer.journal(EventKind::Usage, self.id, existing.id)?;
        }
        self.db.change(
            "UPDATE responses SET at = ?, model = ?, input = ?, output = ?, cache_read = ?, cache_write = ?, cache_write_1h = ?,
             partial = ?, tier = ?, cost_usd = ?, digest = ?, event = ?, revision = ?, original = ?, start = ? WHERE id = ?",
            params![at, model, input, output, cache_read, cache_write, cache_write_1h, partial, tier, cost_usd, digest, event, revision, original, start, existing.id],
        )?;
        Ok(changed)
    }
}

/// The recorded cost is left out, because no event carries it.
fn digest_of(Usage { model, tokens, partial, tier, .. }: &Usage) -> Digest {
    let named = Digest::of(model.as_deref().unwrap_or_default())
        .and(tier.as_deref().unwrap_or_default())
        .and([u8::from(*partial)]);
    let Tokens { input, output, cache_read, cache_write, cache_write_1h } = *tokens;
    [input, output, cache_read, cache_write, cache_write_1h]
        .into_iter()
        .fold(named, |digest, count| digest.and_number(count.map(i64::from)))
}
