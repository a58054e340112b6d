//! The content of an `attention` event.

use rusqlite::Connection;
use serde::{Deserialize, Serialize};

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

/// The fields in which tools take a question or a plan.
#[derive(Deserialize)]
struct Input {
    question: Option<String>,
    plan: Option<String>,
    summary: Option<String>,
    #[serde(default)]
    questions: Vec<Input>,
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
    let Input { question, plan, summary, questions } = serde_json::from_str(call.input()).ok()?;
    let all = questions.into_iter().filter_map(|input| input.question).reduce(|all, next| all + "\n" + &next);
    all.or(question).or(plan).or(summary)
}
