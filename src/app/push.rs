//! Pushing to PostgreSQL: which server, one push on request, and how the push is doing.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::Serialize;

use super::{App, Config, InvalidInput};
use crate::daemon::State;
use crate::model::serialize_time;
use crate::postgres::{self, Address, Progress, Pusher, Selection, Sent};
use crate::store::Store;

pub(crate) const URL_VARIABLE: &str = "WAKELOG_PG_URL";

pub(crate) struct Pushed {
    pub target: String,
    pub sent: Sent,
    pub refused_rows: u64,
    pub duration: Duration,
}

#[derive(Serialize)]
pub(crate) struct PushStatus {
    pub target: String,
    /// `None` until a push has succeeded.
    pub changes_behind: Option<u64>,
    /// Whether whole sessions are still being sent.
    pub catching_up: bool,
    pub refused_rows: u64,
    #[serde(serialize_with = "serialize_time")]
    pub pushed_at: Option<Timestamp>,
    pub error: Option<String>,
}

impl App {
    /// The push to `url`, else to the server that the variable or the settings name, if any.
    pub fn plan_push(&self, url: Option<&str>, reveal: bool) -> Result<Option<postgres::Config>> {
        let push = match url {
            Some(url) => Some(self.config.push_to(url, "the URL", Path::new(""))?),
            None => self.config.push()?,
        };
        Ok(push.map(|push| postgres::Config { masked: push.masked && !reveal, ..push }))
    }

    /// The SQL that creates the roles of the configured schema.
    pub fn roles_sql(&self) -> String {
        postgres::roles_sql(&self.config.settings.push.schema.0)
    }

    /// Sends all that is stored now. `progress` receives the total after each round but the last.
    pub fn push(&self, config: &postgres::Config, mut progress: impl FnMut(&Sent)) -> Result<Pushed> {
        let store = self.open()?;
        let (began, goal, target) = (Instant::now(), store.last_seq()?, config.target());
        let mut pusher = Pusher::new(&store, config);
        let mut send_all = || {
            let mut sent = pusher.round()?;
            while !pusher.has_reached(goal) {
                progress(&sent);
                sent += pusher.round()?;
            }
            anyhow::Ok(sent)
        };
        let outcome = send_all();
        if self.belongs_in_status(&pusher.progress) {
            pusher.progress.save(&self.config.database);
        }
        let sent = outcome.with_context(|| format!("cannot push to {target}"))?;
        Ok(Pushed { target, sent, refused_rows: pusher.progress.refused_rows, duration: began.elapsed() })
    }

    pub(super) fn push_status(&self, store: &Store) -> Result<Option<PushStatus>> {
        let Some(progress) = self.push_progress() else { return Ok(None) };
        let newest = store.last_seq()?;
        Ok(Some(PushStatus {
            target: progress.target,
            changes_behind: progress.seq.and_then(|seq| (newest - seq).try_into().ok()),
            catching_up: progress.is_surveying,
            refused_rows: progress.refused_rows,
            pushed_at: progress.pushed_at,
            error: progress.error,
        }))
    }

    /// `status` shows one target: the daemon's, else that of the settings, else the last that worked.
    fn belongs_in_status(&self, progress: &Progress) -> bool {
        match self.config.push() {
            _ if self.daemon_push_progress().is_some() => false,
            Ok(Some(usual)) => usual.target() == progress.target,
            _ => progress.pushed_at.is_some(),
        }
    }

    fn push_progress(&self) -> Option<Progress> {
        let database = &self.config.database;
        self.daemon_push_progress().or_else(|| match self.config.push() {
            Ok(Some(usual)) => Some(Progress::resume(database, usual.target())),
            Ok(None) => Progress::last(database),
            Err(error) => {
                let (target, error) = ("PostgreSQL".to_owned(), Some(error.to_string()));
                Some(Progress { target, error, ..Progress::default() })
            }
        })
    }

    /// A service has its own variables, so the daemon may push to another server than this process would.
    fn daemon_push_progress(&self) -> Option<Progress> {
        let daemon = State::of_running(&self.config.database)?;
        Progress::last(&self.config.database).filter(|progress| progress.pid == daemon.pid)
    }
}

impl Config {
    /// The push that the variable, or else the settings, ask for.
    pub(super) fn push(&self) -> Result<Option<postgres::Config>> {
        if let Some(url) = self.environment.text(URL_VARIABLE) {
            return self.push_to(url, URL_VARIABLE, Path::new("")).map(Some);
        }
        let source = format!("{}: `url` under [push]", self.settings_file.display());
        let url = self.settings.push.url.as_ref().filter(|url| !url.0.is_empty());
        url.map(|url| self.push_to(&url.0, &source, self.settings_folder())).transpose()
    }

    pub(super) fn team_server(&self) -> Result<postgres::Config> {
        let file = self.pretty(&self.settings_file);
        let missing =
            || InvalidInput(format!("--team needs a server: set {URL_VARIABLE}, or `url` under [push] in {file}"));
        Ok(self.push()?.ok_or_else(missing)?)
    }

    /// An error names `source` instead of the URL, which may hold a password. Paths in the URL start from `folder`.
    fn push_to(&self, url: &str, source: &str, folder: &Path) -> Result<postgres::Config> {
        let (settings, never_stored) = (&self.settings.push, &self.settings.exclude_projects);
        Ok(postgres::Config {
            address: Address::parse(url, folder, &self.environment)
                .map_err(|error| InvalidInput(format!("{source} is not usable: {error}")))?,
            schema: settings.schema.0.clone(),
            masked: settings.mask_secrets,
            has_text: !settings.counts_only,
            name: settings.name.clone().map(|name| name.0),
            usage: self.usage_settings(),
            downloaded_prices: self.downloaded_prices.clone(),
            selection: Selection {
                included: self.project_set(&settings.include_projects.0)?,
                excluded: self.project_set(&[&settings.exclude_projects.0[..], &never_stored.0].concat())?,
            },
        })
    }
}
