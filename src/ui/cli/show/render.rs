//! Prints a session for a person: positions in the margin, prose in full, a line per tool call.

use std::io::{self, Write};

use anstyle::Style;

use crate::app::{Body, Message, Step, ToolCall, View, error_lines, short_target};
use crate::model::{CallStatus, Role, counted};
use crate::ui::cli::terminal::{
    BAD, BOLD, DIM, GOOD, MAX_WIDTH, NOTE, Out, PERSON, PLAIN, bytes, clean, clip, local_time, one_line, outcome,
    wrapping, write_diff,
};

const FAILURE_LINES: usize = 4;

pub(super) struct Renderer<'a> {
    view: &'a View,
    /// The session's directory, which paths need not repeat.
    cwd: Option<&'a str>,
    full: bool,
    shows_inherited: bool,
    /// The position given with --around, whose step is shown whole.
    focus: Option<u64>,
    margin: usize,
    /// The turn of the last step shown, or `None` before the first step.
    turn: Option<Option<u64>>,
    after_prose: bool,
    inherited: u64,
}

impl<'a> Renderer<'a> {
    pub fn new(
        view: &'a View,
        cwd: Option<&'a str>,
        full: bool,
        shows_inherited: bool,
        focus: Option<u64>,
        last_position: u64,
    ) -> Self {
        Self {
            view,
            cwd,
            full,
            shows_inherited,
            focus,
            margin: last_position.to_string().len().max(3),
            turn: None,
            after_prose: false,
            inherited: 0,
        }
    }

    pub fn step(&mut self, step: &Step, out: &mut Out) -> io::Result<()> {
        if step.inherited && !self.shows_inherited {
            // One that is withdrawn too is usually the twin of a step that another of the session's files has.
            self.inherited += u64::from(!step.withdrawn);
            return Ok(());
        }
        self.end_of_inherited(out)?;
        let whole = self.full || self.focus == Some(step.position);
        let is_prose =
            matches!(&step.body, Body::Message(message) if !matches!(message.role, Role::Thinking | Role::System));
        if self.turn.replace(step.turn) != Some(step.turn) {
            self.turn_rule(step, out)?;
        } else if is_prose || self.after_prose || self.full {
            writeln!(out)?;
        }
        self.after_prose = is_prose;

        let position = format!("{:>1$}", step.position, self.margin);
        write!(out, "{} ", out.paint(if self.focus == Some(step.position) { NOTE.bold() } else { DIM }, position))?;
        match &step.body {
            Body::Message(message) => self.message(message, whole, out)?,
            Body::ToolCall(call) => self.call(call, whole, out)?,
        }
        let notes = [(step.withdrawn, "(undone)"), (step.inherited, "(inherited)")];
        notes.iter().filter(|(applies, _)| *applies).try_for_each(|(_, note)| self.indented(note, NOTE, out))
    }

    pub fn end_of_inherited(&mut self, out: &mut Out) -> io::Result<()> {
        match std::mem::take(&mut self.inherited) {
            0 => Ok(()),
            steps => writeln!(
                out,
                "\n{}",
                out.paint(DIM, format!("{} copied from another session; --full shows them", counted(steps, "step")))
            ),
        }
    }

    fn turn_rule(&self, step: &Step, out: &mut Out) -> io::Result<()> {
        let Some(turn) = step.turn else { return writeln!(out) };
        let time = step.at.map(|at| format!(" · {}", local_time(at))).unwrap_or_default();
        let rule = format!("{:─<1$}", format!("── turn {turn}{time} "), out.width().unwrap_or(72).min(MAX_WIDTH));
        writeln!(out, "\n{}", out.paint(DIM, rule))
    }

    fn message(&self, message: &Message, whole: bool, out: &mut Out) -> io::Result<()> {
        let (mark, style) = match message.role {
            Role::User | Role::Task => ('›', PERSON),
            Role::Answer => ('↳', PERSON),
            Role::Command => ('$', PERSON),
            Role::Assistant => ('•', PLAIN),
            Role::Thinking | Role::System => ('·', DIM),
        };
        write!(out, "{} ", out.paint(style, mark))?;
        match message.role {
            role @ (Role::Thinking | Role::System) if whole => {
                self.block(&format!("{role}: {}", message.text), style, out)
            }
            role @ (Role::Thinking | Role::System) => {
                writeln!(
                    out,
                    "{}",
                    out.paint(style, format!("{role}: {}", one_line(&message.text, self.room(out).saturating_sub(10))))
                )
            }
            _ => self.block(&message.text, style, out),
        }
    }

    fn call(&self, call: &ToolCall, whole: bool, out: &mut Out) -> io::Result<()> {
        let (mark, style) = match call.status {
            CallStatus::Ok => ('✓', GOOD),
            CallStatus::Error | CallStatus::Denied | CallStatus::Cancelled => ('✗', BAD),
            CallStatus::Pending => ('…', NOTE),
            CallStatus::Unknown => ('○', DIM),
        };
        let outcome = outcome(call.status, call.exit_code);
        let name = one_line(&call.name, 48);
        let room = self.room(out).saturating_sub(name.chars().count() + outcome.len() + 1).max(8);
        let target = short_target(call.target.as_deref().unwrap_or(call.input()), self.cwd, room);
        writeln!(out, "{} {} {target}{}", out.paint(style, mark), out.paint(BOLD, name), out.paint(style, outcome))?;

        let result = call.result.as_deref().unwrap_or_default();
        if whole {
            if call.diffs.is_empty() {
                self.indented(&self.view.readable_input(call), PLAIN, out)?;
            }
            call.diffs.iter().try_for_each(|diff| write_diff(diff, &" ".repeat(self.margin + 3), out))?;
            if let Some(size) = call.result_bytes {
                self.indented(&format!("→ {}, {}", call.status, bytes(size)), style, out)?;
            }
            return self.indented(result, DIM, out);
        }
        error_lines(if style == BAD { result } else { "" }, FAILURE_LINES)
            .iter()
            .try_for_each(|line| self.indented(&clip(&clean(line).replace('\t', " "), self.room(out)), DIM, out))
    }

    /// The columns to the right of the margin and the mark.
    fn room(&self, out: &Out) -> usize {
        out.width().unwrap_or(MAX_WIDTH).min(MAX_WIDTH).saturating_sub(self.margin + 3).max(20)
    }

    fn indented(&self, text: &str, style: Style, out: &mut Out) -> io::Result<()> {
        if text.trim().is_empty() {
            return Ok(());
        }
        write!(out, "{:1$}", "", self.margin + 3)?;
        self.block(text, style, out)
    }

    /// Writes text whose first line goes on from where the cursor is. Only a terminal gets it wrapped.
    fn block(&self, text: &str, style: Style, out: &mut Out) -> io::Result<()> {
        let text = clean(text.trim_start_matches(['\r', '\n']).trim_end());
        let mut indent = 0;
        for line in text.lines() {
            let spaced = out.width().map(|_| line.replace('\t', "    "));
            let wrapped = spaced
                .as_deref()
                .map_or_else(|| vec![line.into()], |line| textwrap::wrap(line, wrapping(self.room(out))));
            for part in wrapped {
                writeln!(out, "{:1$}{2}", "", if part.is_empty() { 0 } else { indent }, out.paint(style, &part))?;
                indent = self.margin + 3;
            }
        }
        Ok(())
    }
}
