//! Makes the server's schema, or brings it up to date.

use super::error::{Error, Result};
use super::server::Server;
use crate::model::Digest;

/// Append only. The schema's format is the number of these that it has had.
const MIGRATIONS: [&str; 1] = [include_str!("migrations/0001.sql")];
const KNOWN: i32 = MIGRATIONS.len() as i32;

/// Needs no right to create anything if the schema is current.
pub(super) async fn migrate(server: &Server) -> Result<()> {
    server.begin().await?;
    if format(server).await? != Some(KNOWN) {
        let lock = Digest::of("wakelog").and(&server.schema).0.cast_signed();
        server.change("SELECT pg_advisory_xact_lock($1)", &[&lock]).await?;
        // Another machine may have done the work while this one waited.
        let found = match format(server).await? {
            Some(found) => found,
            None => create(server).await.map(|()| 0)?,
        };
        // Every push reads this table first, so the lock waits for those under way.
        for (format, migration) in (1..).zip(MIGRATIONS).filter(|(format, _)| *format > found) {
            server
                .script(&format!("LOCK wakelog_format; {migration}; UPDATE wakelog_format SET format = {format}"))
                .await?;
        }
    }
    server.script("COMMIT").await
}

/// Refuses a schema that a newer wakelog has migrated, and keeps that from happening until the
/// transaction ends.
pub(super) async fn check(server: &Server) -> Result<i32> {
    let sql = format!("SELECT format FROM {}.wakelog_format", server.quoted_schema());
    match server.one(&sql, &[]).await?.try_get(0)? {
        found if found > KNOWN => Err(Error::Newer { found, known: KNOWN }),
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
    // IF NOT EXISTS would ask for a right on the database even if the schema is there.
    let sql = "SELECT FROM pg_namespace WHERE nspname = $1";
    if server.query(sql, &[&server.schema]).await?.is_empty() {
        server.script(&format!("CREATE SCHEMA {}", server.quoted_schema())).await?;
    }
    server.script(&format!("CREATE TABLE {}.wakelog_format AS SELECT 0 AS format", server.quoted_schema())).await
}
