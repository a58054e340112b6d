//! A connection to the server, with a timeout on every operation.

use std::cell::RefCell;
use std::collections::HashMap;
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio_postgres::types::ToSql;
use tokio_postgres::{Client, Row, Statement};

use super::error::{Error, Result};
use super::{Address, password};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Longer than the server takes to drop a dead connection, which may hold a lock that we need.
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(90);

/// A connection slower than this counts as dead.
const MIN_BYTES_PER_SECOND: u64 = 10_000;

/// The timeouts end the transaction of a laptop that sleeps during a push, which would otherwise block
/// vacuuming. Sequential scans are off, so that statements planned on empty tables still use an index.
const LOCAL_SETTINGS: &str = "
    SET LOCAL idle_in_transaction_session_timeout = '60s'; SET LOCAL tcp_keepalives_idle = 30;
    SET LOCAL tcp_keepalives_interval = 10; SET LOCAL tcp_keepalives_count = 3;
    SET LOCAL enable_seqscan = off; SET LOCAL jit = off";

pub(super) type Params<'a> = [&'a (dyn ToSql + Sync)];

/// Drop it after any error other than a refused row. That rolls back the transaction.
pub(super) struct Server {
    pub client: Client,
    pub schema: String,
    connection: JoinHandle<std::result::Result<(), tokio_postgres::Error>>,
    prepared: RefCell<HashMap<String, Statement>>,
}

impl Server {
    pub async fn connect(address: &Address, schema: &str) -> Result<Self> {
        let mut config = address.config.clone();
        config.ssl_mode(address.tls.negotiation());
        if config.get_application_name().is_none() {
            config.application_name("wakelog");
        }
        if config.get_password().is_none()
            && let Some(password) = password::from_file(address)
        {
            config.password(password);
        }
        let per_host = config.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT);
        config.connect_timeout(per_host);
        // The library's timeout applies to each socket, and excludes the name lookup and the handshake.
        let limit = per_host.saturating_mul(config.get_hosts().len() as u32 + 1);
        let (client, connection) = with_timeout(limit, config.connect(address.tls.connector()?)).await?;
        match connection.parameter("server_encoding") {
            None | Some("UTF8" | "SQL_ASCII") => {}
            Some(other) => return Err(Error::Encoding(other.to_owned())),
        }
        Ok(Self {
            client,
            schema: schema.to_owned(),
            connection: tokio::spawn(connection),
            prepared: RefCell::default(),
        })
    }

    /// Closes the connection cleanly, so that the server logs no error. Gives up after 100 ms.
    pub async fn close(self) {
        let Self { client, mut connection, prepared, .. } = self;
        drop((prepared, client));
        if tokio::time::timeout(Duration::from_millis(100), &mut connection).await.is_err() {
            connection.abort();
        }
    }

    pub fn quoted_schema(&self) -> String {
        format!("\"{}\"", self.schema.replace('"', "\"\""))
    }

    /// Begins a transaction in which unqualified names refer to our schema.
    pub async fn begin(&self) -> Result<()> {
        let schema = self.quoted_schema();
        self.execute_batch(&format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL search_path = {schema}; {LOCAL_SETTINGS}"
        ))
        .await
    }

    pub async fn execute_batch(&self, sql: &str) -> Result<()> {
        with_timeout(STATEMENT_TIMEOUT, self.client.batch_execute(sql)).await
    }

    pub async fn query(&self, sql: &str, params: &Params<'_>) -> Result<Vec<Row>> {
        with_timeout(STATEMENT_TIMEOUT, self.client.query(&self.prepare(sql).await?, params)).await
    }

    pub async fn query_one(&self, sql: &str, params: &Params<'_>) -> Result<Row> {
        with_timeout(STATEMENT_TIMEOUT, self.client.query_one(&self.prepare(sql).await?, params)).await
    }

    pub async fn execute(&self, sql: &str, params: &Params<'_>) -> Result<()> {
        self.query(sql, params).await.map(drop)
    }

    /// Prepares a statement, and caches it for the life of the connection.
    pub async fn prepare(&self, sql: &str) -> Result<Statement> {
        if let Some(statement) = self.prepared.borrow().get(sql) {
            return Ok(statement.clone());
        }
        let statement = with_timeout(STATEMENT_TIMEOUT, self.client.prepare(sql)).await?;
        self.prepared.borrow_mut().insert(sql.to_owned(), statement.clone());
        Ok(statement)
    }
}

/// The timeout for sending this many bytes.
pub(super) fn timeout_for(bytes: usize) -> Duration {
    STATEMENT_TIMEOUT + Duration::from_secs(bytes as u64 / MIN_BYTES_PER_SECOND)
}

pub(super) async fn with_timeout<T>(
    limit: Duration,
    answer: impl Future<Output = std::result::Result<T, tokio_postgres::Error>>,
) -> Result<T> {
    Ok(tokio::time::timeout(limit, answer).await.map_err(|_| Error::Timeout(limit.as_secs()))??)
}
