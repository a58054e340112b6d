//! Reads the export of a session.

use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::FOLDER;
use crate::agents::common::{
    Item, Lenient, Media, OpenCalls, Str, Time, exit_code_on_line, join, json_or_text, status_of_exit,
};
use crate::agents::{Output, Reader, Unreadable};
use crate::model::{CallKind, CallResult, CallStatus, Ending, Fact, Key, Role, SessionRef, TitleRank, Tokens, Usage};

const PLACEHOLDER_TITLES: [&str; 3] = ["New Session", "New Agent Session", "Untitled Session"];

#[derive(Deserialize)]
struct Document<'a> {
    #[serde(borrow)]
    messages: Vec<Entry<'a>>,
    session: Session,
}

/// Its token counts are those of the last request alone, and are not read.
#[derive(Deserialize)]
struct Session {
    id: String,
    parent_session_id: Lenient<String>,
    title: Lenient<String>,
    cost: Lenient<f64>,
    created_at: Time,
    summary_message_id: Lenient<String>,
    database: Lenient<String>,
}

#[derive(Deserialize)]
struct Entry<'a> {
    #[serde(borrow)]
    id: Lenient<Str<'a>>,
    role: Lenient<Str<'a>>,
    model: Lenient<Str<'a>>,
    created_at: Time,
    finished_at: Time,
    is_summary_message: Lenient<u8>,
    parts_json: Lenient<Vec<Lenient<Piece<'a>>>>,
}

#[derive(Deserialize)]
struct Piece<'a> {
    #[serde(borrow, rename = "type")]
    kind: Lenient<Str<'a>>,
    data: Lenient<Data<'a>>,
}

#[derive(Deserialize)]
struct Data<'a> {
    #[serde(borrow)]
    text: Lenient<Str<'a>>,
    thinking: Lenient<Str<'a>>,
    id: Lenient<Str<'a>>,
    name: Lenient<Str<'a>>,
    input: Lenient<Str<'a>>,
    tool_call_id: Lenient<Str<'a>>,
    content: Lenient<Str<'a>>,
    is_error: Lenient<bool>,
    reason: Lenient<Str<'a>>,
    /// The title of an error.
    message: Lenient<Str<'a>>,
    details: Lenient<Str<'a>>,
    command: Lenient<Str<'a>>,
    output: Lenient<Str<'a>>,
    url: Lenient<Str<'a>>,
    #[serde(rename = "MIMEType")]
    mime_type: Lenient<Str<'a>>,
    #[serde(rename = "Data")]
    bytes: Lenient<Str<'a>>,
}

impl<'a> Entry<'a> {
    fn pieces(&self, kinds: &[&str]) -> impl Iterator<Item = &Data<'a>> {
        self.parts_json
            .items()
            .filter(|piece| kinds.contains(&piece.kind.or_empty()))
            .filter_map(|piece| piece.data.as_ref())
    }

    fn text(&self) -> String {
        join(self.pieces(&["text", "image_url", "binary"]).filter_map(|data| {
            let media = || Media { url: data.url.clone(), ..Media::inline(&data.mime_type, &data.bytes) }.placeholder();
            data.text.text().map(|text| text.trim_start_matches('\n').to_owned()).or_else(media)
        }))
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct SessionReader;

impl Reader for SessionReader {
    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        let Document { messages, session } = serde_json::from_str(text)?;
        describe(&session, out);
        let mut calls = OpenCalls::default();
        for entry in &messages {
            let item = Item::new(Key::local(&["message", entry.id.or_empty()]), entry.created_at.0);
            out.active_at(entry.finished_at.0);
            let is_summary = entry.is_summary_message.is_some_and(|flag| flag > 0)
                || session.summary_message_id.text().is_some_and(|id| id == entry.id.or_empty());
            match entry.role.or_empty() {
                _ if entry.parts_json.is_none() => {
                    out.skip(Unreadable::Damaged("a message whose parts are not a list"))
                }
                "assistant" if is_summary => item.emit_compaction(&entry.text(), out),
                "assistant" => reply(&item.clone().with_model(entry.model.owned()), entry, &mut calls, out),
                "user" if session.parent_session_id.text().is_some() => {
                    item.emit_message(Role::Task, entry.text(), out)
                }
                "user" => item.emit_message(Role::User, entry.text(), out),
                "system" => item.emit_message(Role::System, entry.text(), out),
                "tool" => {}
                other => out.skip(Unreadable::Unknown(other.to_owned())),
            }
            for data in entry.pieces(&["tool_result"]) {
                out.result(result(calls.close(data.tool_call_id.or_empty()), item.at, data));
            }
            for data in entry.pieces(&["shell_command"]) {
                let item = item.part(data.command.or_empty());
                item.emit_message(Role::Command, format!("!{}", data.command.or_empty()), out);
                item.part("output").emit_message(Role::System, data.output.or_empty(), out);
            }
        }
        Ok(())
    }
}

fn describe(session: &Session, out: &mut Output) {
    out.enter(&SessionRef::new(&session.id));
    out.active_at(session.created_at.0);
    let parent = session.parent_session_id.text().map(SessionRef::new);
    let place = Path::new(session.database.or_empty()).parent().map(|folder| match folder.parent() {
        Some(project) if folder.ends_with(FOLDER) => Fact::Cwd(project.to_string_lossy().into()),
        _ => Fact::CwdOf(SessionRef::of_folder(&folder.to_string_lossy())),
    });
    // The cost includes that of subagents.
    let cost =
        Usage::sum(Key::local(&["total"]), session.created_at.0, None, Tokens::default()).with_cost(*session.cost);
    if parent.is_none() && cost.cost_usd.is_some() {
        out.usage(cost);
    }
    out.facts([place, parent.map(Fact::Parent)]);
    out.title(
        TitleRank::Generated,
        session.title.owned().filter(|title| !PLACEHOLDER_TITLES.contains(&title.as_str())),
    );
}

fn reply(item: &Item, entry: &Entry, calls: &mut OpenCalls, out: &mut Output) {
    item.emit_message(Role::Thinking, join(entry.pieces(&["reasoning"]).map(|data| data.thinking.or_empty())), out);
    item.emit_message(Role::Assistant, entry.text(), out);
    for data in entry.pieces(&["tool_call"]) {
        let name = data.name.or_empty();
        let call = item.call(data.id.text(), name, kind(name), data.input.text().map(json_or_text));
        calls.open(&call);
        out.call(call);
    }
    let Some(finish) = entry.pieces(&["finish"]).next() else { return };
    match finish.reason.or_empty() {
        "end_turn" | "max_tokens" if entry.pieces(&["tool_call"]).next().is_none() => out.end_turn(Ending::Completed),
        "canceled" | "permission_denied" => out.end_turn(Ending::Interrupted),
        "error" => {
            item.part("error").emit_error(&join([finish.message.or_empty(), finish.details.or_empty()]), out);
            out.end_turn(Ending::Failed);
        }
        _ => {}
    }
}

fn result(key: Key, at: Option<Timestamp>, data: &Data) -> CallResult {
    let text = data.content.or_empty();
    // Only a command's output is followed by its directory.
    let last_line =
        text.rsplit_once("<cwd>").and_then(|(output, _)| output.trim_end().lines().next_back()).unwrap_or_default();
    let exit_code = exit_code_on_line(last_line, "Exit code");
    let status = match data.is_error.is_true() {
        true if text.to_lowercase().starts_with("user denied permission") || text == "Permission denied" => {
            CallStatus::Denied
        }
        true if text.starts_with("Tool execution canceled") => CallStatus::Cancelled,
        true => CallStatus::Error,
        false if last_line == "Command was aborted before completion" => CallStatus::Cancelled,
        false => status_of_exit(exit_code),
    };
    CallResult::new(key, at, status, exit_code, Some(text.to_owned()))
}

fn kind(tool: &str) -> CallKind {
    match tool {
        "bash" => CallKind::Shell,
        "view" => CallKind::Read,
        "edit" | "multiedit" | "write" => CallKind::Edit,
        "grep" | "glob" | "ls" => CallKind::Search,
        "fetch" | "agentic_fetch" | "web_fetch" | "web_search" | "download" | "sourcegraph" => CallKind::Web,
        "agent" => CallKind::Agent,
        _ => CallKind::Other,
    }
}
