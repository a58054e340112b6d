//! The calls of Cline's CLI, each of which may hold several operations.

use serde::Deserialize;

use super::messages::Block;
use crate::agents::common::{Item, Lenient, Prose, Str, exit_code_after, join};
use crate::model::{Call, CallKind, CallResult, CallStatus, Key, without_lone_surrogates};

/// The result of one command or file within a call.
#[derive(Deserialize)]
struct Operation<'a> {
    #[serde(borrow)]
    result: Prose<'a>,
    error: Lenient<Str<'a>>,
    success: Lenient<bool>,
}

pub(super) fn call(reply: &Item, block: &Block) -> Call {
    let name = block.name.or_empty();
    let call = reply.call(block.id.text(), name, kind(name), block.input.clone());
    Call { target: listed_target(&call).or(call.target), ..call }
}

fn kind(tool: &str) -> CallKind {
    match tool {
        "run_commands" => CallKind::Shell,
        "read_files" => CallKind::Read,
        "editor" | "apply_patch" => CallKind::Edit,
        "search_codebase" => CallKind::Search,
        "fetch_web_content" => CallKind::Web,
        "spawn_agent" | "team_spawn_teammate" | "team_run_task" => CallKind::Agent,
        _ => CallKind::Other,
    }
}

/// The target of a call that takes a list: all the commands of a shell call, or else the first item.
fn listed_target(call: &Call) -> Option<String> {
    let lists = ["commands", "files", "file_paths", "queries", "requests"];
    let list = lists.iter().find_map(|name| call.input.get(name).items())?;
    let mut targets = list.filter_map(|item| {
        item.as_str().or_else(|| ["command", "path", "url"].iter().find_map(|it| item.get(it).as_str()))
    });
    match call.kind {
        CallKind::Shell => Some(join(targets)).filter(|commands| !commands.is_empty()),
        CallKind::Other => None,
        _ => targets.next().map(String::from),
    }
}

/// The content is a list of operations, a string that may hold that list as JSON, or plain blocks.
pub(super) fn result(key: Key, item: &Item, block: &Block) -> CallResult {
    let raw = block.content.map_or("null", |raw| raw.get());
    let string = serde_json::from_str::<Str>(raw).ok().map(|string| without_lone_surrogates(string.0));
    let operations = operations(string.as_deref().unwrap_or(raw));
    let has_failed = block.is_error.is_true() || operations.iter().any(|it| !it.success.is_true());
    let exit_code =
        (operations.iter()).find_map(|operation| exit_code_after(operation.error.text()?, "exited with code"));
    let text = if operations.is_empty() {
        serde_json::from_str::<Prose>(raw).unwrap_or_default().into_text()
    } else {
        join(operations.into_iter().flat_map(|it| [it.result.into_text(), it.error.or_empty().into()]))
    };
    let text = if text.is_empty() && raw.starts_with('{') { raw.to_owned() } else { text };
    let status = if has_failed { CallStatus::Error } else { CallStatus::Ok };
    CallResult::new(key, item.at, status, exit_code, Some(text))
}

fn operations(json: &str) -> Vec<Operation<'_>> {
    let found = serde_json::from_str::<Vec<Operation>>(json);
    let mut found = found.or_else(|_| serde_json::from_str(json).map(|one| vec![one])).unwrap_or_default();
    found.retain(|operation| operation.success.is_some());
    found
}
