//! Windsurf: the log that a hook writes of each conversation, without ids, times, models or tokens. Windsurf's own
//! store is encrypted.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::common::{Item, Lenient, components, new_call, path_in_uri, status_of_exit};
use super::{Agent, Environment, Info, Output, Reader, Unreadable, resume};
use crate::model::{Call, CallKind, CallResult, CallStatus, Fact, Json, JsonRef, Key, Role, SessionRef, Shape, Source};

/// The fields of a step that hold its result. The others are its input.
const RESULT_FIELDS: [&str; 6] =
    ["output", "content", "exit_code", "user_rejected", "acknowledgement_type", "total_results"];

pub(super) struct Windsurf;

static INFO: Info = Info {
    name: "windsurf",
    parser_version: 1,
    variables: &[],
    root_within_home: Some("transcripts"),
    files_beside_root: &[],
    prompt_command: None,
    resume_command: |_| None,
};

impl Agent for Windsurf {
    fn info(&self) -> &'static Info {
        &INFO
    }

    fn roots(&self, environment: &Environment) -> Vec<PathBuf> {
        vec![environment.home().join(".windsurf/transcripts")]
    }

    fn enters(&self, folder: &Path) -> bool {
        components(folder).is_empty()
    }

    fn source(&self, file: &Path) -> Option<Source> {
        let [name] = components(file)[..] else { return None };
        name.ends_with(".jsonl").then(|| Source::new(name, Shape::Log))
    }

    fn reader(&self, file: &Path, saved: Option<&str>) -> serde_json::Result<Box<dyn Reader>> {
        resume(saved, LogReader(SessionRef::new(file.file_stem().unwrap_or_default().to_string_lossy())))
    }
}

#[derive(Serialize, Deserialize)]
struct LogReader(SessionRef);

#[derive(Default, Deserialize)]
struct Body {
    user_response: Lenient<String>,
    response: Lenient<String>,
    cwd: Lenient<String>,
    output: Lenient<String>,
    content: Lenient<String>,
    exit_code: Lenient<i64>,
    user_rejected: Lenient<bool>,
    acknowledgement_type: Lenient<String>,
}

impl Reader for LogReader {
    fn session(&self) -> Option<SessionRef> {
        Some(self.0.clone())
    }

    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        let step: Json = serde_json::from_str(text)?;
        let name = step.get("type").as_str().ok_or(Unreadable::Unknown(String::new()))?;
        let body = serde_json::from_str::<Lenient<Body>>(Json::from(step.get(&name)).text())?.0.unwrap_or_default();
        let mut message = |role, text: &str| {
            Item::new(Key::content(&[&name, text]), None).emit_message(role, text, out);
        };
        match &*name {
            "user_input" => message(Role::User, body.user_response.or_empty()),
            "planner_response" => message(Role::Assistant, body.response.or_empty()),
            _ => {
                out.facts([body.cwd.text().map(path_in_uri).map(Fact::Cwd)]);
                out.call(call(&name, step.get(&name), &body, &step.get("status").as_str().unwrap_or_default()));
            }
        }
        Ok(())
    }
}

fn call(name: &str, fields: JsonRef, body: &Body, status: &str) -> Call {
    let fields = fields.fields().into_iter().flatten().filter(|(field, _)| !RESULT_FIELDS.contains(&&**field));
    let input = Json::object(fields.map(|(field, value)| match value.as_str().filter(|_| field == "path") {
        Some(uri) => (field, Json::string(&path_in_uri(&uri))),
        None => (field, value.into()),
    }));
    let key = Key::content(&["call", name, input.text()]);
    let status = match status {
        _ if body.user_rejected.is_true() || body.acknowledgement_type.or_empty().ends_with("_REJECT") => {
            CallStatus::Denied
        }
        "done" => status_of_exit(*body.exit_code),
        "error" => CallStatus::Error,
        "canceled" | "cancelled" => CallStatus::Cancelled,
        _ => CallStatus::Unknown,
    };
    let result = CallResult::new(key, None, status, *body.exit_code, body.output.owned().or(body.content.owned()));
    Call { result: Some(result), ..new_call(key, None, None, name, kind(name), input) }
}

fn kind(name: &str) -> CallKind {
    match name {
        "run_command" => CallKind::Shell,
        "view_file" => CallKind::Read,
        "code_action" => CallKind::Edit,
        "list_directory" | "find" | "grep_search" => CallKind::Search,
        "search_web" | "read_url_content" => CallKind::Web,
        _ => CallKind::Other,
    }
}
