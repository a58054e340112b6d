//! Says why one session cost what it did.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::totals::serialize_cost;
use super::turns::Turns;
use super::{By, Ledger, ModelCost, PricedResponse, Rebuild, Report, Request, Totals, report, session_cost};
use crate::model::serialize_time;
use crate::store::{Body, Filter, Result, Session, SessionId, Store, TimedStep};

/// Agents record a result's size in bytes. This is about the mean for code and English.
const BYTES_PER_TOKEN: u64 = 4;

const RESULTS_LISTED: usize = 10;

#[derive(Serialize)]
pub(crate) struct Explanation {
    pub session: Session,
    /// By turn.
    #[serde(flatten)]
    pub report: Report,
    pub models: Vec<ModelCost>,
    /// The most costly first. Each includes its own subagents.
    pub subagents: Vec<SubagentCost>,
    /// Each request of the conversation in order, without those of subagents.
    pub context: Vec<ContextSize>,
    /// The results that were sent most, as tokens times responses.
    pub tool_results: Vec<KeptResult>,
}

#[derive(Serialize)]
pub(crate) struct SubagentCost {
    pub session_id: String,
    pub title: Option<String>,
    /// The turn that started it.
    pub turn: Option<u64>,
    #[serde(flatten)]
    pub totals: Totals,
}

#[derive(Serialize)]
pub(crate) struct ContextSize {
    #[serde(serialize_with = "serialize_time")]
    pub at: Option<Timestamp>,
    pub turn: Option<u64>,
    pub tokens: u64,
    pub after_compaction: bool,
    pub cache_rebuild: Option<Rebuild>,
}

/// A tool's result, which is sent again with every request until a compaction.
#[derive(Serialize)]
pub(crate) struct KeptResult {
    pub position: u64,
    pub turn: Option<u64>,
    pub name: String,
    pub target: Option<String>,
    /// An estimate from its bytes.
    pub tokens: u64,
    /// How many requests held it.
    pub responses: u64,
    /// Its share of what the input of those requests cost.
    #[serde(serialize_with = "serialize_cost")]
    pub cost_usd: Option<f64>,
}

/// `limit` keeps the latest turns.
pub(crate) fn explain(ledger: &mut Ledger, session: Session, limit: Option<usize>) -> Result<Explanation> {
    let (store, row) = (ledger.store, session.row);
    let request = Request { filter: Filter { limit, ..Filter::default() }, by: vec![By::Turn], zone: TimeZone::UTC };
    let (turns, compactions) = (Turns::of(store, row)?, store.compaction_times(row)?);
    let mut requests = ledger.responses(row, &session.agent)?;
    requests.retain(|priced| priced.context_tokens.is_some());
    let context = context(&requests, &turns, &compactions);
    Ok(Explanation {
        report: report(ledger, &request, Some(row))?,
        models: session_cost(ledger, row)?.models,
        subagents: subagents(ledger, row, &turns)?,
        tool_results: kept_results(store, row, &requests, &compactions)?,
        context,
        session,
    })
}

fn subagents(ledger: &mut Ledger, parent: SessionId, turns: &Turns) -> Result<Vec<SubagentCost>> {
    let (store, mut by_child) = (ledger.store, BTreeMap::<SessionId, Totals>::new());
    for labels in store.session_labels(&Filter::default(), Some(parent))? {
        if let [.., child, _] = *store.lineage(labels.row, Some(parent))? {
            let responses = ledger.responses(labels.row, &labels.agent)?;
            *by_child.entry(child).or_default() += responses.iter().map(|priced| priced.totals).sum();
        }
    }
    let mut subagents = Vec::new();
    for (child, totals) in by_child {
        let turn = store.own_start(child)?.and_then(|at| turns.at(at));
        let cost = |child: Session| SubagentCost { session_id: child.id, title: child.title, turn, totals };
        subagents.extend(store.session(child)?.map(cost));
    }
    subagents.sort_by(|one, other| other.totals.cmp_by_cost(&one.totals));
    Ok(subagents)
}

fn context(requests: &[PricedResponse], turns: &Turns, compactions: &[Timestamp]) -> Vec<ContextSize> {
    let mut passed = 0;
    let size = |priced: &PricedResponse| {
        let at = priced.response.at;
        let before = std::mem::replace(&mut passed, compactions.partition_point(|&compacted| Some(compacted) < at));
        ContextSize {
            at,
            turn: turns.of_response(&priced.response),
            tokens: priced.context_tokens.unwrap_or(0),
            after_compaction: passed > before,
            cache_rebuild: priced.rebuild,
        }
    };
    requests.iter().map(size).collect()
}

fn kept_results(
    store: &Store,
    session: SessionId,
    requests: &[PricedResponse],
    compactions: &[Timestamp],
) -> Result<Vec<KeptResult>> {
    let index_by_key: HashMap<_, _> =
        requests.iter().zip(0..).map(|(priced, index)| (priced.response.key, index)).collect();
    let first_after = |at: Timestamp| requests.partition_point(|priced| priced.response.at <= Some(at));
    // What one token has cost if it was in every request before each index.
    let (mut token_usd, is_priced) = (vec![0.0], requests.iter().any(|priced| priced.context_usd.is_some()));
    for priced in requests {
        let usd = priced.context_usd.zip(priced.context_tokens).map_or(0.0, |(usd, tokens)| usd / tokens as f64);
        token_usd.push(token_usd.last().unwrap_or(&0.0) + usd);
    }
    let kept = |TimedStep { step, timing, .. }: TimedStep| {
        let Body::ToolCall(call) = step.body else { return None };
        let at = timing.answered_at.or(timing.at).filter(|_| !step.withdrawn)?;
        let caller = timing.response.and_then(|key| index_by_key.get(&key));
        let first = caller.map_or_else(|| first_after(at), |caller| caller + 1);
        let compacted = compactions.get(compactions.partition_point(|&compacted| compacted < at));
        let end = compacted.map_or(requests.len(), |&compacted| first_after(compacted));
        // An agent may send the model less than it logs, so a result is at most what the context grew by.
        let size = |index: usize| requests.get(index).and_then(|priced| priced.context_tokens);
        let growth = size(first)?.checked_sub(first.checked_sub(1).and_then(size).unwrap_or(0));
        let tokens =
            (call.result_bytes? / BYTES_PER_TOKEN).min(growth.filter(|&growth| growth > 0).unwrap_or(u64::MAX));
        (first < end && tokens > 0).then(|| KeptResult {
            position: step.position,
            turn: step.turn,
            name: call.name,
            target: call.target,
            tokens,
            responses: (end - first) as u64,
            cost_usd: is_priced.then(|| tokens as f64 * (token_usd[end] - token_usd[first])),
        })
    };
    let (mut results, mut next, last) = (Vec::new(), 1, store.last_position(session)?);
    loop {
        let page = store.timed_steps(session, next..=last)?;
        let Some(end) = page.last() else { return Ok(results) };
        next = end.step.position + 1;
        results.extend(page.into_iter().filter_map(kept));
        results.sort_by_key(|result| std::cmp::Reverse(result.tokens * result.responses));
        results.truncate(RESULTS_LISTED);
    }
}
