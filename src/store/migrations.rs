//! The archive's formats, and the migration from each to the next.

mod older_format;
mod reindex;
mod vacuum;

use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, Transaction, TransactionBehavior};

use super::error::Cause;
use super::machines::update_local_name;
use super::open::BUSY_TIMEOUT;
use super::{Cached, Error, LOCK_TIMEOUT, Result, Store, beside, while_busy};
use crate::sys::disk::free_space;
use crate::sys::lock::{AlreadyRunning, Lock};
use crate::sys::retry::retry_until;

/// Receives the share of the work that is done, from 0 to 1.
type Progress<'a> = &'a mut dyn FnMut(f64);

enum Step {
    /// Runs in one transaction.
    Sql(&'static str),
    /// Converts existing data, so a new archive skips it. It must be safe to run again after a kill.
    Rust {
        convert: fn(&Store, Progress) -> Result<()>,
        /// Its share of the progress bar, relative to the other steps.
        weight: f64,
    },
}

/// Format N is the result of the first N migrations. A released migration must never change.
///
/// A migration's first step is SQL and sets the format, which shuts out older programs. The archive must be
/// readable in that format after each step.
const MIGRATIONS: &[&[Step]] = &[
    &[Step::Sql(concat!(
        include_str!("migrations/0001/archive.sql"),
        include_str!("migrations/0001/monitor.sql"),
        include_str!("migrations/0001/feed.sql"),
    ))],
    &[
        Step::Sql(concat!(
            include_str!("migrations/0002/tables.sql"),
            include_str!("migrations/0002/step_runs.sql"),
            include_str!("migrations/0002/edits.sql"),
            include_str!("migrations/0002/attention.sql"),
            include_str!("migrations/0002/views.sql"),
            include_str!("migrations/0002/index.sql"),
        )),
        Step::Rust { convert: name_machine, weight: 1.0 },
        Step::Rust { convert: reindex::fill_new_index, weight: 60.0 },
        Step::Sql("DROP TABLE words; ALTER TABLE new_words RENAME TO words;"),
        Step::Rust { convert: vacuum::enable_incremental_vacuum, weight: 40.0 },
    ],
];

pub(crate) const FORMAT: usize = MIGRATIONS.len();

/// "wklg", in the file's header.
const APPLICATION_ID: i32 = 0x776b_6c67;

/// The free space that a migration needs, as a percentage of the archive's size. `VACUUM` writes one copy to a
/// temporary file and one to the WAL, and the new index takes the rest.
const SPACE_NEEDED_PERCENT: u64 = 250;

/// What to do with an empty database file.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum IfEmpty {
    Initialize,
    Refuse,
}

/// A step that has yet to run.
struct PendingStep {
    format: usize,
    /// Counted from 1 within its migration.
    number: usize,
    step: &'static Step,
}

impl Store {
    /// Migrates the archive in place, unless it is up to date. Call it before writing.
    ///
    /// Waits if another process is migrating it, and resumes a migration that was interrupted.
    pub fn upgrade(&self, progress: Progress) -> Result<()> {
        if self.pending_steps()?.is_empty() {
            return Ok(());
        }
        // This connection's temporary views would shadow the tables that the steps change.
        let store = Self::connect_for_migration(&self.path)?;
        let _lock = lock_for_upgrade(&self.path)?;
        let steps = store.pending_steps()?;
        if steps.is_empty() {
            return Ok(());
        }
        // A daemon upgrades before it takes its lock, so one that holds the lock now is older.
        if let Some(pid) = Lock::holder(&self.path, Lock::DAEMON) {
            return Err(Error::new(&self.path, Cause::OlderDaemon { pid: pid.as_raw(), format: FORMAT }));
        }
        store.check_space()?;
        tracing::info!("upgrading {} to format {FORMAT}", self.path.display());
        store.use_wal()?;
        let (mut done, total) = (0.0, steps.iter().map(PendingStep::weight).sum::<f64>());
        progress(0.0);
        for pending in &steps {
            if let Step::Rust { convert, weight } = pending.step {
                while_busy(LOCK_TIMEOUT, || convert(&store, &mut |share| progress((done + share * weight) / total)))?;
                done += weight;
            }
            while_busy(LOCK_TIMEOUT, || store.in_transaction(|db| pending.finish(db)))?;
        }
        store.maintain_wal()
    }

    /// Makes the archive readable through this connection. Only an empty file is ever written to.
    pub(super) fn adopt_format(&self, if_empty: IfEmpty) -> Result<()> {
        match self.format()? {
            0 if if_empty == IfEmpty::Refuse => Err(Error::new(&self.path, Cause::Blank)),
            0 => self.initialize(),
            FORMAT => Ok(()),
            _ => self.create_temporary_views(),
        }
    }

    /// Fails if a newer wakelog has migrated the archive since it was opened. Call it with the write lock held.
    pub(super) fn check_format(&self) -> Result<()> {
        self.refuse_newer(self.run(user_version)?).map(drop)
    }

    fn initialize(&self) -> Result<()> {
        // This setting takes effect only before the first page is written, which the switch to WAL does.
        while_busy(BUSY_TIMEOUT, || self.run(|db| db.pragma_update(None, "auto_vacuum", "INCREMENTAL")))?;
        self.use_wal()?;
        self.in_transaction(|db| {
            // The format is read again under the lock, since several processes may start at once.
            if user_version(db)? > 0 {
                return Ok(());
            }
            for step in MIGRATIONS.iter().copied().flatten() {
                if let Step::Sql(sql) = step {
                    db.execute_batch(sql)?;
                }
            }
            db.pragma_update(None, "application_id", APPLICATION_ID)?;
            db.pragma_update(None, "user_version", FORMAT)
        })
    }

    fn pending_steps(&self) -> Result<Vec<PendingStep>> {
        self.snapshot(|| {
            let (found, mut steps_done) = (self.format()?, usize::MAX);
            if self.run(|db| db.table_exists(None, c"migration"))? {
                steps_done = self.run(|db| db.one("SELECT steps_done FROM migration", [], |row| row.get(0)))?;
            }
            let all = (1..).zip(MIGRATIONS).flat_map(|(format, steps)| {
                (1..).zip(*steps).map(move |(number, step)| PendingStep { format, number, step })
            });
            Ok(all.filter(|it| (it.format, it.number) > (found, steps_done)).collect())
        })
    }

    fn check_space(&self) -> Result<()> {
        let needed = self.database_bytes()? * SPACE_NEEDED_PERCENT / 100;
        // The WAL that an interrupted migration left is written over.
        let wal = beside(&self.path, "-wal").metadata().map_or(0, |wal| wal.len());
        match free_space(&self.path) {
            Some(free) if free + wal < needed => {
                Err(Error::new(&self.path, Cause::NoSpaceToUpgrade { needed, missing: needed - free - wal }))
            }
            _ => Ok(()),
        }
    }

    fn database_bytes(&self) -> Result<u64> {
        let sql = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
        self.run(|db| db.one(sql, [], |row| row.get(0)))
    }

    fn in_transaction<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        self.run(|db| {
            let transaction = Transaction::new_unchecked(db, TransactionBehavior::Immediate)?;
            let outcome = work(db)?;
            transaction.commit().map(|()| outcome)
        })
    }

    fn format(&self) -> Result<usize> {
        let (application, found, has_tables): (i32, usize, bool) = self.run(|db| {
            let sql = "SELECT application_id, user_version, EXISTS (SELECT 1 FROM sqlite_schema) FROM pragma_application_id, pragma_user_version";
            db.query_row(sql, [], |row| row.try_into())
        })?;
        if application != APPLICATION_ID && (has_tables || found > 0) {
            return Err(Error::new(&self.path, Cause::Foreign));
        }
        self.refuse_newer(found)
    }

    fn refuse_newer(&self, found: usize) -> Result<usize> {
        if found > FORMAT {
            return Err(Error::new(&self.path, Cause::Newer { found, known: FORMAT }));
        }
        Ok(found)
    }
}

impl PendingStep {
    fn weight(&self) -> f64 {
        match self.step {
            Step::Sql(_) => 0.0,
            Step::Rust { weight, .. } => *weight,
        }
    }

    /// Runs the step's SQL, if any, and records that the step is done. The table `migration` exists only while a
    /// migration is unfinished.
    fn finish(&self, db: &Connection) -> rusqlite::Result<()> {
        if let Step::Sql(sql) = self.step {
            db.execute_batch(sql)?;
        }
        db.execute_batch("DROP TABLE IF EXISTS migration")?;
        if self.number < MIGRATIONS[self.format - 1].len() {
            db.execute_batch(&format!("CREATE TABLE migration AS SELECT {} AS steps_done", self.number))?;
        }
        db.pragma_update(None, "user_version", self.format)
    }
}

/// Format 1 read every session on the machine that the archive is on, as far as anyone can tell.
fn name_machine(store: &Store, _: Progress) -> Result<()> {
    store.in_transaction(|db| db.change("UPDATE session_rows SET machine_name = ?", [update_local_name(db)?]).map(drop))
}

fn user_version(db: &Connection) -> rusqlite::Result<usize> {
    db.one("PRAGMA user_version", [], |row| row.get(0))
}

fn lock_for_upgrade(archive: &Path) -> Result<Lock> {
    let take = || Lock::take(archive, "upgrade", "an upgrade");
    let is_held = |taken: &anyhow::Result<Lock>| taken.as_ref().is_err_and(|error| error.is::<AlreadyRunning>());
    let mut taken = take();
    if is_held(&taken) {
        tracing::warn!("waiting for another process to upgrade {}", archive.display());
        taken = retry_until(Duration::MAX, take, is_held);
    }
    taken.map_err(|error| Error::new(archive, Cause::CannotUpgrade(error.root_cause().to_string())))
}
