//! `wakelog resume`

use std::io::Write;

use serde::Serialize;

use super::terminal::{Out, clean, eprint_line};
use super::{Context, Exit, restore};
use crate::app::{AgentName, Resume};

/// Carry on with a session: restore it if it is gone, go to its folder and start its agent
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  wakelog resume last\n  wakelog resume last --in codex")]
pub(super) struct Args {
    /// A session's id, the start of one, or `last`
    id: String,
    /// Start a new session of this agent instead, with a masked handover as its first prompt
    #[arg(long = "in", value_name = "AGENT")]
    in_agent: Option<AgentName>,
    /// Only print the shell command that would do it
    #[arg(long)]
    print: bool,
}

#[derive(Serialize)]
struct Printed<'a> {
    session_id: &'a str,
    resume: &'a str,
}

impl Args {
    pub fn run(self, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
        self.in_agent.map_or(Ok(()), AgentName::check_takes_handover)?;
        context.refresh()?;
        let resume = match self.in_agent {
            Some(agent) => context.app.resume_in(&self.id, agent)?,
            None => context.app.resume(&self.id)?,
        };
        if self.print || context.json() {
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
}

fn print(resume: &Resume, context: &Context, out: &mut Out) -> anyhow::Result<()> {
    let config = context.app.config();
    let database = config.options.database.as_ref().map(|_| config.database.to_string_lossy());
    let wakelog: Vec<&str> = ["wakelog"].into_iter().chain(database.iter().flat_map(|path| ["--db", path])).collect();
    let line = resume.shell_line(&wakelog)?;
    match context.json() {
        true => Ok(out.json(&Printed { session_id: resume.session_id(), resume: &line })?),
        false => Ok(writeln!(out, "{}", clean(&line))?),
    }
}
