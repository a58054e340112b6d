//! Makes the records for both transcript formats. Keys depend only on content, so the formats share them.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use serde::{Deserialize, Serialize};

use super::Location;
use crate::agents::Output;
use crate::agents::common::{Item, element, folders_in};
use crate::model::{Call, CallKind, CallResult, CallStatus, Fact, Json, Key, Role, SessionRef};

#[derive(Serialize, Deserialize)]
pub(super) struct Chat {
    id: String,
    parent: Option<String>,
    /// The project's slug. It is cleared once the matching directory has been found.
    slug: Option<String>,
    /// The time of the last prompt that had one. Replies have no time of their own.
    pub at: Option<Timestamp>,
    messages: u64,
    /// The model of the reply being read, which only the CLI's database records.
    #[serde(skip)]
    pub model: Option<String>,
}

impl Chat {
    pub fn new(location: &Location) -> Self {
        Self {
            id: location.id.to_owned(),
            parent: location.parent.map(str::to_owned),
            slug: location.slug.map(str::to_owned),
            at: None,
            messages: 0,
            model: None,
        }
    }

    pub fn session(&self) -> SessionRef {
        SessionRef::new(&self.id)
    }

    /// Call this before emitting the records of each message.
    pub fn open_message(&mut self, out: &mut Output) {
        if self.messages == 0 {
            if let Some(parent) = self.parent.as_ref().map(SessionRef::new) {
                out.fact(Fact::CwdOf(parent.clone()));
                out.fact(Fact::Parent(parent));
            }
            if let Some(slug) = &self.slug {
                out.fact(Fact::Project(slug.clone()));
            }
        }
        self.messages += 1;
    }

    pub fn prompt(&mut self, text: &str, out: &mut Output) {
        let (before, query, after) = match text.split_once("<user_query>") {
            Some((before, rest)) => {
                let (query, after) = rest.rsplit_once("</user_query>").unwrap_or((rest, ""));
                (before, query, after)
            }
            None if text.trim_start().starts_with("<timestamp>") => {
                text.split_once("</timestamp>").map_or(("", text, ""), |(tag, rest)| (tag, rest, ""))
            }
            None => ("", text, ""),
        };
        self.at = element(before, "timestamp").and_then(time).or(self.at);
        self.emit_message(if self.parent.is_some() { Role::Task } else { Role::User }, query, out);
        let (head, tag) = before.split_once("<timestamp>").unwrap_or((before, ""));
        let tail = tag.split_once("</timestamp>").unwrap_or_default().1;
        self.emit_message(Role::System, &[head, tail, after].concat(), out);
    }

    pub fn reply(&self, text: &str, out: &mut Output) {
        // `[REDACTED]` marks reasoning that Cursor hides.
        self.emit_message(Role::Assistant, text.trim_end().trim_end_matches("[REDACTED]"), out);
    }

    pub fn emit_message(&self, role: Role, text: &str, out: &mut Output) {
        let side = if matches!(role, Role::Assistant | Role::Thinking) { "reply" } else { "prompt" };
        Item::new(Key::content(&[side, text.trim()]), self.at).with_model(self.model.clone()).emit_message(
            role,
            text.trim(),
            out,
        );
    }

    pub fn call(&mut self, name: &str, input: Option<Json>, output: Option<String>, out: &mut Output) {
        // This key only groups the calls of one message. It identifies no record, so it may use a counter.
        let response = Item::new(Key::local(&["response", &self.messages.to_string()]), self.at);
        let call = response.call(None, name, kind(name), input);
        self.look_for_cwd(&call.input, out);
        let key = Key::content(&["call", name, call.input.text()]);
        let result = CallResult::new(key, None, CallStatus::Unknown, None, output);
        out.call(Call { key, result: Some(result), ..call });
    }

    /// A slug cannot be converted back to a path, so the paths in tool inputs are searched for a
    /// folder that matches it.
    fn look_for_cwd(&mut self, input: &Json, out: &mut Output) {
        let Some(slug) = &self.slug else { return };
        if let Some(cwd) = folders_in(input).find(|folder| words(folder).eq(words(slug))) {
            out.fact(Fact::Cwd(cwd.trim_end_matches('/').to_owned()));
            self.slug = None;
        }
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty())
}

pub(super) fn kind(tool: &str) -> CallKind {
    match tool {
        "Shell" | "run_terminal_cmd" | "run_terminal_command_v2" => CallKind::Shell,
        "Read" | "ReadFile" | "read_file" | "read_file_v2" => CallKind::Read,
        "Write" | "StrReplace" | "Delete" | "ApplyPatch" | "EditNotebook" => CallKind::Edit,
        "write" | "search_replace" | "edit_file" | "delete_file" | "edit_file_v2" | "apply_patch" => CallKind::Edit,
        "Grep" | "Glob" | "LS" | "SemanticSearch" | "rg" => CallKind::Search,
        "grep" | "list_dir" | "glob_file_search" | "codebase_search" => CallKind::Search,
        "ripgrep_raw_search" | "grep_search" | "file_search" | "list_dir_v2" | "semantic_search_full" => {
            CallKind::Search
        }
        "WebSearch" | "WebFetch" | "web_search" | "web_fetch" => CallKind::Web,
        "Task" | "Subagent" | "task" | "task_v2" => CallKind::Agent,
        _ => CallKind::Other,
    }
}

/// Such as `Friday, Mar 6, 2026, 4:30 PM (UTC+5:30)`.
fn time(text: &str) -> Option<Timestamp> {
    let (local, zone) = text.split_once("(UTC").unwrap_or((text, ""));
    // JavaScript may put a narrow space before AM and PM.
    let local = local.split_once(", ")?.1.trim().replace('\u{202f}', " ");
    let formats = ["%b %d, %Y, %I:%M %p", "%B %d, %Y, %I:%M %p"];
    let local = formats.iter().find_map(|format| DateTime::strptime(format, &local).ok())?;
    let zone = zone.trim_end_matches(')');
    let (hours, minutes) = zone.split_once(':').unwrap_or((zone, "0"));
    let hours = if hours.is_empty() { 0 } else { hours.parse::<i8>().ok()?.unsigned_abs() };
    let seconds = i32::from(hours) * 3600 + i32::from(minutes.parse::<u8>().ok()?) * 60;
    let offset = Offset::from_seconds(if zone.starts_with('-') { -seconds } else { seconds });
    offset.ok()?.to_timestamp(local).ok()
}
