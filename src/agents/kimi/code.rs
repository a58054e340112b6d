//! Reads Kimi Code's log. Only the `context.` lines are conversation, which the others repeat or describe.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::state::migrated_from;
use super::tools::{Counts, Outcome, Piece, Pieces, kind, result, text_of};
use crate::agents::common::{FunctionCall, Item, Lenient, OpenCalls, Recent, Str, Time, element, join};
use crate::agents::{Output, Reader, Unreadable};
use crate::model::{Call, Digest, Ending, Fact, Json, Key, Role, SessionRef, Undo};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Line<'a> {
    #[serde(borrow, rename = "type")]
    kind: Lenient<Str<'a>>,
    time: Time,
    #[serde(rename = "created_at")]
    created_at: Time,
    message: Lenient<Body<'a>>,
    event: Lenient<Event<'a>>,
    model: Lenient<Str<'a>>,
    usage: Lenient<Counts>,
    summary: Lenient<Str<'a>>,
    reason: Lenient<Str<'a>>,
    count: Lenient<usize>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Body<'a> {
    #[serde(borrow)]
    role: Lenient<Str<'a>>,
    content: Pieces<'a>,
    origin: Lenient<Origin<'a>>,
    tool_calls: Lenient<Vec<Lenient<FunctionCall>>>,
    tool_call_id: Lenient<Str<'a>>,
    is_error: Lenient<bool>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Origin<'a> {
    #[serde(borrow)]
    kind: Lenient<Str<'a>>,
    name: Lenient<Str<'a>>,
    phase: Lenient<Str<'a>>,
    trigger: Lenient<Str<'a>>,
    skill_name: Lenient<Str<'a>>,
    skill_args: Lenient<Str<'a>>,
    /// It was typed during a turn, so an undo does not count it.
    in_turn: Lenient<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Event<'a> {
    #[serde(borrow, rename = "type")]
    kind: Lenient<Str<'a>>,
    uuid: Lenient<Str<'a>>,
    step_uuid: Lenient<Str<'a>>,
    part: Lenient<Piece<'a>>,
    tool_call_id: Lenient<Str<'a>>,
    name: Lenient<Str<'a>>,
    args: Option<Json>,
    result: Lenient<Outcome<'a>>,
    finish_reason: Lenient<Str<'a>>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct CodeWire {
    session: SessionRef,
    parent: Option<SessionRef>,
    created_at: Option<Timestamp>,
    /// That of the latest request. A record of usage has only the model's alias.
    model: Option<String>,
    /// The key of the reply whose tokens are still to come.
    step: Option<Key>,
    /// Counts the messages without a time, which came from the Kimi CLI.
    untimed: u64,
    /// The offsets of the latest prompts.
    prompts: Recent<u64>,
    calls: OpenCalls,
}

impl Reader for CodeWire {
    fn session(&self) -> Option<SessionRef> {
        Some(self.session.clone())
    }

    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        let line: Line = serde_json::from_str(text)?;
        let at = line.time.0;
        match line.kind.or_empty() {
            "metadata" => {
                self.created_at = line.created_at.0;
                out.facts([self.parent.clone().map(Fact::Parent), self.parent.clone().map(Fact::CwdOf)]);
            }
            "context.append_message" => {
                self.message(line.time, line.message.0.ok_or(Unreadable::Damaged("no message"))?, out);
            }
            "context.append_loop_event" => {
                self.event(line.time, line.event.0.ok_or(Unreadable::Damaged("no event"))?, out)?;
            }
            "context.apply_compaction" => {
                self.item(line.time, "compaction").emit_compaction(line.summary.or_empty(), out);
            }
            "context.undo" => self.undo(line.count.unwrap_or(1), out),
            "llm.request" => self.model = line.model.owned(),
            "usage.record" => {
                let tokens = line.usage.as_ref().ok_or(Unreadable::Damaged("no usage"))?.tokens();
                let key = self.step.take().unwrap_or_else(|| self.item(line.time, "request").key);
                out.usage(Item::new(key, at).with_model(self.model.clone().or(line.model.owned())).usage(tokens));
            }
            "full_compaction.begin" => self.step = None,
            "turn.cancel" => out.end_turn(Ending::Interrupted),
            "turn.ended" => out.end_turn(match line.reason.or_empty() {
                "completed" => Ending::Completed,
                "cancelled" => Ending::Interrupted,
                _ => Ending::Failed,
            }),
            "forked" | "context.clear" | "context.undone" | "context.update_token_count" => {}
            other if other.contains('.') && !other.starts_with("context.") => {}
            other => return Err(Unreadable::Unknown(other.to_owned())),
        }
        Ok(())
    }
}

impl CodeWire {
    pub fn new(session: &str, agent: &str) -> Self {
        let parent = (agent != "main").then(|| SessionRef::new(session));
        Self {
            session: if parent.is_some() { SessionRef::within(agent, session) } else { SessionRef::new(session) },
            parent,
            created_at: None,
            model: None,
            step: None,
            untimed: 0,
            prompts: Recent::default(),
            calls: OpenCalls::default(),
        }
    }

    /// An item without an id. A fork's copy has the same time and content, and is in the log of the same agent.
    fn item(&mut self, time: Time, content: &str) -> Item {
        let agent = self.parent.as_ref().map_or("main", |_| &self.session.native_id);
        if time.0.is_some() {
            return Item::new(Key::global(&[agent, &time.key_part(), content]), time.0);
        }
        self.untimed += 1;
        let key = Key::Local(Digest::of(content).and(self.untimed.to_le_bytes()));
        Item::new(key, self.created_at).inherited_if(migrated_from(&self.session.id).is_some())
    }

    fn message(&mut self, time: Time, body: Body, out: &mut Output) {
        let text = text_of(&body.content);
        let item = self.item(time, &text);
        match body.role.or_empty() {
            "user" => self.prompt(&item, &body.origin.0.unwrap_or_default(), text, out),
            "assistant" => {
                let thinking = join(body.content.blocks().iter().map(|piece| piece.think.or_empty()));
                item.emit_message(Role::Thinking, thinking, out);
                item.emit_message(Role::Assistant, text, out);
                body.tool_calls.items().for_each(|call| self.call(call.to_call(&item, kind), out));
            }
            "tool" => {
                let key = self.calls.close(body.tool_call_id.or_empty());
                out.result(result(key, item.at, body.is_error.is_true(), text));
            }
            _ => item.emit_message(Role::System, text, out),
        }
    }

    fn prompt(&mut self, item: &Item, origin: &Origin, text: String, out: &mut Output) {
        let is_typed = matches!(origin.kind.or_empty(), "user" | "");
        let is_slash_command = origin.trigger.text() == Some("user-slash");
        if (is_typed || is_slash_command) && !origin.in_turn.is_true() {
            self.prompts.push(out.offset());
        }
        let command = match origin.skill_name.text() {
            Some(skill) if is_slash_command => Some(format!("/skill:{skill} {}", origin.skill_args.or_empty())),
            _ if origin.phase.text() == Some("input") => {
                Some(format!("!{}", element(&text, "bash-input").unwrap_or(&text)))
            }
            _ => None,
        };
        match command {
            Some(command) => item.emit_message(Role::Command, command.trim_end(), out),
            None if self.parent.is_some() && (is_typed || origin.name.text() == Some("subagent")) => {
                item.emit_message(Role::Task, text, out);
            }
            None => item.emit_message(if is_typed { Role::User } else { Role::System }, text, out),
        }
    }

    fn event(&mut self, time: Time, event: Event, out: &mut Output) -> Result<(), Unreadable> {
        let item = |id: &Lenient<Str>| {
            let key = id.text().map_or_else(|| Key::local(&[&time.key_part()]), |id| Key::global(&["event", id]));
            Item::new(key, time.0).with_model(self.model.clone())
        };
        match event.kind.or_empty() {
            "step.begin" => self.step = Some(item(&event.uuid).key),
            "content.part" => {
                let (item, part) = (item(&event.uuid), event.part.0.ok_or(Unreadable::Damaged("no part"))?);
                item.emit_message(Role::Thinking, part.think.or_empty(), out);
                item.emit_message(Role::Assistant, part.text.or_empty(), out);
            }
            "tool.call" => {
                let name = event.name.or_empty();
                self.call(item(&event.step_uuid).call(event.tool_call_id.text(), name, kind(name), event.args), out);
            }
            "tool.result" => {
                let outcome = event.result.0.ok_or(Unreadable::Damaged("no result"))?;
                out.result(outcome.to_result(self.calls.close(event.tool_call_id.or_empty()), time.0));
            }
            // Versions before 2.0 write no `turn.ended`.
            "step.end" if event.finish_reason.text() == Some("end_turn") => out.end_turn(Ending::Completed),
            "step.end" => {}
            other => return Err(Unreadable::Unknown(format!("event/{other}"))),
        }
        Ok(())
    }

    fn call(&mut self, call: Call, out: &mut Output) {
        self.calls.open(&call);
        out.call(call);
    }

    fn undo(&mut self, count: usize, out: &mut Output) {
        let first = self.prompts.iter().rev().take(count).last().copied();
        if let Some(first) = first {
            self.prompts.retain(|&offset| offset < first);
            out.undo(Undo::FromOffset(first));
        }
    }
}
