//! Adds each response to its row of the report.

use std::collections::{BTreeMap, HashMap};

use jiff::ToSpan;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::prices::Prices;
use super::{By, Totals};
use crate::store::{Filter, Result, SessionId, SessionLabels, Store};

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

#[derive(Default)]
pub(super) struct Sums {
    pub all: Totals,
    /// Only for a session that has any.
    pub subagents: Option<Totals>,
}

#[derive(Default)]
pub(super) struct Ledger {
    pub groups: BTreeMap<Group, Sums>,
    /// Tokens by model.
    pub unpriced: BTreeMap<Option<String>, u64>,
}

impl Ledger {
    pub fn read(store: &Store, filter: &Filter, by: By, zone: &TimeZone, prices: &mut Prices) -> Result<Self> {
        store.snapshot(|| {
            let (mut ledger, spenders) = (Self::default(), store.session_labels()?);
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
                let totals = Totals::of(&response, prices.cost(&response, &spender.agent));
                if totals.unpriced_tokens > 0 {
                    *ledger.unpriced.entry(response.model.map(str::to_owned)).or_default() += totals.unpriced_tokens;
                }
                let by_subagent = matches!(group, Group::Session(root) if root != response.session);
                let sums = ledger.groups.entry(group).or_default();
                sums.all += totals;
                if by_subagent {
                    *sums.subagents.get_or_insert_default() += totals;
                }
            })?;
            Ok(ledger)
        })
    }
}

fn first_day(day: Date, by: By) -> Date {
    match by {
        By::Week => day.saturating_sub(day.weekday().to_monday_zero_offset().days()),
        By::Month => day.first_of_month(),
        _ => day,
    }
}

/// Its furthest ancestor that the archive has.
fn root(session: SessionId, spenders: &HashMap<SessionId, SessionLabels>) -> SessionId {
    let parent = |child: &SessionId| spenders.get(child)?.parent.filter(|parent| spenders.contains_key(parent));
    std::iter::successors(Some(session), parent).take(DEEPEST).last().unwrap_or(session)
}
