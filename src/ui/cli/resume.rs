//! `wakelog resume`

use std::io::{self, IsTerminal, Write};
use std::process::Command;

use anyhow::{Context as _, Result, bail};
use serde::Serialize;

use super::filters::{FilterArgs, explain_unknown_project};
use super::terminal::{Out, clean, eprint_line, keep_pager_open, one_line};
use super::{Context, Exit, restore};
use crate::app::{AgentName, ErrorKind, Filter, InvalidInput, Paging, Resume, SessionQuery, View};
use crate::sys::signals::DeferredStop;
use crate::ui::tui::{Choice, Input, pick};

/// Carry on with a session: restore it if it is gone, go to its folder and start its agent
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wakelog resume                  Pick from all sessions
  wakelog resume flaky checkout   Pick from those that match
  wakelog resume last
  wakelog resume last --in codex")]
pub(super) struct Args {
    /// A session's id, the start of one, or `last`. Other words, or none, open a picker
    #[arg(value_name = "ID|WORDS")]
    words: Vec<String>,
    /// Start a new session of this agent instead, with a masked handover as its first prompt
    #[arg(long = "in", value_name = "AGENT")]
    in_agent: Option<AgentName>,
    /// Only print the shell command that would do it
    #[arg(long)]
    print: bool,
    #[command(flatten)]
    filters: FilterArgs,
}

#[derive(Serialize)]
struct Printed<'a> {
    session_id: &'a str,
    resume: &'a str,
}

impl Args {
    pub fn run(mut self, context: &Context, out: &mut Out) -> Result<Exit> {
        self.print |= context.json();
        self.in_agent.map_or(Ok(()), AgentName::check_takes_handover)?;
        let Some(id) = self.choose(context)? else { return Ok(Exit::Failure) };
        let resume = match self.in_agent {
            Some(agent) => context.app.resume_in(&id, agent)?,
            None => context.app.resume(&id)?,
        };
        if self.print {
            return print(&resume, context, out).map(|()| Exit::Success);
        }
        let never = resume.run(|files| {
            for file in files {
                let (_, word, note) = restore::describe(file);
                eprint_line(format_args!("{word} {} ({note})", context.pretty(&file.path)));
            }
        })?;
        match never {}
    }

    /// The id of the session to resume, in an archive that is up to date. `None` if the person left the picker.
    fn choose(&self, context: &Context) -> Result<Option<String>> {
        let (filter, words) = (self.filters.resolve()?, self.words.join(" "));
        let has_terminal = io::stdin().is_terminal() && io::stderr().is_terminal();
        if let [word] = self.words.as_slice()
            && let Some(id) = self.named(word, &filter, has_terminal, context)?
        {
            return Ok(Some(id));
        }
        if has_terminal {
            let picked = pick_or_read(words, &filter, context)?;
            return picked.map(|id| context.refresh().map(|()| id)).transpose();
        }
        if !self.print || words.is_empty() {
            let remedy = "give a session's id, which `wakelog sessions WORDS` finds";
            bail!(InvalidInput(format!("the picker needs a terminal; {remedy}")));
        }
        first_listed(&context.read()?, &words, &filter).map(Some)
    }

    /// The session that one word names. `None` if the word is one to search for.
    fn named(&self, word: &str, filter: &Filter, has_terminal: bool, context: &Context) -> Result<Option<String>> {
        if word == "last" && !self.filters.is_empty() {
            return first_listed(&context.read()?, "", filter).map(Some);
        }
        // A word such as `add` or `e2e` may begin an id by chance, and Enter in the picker is cheaper than a wrong session.
        let has_digit = word.contains(|character: char| character.is_ascii_digit());
        let is_hex = word.chars().all(|character| character.is_ascii_hexdigit() || character == '-');
        let is_surely_id = word == "last" || is_hex && word.len() >= 8;
        let is_likely_id = is_surely_id || has_digit && word.len() >= 4 || word.len() >= 8 || !has_terminal;
        // Only an id is worth waiting for a sync.
        let view =
            if is_surely_id || has_digit || !has_terminal { context.read()? } else { context.read_as_stored()? };
        match view.session(word).map(|session| session.id) {
            Ok(id) if id == word || is_likely_id => context.refresh().map(|()| Some(id)),
            Ok(_) => Ok(None),
            Err(error) if is_surely_id || !has_terminal && !self.print => Err(error),
            Err(error) if matches!(ErrorKind::of(&error), ErrorKind::NotFound | ErrorKind::Ambiguous) => Ok(None),
            Err(error) => Err(error),
        }
    }
}

fn first_listed(view: &View, words: &str, filter: &Filter) -> Result<String> {
    let query = SessionQuery::new(words, filter.clone())?;
    let Some(top) = view.top_sessions(&query, 0, Paging::first(Some(1)))?.next().transpose()? else {
        explain_unknown_project(view, filter)?;
        bail!("no session matches; `wakelog sessions` lists them");
    };
    let session = top.listed.session;
    if query.has_words() {
        eprint_line(one_line(&format!("The best match: {}", session.title.as_deref().unwrap_or(&session.id)), 100));
    }
    Ok(session.id)
}

fn pick_or_read(words: String, filter: &Filter, context: &Context) -> Result<Option<String>> {
    let mut input = Input::new(words);
    loop {
        match pick(&context.app, filter, &mut input)? {
            None => return Ok(None),
            Some(Choice::Resume(id)) => return Ok(Some(id)),
            Some(Choice::Read(id)) => {
                // A process of its own can take the terminal as its output, even if this one's is captured.
                let mut show = Command::new(std::env::current_exe()?);
                show.args(context.global_arguments()?).args(["show", "--no-sync", "--", &id]).stdout(io::stderr());
                let _stop = DeferredStop::start()?;
                let status = keep_pager_open(&mut show).status().context("cannot run `wakelog show`")?;
                if status.code().is_some_and(|code| code != 0) {
                    return Ok(None);
                }
            }
        }
    }
}

fn print(resume: &Resume, context: &Context, out: &mut Out) -> Result<()> {
    let arguments = context.global_arguments()?;
    let line =
        resume.shell_line(&arguments.iter().map(|word| word.to_string_lossy().into_owned()).collect::<Vec<_>>())?;
    match context.json() {
        true => Ok(out.json(&Printed { session_id: resume.session_id(), resume: &line })?),
        false => Ok(writeln!(out, "{}", clean(&line))?),
    }
}
