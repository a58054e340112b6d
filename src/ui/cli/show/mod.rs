//! `wakelog show`

mod diff;
mod header;
mod render;

use std::collections::HashMap;
use std::io::Write;

use serde::Serialize;

use self::diff::JsonDiff;
use self::render::Renderer;
use super::team::TeamArgs;
use super::terminal::{MAX_WIDTH, Out};
use super::{Context, Exit};
use crate::app::{Body, InvalidInput, Results, Step, Turn, Turns};
use crate::model::{CallStatus, Digest};
use crate::ui::outline;

/// Read a session: prompts, replies, and tool calls with their outcome
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  wakelog show last --outline\n  wakelog show last --turn 3..5\n  wakelog show last --tail 1 --diff\n  wakelog show last --tail 1 --follow\n  wakelog show 4379d1bf --around 120 --full"
)]
pub(super) struct Args {
    /// A session's id, the start of one, or `last`
    id: String,
    /// Show everything whole: thinking, injected text, inherited history, tool input and results
    #[arg(long)]
    full: bool,
    /// Show a line or two for each turn: the prompt, what was done, failures and cost
    #[arg(long, conflicts_with_all = ["full", "around", "follow"])]
    outline: bool,
    /// Show what the session changed, as unified diffs after a summary by file
    #[arg(long, conflicts_with_all = ["full", "outline", "follow"])]
    diff: bool,
    /// Show only this turn, or these turns
    #[arg(long, value_name = "N[..M]", conflicts_with_all = ["tail", "around", "follow"])]
    turn: Option<Turns>,
    /// Show only the last N turns
    #[arg(long, value_name = "N", conflicts_with = "around")]
    tail: Option<u64>,
    /// Show only the steps near this position
    #[arg(long, value_name = "POSITION", conflicts_with = "follow")]
    around: Option<u64>,
    /// How many steps to show on each side with --around
    #[arg(short = 'C', long, value_name = "N", default_value_t = 5, requires = "around")]
    context: u64,
    /// Go on printing as the session grows
    #[arg(short, long, conflicts_with = "team")]
    follow: bool,
    /// Do not use the pager
    #[arg(long)]
    no_pager: bool,
    #[command(flatten)]
    pub source: TeamArgs,
}

#[derive(Serialize)]
struct Line<'a, T> {
    session_id: &'a str,
    #[serde(flatten)]
    item: T,
}

/// Prints steps in the form that was asked for.
struct Printer<'a> {
    session_id: &'a str,
    /// `None` for JSON.
    renderer: Option<Renderer<'a>>,
    /// The status last printed for each step, so that --follow repeats only the steps that changed.
    printed: Option<HashMap<Digest, CallStatus>>,
}

impl Args {
    pub fn run(self, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
        let (view, commits) = match self.follow {
            true => context.read_with_waiter(true).map(|(view, commits)| (view, Some(commits)))?,
            false => (context.read()?, None),
        };
        let results = match (self.full, context.json()) {
            (true, _) => Results::Whole,
            (false, true) => Results::Ends,
            (false, false) => Results::Failures,
        };
        let mut transcript = view.transcript(&self.id, results)?;
        if !context.json() && (self.full || self.around.is_some()) {
            transcript = transcript.with_diffs();
        }
        let (session, last) = (transcript.session(), transcript.last_position);
        let (session_id, turns) = (&session.id, self.turn.or(self.tail.map(Turns::Last)).unwrap_or(Turns::All));
        let positions = match self.around {
            Some(at) if at > last => {
                return Err(InvalidInput(format!("--around {at}: this session's last position is {last}")).into());
            }
            Some(at) => at.saturating_sub(self.context)..=at.saturating_add(self.context),
            None => transcript.positions_of(turns)?,
        };
        if !context.json() {
            if !self.follow && !self.no_pager {
                out.page()?;
            }
            if !self.diff {
                header::write(&transcript, &view, context, out)?;
            }
        }
        if self.diff {
            let diffs = transcript.diffs(positions)?;
            match context.json() {
                true => out.json_lines(diffs.iter().map(|diff| Line { session_id, item: JsonDiff::from(diff) }))?,
                false => diff::write(&diffs, out)?,
            }
            return Ok(Exit::Success);
        }
        if self.outline {
            let turns = transcript.outline(turns)?;
            match context.json() {
                true => out.json_lines(turns.iter().map(|item| Line { session_id, item }))?,
                false => write_outline(&turns, out)?,
            }
            return Ok(Exit::Success);
        }

        let shows_inherited = self.full || self.around.is_some() || self.turn.is_some();
        let mut printer = Printer {
            session_id,
            renderer: (!context.json())
                .then(|| Renderer::new(&view, session.cwd.as_deref(), self.full, shows_inherited, self.around, last)),
            printed: self.follow.then(HashMap::new),
        };
        transcript.steps(positions).try_for_each(|step| printer.print(&step?, out))?;
        printer.flush(out)?;

        let Some(mut commits) = commits else { return Ok(Exit::Success) };
        while let Some(steps) = transcript.wait_for_changes(&mut commits)? {
            steps.iter().try_for_each(|step| printer.print(step, out))?;
            printer.flush(out)?;
        }
        Ok(Exit::Success)
    }
}

fn write_outline(turns: &[Turn], out: &mut Out) -> std::io::Result<()> {
    for line in outline::lines(turns, out.width().unwrap_or(MAX_WIDTH).min(MAX_WIDTH)) {
        line.into_iter().try_for_each(|(style, text)| write!(out, "{}", out.paint(style, text)))?;
        writeln!(out)?;
    }
    Ok(())
}

impl Printer<'_> {
    fn print(&mut self, step: &Step, out: &mut Out) -> anyhow::Result<()> {
        if let Some(printed) = &mut self.printed {
            let (text, status) = match &step.body {
                Body::Message(message) => (message.text.as_str(), CallStatus::Unknown),
                Body::ToolCall(call) => (call.input(), call.status),
            };
            if printed.insert(Digest::of(text).and(step.position.to_le_bytes()), status) == Some(status) {
                return Ok(());
            }
        }
        match &mut self.renderer {
            Some(renderer) => renderer.step(step, out)?,
            None => out.json(&Line { session_id: self.session_id, item: step })?,
        }
        Ok(())
    }

    fn flush(&mut self, out: &mut Out) -> std::io::Result<()> {
        self.renderer.iter_mut().try_for_each(|renderer| renderer.end_of_inherited(out))?;
        out.flush()
    }
}
