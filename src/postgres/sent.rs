//! Counts of what a push has sent, and their summary for the user.

use std::fmt;
use std::ops::AddAssign;

use serde::Serialize;

use crate::model::counted;

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
pub(crate) struct Sent {
    pub sessions: u64,
    pub messages: u64,
    pub tool_calls: u64,
    pub responses: u64,
    /// Responses that the server had, whose cost is new.
    pub repriced_responses: u64,
    /// Sessions that were forgotten or are no longer selected.
    pub removed_sessions: u64,
}

impl AddAssign for Sent {
    fn add_assign(&mut self, more: Self) {
        self.sessions += more.sessions;
        self.messages += more.messages;
        self.tool_calls += more.tool_calls;
        self.responses += more.responses;
        self.repriced_responses += more.repriced_responses;
        self.removed_sessions += more.removed_sessions;
    }
}

impl fmt::Display for Sent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self { sessions: 0, messages: 0, tool_calls: 0, responses: 0, .. } => f.write_str("nothing new")?,
            Self { sessions, messages, tool_calls, responses, .. } => write!(
                f,
                "{}, {} and {} of {}",
                counted(messages, "message"),
                counted(tool_calls, "tool call"),
                counted(responses, "token count"),
                counted(sessions, "session")
            )?,
        }
        if self.repriced_responses > 0 {
            write!(f, "; updated the cost of {}", counted(self.repriced_responses, "response"))?;
        }
        match self.removed_sessions {
            0 => Ok(()),
            removed => write!(f, "; removed {}", counted(removed, "session")),
        }
    }
}
