//! Reading, following and exporting one session.

use std::cell::RefCell;
use std::io::Write;
use std::ops::RangeInclusive;

use anyhow::Result;
use serde::ser::{Error, SerializeSeq};
use serde::{Serialize, Serializer};

use super::{Page, Paging, View};
use crate::export::markdown::Document;
use crate::model::CallStatus;
use crate::query::{FullResults, Outputs, diffs_in, readable_input};
use crate::store::{Body, CommitWaiter, Listed, Session, Step, ToolCall, Wake};

/// How much of each tool result to return.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Results {
    /// The two ends that a row holds.
    Ends,
    /// The whole of a failure, whose error may lie between the ends, and the ends of any other.
    Failures,
    /// The whole of any that has at most this many bytes, from this position on.
    UpTo { bytes: u64, from: u64 },
    /// All of it, read back from the stored original.
    Whole,
}

/// One session, open for reading.
pub(crate) struct Transcript<'v> {
    pub(super) view: &'v View,
    /// Not masked, because it is used to look things up.
    pub(super) session: Session,
    /// The position of the last step when the session was opened.
    pub last_position: u64,
    /// The last change of the archive that it has covered.
    pub seen: i64,
    results: RefCell<ResultReader<'v>>,
    diffs: Diffs<'v>,
}

/// Which diffs calls get.
enum Diffs<'v> {
    None,
    AsAsked,
    /// Reads what results recorded of their edits.
    AsApplied(Box<RefCell<FullResults<'v>>>),
}

enum ResultReader<'v> {
    Ends,
    Failures(FullResults<'v>),
    UpTo { bytes: u64, from: u64, results: FullResults<'v> },
    Whole(Outputs<'v>),
}

/// A whole session. Its steps are read while it is serialized.
#[derive(Serialize)]
pub(crate) struct Export<'v> {
    #[serde(flatten)]
    session: Session,
    subagent_ids: Vec<String>,
    #[serde(serialize_with = "serialize_steps")]
    steps: Transcript<'v>,
}

/// A result's length does not tell, since masking changes it.
fn is_cut(result: &str) -> bool {
    result.lines().any(|line| line.starts_with("[… ") && line.ends_with(" bytes …]"))
}

fn serialize_steps<S: Serializer>(transcript: &Transcript, serializer: S) -> Result<S::Ok, S::Error> {
    let mut list = serializer.serialize_seq(None)?;
    for step in transcript.steps(1..=u64::MAX) {
        list.serialize_element(&step.map_err(|error| S::Error::custom(format_args!("{error:#}")))?)?;
    }
    list.end()
}

impl View {
    /// Opens the session that an id, a unique prefix of one, or `last` names.
    pub fn transcript(&self, id: &str, results: Results) -> Result<Transcript<'_>> {
        let store = &self.store;
        let session = self.find_with_steps(id)?;
        let (seen, last_position) =
            store.snapshot(|| anyhow::Ok((store.last_seq()?, store.last_position(session.row)?)))?;
        let results = match results {
            Results::Ends => ResultReader::Ends,
            Results::Failures => ResultReader::Failures(FullResults::new(store)),
            Results::UpTo { bytes, from } => ResultReader::UpTo { bytes, from, results: FullResults::new(store) },
            Results::Whole => ResultReader::Whole(Outputs::of(store, &session)?),
        };
        Ok(Transcript { view: self, session, last_position, seen, results: RefCell::new(results), diffs: Diffs::None })
    }

    /// A call's input with a line for each argument. The lines are masked again, since they put names beside values.
    pub fn readable_input(&self, call: &ToolCall) -> String {
        self.masked(readable_input(call.input()))
    }

    /// A whole session, for JSON.
    pub fn export(&self, id: &str) -> Result<Export<'_>> {
        let transcript = self.transcript(id, Results::Whole)?;
        Ok(Export {
            session: transcript.session(),
            subagent_ids: transcript.subagents()?.into_iter().map(|subagent| subagent.id).collect(),
            steps: transcript,
        })
    }

    /// `brief` leaves out thinking, injected text, and the input and results of tools.
    pub fn export_markdown(&self, id: &str, brief: bool, out: &mut dyn Write) -> Result<()> {
        let transcript =
            if brief { self.transcript(id, Results::Ends)? } else { self.transcript(id, Results::Whole)?.with_diffs() };
        let mut document = Document::new(out, brief);
        document.heading(&transcript.session(), &transcript.subagents()?)?;
        transcript.steps(1..=u64::MAX).try_for_each(|step| Ok(document.step(&step?)?))
    }
}

impl Transcript<'_> {
    /// Gives each call of an editing tool its diffs.
    pub fn with_diffs(self) -> Self {
        Self { diffs: Diffs::AsApplied(Box::new(RefCell::new(FullResults::new(&self.view.store)))), ..self }
    }

    /// Gives them diffs from their input alone, which is much faster and often lacks line numbers.
    pub fn with_asked_diffs(self) -> Self {
        Self { diffs: Diffs::AsAsked, ..self }
    }

    pub fn session(&self) -> Session {
        self.view.masked(self.session.clone())
    }

    /// The session with its counts of prompts, calls and tokens.
    pub fn with_totals(&self) -> Result<Listed> {
        Ok(self.view.masked(self.view.store.with_totals(self.session.clone(), None)?))
    }

    /// The direct subagents, oldest first.
    pub fn subagents(&self) -> Result<Vec<Session>> {
        Ok(self.view.masked(self.view.store.subagents(&self.session)?))
    }

    /// The id of the session that this one was forked from, if its transcript says.
    pub fn fork_source(&self) -> Result<Option<String>> {
        Ok(self.view.store.fork_source(&self.session)?)
    }

    /// The steps at these positions, including inherited and withdrawn ones.
    pub fn steps(&self, positions: RangeInclusive<u64>) -> impl Iterator<Item = Result<Step>> {
        self.view.store.steps(&self.session, positions).map(|step| self.complete(step?))
    }

    /// Positions count from 1, so an offset is also the position of the last step skipped.
    pub fn page(&self, paging: Paging) -> Page<'_, Step> {
        Page::new(self.steps((paging.offset as u64).saturating_add(1)..=u64::MAX), paging)
    }

    /// Waits for a commit, and returns the steps that were added or changed. `None` once `commits` says to stop.
    pub fn wait_for_changes(&mut self, commits: &mut CommitWaiter) -> Result<Option<Vec<Step>>> {
        let store = &self.view.store;
        if commits.wait(store, None)? == Wake::Stop {
            return Ok(None);
        }
        let steps = store.snapshot(|| {
            // The lookup fails if the session was forgotten, in which case another may have its row.
            let (session, last) = (store.find_session(&self.session.id)?, store.last_seq()?);
            store.steps_changed(&session, std::mem::replace(&mut self.seen, last), last)
        })?;
        steps.into_iter().map(|step| self.complete(step)).collect::<Result<_>>().map(Some)
    }

    fn complete(&self, mut step: Step) -> Result<Step> {
        match (&mut *self.results.borrow_mut(), &mut step.body) {
            (ResultReader::Whole(_), Body::ToolCall(call)) if self.view.is_team() => {
                let ends = call.result.as_mut().filter(|ends| is_cut(ends));
                ends.into_iter()
                    .for_each(|ends| *ends += "\n[The team's server has only the two ends of this result.]");
            }
            (ResultReader::Whole(outputs), Body::ToolCall(call)) => outputs.fill(call)?,
            (ResultReader::Failures(results), Body::ToolCall(call)) if call.status == CallStatus::Error => {
                // The ends still show something of a result whose original is damaged.
                results.fill(call).unwrap_or_else(|error| tracing::warn!("{error}"));
            }
            (ResultReader::UpTo { bytes, from, results }, Body::ToolCall(call))
                if call.result_bytes <= Some(*bytes) && step.position >= *from =>
            {
                results.fill(call).unwrap_or_else(|error| tracing::warn!("{error}"));
            }
            _ => {}
        }
        if let Body::ToolCall(call) = &mut step.body {
            let diffs = match &self.diffs {
                Diffs::None => Vec::new(),
                Diffs::AsAsked => diffs_in(call, None)?,
                Diffs::AsApplied(results) => diffs_in(call, Some(&mut results.borrow_mut()))?,
            };
            call.diffs = diffs.into_iter().map(|diff| diff.relative_to(self.session.cwd.as_deref())).collect();
        }
        Ok(self.view.masked(step))
    }
}
