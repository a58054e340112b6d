//! Names each session's project, and keeps the names current when the settings or the evidence change.

use std::collections::HashMap;

use jiff::Timestamp;
use rusqlite::types::FromSqlError;

use super::metadata::Metadata;
use super::{Writer, to_json};
use crate::model::{Place, ProjectNames, project_of};
use crate::store::{Cached, Result, SessionId, Store};

impl Store {
    /// Saves the `[projects]` setting. If it changed, every stored session is named again.
    pub fn set_project_names(&self, names: &ProjectNames, now: Timestamp) -> Result<()> {
        let rules = self.run(|_| to_json(&names.rules()))?;
        if self.run(|db| db.any("SELECT 1 FROM archive WHERE project_names = ?", [&rules]))? {
            return Ok(());
        }
        let mut writer = self.write(now)?;
        writer.change("UPDATE archive SET project_names = ?", [&rules])?;
        writer.with(|writer, db| writer.rename(db.all("SELECT id FROM session_rows", [], |row| row.get(0))?))?;
        // An exclusion may have matched one of the old names.
        writer.reconsider_exclusions()?;
        writer.commit().map(drop)
    }

    /// The working directories and repositories of all sessions.
    pub fn session_folders(&self) -> Result<Vec<String>> {
        let sql = "SELECT cwd FROM session_rows WHERE cwd NOTNULL UNION SELECT repository FROM session_rows WHERE repository NOTNULL";
        self.run(|db| db.all(sql, [], |row| row.get(0)))
    }

    /// Calls `find` for the directories that were never looked up, as in an archive of format 1. The write lock is
    /// taken only afterwards.
    pub fn look_up_repositories(&self, find: impl Fn(&str) -> Option<String>, now: Timestamp) -> Result<()> {
        let sql = "SELECT id, cwd FROM session_rows WHERE needs_lookup";
        let sessions: Vec<(SessionId, Option<String>)> = self.run(|db| db.all(sql, [], |row| row.try_into()))?;
        if sessions.is_empty() {
            return Ok(());
        }
        let mut found = HashMap::new();
        for cwd in sessions.iter().filter_map(|(_, cwd)| cwd.as_deref()) {
            found.entry(cwd).or_insert_with(|| find(cwd));
        }
        let mut writer = self.write(now)?;
        writer.with(|writer, db| {
            for (id, cwd) in &sessions {
                // Another process may have changed or forgotten the session meanwhile.
                if db.any("SELECT 1 FROM session_rows WHERE id = ? AND cwd IS ?", rusqlite::params![id, cwd])? {
                    let before = Metadata::of(db, *id)?;
                    let mut now = before.clone();
                    now.repository.learn_from_disk(cwd.as_deref().and_then(|cwd| found.get(cwd)?.as_deref()));
                    writer.save_metadata(*id, now, &before)?;
                }
            }
            Ok(())
        })?;
        writer.commit().map(drop)
    }
}

impl Writer<'_> {
    /// Saves a session's metadata, and renames the sessions whose project depends on it.
    pub(super) fn save_metadata(
        &mut self,
        id: SessionId,
        mut now: Metadata,
        before: &Metadata,
    ) -> rusqlite::Result<()> {
        if now.project_inputs() != before.project_inputs() {
            self.assign_project(&mut now)?;
        }
        let (cwd, repository) = (now.public.cwd.clone(), now.repository.clone());
        let mut dependents = self.write_metadata(id, now, before)?;
        if let Some(cwd) = cwd.filter(|_| repository != before.repository) {
            dependents.extend(repository.share(id, &cwd, self.db)?);
        }
        self.rename(dependents)
    }

    fn rename(&mut self, mut sessions: Vec<SessionId>) -> rusqlite::Result<()> {
        while let Some(id) = sessions.pop() {
            let before = Metadata::of(self.db, id)?;
            let mut now = before.clone();
            self.assign_project(&mut now)?;
            if now != before {
                sessions.extend(self.write_metadata(id, now, &before)?);
            }
        }
        Ok(())
    }

    pub(super) fn assign_project(&mut self, metadata: &mut Metadata) -> rusqlite::Result<()> {
        if let Some(cwd) = &metadata.public.cwd {
            metadata.repository.learn_from_sessions(cwd, self.db)?;
        }
        let sql = "SELECT project FROM session_rows WHERE id = ? AND project IS NOT NULL";
        let of_parent: Option<String> = self.db.first(sql, [metadata.public.parent], |row| row.get(0))?;
        let place = Place { project: None, ..metadata.place() };
        let name = (self.project_names()?.name_for(&place))
            .or(place.repository.as_deref().and_then(project_of))
            .or(of_parent.as_deref())
            .or(place.folder_name.as_deref());
        metadata.public.project = name.map(str::to_owned);
        Ok(())
    }

    fn project_names(&mut self) -> rusqlite::Result<&ProjectNames> {
        let names = match self.project_names.take() {
            Some(names) => names,
            None => {
                let rules: String = self.db.one("SELECT project_names FROM archive", [], |row| row.get(0))?;
                ProjectNames::new(serde_json::from_str(&rules).map_err(FromSqlError::other)?)
                    .map_err(FromSqlError::other)?
            }
        };
        Ok(self.project_names.insert(names))
    }
}
