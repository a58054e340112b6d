//! Results in the short forms that a model reads. A reply leaves out the fields that are `None`.

use jiff::Timestamp;
use serde::Serialize;

use crate::app::{Excerpt, Overview, Session, TopSession, Turn, short_target};
use crate::model::text::{duration, one_line, prose_line};
use crate::model::{CallStatus, Role, serialize_time};
use crate::ui::remarks::remarks;

/// A step with its input as text, which can be cut to length, unlike JSON of any shape.
#[derive(Serialize)]
pub(super) struct FlatStep {
    pub position: u64,
    #[serde(serialize_with = "serialize_time")]
    pub at: Option<Timestamp>,
    pub withdrawn: bool,
    #[serde(flatten)]
    pub body: FlatBody,
}

#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum FlatBody {
    Message { role: Role, text: String },
    Call { name: String, input: String, status: CallStatus, result: Option<String> },
}

#[derive(Serialize)]
pub(super) struct FoundSession {
    id: String,
    agent: String,
    project: Option<String>,
    title: Option<String>,
    #[serde(serialize_with = "serialize_time")]
    updated_at: Option<Timestamp>,
    prompts: u64,
    passage: Option<Passage>,
    /// The typos that were corrected, and the words that it lacks.
    remarks: Option<String>,
}

#[derive(Serialize)]
struct Passage {
    /// Only if it lies in a subagent.
    session_id: Option<String>,
    position: Option<u64>,
    snippet: Excerpt,
}

impl From<TopSession> for FoundSession {
    fn from(top: TopSession) -> Self {
        let (remarks, TopSession { listed, found, .. }) = (remarks(&top), top);
        let Session { id, agent, project, title, updated_at, .. } = listed.session;
        let passage = found.and_then(|found| found.passage).map(|passage| Passage {
            session_id: Some(passage.hit.location.session_id).filter(|holder| *holder != id),
            position: passage.hit.location.position,
            snippet: passage.hit.snippet,
        });
        Self { id, agent, project, title, updated_at, prompts: listed.prompts, passage, remarks }
    }
}

#[derive(Serialize)]
pub(super) struct SessionFacts {
    id: String,
    agent: String,
    title: Option<String>,
    cwd: Option<String>,
    git_branch: Option<String>,
    #[serde(serialize_with = "serialize_time")]
    started_at: Option<Timestamp>,
    active: Option<String>,
    turns: u64,
    cost: Option<String>,
    changes: Option<String>,
    most_edited: Vec<String>,
}

impl SessionFacts {
    pub fn new(Session { id, agent, title, cwd, git_branch, started_at, .. }: Session, overview: &Overview) -> Self {
        const FILES_NAMED: usize = 5;
        let files = overview.changes.files.iter().take(FILES_NAMED);
        Self {
            most_edited: files.map(|file| short_target(&file.path, cwd.as_deref(), 120)).collect(),
            changes: overview.changes.files_summary(),
            cost: overview.cost.as_ref().map(|cost| cost.total.cost_text()),
            active: overview.active.map(duration),
            turns: overview.turns,
            id,
            agent,
            title,
            cwd,
            git_branch,
            started_at,
        }
    }
}

#[derive(Serialize)]
pub(super) struct OutlineTurn {
    turn: Option<u64>,
    position: u64,
    prompt: Option<String>,
    work: Option<String>,
    reply: Option<String>,
}

impl OutlineTurn {
    /// The texts grow with the `bytes` that a turn could have if all shared one reply. A long session gets no replies.
    pub fn new(turn: &Turn, bytes: usize) -> Self {
        let (prompt_width, reply_width) =
            ((bytes / 3).clamp(90, 600), Some((bytes / 3).min(600)).filter(|&width| width >= 60));
        let is_brief = reply_width.is_none();
        let work = [
            turn.interruption().map(str::to_owned),
            turn.failures_phrase(),
            turn.files_phrase(),
            turn.commits_phrase(),
            turn.calls_phrase().filter(|_| !is_brief || turn.changes.files.is_empty()),
            turn.cost_text().filter(|_| !is_brief),
        ];
        Self {
            turn: turn.number,
            position: turn.position,
            prompt: turn.prompt.as_deref().map(|prompt| one_line(prompt, prompt_width)),
            work: work.into_iter().flatten().reduce(|all, next| all + "; " + &next),
            reply: turn.reply.as_deref().zip(reply_width).map(|(reply, width)| prose_line(reply, width)),
        }
    }
}
