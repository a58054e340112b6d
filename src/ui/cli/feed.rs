//! `wakelog feed`

use std::ffi::OsString;
use std::io::Write;
use std::process::Command;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use strum::VariantNames;

use super::filters::FilterArgs;
use super::terminal::Out;
use super::{Context, Exit};
use crate::app::{CommitWaiter, ConsumerName, Event, EventKind, FeedOptions, Program, Seconds, Sink, Start};

/// Print events as JSON lines, or run a command for each
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wakelog feed --kind tool_call --after now --follow
  wakelog feed --kind turn --consumer memos -- ./extract")]
pub(super) struct Args {
    /// Only events of this kind; may be repeated
    #[arg(
        long,
        value_name = "KIND",
        value_delimiter = ',',
        value_parser = PossibleValuesParser::new(EventKind::VARIANTS).try_map(|kind| kind.parse::<EventKind>())
    )]
    kind: Vec<EventKind>,
    /// Keep a cursor under this name, and go on from it next time
    #[arg(long, value_name = "NAME")]
    consumer: Option<ConsumerName>,
    /// Begin after this event, or with the next new one; ignored if the consumer already has a cursor
    #[arg(long, value_name = "SEQ|now")]
    after: Option<Start>,
    /// Go on as events come, and try a failed command again
    #[arg(short, long)]
    follow: bool,
    /// How long the command may take over one event [default: 300]
    #[arg(long, value_name = "SECONDS", requires = "command")]
    timeout: Option<Seconds>,
    /// Runs once per event, with the event on its standard input; no shell is used
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
    #[command(flatten)]
    filters: FilterArgs,
}

impl Args {
    pub fn run(self, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
        let (app, filter) = (&context.app, self.filters.resolve()?);
        // The lock comes before the sync, so that a second process is refused at once.
        let consumer = self.consumer.map(|name| app.lock_consumer(name)).transpose()?;
        let (_, commits) = context.read_with_waiter(self.follow)?;
        if let (Some(consumer), Some(Start::After(_))) = (&consumer, self.after)
            && consumer.has_cursor
        {
            tracing::warn!("{} goes on from its cursor; `wakelog consumers reset --after` moves that", consumer.name);
        }
        let options = FeedOptions { kinds: self.kind, filter, consumer, after: self.after, follow: self.follow };
        match self.command.split_first() {
            None => app.feed(options, out, commits)?,
            Some((program, arguments)) => {
                let mut command = Command::new(program);
                command.args(arguments);
                app.feed(options, &mut Program::new(command, self.timeout.map(|timeout| timeout.0)), commits)?;
            }
        }
        Ok(Exit::Success)
    }
}

impl Sink for Out {
    const BATCH: usize = 256;

    fn take(&mut self, events: &[Event], _commits: &CommitWaiter) -> anyhow::Result<bool> {
        self.json_lines(events)?;
        self.flush()?;
        Ok(true)
    }
}
