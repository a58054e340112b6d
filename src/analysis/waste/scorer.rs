//! Passes each step to every pattern, and collects their findings.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::patterns::{Finding, Pattern, Rules};
use super::score::{Evidence, PatternScore, Score};
use super::step::{Index, Step};
use super::unexplained::Failures;

/// Evidence by step and rule index, so that a step's findings sort in rule order.
type EvidenceMap = BTreeMap<(Index, usize), Rc<str>>;

pub(super) struct Scorer<'r> {
    rules: &'r Rules,
    /// One instance for each rule, for the current turn.
    patterns: Vec<Box<dyn Pattern>>,
    /// Each step's position in the session.
    positions: Vec<u64>,
    found: EvidenceMap,
    failures: Failures,
}

impl<'r> Scorer<'r> {
    pub fn new(rules: &'r Rules) -> Self {
        let mut scorer = Self {
            rules,
            patterns: Vec::new(),
            positions: Vec::new(),
            found: EvidenceMap::new(),
            failures: Failures::default(),
        };
        scorer.begin_turn(false);
        scorer
    }

    /// `concluded` is true if the agent ended the previous turn itself, without being interrupted.
    pub fn begin_turn(&mut self, concluded: bool) {
        if concluded {
            record_findings(&mut self.found, self.patterns.iter().map(|pattern| pattern.at_end()));
        }
        self.patterns = self.rules.0.iter().map(|rule| rule.start()).collect();
    }

    pub fn step(&mut self, step: &Step, position: u64) {
        self.positions.push(position);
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
        let mut charged = Vec::new();
        for (&(index, rule), evidence) in &found {
            let (pattern, position) = (&mut patterns[rule], self.positions[index]);
            if pattern.charged {
                if charged.last() == Some(&index) {
                    continue;
                }
                charged.push(index);
            }
            pattern.steps.push(position);
            match pattern.findings.last_mut().filter(|last| last.evidence == **evidence) {
                Some(last) => last.steps.push(position),
                None => pattern.findings.push(Evidence { evidence: evidence.to_string(), steps: vec![position] }),
            }
        }
        let is_explained = |index| found.range((index, 0)..(index + 1, 0)).next().is_some();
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
        for index in steps {
            found.entry((index, rule)).or_insert_with(|| evidence.clone());
        }
    }
}
