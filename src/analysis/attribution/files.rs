//! Finds the sessions that changed a file or a folder.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Checkout;
use crate::model::resolve;
use crate::store::{SessionId, Store};

/// In a repository, the same path in its other checkouts counts too. A relative path that names nothing here is taken
/// for the end of a path in any project.
pub(crate) fn sessions_that_changed(store: &Store, typed: &Path) -> Result<Vec<SessionId>> {
    let absolute = std::path::absolute(typed).with_context(|| format!("cannot resolve the path {typed:?}"))?;
    let absolute = PathBuf::from(resolve("", &absolute.to_string_lossy()));
    let existing = absolute.ancestors().find(|folder| folder.is_dir()).unwrap_or(&absolute);
    let folder = existing.canonicalize().with_context(|| format!("cannot read {}", existing.display()))?;
    let real: PathBuf = folder.iter().chain(absolute.strip_prefix(existing)?).collect();
    let checkout = Checkout::containing(&folder);
    let relative = checkout.git.is_some().then(|| checkout.relative(&real));
    let is_here = |path: &str| [&absolute, &real].iter().any(|it| Path::new(path).starts_with(it));

    let (mut sessions, mut workplaces) = (BTreeSet::new(), HashMap::new());
    for edit in store.edits_where(|path| is_here(path) || relative.as_ref().is_some_and(|it| path.contains(it)))? {
        let workplace = match workplaces.get(&edit.session) {
            Some(known) => known,
            None => &*workplaces.entry(edit.session).or_insert(store.workplace(edit.session)?),
        };
        let is_match =
            |path: &String| is_here(path) || relative.as_ref().is_some_and(|it| checkout.contains(it, path, workplace));
        if !sessions.contains(&edit.session) && edit.moved_from.iter().chain([&edit.path]).any(is_match) {
            sessions.insert(edit.session);
        }
    }
    if sessions.is_empty() && typed.is_relative() && !typed.exists() {
        let edits = store.edits_where(|path| Path::new(path).ancestors().any(|it| it.ends_with(typed)))?;
        sessions.extend(edits.iter().map(|edit| edit.session));
    }
    Ok(sessions.into_iter().collect())
}
