//! Fills the full-text index of format 2. Searches use the old index meanwhile.

use rusqlite::{Connection, params};

use super::Progress;
use crate::store::{Cached, Result, Store, words};

/// The text that one transaction indexes. A kill loses at most this much work.
const BATCH_BYTES: usize = 16 << 20;

pub(super) fn fill_new_index(store: &Store, progress: Progress) -> Result<()> {
    let last: f64 = store.run(|db| db.one("SELECT coalesce(max(id), 0) FROM steps", [], |row| row.get(0)))?;
    while let Some(reached) = store.in_transaction(index_batch)? {
        progress(reached as f64 / last);
    }
    // Otherwise later appends would merge the batches' segments, a few pages each.
    store.run(|db| db.execute_batch("INSERT INTO new_words (new_words) VALUES ('optimize')"))
}

/// Indexes the steps after the last indexed one. Returns the id at which it stopped, or `None` at the end.
fn index_batch(db: &Connection) -> rusqlite::Result<Option<i64>> {
    let indexed: i64 = db.one("SELECT coalesce(max(id), 0) FROM new_words_docsize", [], |row| row.get(0))?;
    let mut steps = db.prepare("SELECT id, role, text FROM steps WHERE id > ? AND position > 0 ORDER BY id")?;
    let (mut rows, mut bytes) = (steps.query([indexed])?, 0);
    while let Some(row) = rows.next()? {
        let (id, text): (i64, _) = (row.get(0)?, row.get_ref(2)?.as_str()?);
        let Some(words) = words::of_step(row.get(1)?, text) else { continue };
        db.change("INSERT INTO new_words (rowid, text) VALUES (?, ?)", params![id, words.as_ref()])?;
        bytes += text.len();
        if bytes >= BATCH_BYTES {
            return Ok(Some(id));
        }
    }
    Ok(None)
}
