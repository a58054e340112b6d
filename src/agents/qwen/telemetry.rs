//! Counts the requests that only telemetry records, such as those that compress a chat or extract memories.
//!
//! Most telemetry must not be counted, because a reply on the next line or a subagent's log repeats it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::line::UiEvent;
use crate::agents::Output;
use crate::agents::common::{Item, Recent};
use crate::model::{Key, Tokens};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Telemetry {
    /// The session's own responses that no reply has repeated yet.
    unmatched: Recent<Response>,
    /// The tokens of a reply that came before its telemetry.
    early_reply: Option<Tokens>,
}

#[derive(Serialize, Deserialize)]
struct Response {
    key: Key,
    at: Option<Timestamp>,
    model: Option<String>,
    tokens: Tokens,
}

impl Telemetry {
    pub fn event(&mut self, item: &Item, event: &UiEvent, out: &mut Output) {
        let Some(tokens) = event.response_tokens() else { return };
        let response = Response { key: item.key, at: item.at, model: event.model.owned(), tokens };
        match event.subagent() {
            // Qwen's own background agents keep no log.
            Some(name) if name.starts_with("managed-") => response.emit(out),
            Some(_) => {}
            None if event.prompt_id.or_empty().starts_with("compress-") => response.emit(out),
            None if self.early_reply.take() == Some(tokens) => {}
            None => self.unmatched.push(response),
        }
    }

    /// Discards the telemetry that a reply repeats: the one with its input count, or else the latest.
    pub fn reply(&mut self, tokens: Tokens) {
        let same = self.unmatched.iter().rfind(|response| response.tokens.input == tokens.input);
        let repeated = same.or(self.unmatched.iter().next_back()).map(|response| response.key);
        self.unmatched.retain(|response| Some(response.key) != repeated);
        self.early_reply = repeated.is_none().then_some(tokens);
    }

    /// Counts the responses that got no reply. Call this when none can follow.
    pub fn flush(&mut self, out: &mut Output) {
        std::mem::take(&mut self.unmatched).iter().for_each(|response| response.emit(out));
    }
}

impl Response {
    fn emit(&self, out: &mut Output) {
        out.usage(Item::new(self.key, self.at).with_model(self.model.clone()).usage(self.tokens));
    }
}
