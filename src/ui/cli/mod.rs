//! The command line. Each command has a file, which parses its arguments and prints text or JSON.

mod backup;
mod blame;
mod choices;
mod commit;
mod completions;
mod consumers;
mod context;
mod export;
mod feed;
mod filters;
mod forget;
mod global;
mod grep;
mod help;
mod import;
mod logging;
mod manual;
mod matches;
mod mcp;
mod monitor;
mod pairs;
mod passwords;
mod push;
mod recap;
mod repair;
mod restore;
mod resume;
mod scrub;
mod search;
mod service;
mod sessions;
mod show;
mod sql;
mod status;
mod statusline;
mod stop;
mod sync;
mod team;
mod terminal;
mod timeline;
mod usage;
mod verify;
mod view;
mod waste;
mod watch;
mod welcome;

use std::io;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::context::Context;
use self::global::GlobalArgs;
use self::terminal::{Out, clean};
use crate::app::{ErrorKind, VERSION};

/// Keeps everything that AI coding agents write in one SQLite file.
#[derive(Parser)]
#[command(name = "wakelog", version = VERSION.as_str(), max_term_width = 110, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    global: GlobalArgs,
}

const AFTER_HELP: &str = "\
Examples:
  wakelog view               Read, search and watch sessions in your browser
  wakelog watch              Keep the archive current from now on
  wakelog show last          Read the latest session
  wakelog resume flaky test  Find a session from memory, and carry on with it

An ID is a session's id, the start of one, or `last`.
Exit codes: 0 success, 1 failure, 2 bad usage or settings, 3 already running,
4 nothing found.";

#[derive(Subcommand)]
enum Command {
    Watch(watch::Args),
    Status(status::Args),
    Stop(stop::Args),
    Sync(sync::Args),
    Service(service::Args),

    View(view::Args),
    Sessions(sessions::Args),
    Show(show::Args),
    Resume(resume::Args),
    Recap(recap::Args),
    Search(search::Args),
    Blame(blame::Args),
    Grep(grep::Args),
    Usage(usage::Args),
    Statusline(statusline::Args),
    Sql(sql::Args),
    Export(export::Args),
    Mcp(mcp::Args),

    Restore(restore::Args),
    Forget(forget::Args),
    Scrub(scrub::Args),
    Verify(verify::Args),
    Backup(backup::Args),
    Import(import::Args),
    Repair(repair::Args),

    Feed(feed::Args),
    Consumers(consumers::Args),
    Pairs(pairs::Args),
    Waste(waste::Args),
    Monitor(monitor::Args),
    Timeline(timeline::Args),
    Push(push::Args),

    Completions(completions::Args),
    Man(manual::Man),
}

impl Command {
    /// The commands that manage a daemon, and the status line, must work even if the settings file has a mistake.
    fn needs_settings(&self) -> bool {
        !matches!(
            self,
            Self::Status(_)
                | Self::Statusline(_)
                | Self::Stop(_)
                | Self::Service(_)
                | Self::Completions(_)
                | Self::Man(_)
        )
    }

    fn is_for_team(&self) -> bool {
        match self {
            Self::Sessions(sessions::Args { team, .. })
            | Self::Search(search::Args { team, .. })
            | Self::Usage(usage::Args { team, .. })
            | Self::Recap(recap::Args { team, .. }) => team.source.team,
            Self::Show(show::Args { source, .. })
            | Self::Export(export::Args { source, .. })
            | Self::View(view::Args { source, .. })
            | Self::Mcp(mcp::Args { source, .. }) => source.team,
            _ => false,
        }
    }

    fn run(self, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
        match self {
            Self::Watch(args) => args.run(context, out),
            Self::Status(args) => args.run(context, out),
            Self::Stop(args) => args.run(context, out),
            Self::Sync(args) => args.run(context, out),
            Self::Service(args) => args.run(context, out),

            Self::View(args) => args.run(context, out),
            Self::Sessions(args) => args.run(context, out),
            Self::Show(args) => args.run(context, out),
            Self::Resume(args) => args.run(context, out),
            Self::Recap(args) => args.run(context, out),
            Self::Blame(args) => args.run(context, out),
            Self::Search(args) => args.run(context, out),
            Self::Grep(args) => args.run(context, out),
            Self::Usage(args) => args.run(context, out),
            Self::Statusline(args) => args.run(context, out),
            Self::Sql(args) => args.run(context, out),
            Self::Export(args) => args.run(context, out),
            Self::Mcp(args) => args.run(context),

            Self::Restore(args) => args.run(context, out),
            Self::Forget(args) => args.run(context, out),
            Self::Scrub(args) => args.run(context, out),
            Self::Verify(args) => args.run(context, out),
            Self::Backup(args) => args.run(context, out),
            Self::Import(args) => args.run(context, out),
            Self::Repair(args) => args.run(context, out),

            Self::Feed(args) => args.run(context, out),
            Self::Consumers(args) => args.run(context, out),
            Self::Pairs(args) => args.run(context, out),
            Self::Waste(args) => args.run(context, out),
            Self::Monitor(args) => args.run(context, out),
            Self::Timeline(args) => args.run(context, out),
            Self::Push(args) => args.run(context, out),

            Self::Completions(args) => args.run(out),
            Self::Man(args) => args.run(out),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Success = 0,
    Failure = 1,
    BadUsage = 2,
    AlreadyRunning = 3,
    NothingFound = 4,
}

/// Runs the `wakelog` program. This is not part of the library's interface.
pub fn main() -> ExitCode {
    completions::answer_shell();
    let Cli { command, global } = passwords::parse_arguments();
    let daemon =
        if let Some(Command::Watch(args)) = &command { Some(args).filter(|args| args.is_daemon()) } else { None };
    daemon.and_then(|args| args.log.as_deref()).into_iter().for_each(logging::make_room_in);
    logging::start(global.verbose, daemon.is_some());
    let mut out = Out::new();
    let is_for_team = command.as_ref().is_some_and(Command::is_for_team);
    let context = Context::new(global, command.as_ref().is_some_and(Command::needs_settings), is_for_team);
    let outcome = context.and_then(|context| match command {
        Some(command) => command.run(&context, &mut out),
        None => welcome::run(&context, &mut out),
    });
    ExitCode::from(finish(outcome, &mut out).unwrap_or_else(|error| report(&error)) as u8)
}

/// Ends a command's output. A closed pipe is success, unless it was a pager that could not start.
fn finish(outcome: anyhow::Result<Exit>, out: &mut Out) -> anyhow::Result<Exit> {
    let is_closed = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
    match (outcome, out.finish()) {
        (Err(error), _) if !error.downcast_ref().is_some_and(is_closed) => Err(error),
        (_, Err(error)) if !is_closed(&error) => Err(error.into()),
        (Ok(exit), Ok(())) => Ok(exit),
        _ => Ok(Exit::Success),
    }
}

fn report(error: &anyhow::Error) -> Exit {
    terminal::eprint_line(format_args!("wakelog: {}", clean(&passwords::scrub(format!("{error:#}")))));
    match ErrorKind::of(error) {
        ErrorKind::InvalidInput => Exit::BadUsage,
        ErrorKind::AlreadyRunning => Exit::AlreadyRunning,
        ErrorKind::NotFound | ErrorKind::Ambiguous | ErrorKind::Busy | ErrorKind::Damaged | ErrorKind::Other => {
            Exit::Failure
        }
    }
}
