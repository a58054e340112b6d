//! Sorts responses into batches that belong to one row and are priced alike.

use std::collections::{BTreeMap, HashMap};

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

use super::By;
use crate::model::Tokens;
use crate::store::{Filter, Response, Result, SessionId, Spender, Store};

/// Prices change at midnight UTC, or with the time of day, and then on the half hour.
const PRICE_PERIOD: i64 = 30 * 60;

/// Deeper than any agent nests subagents. It ends a loop in transcripts that name each other.
const DEEPEST: usize = 64;

/// What a row of the report is about.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Group {
    Unknown,
    Date(Date),
    Name(String),
    Session(SessionId),
}

/// All that decides which prices apply.
pub(super) struct Model {
    pub name: Option<String>,
    pub tier: Option<String>,
    pub agent: String,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Batch {
    /// The start of its price period.
    pub at: Option<Timestamp>,
    /// An index into the ledger's models.
    pub model: usize,
    pub group: Group,
    pub by_subagent: bool,
}

pub(super) struct Spent {
    pub tokens: Tokens,
    pub partial: bool,
}

#[derive(Default)]
pub(super) struct Ledger {
    pub models: Vec<Model>,
    pub batches: BTreeMap<Batch, Vec<Spent>>,
}

impl Ledger {
    pub fn read(store: &Store, filter: &Filter, by: By, zone: &TimeZone) -> Result<Self> {
        store.snapshot(|| {
            let (mut ledger, spenders) = (Self::default(), store.spenders()?);
            // Neighbours nearly always belong together, and comparing with one is cheaper than a lookup.
            let mut runs: Vec<(Batch, Vec<Spent>)> = Vec::new();
            store.responses(filter, |response| {
                let Some(spender) = spenders.get(&response.session) else { return };
                let named = |name: Option<&str>| name.map_or(Group::Unknown, |name| Group::Name(name.to_owned()));
                let group = match by {
                    By::Day | By::Week | By::Month => {
                        response.at.map_or(Group::Unknown, |at| Group::Date(first_day(zone.to_datetime(at).date(), by)))
                    }
                    By::Model => named(response.model),
                    By::Project => named(spender.project.as_deref()),
                    By::Agent => named(Some(&spender.agent)),
                    By::Session => Group::Session(root(response.session, &spenders)),
                };
                let batch = Batch {
                    at: response.at.and_then(period_of),
                    model: ledger.model(&response, &spender.agent),
                    by_subagent: matches!(group, Group::Session(root) if root != response.session),
                    group,
                };
                let spent = Spent { tokens: response.tokens, partial: response.partial };
                match runs.last_mut() {
                    Some((last, run)) if *last == batch => run.push(spent),
                    _ => runs.push((batch, vec![spent])),
                }
            })?;
            runs.into_iter().for_each(|(batch, run)| ledger.batches.entry(batch).or_default().extend(run));
            Ok(ledger)
        })
    }

    /// There are a few dozen at most, and the latest is the likeliest.
    fn model(&mut self, &Response { model, tier, .. }: &Response, agent: &str) -> usize {
        let is_it =
            |known: &Model| (known.name.as_deref(), known.tier.as_deref(), &*known.agent) == (model, tier, agent);
        self.models.iter().rposition(is_it).unwrap_or_else(|| {
            let (name, tier) = (model.map(str::to_owned), tier.map(str::to_owned));
            self.models.push(Model { name, tier, agent: agent.to_owned() });
            self.models.len() - 1
        })
    }
}

fn period_of(at: Timestamp) -> Option<Timestamp> {
    Timestamp::from_second(at.as_second() - at.as_second().rem_euclid(PRICE_PERIOD)).ok()
}

fn first_day(day: Date, by: By) -> Date {
    match by {
        By::Week => day.saturating_sub(day.weekday().to_monday_zero_offset().days()),
        By::Month => day.first_of_month(),
        _ => day,
    }
}

/// Its furthest ancestor that the archive has.
fn root(session: SessionId, spenders: &HashMap<SessionId, Spender>) -> SessionId {
    let parent = |child: &SessionId| spenders.get(child)?.parent.filter(|parent| spenders.contains_key(parent));
    std::iter::successors(Some(session), parent).take(DEEPEST).last().unwrap_or(session)
}
