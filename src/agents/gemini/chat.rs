//! Reads a chat in either format, `.json` or `.jsonl`.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::line::{Line, ToolCall};
use super::{Location, project};
use crate::agents::common::{Item, Recent, folders_in, genai, join};
use crate::agents::{Output, Reader, Unreadable};
use crate::model::{Call, Digest, Ending, Fact, Key, Role, SessionRef, TitleRank, Undo};

/// Every chat of the editor's agent server has this id.
pub(super) const SHARED_ID: &str = "a2a-server";
const REFERENCED_FILES: &str = "--- Content from referenced files ---";
const SUMMARY_TAG: &str = "<state_snapshot>";
/// The reply that Gemini CLI itself puts after a compression's summary.
const SUMMARY_ACKNOWLEDGED: &str = "Got it. Thanks for the additional context!";

#[derive(Default, Serialize, Deserialize)]
pub(super) struct ChatReader {
    file_stem: String,
    project_folder: Option<String>,
    parent: Option<String>,
    session: Option<SessionRef>,
    is_subagent: bool,
    /// The hash of the working directory. It is cleared once that directory has been found.
    project_hash: Option<String>,
    latest_message: Option<Timestamp>,
    /// The recent messages of a log, by the hashes of their ids. The hashes are truncated to keep the
    /// saved state small.
    seen: Recent<(u32, FirstSeen)>,
    compression: Compression,
    /// This version logs a reply's calls as soon as the reply, so a reply without calls ends the turn. Earlier
    /// versions add the calls only when they finish.
    logs_calls_at_once: bool,
    has_task: bool,
}

/// A compression appends the summary as a user's message, a canned reply, and a copy of the latest messages
/// under new ids. An operation follows those lines.
#[derive(Default, Serialize, Deserialize)]
enum Compression {
    #[default]
    None,
    /// The last line was a user's message, which the next line may reveal as a summary.
    Possible {
        key: Key,
        at: Option<Timestamp>,
        text: String,
    },
    Copying,
}

/// How a message first appeared.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum FirstSeen {
    /// In a `$set` that replaced the model's history.
    Context,
    Text,
    /// Without text. It has no message record, so a rewind must use this offset.
    At(u64),
}

impl Reader for ChatReader {
    fn session(&self) -> Option<SessionRef> {
        self.session.clone()
    }

    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        let line: Line = serde_json::from_str(text)?;
        if self.session.is_none() {
            self.begin(&line, out);
        }
        let compression = std::mem::take(&mut self.compression);
        if let Some(id) = line.rewind_to.text() {
            self.rewind(id, out);
        } else if let Some(set) = line.set.0 {
            self.summary(set.summary.owned(), out);
            set.messages.items().for_each(|message| self.context(message, out));
        } else if line.patch.is_some() {
            // A patch trims or reorders what the model is sent next. It undoes nothing that happened.
        } else if line.id.is_some() || line.author.is_some() {
            if let Some(id) = line.id.text().filter(|id| self.first_seen(id).is_none()) {
                let has_text = line.content.pieces().any(|piece| !piece.trim().is_empty());
                self.remember(id, if has_text { FirstSeen::Text } else { FirstSeen::At(out.offset()) });
            }
            self.logged_message(line, compression, out)?;
        } else if line.session_id.is_some() || line.messages.is_some() {
            let summary = line.summary.owned();
            for message in line.messages.into_items() {
                self.message(message, out).unwrap_or_else(|reason| out.skip(reason));
            }
            self.summary(summary, out);
        } else {
            return Err(Unreadable::Unknown("without an id or a known operation".into()));
        }
        Ok(())
    }
}

impl ChatReader {
    pub fn new(location: &Location) -> Self {
        Self {
            file_stem: location.file.split('.').next().unwrap_or_default().to_owned(),
            project_folder: location.project.map(str::to_owned),
            parent: location.parent.map(str::to_owned),
            ..Self::default()
        }
    }

    fn begin(&mut self, header: &Line, out: &mut Output) {
        let session = match (header.session_id.text(), header.start_time.0) {
            (Some(SHARED_ID), Some(start)) => SessionRef::within(SHARED_ID, &start.to_string()),
            (Some(SHARED_ID), None) => SessionRef::within(SHARED_ID, &self.file_stem),
            (id, _) => SessionRef::new(id.unwrap_or(&self.file_stem)),
        };
        out.enter(self.session.insert(session));
        // `lastUpdated` does not count as activity, since later launches write summaries into old chats.
        out.active_at(header.start_time.0);
        self.project_hash = header.project_hash.owned();
        self.is_subagent = self.parent.is_some() || header.kind.text() == Some("subagent");
        if let Some(parent) = &self.parent {
            out.fact(Fact::Parent(SessionRef::new(parent)));
        }
        if let Some(folder) = &self.project_folder {
            out.fact(Fact::CwdOf(SessionRef::of_folder(folder)));
            if !project::is_hash(folder) {
                out.fact(Fact::Project(folder.clone()));
            }
        }
    }

    fn first_seen(&self, id: &str) -> Option<FirstSeen> {
        let hash = short_hash(id);
        self.seen.iter().find_map(|&(seen, first_seen)| (seen == hash).then_some(first_seen))
    }

    fn remember(&mut self, id: &str, first_seen: FirstSeen) {
        self.seen.push((short_hash(id), first_seen));
    }

    fn rewind(&self, id: &str, out: &mut Output) {
        match self.first_seen(id) {
            Some(FirstSeen::At(offset)) => out.undo(Undo::FromOffset(offset)),
            // Gemini drops everything for an id that it does not know.
            None if !self.seen.is_full() => out.undo(Undo::FromOffset(0)),
            _ => {
                let message = message_key(id);
                for key in [message.part("thinking"), message, context_key(id)] {
                    out.undo(Undo::FromRecord(key));
                }
            }
        }
    }

    /// A subagent's summary is the result that it returned.
    fn summary(&self, summary: Option<String>, out: &mut Output) {
        if !self.is_subagent {
            out.title(TitleRank::Summary, summary);
        } else if summary.is_some() {
            out.end_turn(Ending::Completed);
        }
    }

    /// Reads a message that has its own line in a log.
    fn logged_message(&mut self, message: Line, compression: Compression, out: &mut Output) -> Result<(), Unreadable> {
        let (author, text) = (message.author.or_empty(), join(message.content.pieces()));
        let is_generated = message.model.is_some() || message.tokens.is_some();
        match compression {
            Compression::Possible { key, at, text: summary } if !is_generated && text == SUMMARY_ACKNOWLEDGED => {
                Item::new(key, at).emit_compaction(&summary, out);
            }
            Compression::Copying if !is_generated => {}
            _ => {
                if let Some(id) = message.id.text().filter(|_| author == "user") {
                    self.logs_calls_at_once |= text.starts_with("<session_context>");
                    self.compression = Compression::Possible { key: message_key(id), at: message.timestamp.0, text };
                }
                return self.message(message, out);
            }
        }
        self.compression = Compression::Copying;
        self.item(&message, &text, out).emit_message(Role::System, text, out);
        Ok(())
    }

    fn item(&mut self, message: &Line, text: &str, out: &mut Output) -> Item {
        let at = message.timestamp.0;
        self.latest_message = self.latest_message.max(at);
        out.active_at(at);
        Item::new(message.id.text().map_or_else(|| Key::content(&["message", text]), message_key), at)
    }

    fn message(&mut self, message: Line, out: &mut Output) -> Result<(), Unreadable> {
        let text = join(message.content.pieces());
        let item = self.item(&message, &text, out);
        match message.author.or_empty() {
            "user" if self.first_seen(message.id.or_empty()) == Some(FirstSeen::Context) => {}
            "user" => self.prompt(&item, &message, text, out),
            "gemini" => self.reply(item, message, text, out),
            "error" => {
                item.emit_error(&text, out);
                out.end_turn(Ending::Failed);
            }
            "info" | "warning" => {
                item.emit_message(Role::System, &text, out);
                if text == "Request cancelled." {
                    out.end_turn(Ending::Interrupted);
                }
            }
            other => return Err(Unreadable::Unknown(other.to_owned())),
        }
        Ok(())
    }

    fn prompt(&mut self, item: &Item, message: &Line, text: String, out: &mut Output) {
        let content = &message.content;
        let has_text = content.blocks().iter().any(|part| part.text.is_some());
        if content.responses().next().is_some() && !has_text {
            return;
        }
        let sent = join(content.pieces().filter(|piece| !is_injected(piece)));
        if sent.is_empty() {
            return inject(item, text, out);
        }
        let shown = join(message.display_content.pieces());
        let typed = if shown.is_empty() { &sent } else { &shown };
        let typed = typed.split_once(REFERENCED_FILES).map_or(&**typed, |(own, _)| own.trim_end());
        if self.is_subagent && !std::mem::replace(&mut self.has_task, true) {
            out.title(TitleRank::Generated, Some(typed.to_owned()));
        }
        item.emit_message(if self.is_subagent { Role::Task } else { Role::User }, typed, out);
    }

    fn reply(&mut self, item: Item, message: Line, text: String, out: &mut Output) {
        let item = item.with_model(message.model.owned());
        let thoughts = message.thoughts.items();
        let thoughts = join(thoughts.flat_map(|it| [&it.subject, &it.description]).map(|it| it.or_empty()));
        let thoughts = if thoughts.is_empty() { message.content.reasoning() } else { thoughts };
        let is_answer = item.model.is_some() && !text.is_empty() && message.tool_calls.items().next().is_none();
        item.emit_message(Role::Thinking, thoughts, out);
        item.emit_message(Role::Assistant, text, out);
        for tool_call in message.tool_calls.into_items() {
            let call = call(&item, tool_call);
            self.look_for_cwd(&call, out);
            out.call(call);
        }
        if let Some(counts) = &*message.tokens {
            out.usage(item.usage(counts.tokens()));
        }
        // If calls follow on the next line, they reopen the turn.
        if is_answer && self.logs_calls_at_once && !self.is_subagent {
            out.end_turn(Ending::Completed);
        }
    }

    /// Handles a message in a `$set` that replaces the model's history. A message that is new there
    /// was neither typed nor generated, so it is stored as system text. Once `seen` is full, new
    /// messages are recognised by their later time.
    fn context(&mut self, message: &Line, out: &mut Output) {
        let at = message.timestamp.0;
        if let Some(id) = message.id.text()
            && self.first_seen(id).is_none()
            && (!self.seen.is_full() || at > self.latest_message)
        {
            self.remember(id, FirstSeen::Context);
            inject(&Item::new(context_key(id), at), join(message.content.pieces()), out);
        }
    }

    fn look_for_cwd(&mut self, call: &Call, out: &mut Output) {
        let Some(hash) = &self.project_hash else { return };
        if let Some(cwd) = folders_in(&call.input).find(|folder| project::hash(folder) == *hash) {
            out.fact(Fact::Cwd(cwd));
            self.project_hash = None;
        }
    }
}

fn short_hash(id: &str) -> u32 {
    Digest::of(id).0 as u32
}

fn message_key(id: &str) -> Key {
    Key::local(&["message", id])
}

fn context_key(id: &str) -> Key {
    Key::local(&["context", id])
}

fn is_injected(text: &str) -> bool {
    let text = text.trim();
    text == "System: Please continue."
        || ["<session_context>", "<hook_context>", SUMMARY_TAG].iter().any(|tag| text.starts_with(tag))
}

fn inject(item: &Item, text: String, out: &mut Output) {
    if let Some(cwd) = project::cwd_in_context(&text) {
        out.fact(Fact::LikelyCwd(cwd.to_owned()));
    }
    if text.trim_start().starts_with(SUMMARY_TAG) {
        item.emit_compaction(&text, out);
    } else {
        item.emit_message(Role::System, text, out);
    }
}

fn call(reply: &Item, tool_call: ToolCall) -> Call {
    let ToolCall { id, name, args, status, timestamp, result, display } = tool_call;
    let (id, name, status) = (id.text(), name.or_empty(), status.or_empty());
    let call = reply.call(id, name, genai::kind(name), args);
    // The result may also hold the responses to other calls of the same reply.
    let response = result.responses().find(|it| it.id.text().is_none_or(|own| Some(own) == id));
    let is_finished = response.is_some() || matches!(status, "success" | "error" | "cancelled");
    let applied = display.as_ref().and_then(genai::ResultDisplay::applied);
    let result =
        is_finished.then(|| genai::result(call.key, timestamp.0, name, status, response).with_applied(applied));
    Call { result, ..call }
}
