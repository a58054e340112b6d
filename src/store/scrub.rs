//! Saves the rules that recognise scrubbed secrets, and applies them to what is already stored.
//!
//! Rules are saved first, so every sync from then on obeys them. The rest takes one transaction for each
//! original or session that has a secret, and any later sync finishes it after a kill.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, Read};
use std::path::PathBuf;

use jiff::Timestamp;
use rusqlite::params;

use super::columns::{EventKind, path_in};
use super::error::Cause;
use super::wipe::PendingWipe;
use super::wipe_index::schedule_index_wipe;
use super::write::IndexChange;
use super::{
    Cached, Chunk, ChunkHash, Error, OriginalId, OriginalReader, Packer, Result, SessionId, StepId, Store, Writer,
    words,
};
use crate::model::{Role, Salt, ScrubRule, Scrubber};

const STEP_COLUMNS: [&str; 3] = ["text", "result", "target"];
const SESSION_COLUMNS: [&str; 2] = ["title", "git_branch"];

/// The other columns that can quote a transcript, each with its table and that table's key.
const OTHER_COLUMNS: [(&str, &str, &str); 9] = [
    ("edit_rows", "path", "step || '/' || number"),
    ("edit_rows", "moved_from", "step || '/' || number"),
    ("originals", "state", "id"),
    ("problems", "detail", "original || '/' || line"),
    ("file_states", "failure", "id"),
    ("journal", "body", "seq"),
    ("timeline", "event", "id"),
    ("consumers", "failure", "name"),
    ("plan_limits", "name", "id"),
];

/// Where a scrubber finds secrets.
#[derive(Default)]
pub(crate) struct Occurrences {
    /// How many times, in all versions of all files.
    pub count: u64,
    pub session_ids: BTreeSet<String>,
    /// The agents' files on this machine that those versions came from.
    pub files: BTreeSet<PathBuf>,
    /// The originals that are damaged, and so could not be searched to their end.
    pub damaged: u64,
}

impl Store {
    pub fn scrubber(&self) -> Result<Scrubber> {
        let rules = self.run(|db| {
            db.all("SELECT salt, length, filter, hash FROM scrub_rules ORDER BY id", [], |row| {
                let (salt, length, filter, hash) = row.try_into()?;
                Ok(ScrubRule { salt, length, filter, hash })
            })
        })?;
        Ok(Scrubber::new(rules))
    }

    pub fn new_salt(&self) -> Result<Salt> {
        self.run(|db| db.one("SELECT randomblob(32)", [], |row| row.get(0)))
    }

    /// Whether any secret is part of a name or a path, which rows refer to and so cannot be overwritten.
    pub fn has_secret_in_names(&self, scrubber: &Scrubber) -> Result<bool> {
        let sql = "SELECT concat_ws(' ', name, public_id, cwd, project, folder_name, repository) FROM session_rows UNION ALL SELECT CAST(path AS TEXT) FROM file_states";
        let found =
            self.run(|db| db.all(sql, [], |row| Ok(scrubber.apply(&mut row.get_ref(0)?.as_bytes()?.to_vec()) > 0)))?;
        Ok(found.contains(&true))
    }

    /// Searches every original and row, and changes nothing. `progress` gets the bytes left to search.
    pub fn find_secrets(&self, scrubber: &Scrubber, progress: &mut dyn FnMut(u64)) -> Result<Occurrences> {
        self.visit_secrets(scrubber, progress, |_| Ok(()), |_| Ok(()))
    }

    /// The uncompressed files on this machine: all of them, or only those whose bytes are not stored.
    pub fn local_files(&self, only_unstored: bool) -> Result<Vec<PathBuf>> {
        let sql = "SELECT DISTINCT f.path FROM file_states f JOIN originals o ON o.id = f.original
                   WHERE f.on_disk AND NOT f.compressed AND NOT (? AND o.kept)";
        self.run(|db| db.all(sql, [only_unstored], |row| path_in(row, 0)))
    }

    pub fn has_pending_scrub(&self) -> Result<bool> {
        self.run(|db| db.any("SELECT 1 FROM scrub_rules WHERE pending", []))
    }

    /// Applies the saved rules to all that is stored. The originals that change become stale, and `wipe` should follow.
    pub fn finish_scrub(&self, progress: &mut dyn FnMut(u64)) -> Result<Occurrences> {
        let scrubber = &self.scrubber()?;
        let found = self.visit_secrets(
            scrubber,
            progress,
            |original| self.write_with_retry(|writer| writer.scrub_original(original, scrubber)),
            |session| self.write_with_retry(|writer| writer.with(|writer, _| writer.scrub_session(session, scrubber))),
        )?;
        self.write_with_retry(|writer| {
            OTHER_COLUMNS.into_iter().try_for_each(|column| writer.scrub_column(column, scrubber))?;
            // A title that was cut inside the secret is read again from its index file.
            writer.recheck_refused_files()?;
            writer.change(
                "UPDATE scrub_rules SET pending = 0 WHERE id IN (SELECT id FROM scrub_rules ORDER BY id LIMIT ?)",
                [scrubber.rules().len()],
            )?;
            writer.with(|_, db| PendingWipe::FreePagesAndWal.save(db).and_then(|()| schedule_index_wipe(db)))
        })?;
        Ok(found)
    }

    /// Goes by rising id, so that it also meets the originals and sessions that are added meanwhile.
    fn visit_secrets(
        &self,
        scrubber: &Scrubber,
        progress: &mut dyn FnMut(u64),
        mut in_original: impl FnMut(OriginalId) -> Result<()>,
        mut in_session: impl FnMut(SessionId) -> Result<()>,
    ) -> Result<Occurrences> {
        let mut found = Occurrences::default();
        let mut left: u64 =
            self.run(|db| db.one("SELECT coalesce(sum(size), 0) FROM originals WHERE kept", [], |row| row.get(0)))?;
        let sql = "SELECT o.id, o.size, s.public_id FROM originals o LEFT JOIN session_rows s ON s.id = o.session WHERE o.id > ? AND o.kept ORDER BY o.id";
        let mut original = OriginalId::default();
        while let Some((next, size, session_id)) = self.run(|db| db.first(sql, [original], |row| row.try_into()))? {
            progress(left);
            (original, left) = (next, left.saturating_sub(size));
            let mut scrubbed = scrubber.reader(OriginalReader::new(self, original, 0));
            let is_intact = self.snapshot(|| Result::Ok(io::copy(&mut scrubbed, &mut io::sink()).is_ok()))?;
            found.damaged += u64::from(!is_intact);
            if scrubbed.count > 0 {
                found.count += scrubbed.count;
                found.session_ids.extend::<Option<String>>(session_id);
                let sql = "SELECT path FROM file_states WHERE original = ? AND on_disk";
                found.files.extend(self.run(|db| db.all(sql, [original], |row| path_in(row, 0)))?);
                if is_intact {
                    in_original(original)?;
                }
            }
        }

        let (steps, own) = (STEP_COLUMNS.join(", "), SESSION_COLUMNS.join(", "));
        let texts = format!(
            "SELECT concat_ws(char(10), {steps}) FROM steps WHERE session = ?1 UNION ALL SELECT concat_ws(char(10), {own}) FROM session_rows WHERE id = ?1"
        );
        let (sql, mut session) =
            ("SELECT id, public_id FROM session_rows WHERE id > ? ORDER BY id", SessionId::default());
        while let Some((next, session_id)) = self.run(|db| db.first(sql, [session], |row| row.try_into()))? {
            session = next;
            let counts = self.run(|db| {
                db.all(&texts, [session], |row| Ok(scrubber.apply(&mut row.get_ref(0)?.as_bytes()?.to_vec())))
            })?;
            if counts.iter().any(|&count| count > 0) {
                found.session_ids.insert(session_id);
                in_session(session)?;
            }
        }
        Ok(found)
    }

    /// Saves rules that are new. [`finish_scrub`](Self::finish_scrub) should follow.
    pub fn add_scrub_rules(&self, rules: &[ScrubRule], now: Timestamp) -> Result<()> {
        let writer = self.write(now)?;
        for ScrubRule { salt, length, filter, hash } in rules {
            let sql = "INSERT OR IGNORE INTO scrub_rules (salt, length, filter, hash) VALUES (?, ?, ?, ?)";
            writer.change(sql, params![salt, length, filter, hash])?;
        }
        writer.commit().map(drop)
    }
}

impl Writer<'_> {
    /// Replaces only the chunks that change.
    fn scrub_original(&mut self, original: OriginalId, scrubber: &Scrubber) -> Result<()> {
        let (store, mut packer) = (self.store, Packer::default());
        let mut scrubbed = scrubber.reader(OriginalReader::new(store, original, 0));
        let (mut chunks, mut bytes) = (Vec::new(), Vec::new());
        for piece in store.pieces(original)? {
            bytes.resize(piece.size as usize, 0);
            let chunk = scrubbed.read_exact(&mut bytes).and_then(|()| match ChunkHash::of(&bytes) == piece.hash {
                true => Ok(Chunk::shared(piece.start, piece)),
                false => packer.pack(piece.start, &bytes),
            });
            chunks.push(chunk.map_err(|cause| Error::new(&store.path, Cause::DamagedOriginal(cause)))?);
        }
        self.replace_pieces(original, &chunks)?;
        self.change("UPDATE originals SET parser = 0, broken = 0, version = version + 1 WHERE id = ?", [original])
    }

    /// Each change gets a journal entry, so that the next push sends the row again.
    fn scrub_session(&mut self, session: SessionId, scrubber: &Scrubber) -> rusqlite::Result<()> {
        let db = &self.store.db;
        let mut changed = HashMap::new();
        for column in STEP_COLUMNS {
            let sql = format!("SELECT id, role, {column} FROM steps WHERE session = ? AND {column} IS NOT NULL");
            let rows = db.all(&sql, [session], |row| {
                let step: (StepId, Option<Role>) = (row.get(0)?, row.get(1)?);
                Ok(scrubber.text(row.get_ref(2)?.as_str()?).map(|text| (step, text)))
            })?;
            for ((id, role), text) in rows.into_iter().flatten() {
                db.change(&format!("UPDATE steps SET {column} = ?, alias = 0 WHERE id = ?"), params![text, id])?;
                if let Some(words) = words::of_step(role, &text).filter(|_| column == "text") {
                    self.index_changes.extend([IndexChange::Remove(id), IndexChange::Add(id, words.into_owned())]);
                }
                changed.insert(id, if role.is_some() { EventKind::Message } else { EventKind::ToolCall });
            }
        }
        changed.into_iter().try_for_each(|(id, kind)| self.journal(kind, session, id.0).map(drop))?;
        for column in SESSION_COLUMNS {
            let text: Option<String> =
                db.one(&format!("SELECT {column} FROM session_rows WHERE id = ?"), [session], |row| row.get(0))?;
            if let Some(text) = text.and_then(|text| scrubber.text(&text)) {
                db.change(&format!("UPDATE session_rows SET {column} = ? WHERE id = ?"), params![text, session])?;
                self.journal(EventKind::Session, session, session.0)?;
            }
        }
        Ok(())
    }

    fn scrub_column(&self, (table, column, key): (&str, &str, &str), scrubber: &Scrubber) -> Result<()> {
        let sql = format!("SELECT {key}, {column} FROM {table} WHERE {column} IS NOT NULL");
        let rows = self.store.run(|db| {
            db.all(&sql, [], |row| {
                let id: rusqlite::types::Value = row.get(0)?;
                Ok(scrubber.text(row.get_ref(1)?.as_str()?).map(|text| (id, text)))
            })
        })?;
        let sql = format!("UPDATE {table} SET {column} = ? WHERE {key} = ?");
        rows.into_iter().flatten().try_for_each(|(id, text)| self.change(&sql, params![text, id]))
    }
}
