//! Tokens and their estimated cost, added up by time, model, project, agent, machine or session.

mod cache;
mod groups;
mod names;
mod prices;
mod rates;
mod settings;
mod table;
mod tiers;
mod totals;
mod update;

use std::path::Path;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr, VariantArray};

pub(crate) use self::cache::forget_rates;
use self::groups::{Group, GroupedUsage, Sums, TokensByModel};
use self::prices::Prices;
pub(crate) use self::settings::UsageSettings;
pub(crate) use self::table::BadPriceTable;
use self::table::Table;
pub(crate) use self::totals::Totals;
pub(crate) use self::update::update_prices;
use crate::model::serialize_time;
use crate::store::{Filter, Store};

#[derive(Clone, Copy, Default, PartialEq, Display, Serialize, Deserialize, IntoStaticStr, VariantArray)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum By {
    #[default]
    Day,
    Week,
    Month,
    Model,
    Project,
    Agent,
    Machine,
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
    /// Chronological when grouped by time, and otherwise the most costly first.
    pub rows: Vec<Row>,
    /// How many rows the limit left out. The total includes them.
    pub omitted_rows: usize,
    pub total: Totals,
    pub unpriced_models: Vec<ModelTokens>,
    /// Models that have no price, and count at the cost that the agent recorded.
    pub recorded_cost_models: Vec<ModelTokens>,
    /// Models that were used at a more costly service tier, whose rates are unknown.
    pub underpriced_models: Vec<ModelTokens>,
    /// When the price table was downloaded. `None` for any other table.
    #[serde(serialize_with = "serialize_time")]
    pub prices_updated_at: Option<Timestamp>,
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
    /// The part of the row's totals that subagents used, at any depth.
    pub subagents: Option<Totals>,
}

#[derive(Serialize)]
pub(crate) struct ModelTokens {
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
    downloaded_prices: &Path,
) -> anyhow::Result<Report> {
    let table = Table::choose(settings.price_table.as_deref(), downloaded_prices)?;
    let prices_updated_at = table.downloaded_at();
    let mut prices = Prices::new(settings, table, store.path(), Timestamp::now());
    let GroupedUsage { groups, unpriced, recorded, underpriced } =
        GroupedUsage::read(store, filter, by, zone, &mut prices)?;
    prices.finish()?;

    let (mut groups, mut total) = (Vec::from_iter(groups), Totals::default());
    groups.iter().for_each(|(_, sums)| total += sums.all);
    let omitted_rows = groups.len().saturating_sub(filter.limit.unwrap_or(usize::MAX));
    if by.is_time() {
        groups.drain(..omitted_rows);
    } else {
        groups.sort_by(|(_, one), (_, other)| other.all.cmp_by_cost(&one.all));
        groups.truncate(groups.len() - omitted_rows);
    }
    let rows = groups.into_iter().map(|(group, sums)| row(store, by, group, sums));
    Ok(Report {
        by,
        timezone: zone.iana_name().map(str::to_owned),
        rows: rows.collect::<anyhow::Result<_>>()?,
        omitted_rows,
        total,
        unpriced_models: most_used_first(unpriced),
        recorded_cost_models: most_used_first(recorded),
        underpriced_models: most_used_first(underpriced),
        prices_updated_at,
    })
}

fn most_used_first(models: TokensByModel) -> Vec<ModelTokens> {
    let mut models: Vec<_> = models.into_iter().map(|(model, tokens)| ModelTokens { model, tokens }).collect();
    models.sort_by_key(|model| std::cmp::Reverse(model.tokens));
    models
}

fn row(store: &Store, by: By, group: Group, Sums { all: totals, subagents }: Sums) -> anyhow::Result<Row> {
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
