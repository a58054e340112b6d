//! Tells the lines of one response from those of the next, since a proxy may give every response the same id.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::line::Line;
use crate::model::{Digest, Tokens};

/// The response that the last assistant line belonged to.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct CurrentResponse {
    id: Digest,
    began_at: Option<Timestamp>,
    tokens: Tokens,
    request: Digest,
    is_complete: bool,
    since: Since,
}

/// What has come since the response's last line.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Since {
    #[default]
    Nothing,
    /// A tool may finish while the response that called it is still streaming.
    Result,
    Prompt,
}

impl CurrentResponse {
    pub fn note(&mut self, line: Since) {
        self.since = self.since.max(line);
    }

    /// Takes in an assistant line, and returns the time of its response's first line.
    pub fn add(&mut self, id: &str, line: &Line, tokens: Tokens, is_complete: bool) -> Option<Timestamp> {
        let (id, request) = (Digest::of(id), Digest::of(line.request_id.or_empty()));
        let has_same_counts =
            tokens.has_same_input(self.tokens) && (tokens.has_input() || tokens.output == self.tokens.output);
        // The counts of an unfinished response may be provisional.
        let is_same_request = request == self.request && line.request_id.is_some();
        let is_streaming =
            !self.is_complete && self.since == Since::Result && (is_same_request || !self.tokens.has_input());
        let continues = id == self.id && (self.since == Since::Nothing || has_same_counts || is_streaming);
        let began_at = self.began_at.filter(|_| continues).or(line.timestamp.0);
        *self = Self { id, began_at, tokens, request, is_complete, since: Since::Nothing };
        began_at
    }
}
