//! Reads a thread's log. Messages and calls come from response items, which every version of the
//! format has. Most events only repeat them.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::limits::Quota;
use super::line::{Line, Payload};
use super::prompt::{self, Author};
use super::scripts::Scripts;
use super::tokens::Meter;
use super::tool_item::ToolItem;
use super::{task, tools};
use crate::agents::common::{Time, element, embedded, is_uuid, join};
use crate::agents::{Output, Reader, Unreadable};
use crate::model::{Call, Ending, Fact, Key, Message, Role, SessionRef, TitleRank, Tokens, Undo, Usage, WaitReason};

/// How many turns back an undo can reach.
const UNDO_DEPTH: usize = 256;
/// A fork writes the copy of its parent's history in one burst, so a longer pause marks the end of the
/// copy.
const COPY_PAUSE_MILLIS: i64 = 1000;
/// A reply in plan mode sets its plan in this tag, and Codex then asks whether to carry it out.
const PLAN_TAG: &str = "<proposed_plan>";

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Rollout {
    /// The thread's id, from the header or else from the file's name.
    thread: String,
    entered: bool,
    has_header: bool,
    has_cwd: bool,
    is_subagent: bool,
    /// The header's time. It is set only for the oldest files, whose other lines have no time.
    #[serde(rename = "bare_since")]
    legacy_time: Option<Timestamp>,
    /// The time of the previous line. It is set only within the copy of a parent's history.
    copying_at: Option<i64>,
    model: Option<String>,
    tier: Option<String>,
    /// The response key shared by consecutive calls with no output between them.
    response: Option<Key>,
    unclear: Option<Unclear>,
    prompt_offsets: Vec<u64>,
    meter: Meter,
    scripts: Scripts,
    #[serde(default)]
    quota: Quota,
}

/// A user message that is held back until the next line shows whether it was typed.
#[derive(Serialize, Deserialize)]
struct Unclear {
    key: Key,
    at: Option<Timestamp>,
    text: String,
}

impl Reader for Rollout {
    fn session(&self) -> Option<SessionRef> {
        self.entered.then(|| SessionRef::new(&self.thread))
    }

    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        let line: Line = serde_json::from_str(text)?;
        if line.record_type.is_some() {
            return Ok(());
        }
        let (kind, payload, at) = match (line.kind.text(), line.payload.0) {
            (Some(kind), Some(payload)) => (kind, payload, line.timestamp),
            (Some(_), None) => ("response_item", serde_json::from_str(text)?, Time(self.legacy_time)),
            (None, None) if !self.has_header && line.timestamp.0.is_some() => {
                self.legacy_time = line.timestamp.0;
                ("session_meta", serde_json::from_str(text)?, line.timestamp)
            }
            (None, _) => return Err(Unreadable::Damaged("no record type")),
        };
        let tool_item = if payload.is_script_item() { ToolItem::parse(text, at)? } else { None };
        // Only the first header counts. Later ones were copied with an ancestor's history.
        if kind == "session_meta" && !self.has_header {
            self.header(&payload, at, out);
        }
        self.enter(out);
        out.active_at(at.0);
        self.resolve_unclear(&payload, out);
        self.look_for_end_of_copy(kind, &payload, at);
        match kind {
            "response_item" => return self.item(text, payload, at, out),
            "event_msg" => match tool_item {
                Some(item) if !self.is_copying() => self.scripts.add_item(item, out),
                _ => self.event(&payload, at, out),
            },
            "turn_context" => {
                self.model = payload.model.owned().or(self.model.take());
                self.report_cwd(&payload, out);
            }
            "token_usage_record" => {
                if !self.is_copying()
                    && let (Some(response), Some(counts)) = (payload.response_id.text(), *payload.usage)
                    && let Some(tokens_used) = self.meter.record(response, counts, at)
                {
                    out.usage(self.usage(tokens_used, at));
                }
            }
            "compacted" => {
                let summary: String = payload.message.and_then(|raw| embedded(raw.get())).unwrap_or_default();
                self.emit(Message::compaction(Key::content(&["compacted", &at.key_part()]), at.0, &summary), out);
            }
            "session_meta"
            | "world_state"
            | "inter_agent_communication"
            | "inter_agent_communication_metadata"
            | "security_risk_score"
            | "realtime_item" => {}
            unknown => return Err(Unreadable::Unknown(unknown.to_owned())),
        }
        Ok(())
    }
}

impl Rollout {
    pub fn named(thread: &str) -> Self {
        Self { thread: thread.to_owned(), ..Self::default() }
    }

    fn enter(&mut self, out: &mut Output) {
        if !self.entered {
            self.entered = true;
            out.enter(&SessionRef::new(&self.thread));
        }
    }

    fn header(&mut self, header: &Payload, at: Time, out: &mut Output) {
        self.has_header = true;
        if !self.entered
            && let Some(id) = header.id.owned()
        {
            self.thread = id;
        }
        self.enter(out);
        self.is_subagent = header.is_subagent();
        self.report_cwd(header, out);
        let source = header.forked_from_id.text();
        let copied = source.filter(|_| header.history_base.is_none());
        self.copying_at = copied.and(at.millis());
        let forked_from = copied.or(header.history_source());
        let parent = header.parent().or(source.filter(|_| self.is_subagent));
        out.facts([
            Some(Fact::Exists),
            header.git.as_ref().and_then(|git| git.branch.owned()).map(Fact::Branch),
            header.git.as_ref().map(|git| Fact::Repository { root: None, remote: git.repository_url.owned() }),
            parent.map(SessionRef::new).map(Fact::Parent),
            forked_from.map(|source| Fact::Forked { from: Some(SessionRef::new(source)), at: at.0 }),
        ]);
    }

    fn report_cwd(&mut self, payload: &Payload, out: &mut Output) {
        if let Some(cwd) = payload.cwd.text().filter(|_| !self.has_cwd) {
            out.fact(Fact::Cwd(cwd.to_owned()));
            self.has_cwd = true;
        }
    }

    fn is_copying(&self) -> bool {
        self.copying_at.is_some()
    }

    /// The copy has no end marker. It ends at a pause, or at a turn whose UUID is no older than the
    /// thread's.
    fn look_for_end_of_copy(&mut self, kind: &str, payload: &Payload, at: Time) {
        let Some(previous) = self.copying_at else { return };
        let now = at.millis().unwrap_or(previous);
        let opens_turn = kind == "turn_context" || payload.kind.text() == Some("task_started");
        let ages = uuid_millis(payload.turn_id.or_empty()).zip(uuid_millis(&self.thread));
        let is_own_turn = opens_turn && ages.is_some_and(|(turn, thread)| turn >= thread);
        self.copying_at = (!is_own_turn && now - previous <= COPY_PAUSE_MILLIS).then_some(now);
    }

    fn item(&mut self, line: &str, mut item: Payload, at: Time, out: &mut Output) -> Result<(), Unreadable> {
        let kind = item.kind.0.take().ok_or(Unreadable::Damaged("no item type"))?;
        if let Some(tool) = kind.strip_suffix("_call") {
            self.meter.note_output(self.is_copying());
            let call = tools::call(tool, item, at);
            let first = call.call_id.as_deref().map(|id| Key::local(&["response", id]).reusable(at.0));
            self.response = self.response.or(first);
            let mut call = Call { response: self.response, inherited: self.is_copying(), ..call };
            self.scripts.start(&mut call);
            out.call(call);
            return Ok(());
        }
        self.response = None;
        let (role, text) = match (&*kind, item.role.or_empty()) {
            ("message", "user") => {
                self.user(item, at, out);
                return Ok(());
            }
            ("message", "assistant") => (Role::Assistant, item.content.into_text()),
            ("message" | "agent_message", _) => (Role::System, item.content.into_text()),
            ("reasoning", _) => (Role::Thinking, join([item.summary.into_text(), item.content.into_text()])),
            (kind, _) if kind.ends_with("_output") => {
                let mut result = tools::result(item, at);
                self.scripts.finish(&mut result);
                out.result(result);
                return Ok(());
            }
            ("compaction" | "compaction_summary" | "context_compaction" | "ghost_snapshot" | "additional_tools", _) => {
                return Ok(());
            }
            _ => return Err(Unreadable::Unknown(kind.into())),
        };
        let key = Key::content(&[&kind, item.role.or_empty(), &at.key_part(), &text]);
        if self.is_subagent && &*kind == "agent_message" && text.starts_with(task::OPENING) {
            self.task(line, Message::new(key, Role::Task, at.0, text), out);
        } else {
            self.emit(Message::new(key, role, at.0, text), out);
        }
        Ok(())
    }

    /// If the task's wording is encrypted, its header is the message and its name is the title.
    fn task(&mut self, line: &str, mut message: Message, out: &mut Output) {
        match task::wording(&message.text, line) {
            Some(wording) => message.text = wording,
            None if self.is_copying() => {}
            None => out.title(TitleRank::Summary, task::name(&message.text)),
        }
        self.emit(message, out);
    }

    fn user(&mut self, item: Payload, at: Time, out: &mut Output) {
        let (author, text) = prompt::classify(item.content);
        let key = Key::content(&["message", "user", &at.key_part(), &text]);
        let is_legacy = self.legacy_time.is_some();
        let (role, text) = match author {
            Author::Unclear if !is_legacy => {
                self.unclear = Some(Unclear { key, at: at.0, text });
                return;
            }
            Author::Person | Author::Unclear => (Role::User, prompt::request(text)),
            Author::Shell => (Role::Command, prompt::shell_command(text)),
            Author::Codex => {
                let context = is_legacy.then(|| element(&text, "environment_context")).flatten();
                if let Some(cwd) = context.and_then(|context| element(context, "cwd")) {
                    out.fact(Fact::Cwd(cwd.to_owned()));
                }
                (Role::System, text)
            }
        };
        self.emit(Message::new(key, role, at.0, text), out);
    }

    fn resolve_unclear(&mut self, next: &Payload, out: &mut Output) {
        if let Some(Unclear { key, at, text }) = self.unclear.take() {
            let role = if next.echoes_prompt() { Role::User } else { Role::System };
            self.emit(Message::new(key, role, at, text), out);
        }
    }

    fn emit(&mut self, mut message: Message, out: &mut Output) {
        let has_plan = message.role == Role::Assistant && message.text.lines().any(|line| line.starts_with(PLAN_TAG));
        match message.role {
            Role::User => {
                self.quota = Quota::Left;
                if self.prompt_offsets.len() == UNDO_DEPTH {
                    self.prompt_offsets.remove(0);
                }
                self.prompt_offsets.push(out.offset());
                if self.is_subagent {
                    message.role = Role::Task;
                }
            }
            Role::Assistant | Role::Thinking => {
                self.meter.note_output(self.is_copying());
                message.model.clone_from(&self.model);
            }
            _ => {}
        }
        out.waiting_message(Message { inherited: self.is_copying(), ..message }, has_plan.then_some(WaitReason::Plan));
    }

    fn event(&mut self, event: &Payload, at: Time, out: &mut Output) {
        let inherited = self.is_copying();
        match event.kind.or_empty() {
            "token_count" => {
                if let Some(tokens_used) = event.info.and_then(|it| self.meter.event(it, at, inherited)) {
                    out.usage(self.usage(tokens_used, at));
                }
                if let Some((limits, at)) = event.rate_limits.as_ref().zip(at.0).filter(|_| !inherited) {
                    self.quota.note(limits);
                    limits.reported_at(at).into_iter().for_each(|limit| out.limit(limit));
                }
            }
            "thread_settings_applied" => self.tier = event.tier(),
            "thread_rolled_back" => {
                let kept = self.prompt_offsets.len().saturating_sub(event.num_turns.unwrap_or(0));
                if let Some(offset) = self.prompt_offsets.drain(kept..).next() {
                    out.undo(Undo::FromOffset(offset));
                }
            }
            _ if inherited => {}
            "task_started" => self.scripts.start_turn(),
            "error" => report_limit(self.quota.hit(event.message, true), at, out),
            "task_complete" => {
                report_limit(self.quota.hit(event.error, event.last_agent_message.is_some()), at, out);
                let has_failed = std::mem::take(&mut self.quota) == Quota::Hit || event.error.is_some();
                out.end_turn(if has_failed { Ending::Failed } else { Ending::Completed });
            }
            "turn_aborted" => out.end_turn(Ending::Interrupted),
            "thread_name_updated" => out.title(TitleRank::Generated, event.thread_name.owned()),
            _ => {}
        }
    }

    fn usage(&self, (key, tokens): (Key, Tokens), at: Time) -> Usage {
        Usage { tier: self.tier.clone(), ..Usage::new(key, at.0, self.model.clone(), tokens) }
    }
}

fn report_limit(error: Option<String>, at: Time, out: &mut Output) {
    if let Some(text) = error {
        let message = Message::new(Key::content(&["limit", &at.key_part()]), Role::System, at.0, text);
        out.waiting_message(message, Some(WaitReason::Limit));
    }
}

/// When a version 7 UUID was made, in milliseconds.
fn uuid_millis(id: &str) -> Option<u64> {
    let is_v7 = is_uuid(id) && id.as_bytes()[14] == b'7';
    is_v7.then(|| u64::from_str_radix(&id[..13].replace('-', ""), 16).ok())?
}
