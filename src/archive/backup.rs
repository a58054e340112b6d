//! Writes a copy of the archive, or of some of its sessions.

use std::path::Path;

use anyhow::{Result, bail};

use super::import::checked;
use crate::store::{Filter, OtherArchive, Store, Trust};
use crate::sync::Sources;

/// Fills the empty file `copy`, and returns how many sessions it holds.
pub(crate) fn back_up(
    archive: &Path,
    copy: &Path,
    filter: Option<&Filter>,
    sources: &Sources,
    progress: &mut dyn FnMut(u64),
) -> Result<u64> {
    let Some(filter) = filter else {
        Store::read(archive)?.copy_to(copy, progress)?;
        return Ok(Store::read(copy)?.session_count()?);
    };
    let from = OtherArchive::open(archive)?;
    let catalog = from.catalog_of(&from.store().sessions(filter)?)?;
    let transfer = match checked(&from, catalog, Trust::Own, progress) {
        Ok(transfer) => transfer,
        Err(fault) => bail!("{}: {fault}; run `wakelog repair`", archive.display()),
    };
    // The copy has a feed of its own, so it gets its own id. Its paths are still those of this machine.
    let into = Store::create(copy)?;
    into.write_with_retry(|writer| writer.adopt_machine(&transfer.catalog))?;
    transfer.run(&into, &Sources { excluded_projects: Default::default(), ..sources.clone() }, progress)?;
    let sessions = into.session_count()?;
    into.close()?;
    Ok(sessions)
}

/// Fails unless the copy's pages are sound and its originals match their hashes.
pub(crate) fn check_backup(copy: &Path) -> Result<()> {
    let from = OtherArchive::open(copy)?;
    let fault = match from.first_fault()? {
        None => checked(&from, from.catalog()?, Trust::Own, &mut |_| {}).err(),
        fault => fault,
    };
    fault.map_or(Ok(()), |fault| bail!("the archive is damaged ({fault}); run `wakelog repair`"))
}
