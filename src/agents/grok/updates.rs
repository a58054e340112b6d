//! Reads a session's log.

use jiff::Timestamp;
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

use super::line::{Counts, Details, Event, Line, Update};
use crate::agents::common::{Item, OpenCalls, Recent, Time, is_uuid, status_of_exit};
use crate::agents::{Output, Reader, Unreadable};
use crate::model::{Call, CallKind, CallResult, CallStatus, Ending, Fact, Key, Message, Role, SessionRef, Undo, Usage};

/// The protocol's updates that are ignored on purpose. So are all of Grok's own that are not read.
const IGNORED: &[&str] = &[
    "available_commands_update",
    "config_option_update",
    "current_mode_update",
    "plan",
    "session_info_update",
    "usage_update",
];

#[derive(Serialize, Deserialize)]
pub(super) struct Updates {
    session: SessionRef,
    /// The directory in the folder's name, until it has been reported.
    cwd: Option<String>,
    model: Option<String>,
    /// Counts the lines without an event id, which nothing else tells apart.
    unnamed_lines: u64,
    /// The message that the next chunk may continue.
    run: Option<Run>,
    /// The index and offset of the latest prompts.
    prompts: Recent<(u64, u64)>,
    /// The subagents that this turn has started and that are still running.
    running: Recent<String>,
    /// Those that have ended, whose tokens the turn's sum includes.
    finished: Recent<String>,
    calls: OpenCalls,
}

/// Adjacent chunks of one kind.
#[derive(Serialize, Deserialize)]
struct Run {
    key: Key,
    at: Option<Timestamp>,
    role: Role,
    /// The start of the response, or the index of the prompt.
    source: Option<i64>,
    text: String,
}

impl Reader for Updates {
    fn session(&self) -> Option<SessionRef> {
        Some(self.session.clone())
    }

    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        let line: Line = serde_json::from_str(text)?;
        let params = line.params.0.ok_or(Unreadable::Damaged("no params"))?;
        let mut update = params.update.0.ok_or(Unreadable::Damaged("no update"))?;
        let (event, details) = (params.event.0.unwrap_or_default(), update.details.0.take().unwrap_or_default());
        out.facts([self.cwd.take().map(Fact::LikelyCwd)]);
        let (item, run) = (self.item(&event, line.timestamp), self.run.take());
        let response = *event.stream_start_ms;
        match update.kind.or_empty() {
            "user_message_chunk" => self.prompt(item, &details, update.chunk(), run, out),
            "agent_message_chunk" => self.chunk(item, (Role::Assistant, response), update.chunk(), run, out),
            "agent_thought_chunk" => self.chunk(item, (Role::Thinking, response), update.chunk(), run, out),
            "tool_call" => {
                let name = details.tool.as_ref().and_then(|tool| tool.name.text()).unwrap_or(update.title.or_empty());
                let call = item.call(update.call_id.text(), name, kind(name), update.input.take());
                let response = response.map(|start| Key::local(&["response", &start.to_string()])).or(call.response);
                self.calls.open(&call);
                out.call(Call { response, ..call });
                self.result(&update, item.at, out);
            }
            "tool_call_update" => self.result(&update, item.at, out),
            "turn_completed" => self.end_turn(&item, &update, out),
            "auto_compact_completed" => item.emit_compaction(update.summary_preview.or_empty(), out),
            "rewind_marker" => self.rewind(update.target_prompt_index.unwrap_or(u64::MAX), out),
            "subagent_spawned" => {
                if let Some(child) = update.child_session_id.owned().filter(|_| !item.inherited) {
                    self.report_of(&child, Fact::Parent(self.session.clone()), out);
                    self.running.push(child);
                }
            }
            "subagent_finished" => {
                if let Some(child) = self.running.take(|child| child == update.child_session_id.or_empty()) {
                    self.finished.push(child);
                }
            }
            other if line.method.or_empty().starts_with('_') || IGNORED.contains(&other) => self.run = run,
            other => return Err(Unreadable::Unknown(other.to_owned())),
        }
        Ok(())
    }
}

impl Updates {
    /// `folder` is the percent-encoded working directory, unless that is too long for a name.
    pub fn new(session: SessionRef, folder: &str) -> Self {
        let cwd = Some(percent_decode_str(folder).decode_utf8_lossy().into_owned()).filter(|cwd| cwd.starts_with('/'));
        let (prompts, running, finished, calls) = Default::default();
        Self { session, cwd, model: None, unnamed_lines: 0, run: None, prompts, running, finished, calls }
    }

    fn item(&mut self, event: &Event, written_at: Time) -> Item {
        // A fork's copy keeps the event's id and time, but not the time of its line.
        let at = Time(event.agent_timestamp_ms.0.or(written_at.0));
        let Some(id) = event.event_id.text() else {
            self.unnamed_lines += 1;
            return Item::new(Key::local(&["line", &at.key_part(), &self.unnamed_lines.to_string()]), at.0);
        };
        let is_copy = id.rsplit_once('-').is_some_and(|(session, _)| is_uuid(session) && session != self.session.id);
        Item::new(Key::global(&["event", id, &at.key_part()]), at.0).inherited_if(is_copy)
    }

    fn prompt(&mut self, item: Item, details: &Details, text: String, run: Option<Run>, out: &mut Output) {
        self.model = details.model_id.owned().or(self.model.take());
        let is_typed = !details.hide_from_scrollback.is_true() && !details.host_turn.is_true();
        let role = match is_typed {
            true => Role::User,
            false if details.host_turn.is_true() && text.starts_with(['/', '!']) => Role::Command,
            false => Role::System,
        };
        let kind = (role, details.prompt_index.map(u64::cast_signed));
        if !details.host_turn.is_true() && run.as_ref().is_none_or(|run| (run.role, run.source) != kind) {
            let next = self.prompts.iter().next_back().map_or(0, |(index, _)| index.saturating_add(1));
            self.prompts.push((details.prompt_index.unwrap_or(next), out.offset()));
        }
        self.chunk(item, kind, text, run, out);
    }

    fn chunk(&mut self, item: Item, kind: (Role, Option<i64>), text: String, run: Option<Run>, out: &mut Output) {
        let (role, source) = kind;
        let mut run = run.filter(|run| (run.role, run.source) == kind).unwrap_or(Run {
            key: item.key,
            at: item.at,
            role,
            source,
            text: String::new(),
        });
        // The chunks of a prompt are whole blocks, and those of a reply are pieces of a stream.
        let is_reply = matches!(role, Role::Assistant | Role::Thinking);
        let text = if is_reply || run.text.is_empty() { text } else { format!("\n{text}") };
        run.text.push_str(&text);
        if !out.extend_message(run.key, &text) {
            let model = self.model.clone().filter(|_| is_reply);
            out.message(Message { model, inherited: item.inherited, ..Message::new(run.key, role, run.at, &run.text) });
        }
        self.run = Some(run);
    }

    /// An update without a final status only adds detail.
    fn result(&mut self, update: &Update, at: Option<Timestamp>, out: &mut Output) {
        let exit_code = update.output.as_ref().and_then(|output| *output.exit_code);
        let status = match update.status.or_empty() {
            "completed" => status_of_exit(exit_code),
            "failed" => CallStatus::Error,
            "cancelled" => CallStatus::Cancelled,
            _ => return,
        };
        let text = update.result();
        let is_refusal = text.as_ref().is_some_and(|text| text.starts_with("User rejected"));
        let status = if status == CallStatus::Error && is_refusal { CallStatus::Denied } else { status };
        out.result(CallResult::new(self.calls.close(update.call_id.or_empty()), at, status, exit_code, text));
    }

    fn end_turn(&mut self, item: &Item, update: &Update, out: &mut Output) {
        let (finished, _) = (std::mem::take(&mut self.finished), std::mem::take(&mut self.running));
        if let Some(total) = update.usage.as_ref().filter(|_| !item.inherited) {
            let by_model = total.model_usage.iter().flatten();
            let mut sums: Vec<(Option<String>, &Counts)> =
                by_model.filter_map(|(model, counts)| Some((Some(model.clone()), counts.as_ref()?))).collect();
            if sums.is_empty() {
                sums.push((self.model.clone(), total));
            }
            for (model, counts) in sums {
                let key = item.key.part("usage").part(model.as_deref().unwrap_or_default());
                let usage = Usage::sum(key, item.at, model, counts.tokens()).with_cost(counts.cost());
                out.usage(Usage { partial: total.usage_is_incomplete.is_true(), ..usage });
            }
            finished.iter().for_each(|child| self.report_of(child, Fact::UsageInParent, out));
        }
        let ending = match update.stop_reason.or_empty() {
            "cancelled" => Ending::Interrupted,
            "error" | "refusal" | "rate_limit" => Ending::Failed,
            _ => Ending::Completed,
        };
        if ending == Ending::Failed {
            item.emit_error(update.agent_result.or_empty(), out);
        }
        out.end_turn(ending);
    }

    fn rewind(&mut self, target: u64, out: &mut Output) {
        if let Some(&(_, offset)) = self.prompts.iter().find(|(index, _)| *index >= target) {
            out.undo(Undo::FromOffset(offset));
        }
        self.prompts.retain(|(index, _)| *index < target);
    }

    /// A subagent's own log does not show that it is one.
    fn report_of(&self, child: &str, fact: Fact, out: &mut Output) {
        out.enter(&SessionRef::new(child));
        out.fact(fact);
        out.enter(&self.session);
    }
}

fn kind(tool: &str) -> CallKind {
    match tool {
        "run_terminal_command" | "run_terminal_cmd" => CallKind::Shell,
        "read_file" => CallKind::Read,
        "search_replace" | "write" | "apply_patch" => CallKind::Edit,
        "grep" | "list_dir" => CallKind::Search,
        "web_search" | "web_fetch" => CallKind::Web,
        "spawn_subagent" | "task" => CallKind::Agent,
        _ => CallKind::Other,
    }
}
