//! Adds each response to its row of the report.

use std::collections::{BTreeMap, HashMap};

use jiff::ToSpan;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::prices::Prices;
use super::{By, Totals};
use crate::store::{Filter, Result, SessionId, SessionLabels, Store};

/// The deepest nesting of subagents that is followed. The limit stops a cycle of sessions that name each other
/// as parent.
const MAX_DEPTH: usize = 64;

pub(super) type TokensByModel = BTreeMap<Option<String>, u64>;

/// The key of a row of the report.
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
    /// The subagents' share, for a session that has subagents.
    pub subagents: Option<Totals>,
}

#[derive(Default)]
pub(super) struct GroupedUsage {
    pub groups: BTreeMap<Group, Sums>,
    pub unpriced: TokensByModel,
    pub recorded: TokensByModel,
    pub underpriced: TokensByModel,
}

impl GroupedUsage {
    pub fn read(store: &Store, filter: &Filter, by: By, zone: &TimeZone, prices: &mut Prices) -> Result<Self> {
        store.snapshot(|| {
            let (mut usage, labels) = (Self::default(), store.session_labels()?);
            store.responses(filter, |response| {
                let Some(label) = labels.get(&response.session) else { return };
                let named = |name: Option<&str>| name.map_or(Group::Unknown, |name| Group::Name(name.to_owned()));
                let group = match by {
                    By::Day | By::Week | By::Month => {
                        response.at.map_or(Group::Unknown, |at| Group::Date(first_day(zone.to_datetime(at).date(), by)))
                    }
                    By::Model => named(response.model),
                    By::Project => named(label.project.as_deref()),
                    By::Agent => named(Some(&label.agent)),
                    By::Machine => named(label.machine.as_deref()),
                    By::Session => Group::Session(root(response.session, &labels)),
                };
                let totals = Totals::of(&response, prices.cost(&response, &label.agent));
                let remarks = [
                    (totals.unpriced_tokens > 0, &mut usage.unpriced),
                    (totals.recorded_cost_usd.is_some(), &mut usage.recorded),
                    (totals.underpriced_responses > 0, &mut usage.underpriced),
                ];
                for (_, models) in remarks.into_iter().filter(|(applies, _)| *applies) {
                    *models.entry(response.model.map(str::to_owned)).or_default() += totals.total_tokens;
                }
                let by_subagent = matches!(group, Group::Session(root) if root != response.session);
                let sums = usage.groups.entry(group).or_default();
                sums.all += totals;
                if by_subagent {
                    *sums.subagents.get_or_insert_default() += totals;
                }
            })?;
            Ok(usage)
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

/// A session's most distant stored ancestor, or the session itself.
fn root(session: SessionId, labels: &HashMap<SessionId, SessionLabels>) -> SessionId {
    let parent = |child: &SessionId| labels.get(child)?.parent.filter(|parent| labels.contains_key(parent));
    std::iter::successors(Some(session), parent).take(MAX_DEPTH).last().unwrap_or(session)
}
