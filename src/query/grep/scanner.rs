//! Scans ranges of steps on one worker thread.

use std::sync::atomic::{AtomicBool, Ordering};

use super::{Found, Line, Pattern, StepRange, attachments};
use crate::query::FullResults;
use crate::query::scope::searchable_text;
use crate::query::{Location, Place, Scope};
use crate::store::{Ownership, Passage, Result, Store};

pub(super) struct Scanner<'a> {
    pub store: &'a Store,
    pub pattern: &'a Pattern,
    pub scope: &'a Scope,
    is_cancelled: &'a AtomicBool,
    results: FullResults<'a>,
}

impl<'a> Scanner<'a> {
    pub fn new(store: &'a Store, pattern: &'a Pattern, scope: &'a Scope, is_cancelled: &'a AtomicBool) -> Self {
        let results = FullResults::with_prefilter(store, |encoded| pattern.may_be_in(encoded));
        Self { store, pattern, scope, is_cancelled, results }
    }

    /// Whether the caller wants no more matches.
    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Ordering::Relaxed)
    }

    pub fn scan(&mut self, range: &StepRange, report: &mut dyn FnMut(Found)) -> Result<()> {
        let mut session = None;
        for page in Passage::pages(range.positions.clone()) {
            if self.is_cancelled() {
                return Ok(());
            }
            for passage in self.store.passages_at(range.session, page, &self.scope.filter)? {
                let is_copy = !self.should_report(&passage);
                if is_copy && passage.ownership == Ownership::Shared {
                    continue;
                }
                let in_text = (Place::of(passage.role), self.lines_in_text(&passage));
                let in_result = (Place::Result, self.lines_in_result(&passage));
                for (place, lines) in [in_text, in_result].into_iter().filter(|(_, lines)| !lines.is_empty()) {
                    if session.is_none() {
                        session = self.store.session(range.session)?;
                    }
                    // The session was forgotten during the scan.
                    let Some(session) = session.clone() else { return Ok(()) };
                    report(Found {
                        location: Location::within(session, place).at(&passage),
                        lines,
                        copied_into: is_copy.then_some(range.session),
                    });
                }
            }
        }
        if range.is_last && self.scope.includes(Place::Result) {
            attachments::scan(self, range.session, report)?;
        }
        Ok(())
    }

    /// Whether this copy of the step is the one to report.
    pub fn should_report(&self, passage: &Passage) -> bool {
        passage.ownership == Ownership::Own || self.scope.session.is_some()
    }

    /// The matching lines of a tool's output.
    pub fn lines_in(&self, output: &str, first: u64) -> Vec<Line> {
        if !self.pattern.may_match(output) {
            return Vec::new();
        }
        self.pattern.lines(&self.scope.secrets.text(output), first)
    }

    fn lines_in_text(&self, passage: &Passage) -> Vec<Line> {
        let may_match = |text: &String| match passage.role {
            Some(_) => self.pattern.may_match(text),
            None => self.pattern.may_be_in(text.as_bytes()),
        };
        if self.scope.includes(Place::of(passage.role)) && passage.text.as_ref().is_some_and(may_match) {
            self.pattern.lines(&searchable_text(passage, self.scope.secrets), 1)
        } else {
            Vec::new()
        }
    }

    fn lines_in_result(&mut self, passage: &Passage) -> Vec<Line> {
        let result = self.scope.includes(Place::Result).then(|| self.results.of(passage)).flatten();
        result.map(|result| self.lines_in(&result, 1)).unwrap_or_default()
    }
}
