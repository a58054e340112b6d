//! Writes rows: deletes what the server had of them, and streams in the new with binary COPY.
//!
//! That is one path for one row and for millions, and it needs no right to read any text back.

use std::pin::pin;

use tokio_postgres::binary_copy::BinaryCopyInWriter;
use tokio_postgres::types::Type;

use super::error::Result;
use super::ledger::{Ledger, hash_of};
use super::server::{patience_for, within};
use super::values::{Column, Value};
use crate::store::{RowKind, RowRef};

/// Where a row goes.
#[derive(Clone, Copy)]
pub(super) struct Slot<'a> {
    pub session: &'a str,
    pub copy: i64,
    pub row: RowRef,
    /// False in a session that is new to the server.
    pub may_be_taken: bool,
}

pub(super) struct Outgoing<'a> {
    pub slot: Slot<'a>,
    /// Empty for a row that is only to be deleted.
    pub columns: Vec<Column>,
}

impl Outgoing<'_> {
    pub fn size(&self) -> usize {
        size_of::<Self>() + self.columns.iter().map(|(_, value)| value.size()).sum::<usize>()
    }
}

/// Returns how many rows the server refused. Those are found by halving, and all others written.
pub(super) async fn write(ledger: &Ledger<'_>, rows: &[Outgoing<'_>]) -> Result<usize> {
    delete(ledger, rows).await?;
    let rows: Vec<_> = rows.iter().filter(|row| !row.columns.is_empty()).collect();
    let (mut untried, mut refused) = (vec![rows.as_slice()], 0);
    while let Some(rows) = untried.pop() {
        let Err(error) = insert(ledger, rows).await else { continue };
        let Some(reason) = error.refusal() else { return Err(error) };
        ledger.server.script("ROLLBACK TO attempt; RELEASE attempt").await?;
        if let [Outgoing { slot, .. }] = rows {
            tracing::warn!("the server refused a {} row of {}: {reason}", slot.row.kind, slot.session);
            ledger.add_refusal(slot.copy, slot.row, reason).await?;
            refused += 1;
        } else {
            let (first, second) = rows.split_at(rows.len() / 2);
            untried.extend([second, first]);
        }
    }
    Ok(refused)
}

async fn delete(ledger: &Ledger<'_>, rows: &[Outgoing<'_>]) -> Result<()> {
    let slots = || rows.iter().map(|row| row.slot).filter(|slot| slot.may_be_taken);
    let copies: Vec<_> = slots().map(|slot| slot.copy).collect();
    if copies.is_empty() {
        return Ok(());
    }
    let kinds: Vec<&str> = slots().map(|slot| slot.row.kind.into()).collect();
    let keys: Vec<_> = slots().map(|slot| slot.row.key).collect();
    // `IS TRUE` makes each `IN` a filter. As a join, one that was planned while its table was small
    // would go on reading all of the table, or of a session, for every row.
    let sql = "WITH g AS (SELECT * FROM unnest($1::bigint[], $2::text[], $3::bigint[]) AS given (copy, kind, key)),
        a AS (DELETE FROM session_rows WHERE copy = ANY (ARRAY (SELECT copy FROM g WHERE kind = 'session'))),
        b AS (DELETE FROM step_rows WHERE key = ANY ($3) AND (copy, 'step', key) IN (TABLE g) IS TRUE),
        c AS (DELETE FROM response_rows WHERE key = ANY ($3) AND (copy, 'response', key) IN (TABLE g) IS TRUE)
        DELETE FROM refusals WHERE copy = ANY ($1) AND (copy, kind, key) IN (TABLE g) IS TRUE";
    ledger.server.change(sql, &[&copies, &kinds, &keys]).await
}

/// If it fails, the savepoint `attempt` is left to roll back to.
async fn insert(ledger: &Ledger<'_>, rows: &[&Outgoing<'_>]) -> Result<()> {
    ledger.server.script("SAVEPOINT attempt").await?;
    for kind in [RowKind::Session, RowKind::Step, RowKind::Response] {
        let rows: Vec<_> = rows.iter().copied().filter(|row| row.slot.row.kind == kind).collect();
        copy_in(ledger, &rows).await?;
    }
    ledger.server.script("RELEASE attempt").await
}

/// The rows are all of one kind.
async fn copy_in(ledger: &Ledger<'_>, rows: &[&Outgoing<'_>]) -> Result<()> {
    let Some(Outgoing { slot, columns }) = rows.first() else { return Ok(()) };
    let names: Vec<_> = columns.iter().map(|(name, _)| *name).collect();
    let sql =
        format!("COPY {}_rows (copy, key, archive, session, {}) FROM STDIN BINARY", slot.row.kind, names.join(", "));
    let statement = ledger.server.prepare(&sql).await?;
    let mut types = vec![Type::INT8; 4];
    types.extend(columns.iter().map(|(_, value)| value.sql_type()));

    within(patience_for(rows.iter().map(|row| row.size()).sum()), async {
        let sink = ledger.server.client.copy_in(&statement).await?;
        let mut writer = pin!(BinaryCopyInWriter::new(sink, &types));
        for Outgoing { slot, columns } in rows {
            let whose =
                [slot.copy, slot.row.key, ledger.archive, hash_of(slot.session)].map(|n| Value::Number(Some(n)));
            let values: Vec<_> = whose.iter().chain(columns.iter().map(|(_, value)| value)).collect();
            writer.as_mut().write_raw(values).await?;
        }
        writer.finish().await.map(drop)
    })
    .await
}
