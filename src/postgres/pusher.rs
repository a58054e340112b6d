//! Pushes an archive one transaction (a round) at a time, and keeps the connection open between rounds.

use jiff::Timestamp;
use tokio::runtime::Runtime;

use super::error::{Error, Result};
use super::remote::RemoteState;
use super::round::{Outcome, Round};
use super::server::Server;
use super::{Address, Progress, Selection, Sent, schema};
use crate::store::Store;

#[derive(Clone)]
pub(crate) struct Config {
    pub address: Address,
    pub schema: String,
    pub masked: bool,
    pub selection: Selection,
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
    pub progress: Progress,
}

struct Connection {
    server: Server,
    /// `None` before the connection's first round.
    refused_rows: Option<u64>,
    runtime: Runtime,
}

impl<'a> Pusher<'a> {
    /// Does not connect until the first round.
    pub fn new(store: &'a Store, config: &'a Config) -> Self {
        let progress = Progress::resume(store.path(), config.target());
        Self { store, config, connection: None, progress }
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
        if let Some(Connection { server, runtime, .. }) = self.connection.take() {
            runtime.block_on(server.close());
            runtime.shutdown_background();
        }
    }

    fn attempt(&mut self) -> Result<Outcome> {
        let connection = match &mut self.connection {
            Some(connection) => connection,
            none => none.insert(Connection::open(self.config)?),
        };
        let outcome = connection.runtime.block_on(connection.round(self.store, self.config));
        match &outcome {
            Ok(outcome) => connection.refused_rows = Some(outcome.refused_rows),
            Err(_) => self.disconnect(),
        }
        outcome
    }
}

impl Drop for Pusher<'_> {
    fn drop(&mut self) {
        self.disconnect();
    }
}

impl Connection {
    fn open(config: &Config) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(Error::Runtime)?;
        match runtime.block_on(Server::connect(&config.address, &config.schema)) {
            Ok(server) => Ok(Self { server, refused_rows: None, runtime }),
            Err(error) => {
                // Dropping the runtime would wait for a name lookup that hangs.
                runtime.shutdown_background();
                Err(error)
            }
        }
    }

    async fn round(&self, store: &Store, config: &Config) -> Result<Outcome> {
        let server = &self.server;
        if self.refused_rows.is_none() {
            schema::migrate(server).await?;
        }
        let (id, host) = (store.id()?, nix::unistd::gethostname().unwrap_or_default());
        let host = host.to_string_lossy();
        // Sent together, in this order, to save round trips.
        let ((), _, remote) = tokio::try_join!(
            biased;
            server.begin(),
            schema::check(server),
            RemoteState::lock(server, &id, &host)
        )?;
        let outcome = Round::begin(store, config, remote).await?.run(self.refused_rows).await?;
        server.execute_batch("COMMIT").await?;
        Ok(outcome)
    }
}
