//! `wakelog feed`

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;
use std::process::Command;

use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::filters::FilterArgs;
use super::terminal::Out;
use super::{Context, Exit};
use crate::app::settings::{ConsumerName, Seconds};
use crate::daemon::BackgroundTask;
use crate::export::feed::{self, Hook, Program, Reader, Sink, Start};
use crate::store::CommitWaiter;
use crate::store::{Event, EventKind, Selection};

const KINDS: [&str; 7] = ["session", "message", "tool_call", "usage", "turn", "alert", "forgotten"];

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
        value_parser = PossibleValuesParser::new(KINDS).try_map(|kind| kind.parse::<EventKind>())
    )]
    kind: Vec<EventKind>,
    /// Keep a cursor under this name, and go on from it next time
    #[arg(long, value_name = "NAME")]
    consumer: Option<ConsumerName>,
    /// Begin after this event, or with the next new one; a consumer heeds it only when it is new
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
        let selection = Selection::new(self.kind.clone(), self.filters.resolve()?);
        let name = self.consumer.as_ref().map(|name| name.0.as_str());
        // Before the sync, so that a second process is turned away at once.
        let _lock = name.map(|name| feed::lock(&context.open_as_is()?, name)).transpose()?;
        let (store, commits) = context.open_with_waiter(self.follow)?;
        let after = self.after.map_or(Ok(0), |start| start.seq(&store))?;
        let reader = match name {
            None => Reader::unnamed(&store, selection, after),
            Some(name) => {
                if matches!(self.after, Some(Start::After(_))) && store.consumer(name)?.is_some() {
                    tracing::warn!("{name} goes on from its cursor; `wakelog consumers reset --after` moves that");
                }
                Reader::named(&store, name, selection, after)?
            }
        };
        let reader = reader.limit(self.filters.limit);
        match self.command.split_first() {
            None => self.deliver(reader, out, commits),
            Some((program, arguments)) => {
                let mut command = Command::new(program);
                command.args(arguments);
                self.deliver(reader, &mut Program::new(command, self.timeout.map(|it| it.0)), commits)
            }
        }
    }

    fn deliver(&self, mut reader: Reader, sink: &mut impl Sink, mut commits: CommitWaiter) -> anyhow::Result<Exit> {
        if self.follow {
            reader.follow(sink, &mut commits)?;
        } else {
            anyhow::ensure!(reader.catch_up(sink, &commits)?, "stopped before the end of the feed");
        }
        Ok(Exit::Success)
    }
}

/// The hooks of the settings, for the daemon. Their paths start from the settings' folder.
pub(super) fn hooks(context: &Context) -> Vec<Box<dyn BackgroundTask>> {
    let folder = context.settings_folder();
    let expand = |text: &str| match text.starts_with("~/") {
        true => context.environment.expand(Path::new(text)),
        false => text.into(),
    };
    let hooks = context.settings.hooks.iter().map(|(name, hook)| {
        let program = &hook.command.program;
        let mut command = Command::new(match program.contains('/') {
            true => folder.join(expand(program)),
            false => program.into(),
        });
        command.args(hook.command.arguments.iter().map(|word| expand(word))).current_dir(folder);
        let selection = Selection {
            kinds: hook.kinds.0.clone(),
            agents: hook.agents.0.iter().map(|agent| agent.0.to_owned()).collect(),
            project: hook.project.as_deref().map(|it| expand(it).to_string_lossy().into_owned()),
            ..Selection::default()
        };
        let program = Program::new(command, hook.timeout.map(|it| it.0)).quiet();
        Hook { name: name.0.clone(), selection, program }
    });
    crate::app::tasks::for_hooks(hooks.collect())
}

impl Sink for Out {
    const BATCH: usize = 256;

    fn take(&mut self, events: &[Event], _commits: &CommitWaiter) -> anyhow::Result<bool> {
        events.iter().try_for_each(|event| self.json(event))?;
        self.flush()?;
        Ok(true)
    }
}
