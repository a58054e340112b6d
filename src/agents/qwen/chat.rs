//! Reads the log of a session or of a subagent.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::line::{Line, Payload};
use super::telemetry::Telemetry;
use crate::agents::common::genai::{self, Parts};
use crate::agents::common::{Item, OpenCalls, Recent, join};
use crate::agents::{Output, Reader, Unreadable};
use crate::model::{Digest, Ending, Fact, Key, Role, SessionRef, TitleRank, Undo};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct ChatReader {
    file_stem: String,
    session: Option<SessionRef>,
    is_subagent: bool,
    calls: OpenCalls,
    /// The parent uuid and offset of each prompt. A rewind names only the last line that it keeps.
    prompts: Recent<(Digest, u64)>,
    telemetry: Telemetry,
}

impl Reader for ChatReader {
    fn session(&self) -> Option<SessionRef> {
        self.session.clone()
    }

    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        let mut line: Line = serde_json::from_str(text)?;
        if self.session.is_none() {
            self.begin(&line, out);
        }
        out.active_at(line.timestamp.0);
        let parts = line.message.0.take().unwrap_or_default().parts;
        let payload = line.system_payload.0.take().unwrap_or_default();
        let time = line.timestamp.millis().unwrap_or_default().to_string();
        // A branch copies its parent's lines with their uuids and times.
        let key = match line.uuid.text() {
            Some(uuid) => Key::global(&["record", uuid, &time]),
            None => Key::local(&["record", line.kind.or_empty(), &time, &join(parts.pieces())]),
        };
        let item = Item::new(key, line.timestamp.0);
        match line.kind.or_empty() {
            "user" => self.prompt(&item, &line, &parts, &payload, out),
            "assistant" => self.reply(&item.with_model(line.model.owned()), &line, &parts, out),
            "tool_result" => self.results(line, &parts, out),
            "system" => self.system(&item, &line, &payload, out),
            other => return Err(Unreadable::Unknown(other.to_owned())),
        }
        Ok(())
    }
}

impl ChatReader {
    pub fn new(file: &Path) -> Self {
        let file_stem = file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        Self { file_stem, ..Self::default() }
    }

    fn begin(&mut self, line: &Line, out: &mut Output) {
        let id = line.session_id.text().unwrap_or(&self.file_stem);
        let agent = line.agent_id.text().or(self.file_stem.strip_prefix("agent-"));
        let session = agent.map_or_else(|| SessionRef::new(id), |agent| SessionRef::within(agent, id));
        out.enter(self.session.insert(session));
        self.is_subagent = agent.is_some();
        if self.is_subagent {
            out.fact(Fact::Parent(SessionRef::new(id)));
        }
        if let Some(origin) = &*line.forked_from {
            out.fact(Fact::Forked { from: origin.session_id.text().map(SessionRef::new), at: None });
        }
        report_cwd_and_branch(line, out);
    }

    fn prompt(&mut self, item: &Item, line: &Line, parts: &Parts, payload: &Payload, out: &mut Output) {
        report_cwd_and_branch(line, out);
        if !matches!(line.subtype.text(), None | Some("mid_turn_user_message")) {
            return item.emit_message(Role::System, join(parts.pieces()), out);
        }
        if line.subtype.is_none() {
            self.telemetry.flush(out);
        }
        self.prompts.push((Digest::of(line.parent_uuid.or_empty()), out.offset()));
        let text = payload.display_text.owned().unwrap_or_else(|| join(parts.pieces()));
        item.emit_message(if self.is_subagent { Role::Task } else { Role::User }, text, out);
    }

    fn reply(&mut self, item: &Item, line: &Line, parts: &Parts, out: &mut Output) {
        let text = join(parts.pieces());
        // A subagent's response may continue on the next line.
        let mut ends_turn = !self.is_subagent && !text.is_empty();
        item.emit_message(Role::Thinking, parts.reasoning(), out);
        item.emit_message(Role::Assistant, text, out);
        for call in parts.blocks().iter().filter_map(|part| part.function_call.as_ref()) {
            let name = call.name.or_empty();
            let call = item.call(call.id.text(), name, genai::kind(name), call.args.clone());
            self.calls.open(&call);
            out.call(call);
            ends_turn = false;
        }
        if let Some(counts) = &*line.usage_metadata {
            self.telemetry.reply(counts.tokens());
            out.usage(item.usage(counts.tokens()));
        }
        if ends_turn {
            self.telemetry.flush(out);
            out.end_turn(Ending::Completed);
        }
    }

    fn results(&mut self, line: Line, parts: &Parts, out: &mut Output) {
        let outcome = line.tool_call_result.0.unwrap_or_default();
        for response in parts.responses() {
            let tool = response.name.or_empty();
            let id = response.id.text().or(outcome.call_id.text());
            let has_status = outcome.call_id.text().is_none_or(|own| Some(own) == id);
            let status = if has_status { outcome.status.or_empty() } else { "" };
            let key = self.calls.close(id.unwrap_or(tool));
            let applied =
                outcome.result_display.as_ref().filter(|_| has_status).and_then(genai::ResultDisplay::applied);
            out.result(genai::result(key, line.timestamp.0, tool, status, Some(response)).with_applied(applied));
        }
    }

    /// Unknown subtypes are ignored, since there are dozens and each release adds more.
    fn system(&mut self, item: &Item, line: &Line, payload: &Payload, out: &mut Output) {
        match line.subtype.or_empty() {
            "custom_title" => out.title(TitleRank::Chosen, payload.custom_title.owned()),
            "parent_session" => out.facts([payload.parent_session_id.text().map(SessionRef::new).map(Fact::Parent)]),
            "slash_command" if payload.phase.text() != Some("result") => {
                item.emit_message(Role::Command, payload.raw_command.or_empty(), out);
            }
            "chat_compression" => {
                let summary = payload.compressed_history.items().next().map(|first| join(first.parts.pieces()));
                item.emit_compaction(&summary.unwrap_or_default(), out);
            }
            "ui_telemetry" if !self.is_subagent => {
                payload.ui_event.iter().for_each(|event| self.telemetry.event(item, event, out));
            }
            "rewind" => self.rewind(Digest::of(line.parent_uuid.or_empty()), out),
            _ => {}
        }
    }

    fn rewind(&mut self, kept: Digest, out: &mut Output) {
        let first_undone = self.prompts.iter().find(|(parent, _)| *parent == kept).copied();
        if let Some((_, from)) = first_undone {
            out.undo(Undo::FromOffset(from));
            self.prompts.retain(|&(_, offset)| offset < from);
        }
    }
}

fn report_cwd_and_branch(line: &Line, out: &mut Output) {
    out.facts([line.cwd.owned().map(Fact::Cwd), line.git_branch.owned().map(Fact::Branch)]);
}
