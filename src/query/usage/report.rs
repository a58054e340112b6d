//! A report: the rows that a request asks for, their total, and what the figures leave out.

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize, Serializer};
use strum::{Display, IntoStaticStr, VariantArray};

use super::groups::{Group, GroupedUsage, Sums, TokensByModel, sorted};
use super::totals::serialize_cost;
use super::{CurrentBlock, Ledger, RebuildCause, Totals};
use crate::model::serialize_time;
use crate::store::{self, Filter, Result, SessionId, Store};

/// How much of a turn's prompt its row has.
const PROMPT_CHARACTERS: usize = 1000;

/// How far ahead of this machine's clock a response may be and still count as recent.
const CLOCK_TOLERANCE: SignedDuration = SignedDuration::from_hours(1);

#[derive(Clone, Copy, Default, PartialEq, Display, Serialize, Deserialize, IntoStaticStr, VariantArray)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum By {
    Hour,
    Block,
    #[default]
    Day,
    Week,
    Month,
    Model,
    Project,
    Agent,
    Machine,
    Person,
    Session,
    Turn,
}

impl By {
    pub fn is_time(self) -> bool {
        matches!(self, Self::Hour | Self::Block | Self::Day | Self::Week | Self::Month)
    }
}

#[derive(Clone)]
pub(crate) struct Request {
    /// Its limit keeps the latest or the most costly rows.
    pub filter: Filter,
    pub by: Vec<By>,
    pub zone: TimeZone,
}

impl Request {
    /// A period with no end reaches until about now. A response from a wrong clock would otherwise count every day.
    pub fn horizon(&self, now: Timestamp) -> Option<Timestamp> {
        self.filter.since.filter(|_| self.filter.until.is_none()).and(now.checked_add(CLOCK_TOLERANCE).ok())
    }
}

#[derive(Serialize)]
pub(crate) struct Report {
    #[serde(serialize_with = "serialize_by")]
    pub by: Vec<By>,
    /// `None` for a local zone that has no name.
    pub timezone: Option<String>,
    /// Sorted by each key in turn. Times, and the turns of one session, are in order. Otherwise the most costly come first.
    pub rows: Vec<Row>,
    /// Whether the first key is in order, so that a limit has kept the last rows.
    #[serde(skip)]
    pub is_chronological: bool,
    /// How many rows the limit left out. The total includes them.
    pub omitted_rows: usize,
    pub total: Totals,
    pub cache_rebuilds: Vec<RebuildTotals>,
    /// Only in a report by block.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub current_block: Option<CurrentBlock>,
    /// Responses that were left out of a period with no end, because they are dated in the future.
    pub future_responses: u64,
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
    /// The values of `keys`, joined by commas. `None` if none is known.
    pub key: Option<String>,
    #[serde(serialize_with = "serialize_keys")]
    pub keys: Vec<Key>,
    #[serde(flatten)]
    pub totals: Totals,
    #[serde(flatten)]
    pub session: Option<SessionRow>,
    #[serde(flatten)]
    pub turn: Option<TurnRow>,
}

pub(crate) struct Key {
    pub by: By,
    /// A time, a name, a session's id or a turn's number. `None` where it is unknown.
    pub value: Option<String>,
}

#[derive(Serialize)]
pub(crate) struct SessionRow {
    pub session_id: String,
    pub agent: String,
    pub project: Option<String>,
    pub title: Option<String>,
    /// The part of the row's totals that subagents used, at any depth.
    pub subagents: Option<Totals>,
}

#[derive(Serialize)]
pub(crate) struct TurnRow {
    /// `None` before the first prompt.
    pub turn: Option<u64>,
    pub prompt: Option<String>,
    /// The largest context that was sent in the turn.
    pub context_tokens: Option<u64>,
}

#[derive(Serialize)]
pub(crate) struct ModelTokens {
    pub model: Option<String>,
    #[serde(rename = "total_tokens")]
    pub tokens: u64,
}

/// The cache rebuilds that have one cause.
#[derive(Serialize)]
pub(crate) struct RebuildTotals {
    pub cause: RebuildCause,
    pub count: u64,
    pub tokens: u64,
    #[serde(serialize_with = "serialize_cost")]
    pub cost_usd: Option<f64>,
}

/// `session` keeps the report to that session and its subagents.
pub(crate) fn report(ledger: &mut Ledger, request: &Request, session: Option<SessionId>) -> Result<Report> {
    report_with(ledger, request, session, |_| Ok(()))
}

/// Tells `prepare` which sessions the rows name, before it reads them from the store.
pub(crate) fn report_with<E: From<store::Error>>(
    ledger: &mut Ledger,
    request: &Request,
    session: Option<SessionId>,
    prepare: impl FnOnce(&[SessionId]) -> std::result::Result<(), E>,
) -> std::result::Result<Report, E> {
    let (store, by) = (ledger.store, &request.by);
    let GroupedUsage { groups, unpriced, recorded, underpriced, rebuilds, future_responses, current_block } =
        GroupedUsage::read(ledger, request, session)?;
    let total = groups.values().map(|sums| sums.all).sum();
    let is_of_one_session = |level: usize| session.is_some() || by[..level].contains(&By::Session);
    let in_order = |(level, key): (usize, &By)| key.is_time() || *key == By::Turn && is_of_one_session(level);
    let in_order: Vec<bool> = by.iter().enumerate().map(in_order).collect();
    let is_chronological = in_order.first() == Some(&true);

    let mut groups = sorted(groups, &in_order);
    let omitted_rows = groups.len().saturating_sub(request.filter.limit.unwrap_or(usize::MAX));
    if is_chronological {
        groups.drain(..omitted_rows);
    } else {
        groups.truncate(groups.len() - omitted_rows);
    }
    let named = |group: &Group| if let Group::Session(session) = group { Some(*session) } else { None };
    prepare(&Vec::from_iter(groups.iter().flat_map(|(key, _)| key).filter_map(named)))?;
    Ok(Report {
        by: by.clone(),
        timezone: request.zone.iana_name().map(str::to_owned),
        rows: groups.into_iter().map(|(key, sums)| row(store, by, key, &sums)).collect::<Result<_>>()?,
        is_chronological,
        omitted_rows,
        total,
        cache_rebuilds: rebuilds.into_values().collect(),
        current_block,
        future_responses,
        unpriced_models: most_used_first(unpriced),
        recorded_cost_models: most_used_first(recorded),
        underpriced_models: most_used_first(underpriced),
        prices_updated_at: ledger.prices_updated_at,
    })
}

fn most_used_first(models: TokensByModel) -> Vec<ModelTokens> {
    let mut models: Vec<_> = models.into_iter().map(|(model, tokens)| ModelTokens { model, tokens }).collect();
    models.sort_by_key(|model| std::cmp::Reverse(model.tokens));
    models
}

fn row(store: &Store, by: &[By], groups: Vec<Group>, sums: &Sums) -> Result<Row> {
    let mut row = Row { key: None, keys: Vec::new(), totals: sums.all, session: None, turn: None };
    for (&by, group) in by.iter().zip(groups) {
        if let Group::Session(session) | Group::Turn(session, _) = group {
            row.session = store.session(session)?.map(|session| SessionRow {
                session_id: session.id,
                agent: session.agent,
                project: session.project,
                title: session.title,
                subagents: sums.subagents,
            });
        }
        let value = match group {
            Group::Unknown => None,
            Group::Hour(hour) => Some(hour.strftime("%Y-%m-%dT%H:%M").to_string()),
            Group::Block(start) => Some(format!("{start:.3}")),
            Group::Date(first) if by == By::Month => Some(first.strftime("%Y-%m").to_string()),
            Group::Date(day) => Some(day.to_string()),
            Group::Name(name) => Some(name),
            Group::Session(_) => row.session.as_ref().map(|session| session.session_id.clone()),
            Group::Turn(session, turn) => {
                let prompt = turn.map(|turn| store.prompt_of(session, turn)).transpose()?.flatten();
                let prompt = prompt.map(|text| text.chars().take(PROMPT_CHARACTERS).collect());
                row.turn = Some(TurnRow { turn, prompt, context_tokens: sums.context_tokens });
                turn.map(|turn| turn.to_string())
            }
        };
        row.keys.push(Key { by, value });
    }
    let values = Vec::from_iter(row.keys.iter().map(|key| key.value.as_deref().unwrap_or_default()));
    row.key = row.keys.iter().any(|key| key.value.is_some()).then(|| values.join(","));
    Ok(row)
}

fn serialize_by<S: Serializer>(by: &[By], serializer: S) -> std::result::Result<S::Ok, S::Error> {
    serializer.serialize_str(&Vec::from_iter(by.iter().map(<&str>::from)).join(","))
}

fn serialize_keys<S: Serializer>(keys: &[Key], serializer: S) -> std::result::Result<S::Ok, S::Error> {
    serializer.collect_map(keys.iter().map(|key| (key.by, &key.value)))
}
