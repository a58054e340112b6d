//! Reads either log of a conversation. Both give the same keys, so each step is stored once.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::generations::usage_key;
use super::step::Step;
use super::tools::{self, Outcome, Pairing};
use crate::agents::common::{element, is_uuid, string_after};
use crate::agents::{Output, Reader, Unreadable};
use crate::model::{Ending, Fact, Message, Role, SessionRef, TitleRank, Undo, Usage};

/// How many recent steps are remembered as targets for an undo.
const MAX_UNDO_TARGETS: usize = 256;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Log {
    id: String,
    full: bool,
    is_subagent: bool,
    has_cwd: bool,
    has_title: bool,
    model: Option<String>,
    #[serde(rename = "highest")]
    highest_index: Option<u32>,
    #[serde(rename = "marks")]
    undo_targets: Vec<UndoTarget>,
    /// The time and index of the newest reply whose tokens were counted.
    #[serde(rename = "paid_reply")]
    last_counted_reply: Option<(Timestamp, u32)>,
    /// The same for checkpoints. They are tracked separately because they are written late.
    #[serde(rename = "paid_checkpoint")]
    last_counted_checkpoint: Option<(Timestamp, u32)>,
    pairing: Pairing,
}

/// A step that an undo may return to: its index, its offset, and whether it is a prompt.
#[derive(Serialize, Deserialize)]
struct UndoTarget(u32, u64, bool);

impl Reader for Log {
    fn session(&self) -> Option<SessionRef> {
        Some(SessionRef::new(&self.id))
    }

    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        let mut step: Step = serde_json::from_str(text)?;
        out.active_at(step.created_at.0);
        let calls = step.tool_calls.0.take().unwrap_or_default();
        match (step.source.or_empty(), step.kind.or_empty()) {
            (_, "USER_INPUT") => self.prompt(&step, out),
            (_, "PLANNER_RESPONSE") => {
                self.reply(&step, calls.is_empty(), out);
                for (position, call) in (0..).zip(calls) {
                    let Some(call) = call.0 else { continue };
                    let call = tools::call(&step, position, call, self.full);
                    self.guess_cwd(call.input.get("Cwd").as_str().as_deref(), out);
                    self.pairing.call(step.index.saturating_add(1 + position), call, out);
                }
            }
            (_, "CHECKPOINT") => self.checkpoint(&step, out),
            (_, "SYSTEM_MESSAGE") => self.notice(&step, out),
            ("MODEL", _) | (_, "ERROR_MESSAGE") => self.result(&step, out),
            // Ignored: the user's editor actions, and reminders that come with every prompt.
            ("USER_EXPLICIT" | "USER_IMPLICIT", _)
            | (_, "EPHEMERAL_MESSAGE" | "CONVERSATION_HISTORY" | "KNOWLEDGE_ARTIFACTS") => {}
            (_, unknown) => return Err(Unreadable::Unknown(unknown.to_owned())),
        }
        self.highest_index = self.highest_index.max(Some(step.index));
        Ok(())
    }
}

impl Log {
    pub fn new(id: &str, full: bool) -> Self {
        Self { id: id.to_owned(), full, ..Self::default() }
    }

    fn prompt(&mut self, step: &Step, out: &mut Output) {
        // An undo shows only as a prompt with an index that was used before. The undone lines stay in
        // the file.
        if self.highest_index.take().is_some_and(|highest_index| step.index <= highest_index)
            && let Some(first) = self.undo_targets.iter().position(|target| target.0 >= step.index)
        {
            out.undo(Undo::FromOffset(self.undo_targets[first].1));
            self.undo_targets.truncate(first);
        }
        self.add_undo_target(UndoTarget(step.index, out.offset(), true));
        self.pairing.restart_at(step.index);
        let text = step.text();
        if let Some(model) = selected_model(text) {
            self.model = Some(model.to_owned());
        }
        let role = if self.is_subagent { Role::Task } else { Role::User };
        out.message(Message::new(step.key("message"), role, step.created_at.0, request(text)));
    }

    fn add_undo_target(&mut self, target: UndoTarget) {
        self.undo_targets.push(target);
        if self.undo_targets.len() > MAX_UNDO_TARGETS {
            self.undo_targets.remove(self.undo_targets.iter().position(|target| !target.2).unwrap_or(0));
        }
    }

    fn reply(&mut self, step: &Step, is_last: bool, out: &mut Output) {
        self.add_undo_target(UndoTarget(step.index, out.offset(), false));
        self.model = step.model.owned().or(self.model.take());
        for (what, role, text) in
            [("thinking", Role::Thinking, &step.thinking), ("message", Role::Assistant, &step.content)]
        {
            let message = Message::new(step.key(what), role, step.created_at.0, text.or_empty());
            out.message(Message { model: self.model.clone(), ..message });
        }
        self.count_tokens(step, out);
        match step.status.or_empty() {
            "CANCELED" => out.end_turn(Ending::Interrupted),
            "DONE" if is_last && step.content.text().is_some() => out.end_turn(Ending::Completed),
            _ => {}
        }
    }

    fn count_tokens(&mut self, step: &Step, out: &mut Output) {
        let Some(tokens) = step.tokens() else { return };
        // A log can repeat earlier lines, whose tokens must count only once.
        let is_checkpoint = step.kind.or_empty() == "CHECKPOINT";
        let newest = if is_checkpoint { &mut self.last_counted_checkpoint } else { &mut self.last_counted_reply };
        let now = step.created_at.0.map(|at| (at, step.index));
        if now.is_some() && now <= *newest {
            return;
        }
        *newest = now;
        let model = step.model.owned().or_else(|| self.model.clone());
        out.usage(Usage::new(usage_key(Some(step.index)), step.created_at.0, model, tokens));
    }

    fn guess_cwd(&mut self, cwd: Option<&str>, out: &mut Output) {
        if !self.has_cwd
            && let Some(cwd) = cwd.filter(|cwd| cwd.starts_with('/') && !cwd.contains("/.gemini/"))
        {
            out.fact(Fact::LikelyCwd(cwd.to_owned()));
            self.has_cwd = true;
        }
    }

    fn checkpoint(&mut self, step: &Step, out: &mut Output) {
        self.count_tokens(step, out);
        // The first checkpoint is written after a few steps, and is not a compaction.
        let is_first = step.text().starts_with("{{ CHECKPOINT 0 ");
        if !is_first {
            out.message(Message::compaction(step.key("message"), step.created_at.0, step.text()));
        }
        if !self.has_title
            && let Some((_, objective)) = step.text().split_once("# USER Objective:")
            && let Some(title) = objective.trim_start().lines().next()
        {
            // A log that was emptied starts at a later checkpoint, whose objective may not be the
            // original one.
            let rank = if is_first { TitleRank::Generated } else { TitleRank::Summary };
            out.fact(Fact::Title(rank, title.trim().to_owned()));
            self.has_title = true;
        }
    }

    /// A message from another conversation or from a background task.
    fn notice(&mut self, step: &Step, out: &mut Output) {
        let text = step.text();
        let text = text.split_once("<SYSTEM_MESSAGE>\n").map_or(text, |(_, inside)| inside);
        let text = text.trim_end().trim_end_matches("</SYSTEM_MESSAGE>").trim_end();
        let (envelope, content) = text.split_once(" content=").unwrap_or(("", text));
        let sender = envelope.split(' ').find_map(|field| field.strip_prefix("sender="));
        let (role, text) = if step.index == 0 {
            self.is_subagent = true;
            if let Some(parent) = sender.filter(|sender| is_uuid(sender)) {
                out.fact(Fact::Parent(SessionRef::new(parent)));
            }
            (Role::Task, content)
        } else {
            (Role::System, text)
        };
        out.message(Message::new(step.key("message"), role, step.created_at.0, text));
        if let Some((result_index, outcome)) = Outcome::of_task(step, out.offset()) {
            self.pairing.result(result_index, outcome, step, out);
        }
    }

    fn result(&mut self, step: &Step, out: &mut Output) {
        let text = step.text();
        if step.kind.or_empty() == "ERROR_MESSAGE" && !self.pairing.expects(step.index) {
            out.message(Message::new(step.key("message"), Role::System, step.created_at.0, text));
        }
        self.pairing.result(step.index, Outcome::of(step, out.offset()), step, out);
        if step.kind.or_empty() == "INVOKE_SUBAGENT"
            || text.lines().take(4).any(|line| line.starts_with("Created the following subagents"))
        {
            let own = SessionRef::new(&self.id);
            let children = text.split("\"conversationId\"").skip(1);
            for child in children.filter_map(|rest| string_after(rest, ":")) {
                out.enter(&SessionRef::new(child));
                out.fact(Fact::Parent(own.clone()));
            }
            out.enter(&own);
        }
    }
}

/// The text that the user typed, without the added context.
fn request(text: &str) -> &str {
    element(text, "USER_REQUEST").unwrap_or_else(|| {
        let context = ["<ADDITIONAL_METADATA>", "<USER_SETTINGS_CHANGE>", "<PLAN>"];
        text[..context.iter().filter_map(|tag| text.find(tag)).min().unwrap_or(text.len())].trim()
    })
}

/// Older builds name the model only in a sentence about the changed setting.
fn selected_model(text: &str) -> Option<&str> {
    let (_, change) = element(text, "USER_SETTINGS_CHANGE")?.split_once("`Model Selection`")?;
    let (_, rest) = change.lines().next()?.split_once(" to ")?;
    Some(rest.split_once(". ").map_or(rest, |(model, _)| model).trim_end_matches('.'))
}
