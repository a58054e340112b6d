//! Passes each step to every pattern, and collects their findings.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use super::patterns::{Event, Finding, Pattern, Rules, Weight};
use super::score::{Evidence, PatternScore, Score};
use super::step::{Index, Step};
use super::unexplained::Failures;

/// Evidence by position and rule index, so that a step's findings sort in rule order.
type EvidenceMap = BTreeMap<(u64, usize), Rc<str>>;

pub(super) struct Scorer<'r> {
    rules: &'r Rules,
    /// One instance for each rule.
    patterns: Vec<Box<dyn Pattern>>,
    /// Each step's position in the session.
    positions: Vec<u64>,
    found: EvidenceMap,
    failures: Failures,
}

impl<'r> Scorer<'r> {
    pub fn new(rules: &'r Rules) -> Self {
        Self {
            rules,
            patterns: rules.0.iter().map(|rule| rule.start()).collect(),
            positions: Vec::new(),
            found: EvidenceMap::new(),
            failures: Failures::default(),
        }
    }

    /// `concluded` is true if the agent ended the previous turn itself, without being interrupted.
    pub fn begin_turn(&mut self, concluded: bool) {
        if concluded {
            record_findings(&mut self.found, self.patterns.iter().map(|pattern| pattern.at_end()));
        }
        for (pattern, rule) in self.patterns.iter_mut().zip(&self.rules.0).filter(|(it, _)| !it.spans_turns()) {
            *pattern = rule.start();
        }
    }

    pub fn event(&mut self, event: &Event) {
        record_findings(&mut self.found, self.patterns.iter_mut().map(|pattern| pattern.event(event)));
    }

    pub fn step(&mut self, step: &Step) {
        self.positions.push(step.position);
        self.failures.record(step);
        record_findings(&mut self.found, self.patterns.iter_mut().map(|pattern| pattern.step(step)));
    }

    /// End-of-turn findings count in this score but are not saved, since a `concluded` turn may still continue.
    pub fn score(&self, concluded: bool) -> Score {
        let mut found = self.found.clone();
        if concluded {
            record_findings(&mut found, self.patterns.iter().map(|pattern| pattern.at_end()));
        }
        let mut patterns: Vec<_> = self.rules.0.iter().map(PatternScore::new).collect();
        let (mut charged, mut places) = (Vec::new(), HashMap::new());
        let on = |position: u64| found.range((position, 0)..(position + 1, 0)).map(|(&(_, rule), _)| rule);
        let weight = |rule: usize| self.rules.0[rule].weight;
        for (&(position, rule), evidence) in &found {
            // A step is wasted once: by the first of its weightiest patterns.
            let is_exclusive = weight(rule) != Weight::Advice || self.patterns[rule].gives_way();
            if is_exclusive && on(position).min_by_key(|&it| Reverse(weight(it))) != Some(rule) {
                continue;
            }
            let pattern = &mut patterns[rule];
            charged.extend(self.positions.binary_search(&position).ok().filter(|_| pattern.charged));
            pattern.steps.push(position);
            let place = *places.entry((rule, evidence)).or_insert_with(|| {
                pattern.findings.push(Evidence::new(evidence.to_string()));
                pattern.findings.len() - 1
            });
            pattern.findings[place].steps.push(position);
        }
        let is_explained = |index: Index| on(self.positions[index]).any(|rule| weight(rule) != Weight::Cost);
        let unexplained = self.failures.unexplained(is_explained, |index| self.positions[index]);
        let stuck_on = self.failures.stuck_on(|it| charged.binary_search(&it).is_ok(), |index| self.positions[index]);
        let mut score = Score::new(self.positions.clone(), charged, patterns, unexplained);
        (score.has_concluded, score.stuck_on) = (concluded, stuck_on);
        score
    }
}

/// `findings` has an item for each rule.
fn record_findings(found: &mut EvidenceMap, findings: impl Iterator<Item = Option<Finding>>) {
    for (rule, finding) in findings.enumerate() {
        let Some(Finding { steps, evidence }) = finding else { continue };
        let evidence = Rc::<str>::from(evidence);
        for position in steps {
            found.entry((position, rule)).or_insert_with(|| evidence.clone());
        }
    }
}
