//! Builds a sound archive from a damaged one, a backup and the files on disk, and puts it in place.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde::Serialize;

use super::import::{checked, damaged, open_sound};
use crate::model::{counted, serialize_path};
use crate::store::{OtherArchive, Store, Trust};
use crate::sync::{Loss, Sources, Transfer, damaged_pieces, sync_once};
use crate::sys::scratch::{Scratch, install};
use crate::sys::sidecar::beside;

#[derive(Serialize)]
pub(crate) struct Repaired {
    pub sessions: u64,
    pub lost: Vec<Loss>,
    /// What else is or may be lost.
    pub notes: Vec<String>,
    /// Where the damaged file is now.
    #[serde(serialize_with = "serialize_path")]
    pub damaged_archive: PathBuf,
}

/// No other process may write to `archive`. Without `reads_disk`, the folders of `sources` are not synced.
pub(crate) fn repair(
    archive: &Path,
    backup: Option<&Path>,
    sources: &Sources,
    reads_disk: bool,
    progress: &mut dyn FnMut(u64),
) -> Result<Repaired> {
    let (backup, backup_catalog) = backup.map(|file| open_sound(file, file)).transpose()?.unzip();
    let from_backup = backup.as_ref().zip(backup_catalog).map(|(from, catalog)| {
        checked(from, catalog, Trust::Own, progress).map_err(|fault| damaged(from.store().path(), &fault))
    });
    let mut from_backup = from_backup.transpose()?;
    let salvaged = OtherArchive::salvage(archive)?;
    let catalog = salvaged.catalog()?;
    let readable = match Store::read(archive) {
        Err(error) if error.is_unknown_format() => return Err(error.into()),
        opened => opened.ok(),
    };
    ensure!(
        reads_disk || backup.is_some() || salvaged.store().id().is_ok() || !catalog.originals.is_empty(),
        "{}: nothing of an archive can be read in this file; name a backup with --from",
        archive.display()
    );
    if let (Some(transfer), Ok(id)) = (&mut from_backup, salvaged.store().id())
        && !transfer.catalog.is_from_machine(&id)
    {
        transfer.trust = Trust::Foreign;
    }

    let scratch = Scratch::beside(archive)?;
    let file = scratch.file()?;
    let into = Store::create(&file)?;
    let own_backup = from_backup.as_ref().filter(|transfer| transfer.trust == Trust::Own).map(|transfer| transfer.from);
    let feeds: Vec<_> = [&salvaged].into_iter().chain(own_backup).collect();
    let has_its_id = into.continue_feed(readable.as_ref(), &feeds, Timestamp::now())?;

    // A session that was stored before its project was excluded stays until it is forgotten.
    let everything = Sources { excluded_projects: Default::default(), ..sources.clone() };
    let damaged = damaged_pieces(&salvaged, &catalog, progress);
    let transfer = Transfer { from: &salvaged, catalog, damaged, trust: Trust::Own, backup: backup.as_ref() };
    let lost = transfer.run(&into, &everything, progress)?.losses;
    let resume = |readable| into.resume_consumers(readable, &salvaged, Timestamp::now());
    let has_exact_cursors = readable.as_ref().map(resume).transpose()?.unwrap_or(false);
    from_backup.map(|transfer| transfer.run(&into, &everything, progress)).transpose()?;
    if reads_disk {
        sync_once(&into, sources.clone(), progress)?;
    }

    let mut notes = Vec::new();
    match &readable {
        Some(readable) => {
            notes.extend(readable.incomplete_parts().iter().map(|part| format!("Some of these may be lost: {part}.")))
        }
        None => notes.push(
            "The damaged file cannot be opened, so it may have held more than was found in it, the backup or on disk. \
             Any past alerts, monitor timelines and record of written training pairs are lost. If you forgot or scrubbed \
             anything that the backup does not record, run `forget` and `scrub` again."
                .to_owned(),
        ),
    }
    if let chunks @ 1.. = salvaged.unplaced_chunks()? {
        notes.push(format!("{} could not be matched to any file.", counted(chunks, "stored chunk")));
    }
    if !has_its_id {
        notes.push("The archive has a new id, so a PostgreSQL server takes it for another machine.".to_owned());
    }
    if !has_exact_cursors && into.has_consumers()? {
        notes.push("Consumers get all events again, and hooks skip those that were pending.".to_owned());
    }
    let sessions = into.session_count()?;
    into.close()?;
    drop(readable);

    let context = || format!("{}: cannot put the repaired archive in its place", archive.display());
    let damaged_archive = keep_aside(archive).with_context(context)?;
    install(file, archive, true).with_context(context)?;
    Ok(Repaired { sessions, lost, notes, damaged_archive })
}

/// Gives the archive a second name, and moves its log there. SQLite would apply that log to the new file.
fn keep_aside(archive: &Path) -> io::Result<PathBuf> {
    let aside = beside(archive, &format!(".damaged-{}", Timestamp::now().strftime("%Y%m%dT%H%M%S%.3f")));
    // With a link, there is an archive at the usual path at every moment. Some file systems have no links.
    fs::hard_link(archive, &aside).or_else(|_| fs::rename(archive, &aside))?;
    for moved in [fs::rename(beside(archive, "-wal"), beside(&aside, "-wal")), fs::remove_file(beside(archive, "-shm"))]
    {
        moved.or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })?;
    }
    Ok(aside)
}
