//! Merges another archive, or a home folder from another machine, into the archive.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};

use crate::store::{self, Catalog, OtherArchive, Store, Trust};
use crate::sync::{Roots, Sources, Transfer, Transferred, damaged_pieces, first_damaged, sync_for_transfer};
use crate::sys::scratch::Scratch;

/// Where a home folder usually has its own archive.
const ARCHIVE_IN_HOME: &str = ".local/share/wakelog/sessions.db";

/// Checks all of `file` before it calls `open`, so that a refused import changes nothing. Errors call it `shown`.
pub(crate) fn import_archive(
    (file, shown): (&Path, &Path),
    machine: Option<&str>,
    open: impl FnOnce() -> Result<Store>,
    sources: &Sources,
    progress: &mut dyn FnMut(u64),
) -> Result<Transferred> {
    let (from, mut catalog) = open_sound(file, shown)?;
    if let Some(name) = machine {
        catalog.set_machine(None, name);
    }
    let transfer = checked(&from, catalog, Trust::Foreign, progress).map_err(|fault| damaged(shown, &fault))?;
    transfer.run(&open()?, sources, progress)
}

/// Imports the home's own archive, if it has one, and then the transcripts in its agents' usual folders.
///
/// Those are first synced into a temporary archive beside `archive`, because a sync takes every path for a local one.
pub(crate) fn import_home(
    home: &Path,
    machine: Option<&str>,
    archive: &Path,
    open: impl Fn() -> Result<Store>,
    sources: &Sources,
    progress: &mut dyn FnMut(u64),
) -> Result<Transferred> {
    let (mut done, its_archive) = (Transferred::default(), home.join(ARCHIVE_IN_HOME));
    let mut name = home.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let has_archive = its_archive.is_file();
    if has_archive {
        name = open_sound(&its_archive, &its_archive)?.1.machine_name().map_or(name, str::to_owned);
        done = import_archive((&its_archive, &its_archive), machine, &open, sources, progress)?;
    }

    let scratch = Scratch::beside(archive)?;
    let file = scratch.file()?;
    let in_home = Sources { roots: Roots::in_home(home).to_vec(), ..sources.clone() };
    let synced = sync_for_transfer(&Store::create(&file)?, in_home, &mut *progress)?;
    ensure!(
        synced.files > 0 || has_archive,
        "{}: no agent has transcripts here; name a copy of a home folder, or use `wakelog sync --root AGENT=DIR`",
        home.display()
    );
    let (from, mut catalog) = open_sound(&file, home)?;
    catalog.set_machine(Some(format!("folder {}", home.display())), machine.unwrap_or(&name));
    let transfer = checked(&from, catalog, Trust::Foreign, progress).map_err(|fault| damaged(home, &fault))?;
    done.add(transfer.run(&open()?, sources, progress)?);
    done.report.failed_files += synced.report.failed_files;
    Ok(done)
}

/// Returns a transfer of the catalog's originals, or the first fault in them.
pub(super) fn checked<'a>(
    from: &'a OtherArchive,
    catalog: Catalog,
    trust: Trust,
    progress: &mut dyn FnMut(u64),
) -> Result<Transfer<'a>, String> {
    let damaged = damaged_pieces(from, &catalog, progress);
    first_damaged(&catalog, &damaged).map_or(Ok(Transfer { from, catalog, damaged, trust, backup: None }), Err)
}

pub(super) fn open_sound(file: &Path, shown: &Path) -> Result<(OtherArchive, Catalog)> {
    let refused = |error: store::Error| match error.is_damage() {
        true => damaged(shown, &error.finding()),
        false => anyhow!("{}: {}; nothing was changed", shown.display(), error.finding()),
    };
    let from = OtherArchive::open(file).map_err(refused)?;
    if let Some(fault) = from.first_fault().map_err(refused)? {
        return Err(damaged(shown, &fault));
    }
    let catalog = from.catalog().map_err(refused)?;
    Ok((from, catalog))
}

pub(super) fn damaged(shown: &Path, fault: &str) -> anyhow::Error {
    anyhow!(
        "{}: {fault}; nothing was changed. Copy it again, or mend it with `wakelog repair --db FILE`",
        shown.display()
    )
}
