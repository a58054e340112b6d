//! Reads `events.jsonl`.

use serde::{Deserialize, Serialize};

use super::event::{Data, Event};
use super::requests::Request;
use super::totals::{Totals, input_key};
use crate::agents::common::{Item, Recent, exit_code_after, is_view, join, status_of_exit, target};
use crate::agents::{Output, Reader, Unreadable};
use crate::model::{
    Call, CallKind, CallResult, CallStatus, Digest, Ending, Fact, Json, Key, Role, SessionRef, Tokens, WaitReason,
};

/// Unknown event types with these prefixes are ignored. Copilot adds such types often, and none has
/// held conversation so far.
const IGNORED_PREFIXES: &[&str] = &[
    "assistant",
    "command",
    "elicitation",
    "exit_plan_mode",
    "external_tool",
    "hook",
    "mcp",
    "model",
    "permission",
    "session",
    "skill",
    "subagent",
    "system",
    "tool",
    "user_input",
];

#[derive(Default, Serialize, Deserialize)]
pub(super) struct LogReader {
    id: String,
    has_begun: bool,
    cwd: Option<String>,
    branch: Option<String>,
    /// The selected model, for versions whose replies do not name one.
    model: Option<String>,
    /// The last reply asked for no tool.
    is_answered: bool,
    totals: Totals,
    /// The log reports each request, so its shutdown totals add nothing.
    logs_requests: bool,
    /// The API's id and the usage key of each request whose reply has not been read.
    requests: Recent<(Digest, Key)>,
}

impl Reader for LogReader {
    fn session(&self) -> Option<SessionRef> {
        self.has_begun.then(|| SessionRef::new(&self.id))
    }

    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        let event: Event = serde_json::from_str(text)?;
        let request = event
            .request(self.logs_requests)
            .map(|counts| (Request::logged(event.timestamp, counts), counts.api_call_id.text().map(Digest::of)));
        let Event { kind, id, timestamp, agent_id, data } = event;
        let (kind, data) = (kind.or_empty(), data.0.unwrap_or_default());
        let subagent = agent_id.text().or(data.parent_tool_call_id.text()).map(str::to_owned);
        self.enter(&data, subagent.as_deref(), out);
        out.active_at(timestamp.0);
        let key = match id.text() {
            Some(id) => Key::local(&["event", id]),
            None => Key::content(&["event", kind, data.content.or_empty()]),
        };
        let item = Item::new(key, timestamp.0);
        match kind {
            "user.message" => prompt(&item, &data, subagent.is_some(), out),
            "assistant.message" => self.reply(item, data, subagent.is_some(), out),
            "assistant.reasoning" => item.emit_message(Role::Thinking, data.content.or_empty(), out),
            // A Copilot "turn" is one model request. Ours ends only after a reply without tool calls.
            "assistant.turn_end" if subagent.is_none() && std::mem::take(&mut self.is_answered) => {
                out.end_turn(Ending::Completed);
            }
            "tool.execution_start" if !data.is_user_requested.is_true() => {
                let id = data.tool_call_id.text();
                out.call(Call { response: None, ..call(&item, id, data.tool_name.or_empty(), data.arguments) });
            }
            "tool.execution_complete" if data.is_user_requested.is_true() => {
                item.emit_message(Role::System, data.output().unwrap_or_default(), out);
            }
            "tool.execution_complete" => out.result(result(&item, &data)),
            "tool.user_requested" => {
                let command = data.arguments.and_then(|input| target(CallKind::Shell, &input));
                item.emit_message(Role::Command, format!("!{}", command.unwrap_or_default()), out);
            }
            "permission.requested" if !data.resolved_by_hook.is_true() => {
                let call = data.permission_request.as_ref().and_then(|request| request.tool_call_id.text());
                out.wait(call.map(call_key), WaitReason::Approval, item.at);
            }
            "permission.completed" => out.prompt_answered(data.tool_call_id.text().map(call_key)),
            "session.start" | "session.resume" => self.start(&data, out),
            "session.model_change" | "session.auto_mode_resolved" if subagent.is_none() => {
                self.model = data.chosen_model.owned().or(data.new_model.owned());
            }
            "session.compaction_complete" if *data.success != Some(false) => {
                item.emit_compaction(data.summary_content.or_empty(), out);
            }
            "system.notification" => item.emit_message(Role::System, data.content.or_empty(), out),
            "session.shutdown" if !self.logs_requests => self.shut_down(&item, &data, out),
            "session.error" => {
                item.emit_error(data.message.or_empty(), out);
                out.end_turn(Ending::Failed);
            }
            "abort" => out.end_turn(Ending::Interrupted),
            "subagent.completed" | "subagent.failed" => {
                self.enter(&data, subagent.as_deref().or(data.tool_call_id.text()), out);
                if subagent.is_some() || data.tool_call_id.text().is_some() {
                    let has_failed = kind == "subagent.failed";
                    out.end_turn(if has_failed { Ending::Failed } else { Ending::Completed });
                }
            }
            _ if kind.split_once('.').is_some_and(|(prefix, _)| IGNORED_PREFIXES.contains(&prefix)) => {}
            _ => return Err(Unreadable::Unknown(kind.to_owned())),
        }
        if let Some((request, api_id)) = request {
            self.request(Item::new(key, timestamp.0), request, api_id, out);
        }
        Ok(())
    }
}

impl LogReader {
    pub fn new(id_in_path: &str) -> Self {
        Self { id: id_in_path.to_owned(), ..Self::default() }
    }

    /// A subagent's id is the id of the call that started it.
    fn enter(&mut self, data: &Data, subagent: Option<&str>, out: &mut Output) {
        if !std::mem::replace(&mut self.has_begun, true)
            && let Some(id) = data.session_id.owned()
        {
            self.id = id;
        }
        let own = SessionRef::new(&self.id);
        out.enter(&own);
        if let Some(subagent) = subagent {
            out.enter(&SessionRef::within(subagent, &self.id));
            out.fact(Fact::Parent(own));
            self.report_cwd_and_branch(out);
        }
    }

    fn start(&mut self, data: &Data, out: &mut Output) {
        self.model = data.selected_model.owned().or(self.model.take());
        if let Some(context) = &*data.context {
            (self.cwd, self.branch) = (context.cwd.owned(), context.branch.owned());
            self.report_cwd_and_branch(out);
            out.fact(Fact::Repository { root: context.git_root.owned(), remote: context.repository.owned() });
        }
    }

    fn report_cwd_and_branch(&self, out: &mut Output) {
        out.facts([self.cwd.clone().map(Fact::Cwd), self.branch.clone().map(Fact::Branch)]);
    }

    fn reply(&mut self, item: Item, data: Data, is_subagent: bool, out: &mut Output) {
        let selected = self.model.clone().filter(|model| model != "auto" && !is_subagent);
        let item = item.with_model(data.model.owned().or(selected));
        if !is_subagent {
            self.is_answered = data.tool_requests.items().next().is_none();
        }
        item.emit_message(Role::Thinking, data.reasoning_text.or_empty(), out);
        item.emit_message(Role::Assistant, data.content.or_empty(), out);
        let api_id = Digest::of(data.api_call_id.or_empty());
        let counted = self.requests.take(|&(id, _)| id == api_id).map(|(_, usage)| usage);
        for request in data.tool_requests.into_items() {
            let call = call(&item, request.tool_call_id.text(), request.name.or_empty(), request.arguments);
            out.call(Call { response: counted.or(call.response), ..call });
        }
        if let Some(output) = data.output_tokens.filter(|_| counted.is_none()) {
            self.totals.count_reply(output);
            out.usage(item.usage(Tokens { output: Some(output), ..Tokens::default() }));
        }
    }

    /// The output counts for the current session. The input counts for the main one, where the database has it.
    fn request(&mut self, item: Item, request: Request, api_id: Option<Digest>, out: &mut Output) {
        self.logs_requests = true;
        if let Some(output) = request.tokens.output {
            let usage =
                item.with_model(request.model.clone()).usage(Tokens { output: Some(output), ..Tokens::default() });
            api_id.into_iter().for_each(|id| self.requests.push((id, usage.key)));
            out.usage(usage);
        }
        out.enter(&SessionRef::new(&self.id));
        out.usage(request.input_usage());
    }

    fn shut_down(&mut self, item: &Item, data: &Data, out: &mut Output) {
        let reported: Vec<_> = (data.model_metrics.iter().flatten())
            .filter_map(|(model, metrics)| Some((model.as_str(), metrics.as_ref()?.usage.as_ref()?)))
            .collect();
        for (model, tokens) in self.totals.shut_down(&reported) {
            out.usage(Item::new(input_key(), item.at).with_model(Some(model)).usage(tokens));
        }
    }
}

fn prompt(item: &Item, data: &Data, is_subagent: bool, out: &mut Output) {
    let is_injected =
        data.is_autopilot_continuation.is_true() || data.source.text().is_some_and(|source| source != "user");
    let role = match data.source.text() {
        source if is_subagent && source.is_none_or(|it| it.starts_with("agent-")) => Role::Task,
        _ if is_injected || is_subagent => Role::System,
        _ => Role::User,
    };
    let attachments = data.attachments.items().map(|attachment| {
        let name = attachment.path.text().or(attachment.display_name.text());
        format!("[{}]", name.unwrap_or("attachment"))
    });
    item.emit_message(role, data.content.owned().unwrap_or_else(|| join(attachments)), out);
}

fn call_key(id: &str) -> Key {
    Key::local(&["call", id])
}

fn call(item: &Item, id: Option<&str>, name: &str, arguments: Option<Json>) -> Call {
    let call = item.call(id, name, kind(name, arguments.as_ref()), arguments);
    Call { key: id.map_or(call.key, |id| call_key(id).reusable(item.at)), ..call }
}

fn kind(tool: &str, arguments: Option<&Json>) -> CallKind {
    match tool {
        "bash" | "powershell" => CallKind::Shell,
        "view" => CallKind::Read,
        "str_replace_editor" if is_view(arguments) => CallKind::Read,
        "create" | "edit" | "apply_patch" | "str_replace_editor" => CallKind::Edit,
        "grep" | "rg" | "glob" => CallKind::Search,
        "web_fetch" | "web_search" => CallKind::Web,
        "task" | "read_agent" | "write_agent" => CallKind::Agent,
        _ => CallKind::Other,
    }
}

fn result(item: &Item, data: &Data) -> CallResult {
    let text = data.output();
    let exit_code = text.and_then(exit_code);
    let status = match data.error.as_ref().map(|error| error.code.or_empty()) {
        Some("denied" | "rejected") => CallStatus::Denied,
        Some("cancelled" | "aborted") => CallStatus::Cancelled,
        _ if !data.success.unwrap_or(data.error.is_none()) => CallStatus::Error,
        _ => status_of_exit(exit_code),
    };
    let key = call_key(data.tool_call_id.or_empty());
    CallResult::new(key, item.at, status, exit_code, text.map(str::to_owned))
}

/// Shell output ends with a note in angle brackets, whose wording varies.
fn exit_code(output: &str) -> Option<i64> {
    let line = output.trim_end().lines().next_back()?;
    exit_code_after(line.strip_suffix('>')?.rsplit_once('<')?.1, "exit code")
}
