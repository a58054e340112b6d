//! The patterns of waste. To add one, write a module like its neighbours and list it in `BUILT_IN`.

mod blind_retry;
mod busy_poll;
mod cache_rebuild;
mod corrected_work;
mod custom;
mod discarded_edit;
mod edit_misfire;
mod edit_revert;
mod env_blindness;
mod failure_streak;
mod fix_loop;
mod invalid_call;
mod missed_search;
mod red_test_skipped;
mod redundant_read;
mod rejected_call;
mod repeated_check;
mod repeated_search;
mod reread_after_compaction;
mod reread_in_context;
mod rework_loop;
mod scripted_edit_loop;
mod syntax_only_verification;
mod unresolved_failure;

pub(super) use cache_rebuild::remedy as rebuild_remedy;
pub(crate) use custom::CustomPattern;

use super::authorship::Removal;
use super::step::{Index, Step};
use crate::store::ToolCall;

pub(super) const CACHE_REBUILD: &str = cache_rebuild::DEFINITION.name;
pub(crate) const CORRECTED_WORK: &str = corrected_work::DEFINITION.name;

/// A step that matches several patterns is charged to the first of them.
const BUILT_IN: [Definition; 23] = [
    blind_retry::DEFINITION,
    redundant_read::DEFINITION,
    repeated_search::DEFINITION,
    edit_misfire::DEFINITION,
    edit_revert::DEFINITION,
    rework_loop::DEFINITION,
    failure_streak::DEFINITION,
    busy_poll::DEFINITION,
    env_blindness::DEFINITION,
    syntax_only_verification::DEFINITION,
    scripted_edit_loop::DEFINITION,
    corrected_work::DEFINITION,
    reread_after_compaction::DEFINITION,
    rejected_call::DEFINITION,
    discarded_edit::DEFINITION,
    invalid_call::DEFINITION,
    missed_search::DEFINITION,
    repeated_check::DEFINITION,
    fix_loop::DEFINITION,
    cache_rebuild::DEFINITION,
    reread_in_context::DEFINITION,
    red_test_skipped::DEFINITION,
    unresolved_failure::DEFINITION,
];

/// Receives the steps of one turn in order. Each turn gets a new instance, since a prompt may change anything.
pub(super) trait Pattern {
    fn step(&mut self, _: &Step) -> Option<Finding> {
        None
    }

    fn event(&mut self, _: &Event) -> Option<Finding> {
        None
    }

    /// Whether one instance follows the whole session instead.
    fn spans_turns(&self) -> bool {
        false
    }

    /// Whether its advice is left out for a step that another pattern has found.
    fn gives_way(&self) -> bool {
        false
    }

    /// The finding to report if the agent ends its turn now.
    fn at_end(&self) -> Option<Finding> {
        None
    }
}

/// Something that happens between steps.
pub(super) enum Event<'a> {
    /// The message that opens a turn.
    Prompt(&'a str),
    Reply(&'a str),
    Compaction,
    /// These calls are no steps. Each comes with its position.
    Denied(u64, &'a ToolCall),
    Cancelled(u64),
    Undone(u64),
}

#[derive(Clone)]
pub(super) struct Finding {
    /// Positions in the session.
    pub steps: Vec<u64>,
    /// What happened, in a sentence. Findings with equal text are shown as one.
    pub evidence: String,
}

impl Finding {
    fn at(step: &Step, evidence: String) -> Self {
        Self { steps: vec![step.position], evidence }
    }

    /// The edits that a step took out, and that step too if it did little else.
    fn of_removals(step: &Step, removals: &[&Removal], evidence: String) -> Self {
        let undoing = removals.iter().all(|it| it.only_removes).then_some(step.position);
        Self { steps: removals.iter().map(|it| it.position).chain(undoing).collect(), evidence }
    }
}

/// What a pattern's findings count toward.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Weight {
    /// Nothing. They mark a risk, or steps that are too often justified.
    Advice,
    /// Only the cost of the waste. They are single slips or no steps at all, and no reason for an alert.
    Cost,
    /// The cost and the rate.
    Rate,
}

struct Definition {
    name: &'static str,
    /// What to tell the agent.
    advice: &'static str,
    /// A standing rule that would prevent it, for a project's instructions file.
    instruction: &'static str,
    weight: Weight,
    start: fn() -> Box<dyn Pattern>,
}

fn start<P: Pattern + Default + 'static>() -> Box<dyn Pattern> {
    Box::<P>::default()
}

/// An enabled pattern.
#[derive(Clone, Debug)]
pub(super) struct Rule {
    pub name: String,
    pub advice: String,
    pub instruction: String,
    pub weight: Weight,
    source: Source,
}

#[derive(Clone, Debug)]
enum Source {
    BuiltIn(fn() -> Box<dyn Pattern>),
    Custom(CustomPattern),
}

impl Rule {
    pub fn start(&self) -> Box<dyn Pattern> {
        match &self.source {
            Source::BuiltIn(start) => start(),
            Source::Custom(pattern) => pattern.start(),
        }
    }
}

/// The enabled patterns, in the order in which they are charged.
#[derive(Clone, Debug)]
pub(crate) struct Rules(pub(super) Vec<Rule>);

impl Default for Rules {
    fn default() -> Self {
        let rule = |Definition { name, advice, instruction, weight, start }| Rule {
            name: name.to_owned(),
            advice: advice.to_owned(),
            instruction: instruction.to_owned(),
            weight,
            source: Source::BuiltIn(start),
        };
        Self(BUILT_IN.map(rule).into())
    }
}

impl Rules {
    pub fn add(&mut self, pattern: CustomPattern) -> Result<(), String> {
        let (name, advice) = (pattern.name.clone(), pattern.advice.clone());
        if self.index_of(&name).is_ok() {
            return Err(format!("there is already a pattern named {name}; choose another name"));
        }
        self.0.push(Rule {
            name,
            instruction: advice.clone(),
            advice,
            weight: Weight::Rate,
            source: Source::Custom(pattern),
        });
        Ok(())
    }

    pub fn set_charged(&mut self, name: &str, charged: bool) -> Result<(), String> {
        self.index_of(name).map(|index| self.0[index].weight = if charged { Weight::Rate } else { Weight::Advice })
    }

    pub fn switch_off(&mut self, names: &[String]) -> Result<(), String> {
        names.iter().try_for_each(|name| self.index_of(name).map(drop))?;
        self.0.retain(|rule| !names.iter().any(|name| name.eq_ignore_ascii_case(&rule.name)));
        Ok(())
    }

    fn index_of(&self, name: &str) -> Result<usize, String> {
        self.0.iter().position(|rule| rule.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
            let known: Vec<&str> = self.0.iter().map(|rule| rule.name.as_str()).collect();
            format!("there is no pattern named {name:?}; the patterns are {}", known.join(", "))
        })
    }
}
