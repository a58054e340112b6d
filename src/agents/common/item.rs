//! One item of a transcript, and the records that come of it.

use jiff::Timestamp;
use serde_json::Value;

use super::{canonical, new_call};
use crate::agents::Output;
use crate::model::{Call, CallKind, Key, Message, Role, Tokens, Usage};

/// A prompt, a notice, or a whole response with its reasoning, calls and cost. The keys of all
/// those derive from its own.
#[derive(Clone, Debug)]
pub(crate) struct Item {
    pub key: Key,
    pub at: Option<Timestamp>,
    pub model: Option<String>,
}

impl Item {
    pub fn new(key: Key, at: Option<Timestamp>) -> Self {
        Self { key, at, model: None }
    }

    pub fn by(self, model: Option<String>) -> Self {
        Self { model, ..self }
    }

    /// A further item of the same time, such as the output that comes with a command.
    pub fn part(&self, name: &str) -> Self {
        Self::new(self.key.part(name), self.at)
    }

    /// The key leaves the role out, so a reader may come to judge that better.
    pub fn say(&self, role: Role, text: impl Into<String>, out: &mut Output) {
        let key = if role == Role::Thinking { self.key.part("thinking") } else { self.key };
        out.message(Message { model: self.model.clone(), ..Message::new(key, role, self.at, text) });
    }

    /// Some providers number their calls afresh in each response, so the id alone is no key.
    pub fn call(&self, id: Option<&str>, name: &str, kind: CallKind, input: Option<Value>) -> Call {
        let input = input.unwrap_or_else(|| Value::Object(Default::default()));
        let calls = self.key.part("call");
        let key = id.map_or_else(|| calls.part(name).part(&canonical(&input)), |id| calls.part(id));
        Call { response: Some(self.key.part("usage")), ..new_call(key, self.at, id, name, kind, input) }
    }

    pub fn usage(&self, tokens: Tokens) -> Usage {
        Usage::new(self.key.part("usage"), self.at, self.model.clone(), tokens)
    }
}

/// The system message for a compaction. Even one without a summary gets a row, to show from where
/// the model no longer had what came before.
pub(crate) fn compaction_text(summary: &str) -> &str {
    if summary.trim().is_empty() { "[context compacted]" } else { summary }
}
