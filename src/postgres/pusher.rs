//! Pushes an archive one transaction (a round) at a time, and keeps the connection open between rounds.

use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;

use super::error::{Error, Result};
use super::remote::{Identity, RemoteState};
use super::round::{Outcome, Round};
use super::server::{Connection, Server};
use super::{Address, Progress, Selection, Sent, schema};
use crate::query::usage::{Ledger, UsageSettings};
use crate::store::Store;
use crate::sys::sidecar;

/// Longer than the server takes to drop a dead connection, which may hold a lock that we need.
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(90);

/// The timeouts end the transaction of a laptop that sleeps during a push, which would otherwise block
/// vacuuming. Sequential scans are off, since a table that a push has just filled still looks empty to the planner.
const SETTINGS: &str = "
    SET LOCAL idle_in_transaction_session_timeout = '60s'; SET LOCAL tcp_keepalives_idle = 30;
    SET LOCAL tcp_keepalives_interval = 10; SET LOCAL tcp_keepalives_count = 3; SET LOCAL enable_seqscan = off";

const KEY_SUFFIX: &str = ".push-key";

#[derive(Clone)]
pub(crate) struct Config {
    pub address: Address,
    pub schema: String,
    pub masked: bool,
    /// Without it, only counts are pushed.
    pub has_text: bool,
    /// What the role is shown as.
    pub name: Option<String>,
    pub selection: Selection,
    pub usage: UsageSettings,
    pub downloaded_prices: PathBuf,
}

impl Config {
    /// The destination as logs and `status` show it, without the password.
    pub fn target(&self) -> String {
        format!("{} (schema {})", self.address, self.schema)
    }
}

pub(crate) struct Pusher<'a> {
    store: &'a Store,
    config: &'a Config,
    connection: Option<Connection>,
    /// `None` before a connection's first round.
    refused_rows: Option<u64>,
    pub progress: Progress,
}

impl<'a> Pusher<'a> {
    /// Does not connect until the first round.
    pub fn new(store: &'a Store, config: &'a Config) -> Self {
        let progress = Progress::resume(store.path(), config.target());
        Self { store, config, connection: None, refused_rows: None, progress }
    }

    /// Commits one transaction, and records the result in `progress`.
    pub fn round(&mut self) -> Result<Sent> {
        let was_connected = self.is_connected();
        let mut outcome = self.attempt();
        if was_connected && matches!(outcome, Err(Error::Server(_))) {
            // Retry once, since the connection may have been closed while it was idle.
            outcome = self.attempt();
        }
        self.progress.error = outcome.as_ref().err().map(ToString::to_string);
        let Outcome { sent, seq, is_surveying, refused_rows } = outcome?;
        self.progress.seq = Some(seq);
        self.progress.is_surveying = is_surveying;
        self.progress.refused_rows = refused_rows;
        self.progress.pushed_at = Some(Timestamp::now());
        Ok(sent)
    }

    /// Whether the last round left the server with everything up to this seq.
    pub fn has_reached(&self, seq: i64) -> bool {
        !self.progress.is_surveying && self.progress.seq >= Some(seq)
    }

    pub fn is_connected(&self) -> bool {
        self.connection.is_some()
    }

    pub fn disconnect(&mut self) {
        (self.connection, self.refused_rows) = (None, None);
    }

    fn attempt(&mut self) -> Result<Outcome> {
        let (store, config, refused_rows) = (self.store, self.config, self.refused_rows);
        let connection = match &mut self.connection {
            Some(connection) => connection,
            none => none.insert(Connection::open(&config.address, &config.schema, STATEMENT_TIMEOUT)?),
        };
        let outcome = connection.run(async |server| round(server, store, config, refused_rows).await);
        match &outcome {
            Ok(outcome) => self.refused_rows = Some(outcome.refused_rows),
            Err(_) => self.disconnect(),
        }
        outcome
    }
}

async fn round(server: &Server, store: &Store, config: &Config, refused_rows: Option<u64>) -> Result<Outcome> {
    if refused_rows.is_none() {
        schema::migrate(server).await?;
    }
    let (archive, key) = (&store.id()?, &machine_key(store.path())?);
    let host = nix::unistd::gethostname().unwrap_or_default();
    let identity = Identity { archive, host: &host.to_string_lossy(), name: config.name.as_deref(), key };
    let mut ledger = Ledger::open(store, config.usage.clone(), &config.downloaded_prices).map_err(Error::Prices)?;
    // Sent together, in this order, to save round trips.
    let ((), _, remote) = tokio::try_join!(
        biased;
        server.begin("ISOLATION LEVEL READ COMMITTED", SETTINGS),
        schema::check(server),
        RemoteState::lock(server, &identity)
    )?;
    let outcome = Round::begin(store, config, &mut ledger, remote).await?.run(refused_rows).await?;
    ledger.finish(true).map_err(|error| Error::Prices(error.into()))?;
    server.execute_batch("COMMIT").await?;
    Ok(outcome)
}

/// A secret that is kept beside the archive. If it is lost, the next push as the same role replaces it.
fn machine_key(archive: &Path) -> Result<String> {
    if let Some(key) = sidecar::read::<u128>(archive, KEY_SUFFIX) {
        return Ok(key.to_string());
    }
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| Error::Runtime(std::io::Error::other(error.to_string())))?;
    let key = u128::from_le_bytes(bytes);
    sidecar::write(archive, KEY_SUFFIX, &key);
    Ok(key.to_string())
}
