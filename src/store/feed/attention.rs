//! The content of an `attention` event.

use rusqlite::Connection;
use serde::Serialize;

use crate::model::WaitReason;
use crate::store::read::IS_PENDING;
use crate::store::{Body, Cached, Step, ToolCall};

#[derive(Serialize)]
pub(crate) struct Attention {
    pub reason: WaitReason,
    /// Whether the agent still waits, as the event is delivered.
    pub pending: bool,
    pub position: u64,
    pub turn: Option<u64>,
    /// The tool, if the agent waits at a call.
    pub name: Option<String>,
    /// The question, the plan, what is to be approved, or the provider's error.
    pub text: Option<String>,
}

impl Attention {
    pub(super) fn at_step(db: &Connection, step: Option<i64>) -> rusqlite::Result<Self> {
        let sql = format!(
            "SELECT {}, w.reason, {IS_PENDING} AS pending FROM waits w JOIN steps m ON m.id = w.step WHERE w.step = ?",
            Step::COLUMNS
        );
        db.one(&sql, [step], |row| {
            let Step { position, turn, body, .. } = Step::from_row(row)?;
            let (name, text) = match body {
                Body::Message(message) => (None, Some(message.text)),
                Body::ToolCall(call) => (Some(call.name.clone()), wording(&call).or(call.target)),
            };
            Ok(Self { reason: row.get("reason")?, pending: row.get("pending")?, position, turn, name, text })
        })
    }
}

fn wording(call: &ToolCall) -> Option<String> {
    let input = call.parsed_input();
    call.question()
        .or_else(|| ["plan", "summary"].into_iter().find_map(|name| input.get(name).as_str().map(String::from)))
}
