//! `wakelog completions`, and the answers that its script asks the program for.

use std::ffi::OsStr;
use std::io::Write;

use clap::{Arg, CommandFactory, ValueHint};
use clap_complete::env::Shells;
use clap_complete::{ArgValueCandidates, ArgValueCompleter, CompleteEnv, CompletionCandidate, Shell};

use super::terminal::{Out, upgrade_progress};
use super::{Cli, Exit};
use crate::app::{AgentName, App, Filter, InvalidInput, Options, Paging, Refresh, View};
use crate::model::secrets::Secrets;
use crate::model::text::one_line;

/// The script sets this when it wants candidates.
const VARIABLE: &str = "WAKELOG_COMPLETE";

/// Tells the scripts for bash and zsh to complete a path themselves. clap's paths mishandle `~` and spaces there.
const PATH_MARK: &str = "<path>";

const SESSIONS: usize = 50;
const TITLE_WIDTH: usize = 70;

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = "Example:\n  wakelog completions fish > ~/.config/fish/completions/wakelog.fish")]
pub(super) struct Args {
    /// The shell to complete for
    shell: Shell,
}

impl Args {
    pub fn run(self, out: &mut Out) -> anyhow::Result<Exit> {
        match (self.shell, Shells::builtins().completer(&self.shell.to_string())) {
            (Shell::Bash, _) => out.write_all(include_bytes!("wakelog.bash"))?,
            (Shell::Zsh, _) => out.write_all(include_bytes!("wakelog.zsh"))?,
            (_, Some(shell)) => shell.write_registration(VARIABLE, "wakelog", "wakelog", "wakelog", out)?,
            (shell, None) => anyhow::bail!(InvalidInput(format!("there are no completions for {shell}"))),
        }
        Ok(Exit::Success)
    }
}

/// If a shell asks for candidates, prints them and exits.
pub(super) fn answer_shell() {
    let marks_paths = matches!(std::env::var(VARIABLE).as_deref(), Ok("bash" | "zsh"));
    CompleteEnv::with_factory(|| with_candidates(Cli::command(), marks_paths)).var(VARIABLE).complete();
}

fn with_candidates(command: clap::Command, marks_paths: bool) -> clap::Command {
    let is_resume = command.get_name() == "resume";
    let add = |argument: Arg| match argument.get_id().as_str() {
        "words" if is_resume => argument.add(ArgValueCandidates::new(|| from_archive(sessions))),
        "id" | "session" => argument.add(ArgValueCandidates::new(|| from_archive(sessions))),
        "project" => argument.add(ArgValueCandidates::new(|| from_archive(projects))),
        "agent" | "in_agent" => {
            argument.add(ArgValueCandidates::new(|| AgentName::all().map(CompletionCandidate::new).collect()))
        }
        _ if marks_paths && matches!(argument.get_value_hint(), ValueHint::AnyPath | ValueHint::FilePath) => {
            argument.add(ArgValueCompleter::new(path_mark))
        }
        _ => argument,
    };
    command.mut_args(add).mut_subcommands(|below| with_candidates(below, marks_paths))
}

fn path_mark(typed: &OsStr) -> Vec<CompletionCandidate> {
    Vec::from_iter((!typed.as_encoded_bytes().starts_with(b"-")).then(|| CompletionCandidate::new(PATH_MARK)))
}

/// Never syncs, and is silent about an archive that cannot be read.
fn from_archive(list: fn(&View) -> anyhow::Result<Vec<CompletionCandidate>>) -> Vec<CompletionCandidate> {
    let options = Options {
        database: None,
        settings_file: None,
        roots: Vec::new(),
        no_sync: true,
        team: false,
        upgrade_progress,
    };
    let view = App::new(options).and_then(|app| app.read(Refresh::Later, Secrets::Masked));
    let mut candidates = view.and_then(|view| list(&view)).unwrap_or_default();
    // Bash puts a candidate on the command line unquoted, and these come from transcripts.
    let is_plain = |word: &str| word.chars().all(|it| it.is_alphanumeric() || "-_.@/".contains(it));
    candidates.retain(|candidate| {
        candidate.get_value().to_str().is_some_and(|word| is_plain(word) && !word.starts_with('-'))
    });
    candidates
}

fn sessions(view: &View) -> anyhow::Result<Vec<CompletionCandidate>> {
    let mut candidates = vec![CompletionCandidate::new("last").help(Some("The latest session".into()))];
    for listed in view.sessions(&Filter::default(), false, Paging::first(Some(SESSIONS * 4)))? {
        let session = listed?.session;
        if session.parent_id.is_none() && candidates.len() <= SESSIONS {
            let title = session.title.as_deref().map(|title| one_line(title, TITLE_WIDTH).into());
            candidates.push(CompletionCandidate::new(view.short_id(&session.id)?).help(title));
        }
    }
    Ok(candidates)
}

fn projects(view: &View) -> anyhow::Result<Vec<CompletionCandidate>> {
    Ok(view.filter_choices()?.projects.into_iter().map(CompletionCandidate::new).collect())
}
