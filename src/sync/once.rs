//! One pass over everything.

use jiff::Timestamp;

use super::{Report, Sources, Syncer};
use crate::store::{Result, Store};

/// How often to wait out the busy timeout, in a row, for another process that is writing.
const BUSY_TRIES: u32 = 24;

pub(crate) struct Synced {
    /// How many files the roots hold.
    pub files: usize,
    pub report: Report,
}

/// `progress` is told how many bytes are left, before the first transaction and after each.
pub(crate) fn sync_once(store: &Store, sources: Sources, mut progress: impl FnMut(u64)) -> Result<Synced> {
    let mut syncer = Syncer::new(store, sources);
    let (files, mut report, mut tries) = (syncer.scan(Timestamp::now())?, Report::default(), 0);
    while !syncer.is_idle() {
        progress(syncer.bytes_behind());
        match syncer.step(Timestamp::now()) {
            Ok(step) => {
                report += step;
                tries = 0;
            }
            Err(error) if error.is_busy() && tries < BUSY_TRIES => tries += 1,
            Err(error) => return Err(error),
        }
    }
    syncer.do_chores(Timestamp::now())?;
    Ok(Synced { files, report })
}
