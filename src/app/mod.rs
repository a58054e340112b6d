//! The application layer: one method for each thing that an interface can ask of wakelog.
//!
//! Nothing here prints or prompts. A method returns its warnings with its answer, reports progress
//! to a callback, and stops when its [`CommitWaiter`] says so. Only work that runs on, such as the
//! daemon, writes to the log.

mod analysis;
mod backup;
mod config;
mod consumers;
mod daemon;
mod error;
mod feed;
mod forget;
mod import;
mod invocation;
mod pairs;
mod prices;
mod push;
mod repair;
mod restore;
mod resume;
mod risks;
mod scrub;
mod service;
pub(crate) mod settings;
mod sources;
mod status;
mod statusline;
mod sync;
mod tasks;
mod view;
mod warning;

use std::sync::{Arc, OnceLock};

use anyhow::Result;

pub(crate) use self::analysis::{MonitorOptions, MonitorUpdate};
pub(crate) use self::config::{Config, NamedRoot, Options};
pub(crate) use self::daemon::{DaemonHost, DaemonStart, WatchOptions};
pub(crate) use self::error::{ErrorKind, InvalidInput};
pub(crate) use self::feed::FeedOptions;
pub(crate) use self::forget::ForgetPlan;
pub(crate) use self::pairs::{PairOptions, PairSink};
pub(crate) use self::push::{PushStatus, URL_VARIABLE};
pub(crate) use self::restore::RestoredSession;
pub(crate) use self::resume::Resume;
pub(crate) use self::scrub::ScrubReport;
pub(crate) use self::settings::{AgentName, ConsumerName, ExcludeGlob, Milliseconds, Seconds};
pub(crate) use self::status::{DaemonStatus, LastDaemon, Status};
pub(crate) use self::statusline::{StatusLine, WaitingSession};
pub(crate) use self::sync::{PendingSync, Refresh};
pub(crate) use self::view::{Blame, BlamedLine, CommitSession, FileLines, Origin, Waste};
pub(crate) use self::view::{DocumentPage, FileHistory, Outcome, Overview, Transcript, Turns};
pub(crate) use self::view::{Page, Paging, Results, Search, SessionQuery, View, Within, filter};
pub(crate) use self::warning::Warning;
// The types of lower layers that these methods take and return. `ui` may name no others.
pub(crate) use crate::analysis::error_lines;
pub(crate) use crate::analysis::monitor::{Alert, Check, Event as MonitorEvent, Level, StopReason, TimelineEvent};
pub(crate) use crate::analysis::waste::{
    Cost as WasteCost, Evidence as Finding, PatternScore, RECENT_STEPS, RankedPattern, Ranking as WasteRanking, Rate,
    Score, Weight,
};
pub(crate) use crate::archive::{Fault, ForgetSelection, Restoration, Restored};
pub(crate) use crate::archive::{MAX_SECRET_BYTES, Secret};
pub(crate) use crate::daemon::VERSION;
pub(crate) use crate::daemon::background::{detach, report_ready};
pub(crate) use crate::daemon::service::Manager;
pub(crate) use crate::export::feed::{ConsumerStatus, Program, Sink, Start};
pub(crate) use crate::export::pairs::{Format, PairCounts};
pub(crate) use crate::postgres::Sent;
pub(crate) use crate::query::files::ProjectFiles;
pub(crate) use crate::query::grep::{Found, Limits as GrepLimits, Line, Pattern, Syntax};
pub(crate) use crate::query::outline::{CallCounts, Turn};
pub(crate) use crate::query::search::Hit;
pub(crate) use crate::query::secrets::FoundSecret;
pub(crate) use crate::query::sessions::{SortKey, TopSession};
pub(crate) use crate::query::usage::limits::AgentLimit;
pub(crate) use crate::query::usage::{
    By, CurrentBlock, Explanation as CostExplanation, ModelTokens, RebuildCause, Totals, TurnCost,
};
pub(crate) use crate::query::usage::{
    Key as UsageKey, Report as UsageReport, Request as UsageRequest, Row as UsageRow,
};
pub(crate) use crate::query::{Changes, short_target};
pub(crate) use crate::query::{Excerpt, Location, Place, When, time_zone};
use crate::store::Store;
pub(crate) use crate::store::{
    Activity, Body, Cell, CommitWaiter, Event, EventKind, Filter, FilterChoices, Listed, Message, Session, Step,
    ToolCall, commit_channel,
};
pub(crate) use crate::sync::{Loss, Report as SyncReport};
use crate::sys::lock::Lock;

/// One archive with its settings. Clones are cheap, and threads may share one.
#[derive(Clone)]
pub(crate) struct App {
    config: Arc<Config>,
    /// Started by the first read that does not wait for its sync.
    background_sync: Arc<OnceLock<sync::BackgroundSync>>,
    caches: Arc<view::Caches>,
}

impl App {
    /// Locates the archive and the settings file. The settings stay at their defaults until
    /// [`with_settings`](Self::with_settings), so that a mistake in them cannot keep anyone from stopping a daemon.
    pub fn new(options: Options) -> Result<Self> {
        Config::new(options).map(Self::from_config)
    }

    /// Reads the settings file afresh.
    pub fn with_settings(&self) -> Result<Self> {
        self.config.with_settings().map(Self::from_config)
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Creates the archive and its folder, unless they exist.
    pub fn create_archive(&self) -> Result<()> {
        Ok(Store::create(&self.config.database).map(drop)?)
    }

    fn from_config(config: Config) -> Self {
        Self { config: Arc::new(config), background_sync: Arc::default(), caches: Arc::default() }
    }

    /// Opens the archive to read it as it is. The usual archive is empty if it is absent, but one that was named
    /// must exist.
    fn open(&self) -> Result<Store> {
        Ok(match Store::read(&self.config.database) {
            Err(error) if error.is_absent() && !self.is_named() => Store::empty(&self.config.database),
            opened => opened,
        }?)
    }

    /// Opens the archive and upgrades it. The usual archive is created, but one that was named must exist.
    fn open_for_writing(&self) -> Result<Store> {
        if self.is_named() { self.upgraded(Store::open(&self.config.database)?) } else { self.create_for_writing() }
    }

    /// Opens the archive and upgrades it, or else creates it.
    fn create_for_writing(&self) -> Result<Store> {
        self.upgraded(Store::create(&self.config.database)?)
    }

    fn upgraded(&self, store: Store) -> Result<Store> {
        store.upgrade(&mut (self.config.options.upgrade_progress)())?;
        Ok(store)
    }

    fn is_named(&self) -> bool {
        self.config.options.database.is_some()
    }

    fn has_daemon(&self) -> bool {
        Lock::holder(&self.config.database, Lock::DAEMON).is_some()
    }
}
