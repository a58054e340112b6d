//! `wakelog watch`

use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Serialize;

use super::terminal::{Out, duration};
use super::{Context, Exit, invocation, logging};
use crate::app::settings::{ExcludeGlob, Milliseconds, Seconds};
use crate::daemon::background::{self, Started};
use crate::daemon::{self, Config, Host, Setup, State};
use crate::model::{counted, serialize_path};
use crate::store::Store;

/// Keep the archive current as agents write
#[derive(clap::Args)]
#[command(after_help = "\
It goes to the background once it is watching. SIGHUP makes it read the settings again.

Examples:
  wakelog watch
  wakelog watch --no-daemon -v --exclude '*-scratch'")]
pub(super) struct Args {
    /// Stay in the foreground and log to standard error
    #[arg(long)]
    no_daemon: bool,
    /// How long a file must be quiet before it is read [default: 200]
    #[arg(long, value_name = "MS")]
    debounce: Option<Milliseconds>,
    /// The most kernel watches to use; the rest is polled [default: a safe share of the limit]
    #[arg(long, value_name = "N")]
    max_watches: Option<usize>,
    /// Leave matching paths alone, as in .gitignore; may be repeated
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<ExcludeGlob>,
    /// Poll everything and use no watches
    #[arg(long)]
    poll: bool,
    /// How often whatever is polled is looked at [default: 5]
    #[arg(long, value_name = "SECONDS")]
    interval: Option<Seconds>,
    /// Log to this file, which is kept to 1 MiB [default in the background: the archive's name + .log]
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    /// Marks the process that `watch` starts in the background.
    #[arg(long, hide = true, requires_all = ["no_daemon", "log"])]
    detached: bool,
}

#[derive(Serialize)]
struct Summary<'a> {
    pid: u32,
    #[serde(serialize_with = "serialize_path")]
    database: &'a Path,
    #[serde(serialize_with = "serialize_path")]
    log: &'a Path,
}

struct Foreground<'a> {
    args: &'a Args,
    context: &'a Context,
    log: Option<(PathBuf, File)>,
}

impl Args {
    /// Whether this process is the daemon, rather than the one that starts it.
    pub fn is_daemon(&self) -> bool {
        self.no_daemon
    }

    pub fn run(self, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
        if self.no_daemon { self.stay(context) } else { self.go_to_background(context, out) }
    }

    fn stay(&self, context: &Context) -> anyhow::Result<Exit> {
        if self.detached {
            background::detach()?;
        }
        let log = match self.log_file(context)? {
            Some(path) => {
                // The usual log lies in the archive's folder, and a fault there is the archive's to name.
                Store::create(&context.database)?;
                Some((path.clone(), logging::to_file(&path)?))
            }
            None => None,
        };
        let setup = self.setup(context)?;
        if !self.detached {
            context.explain_missing_roots(&setup.config.sources);
        }
        let state = daemon::run(&context.database, setup, &Foreground { args: self, context, log })?;
        tracing::info!(
            "stopped after {}; stored {}",
            duration(Timestamp::now().duration_since(state.started_at)),
            state.report
        );
        Ok(Exit::Success)
    }

    fn go_to_background(&self, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
        let log = self.log_file(context)?.unwrap_or_else(|| invocation::usual_log(context));
        let mut daemon = invocation::of_daemon(context)?;
        daemon.arguments.extend(self.flags().into_iter().map(OsString::from));
        daemon.arguments.extend(["--detached".into(), "--log".into(), log.clone().into()]);
        let pid = match background::start(daemon)? {
            Started::Watching { pid } => pid,
            // It has said why.
            Started::Failed(status) => {
                return [Exit::Failure, Exit::BadUsage, Exit::AlreadyRunning]
                    .into_iter()
                    .find(|&exit| status.code() == Some(exit as i32))
                    .ok_or_else(|| anyhow::anyhow!("the daemon ended as it started ({status})"));
            }
        };

        context.explain_missing_roots(&context.sources(&self.exclude)?);
        let state = State::last(&context.database).unwrap_or_default();
        if state.coverage.polled.iter().any(|polled| polled.cause.remedy().is_some()) {
            tracing::warn!("some folders have to be polled; `wakelog status` says why");
        }
        if context.json() {
            out.json(&Summary { pid, database: &context.database, log: &log })?;
        } else {
            let roots = counted(state.roots_present() as u64, "root");
            writeln!(out, "Watching {roots} as process {pid}. The log is {}.", context.pretty(&log))?;
        }
        Ok(Exit::Success)
    }

    fn log_file(&self, context: &Context) -> std::io::Result<Option<PathBuf>> {
        self.log.as_ref().map(|log| std::path::absolute(context.environment.expand(log))).transpose()
    }

    /// The flags that say how to watch, for the process in the background.
    fn flags(&self) -> Vec<String> {
        let Self { debounce, max_watches, exclude, poll, interval, no_daemon: _, log: _, detached: _ } = self;
        [
            debounce.map(|debounce| format!("--debounce={}", debounce.0.as_secs_f64() * 1000.0)),
            max_watches.map(|budget| format!("--max-watches={budget}")),
            poll.then(|| "--poll".to_owned()),
            interval.map(|interval| format!("--interval={}", interval.0.as_secs_f64())),
        ]
        .into_iter()
        .flatten()
        .chain(exclude.iter().map(|glob| format!("--exclude={}", glob.0)))
        .collect()
    }

    fn setup(&self, context: &Context) -> anyhow::Result<Setup> {
        let set = context.watch_config(&self.exclude)?;
        let config = Config {
            debounce: self.debounce.map(|debounce| debounce.0).or(set.debounce),
            max_watches: self.max_watches.or(set.max_watches),
            poll: self.poll || set.poll,
            interval: self.interval.map(|interval| interval.0).or(set.interval),
            ..set
        };
        Ok(Setup { config, tasks: super::tasks::all(context)? })
    }
}

impl Host for Foreground<'_> {
    fn log(&self) -> Option<&Path> {
        self.log.as_ref().map(|(path, _)| path.as_path())
    }

    fn ready(&self) -> anyhow::Result<()> {
        match &self.log {
            Some((_, file)) if self.args.detached => background::report_ready(file),
            _ => Ok(()),
        }
    }

    fn reload(&self) -> anyhow::Result<Setup> {
        let context = self.context.with_settings()?;
        let setup = self.args.setup(&context)?;
        context.explain_missing_roots(&setup.config.sources);
        Ok(setup)
    }
}
