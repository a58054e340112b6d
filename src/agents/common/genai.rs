//! The message parts and tools of Gemini CLI, which Qwen Code shares.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Content, Lenient, Media, Str, exit_code_on_line, join, status_of_exit};
use crate::agents::edits::unified_hunks;
use crate::model::{Applied, CallKind, CallResult, CallStatus, Json, Key};

pub(crate) type Parts<'a> = Content<'a, Part<'a>>;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Part<'a> {
    #[serde(borrow)]
    pub text: Lenient<Str<'a>>,
    thought: Lenient<bool>,
    inline_data: Lenient<Media<'a>>,
    pub function_call: Lenient<FunctionCall<'a>>,
    pub function_response: Lenient<FunctionResponse<'a>>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct FunctionCall<'a> {
    #[serde(borrow)]
    pub id: Lenient<Str<'a>>,
    pub name: Lenient<Str<'a>>,
    pub args: Option<Json>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct FunctionResponse<'a> {
    #[serde(borrow)]
    pub id: Lenient<Str<'a>>,
    pub name: Lenient<Str<'a>>,
    response: Lenient<Outcome<'a>>,
}

#[derive(Debug, Deserialize)]
struct Outcome<'a> {
    #[serde(borrow)]
    output: Lenient<Str<'a>>,
    error: Lenient<Str<'a>>,
}

impl Parts<'_> {
    /// Text and placeholders for media, without the model's reasoning.
    pub fn pieces(&self) -> impl Iterator<Item = Cow<'_, str>> {
        let whole = if let Self::Text(text) = self { Some(Cow::Borrowed(&**text)) } else { None };
        let parts = self.blocks().iter().filter(|part| !part.thought.is_true());
        whole.into_iter().chain(parts.filter_map(|part| match part.text.text() {
            Some(text) => Some(text.into()),
            None => part.inline_data.as_ref()?.placeholder().map(Cow::Owned),
        }))
    }

    pub fn reasoning(&self) -> String {
        let thoughts = self.blocks().iter().filter(|part| part.thought.is_true());
        join(thoughts.filter_map(|part| part.text.text()))
    }

    pub fn responses(&self) -> impl Iterator<Item = &FunctionResponse<'_>> {
        self.blocks().iter().filter_map(|part| part.function_response.as_ref())
    }
}

/// What the terminal showed of a result. For an edit it has a diff and the file's earlier content.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ResultDisplay<'a> {
    #[serde(borrow)]
    file_diff: Lenient<Str<'a>>,
    #[serde(borrow)]
    original_content: Option<&'a RawValue>,
    is_new_file: Lenient<bool>,
}

impl ResultDisplay<'_> {
    pub fn applied(&self) -> Option<Applied> {
        let hunks = Some(unified_hunks(self.file_diff.text()?)).filter(|hunks| !hunks.is_empty());
        let was_empty =
            || hunks.iter().flatten().all(|hunk| hunk.start == Some((0, 0)) && hunk.old_lines().next().is_none());
        let is_new = self.is_new_file.unwrap_or_else(|| hunks.is_some() && was_empty());
        Some(if is_new { Applied::new_file() } else { Applied::to_existing_file(hunks, self.original_content) })
    }
}

pub(crate) fn kind(tool: &str) -> CallKind {
    match tool {
        "run_shell_command" => CallKind::Shell,
        "read_file" | "read_many_files" => CallKind::Read,
        "write_file" | "replace" | "edit" | "notebook_edit" => CallKind::Edit,
        "list_directory" | "glob" | "grep_search" | "search_file_content" => CallKind::Search,
        "web_fetch" | "web_search" | "google_web_search" => CallKind::Web,
        "invoke_agent" | "delegate_to_agent" | "agent" | "task" => CallKind::Agent,
        _ => CallKind::Other,
    }
}

/// The result of a call to `tool`. `status` is the status that the agent's scheduler recorded.
pub(crate) fn result(
    key: Key,
    at: Option<jiff::Timestamp>,
    tool: &str,
    status: &str,
    response: Option<&FunctionResponse>,
) -> CallResult {
    let outcome = response.and_then(|response| response.response.as_ref());
    let error = outcome.and_then(|outcome| outcome.error.text());
    let text = error.or(outcome.and_then(|outcome| outcome.output.as_deref()));
    let exit_code = text.filter(|_| kind(tool) == CallKind::Shell).and_then(exit_code);
    let status = match status {
        _ if error.is_some_and(is_refusal) => CallStatus::Denied,
        "cancelled" => CallStatus::Cancelled,
        _ if status == "error" || error.is_some() => CallStatus::Error,
        _ => status_of_exit(exit_code),
    };
    CallResult::new(key, at, status, exit_code, text.map(str::to_owned))
}

fn is_refusal(error: &str) -> bool {
    let reason = error.trim_start_matches("[Operation Cancelled] Reason: ");
    ["User denied", "User did not allow", "Tool execution denied by policy"]
        .iter()
        .any(|refusal| reason.starts_with(refusal))
}

/// Only the agent's trailer is searched. Newer versions print no exit code on success, and one in the
/// command's own output must not count.
fn exit_code(output: &str) -> Option<i64> {
    let is_later_field = |line: &&str| line.starts_with("Signal:") || line.starts_with("Background PIDs:");
    let report = match output.rsplit_once("\nProcess Group PGID:") {
        Some((before, _)) => before.lines().rev().find(|line| !is_later_field(line))?,
        None => output,
    };
    exit_code_on_line(report, "Exit Code:")
}
