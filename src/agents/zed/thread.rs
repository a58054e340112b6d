//! Reads the export of a thread.
//!
//! A prompt's key is made from its text, because Zed gives it a new id when it upgrades an old thread.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::database::Export;
use super::message::{Message, ToolResult, ToolUse};
use crate::agents::common::{Item, Lenient, Occurrences, OpenCalls, exit_code_after, status_of_exit};
use crate::agents::{Output, Reader, Unreadable};
use crate::model::{
    CallKind, CallResult, CallStatus, Digest, Ending, Fact, Json, Key, Role, SessionRef, TitleRank, Tokens, Undo, Usage,
};

#[derive(Serialize, Deserialize)]
pub(super) struct ThreadReader;

#[derive(Deserialize)]
struct Thread<'a> {
    #[serde(borrow)]
    messages: Lenient<Vec<Lenient<Message<'a>>>>,
    model: Lenient<Model>,
    initial_project_snapshot: Lenient<Project>,
    cumulative_token_usage: Lenient<Counts>,
    /// The counts of each prompt's last request: by the prompt's id, or in a list.
    request_token_usage: Option<Json>,
}

#[derive(Deserialize)]
struct Model {
    model: Lenient<String>,
}

#[derive(Deserialize)]
struct Project {
    worktree_snapshots: Lenient<Vec<Lenient<Worktree>>>,
}

#[derive(Deserialize)]
struct Worktree {
    worktree_path: Lenient<String>,
}

/// Zeros are left out.
#[derive(Clone, Copy, Default, Deserialize)]
struct Counts {
    input_tokens: Lenient<u32>,
    output_tokens: Lenient<u32>,
    cache_read_input_tokens: Lenient<u32>,
    cache_creation_input_tokens: Lenient<u32>,
}

impl Counts {
    fn all(self) -> [u32; 4] {
        [self.input_tokens, self.output_tokens, self.cache_read_input_tokens, self.cache_creation_input_tokens]
            .map(|count| count.unwrap_or(0))
    }
}

impl Thread<'_> {
    /// The thread's tokens, and whether they are a lower bound. The total is missing or starts late in some versions.
    /// One row holds them all, since the total still covers the prompts that an edit has cut off.
    fn tokens(&self) -> Option<(Tokens, bool)> {
        let requests = self.request_token_usage.as_ref().map_or("null", |counts| counts.text());
        let by_prompt = serde_json::from_str::<HashMap<String, Lenient<Counts>>>(requests);
        let requests =
            by_prompt.map(|counts| counts.into_values().collect()).or_else(|_| serde_json::from_str(requests));
        let requests: Vec<Lenient<Counts>> = requests.unwrap_or_default();
        let total = self.cumulative_token_usage.unwrap_or_default().all();
        let sum = |field: usize| {
            requests.iter().fold(0, |sum: u32, it| sum.saturating_add(it.unwrap_or_default().all()[field]))
        };
        let counts: [u32; 4] = std::array::from_fn(|field| total[field].max(sum(field)));
        let [input, output, cache_read, cache_write] = counts.map(Some);
        (counts != [0; 4])
            .then_some((Tokens { input, output, cache_read, cache_write, cache_write_1h: None }, counts != total))
    }
}

impl Reader for ThreadReader {
    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        let row: Export<Lenient<Thread>> = serde_json::from_str(text)?;
        out.enter(&SessionRef::new(&row.id));
        let thread = row.thread.0.filter(|thread| thread.messages.is_some());
        let thread = thread.ok_or(Unreadable::Damaged("a thread without a list of messages"))?;
        let times = [&row.created_at, &row.updated_at].map(|at| at.as_deref()?.parse().ok());
        times.into_iter().for_each(|at| out.active_at(at));
        let snapshots = thread.initial_project_snapshot.iter().flat_map(|project| project.worktree_snapshots.items());
        let folders = row.folder_paths.iter().flat_map(|folders| folders.lines());
        let folders: Vec<&str> = folders.chain(snapshots.filter_map(|it| it.worktree_path.text())).collect();
        out.facts([
            folders.first().map(|&folder| Fact::Cwd(folder.to_owned())),
            row.parent_id.map(SessionRef::new).map(Fact::Parent),
        ]);
        out.title(TitleRank::Chosen, row.summary.filter(|title| title != "New Thread"));

        let (occurrences, calls) = Default::default();
        let mut reading = Reading { folders, occurrences, calls, prompt: Key::local(&["start"]), replies: 0 };
        thread.messages.items().for_each(|message| reading.message(message, out));
        if let Some((tokens, partial)) = thread.tokens() {
            let model = thread.model.as_ref().and_then(|model| model.model.owned());
            out.usage(Usage { partial, ..Usage::sum(Key::local(&["total"]), times[0].or(times[1]), model, tokens) });
        }
        out.undo(Undo::Absent);
        Ok(())
    }
}

struct Reading<'a> {
    folders: Vec<&'a str>,
    occurrences: Occurrences,
    calls: OpenCalls,
    prompt: Key,
    /// How many replies have followed the prompt.
    replies: usize,
}

impl Reading<'_> {
    fn message(&mut self, message: &Message, out: &mut Output) {
        if let Some(user) = &*message.user {
            self.prompt(Role::User, user.typed(), out);
        } else if let Some(agent) = &*message.agent {
            self.reply(agent.thinking(), agent.text(), agent.tool_uses(), out);
            for id in agent.tool_uses().map(|call| call.id.or_empty()) {
                let result = agent.tool_results.as_ref().and_then(|results| results.get(id)?.as_ref());
                result.into_iter().for_each(|result| self.result(id, result, out));
            }
        } else if let Some(compaction) = &message.compaction {
            let summary = compaction.as_str().or_else(|| compaction.get("Summary").as_str()).unwrap_or_default();
            Item::new(self.occurrences.key(Digest::of("compaction").and(&*summary)), None)
                .emit_compaction(&summary, out);
        } else {
            let text = message.segments("text");
            match message.role.or_empty() {
                "assistant" => self.reply(message.segments("thinking"), text, message.tool_uses.items(), out),
                "user" if !message.is_hidden.is_true() => self.prompt(Role::User, text, out),
                "user" | "system" => self.prompt(Role::System, text, out),
                unknown => out.skip(Unreadable::Unknown(unknown.to_owned())),
            }
            message.tool_results.items().for_each(|result| self.result(result.tool_use_id.or_empty(), result, out));
        }
    }

    fn prompt(&mut self, role: Role, text: String, out: &mut Output) {
        let key = self.occurrences.key(Digest::of("prompt").and(&text));
        if role == Role::User && !text.is_empty() {
            (self.prompt, self.replies) = (key, 0);
        }
        Item::new(key, None).emit_message(role, text, out);
    }

    fn reply<'a>(&mut self, thinking: String, text: String, uses: impl Iterator<Item = &'a ToolUse>, out: &mut Output) {
        self.replies += 1;
        let (item, mut uses) = (Item::new(self.prompt.part(&self.replies.to_string()), None), uses.peekable());
        item.emit_message(Role::Thinking, thinking, out);
        item.emit_message(Role::Assistant, text, out);
        if uses.peek().is_none() {
            out.end_turn(Ending::Completed);
        }
        for tool in uses {
            let mut call = item.call(tool.id.text(), tool.name.or_empty(), kind(tool.name.or_empty()), tool.input());
            if matches!(call.kind, CallKind::Read | CallKind::Edit) {
                call.target = call.target.map(|path| self.in_project(&path).unwrap_or(path));
            }
            self.calls.open(&call);
            out.call(call);
        }
    }

    /// Zed's tools begin a relative path with the name of one of the project's folders.
    fn in_project(&self, path: &str) -> Option<String> {
        let (name, rest) = path.split_once('/').filter(|(name, _)| !name.is_empty())?;
        let folder = self.folders.iter().find(|folder| folder.rsplit('/').next() == Some(name))?;
        Some(format!("{folder}/{rest}"))
    }

    fn result(&mut self, id: &str, result: &ToolResult, out: &mut Output) {
        let text = result.text();
        let words = text.as_deref().unwrap_or_default();
        let exit_code = exit_code_in(words).filter(|_| matches!(result.tool_name.text(), None | Some("terminal")));
        let status = match result.is_error.is_true() {
            true if words.starts_with("Permission to run tool denied") => CallStatus::Denied,
            true if words.starts_with("Tool canceled by user") => CallStatus::Cancelled,
            true => CallStatus::Error,
            false => status_of_exit(exit_code),
        };
        out.result(CallResult::new(self.calls.close(id), None, status, exit_code, text));
    }
}

/// Zed's report comes before the command's output, which is in a code block.
fn exit_code_in(result: &str) -> Option<i64> {
    let (before, report) = result.split_once("Command \"")?;
    exit_code_after(report, "\" failed with exit code").filter(|_| !before.contains("```"))
}

fn kind(name: &str) -> CallKind {
    match name {
        "terminal" => CallKind::Shell,
        "read_file" => CallKind::Read,
        "edit_file" | "streaming_edit_file" | "write_file" | "create_file" | "delete_path" => CallKind::Edit,
        "grep" | "find_path" | "list_directory" => CallKind::Search,
        "fetch" | "web_search" => CallKind::Web,
        "spawn_agent" => CallKind::Agent,
        _ => CallKind::Other,
    }
}
