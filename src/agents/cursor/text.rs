//! Reads a `.txt` transcript, the oldest form.

use std::collections::{HashMap, VecDeque};

use serde::{Deserialize, Serialize};

use super::chat::Chat;
use crate::agents::common::argument;
use crate::agents::{Output, Reader, Unreadable};
use crate::model::{Json, Role, SessionRef};

#[derive(Serialize, Deserialize)]
pub(super) struct TextReader(pub Chat);

/// The kind of a run of lines.
#[derive(Clone, Copy, PartialEq)]
enum Heading<'a> {
    User,
    Assistant,
    /// More of a reply, after a call or its result.
    Prose,
    Call(&'a str),
    Result(&'a str),
}

struct Run<'a> {
    heading: Heading<'a>,
    lines: Vec<&'a str>,
}

impl Reader for TextReader {
    fn session(&self) -> Option<SessionRef> {
        Some(self.0.session())
    }

    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        let (chat, runs) = (&mut self.0, runs(text));
        if runs.is_empty() {
            return Err(Unreadable::Damaged("no line opens a message"));
        }
        let mut outputs = outputs(&runs);
        for (index, Run { heading, lines }) in runs.iter().enumerate() {
            if matches!(heading, Heading::User | Heading::Assistant) {
                chat.open_message(out);
            }
            match heading {
                Heading::User => chat.prompt(&lines.join("\n"), out),
                Heading::Assistant | Heading::Prose => reply(chat, &lines.join("\n"), out),
                Heading::Call(name) => chat.call(name, Some(input(lines)), outputs.remove(&index), out),
                Heading::Result(_) => {}
            }
        }
        Ok(())
    }
}

fn runs(text: &str) -> Vec<Run<'_>> {
    let mut runs: Vec<Run> = Vec::new();
    for line in text.lines() {
        match (heading(line, runs.last()), runs.last_mut()) {
            (Some(Heading::Prose), _) => runs.push(Run { heading: Heading::Prose, lines: vec![line] }),
            (Some(heading), _) => runs.push(Run { heading, lines: Vec::new() }),
            (None, Some(run)) => run.lines.push(line),
            (None, None) => {}
        }
    }
    runs
}

/// The kind of run that `line` starts, or `None` if it continues `current`.
fn heading<'a>(line: &'a str, current: Option<&Run>) -> Option<Heading<'a>> {
    match line {
        "user:" => return Some(Heading::User),
        "assistant:" => return Some(Heading::Assistant),
        _ => {}
    }
    let current = current.filter(|run| run.heading != Heading::User)?;
    if let Some(name) = line.strip_prefix("[Tool call]") {
        return Some(Heading::Call(name.trim()));
    }
    if let Some(name) = line.strip_prefix("[Tool result]") {
        return Some(Heading::Result(name.trim()));
    }
    let is_tool = matches!(current.heading, Heading::Call(_) | Heading::Result(_));
    let is_outdented = line.starts_with(|c: char| !c.is_whitespace());
    let follows_gap = current.lines.last().is_some_and(|last| last.is_empty());
    (is_tool && is_outdented && follows_gap).then_some(Heading::Prose)
}

/// The output of each call that has any, by the index of its run.
fn outputs(runs: &[Run]) -> HashMap<usize, String> {
    let mut waiting: HashMap<&str, VecDeque<usize>> = HashMap::new();
    let mut outputs = HashMap::new();
    for (index, run) in runs.iter().enumerate() {
        match run.heading {
            // A call's result is often missing, and never comes after the next message.
            Heading::User | Heading::Assistant => waiting = HashMap::new(),
            Heading::Call(name) => waiting.entry(name).or_default().push_back(index),
            Heading::Result(name) => {
                let lines: Vec<_> = run.lines.iter().map(|line| outdent(line)).collect();
                let text = lines.join("\n").trim().to_owned();
                let call = waiting.get_mut(name).and_then(VecDeque::pop_front);
                outputs.extend(call.filter(|_| !text.is_empty()).map(|call| (call, text)));
            }
            Heading::Prose => {}
        }
    }
    outputs
}

fn reply(chat: &Chat, mut text: &str, out: &mut Output) {
    while let Some((prose, rest)) = text.split_once("<think>") {
        let thinking;
        (thinking, text) = rest.split_once("</think>").unwrap_or((rest, ""));
        chat.reply(prose, out);
        chat.emit_message(Role::Thinking, thinking, out);
    }
    chat.reply(text, out);
}

/// Parses indented `key: value` lines. Any other line continues the previous value.
fn input(lines: &[&str]) -> Json {
    let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
    let mut fields: Vec<(&str, String)> = Vec::new();
    for line in lines {
        let field = line.strip_prefix("  ").and_then(|line| line.split_once(':'));
        match (field.filter(|(name, _)| is_name(name)), fields.last_mut()) {
            (Some((name, value)), _) => fields.push((name, value.trim_start().to_owned())),
            (None, Some((_, value))) => value.extend(["\n", outdent(line)]),
            (None, None) => {}
        }
    }
    Json::object(fields.iter().map(|(name, value)| (name, argument(value.trim_end()))))
}

fn outdent(line: &str) -> &str {
    line.strip_prefix("  ").unwrap_or(line)
}
