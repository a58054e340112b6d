//! `wakelog push`, the daemon's push and `--team`, against a real server.

mod access;
mod dollars;
mod faults;
mod live;
mod machines;
mod migration;
mod people;
mod pooler;
mod rows;
mod same_answers;
pub mod server;
mod team;
mod tls;

use serde_json::Value;

use crate::support::{Claude, Home};

/// A home with one session of one turn.
fn home_with(id: &str, prompt: &str) -> (Home, Claude) {
    let (home, mut session) = (Home::new(), Claude::new(id));
    session.say(&home, prompt);
    (home, session)
}

/// The sessions, messages, tool calls and responses that a push sent.
fn counts(summary: &Value) -> [u64; 4] {
    ["sessions", "messages", "tool_calls", "responses"].map(|kind| summary[kind].as_u64().unwrap())
}
