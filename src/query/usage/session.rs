//! One session's tokens and cost, in total, by model and by turn.

use std::collections::BTreeMap;

use jiff::tz::TimeZone;
use serde::Serialize;

use super::groups::{Group, GroupedUsage};
use super::{By, Ledger, Request, Totals};
use crate::store::{Filter, Result, SessionId};

/// Every figure includes the session's subagents.
#[derive(Serialize)]
pub(crate) struct SessionCost {
    pub total: Totals,
    /// The most costly first.
    pub models: Vec<ModelCost>,
    /// In order. A turn without a response is absent, and a subagent counts in the turn that started it.
    pub turns: Vec<TurnCost>,
}

#[derive(Serialize)]
pub(crate) struct TurnCost {
    /// `None` before the first prompt.
    pub turn: Option<u64>,
    #[serde(flatten)]
    pub totals: Totals,
    /// The largest context that was sent.
    #[serde(skip)]
    pub context_tokens: Option<u64>,
    /// The most costly first.
    pub models: Vec<ModelCost>,
}

#[derive(Serialize)]
pub(crate) struct ModelCost {
    pub model: Option<String>,
    #[serde(flatten)]
    pub totals: Totals,
}

type ByModel = BTreeMap<Option<String>, Totals>;

pub(crate) fn session_cost(ledger: &mut Ledger, session: SessionId) -> Result<SessionCost> {
    let request = Request { filter: Filter::default(), by: vec![By::Turn, By::Model], zone: TimeZone::UTC };
    let (mut models, mut turns) = (ByModel::new(), BTreeMap::<Option<u64>, ByModel>::new());
    let mut contexts = BTreeMap::new();
    for (key, sums) in GroupedUsage::read(ledger, &request, Some(session))?.groups {
        let [Group::Turn(_, turn), model] = &key[..] else { continue };
        let model = if let Group::Name(name) = model { Some(name.clone()) } else { None };
        let context = contexts.entry(*turn).or_insert(None);
        *context = sums.context_tokens.max(*context);
        turns.entry(*turn).or_default().insert(model.clone(), sums.all);
        *models.entry(model).or_default() += sums.all;
    }
    let turns = turns.into_iter().map(|(turn, models)| TurnCost {
        turn,
        totals: models.values().copied().sum(),
        context_tokens: contexts.remove(&turn).flatten(),
        models: most_costly_first(models),
    });
    Ok(SessionCost { total: models.values().copied().sum(), models: most_costly_first(models), turns: turns.collect() })
}

/// The sum of all that passes the filter. `session` keeps to that session and its subagents.
pub(crate) fn total(ledger: &mut Ledger, filter: &Filter, session: Option<SessionId>) -> Result<Totals> {
    let request = Request { filter: filter.clone(), by: Vec::new(), zone: TimeZone::UTC };
    Ok(GroupedUsage::read(ledger, &request, session)?.groups.values().map(|sums| sums.all).sum())
}

fn most_costly_first(models: ByModel) -> Vec<ModelCost> {
    let mut models = Vec::from_iter(models.into_iter().map(|(model, totals)| ModelCost { model, totals }));
    models.sort_by(|one, other| other.totals.cmp_by_cost(&one.totals));
    models
}
