//! `wakelog watch`

use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::terminal::{Out, duration};
use super::{Context, Exit, logging};
use crate::app::{self, DaemonHost, DaemonStart, ExcludeGlob, Milliseconds, Seconds, Warning, WatchOptions};
use crate::model::{counted, serialize_path};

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
    /// Send a desktop notification when an agent needs you, finishes a long turn or raises an alert
    #[arg(long)]
    notify: bool,
    /// Log to this file, which is kept to 1 MiB [default in the background: the archive's name + .log]
    #[arg(long, value_name = "FILE")]
    pub log: Option<PathBuf>,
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
    is_detached: bool,
    context: &'a Context,
    log: Option<(PathBuf, File)>,
}

impl Args {
    /// Whether this process is the daemon, rather than the one that starts it.
    pub fn is_daemon(&self) -> bool {
        self.no_daemon
    }

    pub fn run(self, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
        if self.no_daemon { self.run_in_foreground(context) } else { self.start_in_background(context, out) }
    }

    fn run_in_foreground(&self, context: &Context) -> anyhow::Result<Exit> {
        if self.detached {
            app::detach()?;
        }
        let log = match self.log_file(context)? {
            Some(path) => {
                // The default log is in the archive's folder, so the archive is created first and reports any fault.
                context.app.create_archive()?;
                Some((path.clone(), logging::to_file(&path)?))
            }
            None => None,
        };
        let options = WatchOptions {
            debounce: self.debounce,
            max_watches: self.max_watches,
            exclude: self.exclude.clone(),
            poll: self.poll,
            interval: self.interval,
            notify: self.notify,
        };
        let run = context.app.run_daemon(&options, &Foreground { is_detached: self.detached, context, log })?;
        tracing::info!("stopped after {}; stored {}", duration(run.duration), run.report);
        Ok(Exit::Success)
    }

    fn start_in_background(&self, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
        let log = self.log_file(context)?.unwrap_or_else(|| context.app.default_log());
        let mut arguments = context.daemon_arguments()?;
        arguments.extend(self.flags().into_iter().map(OsString::from));
        arguments.extend(["--detached".into(), "--log".into(), log.clone().into()]);
        match context.app.start_daemon(arguments)? {
            DaemonStart::Watching { pid, roots, has_avoidable_polling, warnings } => {
                context.warn(&warnings);
                if has_avoidable_polling {
                    tracing::warn!("some folders have to be polled; `wakelog status` says why");
                }
                if context.json() {
                    out.json(&Summary { pid, database: &context.app.config().database, log: &log })?;
                } else {
                    let roots = counted(roots, "root");
                    writeln!(out, "Watching {roots} as process {pid}. The log is {}.", context.pretty(&log))?;
                }
                Ok(Exit::Success)
            }
            // The daemon has already printed its error.
            DaemonStart::Failed(status) => [Exit::Failure, Exit::BadUsage, Exit::AlreadyRunning]
                .into_iter()
                .find(|&exit| status.code() == Some(exit as i32))
                .ok_or_else(|| anyhow::anyhow!("the daemon ended as it started ({status})")),
        }
    }

    fn log_file(&self, context: &Context) -> std::io::Result<Option<PathBuf>> {
        self.log.as_ref().map(|log| context.app.config().absolute(log)).transpose()
    }

    /// The flags that say how to watch, for the process in the background.
    fn flags(&self) -> Vec<String> {
        let Self { debounce, max_watches, exclude, poll, interval, notify, no_daemon: _, log: _, detached: _ } = self;
        [
            debounce.map(|debounce| format!("--debounce={}", debounce.0.as_secs_f64() * 1000.0)),
            max_watches.map(|budget| format!("--max-watches={budget}")),
            poll.then(|| "--poll".to_owned()),
            notify.then(|| "--notify".to_owned()),
            interval.map(|interval| format!("--interval={}", interval.0.as_secs_f64())),
        ]
        .into_iter()
        .flatten()
        .chain(exclude.iter().map(|glob| format!("--exclude={}", glob.0)))
        .collect()
    }
}

impl DaemonHost for Foreground<'_> {
    fn log(&self) -> Option<&Path> {
        self.log.as_ref().map(|(path, _)| path.as_path())
    }

    fn ready(&self) -> anyhow::Result<()> {
        match &self.log {
            Some((_, file)) if self.is_detached => app::report_ready(file),
            _ => Ok(()),
        }
    }

    fn warn(&self, warnings: &[Warning], is_reload: bool) {
        // The process that starts a detached daemon prints the first warnings itself.
        if is_reload || !self.is_detached {
            self.context.warn(warnings);
        }
    }
}
