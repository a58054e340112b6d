//! One connection, on which nothing is waited for without a limit.

use std::cell::RefCell;
use std::collections::HashMap;
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio_postgres::types::ToSql;
use tokio_postgres::{Client, Row, Statement};

use super::error::{Error, Result};
use super::{Address, password};

const CONNECT_PATIENCE: Duration = Duration::from_secs(10);

/// Longer than the server takes to give up on a dead connection, whose lock may be in the way.
const PATIENCE: Duration = Duration::from_secs(90);

/// Bytes a second below which a link counts as dead.
const SLOWEST_LINK: u64 = 10_000;

/// A laptop that sleeps in mid-push must not leave a transaction open, which would hold back
/// vacuuming. Every statement goes by an index, even if it was planned while the tables were empty.
const LOCAL_SETTINGS: &str = "
    SET LOCAL idle_in_transaction_session_timeout = '60s'; SET LOCAL tcp_keepalives_idle = 30;
    SET LOCAL tcp_keepalives_interval = 10; SET LOCAL tcp_keepalives_count = 3;
    SET LOCAL enable_seqscan = off; SET LOCAL jit = off";

pub(super) type Params<'a> = [&'a (dyn ToSql + Sync)];

/// After any error but a refused row it must be dropped, which rolls back.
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
        let each = config.get_connect_timeout().copied().unwrap_or(CONNECT_PATIENCE);
        config.connect_timeout(each);
        // The library's limit is for each socket, and leaves out the name lookup and the greeting.
        let limit = each.saturating_mul(config.get_hosts().len() as u32 + 1);
        let (client, connection) = within(limit, config.connect(address.tls.connector()?)).await?;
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

    /// Says goodbye, which keeps a complaint out of the server's log, but does not insist.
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

    /// Begins a transaction in which a bare name is one of our tables.
    pub async fn begin(&self) -> Result<()> {
        let schema = self.quoted_schema();
        self.script(&format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL search_path = {schema}; {LOCAL_SETTINGS}"
        ))
        .await
    }

    pub async fn script(&self, sql: &str) -> Result<()> {
        within(PATIENCE, self.client.batch_execute(sql)).await
    }

    pub async fn query(&self, sql: &str, params: &Params<'_>) -> Result<Vec<Row>> {
        within(PATIENCE, self.client.query(&self.prepare(sql).await?, params)).await
    }

    pub async fn one(&self, sql: &str, params: &Params<'_>) -> Result<Row> {
        within(PATIENCE, self.client.query_one(&self.prepare(sql).await?, params)).await
    }

    pub async fn change(&self, sql: &str, params: &Params<'_>) -> Result<()> {
        self.query(sql, params).await.map(drop)
    }

    /// Once per connection.
    pub async fn prepare(&self, sql: &str) -> Result<Statement> {
        if let Some(statement) = self.prepared.borrow().get(sql) {
            return Ok(statement.clone());
        }
        let statement = within(PATIENCE, self.client.prepare(sql)).await?;
        self.prepared.borrow_mut().insert(sql.to_owned(), statement.clone());
        Ok(statement)
    }
}

/// How long sending this much may take.
pub(super) fn patience_for(bytes: usize) -> Duration {
    PATIENCE + Duration::from_secs(bytes as u64 / SLOWEST_LINK)
}

pub(super) async fn within<T>(
    limit: Duration,
    answer: impl Future<Output = std::result::Result<T, tokio_postgres::Error>>,
) -> Result<T> {
    Ok(tokio::time::timeout(limit, answer).await.map_err(|_| Error::Silent(limit.as_secs()))??)
}
