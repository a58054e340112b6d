//! The files that were changed lately, and all the edits of one file.
//!
//! Within a project, a file is known by its path from its session's directory, so that worktrees share a history.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::collections::hash_map::Entry;

use jiff::Timestamp;

use crate::model::{Digest, relative_path};
use crate::store::{FileEdit, Filter, History, Result, SessionId, Store};

/// "Lately" ends with the session that brings the edits to this many.
const RECENT_EDITS: usize = 3000;

#[derive(Default)]
pub(crate) struct RecentFiles {
    /// The most recently changed first, as are each project's files.
    pub projects: Vec<ProjectFiles>,
    /// How many sessions they come from, and whether the filter lets older ones through too.
    pub sessions: usize,
    pub has_older: bool,
}

pub(crate) struct ProjectFiles {
    pub project: Option<String>,
    pub files: Vec<RecentFile>,
    pub omitted_files: usize,
}

pub(crate) struct RecentFile {
    pub path: String,
    /// A session that changed it, and the hash of its whole path there.
    pub session_id: String,
    pub key: Digest,
    pub at: Option<Timestamp>,
    pub edits: u64,
    pub sessions: u64,
    pub added: u64,
    pub removed: u64,
}

/// The filter's limit applies to each project's files.
pub(crate) fn recent(store: &Store, filter: &Filter) -> Result<RecentFiles> {
    let (mut recent, mut edits_read) = (RecentFiles::default(), 0);
    let mut projects = HashMap::<Option<String>, HashMap<String, (RecentFile, SessionId)>>::new();
    for row in store.session_lengths(filter)?.into_iter().map(|length| length.session) {
        if edits_read >= RECENT_EDITS {
            recent.has_older = true;
            break;
        }
        let mut edits = store.edits_of(row, History::Own)?;
        edits.retain(|edit| filter.covers(edit.at));
        let Some(session) = edits.first().map(|_| store.session(row)).transpose()?.flatten() else { continue };
        (recent.sessions, edits_read) = (recent.sessions + 1, edits_read + edits.len());
        let files = projects.entry(session.project).or_default();
        for edit in edits {
            let path = relative_path(&edit.path, session.cwd.as_deref());
            let (file, last_session) = files.entry(path.to_owned()).or_insert_with(|| {
                let (path, session_id, key) = (path.to_owned(), session.id.clone(), Digest::of(&edit.path));
                (RecentFile { path, session_id, key, at: None, edits: 0, sessions: 1, added: 0, removed: 0 }, row)
            });
            file.sessions += u64::from(std::mem::replace(last_session, row) != row);
            (file.at, file.edits) = (file.at.max(edit.at), file.edits + 1);
            file.added += edit.added.unwrap_or(0);
            file.removed += edit.removed.unwrap_or(0);
        }
    }
    for (project, files) in projects {
        let mut files = Vec::from_iter(files.into_values().map(|(file, _)| file));
        files.sort_by(|one, other| other.at.cmp(&one.at).then_with(|| one.path.cmp(&other.path)));
        let omitted_files = files.len().saturating_sub(filter.limit.unwrap_or(usize::MAX));
        files.truncate(files.len() - omitted_files);
        recent.projects.push(ProjectFiles { project, files, omitted_files });
    }
    recent.projects.sort_by_key(|it| (Reverse(it.files.first().map(|file| file.at)), it.project.clone()));
    Ok(recent)
}

/// Every edit of the file that `known` changed, the latest first.
pub(crate) fn history(store: &Store, known: &FileEdit) -> Result<Vec<FileEdit>> {
    let place = store.workplace(known.session)?;
    let relative = relative_path(&known.path, place.cwd.as_deref());
    let (mut places, mut edits) = (HashMap::new(), Vec::new());
    for edit in store.edits_where(|path| path.ends_with(relative))? {
        let theirs = match places.entry(edit.session) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => unknown.insert(store.workplace(edit.session)?),
        };
        let is_same = |path: &String| {
            *path == known.path
                || theirs.project == place.project && relative_path(path, theirs.cwd.as_deref()) == relative
        };
        if is_same(&edit.path) || edit.moved_from.as_ref().is_some_and(is_same) {
            edits.push(edit);
        }
    }
    edits.sort_by_key(|edit| Reverse((edit.at, edit.session, edit.position, edit.number)));
    Ok(edits)
}
