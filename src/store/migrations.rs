//! Brings an archive's format up to date, in place.

use rusqlite::{Transaction, TransactionBehavior};

use super::error::Cause;
use super::{Cached, Error, Result, Store};

/// Format N is the result of the first N migrations. The statements of a released migration must never change.
const MIGRATIONS: &[&str] = &[
    concat!(
        include_str!("migrations/0001/archive.sql"),
        include_str!("migrations/0001/monitor.sql"),
        include_str!("migrations/0001/feed.sql"),
    ),
    concat!(include_str!("migrations/0002/tables.sql"), include_str!("migrations/0002/views.sql")),
];

/// "wklg", in the file's header.
const APPLICATION_ID: i32 = 0x776b_6c67;

/// What to do with an empty database file.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum IfEmpty {
    Initialize,
    Refuse,
}

impl Store {
    pub(super) fn migrate(&self, if_empty: IfEmpty) -> Result<()> {
        match self.format(MIGRATIONS.len())? {
            0 if if_empty == IfEmpty::Refuse => Err(Error::new(&self.path, Cause::Blank)),
            found if found == MIGRATIONS.len() => Ok(()),
            _ => self.migrate_through(MIGRATIONS),
        }
    }

    /// Fails if a newer wakelog has migrated the archive since it was opened. Call it with the write lock held.
    pub(super) fn check_format(&self) -> Result<()> {
        let found = self.run(|db| db.one("PRAGMA user_version", [], |row| row.get(0)))?;
        self.refuse_newer(found, MIGRATIONS.len()).map(drop)
    }

    fn migrate_through(&self, migrations: &[&str]) -> Result<()> {
        self.use_wal()?;
        // The format is read again under the lock, since several processes may start at once.
        let transaction = Transaction::new_unchecked(&self.db, TransactionBehavior::Immediate)
            .map_err(|cause| Error::sqlite(&self.path, cause))?;
        let done = self.format(migrations.len())?;
        self.run(|db| {
            migrations[done..].iter().try_for_each(|migration| db.execute_batch(migration))?;
            db.pragma_update(None, "application_id", APPLICATION_ID)?;
            db.pragma_update(None, "user_version", migrations.len())?;
            transaction.commit()
        })
    }

    fn format(&self, known: usize) -> Result<usize> {
        let (application, found, has_tables): (i32, usize, bool) = self.run(|db| {
            let sql = "SELECT application_id, user_version, EXISTS (SELECT 1 FROM sqlite_schema) FROM pragma_application_id, pragma_user_version";
            db.query_row(sql, [], |row| row.try_into())
        })?;
        if application != APPLICATION_ID && (has_tables || found > 0) {
            return Err(Error::new(&self.path, Cause::Foreign));
        }
        self.refuse_newer(found, known)
    }

    fn refuse_newer(&self, found: usize, known: usize) -> Result<usize> {
        if found > known {
            return Err(Error::new(&self.path, Cause::Newer { found, known }));
        }
        Ok(found)
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    const LATER: &str = "CREATE TABLE later (n INTEGER); UPDATE archive SET excluded_projects = 'migrated';";
    const ENDLESS: &str = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) INSERT INTO later SELECT i FROM n WHERE i < 2000000 OR i < 0;";

    #[test]
    fn a_migration_killed_halfway_leaves_the_old_format_and_runs_again() {
        if let Some(path) = std::env::var_os("MIGRATE_FOR_EVER") {
            let store = Store::open(path.as_ref()).unwrap();
            store.migrate_through(&[MIGRATIONS, &[LATER, ENDLESS]].concat()).unwrap();
        }
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("sessions.db");
        let id = Store::create(&path).unwrap().id().unwrap();

        let mut migrating = Command::new(std::env::current_exe().unwrap())
            .args(["--exact", std::thread::current().name().unwrap()])
            .env("MIGRATE_FOR_EVER", &path)
            .stdout(std::process::Stdio::null())
            .spawn()
            .unwrap();
        let log = crate::store::beside(&path, "-wal");
        while log.metadata().map_or(0, |log| log.len()) < 1 << 20 {
            assert!(migrating.try_wait().unwrap().is_none(), "the migration ended by itself");
            std::thread::yield_now();
        }
        migrating.kill().unwrap();
        migrating.wait().unwrap();

        let marker = |store: &Store| {
            store.db.one("SELECT excluded_projects FROM archive", [], |row| row.get::<_, String>(0)).unwrap()
        };
        let store = Store::open(&path).unwrap();
        assert_eq!((store.id().unwrap(), marker(&store)), (id, String::new()));
        store.migrate_through(&[MIGRATIONS, &[LATER]].concat()).unwrap();
        assert_eq!(marker(&store), "migrated");
        assert!(store.check_format().unwrap_err().is_fatal());
    }
}
