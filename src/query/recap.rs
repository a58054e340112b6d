//! What was done in a period: each session's part in it, grouped by project.

use std::collections::{BTreeMap, HashMap, HashSet};

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::outline::{Turn, turns};
use super::sessions::trees;
use super::usage::{self, By, Ledger, Totals};
use super::{ActiveTime, Changes};
use crate::model::serialize_time;
use crate::store::{Filter, History, Result, Session, Store};

const DEFAULT_PERIOD: SignedDuration = SignedDuration::from_hours(7 * 24);

#[derive(Serialize)]
pub(crate) struct Recap {
    #[serde(serialize_with = "serialize_time")]
    pub since: Timestamp,
    #[serde(serialize_with = "serialize_time")]
    pub until: Timestamp,
    #[serde(rename = "total")]
    pub sums: Sums,
    /// The sessions that the limit left out. No total includes them.
    pub omitted_sessions: u64,
    /// The one with the most active time first.
    pub projects: Vec<ProjectRecap>,
}

#[derive(Serialize)]
pub(crate) struct ProjectRecap {
    pub project: Option<String>,
    #[serde(rename = "total")]
    pub sums: Sums,
    /// In the order in which they began.
    pub sessions: Vec<SessionRecap>,
}

#[derive(Default, Serialize)]
pub(crate) struct Sums {
    pub sessions: u64,
    #[serde(rename = "active_seconds")]
    pub active: ActiveTime,
    pub files_changed: u64,
    pub commits: u64,
    pub usage: Totals,
}

/// Only what lies in the period, with the work of its subagents.
#[derive(Serialize)]
pub(crate) struct SessionRecap {
    #[serde(flatten)]
    pub session: Session,
    #[serde(skip)]
    pub short_id: String,
    pub turns: u64,
    pub requests: Vec<Request>,
    /// The model's last message.
    pub reply: Option<String>,
    /// What cut the last turn short.
    pub interruption: Option<&'static str>,
    #[serde(rename = "active_seconds")]
    pub active: ActiveTime,
    pub usage: Totals,
    #[serde(flatten)]
    pub changes: Changes,
}

#[derive(Serialize)]
pub(crate) struct Request {
    pub turn: Option<u64>,
    pub prompt: String,
    pub tool_calls: u64,
}

/// A period with no start is the seven days before its end.
pub(crate) fn start_of_period(filter: &Filter) -> Timestamp {
    let until = filter.until.unwrap_or_else(Timestamp::now);
    filter.since.unwrap_or_else(|| until.checked_sub(DEFAULT_PERIOD).unwrap_or(Timestamp::MIN))
}

pub(crate) fn recap(store: &Store, ledger: &mut Ledger, filter: &Filter) -> Result<Recap> {
    let until = filter.until.unwrap_or_else(Timestamp::now);
    let since = start_of_period(&Filter { until: Some(until), ..filter.clone() });
    let period = Filter { since: Some(since), limit: None, ..filter.clone() };
    let request = usage::Request { filter: period.clone(), by: vec![By::Session], zone: TimeZone::UTC };
    let rows = usage::report(ledger, &request, None)?.rows;
    let costs: HashMap<String, Totals> = rows.into_iter().filter_map(|row| Some((row.key?, row.totals))).collect();

    let (mut sessions, mut omitted_sessions) = (Vec::new(), 0);
    for tree in trees(store, &period, false)?.iter().filter(|tree| tree.is_wanted) {
        if let Some(session) = store.session(tree.root().row)? {
            if filter.limit.is_some_and(|limit| sessions.len() >= limit) {
                omitted_sessions += 1;
                continue;
            }
            let usage = costs.get(&session.id).copied().unwrap_or_default();
            sessions.extend(SessionRecap::of(store, session, usage, &period)?);
        }
    }
    sessions.sort_by_key(|recap| recap.active.bounds());
    let (sums, mut by_project) = (Sums::of(&sessions), BTreeMap::<_, Vec<_>>::new());
    sessions.into_iter().for_each(|recap| by_project.entry(recap.session.project.clone()).or_default().push(recap));
    let projects =
        by_project.into_iter().map(|(project, sessions)| ProjectRecap { project, sums: Sums::of(&sessions), sessions });
    let mut projects: Vec<_> = projects.collect();
    projects.sort_by_cached_key(|project| std::cmp::Reverse(project.sums.active.duration()));
    Ok(Recap { since, until, sums, omitted_sessions, projects })
}

impl SessionRecap {
    /// `None` if the model did nothing in the period.
    fn of(store: &Store, session: Session, usage: Totals, period: &Filter) -> Result<Option<Self>> {
        // A record with no time goes with its session, which is known to be in the period.
        let has_begun = |at: Option<Timestamp>| at.is_none_or(|at| period.since.is_none_or(|since| at >= since));
        let is_before_end = |at: Option<Timestamp>| at.is_none_or(|at| period.until.is_none_or(|until| at < until));
        let is_within = |at| has_begun(at) && is_before_end(at);
        let later = period.until.map(|until| store.first_step_from(session.row, until)).transpose()?.flatten();
        let end = later.map_or_else(|| store.last_position(session.row), |(position, _)| Ok(position - 1))?;
        let mut turns = turns(store, session.row, 1..=end)?;
        turns.retain(|turn| !turn.inherited && !turn.withdrawn && has_begun(turn.last_at) && is_before_end(turn.at));
        let last_worked = turns.iter().rfind(|turn| turn.reply.is_some() || turn.tool_calls.total() > 0);
        if last_worked.is_none() && usage.total_tokens == 0 {
            return Ok(None);
        }
        let request = |turn: &Turn, prompt: &str| {
            Some(Request { turn: turn.number, prompt: prompt.to_owned(), tool_calls: turn.tool_calls.total() })
        };
        let mut requests: Vec<_> = turns.iter().filter_map(|turn| request(turn, turn.request()?)).collect();
        requests.extend(
            turns.first().filter(|_| requests.is_empty()).and_then(|turn| request(turn, turn.prompt.as_deref()?)),
        );
        let continues = |turn: &Turn| later.is_some_and(|(_, number)| number == turn.number);
        Ok(Some(Self {
            short_id: store.short_id(&session.id)?.to_owned(),
            turns: turns.len() as u64,
            requests,
            reply: last_worked.and_then(|turn| turn.reply.clone()),
            interruption: last_worked
                .and_then(|turn| if continues(turn) { Some("went on later") } else { turn.interruption() }),
            active: ActiveTime::of(store.activity_times(session.row)?.into_iter().filter(|&at| is_within(Some(at)))),
            usage,
            changes: Changes::of(store, session.row, History::Own, is_within)?,
            session,
        }))
    }
}

impl Sums {
    fn of(sessions: &[SessionRecap]) -> Self {
        let files: HashSet<_> = sessions.iter().flat_map(|recap| &recap.changes.files).map(|file| &file.path).collect();
        Self {
            sessions: sessions.len() as u64,
            active: sessions.iter().map(|recap| &recap.active).collect(),
            files_changed: files.len() as u64,
            commits: sessions.iter().map(|recap| recap.changes.commits.len() as u64).sum(),
            usage: sessions.iter().map(|recap| recap.usage).sum(),
        }
    }
}
