//! Reads an archive of format 1 without changing it.
//!
//! Temporary views give its tables the names and columns of the current format. They belong to one connection,
//! and SQLite prefers them to tables of the same name.

use rusqlite::{Connection, Transaction};

use super::user_version;
use crate::store::error::Cause;
use crate::store::{Cached, Error, Result, Store};

const TABLES: &str = include_str!("0001/as_current.sql");
const CURRENT_VIEWS: &str = include_str!("0002/views.sql");

impl Store {
    /// Fails for an archive of format 1, which would seem to have no edit at all.
    pub fn require_edits(&self) -> Result<()> {
        if self.run(user_version)? == 1 { Err(Error::new(&self.path, Cause::NoEditsYet)) } else { Ok(()) }
    }

    pub(super) fn create_temporary_views(&self) -> Result<()> {
        self.run(|db| {
            db.execute_batch(TABLES)?;
            db.execute_batch(&CURRENT_VIEWS.replace("CREATE VIEW", "CREATE TEMP VIEW"))
        })?;
        self.has_temporary_views.set(true);
        Ok(())
    }

    /// Begins a read transaction if the archive still has format 1, so that no migration invalidates the
    /// temporary views during a read. Drops the views if one has done so already.
    pub(in crate::store) fn pin_older_format(&self) -> rusqlite::Result<Option<Transaction<'_>>> {
        if !self.has_temporary_views.get() || !self.db.is_autocommit() {
            return Ok(None);
        }
        let transaction = self.db.unchecked_transaction()?;
        if user_version(&self.db)? == 1 {
            return Ok(Some(transaction));
        }
        drop(transaction);
        drop_temporary_views(&self.db)?;
        self.has_temporary_views.set(false);
        Ok(None)
    }
}

fn drop_temporary_views(db: &Connection) -> rusqlite::Result<()> {
    let query_only: bool = db.query_row("PRAGMA query_only", [], |row| row.get(0))?;
    db.pragma_update(None, "query_only", false)?;
    for view in db.all("SELECT name FROM sqlite_temp_schema WHERE type = 'view'", [], |row| row.get::<_, String>(0))? {
        db.execute_batch(&format!("DROP VIEW temp.{view}"))?;
    }
    db.pragma_update(None, "query_only", query_only)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_1_is_read_with_every_table_and_column_of_the_current_format() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("1.db");
        std::fs::copy(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/1.db"), &path).unwrap();
        let (old, current) = (Store::read(&path).unwrap(), Store::empty(&path).unwrap());

        let sql = "SELECT t.name, c.name FROM pragma_table_list t, pragma_table_info(t.name) c
                   WHERE t.schema = 'main' AND t.type <> 'shadow' AND t.name NOT LIKE 'sqlite%'";
        let columns: Vec<(String, String)> = current.db.all(sql, [], |row| row.try_into()).unwrap();
        assert!(columns.contains(&("originals".to_owned(), "version_at".to_owned())));
        for (table, column) in columns {
            if let Err(error) = old.db.prepare(&format!("SELECT t.{column} FROM {table} t")) {
                panic!("add {table}.{column} to 0001/as_current.sql: {error}");
            }
        }
    }
}
