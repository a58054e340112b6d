//! The push state that the server keeps for one archive: cursors, session copies and refused rows.

use std::collections::HashMap;

use tokio_postgres::Row;

use super::error::Result;
use super::server::Server;
use super::values::without_nul;
use crate::model::Digest;
use crate::store::{Mark, RowKind, RowRef};

/// One archive's state in the server, locked until the transaction ends.
pub(super) struct RemoteState<'a> {
    pub server: &'a Server,
    pub archive: i64,
}

#[derive(Clone, PartialEq)]
pub(super) struct Cursor {
    pub number: i64,
    pub masked: bool,
    /// Every session that was sent under this cursor has all changes up to this seq.
    pub seq: i64,
    /// The newest state of the archive that any row came from.
    pub mark: Mark,
    /// A hash of the project selection and the newest cursor number, with the version of the masking rules.
    /// A change restarts the scan of all sessions.
    pub scan_hash: Option<i64>,
    /// The last session id that the scan has checked. `None` once the scan is complete.
    /// The two scan fields are stored in the columns `surveyed_for` and `survey_after`.
    pub scan_after: Option<String>,
}

/// The server's copy of a session.
#[derive(Clone, Copy)]
pub(super) struct SessionCopy {
    pub copy: i64,
    pub sent_by: i64,
    pub sent_through: i64,
}

impl Cursor {
    fn from_row(row: &Row) -> Result<Self> {
        let scan_after: Option<&[u8]> = row.try_get(6)?;
        Ok(Self {
            number: row.try_get(0)?,
            masked: row.try_get(1)?,
            seq: row.try_get(2)?,
            mark: Mark { seq: row.try_get(3)?, samples: row.try_get(4)? },
            scan_hash: row.try_get(5)?,
            scan_after: scan_after.map(|id| String::from_utf8_lossy(id).into_owned()),
        })
    }
}

const CURSOR_COLUMNS: &str = "number, masked, seq, mark_seq, mark_samples, surveyed_for, survey_after";

impl<'a> RemoteState<'a> {
    /// Waits for any other process that is pushing the same archive.
    pub async fn lock(server: &'a Server, id: &str, host: &str) -> Result<Self> {
        let sql = "INSERT INTO archives (id, host, pushed_at) VALUES ($1, $2, now())
                   ON CONFLICT (id) DO UPDATE SET host = $2, pushed_at = now() RETURNING number";
        Ok(Self { server, archive: server.query_one(sql, &[&id, &host]).await?.try_get(0)? })
    }

    /// The archive's cursors, newest first.
    pub async fn cursors(&self) -> Result<Vec<Cursor>> {
        let sql = format!("SELECT {CURSOR_COLUMNS} FROM cursors WHERE archive = $1 ORDER BY number DESC");
        self.server.query(&sql, &[&self.archive]).await?.iter().map(Cursor::from_row).collect()
    }

    /// A new cursor starts at the end of the journal, since no session has been sent under it.
    pub async fn add_cursor(&self, masked: bool, mark: &Mark) -> Result<Cursor> {
        let sql = format!(
            "INSERT INTO cursors (archive, masked, seq, mark_seq, mark_samples) VALUES ($1, $2, $3, $3, $4) RETURNING {CURSOR_COLUMNS}"
        );
        Cursor::from_row(&self.server.query_one(&sql, &[&self.archive, &masked, &mark.seq, &mark.samples]).await?)
    }

    pub async fn save_cursor(&self, cursor: &Cursor) -> Result<()> {
        let Cursor { number, seq, mark, scan_hash, scan_after, .. } = cursor;
        let sql = "UPDATE cursors SET seq = $2, mark_seq = $3, mark_samples = $4, surveyed_for = $5, survey_after = $6 WHERE number = $1";
        let after = scan_after.as_deref().map(str::as_bytes);
        self.server.execute(sql, &[number, seq, &mark.seq, &mark.samples, scan_hash, &after]).await
    }

    pub async fn remove_cursor(&self, cursor: &Cursor) -> Result<()> {
        self.server.execute("DELETE FROM cursors WHERE number = $1", &[&cursor.number]).await
    }

    /// The server's copies of the given sessions, by session id.
    pub async fn copies<'s>(
        &self,
        sessions: impl Iterator<Item = &'s String>,
    ) -> Result<HashMap<&'s str, SessionCopy>> {
        let ids: HashMap<_, _> = sessions.map(|id| (hash_of(id), id.as_str())).collect();
        let mut copies = HashMap::new();
        if ids.is_empty() {
            return Ok(copies);
        }
        let sql = "SELECT session, number, sent_by, sent_through FROM copies WHERE archive = $1 AND session = ANY ($2)";
        let hashes: Vec<_> = ids.keys().collect();
        for row in self.server.query(sql, &[&self.archive, &hashes]).await? {
            let (copy, sent_by, sent_through) = (row.try_get(1)?, row.try_get(2)?, row.try_get(3)?);
            let id = ids.get(&row.try_get(0)?);
            copies.extend(id.map(|&id| (id, SessionCopy { copy, sent_by, sent_through })));
        }
        Ok(copies)
    }

    /// Records that these sessions are being sent whole, and returns the number of each one's copy.
    pub async fn upsert_copies(&self, sessions: &[&str], cursor: i64, through: i64) -> Result<Vec<i64>> {
        if sessions.is_empty() {
            return Ok(Vec::new());
        }
        let sql = "WITH held AS (
                       INSERT INTO copies (archive, session, session_id, sent_by, sent_through)
                       SELECT $1, session, id, $4, $5 FROM unnest($2::bigint[], $3::text[]) AS given (session, id)
                       ON CONFLICT (archive, session) DO UPDATE SET sent_by = $4, sent_through = $5 RETURNING session, number)
                   SELECT number FROM held ORDER BY array_position($2, session)";
        let hashes: Vec<_> = sessions.iter().map(|id| hash_of(id)).collect();
        let ids: Vec<_> = sessions.iter().map(|&id| without_nul(id.to_owned())).collect();
        let rows = self.server.query(sql, &[&self.archive, &hashes, &ids, &cursor, &through]).await?;
        rows.iter().map(|row| Ok(row.try_get(0)?)).collect()
    }

    /// Removes these copies with all their rows.
    pub async fn remove(&self, copies: &[i64]) -> Result<()> {
        if copies.is_empty() {
            return Ok(());
        }
        let sql = "WITH a AS (DELETE FROM session_rows WHERE copy = ANY ($1)), b AS (DELETE FROM step_rows WHERE copy = ANY ($1)),
                        c AS (DELETE FROM response_rows WHERE copy = ANY ($1)), d AS (DELETE FROM refusals WHERE copy = ANY ($1))
                   DELETE FROM copies WHERE number = ANY ($1)";
        self.server.execute(sql, &[&copies]).await
    }

    pub async fn add_refusal(&self, copy: i64, row: RowRef, reason: &str) -> Result<()> {
        let sql = "INSERT INTO refusals (copy, kind, key, reason) VALUES ($1, $2, $3, $4)";
        self.server.execute(sql, &[&copy, &<&str>::from(row.kind), &row.key, &reason]).await
    }

    /// The refused rows, each with its session id.
    pub async fn refusals(&self) -> Result<Vec<(String, RowRef)>> {
        let sql = "SELECT c.session_id, f.kind, f.key FROM refusals f JOIN copies c ON c.number = f.copy WHERE c.archive = $1";
        let mut refusals = Vec::new();
        for row in self.server.query(sql, &[&self.archive]).await? {
            if let Ok(kind) = row.try_get::<_, &str>(1)?.parse::<RowKind>() {
                refusals.push((row.try_get(0)?, RowRef { kind, key: row.try_get(2)? }));
            }
        }
        Ok(refusals)
    }
}

pub(super) fn hash_of(session: &str) -> i64 {
    Digest::of(session).0.cast_signed()
}
