//! `wakelog show`

mod render;

use std::collections::HashMap;
use std::io::Write;

use serde::Serialize;

use self::render::Renderer;
use super::terminal::Out;
use super::{BadUsage, Context, Exit};
use crate::model::{CallStatus, Digest};
use crate::query::Outputs;
use crate::store::Wake;
use crate::store::{Body, Session, Step, Store};

/// Read a session: prompts, replies, and tool calls with their outcome
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  wakelog show last --follow\n  wakelog show 4379d1bf --around 120 --full")]
pub(super) struct Args {
    /// A session's id, the start of one, or `last`
    id: String,
    /// Show everything whole: thinking, injected text, inherited history, tool input and results
    #[arg(long)]
    full: bool,
    /// Show only the steps near this position
    #[arg(long, value_name = "POSITION", conflicts_with = "follow")]
    around: Option<u64>,
    /// How many steps to show on each side with --around
    #[arg(short = 'C', long, value_name = "N", default_value_t = 5, requires = "around")]
    context: u64,
    /// Go on printing as the session grows
    #[arg(short, long)]
    follow: bool,
}

#[derive(Serialize)]
struct Line<'a> {
    session_id: &'a str,
    #[serde(flatten)]
    step: &'a Step,
}

/// Prints steps in the form that was asked for.
struct Printer<'a> {
    session: &'a Session,
    outputs: Option<Outputs<'a>>,
    /// `None` for JSON.
    renderer: Option<Renderer>,
    /// What has been printed of each position, so that following repeats only what changed.
    printed: Option<HashMap<Digest, CallStatus>>,
}

impl Args {
    pub fn run(self, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
        let (store, commits) = match self.follow {
            true => context.open_with_waiter(true).map(|(store, commits)| (store, Some(commits)))?,
            false => (context.open()?, None),
        };
        let session = store.find_session(&self.id)?;
        let (mut seen, last) = store.snapshot(|| anyhow::Ok((store.last_seq()?, store.last_position(session.row)?)))?;
        let positions = match self.around {
            Some(at) if at > last => {
                return Err(BadUsage(format!("--around {at}: this session's last position is {last}")).into());
            }
            Some(at) => at.saturating_sub(self.context)..=at.saturating_add(self.context),
            None => 1..=last,
        };

        let mut printer = Printer {
            session: &session,
            outputs: self.full.then(|| Outputs::of(&store, &session)).transpose()?,
            renderer: (!context.json()).then(|| Renderer::new(self.full, self.around, last)),
            printed: self.follow.then(HashMap::new),
        };
        if printer.renderer.is_some() {
            render::heading(&session, &store, context, out)?;
        }
        store.steps(&session, positions).try_for_each(|step| printer.print(step?, out))?;
        printer.pause(out)?;

        let Some(mut commits) = commits else { return Ok(Exit::Success) };
        while commits.wait(&store, None)? != Wake::Stop {
            changed_since(&mut seen, &session, &store)?.into_iter().try_for_each(|step| printer.print(step, out))?;
            printer.pause(out)?;
        }
        Ok(Exit::Success)
    }
}

fn changed_since(seen: &mut i64, session: &Session, store: &Store) -> anyhow::Result<Vec<Step>> {
    store.snapshot(|| {
        // Fails if it has been forgotten, in which case its row may be another session's by now.
        let (session, last) = (store.find_session(&session.id)?, store.last_seq()?);
        Ok(store.steps_changed(&session, std::mem::replace(seen, last), last)?)
    })
}

impl Printer<'_> {
    fn print(&mut self, mut step: Step, out: &mut Out) -> anyhow::Result<()> {
        if let Some(printed) = &mut self.printed {
            let (text, status) = match &step.body {
                Body::Message(message) => (message.text.as_str(), CallStatus::Unknown),
                Body::ToolCall(call) => (call.input(), call.status),
            };
            if printed.insert(Digest::of(text).and(step.position.to_le_bytes()), status) == Some(status) {
                return Ok(());
            }
        }
        if let (Some(outputs), Body::ToolCall(call)) = (&mut self.outputs, &mut step.body) {
            outputs.fill(call)?;
        }
        match &mut self.renderer {
            Some(renderer) => renderer.step(&step, out)?,
            None => out.json(&Line { session_id: &self.session.id, step: &step })?,
        }
        Ok(())
    }

    fn pause(&mut self, out: &mut Out) -> std::io::Result<()> {
        self.renderer.iter_mut().try_for_each(|renderer| renderer.end_of_inherited(out))?;
        out.flush()
    }
}
