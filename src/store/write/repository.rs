//! A session's repository, from the best evidence: the disk, else its transcript, else other sessions.
//!
//! The disk comes first because it gives every agent the same answer. A remote may be named unlike its checkout.

use rusqlite::{Connection, params};

use crate::model::{Digest, Fact, folders_of, recorded_repository};
use crate::store::{Cached, Rows, SessionId};

/// The values of `session_rows.repository_rank`. Other sessions, or nothing, rank 0.
const RECORDED: u8 = 1;
pub(in crate::store) const ON_DISK: u8 = 2;

#[derive(Clone, Default, PartialEq)]
pub(super) struct Repository {
    /// The folder of the main checkout, or only its name.
    pub folder: Option<String>,
    pub rank: u8,
    pub needs_lookup: bool,
}

impl Repository {
    pub fn unknown() -> Self {
        Self { needs_lookup: true, ..Self::default() }
    }

    fn is_from_disk(&self) -> bool {
        self.rank == ON_DISK
    }

    /// Takes what these rows say about the repository of `cwd`.
    pub fn learn_from_rows(&mut self, cwd: &str, rows: &Rows) {
        let mut last_cwd = None;
        for (_, fact) in &rows.facts {
            match fact {
                Fact::Cwd(cwd) | Fact::LikelyCwd(cwd) => last_cwd = Some(cwd.as_str()),
                Fact::Repository { root, remote } if last_cwd == Some(cwd) => {
                    self.offer(RECORDED, recorded_repository(cwd, root.as_deref(), remote.as_deref()));
                }
                _ => {}
            }
        }
        if let Some((_, found)) = rows.lookups.iter().find(|(looked_up, _)| looked_up == cwd) {
            self.learn_from_disk(found.as_deref());
        }
    }

    pub fn learn_from_disk(&mut self, found: Option<&str>) {
        self.offer(ON_DISK, found);
        self.needs_lookup = false;
    }

    /// Takes the repository of a session in the same directory, else a known repository that contains it.
    pub fn learn_from_sessions(&mut self, cwd: &str, db: &Connection) -> rusqlite::Result<()> {
        let in_same_folder = |rank: u8| {
            let sql =
                "SELECT repository FROM session_rows WHERE cwd = ? AND repository_rank = ? ORDER BY id DESC LIMIT 1";
            db.first(sql, params![cwd, rank], |row| row.get::<_, String>(0))
        };
        if self.rank < ON_DISK {
            let sql = "SELECT repository FROM excluded_checkouts WHERE cwd_hash = ?";
            let found = in_same_folder(ON_DISK)?.or(db.first(sql, [Digest::of(cwd)], |row| row.get(0))?);
            self.offer(ON_DISK, found.as_deref());
        }
        if self.folder.is_none() {
            self.folder = in_same_folder(RECORDED)?;
        }
        for folder in folders_of(cwd) {
            let sql = "SELECT 1 FROM session_rows WHERE repository = ? AND repository_rank > 0";
            if self.folder.is_none() && db.any(sql, [folder])? {
                self.folder = Some(folder.to_owned());
            }
        }
        Ok(())
    }

    /// Makes this known to later sessions in `cwd`, and returns the stored ones that may learn from it.
    pub fn share(&self, owner: SessionId, cwd: &str, db: &Connection) -> rusqlite::Result<Vec<SessionId>> {
        let Some(folder) = self.folder.as_ref().filter(|_| self.rank > 0) else { return Ok(Vec::new()) };
        let sql = if self.is_from_disk() {
            db.change("DELETE FROM excluded_checkouts WHERE cwd_hash = ?", [Digest::of(cwd)])?;
            "SELECT id FROM session_rows WHERE cwd = ? AND repository_rank < 2"
        } else {
            "SELECT id FROM session_rows WHERE repository IS NULL AND repository_rank = 0 AND cwd = ?"
        };
        let mut sessions = db.all(sql, [cwd], |row| row.get(0))?;
        let sql = "SELECT 1 FROM session_rows WHERE repository = ? AND repository_rank > 0 AND id <> ?";
        if !db.any(sql, params![folder, owner])? {
            // `]` sorts after both `/` and `\`.
            let sql = "SELECT id FROM session_rows WHERE repository IS NULL AND repository_rank = 0 AND cwd BETWEEN ?1 AND ?1 || ']'";
            sessions.extend(db.all(sql, [folder], |row| row.get::<_, SessionId>(0))?);
        }
        Ok(sessions)
    }

    /// Remembers this for the directory of a session that is not stored.
    pub fn save_for_excluded(&self, cwd: &str, db: &Connection) -> rusqlite::Result<()> {
        if self.is_from_disk() {
            db.change(
                "INSERT OR REPLACE INTO excluded_checkouts VALUES (?, ?)",
                params![Digest::of(cwd), self.folder],
            )?;
        }
        Ok(())
    }

    /// The first evidence of a rank stays, so a project does not change when its folder does.
    fn offer(&mut self, rank: u8, folder: Option<&str>) {
        if let Some(folder) = folder.filter(|_| rank > self.rank) {
            (self.folder, self.rank) = (Some(folder.to_owned()), rank);
        }
    }
}
