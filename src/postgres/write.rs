//! Writes rows to the server: deletes the old versions, then inserts the new ones, a column to an array.
//!
//! The same code serves one row or millions, and needs no privilege to read stored text. COPY would be a little
//! faster, but row-level security forbids it.

use super::columns::Column;
use super::error::Result;
use super::remote::{RemoteState, hash_of};
use super::value::Value;
use crate::store::{RowKind, RowRef};

/// Identifies a row in the server.
#[derive(Clone, Copy)]
pub(super) struct RowLocation<'a> {
    pub session: &'a str,
    pub copy: i64,
    pub row: RowRef,
    /// Whether the server may already have the row. False in a session that is new to it.
    pub may_exist: bool,
}

pub(super) struct OutgoingRow<'a> {
    pub location: RowLocation<'a>,
    /// Empty for a row that is only to be deleted.
    pub columns: Vec<Column>,
}

impl OutgoingRow<'_> {
    pub fn size(&self) -> usize {
        size_of::<Self>() + self.columns.iter().map(|(_, value)| value.size()).sum::<usize>()
    }
}

/// Writes every row that the server accepts, and returns how many it refused. Those are found by bisection.
pub(super) async fn write(remote: &RemoteState<'_>, rows: &[OutgoingRow<'_>]) -> Result<usize> {
    delete(remote, rows).await?;
    let rows: Vec<_> = rows.iter().filter(|row| !row.columns.is_empty()).collect();
    let (mut untried, mut refused) = (vec![rows.as_slice()], 0);
    while let Some(rows) = untried.pop() {
        let Err(error) = insert(remote, rows).await else { continue };
        let Some(reason) = error.refusal() else { return Err(error) };
        remote.server.execute_batch("ROLLBACK TO attempt; RELEASE attempt").await?;
        if let [OutgoingRow { location, .. }] = rows {
            tracing::warn!("the server refused a {} row of {}: {reason}", location.row.kind, location.session);
            remote.add_refusal(location.copy, location.row, reason).await?;
            refused += 1;
        } else {
            let (first, second) = rows.split_at(rows.len() / 2);
            untried.extend([second, first]);
        }
    }
    Ok(refused)
}

async fn delete(remote: &RemoteState<'_>, rows: &[OutgoingRow<'_>]) -> Result<()> {
    let locations = || rows.iter().map(|row| row.location).filter(|location| location.may_exist);
    if locations().next().is_none() {
        return Ok(());
    }
    let copies = Value::list(locations().map(|location| location.copy));
    let kinds = Value::list(locations().map(|location| <&str>::from(location.row.kind)));
    let keys = Value::list(locations().map(|location| location.row.key));
    // `IS TRUE` makes each `IN` a filter instead of a join. A join that was planned while its table was small
    // would keep scanning the whole table, or a whole session, for every row.
    let sql = "WITH g AS (SELECT * FROM unnest($1::bigint[], $2::text[], $3::bigint[]) AS given (copy, kind, key)),
        a AS (DELETE FROM session_rows WHERE copy = ANY (ARRAY (SELECT copy FROM g WHERE kind = 'session'))),
        b AS (DELETE FROM step_rows WHERE key = ANY ($3) AND (copy, 'step', key) IN (TABLE g) IS TRUE),
        c AS (DELETE FROM response_rows WHERE key = ANY ($3) AND (copy, 'response', key) IN (TABLE g) IS TRUE)
        DELETE FROM refusals WHERE copy = ANY ($1) AND (copy, kind, key) IN (TABLE g) IS TRUE";
    remote.server.execute(sql, &[copies, kinds, keys]).await
}

/// After a failure, the caller must roll back to the savepoint `attempt`.
async fn insert(remote: &RemoteState<'_>, rows: &[&OutgoingRow<'_>]) -> Result<()> {
    remote.server.execute_batch("SAVEPOINT attempt").await?;
    for kind in [RowKind::Session, RowKind::Step, RowKind::Response] {
        insert_alike(remote, rows.iter().copied().filter(|row| row.location.row.kind == kind).collect()).await?;
    }
    remote.server.execute_batch("RELEASE attempt").await
}

/// The rows are all of one kind.
async fn insert_alike(remote: &RemoteState<'_>, rows: Vec<&OutgoingRow<'_>>) -> Result<()> {
    let Some(OutgoingRow { location, columns }) = rows.first() else { return Ok(()) };
    let ids = |id: fn(&RowLocation) -> i64| Value::list(rows.iter().map(|row| id(&row.location)));
    let mut values =
        vec![remote.archive.into(), ids(|it| it.copy), ids(|it| it.row.key), ids(|it| hash_of(it.session))];
    values.extend(columns.iter().enumerate().map(|(index, (_, first))| {
        Value::List(first.list_type(), rows.iter().map(|row| row.columns[index].1.clone()).collect())
    }));
    let names = Vec::from_iter(columns.iter().map(|(name, _)| *name)).join(", ");
    let arrays = Vec::from_iter((2..=values.len()).map(|number| format!("unnest(${number})"))).join(", ");
    let sql =
        format!("INSERT INTO {}_rows (archive, copy, key, session, {names}) SELECT $1, {arrays}", location.row.kind);
    remote.server.execute(&sql, &values).await
}
