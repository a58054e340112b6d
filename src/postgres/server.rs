//! A connection to the server, with a timeout on every operation.

use std::time::Duration;

use tokio::runtime::Runtime;
use tokio::task::JoinHandle;
use tokio_postgres::config::SslMode;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::ToSql;
use tokio_postgres::{Client, Row};

use super::error::{Error, Result};
use super::value::Value;
use super::{Address, password};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// A connection slower than this counts as dead.
const MIN_BYTES_PER_SECOND: u64 = 10_000;

/// Drop it after any error other than a refused row. That rolls back the transaction.
///
/// No statement has a name, and no setting outlives a transaction, so a pooler may stand in between.
pub(super) struct Server {
    client: Client,
    pub schema: String,
    /// How long a statement may take, apart from sending its parameters.
    timeout: Duration,
    connection: JoinHandle<std::result::Result<(), tokio_postgres::Error>>,
}

/// A server with the runtime that drives it.
pub(super) struct Connection(Option<(Server, Runtime)>);

impl Connection {
    pub fn open(address: &Address, schema: &str, timeout: Duration) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Error::Runtime)?;
        match runtime.block_on(Server::connect(address, schema, timeout)) {
            Ok(server) => Ok(Self(Some((server, runtime)))),
            Err(error) => {
                // Dropping the runtime would wait for a name lookup that hangs.
                runtime.shutdown_background();
                Err(error)
            }
        }
    }

    pub fn run<T>(&self, work: impl AsyncFnOnce(&Server) -> T) -> T {
        let (server, runtime) = self.0.as_ref().expect("only `drop` empties a connection");
        runtime.block_on(work(server))
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if let Some((server, runtime)) = self.0.take() {
            runtime.block_on(server.close());
            runtime.shutdown_background();
        }
    }
}

impl Server {
    async fn connect(address: &Address, schema: &str, timeout: Duration) -> Result<Self> {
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
        // The library's timeout applies to each address, and excludes the name lookup and the handshake. The extra
        // time is for a host's second address.
        let limit = per_host.saturating_mul(config.get_hosts().len() as u32).saturating_add(per_host / 2);
        let tls = address.tls.connector()?;
        let (client, connection) = with_timeout(limit, async {
            match config.connect(tls.clone()).await {
                Err(first) if config.get_ssl_mode() == SslMode::Prefer && may_work_without_tls(&first) => {
                    let second = config.ssl_mode(SslMode::Disable).connect(tls).await;
                    second.map_err(|second| if is_refused_by_rules(&second) { first } else { second })
                }
                first => first,
            }
        })
        .await?;
        match connection.parameter("server_encoding") {
            None | Some("UTF8" | "SQL_ASCII") => {}
            Some(other) => return Err(Error::Encoding(other.to_owned())),
        }
        Ok(Self { client, schema: schema.to_owned(), timeout, connection: tokio::spawn(connection) })
    }

    /// Closes the connection cleanly, so that the server logs no error. Gives up after 100 ms.
    async fn close(self) {
        let Self { client, mut connection, .. } = self;
        drop(client);
        if tokio::time::timeout(Duration::from_millis(100), &mut connection).await.is_err() {
            connection.abort();
        }
    }

    /// Begins a transaction in which unqualified names refer to our schema, and then runs `settings`.
    ///
    /// Functions that run as the owner keep this search path, so a temporary table must not come first in it.
    pub async fn begin(&self, mode: &str, settings: &str) -> Result<()> {
        let schema = quoted(&self.schema);
        let sql = format!("BEGIN {mode}; SET LOCAL search_path = {schema}, pg_temp; SET LOCAL jit = off; {settings}");
        self.execute_batch(&sql).await
    }

    pub async fn execute_batch(&self, sql: &str) -> Result<()> {
        self.execute_batch_within(self.timeout, sql).await
    }

    pub async fn execute_batch_within(&self, limit: Duration, sql: &str) -> Result<()> {
        with_timeout(limit, self.client.batch_execute(sql)).await
    }

    pub async fn query(&self, sql: &str, params: &[Value]) -> Result<Vec<Row>> {
        with_timeout(self.limit_for(params), self.client.query_typed(sql, &typed(params))).await
    }

    pub async fn query_one(&self, sql: &str, params: &[Value]) -> Result<Row> {
        with_timeout(self.limit_for(params), self.client.query_typed_one(sql, &typed(params))).await
    }

    pub async fn execute(&self, sql: &str, params: &[Value]) -> Result<()> {
        self.query(sql, params).await.map(drop)
    }

    fn limit_for(&self, params: &[Value]) -> Duration {
        self.timeout + Duration::from_secs(params.iter().map(Value::size).sum::<usize>() as u64 / MIN_BYTES_PER_SECOND)
    }
}

/// A name as SQL must have it.
pub(super) fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

fn typed(params: &[Value]) -> Vec<(&(dyn ToSql + Sync), tokio_postgres::types::Type)> {
    params.iter().map(|value| (value as _, value.sql_type())).collect()
}

/// The client library tells a failed handshake from other errors only by its message.
fn may_work_without_tls(error: &tokio_postgres::Error) -> bool {
    is_refused_by_rules(error) || error.to_string().contains("TLS handshake")
}

/// Whether `pg_hba.conf` refused the connection.
fn is_refused_by_rules(error: &tokio_postgres::Error) -> bool {
    error.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION)
}

async fn with_timeout<T>(
    limit: Duration,
    answer: impl Future<Output = std::result::Result<T, tokio_postgres::Error>>,
) -> Result<T> {
    Ok(tokio::time::timeout(limit, answer).await.map_err(|_| Error::Timeout(limit.as_secs()))??)
}
