//! Makes a step of each call, and knows which calls are repeats.

use std::collections::VecDeque;

use serde_json::Value;

use super::outcome::Outcome;
use super::shell::{Action, Script};
use super::step::{Earlier, Index, Step};
use super::words::{is_among, text_under};
use super::{edits, output};
use crate::model::{CallKind, CallStatus, Digest};
use crate::query::FullResults;
use crate::store::{CallTiming, Result, ToolCall};

/// How many different calls are remembered, to tell whether one is a repeat.
const REMEMBERED: usize = 64;

/// Fields of an input that describe a call or pace it, and have no bearing on what it does.
const ASIDES: &str = "description Description explanation instruction Instruction justification toolAction toolSummary \
    timeout timeout_ms yield_time_ms max_output_tokens WaitMsBeforeAsync initial_wait shellId";
const FOLDERS: &str = "workdir cwd Cwd dir_path directory";
/// Parts of the names of tools that keep the agent's own notes, and of those that wait.
const NOTEBOOKS: [&str; 5] = ["todo", "plan", "topic", "task", "think"];
const WAITERS: [&str; 7] = ["wait", "sleep", "output", "status", "wakeup", "read_bash", "read_agent"];

/// It must be given a session's calls in order.
#[derive(Default)]
pub(super) struct Steps {
    count: usize,
    last: Option<(CallTiming, Index)>,
    /// The calls since something last changed, each with the step that last made it.
    epoch: VecDeque<(Digest, Index, Option<ToolCall>)>,
}

impl Steps {
    /// For what may have changed anything, such as a prompt.
    pub fn end_epoch(&mut self) {
        self.epoch.clear();
    }

    pub fn next(&mut self, mut call: ToolCall, timing: CallTiming, results: &mut FullResults) -> Result<Step> {
        let input: Value = serde_json::from_str(call.input()).unwrap_or_default();
        let command = (call.kind == CallKind::Shell).then(|| command(&call, &input)).flatten();
        let script = command.as_deref().map_or_else(|| script_of_tool(&call, &input), Script::parse);
        let folder = text_under(&input, FOLDERS).unwrap_or_default().to_owned();
        let identity = match &command {
            Some(command) => Digest::of(command.trim()).and(&folder),
            None => Digest::of(&call.name).and(without_asides(input).to_string()),
        };
        let result = call.result.clone();
        if script.checks() && (script.hides_exit || call.status != CallStatus::Ok) {
            results.fill(&mut call)?;
        }
        let index = self.count;
        let batch = self.last.filter(|(last, _)| were_issued_together(last, &timing)).map_or(index, |(_, it)| it);
        (self.count, self.last) = (index + 1, Some((timing, batch)));
        let mut step = Step {
            index,
            at: timing.at,
            batch,
            kind: call.kind,
            tool: call.name.clone(),
            target: command.or(call.target.take()).unwrap_or_else(|| call.input().to_owned()),
            outcome: Outcome::of(&call, &script),
            check: script.check.and(folder),
            edits: script.edits,
            actions: script.actions,
            result,
            identity,
            repeats: None,
        };
        // Only the two ends are remembered.
        call.result.clone_from(&step.result);
        self.remember(&mut step, call, results)?;
        Ok(step)
    }

    fn remember(&mut self, step: &mut Step, call: ToolCall, results: &mut FullResults) -> Result<()> {
        let call = Some(call).filter(|_| step.failure().is_none() && step.edits.is_empty());
        let place = self.epoch.iter().position(|(identity, ..)| *identity == step.identity);
        if let Some((_, index, before)) = place.and_then(|place| self.epoch.remove(place)) {
            let gave_the_same = match (before, &call) {
                (Some(before), Some(call)) => gave_the_same(before, call.clone(), results)?,
                _ => false,
            };
            step.repeats = Some(Earlier { index, gave_the_same });
        }
        // The step itself is put back, since a command does not end the epoch for its own repeats.
        if step.may_change_things() {
            self.epoch.clear();
        } else if self.epoch.len() == REMEMBERED {
            self.epoch.pop_front();
        }
        self.epoch.push_back((step.identity, step.index, call));
        Ok(())
    }
}

fn were_issued_together(earlier: &CallTiming, later: &CallTiming) -> bool {
    match (earlier.response, later.response) {
        (Some(earlier), Some(later)) => earlier == later,
        _ => later.at.zip(earlier.answered_at).is_some_and(|(asked, answered)| asked < answered),
    }
}

/// Whole results are read back only where a header or footer may be all that differs.
fn gave_the_same(mut before: ToolCall, mut now: ToolCall, results: &mut FullResults) -> Result<bool> {
    let digest = |call: &ToolCall| call.result_place.map(|place| place.digest);
    if digest(&before) == digest(&now) {
        return Ok(true);
    }
    if !now.result.as_deref().is_some_and(output::is_wrapped) {
        return Ok(false);
    }
    results.fill(&mut before)?;
    results.fill(&mut now)?;
    let [before, now] = [before, now].map(|call| call.result.unwrap_or_default());
    Ok(output::lines(&before).eq(output::lines(&now)))
}

fn command(call: &ToolCall, input: &Value) -> Option<String> {
    let listed = || input.get("commands")?.as_array()?.iter().map(Value::as_str).collect::<Option<Vec<_>>>();
    call.target.clone().or_else(|| Some(listed()?.join(" &&\n")))
}

fn without_asides(mut input: Value) -> Value {
    if let Some(fields) = input.as_object_mut() {
        fields.retain(|name, _| !is_among(ASIDES, name));
    }
    input
}

/// What a tool other than a shell does, as if it were a command.
fn script_of_tool(call: &ToolCall, input: &Value) -> Script {
    let name = call.name.to_lowercase();
    let is_own = |names: &[&str]| !name.contains("mcp") && names.iter().any(|it| name.contains(it));
    let mut script = Script::default();
    script.actions.push(match call.kind {
        CallKind::Read => Action::Read,
        CallKind::Search => Action::Search,
        CallKind::Web => Action::Look,
        CallKind::Edit => {
            script.edits = edits::in_input(call.target.as_deref().unwrap_or_default(), input);
            Action::Edit
        }
        // With no command and nothing typed, it collects the output of one that is running.
        CallKind::Shell if text_under(input, "chars Input").is_none_or(str::is_empty) => Action::Wait,
        CallKind::Other if is_own(&WAITERS) => Action::Wait,
        CallKind::Other if is_own(&NOTEBOOKS) => Action::Look,
        CallKind::Shell | CallKind::Agent | CallKind::Other => Action::Run,
    });
    script
}
