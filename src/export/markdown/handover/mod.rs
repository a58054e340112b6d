//! A handover: what someone needs to carry on with a session, as Markdown that fits in a number of tokens.
//!
//! Each section has a share of the budget. The latest turns get what the others leave. A model reads the Markdown
//! unrendered, so transcript text is never escaped: it stands in code spans and fences, where it is both exact and inert.

mod decisions;

use std::cmp::Reverse;
use std::collections::HashSet;
use std::ops::RangeInclusive;

use anyhow::Result;

use super::budget::{Budget, tokens};
use super::escape::{code, code_block, plain};
use crate::analysis::error_lines;
use crate::model::text::{local_time, one_line, outcome};
use crate::model::{CallKind, CallStatus, Role, counted};
use crate::query::outline::Turn;
use crate::query::{ChangedFile, Changes, short_target};
use crate::store::{Body, Session, Step, ToolCall};

/// Room for the heading and a few lines.
pub(crate) const MIN_TOKENS: usize = 300;

const GOAL_PERCENT: usize = 20;
const SUMMARY_PERCENT: usize = 15;
const DECISIONS_PERCENT: usize = 25;
const FILES_PERCENT: usize = 10;
const COMMITS_PERCENT: usize = 5;
const FAILURES_PERCENT: usize = 10;

/// With less than this, an agent's summary would lose too much to be of use.
const MIN_SUMMARY_TOKENS: usize = 500;

/// How many steps are read at a time, going backwards.
const PAGE: u64 = 64;

pub(crate) struct Handover<'a> {
    pub session: &'a Session,
    pub short_id: &'a str,
    pub turns: &'a [Turn],
    pub changes: &'a Changes,
    pub last_compaction: Option<u64>,
    pub steps: &'a dyn Fn(RangeInclusive<u64>) -> Result<Vec<Step>>,
}

/// A line of a list.
struct Item {
    /// Its place when it is printed. For a step, this is its position.
    order: u64,
    line: String,
}

impl Handover<'_> {
    pub fn write(&self, limit: usize) -> Result<String> {
        let (mut budget, share) = (Budget(limit), |percent: usize| limit / 100 * percent);
        let turns: Vec<&Turn> = self.turns.iter().filter(|turn| !turn.withdrawn).collect();
        let heading = self.heading(&mut budget);
        // A subagent's copy of its parent's history is not its goal.
        let is_own = |turn: &Turn| self.session.parent_id.is_none() || !turn.inherited;
        let first = turns.iter().position(|turn| is_own(turn) && turn.request().is_some());
        let first = first.or_else(|| turns.iter().position(|turn| is_own(turn) && turn.prompt.is_some()));
        let goal = first.and_then(|first| {
            let render = |text: &str| format!("\n## Goal\n\n{}\n", fenced("prompt", text));
            budget.take_shortened(turns[first].prompt.as_deref()?, share(GOAL_PERCENT), render)
        });
        let goal_position = first.filter(|_| goal.is_some()).map(|first| turns[first].position);
        let summary = self.summary(share(SUMMARY_PERCENT), &mut budget)?;
        let files = list("Files changed", self.files(), share(FILES_PERCENT), &mut budget);
        let commits = list("Commits", self.commits(), share(COMMITS_PERCENT), &mut budget);
        let failures = list("What failed", self.failures(&turns)?, share(FAILURES_PERCENT), &mut budget);

        let mut decisions = self.decisions(&turns, goal_position)?;
        let needed: usize = decisions.iter().map(|item| tokens(&item.line)).sum();
        let reserved = (needed * 5 / 4).min(share(DECISIONS_PERCENT)).min(budget.0 / 2);
        budget.0 -= reserved;
        let (latest, whole_from) = self.latest_turns(&turns, goal_position, &mut budget)?;
        budget.0 += reserved;
        decisions.retain(|item| item.order < whole_from);
        let decisions = list("What the person decided", decisions, budget.0, &mut budget);
        Ok([heading, goal.unwrap_or_default(), summary, decisions, files, commits, failures, latest].concat())
    }

    fn heading(&self, budget: &mut Budget) -> String {
        let (session, id) = (self.session, one_line(self.short_id, 80));
        let turns = counted(self.turns.last().and_then(|turn| turn.number).unwrap_or(0), "turn");
        let until = session.updated_at.map(|at| format!(" until {}", local_time(at))).unwrap_or_default();
        let fact = |label: &str, value: &Option<String>| {
            Some(format!("- **{label}:** {}\n", code(&one_line(value.as_deref()?, 200))))
        };
        let lines = [
            Some(format!("# Handover: {}\n\n", plain(&one_line(session.title.as_deref().unwrap_or("Untitled"), 80)))),
            Some(format!("- **Session:** {}, {turns}{until}\n", plain(&session.agent))),
            fact("Directory", &session.cwd),
            fact("Branch", &session.git_branch),
            Some(format!("- **More:** {}\n", code(&format!("wakelog show {id} --turn N")))),
        ];
        lines.into_iter().flatten().filter(|line| budget.take(line)).collect()
    }

    /// What the agent wrote for itself at its last compaction. Some agents record only that there was one.
    fn summary(&self, limit: usize, budget: &mut Budget) -> Result<String> {
        const MIN_BYTES: usize = 200;
        let Some(position) = self.last_compaction.filter(|_| limit >= MIN_SUMMARY_TOKENS) else {
            return Ok(String::new());
        };
        let Some(Step { turn, body: Body::Message(message), .. }) = (self.steps)(position..=position)?.pop() else {
            return Ok(String::new());
        };
        let render = |text: &str| {
            format!("\n## The agent's own summary, up to turn {}\n\n{}\n", turn.unwrap_or(0), fenced("summary", text))
        };
        let summary = (message.text.len() >= MIN_BYTES).then(|| budget.take_shortened(&message.text, limit, render));
        Ok(summary.flatten().unwrap_or_default())
    }

    fn files(&self) -> Vec<Item> {
        let line = |file: &ChangedFile| {
            let summary = file.summary().map(|summary| format!(" ({summary})")).unwrap_or_default();
            format!("- {}{summary}\n", code(&short_target(&file.path, self.session.cwd.as_deref(), 200)))
        };
        (0..).zip(&self.changes.files).map(|(order, file)| Item { order, line: line(file) }).collect()
    }

    /// Pull requests, and then the latest commits.
    fn commits(&self) -> Vec<Item> {
        let words = |words: [Option<&String>; 2]| {
            code(&one_line(&words.into_iter().flatten().cloned().collect::<Vec<_>>().join(" "), 200))
        };
        let requests = self
            .changes
            .pull_requests
            .iter()
            .map(|request| format!("- Pull request {}\n", words([Some(&request.url), request.title.as_ref()])));
        let lines = self
            .changes
            .commits
            .iter()
            .map(|commit| format!("- {}\n", words([commit.hash.as_ref(), commit.subject.as_ref()])))
            .chain(requests);
        let items: Vec<_> = (0..).zip(lines).map(|(order, line)| Item { order, line }).collect();
        items.into_iter().rev().collect()
    }

    /// Each thing that failed, once: commands before other calls, those never seen to succeed first, then the latest.
    fn failures(&self, turns: &[&Turn]) -> Result<Vec<Item>> {
        const MOST: usize = 100;
        let failures = turns.iter().flat_map(|turn| turn.failures.iter().map(move |failure| (turn, failure)));
        // A read or an edit that worked at a later try says nothing about the work.
        let mut failures: Vec<_> = failures
            .filter(|(_, failure)| failure.tool_kind == CallKind::Shell || failure.succeeded_at.is_none())
            .collect();
        failures
            .sort_by_key(|(_, it)| (it.tool_kind != CallKind::Shell, it.succeeded_at.is_some(), Reverse(it.position)));
        let (mut items, mut seen) = (Vec::new(), HashSet::new());
        for (turn, failure) in failures.into_iter().take(MOST) {
            let step = (self.steps)(failure.position..=failure.position)?.pop();
            let Some(Body::ToolCall(call)) = step.map(|step| step.body) else { continue };
            let described = self.describe(&call);
            // A search or a test such as `grep` or `diff -q` answers "no" with exit code 1 and no error.
            let errors = errors_of(&call, 1);
            if (call.exit_code != Some(1) || !errors.is_empty()) && seen.insert(described.clone()) {
                let later = if failure.succeeded_at.is_some() { " (passed later)" } else { "" };
                let line = format!("- {}: {described}{later}{errors}\n", label(turn));
                items.push(Item { order: failure.position, line });
            }
        }
        Ok(items)
    }

    fn describe(&self, call: &ToolCall) -> String {
        let target = call.target.as_deref().map(|target| short_target(target, self.session.cwd.as_deref(), 120));
        code(&(one_line(&call.name, 60) + &target.map(|target| format!(": {target}")).unwrap_or_default()))
    }

    /// As many of the last steps as fit, and the position from which none is left out.
    fn latest_turns(&self, turns: &[&Turn], goal: Option<u64>, budget: &mut Budget) -> Result<(String, u64)> {
        const HEADING: &str = "\n## Latest turns\n";
        const OMISSION: &str = "\n(Its earlier steps are left out.)\n";
        let (mut blocks, mut whole_from) = (Vec::new(), u64::MAX);
        if !budget.take(&[HEADING, OMISSION].concat()) {
            return Ok((String::new(), whole_from));
        }
        for turn in turns.iter().rev() {
            let state = turn.interruption().map(|state| format!(" ({state})")).unwrap_or_default();
            let opening = |prompt: &str| format!("\n### {}{state}\n\n{}\n", label(turn), fenced("prompt", prompt));
            let prompt =
                if goal == Some(turn.position) { "(The goal above.)" } else { turn.prompt.as_deref().unwrap_or("…") };
            let Some(opening) = budget.take_shortened(prompt, budget.0 / 2, opening) else { break };
            let is_whole = self.add_work(turn, &mut blocks, budget)?;
            blocks.extend((!is_whole).then(|| OMISSION.to_owned()));
            blocks.push(opening);
            if !is_whole {
                break;
            }
            whole_from = turn.position;
        }
        blocks.extend((!blocks.is_empty()).then(|| HEADING.to_owned()));
        let mut text = String::new();
        for block in blocks.iter().rev() {
            // A list starts after a blank line, and its items need none between them.
            let is_in_list = text.trim_end().rsplit('\n').next().is_some_and(|line| line.starts_with("- "));
            text.push_str(
                block.strip_prefix('\n').filter(|item| is_in_list && item.starts_with("- ")).unwrap_or(block),
            );
        }
        Ok((text, whole_from))
    }

    /// Adds the steps after a turn's prompt, the last first. Returns whether all of them fit.
    fn add_work(&self, turn: &Turn, blocks: &mut Vec<String>, budget: &mut Budget) -> Result<bool> {
        let (first, mut last) = (turn.position + u64::from(turn.prompt.is_some()), turn.last_position);
        while last >= first {
            let start = last.saturating_sub(PAGE - 1).max(first);
            for step in (self.steps)(start..=last)?.iter().rev().filter(|step| !step.withdrawn) {
                let block = match &step.body {
                    Body::Message(message) if matches!(message.role, Role::Thinking | Role::System) => continue,
                    Body::Message(message) => {
                        let kind = if message.role == Role::Assistant { "reply" } else { "prompt" };
                        budget.take_shortened(&message.text, budget.0, |text| format!("\n{}\n", fenced(kind, text)))
                    }
                    Body::ToolCall(call) => {
                        let outcome = outcome(call.status, call.exit_code);
                        Some(format!("\n- {}{outcome}{}\n", self.describe(call), errors_of(call, 3)))
                            .filter(|line| budget.take(line))
                    }
                };
                let Some(block) = block else { return Ok(false) };
                blocks.push(block);
            }
            last = start - 1;
        }
        Ok(true)
    }
}

/// A section with as many of `items` as fit in `limit`. They are given in order of importance.
fn list(heading: &str, items: Vec<Item>, limit: usize, budget: &mut Budget) -> String {
    let (heading, count) = (format!("\n## {heading}\n\n"), items.len());
    let more = |left_out: usize| format!("- and {left_out} more\n");
    let mut room = Budget(limit.min(budget.0));
    if !room.take(&(heading.clone() + &more(count))) {
        return String::new();
    }
    let mut kept: Vec<Item> = items.into_iter().filter(|item| room.take(&item.line)).collect();
    if kept.is_empty() {
        return String::new();
    }
    budget.0 -= limit.min(budget.0) - room.0;
    kept.sort_by_key(|item| item.order);
    let more = (kept.len() < count).then(|| more(count - kept.len()));
    [heading].into_iter().chain(kept.into_iter().map(|item| item.line)).chain(more).collect()
}

/// Some terminals paste a line break as a carriage return.
fn fenced(kind: &str, text: &str) -> String {
    code_block(&text.replace("\r\n", "\n").replace('\r', "\n"), kind)
}

fn label(turn: &Turn) -> String {
    turn.number.map_or_else(|| "At the start".to_owned(), |number| format!("Turn {number}"))
}

fn errors_of(call: &ToolCall, count: usize) -> String {
    let result = call.result.as_deref().filter(|_| call.status == CallStatus::Error).unwrap_or_default();
    let lines: Vec<_> = error_lines(result, count).into_iter().map(|line| code(&one_line(line, 160))).collect();
    if lines.is_empty() { String::new() } else { format!(" → {}", lines.join(" ")) }
}
