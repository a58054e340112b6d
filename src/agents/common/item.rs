//! One item of a transcript, and the records that it yields.

use jiff::Timestamp;

use super::new_call;
use crate::agents::Output;
use crate::agents::attention::is_limit;
use crate::model::{Call, CallKind, Json, Key, Message, Role, Tokens, Usage, WaitReason};

/// A prompt, a notice, or a whole response with its reasoning, calls and tokens. The keys of its
/// records derive from its key.
#[derive(Clone, Debug)]
pub(crate) struct Item {
    pub key: Key,
    pub at: Option<Timestamp>,
    pub model: Option<String>,
    /// See [`Message::inherited`].
    pub inherited: bool,
}

impl Item {
    pub fn new(key: Key, at: Option<Timestamp>) -> Self {
        Self { key, at, model: None, inherited: false }
    }

    pub fn with_model(self, model: Option<String>) -> Self {
        Self { model, ..self }
    }

    pub fn inherited_if(self, inherited: bool) -> Self {
        Self { inherited, ..self }
    }

    /// A related item with the same time, such as the output of a command.
    pub fn part(&self, name: &str) -> Self {
        Self::new(self.key.part(name), self.at).inherited_if(self.inherited)
    }

    /// Emits a message. Its key omits the role, so that a later parser version can correct the role.
    pub fn emit_message(&self, role: Role, text: impl Into<String>, out: &mut Output) {
        let key = if role == Role::Thinking { self.key.part("thinking") } else { self.key };
        out.message(Message {
            model: self.model.clone(),
            inherited: self.inherited,
            ..Message::new(key, role, self.at, text)
        });
    }

    /// Emits the error that ended a turn. If it is a limit, the agent waits for its person.
    pub fn emit_error(&self, text: &str, out: &mut Output) {
        self.emit_message(Role::System, text, out);
        if is_limit(text) {
            out.wait(Some(self.key), WaitReason::Limit, self.at);
        }
    }

    pub fn emit_compaction(&self, summary: &str, out: &mut Output) {
        out.message(Message {
            model: self.model.clone(),
            inherited: self.inherited,
            ..Message::compaction(self.key, self.at, summary)
        });
    }

    /// The call's key includes this item's key, since some providers restart call ids in each response.
    pub fn call(&self, id: Option<&str>, name: &str, kind: CallKind, input: Option<Json>) -> Call {
        let input = input.unwrap_or_else(Json::empty_object);
        let calls = self.key.part("call");
        let key = id.map_or_else(|| calls.part(name).part(input.text()), |id| calls.part(id));
        Call {
            response: Some(self.key.part("usage")),
            inherited: self.inherited,
            ..new_call(key, self.at, id, name, kind, input)
        }
    }

    pub fn usage(&self, tokens: Tokens) -> Usage {
        Usage::new(self.key.part("usage"), self.at, self.model.clone(), tokens)
    }
}
