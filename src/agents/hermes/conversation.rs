//! Reads a session's messages. Hermes gives them new ids and times when it rewrites them, so their keys are their content.

use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use crate::agents::common::{
    FunctionCall, Item, Lenient, Occurrences, OpenCalls, Prose, Str, Time, embedded, from_local_time, status_of_exit,
};
use crate::agents::{Output, Unreadable};
use crate::model::{CallKind, CallResult, CallStatus, Digest, Ending, Json, Key, Role, Undo};

const PARTS_PREFIX: &str = "\0json:";
const SUMMARIES: [&str; 3] = ["[CONTEXT COMPACTION", "[CONTEXT SUMMARY]:", "[PRIOR CONTEXT"];
const INJECTED: [&str; 6] = [
    "[Continuing toward your standing goal]",
    "[ASYNC DELEGATION",
    "[IMPORTANT: The user has invoked",
    "[IMPORTANT: Background process",
    "[SYSTEM:",
    "[Your active task list was preserved",
];

/// A compaction writes all its rows within this time of its summary.
const BATCH: SignedDuration = SignedDuration::from_millis(100);

/// The most messages that a compaction keeps from the start of a session.
const MAX_KEPT_FIRST: usize = 32;

#[derive(Deserialize)]
pub(super) struct Row<'a> {
    #[serde(borrow)]
    role: Lenient<Str<'a>>,
    content: Prose<'a>,
    reasoning: Lenient<Str<'a>>,
    reasoning_content: Lenient<Str<'a>>,
    /// A list, which the database has within a string.
    tool_calls: Option<Json>,
    tool_call_id: Lenient<Str<'a>>,
    /// Seconds, or local time in the older files.
    timestamp: Option<Json>,
    active: Lenient<u8>,
    compacted: Lenient<u8>,
    is_in_parent: Lenient<u8>,
}

pub(super) struct Entry {
    role: String,
    text: String,
    thinking: String,
    calls: Vec<FunctionCall>,
    answered_call: String,
    at: Option<Timestamp>,
    /// The same in a copy, although a compaction may shorten that one's result or arguments.
    identity: Digest,
    is_undone: bool,
    is_in_parent: bool,
}

impl From<Row<'_>> for Entry {
    fn from(row: Row) -> Self {
        let text = match row.content.plain().and_then(|text| text.strip_prefix(PARTS_PREFIX)) {
            Some(parts) => serde_json::from_str::<Prose>(parts).unwrap_or_default().into_text(),
            None => row.content.into_text(),
        };
        let calls = row.tool_calls.and_then(|calls| embedded(calls.as_str().as_deref().unwrap_or(calls.text())));
        let calls: Vec<FunctionCall> = calls.into_iter().flat_map(Lenient::<Vec<_>>::into_items).collect();
        let at = row.timestamp.and_then(|at| embedded::<Time>(at.text())?.0.or_else(|| from_local_time(&at.as_str()?)));
        let (role, answered_call) = (row.role.or_empty().to_owned(), row.tool_call_id.or_empty().to_owned());
        let identity = Digest::of(&role).and(if role == "tool" { &answered_call } else { &text });
        Self {
            identity: calls.iter().fold(identity, |identity, call| identity.and(call.id.or_empty())),
            thinking: row.reasoning.owned().or(row.reasoning_content.owned()).unwrap_or_default(),
            is_undone: *row.active == Some(0) && row.compacted.unwrap_or(0) == 0,
            is_in_parent: row.is_in_parent.is_some(),
            role,
            text,
            calls,
            answered_call,
            at,
        }
    }
}

impl Entry {
    pub fn or_at(self, at: Option<Timestamp>) -> Self {
        Self { at: self.at.or(at), ..self }
    }

    fn is_summary(&self) -> bool {
        self.role != "tool" && SUMMARIES.iter().any(|start| self.text.starts_with(start))
    }
}

pub(super) fn read(entries: Vec<Entry>, is_subagent: bool, out: &mut Output) {
    let (mut keys, mut calls, mut is_inherited) = (Occurrences::default(), OpenCalls::default(), !is_subagent);
    let copies = copies_by_compaction(&entries);
    for (entry, _) in entries.into_iter().zip(copies).filter(|(_, is_copy)| !is_copy) {
        let is_summary = entry.is_summary();
        is_inherited &= entry.is_in_parent || is_summary || entry.role == "tool";
        let item = Item::new(keys.key(entry.identity), entry.at).inherited_if(is_inherited && entry.is_in_parent);
        let mut steps = vec![item.key, item.key.part("thinking")];
        match entry.role.as_str() {
            _ if is_summary => item.emit_compaction(&entry.text, out),
            "user" if INJECTED.iter().any(|start| entry.text.starts_with(start)) => {
                item.emit_message(Role::System, entry.text, out);
            }
            "user" => item.emit_message(if is_subagent { Role::Task } else { Role::User }, entry.text, out),
            "assistant" => {
                item.emit_message(Role::Thinking, entry.thinking, out);
                item.emit_message(Role::Assistant, entry.text, out);
                for call in entry.calls.iter().map(|call| call.to_call(&item, kind)) {
                    steps.push(call.key);
                    calls.open(&call);
                    out.call(call);
                }
                if entry.calls.is_empty() {
                    out.end_turn(Ending::Completed);
                }
            }
            "tool" => out.result(result(calls.close(&entry.answered_call), entry.at, entry.text)),
            "system" | "session_meta" => {}
            other => out.skip(Unreadable::Unknown(other.to_owned())),
        }
        steps.into_iter().filter(|_| entry.is_undone).for_each(|step| out.undo(Undo::Only(step)));
    }
}

/// A compaction keeps the old rows, and adds copies of the first messages, its summary, and copies of the last ones.
fn copies_by_compaction(entries: &[Entry]) -> Vec<bool> {
    let (mut copies, mut seen, mut batch_ends_at) = (vec![false; entries.len()], HashSet::new(), None);
    for (index, entry) in entries.iter().enumerate() {
        let is_repeated = !seen.insert(entry.identity);
        if entry.is_summary() {
            let repeats_start = |&count: &usize| {
                entries[..count]
                    .iter()
                    .zip(&entries[index - count..])
                    .all(|(first, copy)| first.identity == copy.identity)
            };
            let count = (1..=MAX_KEPT_FIRST.min(index / 2)).rfind(repeats_start).unwrap_or(0);
            copies[index - count..index].fill(true);
            batch_ends_at = entry.at.and_then(|at| at.checked_add(BATCH).ok());
        } else {
            batch_ends_at = batch_ends_at.filter(|&end| entry.at.is_some_and(|at| at <= end));
            copies[index] = is_repeated && batch_ends_at.is_some();
        }
    }
    copies
}

/// A result has no flag for an error, and is usually JSON.
fn result(key: Key, at: Option<Timestamp>, text: String) -> CallResult {
    #[derive(Default, Deserialize)]
    struct Outcome {
        exit_code: Lenient<i64>,
        success: Lenient<bool>,
        error: Option<Json>,
        status: Lenient<String>,
    }

    // Hermes may add a hint after the JSON.
    let outcome = serde_json::Deserializer::from_str(&text).into_iter::<Lenient<Outcome>>().next();
    let outcome = outcome.and_then(|outcome| outcome.ok()?.0).unwrap_or_default();
    let has_error = outcome.error.is_some_and(|error| !matches!(error.text(), "\"\"" | "false"));
    let status = match outcome.status.or_empty() {
        "blocked" => CallStatus::Denied,
        _ if text.starts_with("[Tool execution cancelled") || text.starts_with("[Tool execution skipped") => {
            CallStatus::Cancelled
        }
        _ if has_error || *outcome.success == Some(false) || text.starts_with("Error executing tool") => {
            CallStatus::Error
        }
        _ => status_of_exit(*outcome.exit_code),
    };
    CallResult::new(key, at, status, *outcome.exit_code, Some(text))
}

fn kind(tool: &str) -> CallKind {
    match tool {
        "terminal" => CallKind::Shell,
        "read_file" => CallKind::Read,
        "write_file" | "patch" => CallKind::Edit,
        "search_files" => CallKind::Search,
        "web_search" | "web_extract" | "browser_navigate" => CallKind::Web,
        "delegate_task" => CallKind::Agent,
        _ => CallKind::Other,
    }
}
