//! Upserts what each model response cost.

use std::cmp::Ordering;

use rusqlite::params;

use super::EventRef;
use super::section::Section;
use crate::model::{Digest, StoredKey, Tokens, Usage};
use crate::store::columns::{EventKind, millis};
use crate::store::rows::UsageRow;
use crate::store::{Cached, OriginalId, SessionId};

struct Held {
    id: i64,
    session: SessionId,
    at: Option<i64>,
    output: Option<u32>,
    partial: bool,
    digest: Digest,
    announced: EventRef,
    original: OriginalId,
    start: u64,
}

impl Section<'_, '_> {
    pub fn write_usage(&mut self, UsageRow { start, usage }: UsageRow) -> rusqlite::Result<()> {
        let key = self.next_key(usage.key)?;
        let sql = "SELECT id, session, at, output, partial, digest, event, revision, original, start FROM responses WHERE key = ?";
        let copies = self.db.all(sql, [key], |row| {
            let (id, session, at, output, partial, digest, event, revision, original, start) = row.try_into()?;
            Ok(Held {
                id,
                session,
                at,
                output,
                partial,
                digest,
                announced: EventRef { event, revision },
                original,
                start,
            })
        })?;
        let changed = match copies.iter().find(|held| held.session == self.id) {
            Some(held) => self.revise_usage(held, start, usage)?,
            None => self.insert_usage(key, start, &usage).map(|()| true)?,
        };
        if changed {
            self.writer.stored.responses += 1;
            if let Some(copy) = copies.iter().find(|held| held.session != self.id) {
                self.join_family_of(copy.session)?;
            }
        }
        Ok(())
    }

    fn insert_usage(&mut self, key: StoredKey, start: u64, usage: &Usage) -> rusqlite::Result<()> {
        let Usage { at, model, tokens, partial, tier, .. } = usage;
        let Tokens { input, output, cache_read, cache_write, cache_write_1h } = tokens;
        let (event, original) = (self.writer.last_seq + 1, self.origin.original);
        self.db.change(
            "INSERT INTO responses (session, key, at, model, input, output, cache_read, cache_write, cache_write_1h, partial, tier,
                digest, event, revision, original, start) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 1, ?, ?)",
            params![self.id, key, millis(*at), model, input, output, cache_read, cache_write, cache_write_1h, partial, tier, digest_of(usage), event, original, start],
        )?;
        self.writer.journal(EventKind::Usage, self.id, self.db.last_insert_rowid()).map(drop)
    }

    /// Counts only grow while a response streams, so the most output wins. A better source, or the
    /// same line read by a better parser, wins whatever it says.
    fn revise_usage(&mut self, held: &Held, start: u64, mut usage: Usage) -> rusqlite::Result<bool> {
        let original = self.origin.original;
        let rank = if original == held.original { Ordering::Equal } else { self.rank_against(held.original)? };
        let line = (original, start).cmp(&(held.original, held.start));
        if rank.is_lt() || rank.is_eq() && line.is_ne() && usage.tokens.output.cmp(&held.output).then(line).is_lt() {
            return Ok(false);
        }
        usage.partial &= held.partial;
        let digest = digest_of(&usage);
        let changed = digest != held.digest;
        if !changed && line.is_eq() {
            return Ok(false);
        }
        let EventRef { event, revision } = if changed {
            self.writer.announce(EventKind::Usage, self.id, held.id, held.announced)?
        } else {
            held.announced
        };
        let Usage { at, model, tokens, partial, tier, .. } = usage;
        let Tokens { input, output, cache_read, cache_write, cache_write_1h } = tokens;
        let at = if rank.is_gt() { millis(at).or(held.at) } else { held.at.or(millis(at)) };
        self.db.change(
            "UPDATE responses SET at = ?, model = ?, input = ?, output = ?, cache_read = ?, cache_write = ?, cache_write_1h = ?,
             partial = ?, tier = ?, digest = ?, event = ?, revision = ?, original = ?, start = ? WHERE id = ?",
            params![at, model, input, output, cache_read, cache_write, cache_write_1h, partial, tier, digest, event, revision, original, start, held.id],
        )?;
        Ok(changed)
    }
}

fn digest_of(Usage { model, tokens, partial, tier, .. }: &Usage) -> Digest {
    let named = Digest::of(model.as_deref().unwrap_or_default())
        .and(tier.as_deref().unwrap_or_default())
        .and([u8::from(*partial)]);
    let Tokens { input, output, cache_read, cache_write, cache_write_1h } = *tokens;
    [input, output, cache_read, cache_write, cache_write_1h]
        .into_iter()
        .fold(named, |digest, count| digest.and_number(count.map(i64::from)))
}
