//! Reads a session's log.

use serde::{Deserialize, Serialize};

use crate::agents::common::{AnthropicBlock, Content, Item, Lenient, OpenCalls, Str, Time, exit_code_on_line, join};
use crate::agents::{Output, Reader, Unreadable};
use crate::model::{CallKind, CallResult, CallStatus, Ending, Fact, Key, Role, SessionRef, TitleRank};

/// How the text blocks begin that Droid adds to a prompt. The last is a file mentioned with `@`.
const INJECTED: [&str; 3] = ["<system-reminder>", "<system-notification>", "Contents of /"];

const INTERRUPTIONS: [&str; 2] = ["Request interrupted by user", "Request cancelled by user"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Line<'a> {
    #[serde(borrow, rename = "type")]
    kind: Lenient<Str<'a>>,
    id: Lenient<Str<'a>>,
    timestamp: Time,
    message: Lenient<Body<'a>>,
    summary_text: Lenient<Str<'a>>,
    reason: Lenient<Str<'a>>,
    cwd: Lenient<Str<'a>>,
    title: Lenient<Str<'a>>,
    session_title: Lenient<Str<'a>>,
    /// The source of a fork.
    parent: Lenient<Str<'a>>,
    forked_at_message_id: Lenient<Str<'a>>,
    calling_session_id: Lenient<Str<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Body<'a> {
    #[serde(borrow)]
    role: Lenient<Str<'a>>,
    content: Content<'a, AnthropicBlock<'a>>,
    /// What a person typed has none.
    visibility: Lenient<Str<'a>>,
    hook_event_name: Lenient<Str<'a>>,
    model_id: Lenient<Str<'a>>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Log {
    session: SessionRef,
    is_subagent: bool,
    /// The id of the last message that a fork copied, until that has been read.
    copied_up_to: Option<String>,
    calls: OpenCalls,
}

impl Reader for Log {
    fn session(&self) -> Option<SessionRef> {
        Some(self.session.clone())
    }

    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        let mut line: Line = serde_json::from_str(text)?;
        let key = match line.id.text() {
            Some(id) => Key::global(&["message", id]),
            None => Key::local(&["message", &line.timestamp.key_part()]),
        };
        let item = Item::new(key, line.timestamp.0).inherited_if(self.copied_up_to.is_some());
        self.copied_up_to.take_if(|last| last == line.id.or_empty());
        match line.kind.or_empty() {
            "session_start" => self.describe(&line, out),
            "message" => match line.message.0.take().ok_or(Unreadable::Damaged("no message"))? {
                body if body.role.text() == Some("assistant") => self.reply(item, &body, out),
                body => self.prompt_or_results(&item, body, out),
            },
            "compaction_state" => item.emit_compaction(line.summary_text.or_empty(), out),
            "agent_turn_outcome" => out.end_turn(match line.reason.or_empty() {
                "completed" => Ending::Completed,
                "cancelled" | "permission_rejected" => Ending::Interrupted,
                _ => Ending::Failed,
            }),
            "todo_state" => {}
            other => return Err(Unreadable::Unknown(other.to_owned())),
        }
        Ok(())
    }
}

impl Log {
    pub fn new(id: &str) -> Self {
        Self { session: SessionRef::new(id), is_subagent: false, copied_up_to: None, calls: OpenCalls::default() }
    }

    fn describe(&mut self, header: &Line, out: &mut Output) {
        self.is_subagent = header.calling_session_id.text().is_some();
        self.copied_up_to = header.forked_at_message_id.owned();
        out.facts([
            header.cwd.owned().map(Fact::Cwd),
            header.calling_session_id.text().map(|id| Fact::Parent(SessionRef::new(id))),
            header.parent.text().map(|id| Fact::Forked { from: Some(SessionRef::new(id)), at: None }),
        ]);
        let mut titles = [&header.session_title, &header.title].into_iter().filter_map(Lenient::owned);
        out.title(TitleRank::Generated, titles.find(|title| title != "New Session"));
    }

    fn reply(&mut self, item: Item, body: &Body, out: &mut Output) {
        let item = item.with_model(body.model_id.owned());
        item.emit_message(Role::Thinking, body.content.thinking(), out);
        item.emit_message(Role::Assistant, join(body.content.texts()), out);
        for block in body.content.of_kind("tool_use") {
            let name = block.name.or_empty();
            let call = item.call(block.id.text(), name, kind(name), block.input.clone());
            self.calls.open(&call);
            out.call(call);
        }
        // Older versions write no outcome.
        if body.content.of_kind("tool_use").next().is_none() && !body.content.texts().is_empty() {
            out.end_turn(Ending::Completed);
        }
    }

    fn prompt_or_results(&mut self, item: &Item, body: Body, out: &mut Output) {
        let is_marked = body.visibility.text().is_some() || body.hook_event_name.text().is_some();
        let is_interrupted = body.content.texts().iter().any(|text| INTERRUPTIONS.contains(&text.trim()));
        let (injected, typed): (Vec<_>, Vec<_>) = (body.content.texts().into_iter()).partition(|text| {
            is_marked || is_interrupted || INJECTED.iter().any(|start| text.trim_start().starts_with(start))
        });
        let (injected, typed) = (join(injected), join(typed));
        if let Content::Blocks(blocks) = body.content {
            for block in blocks.into_iter().filter(|block| block.kind.text() == Some("tool_result")) {
                let (key, text) = (self.calls.close(block.tool_use_id.or_empty()), block.content.into_text());
                let (status, exit_code) = outcome(*block.is_error, &text);
                out.result(CallResult::new(key, item.at, status, exit_code, Some(text)));
            }
        }
        item.emit_message(if self.is_subagent { Role::Task } else { Role::User }, typed, out);
        item.part("injected").emit_message(Role::System, injected, out);
        if is_interrupted {
            out.end_turn(Ending::Interrupted);
        }
    }
}

/// Older versions have no flag for an error.
fn outcome(is_error: Option<bool>, text: &str) -> (CallStatus, Option<i64>) {
    let exit_code = exit_code_on_line(text.lines().next_back().unwrap_or_default(), "[Process exited with code");
    let reason = text.trim_start_matches("Error: ");
    let status = match is_error.unwrap_or(text.starts_with("Error:")) {
        _ if reason.starts_with("Tool execution cancelled") => CallStatus::Cancelled,
        _ if reason.starts_with("Tool execution denied") => CallStatus::Denied,
        true => CallStatus::Error,
        false => CallStatus::Ok,
    };
    (status, exit_code)
}

fn kind(tool: &str) -> CallKind {
    match tool {
        "Execute" => CallKind::Shell,
        "Read" => CallKind::Read,
        "ApplyPatch" | "Edit" | "MultiEdit" | "Create" => CallKind::Edit,
        "Grep" | "Glob" | "LS" => CallKind::Search,
        "WebSearch" | "FetchUrl" => CallKind::Web,
        "Task" => CallKind::Agent,
        _ => CallKind::Other,
    }
}
