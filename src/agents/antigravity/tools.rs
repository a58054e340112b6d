//! Antigravity's tool calls have no ids. The result of call `i` of the reply at step `n` is step `n +
//! 1 + i`, which may be written before the reply.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::step::{Step, ToolCall};
use crate::agents::Output;
use crate::agents::common::{argument, exit_code_after, new_call, status_of_exit};
use crate::model::{Call, CallKind, CallResult, CallStatus, Json, JsonRef, Key};

/// How many unpaired calls and results are remembered.
const MAX_WAITING_CALLS: usize = 64;
const MAX_WAITING_RESULTS: usize = 16;

fn kind(name: &str) -> CallKind {
    match name {
        "run_command" | "send_command_input" => CallKind::Shell,
        "view_file" | "view_file_outline" | "view_code_item" | "read_file" => CallKind::Read,
        "write_to_file" | "replace_file_content" | "multi_replace_file_content" | "write_file" | "edit_file" => {
            CallKind::Edit
        }
        "list_dir" | "grep_search" | "find_by_name" | "codebase_search" => CallKind::Search,
        "search_web" | "read_url_content" => CallKind::Web,
        "invoke_subagent" | "browser_subagent" | "manage_subagents" | "send_message" => CallKind::Agent,
        _ => CallKind::Other,
    }
}

/// The log that is not `full` holds each argument as JSON inside a string.
pub(super) fn call(reply: &Step, position: u32, call: ToolCall, full: bool) -> Call {
    let name = call.name.or_empty();
    let input = call.args.unwrap_or_default();
    let parsed = |value: JsonRef| value.as_str().map_or_else(|| value.into(), |text| argument(&text));
    let arguments = input.root().fields().filter(|_| !full);
    let input =
        arguments.map(|fields| Json::object(fields.map(|(name, value)| (name, parsed(value))))).unwrap_or(input);
    let call = new_call(reply.key(&format!("call {position}")), reply.created_at.0, None, name, kind(name), input);
    let target =
        call.target.or_else(|| Some(call.input.get("Subagents").items()?.next()?.get("Role").as_str()?.into_owned()));
    Call { target, response: Some(reply.key("response")), ..call }
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Outcome {
    offset: u64,
    at: Option<Timestamp>,
    status: CallStatus,
    exit_code: Option<i64>,
    text: String,
}

impl Outcome {
    pub fn of(step: &Step, offset: u64) -> Self {
        let (_, text) = split_time(step.text(), "Created At:");
        let (completed_at, text) = split_time(text, "Completed At:");
        let may_be_command = matches!(step.kind.or_empty(), "RUN_COMMAND" | "GENERIC");
        let exit_code = step.exit_code.or_else(|| may_be_command.then(|| exit_code(text))?);
        let status = match step.status.or_empty() {
            "CANCELED" => CallStatus::Cancelled,
            "ERROR" => CallStatus::Error,
            _ if step.kind.or_empty() == "ERROR_MESSAGE" => CallStatus::Error,
            // The command was moved to the background, and this line is never updated.
            "RUNNING" if exit_code.is_none() => CallStatus::Unknown,
            _ => status_of_exit(exit_code),
        };
        let text = if text.is_empty() { step.error.or_empty() } else { text };
        Self { offset, at: completed_at.or(step.created_at.0), status, exit_code, text: text.into() }
    }

    /// Parses the notice that a background task has ended into the index of its result step and its
    /// outcome.
    pub fn of_task(notice: &Step, offset: u64) -> Option<(u32, Self)> {
        let (_, text) = notice.text().split_once("/task-")?;
        let step = text.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()?;
        let exit_code = Some(exit_code(text)?);
        let status = status_of_exit(exit_code);
        Some((step, Self { status, exit_code, ..Self::of(notice, offset) }))
    }

    fn into_result(self, key: Key) -> CallResult {
        let Self { at, status, exit_code, text, .. } = self;
        CallResult::new(key, at, status, exit_code, Some(text))
    }
}

/// Splits off a first line that starts with `label`, and parses the time on it.
fn split_time<'a>(text: &'a str, label: &str) -> (Option<Timestamp>, &'a str) {
    let Some(text) = text.strip_prefix(label) else { return (None, text) };
    let (time, rest) = text.split_once('\n').unwrap_or((text, ""));
    (time.trim().parse().ok(), rest.trim_start())
}

/// Searches only the header lines, since the command's own output could contain anything.
fn exit_code(text: &str) -> Option<i64> {
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    let mut header = lines.take(4).take_while(|line| !matches!(*line, "Output:" | "Stdout:"));
    header.find_map(|line| {
        exit_code_after(line, "failed with exit code:")
            .or_else(|| exit_code_after(line, "exited with code"))
            .or_else(|| line.contains("The command completed successfully").then_some(0))
    })
}

/// Calls and results, by the step index of the result.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Pairing {
    calls: BTreeMap<u32, Key>,
    results: BTreeMap<u32, Outcome>,
}

impl Pairing {
    pub fn call(&mut self, result_index: u32, call: Call, out: &mut Output) {
        let key = call.key;
        out.call(call);
        self.calls.insert(result_index, key);
        if self.calls.len() > MAX_WAITING_CALLS {
            self.calls.pop_first();
        }
        if let Some(early) = self.results.remove(&result_index) {
            let here = out.offset();
            out.set_offset(early.offset);
            out.result(early.into_result(key));
            out.set_offset(here);
        }
    }

    pub fn expects(&self, result_index: u32) -> bool {
        self.calls.contains_key(&result_index)
    }

    pub fn result(&mut self, result_index: u32, outcome: Outcome, step: &Step, out: &mut Output) {
        let key = self.calls.get(&result_index).copied().unwrap_or_else(|| {
            self.results.insert(result_index, outcome.clone());
            if self.results.len() > MAX_WAITING_RESULTS {
                self.results.pop_first();
            }
            step.key("result")
        });
        out.result(outcome.into_result(key));
    }

    /// Resets the pairing at a prompt. Earlier results can no longer get a call, and later indexes may
    /// be reused.
    pub fn restart_at(&mut self, index: u32) {
        self.results.clear();
        self.calls.split_off(&index);
    }
}
