//! A call fails because of how it was made: a guessed path, a wrong argument, or an edit that does not apply.

use super::{Definition, Event, Finding, Pattern, Step, Weight, start};
use crate::analysis::waste::failure::Failure;
use crate::analysis::waste::output;
use crate::analysis::waste::shell::Action;
use crate::analysis::waste::words::subject;
use crate::model::CallKind;

pub(super) const DEFINITION: Definition = Definition {
    name: "INVALID_CALL",
    advice: "Look before you call: list the folder, read the file, or check the usage.",
    instruction: "Do not guess paths or flags. Read a file before you edit it, and give enough of its text to match once.",
    weight: Weight::Cost,
    start: start::<InvalidCall>,
};

/// What a shell or a program says when a command line is wrong, in lower case.
const COMPLAINTS: [&str; 16] = [
    "no such file or directory",
    "jq: error",
    "no matches found",
    "syntax error",
    "syntaxerror",
    "parse error",
    "unknown flag",
    "unknown option",
    "unknown command",
    "unknown revision",
    "unknown json field",
    "unrecognized",
    "invalid option",
    "illegal option",
    "unexpected argument",
    "did not match any",
];

#[derive(Default)]
struct InvalidCall {
    /// The finding for the latest step, if it has one.
    latest: Option<Finding>,
}

impl Pattern for InvalidCall {
    fn step(&mut self, step: &Step) -> Option<Finding> {
        self.latest = step.failure().filter(|failure| is_invalid(step, failure)).map(|failure| {
            let call = subject(step.kind, &step.tool, Some(&step.target));
            Finding::at(step, format!("{call} failed: {}", failure.describe()))
        });
        self.latest.clone()
    }

    /// An agent may cancel the calls that were issued together with one that failed.
    fn event(&mut self, event: &Event) -> Option<Finding> {
        let Event::Cancelled(position) = *event else { return None };
        self.latest
            .clone()
            .filter(|it| it.steps == [position - 1])
            .map(|cause| self.latest.insert(Finding { steps: vec![position], ..cause }).clone())
    }
}

fn is_invalid(step: &Step, failure: &Failure) -> bool {
    match step.kind {
        _ if failure.is_transient || step.does(Action::Wait) => false,
        CallKind::Read | CallKind::Search | CallKind::Edit | CallKind::Other => true,
        CallKind::Shell if step.does(Action::Probe) => false,
        CallKind::Shell if failure.missing.is_some() => true,
        // A search of several paths has done its job if it has results from the others.
        CallKind::Shell if step.does(Action::Search) && has_results(step) => false,
        // A test prints what it likes, and `ls` is how an agent asks whether a file exists.
        CallKind::Shell if step.does(Action::Test) || step.target.starts_with("ls ") => false,
        CallKind::Shell => {
            let line = failure.describe().to_lowercase();
            step.does_only(&[Action::Edit]) || COMPLAINTS.iter().any(|it| line.contains(it))
        }
        CallKind::Web | CallKind::Agent => false,
    }
}

fn has_results(step: &Step) -> bool {
    output::lines(step.result.as_deref().unwrap_or_default()).nth(2).is_some()
}
