//! Reads `ui_messages.json`.
//!
//! An entry's key is its time and kind. Its text changes while it streams, and its index is reused
//! after a checkpoint is restored.

use serde::{Deserialize, Serialize};

use super::Extension;
use super::call::{self, Following};
use super::entry::{Entry, Request, model_in};
use crate::agents::common::{Item, Lenient, Occurrences, join};
use crate::agents::{Output, Reader, Unreadable};
use crate::model::{Digest, Ending, Fact, Role, SessionRef, Usage, WaitReason};

#[derive(Serialize, Deserialize)]
pub(super) struct MessagesReader {
    extension: Extension,
    session: SessionRef,
}

impl MessagesReader {
    pub fn new(extension: Extension, task: &str) -> Self {
        Self { extension, session: SessionRef::new(task) }
    }
}

impl Reader for MessagesReader {
    fn session(&self) -> Option<SessionRef> {
        Some(self.session.clone())
    }

    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        let entries: Vec<Lenient<Entry>> = serde_json::from_str(text)?;
        let entries: Vec<Entry> = entries.into_iter().filter_map(|entry| entry.0).collect();
        let mut task = Task { extension: self.extension, keys: Occurrences::default(), out };
        let entries = match &entries[..] {
            [first, rest @ ..] if matches!(first.kind(), "task" | "text") => {
                task.item(first).emit_message(Role::User, first.text_and_images(), task.out);
                rest
            }
            all => all,
        };
        let rounds = entries.chunk_by(|_, next| next.kind() != "api_req_started");
        let mut rounds = rounds.map(|round| (round, round[0].request())).peekable();
        while let Some((round, request)) = rounds.next() {
            let next = rounds.peek().and_then(|(_, request)| request.as_ref());
            task.round(round, &request.unwrap_or_default(), next);
        }
        Ok(())
    }
}

struct Task<'a> {
    extension: Extension,
    keys: Occurrences,
    out: &'a mut Output,
}

impl Task<'_> {
    fn item(&mut self, entry: &Entry) -> Item {
        self.out.active_at(entry.ts.0);
        Item::new(self.keys.key(Digest::of(entry.kind()).and_number(entry.ts.millis())), entry.ts.0)
    }

    /// Reads one model request and all entries up to the `next` request.
    fn round(&mut self, entries: &[Entry], request: &Request, next: Option<&Request>) {
        let items: Vec<Item> = entries.iter().map(|entry| self.item(entry)).collect();
        let model =
            entries.iter().find_map(Entry::model).or_else(|| model_in(request.request.text()?).map(str::to_owned));
        let response = items[0].clone().with_model(model);
        let reply = Item { key: response.key.part("reply"), ..response.clone() };
        let out = &mut *self.out;
        if let Some(cwd) = request.cwd() {
            out.fact(Fact::LikelyCwd(cwd.to_owned()));
        }
        if let Some(tokens) = request.tokens(self.extension) {
            out.usage(Usage {
                partial: request.cancel_reason.is_some(),
                ..response.usage(tokens).with_cost(*request.cost)
            });
        }
        let reasoning = entries.iter().filter(|entry| entry.kind() == "reasoning");
        reply.emit_message(Role::Thinking, join(reasoning.map(|entry| entry.text.or_empty())), out);

        // A call that is still streaming is skipped, since an entry with another time may replace it.
        let is_call = |entry: &Entry| call::is_call(entry) && !entry.partial.is_true();
        let has_one_call = entries.iter().filter(|entry| is_call(entry)).count() == 1;
        let mut prose = Some(join(entries.iter().filter_map(Entry::prose)));
        let mut has_called = false;
        for (index, (entry, item)) in entries.iter().zip(items).enumerate() {
            if let Some(text) = prose.take_if(|_| entry.prose().is_some()) {
                Item { at: item.at, ..reply.clone() }.emit_message(Role::Assistant, text, out);
            } else if is_call(entry) {
                let rest = &entries[index + 1..];
                let end = rest.iter().position(call::is_call);
                let following = Following {
                    entries: &rest[..end.unwrap_or(rest.len())],
                    is_closed: end.is_some() || next.is_some(),
                    report: next.filter(|_| has_one_call),
                };
                out.call(call::call(&response, item.key, entry, &following));
                has_called = true;
            } else if entry.kind() == "user_feedback" {
                let prompted_by = entries[..index].iter().rfind(|entry| entry.kind() != "checkpoint_created");
                let is_answer = prompted_by.is_some_and(|entry| entry.kind() == "followup" || call::is_call(entry));
                item.emit_message(if is_answer { Role::Answer } else { Role::User }, entry.text_and_images(), out);
            } else if let Some(summary) = entry.compaction() {
                item.emit_compaction(summary, out);
            } else if !has_called && call::failure(entry).is_some() {
                item.emit_message(Role::System, entry.text.or_empty(), out);
            }
            if let Some(ending) = ending(entry, request) {
                out.end_turn(ending);
            }
            if next.is_none() && index + 1 == entries.len() && !entry.partial.is_true() {
                let (step, reason) = match entry.ask.or_empty() {
                    "followup" => (reply.key, WaitReason::Question),
                    "plan_mode_respond" => (reply.key, WaitReason::Plan),
                    // Roo Code writes an `ask` for a call that it approves by itself too.
                    "tool" | "command" | "use_mcp_server" if self.extension == Extension::Cline => {
                        (item.key, WaitReason::Approval)
                    }
                    _ => continue,
                };
                out.wait(Some(step), reason, item.at);
            }
        }
    }
}

/// These entries end a turn, since the extension then waits for the user.
fn ending(entry: &Entry, request: &Request) -> Option<Ending> {
    match entry.kind() {
        _ if entry.partial.is_true() => None,
        "completion_result" | "plan_mode_respond" | "followup" => Some(Ending::Completed),
        "api_req_failed" | "mistake_limit_reached" => Some(Ending::Failed),
        "resume_task" if request.cancel_reason.text() == Some("streaming_failed") => Some(Ending::Failed),
        "resume_task" => Some(Ending::Interrupted),
        _ => None,
    }
}
