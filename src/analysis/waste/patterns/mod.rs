//! The patterns of waste. To add one, write a module like its neighbours and list it in `BUILT_IN`.

mod blind_retry;
mod busy_poll;
mod custom;
mod edit_misfire;
mod edit_revert;
mod env_blindness;
mod failure_streak;
mod red_test_skipped;
mod redundant_read;
mod repeated_search;
mod rework_loop;
mod syntax_only_verification;
mod unresolved_failure;

pub(crate) use custom::CustomPattern;

use super::step::{Index, Step};

/// A step that matches several patterns is charged to the first of them.
const BUILT_IN: [Definition; 12] = [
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
    red_test_skipped::DEFINITION,
    unresolved_failure::DEFINITION,
];

/// Receives the steps of one turn in order. Each turn gets a new instance, since a prompt may change anything.
pub(super) trait Pattern {
    fn step(&mut self, step: &Step) -> Option<Finding>;

    /// The finding to report if the agent ends its turn now.
    fn at_end(&self) -> Option<Finding> {
        None
    }
}

#[derive(Clone)]
pub(super) struct Finding {
    pub steps: Vec<Index>,
    /// What happened, in a sentence. Findings with equal text are shown as one.
    pub evidence: String,
}

impl Finding {
    fn at(step: &Step, evidence: String) -> Self {
        Self { steps: vec![step.index], evidence }
    }
}

struct Definition {
    name: &'static str,
    /// What to tell the agent.
    advice: &'static str,
    /// Whether its steps count toward the rate.
    charged: bool,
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
    pub charged: bool,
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
        let rule = |Definition { name, advice, charged, start }| Rule {
            name: name.to_owned(),
            advice: advice.to_owned(),
            charged,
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
        self.0.push(Rule { name, advice, charged: true, source: Source::Custom(pattern) });
        Ok(())
    }

    pub fn set_charged(&mut self, name: &str, charged: bool) -> Result<(), String> {
        self.index_of(name).map(|index| self.0[index].charged = charged)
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
