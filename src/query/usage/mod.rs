//! Tokens and their estimated cost, added up by time, model, project, agent or session.

mod ledger;
mod names;
mod prices;
mod totals;

use std::collections::BTreeMap;

use jiff::tz::TimeZone;
use rmcp::schemars::{self, JsonSchema};
use serde::{Deserialize, Serialize};
use strum::Display;

use self::ledger::{Group, Ledger};
use self::prices::Prices;
pub(crate) use self::prices::{BadPriceTable, preload_prices};
pub(crate) use self::totals::Totals;
use crate::settings::UsageSettings;
use crate::store::{Filter, Store};

#[derive(Clone, Copy, Default, PartialEq, Display, Serialize, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[schemars(inline)]
pub(crate) enum By {
    #[default]
    Day,
    Week,
    Month,
    Model,
    Project,
    Agent,
    Session,
}

impl By {
    pub fn is_time(self) -> bool {
        matches!(self, Self::Day | Self::Week | Self::Month)
    }
}

#[derive(Serialize)]
pub(crate) struct Report {
    pub by: By,
    /// `None` for a local zone that has no name.
    pub timezone: Option<String>,
    /// Times in order, and anything else the most costly first.
    pub rows: Vec<Row>,
    /// How many rows the limit left out. The total includes them.
    pub omitted_rows: usize,
    pub total: Totals,
    pub unpriced_models: Vec<Unpriced>,
}

#[derive(Serialize)]
pub(crate) struct Row {
    /// A day, the Monday of a week, a month, a name or a session's id. `None` where it is unknown.
    pub key: Option<String>,
    #[serde(flatten)]
    pub totals: Totals,
    #[serde(flatten)]
    pub session: Option<SessionRow>,
}

#[derive(Serialize)]
pub(crate) struct SessionRow {
    pub agent: String,
    pub project: Option<String>,
    pub title: Option<String>,
    /// The share of the row that its subagents, at any depth, used.
    pub subagents: Option<Totals>,
}

#[derive(Serialize)]
pub(crate) struct Unpriced {
    pub model: Option<String>,
    #[serde(rename = "total_tokens")]
    pub tokens: u64,
}

pub(crate) fn report(
    store: &Store,
    filter: &Filter,
    by: By,
    zone: &TimeZone,
    settings: &UsageSettings,
) -> anyhow::Result<Report> {
    let (ledger, prices) = (Ledger::read(store, filter, by, zone)?, Prices::load(settings)?);
    let tariffs: Vec<_> = ledger.models.iter().map(|model| prices.tariff(model)).collect();

    let mut groups = BTreeMap::<Group, (Totals, Option<Totals>)>::new();
    let (mut total, mut unpriced) = (Totals::default(), BTreeMap::new());
    for (batch, mut responses) in ledger.batches {
        let cost = tariffs[batch.model].as_ref().and_then(|tariff| tariff.cost(&mut responses, batch.at));
        let totals = Totals::of(&responses, cost);
        if totals.unpriced_tokens > 0 {
            *unpriced.entry(&ledger.models[batch.model].name).or_default() += totals.unpriced_tokens;
        }
        let (all, subagents) = groups.entry(batch.group).or_default();
        *all += totals;
        if batch.by_subagent {
            *subagents.get_or_insert_default() += totals;
        }
        total += totals;
    }

    let mut groups = Vec::from_iter(groups);
    let omitted_rows = groups.len().saturating_sub(filter.limit.unwrap_or(usize::MAX));
    if by.is_time() {
        groups.drain(..omitted_rows);
    } else {
        groups.sort_by(|(_, (one, _)), (_, (other, _))| other.by_weight(one));
        groups.truncate(groups.len() - omitted_rows);
    }
    let rows = groups.into_iter().map(|(group, (totals, subagents))| row(store, by, group, totals, subagents));
    let mut unpriced_models: Vec<_> =
        unpriced.into_iter().map(|(model, tokens)| Unpriced { model: model.clone(), tokens }).collect();
    unpriced_models.sort_by_key(|unpriced| std::cmp::Reverse(unpriced.tokens));
    Ok(Report {
        by,
        timezone: zone.iana_name().map(str::to_owned),
        rows: rows.collect::<anyhow::Result<_>>()?,
        omitted_rows,
        total,
        unpriced_models,
    })
}

fn row(store: &Store, by: By, group: Group, totals: Totals, subagents: Option<Totals>) -> anyhow::Result<Row> {
    let (key, session) = match group {
        Group::Unknown => (None, None),
        Group::Date(first) if by == By::Month => (Some(first.strftime("%Y-%m").to_string()), None),
        Group::Date(day) => (Some(day.to_string()), None),
        Group::Name(name) => (Some(name), None),
        Group::Session(row) => {
            let described = store.session(row)?.map(|session| {
                let (agent, project, title) = (session.agent, session.project, session.title);
                (session.id, SessionRow { agent, project, title, subagents })
            });
            described.unzip()
        }
    };
    Ok(Row { key, totals, session })
}
