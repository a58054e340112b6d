//! `wakelog watch`

use jiff::Timestamp;

use super::terminal::{Out, duration};
use super::{BadUsage, Context, Exit};
use crate::daemon::{self, Config};
use crate::settings::{ExcludeGlob, Milliseconds, Seconds};

/// Keep the archive current as agents write
#[derive(clap::Args)]
#[command(after_help = "Example:\n  wakelog watch --no-daemon --exclude '*-scratch'")]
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
}

impl Args {
    pub fn run(self, context: &Context, _out: &mut Out) -> anyhow::Result<Exit> {
        if !self.no_daemon {
            return Err(BadUsage(
                "`watch` runs only in the foreground; pass --no-daemon".to_owned(),
            )
            .into());
        }
        let config = self.config(context)?;
        context.explain_missing_roots(&config.sources);
        let state = daemon::run(&context.database, config, super::attendants::all(context)?)?;
        tracing::info!(
            "stopped after {}; stored {}",
            duration(Timestamp::now().duration_since(state.started_at)),
            state.report
        );
        Ok(Exit::Success)
    }

    fn config(&self, context: &Context) -> anyhow::Result<Config> {
        let set = context.watch_config(&self.exclude)?;
        Ok(Config {
            debounce: self.debounce.map(|debounce| debounce.0).or(set.debounce),
            max_watches: self.max_watches.or(set.max_watches),
            poll: self.poll || set.poll,
            interval: self.interval.map(|interval| interval.0).or(set.interval),
            ..set
        })
    }
}
