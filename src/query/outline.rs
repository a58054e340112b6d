//! A session summed up turn by turn: what was asked, what was done and how it ended.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use jiff::Timestamp;
use serde::Serialize;

use crate::model::{CallKind, CallStatus, Ending, Role, counted, serialize_time};
use crate::store::{BriefBody, BriefStep, Result, SessionId, Store};

/// A prompt and all that follows it.
#[derive(Serialize)]
pub(crate) struct Turn {
    /// `None` for work that comes before any prompt.
    #[serde(rename = "turn")]
    pub number: Option<u64>,
    pub position: u64,
    pub last_position: u64,
    #[serde(serialize_with = "serialize_time")]
    pub at: Option<Timestamp>,
    /// The role of the prompt.
    pub role: Option<Role>,
    pub prompt: Option<String>,
    /// What the person typed in reply to its tools.
    pub answers: Vec<Answer>,
    /// The model's last message.
    pub reply: Option<String>,
    /// `None` while the turn is open.
    pub ending: Option<Ending>,
    pub tool_calls: CallCounts,
    pub failures: Vec<Failure>,
    pub inherited: bool,
    pub withdrawn: bool,
}

#[derive(Serialize)]
pub(crate) struct Answer {
    pub position: u64,
    pub text: String,
}

/// A call that ended in an error.
#[derive(Serialize)]
pub(crate) struct Failure {
    pub position: u64,
    pub tool_kind: CallKind,
    /// Where the same command, or a call of the same kind on the same path, next succeeded.
    pub succeeded_at: Option<u64>,
}

#[derive(Clone, Copy, Default, Serialize)]
pub(crate) struct CallCounts {
    pub shell: u64,
    pub read: u64,
    pub edit: u64,
    pub search: u64,
    pub web: u64,
    pub agent: u64,
    pub other: u64,
}

impl CallCounts {
    fn of(&mut self, kind: CallKind) -> &mut u64 {
        match kind {
            CallKind::Shell => &mut self.shell,
            CallKind::Read => &mut self.read,
            CallKind::Edit => &mut self.edit,
            CallKind::Search => &mut self.search,
            CallKind::Web => &mut self.web,
            CallKind::Agent => &mut self.agent,
            CallKind::Other => &mut self.other,
        }
    }

    /// A phrase for each kind that was used, such as "3 commands".
    pub fn phrases(self) -> impl Iterator<Item = String> {
        let Self { shell, read, edit, search, web, agent, other } = self;
        let counts = [(edit, "edit"), (shell, "command"), (read + search, "read"), (web, "web request")];
        let counts = counts.into_iter().chain([(agent, "subagent call"), (other, "other call")]);
        counts.filter(|&(count, _)| count > 0).map(|(count, noun)| counted(count, noun))
    }
}

impl Turn {
    /// The prompt, if it asks for something. A slash command or a word such as "continue" does not.
    pub fn request(&self) -> Option<&str> {
        self.prompt.as_deref().filter(|prompt| !self.withdrawn && prompt.split_whitespace().nth(2).is_some())
    }

    /// What cut the turn short, if anything did.
    pub fn interruption(&self) -> Option<&'static str> {
        match self.ending {
            _ if self.withdrawn => Some("undone"),
            Some(Ending::Interrupted) => Some("interrupted"),
            Some(Ending::Failed) => Some("ended in an error"),
            None => Some("in progress"),
            Some(Ending::Completed | Ending::NextPrompt | Ending::Idle) => None,
        }
    }

    fn starting_with(step: &BriefStep, endings: &HashMap<u64, Ending>) -> Self {
        let opening = match &step.body {
            BriefBody::Message { role, text } if step.turn.is_some() => Some((*role, text.clone())),
            _ => None,
        };
        let (role, prompt) = opening.unzip();
        Self {
            number: step.turn,
            position: step.position,
            last_position: step.position,
            at: step.at,
            role,
            prompt,
            answers: Vec::new(),
            reply: None,
            ending: step.turn.map_or(Some(Ending::NextPrompt), |turn| endings.get(&turn).copied()),
            tool_calls: CallCounts::default(),
            failures: Vec::new(),
            inherited: step.inherited,
            withdrawn: step.withdrawn,
        }
    }
}

/// The turns at these positions, which must begin where a turn does. Inherited and undone turns are included.
pub(crate) fn turns(store: &Store, session: SessionId, positions: RangeInclusive<u64>) -> Result<Vec<Turn>> {
    let (steps, endings) =
        store.snapshot(|| Result::Ok((store.brief_steps(session, positions)?, store.turn_endings(session)?)))?;
    let mut turns: Vec<Turn> = Vec::new();
    // For each command or path that has failed, the indexes of the turn and of the failure.
    let mut unresolved: HashMap<(CallKind, String), Vec<(usize, usize)>> = HashMap::new();
    for step in steps {
        if turns.last().is_none_or(|turn| turn.number != step.turn) {
            turns.push(Turn::starting_with(&step, &endings));
        }
        let (index, position) = (turns.len() - 1, step.position);
        let turn = &mut turns[index];
        turn.last_position = position;
        match step.body {
            _ if step.withdrawn && !turn.withdrawn => {}
            BriefBody::Message { role: Role::Assistant, text } => turn.reply = Some(text),
            BriefBody::Message { role: Role::Answer, text } => turn.answers.push(Answer { position, text }),
            BriefBody::Message { .. } => {}
            BriefBody::Call { kind, status, target } => {
                *turn.tool_calls.of(kind) += 1;
                let subject = target.map(|target| (kind, target));
                if status == CallStatus::Error {
                    subject
                        .into_iter()
                        .for_each(|key| unresolved.entry(key).or_default().push((index, turn.failures.len())));
                    turn.failures.push(Failure { position, tool_kind: kind, succeeded_at: None });
                } else if status == CallStatus::Ok {
                    for (turn, failure) in subject.and_then(|key| unresolved.remove(&key)).unwrap_or_default() {
                        turns[turn].failures[failure].succeeded_at = Some(position);
                    }
                }
            }
        }
    }
    Ok(turns)
}
