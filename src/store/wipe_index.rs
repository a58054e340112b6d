//! Wipes deleted words from the full-text index.
//!
//! FTS5 only marks a deleted row, in a tombstone page of each segment that holds it. The words stay until that segment
//! is merged. `optimize` would do that in one transaction, and so needs room for several copies of the index.

use jiff::Timestamp;
use rusqlite::Connection;

use super::wipe::PendingWipe;
use super::{Cached, Result, Store};

/// The segments that have tombstones. The id of a tombstone page is 2^53, plus its segment's id shifted by 37 bits.
const SEGMENTS_WITH_TOMBSTONES: &str = "SELECT (id >> 37) - 65536 FROM words_data WHERE id >= 1 << 53";

/// Has the next wipe remove the words of every row that was deleted from the index so far.
pub(super) fn schedule_index_wipe(db: &Connection) -> rusqlite::Result<()> {
    db.change(&format!("INSERT OR IGNORE INTO unwiped_segments {SEGMENTS_WITH_TOMBSTONES}"), []).map(drop)
}

impl Store {
    /// Merges until the scheduled segments are gone, in transactions that fit the free space.
    pub(super) fn wipe_index(&self) -> Result<()> {
        while self.run(|db| db.any("SELECT 1 FROM unwiped_segments", []))? {
            let pages = self.prepare_wipe_step()?;
            let mut writer = self.write(Timestamp::now())?;
            writer.with(|_, db| merge_step(db, pages))?;
            writer.commit()?;
        }
        Ok(())
    }
}

fn command(db: &Connection, name: &str, value: i64) -> rusqlite::Result<()> {
    db.change("INSERT INTO words (words, rank) VALUES (?, ?)", (name, value)).map(drop)
}

/// Merges about this many pages, and returns whether there was any work. A negative count starts a merge of all segments.
pub(super) fn merge_index(db: &Connection, pages: i64) -> rusqlite::Result<bool> {
    let before = db.total_changes();
    // The command itself counts as one change.
    command(db, "merge", pages).map(|()| db.total_changes() - before > 1)
}

fn merge_step(db: &Connection, pages: i64) -> rusqlite::Result<()> {
    // A level of the index is merged alone if this percentage of its rows is deleted. The default is 10.
    command(db, "deletemerge", 1)?;
    if !merge_index(db, pages)? {
        merge_index(db, -1)?;
    }
    command(db, "deletemerge", 10)?;
    db.change(&format!("DELETE FROM unwiped_segments WHERE id NOT IN ({SEGMENTS_WITH_TOMBSTONES})"), [])?;
    PendingWipe::FreePagesAndWal.save(db)
}
