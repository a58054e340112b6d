//! `exec` scripts, through which current models reach their tools.
//!
//! A script's output does not say how its tools fared. Codex logs that in an item for each tool, whose id
//! does not name the script. A script that names one tool takes the kind, target and outcome of its item.
//! Any other item becomes a separate call.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::tool_item::ToolItem;
use super::tools;
use crate::agents::Output;
use crate::agents::common::{new_call, string_after, target};
use crate::model::{Call, CallKind, CallResult, CallStatus, Json, Key};

const EXEC: &str = "exec";
const COMMAND_TOOL: &str = "exec_command";

/// Some versions log no items, so a script cannot be kept until its item arrives.
const MAX_SCRIPTS: usize = 16;

/// The scripts that may still get an item, oldest first.
#[derive(Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Scripts(Vec<Script>);

#[derive(Serialize, Deserialize)]
struct Script {
    call_id: String,
    at: Option<Timestamp>,
    response: Option<Key>,
    /// Kept only while the call's row may have to be revised.
    source: Option<String>,
    tool: Option<SoleTool>,
    /// The status and exit code of the tool's item.
    outcome: Option<(CallStatus, Option<i64>)>,
    has_output: bool,
}

/// The only tool that a script names.
#[derive(Serialize, Deserialize)]
struct SoleTool {
    name: String,
    /// The command, if the script has it as a string literal. The script may append to it.
    command: Option<String>,
}

impl Scripts {
    /// Corrects the kind and target of a call that is a script, and waits for its items.
    pub fn start(&mut self, call: &mut Call) {
        let Some(source) = call.input.as_str().filter(|_| call.name == EXEC).map(String::from) else { return };
        let tool = SoleTool::in_script(&source);
        if let Some(tool) = &tool {
            (call.kind, call.target) = tool.kind_and_target(&source);
        } else if !source.contains("tools") {
            (call.kind, call.target) = (CallKind::Other, None);
        }
        let Some(call_id) = call.call_id.clone().filter(|_| !call.inherited) else { return };
        self.0.retain(|script| script.call_id != call_id);
        if self.0.len() == MAX_SCRIPTS {
            self.0.remove(0);
        }
        let (at, response, source) = (call.at, call.response, Some(source));
        self.0.push(Script { call_id, at, response, source, tool, outcome: None, has_output: false });
    }

    /// Gives a script's result the outcome of its tool.
    pub fn finish(&mut self, result: &mut CallResult) {
        let Some(index) = self.0.iter().position(|script| script.key().plain() == result.key) else { return };
        let mut script = self.0.remove(index);
        if let Some((status, exit_code)) = script.outcome {
            result.exit_code = exit_code;
            if result.status == CallStatus::Ok || status == CallStatus::Denied {
                result.status = status;
            }
            return;
        }
        // A slow script, or a slow command that it started, goes on after the output.
        let is_running = result.text.as_deref().is_some_and(|text| text.starts_with("Script running"));
        let started_command = script.tool.as_ref().is_some_and(|tool| tool.name == COMMAND_TOOL);
        if is_running || started_command && result.status == CallStatus::Ok {
            script.source = script.source.filter(|_| is_running);
            self.0.insert(index, Script { has_output: true, ..script });
        }
    }

    /// Forgets the scripts that an interrupted or killed turn left without output.
    pub fn start_turn(&mut self) {
        self.0.retain(|script| script.has_output);
    }

    pub fn add_item(&mut self, item: ToolItem, out: &mut Output) {
        let waiting = self.0.iter().enumerate().filter(|(_, script)| script.waits_for(&item));
        let best = waiting.max_by_key(|(_, script)| script.tool.as_ref().is_some_and(|tool| tool.command.is_some()));
        let Some((index, _)) = best else { return self.add_separate_call(item, out) };
        let ToolItem { call, result } = item;
        self.0[index].revise(call.kind, call.target.or(Some(call.name)), out);
        if self.0[index].has_output {
            out.result(CallResult { key: self.0.remove(index).key(), ..result });
        } else {
            self.0[index].outcome = Some((result.status, result.exit_code));
        }
    }

    fn add_separate_call(&mut self, ToolItem { mut call, result }: ToolItem, out: &mut Output) {
        if let Some(script) = self.0.iter_mut().rfind(|script| script.started_by(call.at)) {
            call.response = script.response;
            if script.tool.is_none() {
                script.revise(CallKind::Other, None, out);
            }
        }
        out.call(Call { result: Some(result), ..call });
    }
}

impl Script {
    fn key(&self) -> Key {
        tools::key(&self.call_id).reusable(self.at)
    }

    fn started_by(&self, time: Option<Timestamp>) -> bool {
        time.is_none() || self.at <= time
    }

    fn waits_for(&self, item: &ToolItem) -> bool {
        self.outcome.is_none()
            && self.started_by(item.call.at)
            && self.tool.as_ref().is_some_and(|tool| tool.could_make(&item.call))
    }

    fn revise(&mut self, kind: CallKind, target: Option<String>, out: &mut Output) {
        if let Some(source) = self.source.take() {
            let call = new_call(self.key(), self.at, Some(&self.call_id), EXEC, kind, Json::string(&source));
            out.call(Call { target, response: self.response, ..call });
        }
    }
}

impl SoleTool {
    fn in_script(source: &str) -> Option<Self> {
        let mut calls = source.match_indices("tools.").filter_map(|(start, prefix)| {
            let rest = &source[start + prefix.len()..];
            let (name, arguments) = rest.split_at(rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_')?);
            arguments.starts_with('(').then_some((name, arguments))
        });
        let (name, arguments) = calls.next().filter(|_| calls.next().is_none())?;
        let command = ["cmd:", "\"cmd\":"].iter().find_map(|label| string_after(arguments, label));
        Some(Self { name: name.to_owned(), command: command.filter(|_| name == COMMAND_TOOL) })
    }

    /// What the script's text suggests. A tool that is refused, or a patch that does not apply, logs no item.
    fn kind_and_target(&self, source: &str) -> (CallKind, Option<String>) {
        let kind = tools::kind(&self.name);
        let target = match kind {
            CallKind::Shell => Some(self.command.as_deref().unwrap_or(source).to_owned()),
            CallKind::Edit => source.find("*** Begin Patch").and_then(|start| {
                // The patch is a string literal, whose line breaks may be escaped.
                target(kind, &Json::string(&source[start..].replace("\\n", "\n")))
            }),
            CallKind::Other => Some(self.name.clone()),
            _ => None,
        };
        (kind, target)
    }

    fn could_make(&self, call: &Call) -> bool {
        // A script spells a tool's name as an identifier.
        self.name == call.name.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
            && self.command.as_ref().is_none_or(|start| call.target.as_ref().is_some_and(|it| it.starts_with(start)))
    }
}
