//! Reads the columns of an agent's database, which vary by version, and writes them into an export.

use rusqlite::types::ValueRef;
use rusqlite::{Connection, Row};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

pub(crate) fn has_column(database: &Connection, table: &str, column: &str) -> rusqlite::Result<bool> {
    database.prepare_cached("SELECT 1 FROM pragma_table_info(?1) WHERE name = ?2")?.exists([table, column])
}

/// `None` for a column that is missing, empty or not text.
pub(crate) fn text_column(row: &Row, column: &str) -> Option<String> {
    match row.get_ref(column) {
        Ok(ValueRef::Text(bytes)) if !bytes.is_empty() => Some(String::from_utf8_lossy(bytes).into()),
        _ => None,
    }
}

/// Accepts a whole number stored as an integer, a real or text. Anything else gives `None`.
pub(crate) fn count_column(row: &Row, column: &str) -> Option<u32> {
    let number: f64 = row.get(column).ok().or_else(|| text_column(row, column)?.parse().ok())?;
    Some(number as u32).filter(|&count| f64::from(count) == number)
}

/// A column's JSON as it is, for an export. Anything else becomes a string, which the reader reports as damaged.
pub(crate) fn json_or_string(column: &[u8]) -> Box<RawValue> {
    let text = String::from_utf8_lossy(column);
    let text = text.trim_start_matches('\u{feff}');
    serde_json::from_str(text).or_else(|_| to_raw_value(text)).unwrap_or_default()
}

/// Serializes a value as a whole export.
pub(crate) fn to_json(value: &impl Serialize) -> rusqlite::Result<Vec<u8>> {
    let mut export = Vec::new();
    write_json(&mut export, value).map(|()| export)
}

/// Appends JSON to an export.
pub(crate) fn write_json(export: &mut Vec<u8>, value: &impl Serialize) -> rusqlite::Result<()> {
    serde_json::to_writer(export, value).map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))
}
