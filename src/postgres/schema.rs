//! Creates or migrates the server's schema.

use std::time::Duration;

use tokio_postgres::error::SqlState;

use super::error::{Error, Result};
use super::server::{Server, quoted};
use super::value::params;
use crate::model::Digest;

/// Append only. A schema's format is the number of migrations applied to it.
const MIGRATIONS: [&str; 2] = [include_str!("migrations/0001.sql"), include_str!("migrations/0002.sql")];
const LATEST_FORMAT: i32 = MIGRATIONS.len() as i32;

/// A migration may rewrite every row.
const MIGRATION_TIMEOUT: Duration = Duration::from_hours(12);

/// Needs no CREATE privilege if the schema is current.
pub(super) async fn migrate(server: &Server) -> Result<()> {
    server.begin("ISOLATION LEVEL READ COMMITTED", "").await?;
    if format(server).await? != Some(LATEST_FORMAT) {
        let lock = Digest::of("wakelog").and(&server.schema).0.cast_signed();
        server.execute("SELECT pg_advisory_xact_lock($1)", params![lock]).await?;
        // Another machine may have done the work while this one waited.
        let found = match format(server).await? {
            Some(found) => found,
            None => create(server).await.map(|()| 0)?,
        };
        // Every push reads this table first, so locking it waits for pushes in progress.
        for (format, migration) in (1..).zip(MIGRATIONS).filter(|(format, _)| *format > found) {
            let sql = format!(
                "SET LOCAL statement_timeout = 0; LOCK wakelog_format; {migration}; UPDATE wakelog_format SET format = {format}"
            );
            server.execute_batch_within(MIGRATION_TIMEOUT, &sql).await?;
        }
    }
    server.execute_batch("COMMIT").await
}

/// Refuses a schema that a newer wakelog has migrated, and blocks migrations until the transaction ends.
pub(super) async fn check(server: &Server) -> Result<i32> {
    let sql = format!("SELECT format FROM {}.wakelog_format", quoted(&server.schema));
    match server.query_one(&sql, &[]).await?.try_get(0)? {
        found if found > LATEST_FORMAT => Err(Error::Newer { found, known: LATEST_FORMAT }),
        found => Ok(found),
    }
}

pub(super) async fn check_for_reading(server: &Server) -> Result<()> {
    match check(server).await {
        Ok(LATEST_FORMAT) => Ok(()),
        Ok(_) => Err(Error::Older),
        Err(Error::Server(error)) if error.code() == Some(&SqlState::UNDEFINED_TABLE) => Err(Error::Empty),
        Err(error) => Err(error),
    }
}

async fn format(server: &Server) -> Result<Option<i32>> {
    let sql = "SELECT FROM pg_tables WHERE schemaname = $1 AND tablename = 'wakelog_format'";
    if server.query(sql, params![&*server.schema]).await?.is_empty() {
        return Ok(None);
    }
    check(server).await.map(Some)
}

async fn create(server: &Server) -> Result<()> {
    // IF NOT EXISTS would need a privilege on the database even if the schema exists.
    let sql = "SELECT FROM pg_namespace WHERE nspname = $1";
    if server.query(sql, params![&*server.schema]).await?.is_empty() {
        server.execute_batch(&format!("CREATE SCHEMA {}", quoted(&server.schema))).await?;
    }
    server.execute_batch(&format!("CREATE TABLE {}.wakelog_format AS SELECT 0 AS format", quoted(&server.schema))).await
}
