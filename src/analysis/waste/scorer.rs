//! Shows each step to every pattern, and keeps account of what they find.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::patterns::{Finding, Pattern, Rules};
use super::score::{Evidence, PatternScore, Score};
use super::step::{Index, Step};
use super::unexplained::Failures;

/// What was found of each step, by each rule. A step's first rule comes first.
type Ledger = BTreeMap<(Index, usize), Rc<str>>;

pub(super) struct Scorer<'r> {
    rules: &'r Rules,
    /// One for each rule, for the present turn.
    patterns: Vec<Box<dyn Pattern>>,
    /// Each step's position in the session.
    positions: Vec<u64>,
    ledger: Ledger,
    failures: Failures,
}

impl<'r> Scorer<'r> {
    pub fn new(rules: &'r Rules) -> Self {
        let mut scorer = Self {
            rules,
            patterns: Vec::new(),
            positions: Vec::new(),
            ledger: Ledger::new(),
            failures: Failures::default(),
        };
        scorer.begin_turn(false);
        scorer
    }

    /// `concluded` says whether the agent ended the last turn itself, and was not cut short.
    pub fn begin_turn(&mut self, concluded: bool) {
        if concluded {
            enter(&mut self.ledger, self.patterns.iter().map(|pattern| pattern.at_end()));
        }
        self.patterns = self.rules.0.iter().map(|rule| rule.start()).collect();
    }

    pub fn step(&mut self, step: &Step, position: u64) {
        self.positions.push(position);
        self.failures.see(step);
        enter(&mut self.ledger, self.patterns.iter_mut().map(|pattern| pattern.step(step)));
    }

    /// A turn that has `concluded` may yet go on, so what follows from its end is not kept.
    pub fn score(&self, concluded: bool) -> Score {
        let mut ledger = self.ledger.clone();
        if concluded {
            enter(&mut ledger, self.patterns.iter().map(|pattern| pattern.at_end()));
        }
        let mut patterns: Vec<_> = self.rules.0.iter().map(PatternScore::new).collect();
        let mut charged = Vec::new();
        for (&(index, rule), evidence) in &ledger {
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
        let is_explained = |index| ledger.range((index, 0)..(index + 1, 0)).next().is_some();
        let unexplained = self.failures.unexplained(is_explained, |index| self.positions[index]);
        let mut score = Score::new(self.positions.clone(), charged, patterns, unexplained);
        score.has_concluded = concluded;
        score
    }
}

/// `findings` has an item for each rule.
fn enter(ledger: &mut Ledger, findings: impl Iterator<Item = Option<Finding>>) {
    for (rule, finding) in findings.enumerate() {
        let Some(Finding { steps, evidence }) = finding else { continue };
        let evidence = Rc::<str>::from(evidence);
        for index in steps {
            ledger.entry((index, rule)).or_insert_with(|| evidence.clone());
        }
    }
}
