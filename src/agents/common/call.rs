//! Extracts the target and the exit code of a tool call.

use std::borrow::Cow;
use std::path::Path;

use jiff::Timestamp;

use crate::model::{Call, CallKind, CallStatus, Json, JsonRef, Key};

const COMMANDS: &[&str] = &["command", "cmd", "CommandLine"];
const PATHS: &[&str] = &[
    "file_path",
    "filePath",
    "filepath",
    "absolute_path",
    "AbsolutePath",
    "target_file",
    "TargetFile",
    "targetFile",
    "relativeWorkspacePath",
    "notebook_path",
    "path",
    "Path",
    "dir_path",
    "DirectoryPath",
    "target_directory",
];
const QUERIES: &[&str] = &["pattern", "Pattern", "glob_pattern", "regex", "query", "Query", "search_term"];
const URLS: &[&str] = &["url", "Url"];
const PATCHES: &[&str] = &["patchText", "patch", "input"];
const TASKS: &[&str] = &["description", "subagent_type", "agent_type", "goal", "task"];

/// A call with its target filled in and no result.
pub(crate) fn new_call(
    key: Key,
    at: Option<Timestamp>,
    id: Option<&str>,
    name: &str,
    kind: CallKind,
    input: Json,
) -> Call {
    let (call_id, name, target) = (id.map(str::to_owned), name.to_owned(), target(kind, &input));
    Call {
        key,
        at,
        call_id,
        name,
        kind,
        input,
        target,
        edits: Vec::new(),
        response: None,
        result: None,
        inherited: false,
    }
}

/// The command, path, query or URL in a call's input, under any agent's field name for it.
pub(crate) fn target(kind: CallKind, input: &Json) -> Option<String> {
    let field = |names: &[&str]| names.iter().find_map(|name| input.get(name).as_str().filter(|text| !text.is_empty()));
    let found = match kind {
        CallKind::Shell => {
            if let Some(words) = input.get("command").items() {
                return command_line(words);
            }
            field(COMMANDS).or_else(|| input.as_str())
        }
        CallKind::Read => field(PATHS),
        CallKind::Edit => {
            field(PATHS).or_else(|| Some(patched_file(&field(PATCHES).or_else(|| input.as_str())?)?.to_owned().into()))
        }
        CallKind::Search => field(QUERIES).or_else(|| field(PATHS)),
        CallKind::Web => field(URLS).or_else(|| field(QUERIES)),
        CallKind::Agent => field(TASKS),
        CallKind::Other => None,
    };
    found.map(Cow::into_owned)
}

/// Whether a call of a tool that both edits and shows files only shows one.
pub(crate) fn is_view(input: Option<&Json>) -> bool {
    input.is_some_and(|input| input.get("command").as_str().as_deref() == Some("view"))
}

/// The absolute paths in a call's input and the folders above them, one of which may be the
/// working directory.
pub(crate) fn folders_in(input: &Json) -> impl Iterator<Item = String> {
    let paths = PATHS.iter().chain(&["working_directory"]).filter_map(|name| input.get(name).as_str());
    // Paths longer than PATH_MAX are skipped, since the work is quadratic in the length.
    let paths = paths.filter(|path| path.starts_with('/') && path.len() <= 4096);
    paths.flat_map(|path| Path::new(&*path).ancestors().map(|folder| folder.display().to_string()).collect::<Vec<_>>())
}

fn command_line<'a>(words: impl Iterator<Item = JsonRef<'a>>) -> Option<String> {
    let words: Vec<_> = words.filter_map(JsonRef::as_str).collect();
    let words: Vec<&str> = words.iter().map(AsRef::as_ref).collect();
    match words[..] {
        [] => None,
        [_shell, "-c" | "-lc", script] => Some(script.to_owned()),
        _ => shlex::try_join(words).ok(),
    }
}

/// The first file that an `apply_patch` envelope names.
fn patched_file(patch: &str) -> Option<&str> {
    patch.lines().find_map(|line| Some(line.strip_prefix("*** ")?.split_once(" File: ")?.1.trim()))
}

/// The number after the first `phrase`. A command can print anything, so pass only the part of a
/// result that the agent wrote.
pub(crate) fn exit_code_after(text: &str, phrase: &str) -> Option<i64> {
    leading_number(text.split_once(phrase)?.1)
}

/// The number on the last line that begins with `phrase`.
pub(crate) fn exit_code_on_line(text: &str, phrase: &str) -> Option<i64> {
    text.lines().rev().find_map(|line| leading_number(line.trim_start().strip_prefix(phrase)?))
}

fn leading_number(text: &str) -> Option<i64> {
    text.trim_start_matches(' ').split(|c: char| !c.is_ascii_digit() && c != '-').next()?.parse().ok()
}

/// The status of a call that the agent reports as successful. A nonzero exit code makes it an error.
pub(crate) fn status_of_exit(exit_code: Option<i64>) -> CallStatus {
    if exit_code.is_some_and(|code| code != 0) { CallStatus::Error } else { CallStatus::Ok }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_target_is_the_command_path_or_query() {
        for (kind, input, expected) in [
            (CallKind::Shell, json!({"command": ["bash", "-lc", "ls | wc"]}), "ls | wc"),
            (CallKind::Shell, json!({"command": ["rg", "a b"]}), "rg 'a b'"),
            (CallKind::Edit, json!("*** Begin Patch\n*** Add File: a.rs\n+x"), "a.rs"),
            (CallKind::Search, json!({"path": "src", "pattern": "fn"}), "fn"),
        ] {
            assert_eq!(target(kind, &serde_json::from_value(input).unwrap()).as_deref(), Some(expected));
        }
    }

    #[test]
    fn an_exit_code_must_follow_the_given_phrase() {
        assert_eq!(exit_code_after("<done, exit code -1>", "exit code"), Some(-1));
        assert_eq!(exit_code_on_line("Code: 1\nCode: 2\nsaid Code: 3", "Code:"), Some(2));
        assert_eq!(exit_code_on_line("Code: (none)", "Code:"), None);
    }
}
