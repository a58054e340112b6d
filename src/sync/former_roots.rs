//! Checks the files that lie in no current root, such as those of the machine that the archive was copied from.

use std::path::Path;

use super::roots::AgentRoot;
use crate::store::{FileId, Result, Store};
use crate::sys::stall;
use crate::watch::is_absence;

/// The files outside `roots` that the archive takes to be on disk, and that are not.
pub(super) fn files_gone(store: &Store, roots: &[AgentRoot]) -> Result<Vec<FileId>> {
    let mut gone = Vec::new();
    for agent in crate::agents::ALL.iter().map(|agent| agent.name()) {
        let mut paths = store.paths_on_disk(agent)?;
        for root in roots.iter().filter(|root| root.agent.name() == agent) {
            paths.retain(|path| !path.starts_with(root.top()));
        }
        let Some(folder) = paths.first().and_then(|path| path.parent()).map(Path::to_owned) else { continue };
        let absent = stall::call(&folder, move || {
            paths.retain(|path| {
                stall::progress();
                path.metadata().is_err_and(|error| is_absence(&error))
            });
            paths
        });
        gone.extend(absent.into_iter().flatten().map(|path| FileId { agent, path, part: String::new() }));
    }
    Ok(gone)
}
