//! Reads a session. All branches are kept, since the user can return to any of them.

use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::line::{Body, Counts, Line};
use super::openclaw;
use crate::agents::common::{Item, OpenCalls, Recent, exit_code_on_line};
use crate::agents::{Output, Reader, Unreadable};
use crate::model::{CallKind, CallResult, CallStatus, Digest, Ending, Fact, Key, Role, SessionRef, TitleRank, Usage};

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct SessionReader {
    #[serde(default)]
    is_openclaw: bool,
    /// The session id to use if the first line is not the header.
    id_in_name: String,
    session: Option<SessionRef>,
    model: Option<String>,
    calls: OpenCalls,
    #[serde(rename = "instant")]
    last_time: Option<Timestamp>,
    /// The content hash and id of each entry with the time `last_time`.
    #[serde(rename = "of_instant")]
    entries_at_last_time: Recent<(Digest, Option<Digest>)>,
}

impl Reader for SessionReader {
    fn session(&self) -> Option<SessionRef> {
        self.session.clone()
    }

    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        let mut line: Line = serde_json::from_str(text)?;
        if self.session.is_none() {
            let id = line.id.text().filter(|_| line.kind.text() == Some("session"));
            out.enter(self.session.insert(SessionRef::new(id.unwrap_or(&self.id_in_name))));
        }
        out.active_at(line.timestamp.0);
        match line.kind.or_empty() {
            "session" | "session_info" | "title" | "title_change" => describe(&line, out),
            "message" => {
                let body = line.message.as_ref().ok_or(Unreadable::Damaged("no message"))?;
                self.message(&line, body, out)?;
            }
            "compaction" | "branch_summary" | "custom_message" => {
                let content = std::mem::take(&mut line.content);
                let text = line.summary.owned().unwrap_or_else(|| content.into_text());
                let item = self.item(&line, line.timestamp.0, Digest::of("context").and(&text));
                if line.kind.text() == Some("compaction") {
                    item.emit_compaction(&text, out);
                } else {
                    item.emit_message(Role::System, text, out);
                }
                report_usage(&item.with_model(self.model.clone()), &line.usage, false, out);
            }
            "reset" if self.is_openclaw => {
                self.item(&line, line.timestamp.0, Digest::of("reset")).emit_compaction("[context reset]", out);
            }
            "leaf" if self.is_openclaw => {}
            "model_change" | "thinking_level_change" | "custom" | "label" => {}
            // Oh My Pi's settings.
            "session_init" | "mode_change" | "service_tier_change" | "ttsr_injection" => {}
            other => return Err(Unreadable::Unknown(other.to_owned())),
        }
        Ok(())
    }
}

impl SessionReader {
    pub fn new(file: &Path) -> Self {
        Self { id_in_name: id_in_name(file), ..Self::default() }
    }

    pub fn of_openclaw(file: &Path) -> Self {
        Self { is_openclaw: true, ..Self::new(file) }
    }

    /// For entries from a database, which need not begin with the header.
    pub fn of_openclaw_session(session: SessionRef, out: &mut Output) -> Self {
        out.enter(&session);
        Self { is_openclaw: true, session: Some(session), ..Self::default() }
    }

    fn message(&mut self, line: &Line, body: &Body, out: &mut Output) -> Result<(), Unreadable> {
        let (role, text) = (body.role.or_empty(), body.text());
        let at = line.timestamp.0.or(body.timestamp.0);
        // The key does not use the exact role, since a migration renames roles.
        let side = if role == "assistant" { "reply" } else { "message" };
        let content = match role {
            "toolResult" => Digest::of("result").and(body.tool_call_id.or_empty()),
            _ => Digest::of(side).and(&text).and(body.command.or_empty()),
        };
        let content = body.calls().fold(content, |content, call| content.and(call.id.or_empty()));
        let item = self.item(line, at, content.and_number(body.timestamp.millis()));
        match role {
            "user" if self.is_openclaw => item.emit_message(openclaw::role_of_prompt(body, &text), text, out),
            "assistant" if self.is_openclaw && openclaw::is_mirror(body) => {}
            "user" => item.emit_message(Role::User, text, out),
            "assistant" => self.reply(&item.with_model(body.model.owned()), body, text, out),
            "toolResult" => {
                out.result(self.result(at, body, text));
                report_usage(&item, if body.usage.is_some() { &body.usage } else { &line.usage }, false, out);
            }
            "bashExecution" => {
                item.emit_message(Role::Command, format!("!{}", body.command.or_empty()), out);
                item.part("output").emit_message(Role::System, body.output.or_empty(), out);
            }
            "custom" | "hookMessage" | "developer" | "fileMention" | "system" => {
                item.emit_message(Role::System, text, out);
            }
            other => return Err(Unreadable::Unknown(format!("message/{other}"))),
        }
        Ok(())
    }

    fn reply(&mut self, item: &Item, body: &Body, text: String, out: &mut Output) {
        self.model.clone_from(&item.model);
        item.emit_message(Role::Thinking, body.thinking(), out);
        item.emit_message(Role::Assistant, text, out);
        for block in body.calls() {
            let (name, input) = (block.name.or_empty(), block.arguments.as_ref());
            let called = openclaw::called_tool(name, input).filter(|_| self.is_openclaw);
            let (name, input) = called.as_ref().map_or((name, input), |(name, input)| (name, Some(input)));
            let kind = openclaw::kind(name).filter(|_| self.is_openclaw).unwrap_or_else(|| kind(name));
            let call = item.call(block.id.text(), name, kind, input.cloned());
            self.calls.open(&call);
            out.call(call);
        }
        item.part("error").emit_error(body.error_message.or_empty(), out);
        let ending = match body.stop_reason.or_empty() {
            "stop" | "length" if body.calls().next().is_none() => Some(Ending::Completed),
            "aborted" => Some(Ending::Interrupted),
            "error" => Some(Ending::Failed),
            _ => None,
        };
        report_usage(item, &body.usage, ending.is_some_and(|it| it != Ending::Completed), out);
        if let Some(ending) = ending {
            out.end_turn(ending);
        }
    }

    fn result(&mut self, at: Option<Timestamp>, body: &Body, text: String) -> CallResult {
        let key = self.calls.close(body.tool_call_id.text().unwrap_or(body.tool_name.or_empty()));
        let last_line = text.lines().next_back().unwrap_or_default();
        let (status, exit_code) = match last_line {
            "Command aborted" | "Operation aborted" if body.is_error.is_true() => (CallStatus::Cancelled, None),
            _ if self.is_openclaw => openclaw::outcome(body),
            _ if !body.is_error.is_true() => (CallStatus::Ok, None),
            _ => (CallStatus::Error, exit_code_on_line(last_line, "Command exited with code")),
        };
        CallResult::new(key, at, status, exit_code, Some(text))
    }

    /// An entry's key is its time and content, which forks and migrations preserve. Its id is short
    /// and old files have none, so the id only distinguishes two equal entries with the same time from
    /// a repeated line.
    fn item(&mut self, line: &Line, at: Option<Timestamp>, content: Digest) -> Item {
        if std::mem::replace(&mut self.last_time, at) != at {
            self.entries_at_last_time = Recent::default();
        }
        let entry = (content, line.id.text().map(Digest::of));
        let equal_entries = self.entries_at_last_time.iter().filter(|(earlier, _)| *earlier == content);
        let occurrence = equal_entries.take_while(|earlier| entry.1.is_none() || **earlier != entry).count();
        self.entries_at_last_time.push(entry);
        let digest = content.and_number(occurrence as i64);
        let key = match at {
            Some(at) => Key::Global(digest.and_number(at.as_millisecond())),
            None => Key::Local(digest),
        };
        Item::new(key, at)
    }
}

fn id_in_name(file: &Path) -> String {
    let stem = file.file_stem().unwrap_or_default().to_string_lossy();
    stem.split_once("Z_").map_or(&*stem, |(_, id)| id).to_owned()
}

fn describe(line: &Line, out: &mut Output) {
    let source = line.parent_session.text().or(line.branched_from.text());
    let source = source.map(|file| SessionRef::new(id_in_name(Path::new(file))));
    out.facts([
        line.cwd.owned().map(Fact::Cwd),
        line.name.owned().or(line.title.owned()).map(|name| Fact::Title(TitleRank::Chosen, name)),
        source.map(|source| Fact::Forked { from: Some(source), at: line.timestamp.0 }),
    ]);
}

fn report_usage(item: &Item, counts: &Option<Counts>, partial: bool, out: &mut Output) {
    if let Some(tokens) = counts.as_ref().and_then(Counts::tokens) {
        out.usage(Usage { partial, ..item.usage(tokens).with_cost(counts.as_ref().and_then(Counts::cost)) });
    }
}

fn kind(tool: &str) -> CallKind {
    match tool {
        "bash" => CallKind::Shell,
        "read" => CallKind::Read,
        "write" | "edit" => CallKind::Edit,
        "grep" | "find" | "ls" => CallKind::Search,
        "web_search" | "web_fetch" | "fetch" => CallKind::Web,
        "task" | "subagent" => CallKind::Agent,
        _ => CallKind::Other,
    }
}
