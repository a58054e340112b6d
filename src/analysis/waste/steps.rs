//! Builds a `Step` from each tool call, and detects repeated calls.

use std::collections::{HashMap, HashSet, VecDeque};

use serde_json::Value;

use super::authorship::Authorship;
use super::edits::{self, Edit};
use super::outcome::Outcome;
use super::output;
use super::reads::{Reads, Sightings};
use super::shell::{Action, Script};
use super::step::{EarlierCall, Index, Step};
use super::words::{file_name, first_text_field, in_list};
use crate::model::shell::FOLDER_FIELDS;
use crate::model::{CallKind, CallStatus, Digest, Operation};
use crate::query::FullResults;
use crate::store::{CallTiming, Result, ToolCall};

/// How many different calls are remembered, to tell whether one is a repeat.
const MAX_HISTORY: usize = 64;

/// Input fields that hold a description or a time or size limit. They do not change what a call does.
const IGNORED_FIELDS: &str = "description Description explanation instruction Instruction justification toolAction toolSummary \
    timeout timeout_ms yield_time_ms max_output_tokens WaitMsBeforeAsync initial_wait shellId";

/// Substrings in the names of tools that keep the agent's notes, and of tools that wait.
const NOTE_TOOLS: [&str; 5] = ["todo", "plan", "topic", "task", "think"];
const WAIT_TOOLS: [&str; 7] = ["wait", "sleep", "output", "status", "wakeup", "read_bash", "read_agent"];

/// A script, and the folder that it runs in.
type Command = (String, String);

/// Must receive a session's calls in order.
#[derive(Default)]
pub(super) struct StepBuilder {
    count: usize,
    last: Option<(CallTiming, Index)>,
    /// The distinct calls since the last change, each with the latest step that made it.
    history: VecDeque<(Digest, Index, Option<ToolCall>)>,
    /// The commands that have not ended, by the number that the agent collects their output with.
    running: HashMap<u64, Command>,
    reads: Reads,
    authorship: Authorship,
    last_commit: Option<Index>,
}

impl StepBuilder {
    /// Call this after an event that may have changed anything, such as a prompt.
    pub fn clear_history(&mut self) {
        self.history.clear();
    }

    pub fn next(
        &mut self,
        mut call: ToolCall,
        position: u64,
        timing: CallTiming,
        results: &mut FullResults,
    ) -> Result<Step> {
        let input: Value = serde_json::from_str(call.input()).unwrap_or_default();
        let (command, folder) = (call.kind == CallKind::Shell).then(|| self.command(&call, &input)).flatten().unzip();
        let script = command.as_deref().map_or_else(|| script_of_tool(&call, &input), Script::parse);
        let folder = folder.unwrap_or_default();
        let identity = match &command {
            Some(command) => Digest::of(command.trim()).and(&folder),
            None => Digest::of(&call.name).and(without_ignored_fields(input).to_string()),
        };
        let result = call.result.clone();
        if script.tests_or_builds() && (script.hides_exit || call.status != CallStatus::Ok) {
            results.fill(&mut call)?;
        }
        let (index, edits) = (self.count, edits_of(&call, &script));
        let batch = self.last.filter(|(last, _)| were_issued_together(last, &timing)).map_or(index, |(_, it)| it);
        (self.count, self.last) = (index + 1, Some((timing, batch)));
        let mut step = Step {
            index,
            position,
            at: timing.at,
            batch,
            kind: call.kind,
            tool: call.name.clone(),
            target: command.or(call.target.take()).unwrap_or_else(|| call.input().to_owned()),
            outcome: Outcome::of(&call, &script),
            check_id: script.check_id.and(folder),
            read: only(script.reads).filter(|_| script.actions == [Action::Read]).map(|it| file_name(&it).to_owned()),
            query: only(script.queries).filter(|_| script.actions == [Action::Search]),
            edits,
            restored: script.restored,
            scripted: script.scripted,
            is_filtered: script.is_filtered,
            removals: Vec::new(),
            sightings: Sightings::default(),
            actions: script.actions,
            result,
            identity,
            repeats: None,
        };
        // Keep only the start and end of the result in memory.
        call.result.clone_from(&step.result);
        if let Some(name) = step.read.as_ref().filter(|_| step.failure().is_none()) {
            step.sightings = self.reads.add(name, index, call.clone(), results)?;
        }
        for edit in step.applied_edits().iter().filter(|edit| edit.is_whole) {
            self.reads.add_written(file_name(&edit.path), index, &edit.new);
        }
        step.removals = self.authorship.add(&step, self.last_commit);
        if step.does(Action::Commit) && step.failure().is_none() {
            self.last_commit = Some(index);
        }
        self.remember(&mut step, call, results)?;
        Ok(step)
    }

    /// The call that collects the last output of a test or build stands for that command, since it has the outcome.
    fn command(&mut self, call: &ToolCall, input: &Value) -> Option<Command> {
        let running = call.result.as_deref().and_then(output::running_session);
        let Some(text) = command(call, input) else {
            return self.running.remove(&input.get("session_id").filter(|_| running.is_none())?.as_u64()?);
        };
        let command = (text, first_text_field(input, &FOLDER_FIELDS).unwrap_or_default().to_owned());
        if let Some(number) = running.filter(|_| Script::parse(&command.0).only_checks()) {
            self.running.insert(number, command.clone());
        }
        Some(command)
    }

    fn remember(&mut self, step: &mut Step, call: ToolCall, results: &mut FullResults) -> Result<()> {
        let call = Some(call).filter(|_| step.failure().is_none() && step.edits.is_empty());
        let place = self.history.iter().position(|(identity, ..)| *identity == step.identity);
        if let Some((_, index, before)) = place.and_then(|place| self.history.remove(place)) {
            let has_same_output = match (before, &call) {
                (Some(before), Some(call)) => has_same_output(before, call.clone(), results)?,
                _ => false,
            };
            step.repeats = Some(EarlierCall { index, has_same_output });
        }
        // The step is added after the clear, since its own changes do not excuse repeating it.
        if step.may_change_state() {
            self.history.clear();
        } else if self.history.len() == MAX_HISTORY {
            self.history.pop_front();
        }
        self.history.push_back((step.identity, step.index, call));
        Ok(())
    }
}

fn edits_of(call: &ToolCall, script: &Script) -> Vec<Edit> {
    if !script.actions.contains(&Action::Edit) {
        return Vec::new();
    }
    // In a script, `rm` and `mv` are housekeeping.
    let changes_text =
        |operation| call.kind == CallKind::Edit || matches!(operation, Operation::Create | Operation::Change);
    let mut edits: Vec<_> =
        call.edits().into_iter().filter(|it| changes_text(it.operation)).flat_map(edits::parts).collect();
    let known: HashSet<String> = edits.iter().map(|edit| file_name(&edit.path).to_owned()).collect();
    edits.extend(script.written.iter().filter(|path| !known.contains(file_name(path))).map(|path| Edit::of_file(path)));
    edits
}

fn only(items: Vec<String>) -> Option<String> {
    <[String; 1]>::try_from(items).ok().map(|[item]| item)
}

fn were_issued_together(earlier: &CallTiming, later: &CallTiming) -> bool {
    match (earlier.response, later.response) {
        (Some(earlier), Some(later)) => earlier == later,
        _ => later.at.zip(earlier.answered_at).is_some_and(|(asked, answered)| asked < answered),
    }
}

/// Loads the full results only if they may differ in just a header or footer.
fn has_same_output(mut before: ToolCall, mut now: ToolCall, results: &mut FullResults) -> Result<bool> {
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

fn without_ignored_fields(mut input: Value) -> Value {
    if let Some(fields) = input.as_object_mut() {
        fields.retain(|name, _| !in_list(IGNORED_FIELDS, name));
    }
    input
}

/// Classifies a tool other than a shell as if it were a command.
fn script_of_tool(call: &ToolCall, input: &Value) -> Script {
    let name = call.name.to_lowercase();
    let is_built_in = |names: &[&str]| !name.contains("mcp") && names.iter().any(|it| name.contains(it));
    let mut script = Script::default();
    script.actions.push(match call.kind {
        CallKind::Read => {
            script.reads.extend(call.target.clone());
            Action::Read
        }
        CallKind::Search => {
            script.queries.extend(call.target.clone());
            Action::Search
        }
        CallKind::Web => Action::Inspect,
        CallKind::Edit => {
            script.written.extend(call.target.clone());
            Action::Edit
        }
        // A shell call with no command and no input collects the output of a running command.
        CallKind::Shell if first_text_field(input, &["chars", "Input"]).is_none_or(str::is_empty) => Action::Wait,
        CallKind::Other if is_built_in(&WAIT_TOOLS) => Action::Wait,
        CallKind::Other if is_built_in(&NOTE_TOOLS) => Action::Inspect,
        CallKind::Shell | CallKind::Agent | CallKind::Other => Action::Run,
    });
    script
}
