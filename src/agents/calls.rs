//! Pairs every reader's calls with their results, even when a provider gives several calls one id.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::answer;
use crate::model::{Call, Digest, Key};

const MAX_OPEN: usize = 256;

/// A few finished calls are remembered, for a repeated line or a late result.
const MAX_FINISHED: usize = 2;

/// The calls that await a result. It is saved with the reader's state.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct PendingCalls {
    calls: Vec<PendingCall>,
    /// The input of the first call with each key, among the calls of the response being read.
    #[serde(skip)]
    siblings: HashMap<Key, Digest>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct PendingCall {
    /// The session, and the key that the reader gave the call.
    given: (Digest, Key),
    /// The key that tells it from other calls with its id.
    pub key: Key,
    input: Digest,
    response: Option<Key>,
    is_open: bool,
    pub is_question: bool,
    pub inherited: bool,
}

impl PendingCalls {
    /// Gives the call a key of its own, and remembers it until its result comes.
    ///
    /// A call that names no response only reports the start of one that a response has announced, if there is any.
    pub fn add(&mut self, session: Digest, call: &mut Call) -> PendingCall {
        let (given, input) = ((session, call.key.plain()), Digest::of(&call.name).and(call.input.text()));
        if call.response.is_some() {
            // An earlier response's call that never got a result must not take this one's.
            let earlier = self.calls.iter_mut().filter(|known| known.given == given && known.response != call.response);
            earlier.for_each(|known| known.is_open = false);
        }
        let mut same_id = self.calls.iter().filter(|known| known.given == given);
        let announced = || same_id.clone().rfind(|known| known.is_open || known.response.is_some());
        if let Some(repeated) = call.response.is_none().then(announced).flatten() {
            call.key = repeated.key;
            return *repeated;
        }
        // Calls that one response makes at once can differ only in their input.
        let first_input = match call.key {
            Key::Content(_) => input,
            Key::Reusable { millis, .. } => {
                same_id.find(|known| known.key.millis() == millis).map_or(input, |first| first.input)
            }
            key => *self.siblings.entry(key).or_insert(input),
        };
        if input != first_input {
            call.key = call.key.part(&input.0.to_string());
        }
        let (key, is_question, inherited) = (call.key, answer::is_question(&call.name), call.inherited);
        let pending = PendingCall { given, key, input, response: call.response, is_open: true, is_question, inherited };
        let awaits_result = call.result.is_none() && !matches!(key, Key::Content(_));
        if awaits_result && !self.calls.iter().any(|known| (known.given, known.key) == (given, key)) {
            self.calls.drain(..self.calls.len().saturating_sub(MAX_OPEN));
            self.calls.push(pending);
        }
        pending
    }

    /// The call that a result belongs to: the first open one with its id, or else the last.
    pub fn finish(&mut self, session: Digest, key: Key) -> Option<PendingCall> {
        let has_id = |call: &PendingCall| call.given == (session, key.plain());
        let index = self.calls.iter().position(|call| has_id(call) && call.is_open);
        let index = index.or_else(|| self.calls.iter().rposition(has_id))?;
        self.calls[index].is_open = false;
        let call = self.calls[index];
        self.drop_old();
        Some(call)
    }

    /// Call after the last call of a response.
    pub fn end_response(&mut self) {
        self.siblings.clear();
    }

    fn drop_old(&mut self) {
        let mut surplus = self.calls.iter().filter(|call| !call.is_open).count().saturating_sub(MAX_FINISHED);
        self.calls.retain(|call| call.is_open || surplus.checked_sub(1).map(|left| surplus = left).is_none());
    }
}
