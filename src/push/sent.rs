//! What a push has sent, and how that is put to a person.

use std::fmt;
use std::ops::AddAssign;

use serde::Serialize;

use crate::model::counted;
use crate::store::{RowCopy, Stored};

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
pub(crate) struct Sent {
    #[serde(flatten)]
    pub rows: Stored,
    /// Forgotten, or no longer selected.
    pub removed_sessions: u64,
}

impl AddAssign for Sent {
    fn add_assign(&mut self, more: Self) {
        self.rows += more.rows;
        self.removed_sessions += more.removed_sessions;
    }
}

impl Sent {
    pub(super) fn count(&mut self, row: &RowCopy) {
        *match row {
            RowCopy::Session(_) => &mut self.rows.sessions,
            RowCopy::Step(step) if step.role.is_some() => &mut self.rows.messages,
            RowCopy::Step(_) => &mut self.rows.tool_calls,
            RowCopy::Response(_) => &mut self.rows.responses,
        } += 1;
    }
}

impl fmt::Display for Sent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.rows {
            Stored { sessions: 0, .. } if self.rows.records() == 0 => f.write_str("nothing new")?,
            Stored { sessions, messages, tool_calls, responses, .. } => write!(
                f,
                "{}, {} and {} of {}",
                counted(messages, "message"),
                counted(tool_calls, "tool call"),
                counted(responses, "token count"),
                counted(sessions, "session")
            )?,
        }
        match self.removed_sessions {
            0 => Ok(()),
            removed => write!(f, "; removed {}", counted(removed, "session")),
        }
    }
}
