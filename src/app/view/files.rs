//! The files that were changed lately, and one file's history.

use anyhow::Result;

use super::{Origin, Paging, View};
use crate::app::InvalidInput;
use crate::model::{Digest, FileDiff, relative_path};
use crate::query::files::{self, RecentFiles};
use crate::query::{EditReader, diff_of};
use crate::store::{Filter, History};

pub(crate) struct FileHistory {
    pub path: String,
    pub project: Option<String>,
    /// One page of its edits, the latest first.
    pub edits: Vec<(Origin, FileDiff)>,
    pub edit_count: usize,
}

impl View {
    pub fn recent_files(&self, filter: &Filter) -> Result<RecentFiles> {
        self.require_archive("for the files that were changed")?;
        let recent = self.store.snapshot(|| files::recent(&self.store, filter))?;
        Ok(RecentFiles { projects: self.masked(recent.projects), ..recent })
    }

    /// The file is named by a session that changed it and the hash of its path, so no caller passes a path.
    /// For a team, the history is that within the session and its subagents.
    pub fn file_history(&self, session: &str, key: Digest, paging: Paging) -> Result<FileHistory> {
        let (store, session) = (&self.store, self.find_with_steps(session)?);
        store.snapshot(|| {
            let mut edits = Vec::new();
            for member in store.session_tree(session.row)? {
                edits.extend(store.edits_of(member, History::Own)?);
            }
            let has_key = |path: &str| Digest::of(path) == key || Digest::of(&*self.secrets.name(path)) == key;
            let known = edits.iter().find(|edit| has_key(&edit.path));
            let known = known.ok_or_else(|| InvalidInput("this session changed no such file".to_owned()))?;
            let (all, mut reader, mut edits) = (files::history(store, known)?, EditReader::new(store), Vec::new());
            for edit in all.iter().skip(paging.offset).take(paging.limit.unwrap_or(usize::MAX)) {
                let origin = self.origin(edit.clone())?;
                let diff = self.masked(diff_of(&mut reader, edit)?).relative_to(origin.session.cwd.as_deref());
                edits.push((origin, diff));
            }
            let path = self.secrets.name(relative_path(&known.path, session.cwd.as_deref())).into_owned();
            Ok(FileHistory { path, project: self.masked(session.clone()).project, edits, edit_count: all.len() })
        })
    }
}
