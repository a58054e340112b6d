//! Chooses the sessions that a request to forget applies to.

use anyhow::{Result, bail};

use crate::model::ProjectSet;
use crate::store::{Filter, Session, Store};

pub(crate) enum ForgetSelection {
    /// An id, a unique prefix of one, or `last`.
    Id(String),
    Matching(Filter),
    InProjects(ProjectSet),
}

impl ForgetSelection {
    /// The chosen sessions, without their subagents.
    pub fn sessions(&self, store: &Store) -> Result<Vec<Session>> {
        match self {
            Self::Id(id) => named(id, store),
            Self::Matching(filter) => matching(filter, store),
            Self::InProjects(projects) => {
                let sessions =
                    store.sessions_in(projects)?.into_iter().filter_map(|row| store.session(row).transpose());
                Ok(sessions.collect::<Result<_, _>>()?)
            }
        }
    }
}

/// Returns no session if the named one is forgotten already.
fn named(id: &str, store: &Store) -> Result<Vec<Session>> {
    let session = match store.find_session(id) {
        Err(error) if error.is_forgotten() => return Ok(Vec::new()),
        found => found?,
    };
    if let Some(host) = store.host_of(&session)? {
        bail!("{} is part of the transcript of {host}; forget that session instead", session.id);
    }
    Ok(vec![session])
}

/// A filter selects a session only together with all its subagents, so that no session loses a part.
fn matching(filter: &Filter, store: &Store) -> Result<Vec<Session>> {
    let mut chosen = Vec::new();
    // What cannot be undone takes a project's name exactly.
    for session in store.sessions(&Filter { limit: None, any_case: false, ..filter.clone() })? {
        if store.has_stored_parent(&session)? || store.host_of(&session)?.is_some() {
            continue;
        }
        let tree = store.with_subagents(std::slice::from_ref(&session.id))?;
        let is_recent = filter.until.is_some() && tree.iter().any(|member| member.updated_at >= filter.until);
        if !is_recent {
            chosen.push(session);
        }
    }
    chosen.truncate(filter.limit.unwrap_or(usize::MAX));
    Ok(chosen)
}
