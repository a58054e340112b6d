//! A session as a Markdown document: a section per turn, with the bulky parts folded away.

mod budget;
mod escape;
pub(crate) mod handover;
pub(crate) mod recap;

use std::io::{self, Write};

use jiff::tz::TimeZone;

use self::escape::{code, code_block, plain, quotation, reply};
use crate::model::text::{bytes, local_time, one_line, outcome};
use crate::model::{FileDiff, Role};
use crate::query::readable_input;
use crate::store::{Body, Message, Session, Step, ToolCall};

const LONGEST_LINE: usize = 160;

pub(crate) struct Document<'a> {
    out: &'a mut dyn Write,
    is_brief: bool,
    turn: Option<u64>,
    /// Whether the last heading was the assistant's. A run of replies and calls shares one.
    is_assistant_speaking: bool,
}

impl<'a> Document<'a> {
    pub fn new(out: &'a mut dyn Write, is_brief: bool) -> Self {
        Self { out, is_brief, turn: None, is_assistant_speaking: false }
    }

    pub fn heading(&mut self, session: &Session, subagents: &[Session]) -> io::Result<()> {
        let text = |text: &str| plain(&one_line(text, LONGEST_LINE));
        let started = session.started_at.map(|at| at.to_zoned_datetime(TimeZone::system()));
        writeln!(self.out, "# {}\n", text(session.title.as_deref().unwrap_or("Untitled")))?;
        let facts = [
            ("Agent", Some(session.agent.clone())),
            ("Session", Some(code(&session.id))),
            ("Subagent of", session.parent_id.as_deref().map(code)),
            ("Project", session.project.as_deref().map(text)),
            ("Directory", session.cwd.as_deref().map(code)),
            ("Branch", session.git_branch.as_deref().map(code)),
            ("Started", started.map(|at| at.strftime("%Y-%m-%d %H:%M %Z").to_string())),
        ];
        for (label, fact) in facts {
            fact.map_or(Ok(()), |fact| writeln!(self.out, "- **{label}:** {fact}"))?;
        }
        subagents.iter().try_for_each(|subagent| {
            let title = text(subagent.title.as_deref().unwrap_or("Untitled"));
            writeln!(self.out, "- **Subagent:** {} {title}", code(&subagent.id))
        })
    }

    pub fn step(&mut self, step: &Step) -> io::Result<()> {
        if let Some(turn) = step.turn.filter(|&turn| self.turn.replace(turn) != Some(turn)) {
            let time = step.at.map(|at| format!(" · {}", local_time(at))).unwrap_or_default();
            let origin = if step.inherited { " · from an earlier session" } else { "" };
            writeln!(self.out, "\n## Turn {turn}{time}{origin}")?;
        }
        let undone = if step.withdrawn { " (undone)" } else { "" };
        match &step.body {
            Body::Message(message) => self.message(message, undone),
            Body::ToolCall(call) => self.call(call, undone),
        }
    }

    fn message(&mut self, message: &Message, undone: &str) -> io::Result<()> {
        let text = &message.text;
        let (speaker, body) = match message.role {
            Role::Thinking | Role::System if self.is_brief => return Ok(()),
            Role::System => {
                return self.folded(&format!("Injected text{undone}"), &[code_block(text, "")]);
            }
            Role::Thinking => {
                self.assistant(undone)?;
                return self.folded("Thinking", &[reply(text)]);
            }
            Role::Assistant => {
                self.assistant(undone)?;
                return writeln!(self.out, "\n{}", reply(text));
            }
            Role::User => ("User", quotation(text)),
            Role::Answer => ("User's answer", quotation(text)),
            Role::Task => ("Task", quotation(text)),
            Role::Command => ("Command", code_block(text, "")),
        };
        self.is_assistant_speaking = false;
        writeln!(self.out, "\n### {speaker}{undone}\n\n{body}")
    }

    fn assistant(&mut self, undone: &str) -> io::Result<()> {
        if !self.is_assistant_speaking || !undone.is_empty() {
            writeln!(self.out, "\n### Assistant{undone}")?;
        }
        self.is_assistant_speaking = undone.is_empty();
        Ok(())
    }

    fn call(&mut self, call: &ToolCall, undone: &str) -> io::Result<()> {
        self.assistant(undone)?;
        let outcome = outcome(call.status, call.exit_code);
        let line = |text: &str| one_line(text, LONGEST_LINE);
        let target = call.target.as_deref().map(|target| format!(" {}", code(&line(target))));
        writeln!(self.out, "\n→ **{}**{}{outcome}", plain(&line(&call.name)), target.unwrap_or_default())?;
        if self.is_brief {
            return Ok(());
        }
        let (name, input) = match &call.diffs[..] {
            [] => ("Input", code_block(&readable_input(call.input()), "")),
            diffs => ("Diff", code_block(&diffs.iter().map(FileDiff::unified).collect::<String>(), "diff")),
        };
        match call.result.as_deref().filter(|result| !result.trim().is_empty()) {
            Some(result) => {
                let summary = format!("{name} and result ({})", bytes(result.len() as u64));
                self.folded(&summary, &[input, code_block(result, "")])
            }
            None => self.folded(name, &[input]),
        }
    }

    /// Writes a collapsed section. `summary` is not escaped, so it must not come from a transcript.
    fn folded(&mut self, summary: &str, blocks: &[String]) -> io::Result<()> {
        writeln!(self.out, "\n<details><summary>{summary}</summary>\n\n{}\n\n</details>", blocks.join("\n\n"))
    }
}

/// Whether a prompt is too short to be understood without what came before it.
fn is_brief(prompt: &str) -> bool {
    prompt.trim().len() < 25
}
