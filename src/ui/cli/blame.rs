//! `wakelog blame`

use std::io::Write;

use jiff::Timestamp;
use serde::Serialize;

use super::terminal::{BOLD, DIM, NOTE, Out, clean, joined, local_time, one_line, write_diff};
use super::{Context, Exit};
use crate::app::{Blame, BlamedLine, FileLines, Origin, View};
use crate::model::{counted, serialize_time};

/// How much of a prompt heads a run of lines when there is no terminal.
const PROMPT_COLUMNS: usize = 200;

/// How many lines of each message are shown for one line of the file.
const MESSAGE_LINES: usize = 20;

/// Show the session and the prompt behind each line of a file
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  wakelog blame src/cart.py\n  wakelog blame src/cart.py:40-60\n  wakelog blame src/cart.py:42"
)]
pub(super) struct Args {
    /// A file, or some of its lines. One line also gets the agent's explanation and the diff
    #[arg(value_hint = clap::ValueHint::FilePath, value_name = "FILE[:LINE[-LINE]]")]
    file: FileLines,
    /// Do not use the pager
    #[arg(long)]
    no_pager: bool,
}

#[derive(Serialize)]
struct JsonLine<'a> {
    line: usize,
    session_id: Option<&'a str>,
    position: Option<u64>,
    #[serde(serialize_with = "serialize_time")]
    at: Option<Timestamp>,
    agent: Option<&'a str>,
    prompt: Option<&'a str>,
}

impl Args {
    pub fn run(self, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
        let view = context.read()?;
        let blame = view.blame(&self.file)?;
        if context.json() {
            out.json_lines(blame.lines.iter().map(|line| JsonLine::new(line, blame.origin_of(line))))?;
            return Ok(Exit::Success);
        }
        if !self.no_pager {
            out.page()?;
        }
        match (&blame.lines[..], &blame.origins[..]) {
            ([line], [origin]) if self.file.lines.is_some() => write_explanation(line, origin, &view, out)?,
            _ => write_runs(&blame, &view, out)?,
        }
        Ok(Exit::Success)
    }
}

impl<'a> JsonLine<'a> {
    fn new(line: &BlamedLine, origin: Option<&'a Origin>) -> Self {
        Self {
            line: line.number,
            session_id: origin.map(|origin| origin.session.id.as_str()),
            position: origin.map(|origin| origin.position),
            at: origin.and_then(|origin| origin.at),
            agent: origin.map(|origin| origin.session.agent.as_str()),
            prompt: origin.and_then(|origin| origin.prompt.as_deref()),
        }
    }
}

fn write_runs(blame: &Blame, view: &View, out: &mut Out) -> anyhow::Result<()> {
    let digits = blame.lines.last().map_or(0, |line| line.number.to_string().len());
    let has_many = blame.lines.len() > 1;
    for (run, origin) in blame.runs() {
        match origin {
            Some(origin) => {
                let source = source(origin, view)?;
                let room = out.width().map_or(PROMPT_COLUMNS, |width| width.saturating_sub(source.len() + 2).max(20));
                let prompt = one_line(origin.prompt.as_deref().unwrap_or_default(), room);
                writeln!(out, "{}  {}", out.paint(NOTE, source), out.paint(BOLD, prompt))?;
            }
            // A heading for a few braces would only interrupt the code. Their margin marks them.
            None if has_many && !run.iter().any(|line| line.text.contains(char::is_alphanumeric)) => {}
            None => writeln!(out, "{}", out.paint(DIM, "unknown"))?,
        }
        run.iter().try_for_each(|line| write_line(line, digits, out))?;
    }
    let (placed, mut sessions) = (
        blame.lines.iter().filter(|line| line.origin.is_some()).count(),
        Vec::from_iter(blame.origins.iter().map(|it| &it.session.id)),
    );
    sessions.sort_unstable();
    sessions.dedup();
    let summary = match placed {
        0 => "No edit in the archive accounts for this text.".to_owned(),
        _ => format!(
            "{placed} of {} came from {}.",
            counted(blame.lines.len(), "line"),
            counted(sessions.len(), "session")
        ),
    };
    Ok(writeln!(out, "\n{}", out.paint(DIM, summary))?)
}

fn write_line(line: &BlamedLine, digits: usize, out: &mut Out) -> std::io::Result<()> {
    let margin = format!("  {:digits$} {}", line.number, if line.origin.is_some() { '│' } else { '?' });
    writeln!(out, "{} {}", out.paint(DIM, margin), clean(&line.text))
}

fn write_explanation(line: &BlamedLine, origin: &Origin, view: &View, out: &mut Out) -> anyhow::Result<()> {
    let explanation = view.explain(origin)?;
    let title = one_line(origin.session.title.as_deref().unwrap_or_default(), 80);
    writeln!(out, "{}  {}", out.paint(NOTE, source(origin, view)?), out.paint(BOLD, title))?;
    write_line(line, 0, out)?;
    let earlier = explanation.earlier_prompts.iter().map(|prompt| ("Earlier prompt", Some(prompt)));
    let own = [
        (if origin.session.parent_id.is_some() { "Task" } else { "Prompt" }, origin.prompt.as_ref()),
        ("The agent, before the edit", explanation.before.as_ref()),
        ("The agent, at the end of the turn", explanation.after.as_ref()),
    ];
    for (heading, text) in earlier.chain(own).filter_map(|(heading, text)| Some((heading, clean(text?.trim())))) {
        writeln!(out, "\n{}", out.paint(BOLD, heading))?;
        text.lines().take(MESSAGE_LINES).try_for_each(|line| writeln!(out, "  {line}"))?;
        if let Some(left) = text.lines().count().checked_sub(MESSAGE_LINES).filter(|&left| left > 0) {
            writeln!(out, "  {}", out.paint(DIM, format_args!("… {}", counted(left, "more line"))))?;
        }
    }
    writeln!(out)?;
    write_diff(&explanation.diff, "", out)?;
    let show = view.command_for("show", &origin.session.id)?;
    Ok(writeln!(out, "\n{}", out.paint(DIM, format_args!("Read on: {show} --around {}", origin.position)))?)
}

fn source(origin: &Origin, view: &View) -> anyhow::Result<String> {
    let id = one_line(view.short_id(&origin.session.id)?, 80);
    let parts = [
        Some(id),
        Some(origin.session.agent.clone()),
        origin.at.map(local_time),
        origin.turn.map(|turn| format!("turn {turn}")),
    ];
    Ok(joined(parts, "  "))
}
