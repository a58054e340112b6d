//! Creates or migrates the server's schema.

use super::error::{Error, Result};
use super::server::Server;
use crate::model::Digest;

/// Append only. A schema's format is the number of migrations applied to it.
const MIGRATIONS: [&str; 1] = [include_str!("migrations/0001.sql")];
const LATEST_FORMAT: i32 = MIGRATIONS.len() as i32;

/// Needs no CREATE privilege if the schema is current.
pub(super) async fn migrate(server: &Server) -> Result<()> {
    server.begin().await?;
    if format(server).await? != Some(LATEST_FORMAT) {
        let lock = Digest::of("wakelog").and(&server.schema).0.cast_signed();
        server.execute("SELECT pg_advisory_xact_lock($1)", &[&lock]).await?;
        // Another machine may have done the work while this one waited.
        let found = match format(server).await? {
            Some(found) => found,
            None => create(server).await.map(|()| 0)?,
        };
        // Every push reads this table first, so locking it waits for pushes in progress.
        for (format, migration) in (1..).zip(MIGRATIONS).filter(|(format, _)| *format > found) {
            server
                .execute_batch(&format!(
                    "LOCK wakelog_format; {migration}; UPDATE wakelog_format SET format = {format}"
                ))
                .await?;
        }
    }
    server.execute_batch("COMMIT").await
}

/// Refuses a schema that a newer wakelog has migrated, and blocks migrations until the transaction ends.
pub(super) async fn check(server: &Server) -> Result<i32> {
    let sql = format!("SELECT format FROM {}.wakelog_format", server.quoted_schema());
    match server.query_one(&sql, &[]).await?.try_get(0)? {
        found if found > LATEST_FORMAT => Err(Error::Newer { found, known: LATEST_FORMAT }),
        found => Ok(found),
    }
}

async fn format(server: &Server) -> Result<Option<i32>> {
    let sql = "SELECT FROM pg_tables WHERE schemaname = $1 AND tablename = 'wakelog_format'";
    if server.query(sql, &[&server.schema]).await?.is_empty() {
        return Ok(None);
    }
    check(server).await.map(Some)
}

async fn create(server: &Server) -> Result<()> {
    // IF NOT EXISTS would need a privilege on the database even if the schema exists.
    let sql = "SELECT FROM pg_namespace WHERE nspname = $1";
    if server.query(sql, &[&server.schema]).await?.is_empty() {
        server.execute_batch(&format!("CREATE SCHEMA {}", server.quoted_schema())).await?;
    }
    server.execute_batch(&format!("CREATE TABLE {}.wakelog_format AS SELECT 0 AS format", server.quoted_schema())).await
}
