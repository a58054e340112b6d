//! Keeps forgotten sessions and excluded projects out of the archive.

use rusqlite::params;

use super::Writer;
use super::metadata::Metadata;
use crate::model::{Fact, ProjectSet};
use crate::store::forget::remove_session;
use crate::store::wipe::PendingWipe;
use crate::store::{Cached, Result, Rows, SessionId, Store};

impl Store {
    /// The projects that the last sync excluded.
    pub fn excluded_projects(&self) -> Result<ProjectSet> {
        self.run(|db| {
            let patterns: String = db.one("SELECT excluded_projects FROM archive", [], |row| row.get(0))?;
            ProjectSet::new(patterns.lines().map(String::from).collect())
                .map_err(|error| rusqlite::types::FromSqlError::other(error).into())
        })
    }

    /// Saves the excluded projects. If they changed, the next sync checks the refused files again.
    pub fn set_excluded_projects(&self, excluded: &ProjectSet, now: jiff::Timestamp) -> Result<()> {
        let patterns = excluded.patterns().join("\n");
        if self.run(|db| db.any("SELECT 1 FROM archive WHERE excluded_projects = ?", [&patterns]))? {
            return Ok(());
        }
        let writer = self.write(now)?;
        writer.change("UPDATE archive SET excluded_projects = ?", [&patterns])?;
        writer.reconsider_exclusions()?;
        writer.commit().map(drop)
    }
}

impl Writer<'_> {
    pub(super) fn reconsider_exclusions(&self) -> Result<()> {
        self.change("DELETE FROM tombstones WHERE reason = 'excluded'", [])?;
        self.recheck_refused_files()
    }

    pub(in crate::store) fn recheck_refused_files(&self) -> Result<()> {
        self.change(
            "UPDATE file_states SET stamp = NULL WHERE path IN (SELECT path FROM file_states WHERE refused)",
            [],
        )?;
        // An index of titles must be reread from its start, to get the entries that were skipped.
        self.change(
            "UPDATE file_states SET stamp = NULL WHERE original IN (SELECT id FROM originals WHERE NOT kept)",
            [],
        )?;
        self.change("UPDATE originals SET parser = 0, version = version + 1 WHERE NOT kept", [])
    }

    /// Whether these rows may be stored. A session is also refused if its parent is, or the session whose
    /// directory it takes.
    pub fn admits(&mut self, agent: &str, rows: &Rows, excluded: &ProjectSet) -> Result<bool> {
        let name = rows.session.id.as_str();
        self.with(|writer, db| {
            if db.any("SELECT 1 FROM tombstones WHERE agent = ? AND name = ?", [agent, name])? {
                return Ok(false);
            }
            let mut refused = false;
            for (_, fact) in &rows.facts {
                if let Fact::Parent(parent) | Fact::CwdOf(parent) = fact {
                    let sql = "INSERT OR IGNORE INTO tombstones SELECT agent, ?1, ?1, reason, root FROM tombstones WHERE agent = ?2 AND name = ?3";
                    refused |= db.change(sql, [name, agent, &parent.id])? > 0;
                }
            }
            if !refused && !excluded.is_empty() && writer.is_excluded(agent, rows, excluded)? {
                db.change("INSERT INTO tombstones VALUES (?1, ?2, ?2, 'excluded', ?2)", [agent, name])?;
                refused = true;
            }
            if refused {
                writer.remove_placeholders(agent, name)?;
            }
            Ok(!refused)
        })
    }

    /// Judges the session by the place that it would have if these rows were stored.
    fn is_excluded(&mut self, agent: &str, rows: &Rows, excluded: &ProjectSet) -> rusqlite::Result<bool> {
        let sql = "SELECT id FROM session_rows WHERE agent = ? AND name = ?";
        let id = self.db.first(sql, [agent, &rows.session.id], |row| row.get(0))?;
        let mut metadata = id.map(|id| Metadata::of(self.db, id)).transpose()?.unwrap_or_default();
        for (_, fact) in &rows.facts {
            match fact {
                Fact::Cwd(cwd) | Fact::LikelyCwd(cwd) if metadata.public.cwd.is_none() => metadata.set_cwd(cwd),
                Fact::Project(name) if metadata.folder_name.is_none() => metadata.folder_name = Some(name.clone()),
                _ => {}
            }
        }
        if let Some(cwd) = &metadata.public.cwd {
            metadata.repository.learn_from_rows(cwd, rows);
        }
        self.assign_project(&mut metadata)?;
        let is_excluded = excluded.matches(&metadata.place());
        if let Some(cwd) = metadata.public.cwd.as_ref().filter(|_| is_excluded && !metadata.visible) {
            metadata.repository.save_for_excluded(cwd, self.db)?;
        }
        Ok(is_excluded)
    }

    /// Removes what was stored before the session was known to be refused, such as a side file, a title or half
    /// of a first line. A session that is already visible stays until it is forgotten.
    fn remove_placeholders(&self, agent: &str, name: &str) -> rusqlite::Result<()> {
        let sql = "SELECT s.id FROM session_rows top JOIN session_rows s ON s.id = top.id OR s.parent = top.id
                   WHERE top.agent = ? AND top.name = ? AND (NOT s.visible OR s.last_position = 0 AND s.project IS NULL)";
        for id in self.db.all(sql, params![agent, name], |row| row.get::<_, SessionId>(0))? {
            remove_session(self.db, id)?;
            PendingWipe::Wal.save(self.db)?;
        }
        Ok(())
    }
}
