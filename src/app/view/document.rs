//! A session as a document: its pages, where its subagents began, and the records behind its steps.

use std::ops::RangeInclusive;

use anyhow::Result;

use super::{Results, Transcript};
use crate::app::InvalidInput;
use crate::model::{CallKind, Json, MediaId, json_without_base64, strings_in};
use crate::query::raw::{self, Picture};
use crate::store::{Activity, Body, Filter, Session, Step, ToolCall};

/// A page has about this many steps. It begins with a turn, unless that would move it by over half a page.
const PAGE_STEPS: u64 = 1000;

/// A page has the whole of each result of up to this size, as long as they fit in its budget.
const MAX_RESULT_BYTES: u64 = 16 << 10;
const PAGE_RESULT_BYTES: u64 = 1 << 20;

pub(crate) struct DocumentPage {
    pub positions: RangeInclusive<u64>,
    /// From 1.
    pub number: u64,
    pub count: u64,
}

/// The first step of a page that may have changed, and the start of the first turn that may have.
pub(crate) struct FirstChange {
    pub position: u64,
    pub turn_start: u64,
}

impl Transcript<'_> {
    /// The page that has this position, or else the last one.
    pub fn page_at(&self, position: u64) -> Result<DocumentPage> {
        let start = |index: u64| -> Result<u64> {
            let usual = index * PAGE_STEPS + 1;
            let turn = self.view.store.start_of_turn_at(self.session.row, usual)?;
            Ok(turn.filter(|&turn| turn + PAGE_STEPS / 2 >= usual).unwrap_or(usual))
        };
        let count = self.last_position.div_ceil(PAGE_STEPS).max(1);
        let mut index = (position.saturating_sub(1) / PAGE_STEPS).min(count - 1);
        if index + 1 < count && start(index + 1)? <= position {
            index += 1;
        }
        let last = if index + 1 < count { start(index + 1)? - 1 } else { self.last_position };
        Ok(DocumentPage { positions: start(index)?..=last, number: index + 1, count })
    }

    /// How much of each result a page of these steps has.
    pub fn results_for(&self, positions: RangeInclusive<u64>) -> Result<Results> {
        let (mut sum, from) = (0, *positions.start());
        let first_too_large = self.view.store.result_sizes(self.session.row, positions)?.into_iter().find(|size| {
            sum += size;
            sum > PAGE_RESULT_BYTES
        });
        Ok(Results::UpTo {
            bytes: first_too_large.map_or(MAX_RESULT_BYTES, |size| MAX_RESULT_BYTES.min(size - 1)),
            from,
        })
    }

    /// `None` if neither the session nor a subagent changed after `seen`.
    pub fn first_change(&self, seen: i64, page: &DocumentPage) -> Result<Option<FirstChange>> {
        let (store, row) = (&self.view.store, self.session.row);
        let changed = store.sessions_changed_after(seen)?;
        if !store.session_tree(row)?.iter().any(|member| changed.contains(member)) {
            return Ok(None);
        }
        let steps = store.steps_changed(&self.session, seen, self.seen)?;
        let first = steps.iter().map(|step| step.position).find(|position| page.positions.contains(position));
        // A new prompt also ends the turn before it.
        let before = first.map_or(*page.positions.end(), |first| first - 1);
        let turn_start = store.start_of_turn_at(row, before)?.unwrap_or(1).max(*page.positions.start());
        Ok(Some(FirstChange { position: before + 1, turn_start }))
    }

    /// The nearest call after or before a position that failed or was stopped.
    pub fn failure_from(&self, position: u64, is_forward: bool) -> Result<Option<u64>> {
        Ok(self.view.store.failure_from(self.session.row, position, is_forward)?)
    }

    /// Whether it or a subagent is running now.
    pub fn activity(&self) -> Result<Option<Activity>> {
        let filter = Filter { sessions: Some(self.view.store.session_tree(self.session.row)?), ..Filter::default() };
        Ok(self.view.store.running_sessions(&filter)?.into_iter().map(|(_, activity)| activity).min())
    }

    /// The subagents that began during these consecutive steps, each with the position of the step that started it.
    pub fn subagents_among(&self, steps: &[Step]) -> Result<Vec<(u64, Session)>> {
        let (store, mut placed) = (&self.view.store, Vec::new());
        let after = steps.last().map_or(0, |last| last.position + 1);
        let end = store.steps(&self.session, after..=after).next().transpose()?.and_then(|next| next.at);
        for subagent in store.subagents(&self.session)? {
            let start = store.own_start(subagent.row)?.filter(|&start| end.is_none_or(|end| start < end));
            let Some(last) = steps.iter().rposition(|step| step.at.is_some() && step.at <= start) else { continue };
            let task = self.view.masked(store.prompt_of(subagent.row, 1)?.unwrap_or_default());
            let names_it = |call: &ToolCall| {
                strings_in(call.input()).any(|text| !task.is_empty() && text.trim() == task.trim())
                    || call.result.as_ref().is_some_and(|result| result.contains(&subagent.native_id))
            };
            let in_turn = steps[..=last].iter().rev().take_while(|step| step.turn == steps[last].turn);
            let calls = Vec::from_iter(in_turn.filter_map(|step| match &step.body {
                Body::ToolCall(call) if call.kind == CallKind::Agent => Some((step.position, call)),
                _ => None,
            }));
            let call = calls.iter().find(|(_, call)| names_it(call)).or(calls.first());
            placed.push((call.map_or(steps[last].position, |(position, _)| *position), self.view.masked(subagent)));
        }
        Ok(placed)
    }

    pub fn step(&self, position: u64) -> Result<Step> {
        let missing =
            || InvalidInput(format!("there is no step {position}: this session ends with step {}", self.last_position));
        self.steps(position.max(1)..=position).next().unwrap_or_else(|| Err(missing().into()))
    }

    /// The records that a step was read from, as the agent wrote them but for media and masked secrets.
    pub fn raw_records(&self, position: u64) -> Result<Vec<String>> {
        let (store, secrets) = (&self.view.store, self.view.secrets);
        let Some(step) = store.steps(&self.session, position..=position).next().transpose()? else {
            return Ok(Vec::new());
        };
        let masked = |record: String| match serde_json::from_str::<Json>(&record) {
            Ok(json) => secrets.json(json_without_base64(json).text()).into_owned(),
            Err(_) => secrets.text(&record).into_owned(),
        };
        Ok(raw::records(store, self.session.row, &step)?.into_iter().map(masked).collect())
    }

    pub fn picture(&self, position: u64, id: MediaId) -> Result<Option<Picture>> {
        raw::picture(&self.view.store, self.session.row, position, id)
    }
}
