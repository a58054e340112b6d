//! A session summed up turn by turn: what was asked, what was done and how it ended.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use jiff::Timestamp;
use serde::Serialize;

use super::Changes;
use super::usage::Totals;
use crate::model::text::one_line;
use crate::model::title::is_request;
use crate::model::{CallKind, CallStatus, Ending, Role, counted, serialize_time};
use crate::store::{BriefBody, BriefStep, History, Result, SessionId, Store};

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
    #[serde(skip)]
    pub last_at: Option<Timestamp>,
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
    /// These two include the work of its subagents. [`turns`] leaves them empty.
    #[serde(flatten)]
    pub changes: Changes,
    pub usage: Option<Totals>,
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
    pub fn add(&mut self, kind: CallKind) {
        *match kind {
            CallKind::Shell => &mut self.shell,
            CallKind::Read => &mut self.read,
            CallKind::Edit => &mut self.edit,
            CallKind::Search => &mut self.search,
            CallKind::Web => &mut self.web,
            CallKind::Agent => &mut self.agent,
            CallKind::Other => &mut self.other,
        } += 1;
    }

    /// Such as "3 commands, 1 read".
    pub fn phrase(self) -> Option<String> {
        let Self { shell, read, edit, search, web, agent, other } = self;
        let counts = [(edit, "edit"), (shell, "command"), (read + search, "read"), (web, "web request")];
        let counts = counts.into_iter().chain([(agent, "subagent call"), (other, "other call")]);
        let phrases = counts.filter(|&(count, _)| count > 0).map(|(count, noun)| counted(count, noun));
        phrases.reduce(|all, next| all + ", " + &next)
    }

    pub fn total(self) -> u64 {
        let Self { shell, read, edit, search, web, agent, other } = self;
        shell + read + edit + search + web + agent + other
    }
}

impl Turn {
    pub fn failures_phrase(&self) -> Option<String> {
        (!self.failures.is_empty()).then(|| format!("{} failed", self.failures.len()))
    }

    /// Such as "changed cart.rs, tax.rs and 3 more".
    pub fn files_phrase(&self) -> Option<String> {
        const NAMED: usize = 2;
        let files = &self.changes.files;
        let names =
            files.iter().take(NAMED).map(|file| one_line(file.path.rsplit(['/', '\\']).next().unwrap_or_default(), 40));
        let more = if files.len() > NAMED { format!(" and {} more", files.len() - NAMED) } else { String::new() };
        names.reduce(|first, second| first + ", " + &second).map(|names| format!("changed {names}{more}"))
    }

    pub fn commits_phrase(&self) -> Option<String> {
        match self.changes.commits.as_slice() {
            [] => None,
            [only] => {
                Some(only.hash.as_ref().map_or_else(|| "committed".to_owned(), |hash| format!("committed {hash:.10}")))
            }
            commits => Some(counted(commits.len() as u64, "commit")),
        }
    }

    /// Edits are left to `files_phrase`, unless it has none.
    pub fn calls_phrase(&self) -> Option<String> {
        let edit = if self.changes.files.is_empty() { self.tool_calls.edit } else { 0 };
        CallCounts { edit, ..self.tool_calls }.phrase()
    }

    /// `None` unless it has a price.
    pub fn cost_text(&self) -> Option<String> {
        self.usage.filter(|usage| usage.cost_usd.is_some()).map(|usage| usage.cost_text())
    }

    /// The prompt, if it asks for work of its own.
    pub fn request(&self) -> Option<&str> {
        self.prompt
            .as_deref()
            .filter(|prompt| !self.withdrawn && self.role.is_some_and(|role| is_request(role, prompt)))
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
            BriefBody::Message { role: role @ (Role::User | Role::Command | Role::Task), text }
                if step.turn.is_some() =>
            {
                Some((*role, text.clone()))
            }
            _ => None,
        };
        let (role, prompt) = opening.unzip();
        Self {
            number: step.turn,
            position: step.position,
            last_position: step.position,
            at: step.at,
            last_at: step.at,
            role,
            prompt,
            answers: Vec::new(),
            reply: None,
            ending: step.turn.map_or(Some(Ending::NextPrompt), |turn| endings.get(&turn).copied()),
            tool_calls: CallCounts::default(),
            failures: Vec::new(),
            changes: Changes::default(),
            usage: None,
            inherited: step.inherited,
            withdrawn: step.withdrawn,
        }
    }
}

/// The turns at these positions. One that began earlier has no prompt. Inherited and undone turns are included.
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
        (turn.last_position, turn.last_at) = (position, turn.last_at.max(step.at));
        match step.body {
            _ if step.withdrawn && !turn.withdrawn => {}
            BriefBody::Message { role: Role::Assistant, text } => turn.reply = Some(text),
            BriefBody::Message { role: Role::Answer, text } => turn.answers.push(Answer { position, text }),
            BriefBody::Message { .. } => {}
            BriefBody::Call { kind, status, target } => {
                turn.tool_calls.add(kind);
                let Some(target) = target.or_else(|| (status == CallStatus::Error).then(String::new)) else { continue };
                if status == CallStatus::Error {
                    unresolved.entry((kind, target)).or_default().push((index, turn.failures.len()));
                    turn.failures.push(Failure { position, tool_kind: kind, succeeded_at: None });
                } else if status == CallStatus::Ok && !unresolved.is_empty() {
                    for retried in retried_by(&target) {
                        for (turn, failure) in unresolved.remove(&(kind, retried)).unwrap_or_default() {
                            turns[turn].failures[failure].succeeded_at = Some(position);
                        }
                    }
                }
            }
        }
    }
    Ok(turns)
}

/// The commands that are known to work once this one has: itself, and itself without its first steps other than a `cd`.
fn retried_by(command: &str) -> impl Iterator<Item = String> {
    const MOST_STEPS: usize = 8;
    let start = command.find(" && ").filter(|_| command.starts_with("cd ")).map_or(0, |end| end + 4);
    let (folder, steps) = command.split_at(start);
    let later = steps.match_indices(" && ").map(|(at, _)| at + 4).take(MOST_STEPS);
    [0].into_iter()
        .chain(later)
        .take_while(move |&at| !steps[..at].contains("cd "))
        .map(move |at| [folder, &steps[at..]].concat())
}

/// Fills in what the turns changed. A subagent's change counts in the turn that was under way.
pub(crate) fn add_changes(turns: &mut [Turn], store: &Store, session: SessionId) -> Result<()> {
    let last = turns.last().and_then(|turn| turn.number);
    let next_turn_at =
        store.turn_starts(session)?.into_iter().find(|start| Some(start.number) > last).and_then(|start| start.at);
    let index_of = |at: Option<Timestamp>, turn: Option<Option<u64>>| match turn {
        Some(number) => turns.binary_search_by_key(&number, |turn| turn.number).ok(),
        None => {
            let index = turns.partition_point(|turn| turn.at <= at).checked_sub(1)?;
            (index + 1 < turns.len() || next_turn_at.is_none_or(|next| at < Some(next))).then_some(index)
        }
    };
    for (index, changes) in Changes::grouped(store, session, History::WithInherited, index_of)? {
        turns[index].changes = changes;
    }
    Ok(())
}
