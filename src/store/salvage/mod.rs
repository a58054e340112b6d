//! Collects what a damaged archive still holds.
//!
//! No page says which table it belongs to. The tables are `STRICT`, so each record is recognised by the number and
//! types of its values.

mod feed;
mod pages;

use std::collections::HashMap;
use std::path::Path;

use rusqlite::types::{Type, Value};
use rusqlite::{Connection, params_from_iter};

use self::pages::{Pages, cells};
use super::error::Cause;
use super::{Cached, Error, OtherArchive, Result, Store};

/// The tables to salvage, each with the fewest values that its records have had in any format.
const TABLES: &[(&str, usize)] = &[
    ("archive", 3),
    ("machines", 3),
    ("originals", 20),
    ("pieces", 5),
    ("file_states", 16),
    ("session_rows", 24),
    ("tombstones", 5),
    ("consumers", 8),
    ("scrub_rules", 6),
    ("indexed_scrub_rules", 5),
    ("indexed_pieces", 6),
    ("indexed_originals", 8),
    ("indexed_file_states", 9),
    ("indexed_tombstones", 3),
];

/// The first bytes of a chunk. They tell it from a block of the search index, whose record has the same types.
const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];

/// The chunks of a damaged archive. They are left in its file, and read when they are needed.
pub(super) struct ChunkPages {
    pages: Pages,
    page_of: HashMap<i64, u32>,
}

struct Table {
    name: &'static str,
    fewest_values: usize,
    has_rowid: bool,
    columns: Vec<Column>,
}

struct Column {
    name: String,
    kind: Type,
    may_be_null: bool,
    /// The column is the rowid, which the record has as a NULL.
    is_rowid: bool,
}

impl OtherArchive {
    /// Reads a file that SQLite may not be able to open. No connection of this process may have it open.
    pub fn salvage(path: &Path) -> Result<Self> {
        let pages = Pages::open(path).map_err(|cause| Error::new(path, Cause::Io(cause)))?;
        let (store, mut page_of) = (Store::empty(path)?, HashMap::new());
        store.run(|db| {
            db.execute_batch("PRAGMA query_only = OFF; BEGIN; DELETE FROM archive; DELETE FROM machines;")?;
            db.execute_batch(include_str!("indexes.sql"))?;
            let tables: Vec<_> =
                TABLES.iter().map(|table| Table::describe(db, *table)).collect::<rusqlite::Result<_>>()?;
            for (number, page) in pages.in_use().filter_map(|number| Some((number, pages.read(number)?))) {
                for cell in cells(&page, number) {
                    let Some((types, body)) = cell.shape() else { continue };
                    if let (Some(id), [Type::Null, Type::Blob], true) =
                        (cell.rowid, &*types, body.starts_with(&ZSTD_MAGIC))
                    {
                        page_of.insert(id, number);
                    } else if let Some(table) = tables.iter().find(|table| table.fits(cell.rowid.is_some(), &types))
                        && let Some(values) = pages.values(&cell)
                    {
                        table.insert(db, cell.rowid, values)?;
                    }
                }
            }
            db.execute_batch(include_str!("fill_gaps.sql"))
        })?;
        Ok(Self { store, salvaged_chunks: Some(ChunkPages { pages, page_of }) })
    }

    /// How many salvaged chunks belong to no known file.
    pub fn unplaced_chunks(&self) -> Result<usize> {
        let Some(ChunkPages { page_of, .. }) = &self.salvaged_chunks else { return Ok(0) };
        let sql = "SELECT DISTINCT chunk FROM pieces WHERE original IN (SELECT id FROM originals)";
        let placed: Vec<i64> = self.store.run(|db| db.all(sql, [], |row| row.get(0)))?;
        Ok(page_of.len() - placed.iter().filter(|chunk| page_of.contains_key(chunk)).count())
    }
}

impl ChunkPages {
    pub fn read(&self, chunk: i64) -> Option<Vec<u8>> {
        let number = *self.page_of.get(&chunk)?;
        let page = self.pages.read(number)?;
        let cell = cells(&page, number).into_iter().find(|cell| cell.rowid == Some(chunk))?;
        if let Value::Blob(data) = self.pages.values(&cell)?.pop()? { Some(data) } else { None }
    }
}

impl Table {
    fn describe(db: &Connection, (name, fewest_values): (&'static str, usize)) -> rusqlite::Result<Self> {
        let has_rowid = db.one("SELECT NOT wr FROM pragma_table_list(?)", [name], |row| row.get(0))?;
        let sql = r#"SELECT type, NOT "notnull", pk = 1, name FROM pragma_table_info(?)"#;
        let columns = db.all(sql, [name], |row| {
            let kind = match row.get_ref(0)?.as_str()? {
                "INTEGER" => Type::Integer,
                "REAL" => Type::Real,
                "TEXT" => Type::Text,
                _ => Type::Blob,
            };
            let is_rowid = has_rowid && kind == Type::Integer && row.get(2)?;
            Ok(Column { kind, may_be_null: row.get(1)?, is_rowid, name: row.get(3)? })
        })?;
        Ok(Self { name, fewest_values, has_rowid, columns })
    }

    fn fits(&self, has_rowid: bool, types: &[Type]) -> bool {
        let fits_column = |(column, kind): (&Column, &Type)| match kind {
            Type::Null => column.may_be_null || column.is_rowid,
            kind => *kind == column.kind && !column.is_rowid,
        };
        has_rowid == self.has_rowid
            && (self.fewest_values..=self.columns.len()).contains(&types.len())
            && self.columns.iter().zip(types).all(fits_column)
    }

    /// A record from before a column was added has fewer values, and gets the defaults for the rest.
    fn insert(&self, db: &Connection, rowid: Option<i64>, values: Vec<Value>) -> rusqlite::Result<()> {
        let names =
            self.columns[..values.len()].iter().map(|column| column.name.as_str()).collect::<Vec<_>>().join(", ");
        let sql = format!("INSERT OR IGNORE INTO {} ({names}) VALUES (?{})", self.name, ", ?".repeat(values.len() - 1));
        let values = self.columns.iter().zip(values).map(|(column, value)| match column {
            Column { is_rowid: true, .. } => rowid.into(),
            // The parser's state can be large, and parsing makes it again.
            Column { name, .. } if name == "state" => Value::Null,
            _ => value,
        });
        db.change(&sql, params_from_iter(values)).map(drop)
    }
}
