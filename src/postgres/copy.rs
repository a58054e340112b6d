//! Writes rows to the server: deletes the old versions, then inserts the new ones with binary COPY.
//!
//! The same code serves one row or millions, and needs no privilege to read stored text.

use std::pin::pin;

use tokio_postgres::binary_copy::BinaryCopyInWriter;
use tokio_postgres::types::Type;

use super::error::Result;
use super::remote::{RemoteState, hash_of};
use super::server::{timeout_for, with_timeout};
use super::values::{Column, Value};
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
    let copies: Vec<_> = locations().map(|location| location.copy).collect();
    if copies.is_empty() {
        return Ok(());
    }
    let kinds: Vec<&str> = locations().map(|location| location.row.kind.into()).collect();
    let keys: Vec<_> = locations().map(|location| location.row.key).collect();
    // `IS TRUE` makes each `IN` a filter instead of a join. A join that was planned while its table was small
    // would keep scanning the whole table, or a whole session, for every row.
    let sql = "WITH g AS (SELECT * FROM unnest($1::bigint[], $2::text[], $3::bigint[]) AS given (copy, kind, key)),
        a AS (DELETE FROM session_rows WHERE copy = ANY (ARRAY (SELECT copy FROM g WHERE kind = 'session'))),
        b AS (DELETE FROM step_rows WHERE key = ANY ($3) AND (copy, 'step', key) IN (TABLE g) IS TRUE),
        c AS (DELETE FROM response_rows WHERE key = ANY ($3) AND (copy, 'response', key) IN (TABLE g) IS TRUE)
        DELETE FROM refusals WHERE copy = ANY ($1) AND (copy, kind, key) IN (TABLE g) IS TRUE";
    remote.server.execute(sql, &[&copies, &kinds, &keys]).await
}

/// After a failure, the caller must roll back to the savepoint `attempt`.
async fn insert(remote: &RemoteState<'_>, rows: &[&OutgoingRow<'_>]) -> Result<()> {
    remote.server.execute_batch("SAVEPOINT attempt").await?;
    for kind in [RowKind::Session, RowKind::Step, RowKind::Response] {
        let rows: Vec<_> = rows.iter().copied().filter(|row| row.location.row.kind == kind).collect();
        copy_in(remote, &rows).await?;
    }
    remote.server.execute_batch("RELEASE attempt").await
}

/// The rows are all of one kind.
async fn copy_in(remote: &RemoteState<'_>, rows: &[&OutgoingRow<'_>]) -> Result<()> {
    let Some(OutgoingRow { location, columns }) = rows.first() else { return Ok(()) };
    let names: Vec<_> = columns.iter().map(|(name, _)| *name).collect();
    let sql = format!(
        "COPY {}_rows (copy, key, archive, session, {}) FROM STDIN BINARY",
        location.row.kind,
        names.join(", ")
    );
    let statement = remote.server.prepare(&sql).await?;
    let mut types = vec![Type::INT8; 4];
    types.extend(columns.iter().map(|(_, value)| value.sql_type()));

    with_timeout(timeout_for(rows.iter().map(|row| row.size()).sum()), async {
        let sink = remote.server.client.copy_in(&statement).await?;
        let mut writer = pin!(BinaryCopyInWriter::new(sink, &types));
        for OutgoingRow { location, columns } in rows {
            let ids = [location.copy, location.row.key, remote.archive, hash_of(location.session)]
                .map(|n| Value::Number(Some(n)));
            let values: Vec<_> = ids.iter().chain(columns.iter().map(|(_, value)| value)).collect();
            writer.as_mut().write_raw(values).await?;
        }
        writer.finish().await.map(drop)
    })
    .await
}
