//! Tells the lines of one response from those of the next, since a proxy may give every response the same id.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::{Digest, Tokens};

/// The response that the last assistant line belonged to.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct CurrentResponse {
    id: Digest,
    began_at: Option<Timestamp>,
    tokens: Tokens,
    is_complete: bool,
    /// A prompt or a result has come since. A result can also come between the lines of one response.
    is_interrupted: bool,
}

impl CurrentResponse {
    pub fn note_user_line(&mut self) {
        self.is_interrupted = true;
    }

    /// Takes in an assistant line, and returns the time of its response's first line.
    pub fn add(&mut self, id: &str, at: Option<Timestamp>, tokens: Tokens, is_complete: bool) -> Option<Timestamp> {
        let has_same_counts = tokens.has_same_input(self.tokens)
            && (tokens.has_input() || tokens.output == self.tokens.output || !self.is_complete);
        let id = Digest::of(id);
        let continues = id == self.id && (!self.is_interrupted || has_same_counts);
        let began_at = self.began_at.filter(|_| continues).or(at);
        *self = Self { id, began_at, tokens, is_complete, is_interrupted: false };
        began_at
    }
}
