//! Runs the user's SQL, and refuses anything but reads.

use std::borrow::Cow;
use std::collections::HashSet;

use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode};
use serde::Serialize;

use crate::store::error::Cause;
use crate::store::{Error, Store};

/// Pragmas whose argument says what to report, rather than what to set.
const PRAGMAS_WITH_ARGUMENT: [&str; 8] = [
    "table_info",
    "table_xinfo",
    "table_list",
    "index_list",
    "index_info",
    "index_xinfo",
    "integrity_check",
    "quick_check",
];
const PRAGMAS_WITHOUT_ARGUMENT: [&str; 9] = [
    "user_version",
    "application_id",
    "data_version",
    "page_count",
    "page_size",
    "freelist_count",
    "journal_mode",
    "database_list",
    "compile_options",
];

/// One value of a result row. A blob is written in hexadecimal.
#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum Cell<'a> {
    Null,
    Integer(i64),
    Real(f64),
    Text(Cow<'a, str>),
}

impl Store {
    /// Calls `each` with the column names and each row, and returns the names. Consumes the store, because its
    /// connection is left read-only.
    pub fn query<E: From<Error>>(
        mut self,
        sql: &str,
        mut each: impl FnMut(&[String], &[Cell]) -> Result<(), E>,
    ) -> Result<Vec<String>, E> {
        let refused = |cause: rusqlite::Error| match cause.sqlite_error_code() {
            Some(ErrorCode::AuthorizationForStatementDenied | ErrorCode::ReadOnly) => {
                Error::new(&self.path, Cause::OnlyReads)
            }
            // SQLite refuses to write to a view while it compiles the statement, with no code of its own.
            _ if cause.to_string().starts_with("cannot modify") => Error::new(&self.path, Cause::OnlyReads),
            _ => Error::new(&self.path, Cause::Query(cause)),
        };
        allow_only_reading(&mut self.db).map_err(refused)?;
        let mut statement = self.db.prepare(sql).map_err(refused)?;
        if !statement.readonly() {
            return Err(Error::new(&self.path, Cause::OnlyReads).into());
        }
        let names = deduplicate_names(statement.column_names().map(String::from).collect());
        let mut rows = statement.query([]).map_err(refused)?;
        while let Some(row) = rows.next().map_err(refused)? {
            let cells: rusqlite::Result<Vec<Cell>> =
                (0..names.len()).map(|column| row.get_ref(column).map(Cell::from)).collect();
            each(&names, &cells.map_err(refused)?)?;
        }
        Ok(names)
    }
}

/// Renames duplicate columns to `id:1`, `id:2` and so on, as SQLite does in a view.
fn deduplicate_names(names: Vec<String>) -> Vec<String> {
    let (mut taken, mut seen) = (names.iter().cloned().collect::<HashSet<_>>(), HashSet::new());
    let unique = |name: String| match seen.insert(name.clone()) {
        true => name,
        false => (1..).map(|number| format!("{name}:{number}")).find(|it| taken.insert(it.clone())).unwrap_or_default(),
    };
    names.into_iter().map(unique).collect()
}

/// `query_only` stops writes to the archive. The authorizer stops `ATTACH`, `VACUUM INTO` and the pragmas that
/// it misses.
fn allow_only_reading(db: &mut Connection) -> rusqlite::Result<()> {
    db.pragma_update(None, "query_only", true)?;
    db.authorizer(Some(|context: AuthContext| match context.action {
        AuthAction::Pragma { pragma_name, pragma_value } => {
            let name = pragma_name.to_lowercase();
            let reads = PRAGMAS_WITH_ARGUMENT.contains(&name.as_str())
                || pragma_value.is_none() && PRAGMAS_WITHOUT_ARGUMENT.contains(&name.as_str());
            if reads { Authorization::Allow } else { Authorization::Deny }
        }
        AuthAction::Attach { .. } | AuthAction::Transaction { .. } | AuthAction::Savepoint { .. } => {
            Authorization::Deny
        }
        _ => Authorization::Allow,
    }))
}

impl<'a> From<ValueRef<'a>> for Cell<'a> {
    fn from(value: ValueRef<'a>) -> Self {
        match value {
            ValueRef::Null => Self::Null,
            ValueRef::Integer(number) => Self::Integer(number),
            ValueRef::Real(number) => Self::Real(number),
            ValueRef::Text(text) => Self::Text(String::from_utf8_lossy(text)),
            ValueRef::Blob(bytes) => Self::Text(bytes.iter().map(|byte| format!("{byte:02x}")).collect()),
        }
    }
}
