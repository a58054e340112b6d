//! The push state that the server keeps for one archive: cursors, session copies and refused rows.

use std::collections::HashMap;

use tokio_postgres::Row;
use tokio_postgres::types::Type;

use super::error::{Error, Result};
use super::server::Server;
use super::value::{Value, params};
use crate::model::Digest;
use crate::model::secrets::RULES_VERSION;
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
    pub has_text: bool,
    /// Every session that was sent under this cursor has all changes up to this seq.
    pub seq: i64,
    /// The newest state of the archive that any row came from.
    pub mark: Mark,
    /// A hash of the project selection, the newest cursor number, the prices and the version of the masking rules.
    /// A change restarts the scan of all sessions.
    pub scan_hash: Option<i64>,
    /// The last session id that the scan has checked. `None` once the scan is complete.
    /// The two scan fields are stored in the columns `surveyed_for` and `survey_after`.
    pub scan_after: Option<String>,
}

/// The server's copy of a session.
#[derive(Clone)]
pub(super) struct RemoteCopy {
    pub copy: i64,
    pub sent_by: i64,
    pub sent_through: i64,
    /// Its rows were sent under other masking rules, or in format 1.
    pub needs_check: bool,
    pub costs: Option<Vec<u8>>,
}

/// What the server records of a session whose rows are being sent.
pub(super) struct CopyUpdate<'a> {
    pub session: &'a str,
    pub sent_through: i64,
    pub costs: Vec<u8>,
}

/// Who pushes.
pub(super) struct Identity<'a> {
    pub archive: &'a str,
    pub host: &'a str,
    pub name: Option<&'a str>,
    /// Proves to the server that this is the machine that pushed before, if the role is another.
    pub key: &'a str,
}

impl Cursor {
    fn from_row(row: &Row) -> Result<Self> {
        let scan_after: Option<&[u8]> = row.try_get(6)?;
        Ok(Self {
            number: row.try_get(0)?,
            masked: row.try_get(1)?,
            has_text: row.try_get(7)?,
            seq: row.try_get(2)?,
            mark: Mark { seq: row.try_get(3)?, samples: row.try_get(4)? },
            scan_hash: row.try_get(5)?,
            scan_after: scan_after.map(|id| String::from_utf8_lossy(id).into_owned()),
        })
    }
}

const CURSOR_COLUMNS: &str = "number, masked, seq, mark_seq, mark_samples, surveyed_for, survey_after, has_text";

impl<'a> RemoteState<'a> {
    /// Waits for any other process that is pushing the same archive.
    pub async fn lock(server: &'a Server, identity: &Identity<'_>) -> Result<Self> {
        let Identity { archive, host, name, key } = *identity;
        let sql = "INSERT INTO archives AS a (id, host, pushed_at, role, key_hash, name, named_at)
                   VALUES ($1, $2, now(), current_user, sha256($4::bytea), $3, now())
                   ON CONFLICT (id) DO UPDATE SET host = $2, pushed_at = now(), role = current_user, key_hash = excluded.key_hash,
                       name = $3, named_at = CASE WHEN a.name = $3 THEN a.named_at ELSE now() END
                   RETURNING number";
        let (secret, values) = (params![key], params![archive, host, name, key]);
        let prove = server.execute("SELECT set_config('wakelog.key', $1, true)", secret);
        match tokio::try_join!(biased; prove, server.query_one(sql, values)) {
            Ok(((), row)) => Ok(Self { server, archive: row.try_get(0)? }),
            Err(error) if error.is_row_security() => Err(Error::OtherRole(archive.to_owned())),
            Err(error) => Err(error),
        }
    }

    /// The archive's cursors, newest first.
    pub async fn cursors(&self) -> Result<Vec<Cursor>> {
        let sql = format!("SELECT {CURSOR_COLUMNS} FROM cursors WHERE archive = $1 ORDER BY number DESC");
        self.server.query(&sql, params![self.archive]).await?.iter().map(Cursor::from_row).collect()
    }

    /// A new cursor starts at the end of the journal, since no session has been sent under it.
    pub async fn add_cursor(&self, masked: bool, has_text: bool, mark: &Mark) -> Result<Cursor> {
        let sql = format!(
            "INSERT INTO cursors (archive, masked, has_text, seq, mark_seq, mark_samples) VALUES ($1, $2, $3, $4, $4, $5)
             RETURNING {CURSOR_COLUMNS}"
        );
        Cursor::from_row(
            &self.server.query_one(&sql, params![self.archive, masked, has_text, mark.seq, samples(mark)]).await?,
        )
    }

    pub async fn save_cursor(&self, cursor: &Cursor) -> Result<()> {
        let Cursor { number, seq, ref mark, scan_hash, ref scan_after, .. } = *cursor;
        let sql = "UPDATE cursors SET seq = $2, mark_seq = $3, mark_samples = $4, surveyed_for = $5, survey_after = $6 WHERE number = $1";
        let after = scan_after.clone().map(String::into_bytes);
        self.server.execute(sql, params![number, seq, mark.seq, samples(mark), scan_hash, after]).await
    }

    pub async fn remove_cursor(&self, cursor: &Cursor) -> Result<()> {
        self.server.execute("DELETE FROM cursors WHERE number = $1", params![cursor.number]).await
    }

    /// The server's copies of the given sessions, by session id.
    pub async fn copies<'s>(&self, sessions: impl Iterator<Item = &'s String>) -> Result<HashMap<&'s str, RemoteCopy>> {
        let ids: HashMap<_, _> = sessions.map(|id| (hash_of(id), id.as_str())).collect();
        let mut copies = HashMap::new();
        if ids.is_empty() {
            return Ok(copies);
        }
        let sql = "SELECT session, number, sent_by, sent_through, rules <> $3, costs FROM copies WHERE archive = $1 AND session = ANY ($2)";
        let values = params![self.archive, Value::list(ids.keys().copied()), i64::from(RULES_VERSION)];
        for row in self.server.query(sql, values).await? {
            let copy = RemoteCopy {
                copy: row.try_get(1)?,
                sent_by: row.try_get(2)?,
                sent_through: row.try_get(3)?,
                needs_check: row.try_get(4)?,
                costs: row.try_get(5)?,
            };
            copies.extend(ids.get(&row.try_get(0)?).map(|&id| (id, copy)));
        }
        Ok(copies)
    }

    /// Returns the number of each session's copy.
    pub async fn upsert_copies(&self, updates: &[&CopyUpdate<'_>], cursor: i64) -> Result<Vec<i64>> {
        if updates.is_empty() {
            return Ok(Vec::new());
        }
        let sql = "WITH held AS (
                       INSERT INTO copies (archive, sent_by, rules, session, session_id, sent_through, costs)
                       SELECT $1, $2, $3, * FROM unnest($4, $5, $6, $7) ON CONFLICT (archive, session) DO UPDATE
                       SET sent_by = $2, rules = $3, sent_through = excluded.sent_through, costs = excluded.costs
                       RETURNING session, number)
                   SELECT number FROM held ORDER BY array_position($4, session)";
        let values = params![
            self.archive,
            cursor,
            i64::from(RULES_VERSION),
            Value::list(updates.iter().map(|update| hash_of(update.session))),
            Value::list(updates.iter().map(|update| update.session)),
            Value::list(updates.iter().map(|update| update.sent_through)),
            Value::list(updates.iter().map(|update| update.costs.clone())),
        ];
        self.server.query(sql, values).await?.iter().map(|row| Ok(row.try_get(0)?)).collect()
    }

    /// Removes all of the archive's messages and calls.
    pub async fn remove_steps(&self) -> Result<()> {
        let sql = "DELETE FROM step_rows WHERE copy = ANY (ARRAY (SELECT number FROM copies WHERE archive = $1))";
        self.server.execute(sql, params![self.archive]).await
    }

    /// Removes these copies with all their rows.
    pub async fn remove(&self, copies: &[i64]) -> Result<()> {
        if copies.is_empty() {
            return Ok(());
        }
        let sql = "WITH a AS (DELETE FROM session_rows WHERE copy = ANY ($1)), b AS (DELETE FROM step_rows WHERE copy = ANY ($1)),
                        c AS (DELETE FROM response_rows WHERE copy = ANY ($1)), d AS (DELETE FROM refusals WHERE copy = ANY ($1))
                   DELETE FROM copies WHERE number = ANY ($1)";
        self.server.execute(sql, &[Value::list(copies.iter().copied())]).await
    }

    pub async fn add_refusal(&self, copy: i64, row: RowRef, reason: &str) -> Result<()> {
        let sql = "INSERT INTO refusals (copy, kind, key, reason) VALUES ($1, $2, $3, $4)";
        self.server.execute(sql, params![copy, <&str>::from(row.kind), row.key, reason]).await
    }

    /// The refused rows, each with its session id.
    pub async fn refusals(&self) -> Result<Vec<(String, RowRef)>> {
        let sql = "SELECT c.session_id, f.kind, f.key FROM refusals f JOIN copies c ON c.number = f.copy WHERE c.archive = $1";
        let mut refusals = Vec::new();
        for row in self.server.query(sql, params![self.archive]).await? {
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

fn samples(mark: &Mark) -> Value {
    Value::List(Type::INT8_ARRAY, mark.samples.iter().map(|&sample| sample.into()).collect())
}
