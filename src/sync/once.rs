//! A single sync of all roots.

use std::collections::BTreeSet;
use std::path::PathBuf;

use jiff::Timestamp;

use super::{Report, Sources, Syncer};
use crate::store::{LOCK_TIMEOUT, Result, Store, while_busy};

pub(crate) struct Synced {
    /// How many files the roots hold.
    pub files: usize,
    pub report: Report,
    /// The roots that were skipped because they did not respond. Each also counts as a failed file.
    pub unresponsive: BTreeSet<PathBuf>,
}

/// `progress` gets the number of bytes left, before each transaction.
pub(crate) fn sync_once(store: &Store, sources: Sources, progress: impl FnMut(u64)) -> Result<Synced> {
    run(Syncer::new(store, sources), progress)
}

/// Stores only files and their sessions. That is all that a transfer takes from an archive, and far less to write.
pub(crate) fn sync_for_transfer(store: &Store, sources: Sources, progress: impl FnMut(u64)) -> Result<Synced> {
    run(Syncer::new(store, sources).without_records(), progress)
}

fn run(mut syncer: Syncer, mut progress: impl FnMut(u64)) -> Result<Synced> {
    let (mut files, mut report) = (syncer.scan(Timestamp::now())?, Report::default());
    let mut finish = |syncer: &mut Syncer| -> Result<()> {
        while !syncer.is_idle() {
            report += while_busy(LOCK_TIMEOUT, || {
                progress(syncer.bytes_behind());
                syncer.step(Timestamp::now())
            })?;
        }
        Ok(())
    };
    finish(&mut syncer)?;
    // The sessions that were just read may name projects in which other agents keep transcripts.
    files += syncer.add_new_projects()?;
    finish(&mut syncer)?;
    syncer.run_maintenance(Timestamp::now())?;
    let unresponsive = syncer.take_skipped_roots();
    report.failed_files += unresponsive.len() as u64;
    Ok(Synced { files, report, unresponsive })
}
