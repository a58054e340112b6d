//! A pattern defined in the settings. It matches the steps that meet all of its conditions.

use regex::Regex;

use super::{Finding, Pattern, Step};
use crate::model::CallKind;

#[derive(Clone, Debug)]
pub(crate) struct CustomPattern {
    pub name: String,
    pub advice: String,
    pub kind: Option<CallKind>,
    pub tool: Option<Regex>,
    pub target: Option<Regex>,
    pub result: Option<Regex>,
    pub failed: Option<bool>,
    /// How many matches in a turn are not charged.
    pub allow: u32,
}

impl CustomPattern {
    pub(super) fn start(&self) -> Box<dyn Pattern> {
        Box::new(self.clone())
    }
}

impl Pattern for CustomPattern {
    fn step(&mut self, step: &Step) -> Option<Finding> {
        let finds = |regex: &Option<Regex>, text| regex.as_ref().is_none_or(|it| it.is_match(text));
        let matches = self.kind.is_none_or(|kind| kind == step.kind)
            && self.failed.is_none_or(|failed| failed == step.failure().is_some())
            && finds(&self.tool, &step.tool)
            && finds(&self.target, &step.target)
            && finds(&self.result, step.result.as_deref().unwrap_or_default());
        if matches && self.allow > 0 {
            self.allow -= 1;
            return None;
        }
        matches.then(|| Finding::at(step, format!("{} matched", step.quoted())))
    }
}
