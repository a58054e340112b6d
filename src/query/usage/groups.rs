//! Adds each response to its row of the report.

use std::cmp::Ordering;
use std::collections::{BTreeMap, HashMap};

use jiff::civil::{Date, DateTime};
use jiff::{Timestamp, ToSpan};

use super::blocks::{self, Blocks, CurrentBlock};
use super::totals::add;
use super::turns::Turns;
use super::{By, Ledger, PricedResponse, RebuildCause, RebuildTotals, Request, Totals};
use crate::store::{Result, SessionId, SessionLabels, Store};

pub(super) type TokensByModel = BTreeMap<Option<String>, u64>;

/// A row's value for one key.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Group {
    Unknown,
    Hour(DateTime),
    Block(Timestamp),
    Date(Date),
    Name(String),
    Session(SessionId),
    Turn(SessionId, Option<u64>),
}

#[derive(Default)]
pub(super) struct Sums {
    pub all: Totals,
    /// The subagents' share, in a row of a session or a turn that has subagents.
    pub subagents: Option<Totals>,
    /// The largest context outside subagents.
    pub context_tokens: Option<u64>,
}

#[derive(Default)]
pub(super) struct GroupedUsage {
    pub groups: BTreeMap<Vec<Group>, Sums>,
    pub unpriced: TokensByModel,
    pub recorded: TokensByModel,
    pub underpriced: TokensByModel,
    pub rebuilds: BTreeMap<RebuildCause, RebuildTotals>,
    pub future_responses: u64,
    pub current_block: Option<CurrentBlock>,
}

/// Where one session's responses count.
struct Owner {
    labels: SessionLabels,
    /// The session itself, or the most distant ancestor of a subagent.
    root: SessionId,
    turn: Turn,
}

enum Turn {
    Unused,
    ByResponse(Turns),
    /// The turn of the root that started this subagent.
    Fixed(Option<u64>),
}

impl GroupedUsage {
    pub fn read(ledger: &mut Ledger, request: &Request, session: Option<SessionId>) -> Result<Self> {
        let (store, filter, now) = (ledger.store, &request.filter, Timestamp::now());
        let by_block = request.by.contains(&By::Block);
        let blocks = if by_block { Blocks::read(store)? } else { Blocks::default() };
        let (current_block, mut in_current_block) = (blocks.containing(now), Vec::new());
        let (mut usage, mut last_root, horizon) = (Self::default(), None, request.horizon(now));
        let mut filter = filter.clone();
        if by_block {
            if !filter.agents.is_empty() && !filter.agents.iter().any(|agent| agent == blocks::AGENT) {
                return Ok(usage);
            }
            filter.agents = vec![blocks::AGENT.to_owned()];
        }
        ledger.visit(&filter, horizon, session, |labels, responses| {
            let owner = Owner::of(store, labels, &request.by, session, &mut last_root)?;
            for priced in responses.iter().filter(|priced| filter.counts(&priced.response)) {
                let at = priced.response.at;
                if horizon.is_some() && at > horizon {
                    usage.future_responses += priced.totals.responses;
                    continue;
                }
                let block = at.and_then(|at| blocks.containing(at));
                in_current_block
                    .extend(at.filter(|_| block.is_some() && block == current_block).map(|at| (at, priced.totals)));
                let key = request.by.iter().map(|&by| owner.group(by, priced, request, block)).collect();
                usage.add(key, priced, owner.root != owner.labels.row);
            }
            Ok(())
        })?;
        usage.current_block = current_block.and_then(|started_at| {
            let first_at = in_current_block.iter().map(|(at, _)| *at).min()?;
            CurrentBlock::new(started_at, first_at, in_current_block.iter().map(|(_, used)| *used).sum(), now)
        });
        Ok(usage)
    }

    fn add(&mut self, key: Vec<Group>, priced: &PricedResponse, by_subagent: bool) {
        let totals = priced.totals;
        let remarks = [
            (totals.unpriced_tokens > 0, &mut self.unpriced),
            (totals.recorded_cost_usd.is_some(), &mut self.recorded),
            (totals.underpriced_responses > 0, &mut self.underpriced),
        ];
        for (_, models) in remarks.into_iter().filter(|(applies, _)| *applies) {
            *models.entry(priced.response.model.clone()).or_default() += totals.total_tokens;
        }
        if let Some(rebuild) = priced.rebuild {
            let none = RebuildTotals { cause: rebuild.cause, count: 0, tokens: 0, cost_usd: None };
            let sum = self.rebuilds.entry(rebuild.cause).or_insert(none);
            sum.count += totals.responses;
            sum.tokens += rebuild.tokens;
            add(&mut sum.cost_usd, rebuild.cost_usd);
        }
        let sums = self.groups.entry(key).or_default();
        sums.all += totals;
        if by_subagent {
            *sums.subagents.get_or_insert_default() += totals;
        } else {
            sums.context_tokens = sums.context_tokens.max(priced.context_tokens);
        }
    }
}

impl Owner {
    fn of(
        store: &Store,
        labels: SessionLabels,
        by: &[By],
        top: Option<SessionId>,
        last_root: &mut Option<(SessionId, Turns)>,
    ) -> Result<Self> {
        let needs_root = by.iter().any(|by| matches!(by, By::Session | By::Turn));
        let lineage = if needs_root && labels.root.is_none() { store.lineage(labels.row, top)? } else { Vec::new() };
        let root = lineage.last().copied().or(labels.root).unwrap_or(labels.row);
        let turn = match *lineage {
            _ if !by.contains(&By::Turn) => Turn::Unused,
            [.., child, _] => {
                // A session's subagents mostly come one after another, so its turns are kept for the next.
                let (_, turns) = match last_root {
                    Some(last) if last.0 == root => last,
                    _ => last_root.insert((root, Turns::of(store, root)?)),
                };
                Turn::Fixed(store.own_start(child)?.and_then(|at| turns.at(at)))
            }
            _ => Turn::ByResponse(Turns::of(store, root)?),
        };
        Ok(Self { labels, root, turn })
    }

    fn group(&self, by: By, priced: &PricedResponse, request: &Request, block: Option<Timestamp>) -> Group {
        let (response, labels) = (&priced.response, &self.labels);
        let local = || response.at.map(|at| request.zone.to_datetime(at));
        let day = || local().map(|time| time.date());
        let group = match by {
            By::Hour => local().map(|time| Group::Hour(time.date().at(time.hour(), 0, 0, 0))),
            By::Block => block.map(Group::Block),
            By::Day => day().map(Group::Date),
            By::Week => day().map(|day| Group::Date(day.saturating_sub(day.weekday().to_monday_zero_offset().days()))),
            By::Month => day().map(|day| Group::Date(day.first_of_month())),
            By::Model => response.model.clone().map(Group::Name),
            By::Project => labels.project.clone().map(Group::Name),
            By::Agent => Some(Group::Name(labels.agent.clone())),
            By::Machine => labels.machine.clone().map(Group::Name),
            By::Person => labels.person.clone().map(Group::Name),
            By::Session => Some(Group::Session(self.root)),
            By::Turn => match &self.turn {
                Turn::Unused => None,
                Turn::ByResponse(turns) => Some(Group::Turn(self.root, turns.of_response(response))),
                Turn::Fixed(turn) => Some(Group::Turn(self.root, *turn)),
            },
        };
        group.unwrap_or(Group::Unknown)
    }
}

/// Sorts by each key in turn: in its own order where `in_order` says so, and otherwise the most costly first.
pub(super) fn sorted(groups: BTreeMap<Vec<Group>, Sums>, in_order: &[bool]) -> Vec<(Vec<Group>, Sums)> {
    let mut subtotals = HashMap::<Vec<Group>, Totals>::new();
    for (key, sums) in &groups {
        for level in (0..key.len()).filter(|&level| !in_order[level]) {
            *subtotals.entry(key[..=level].to_vec()).or_default() += sums.all;
        }
    }
    let mut groups = Vec::from_iter(groups);
    groups.sort_by(|(one, _), (other, _)| {
        let Some(level) = one.iter().zip(other).position(|(one, other)| one != other) else { return Ordering::Equal };
        let costs = subtotals.get(&other[..=level]).zip(subtotals.get(&one[..=level]));
        costs.map_or(Ordering::Equal, |(other, one)| other.cmp_by_cost(one)).then(one[level].cmp(&other[level]))
    });
    groups
}
