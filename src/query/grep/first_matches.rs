//! Finds a few matches in each of the latest sessions, within a time limit, for a caller that can ask for more.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use super::{Found, Pattern, scan};
use crate::query::Scope;
use crate::store::{Session, SessionId, Store};

/// The time is checked after sessions with about this many steps in all.
const BATCH_STEPS: u64 = 3000;

pub(crate) struct Limits {
    /// How many sessions to pass over.
    pub offset: usize,
    pub groups: usize,
    pub lines_per_group: usize,
    pub time: Duration,
}

pub(crate) struct FirstMatches {
    pub groups: Vec<MatchGroup>,
    /// The offset from which to go on, out of how many sessions.
    pub searched: usize,
    pub total: usize,
}

/// The matches of a top-level session and its subagents.
pub(crate) struct MatchGroup {
    pub session: Session,
    pub found: Vec<Found>,
    pub has_more: bool,
    lines: usize,
}

pub(crate) fn first_matches(
    store: &Store,
    pattern: &Pattern,
    scope: &Scope,
    limits: &Limits,
) -> anyhow::Result<FirstMatches> {
    let (began, mut sessions) = (Instant::now(), store.session_lengths(&scope.filter)?);
    let total = sessions.len();
    let (mut groups, mut next) = (Vec::<MatchGroup>::new(), limits.offset.min(total));
    let root = |row: SessionId| store.lineage(row, None).map(|line| line.last().copied().unwrap_or(row));
    sessions.drain(..next);
    let mut rest = &sessions[..];
    while !rest.is_empty() && groups.len() < limits.groups && (next == limits.offset || began.elapsed() < limits.time) {
        let mut steps = 0;
        let fits = rest.iter().take_while(|session| {
            steps += session.last_position + 1;
            steps <= BATCH_STEPS
        });
        let batch = &rest[..fits.count().max(1)];
        let mut done = batch.len();
        let _ = scan(store, pattern, scope, batch, &mut |mut found| {
            let row = store.find_session(&found.location.session_id)?.row;
            let (top, index) = (root(row)?, batch.iter().position(|it| it.session == row).unwrap_or(0));
            if groups.iter().all(|group| group.session.row != top) {
                if groups.len() == limits.groups {
                    done = index;
                    return Ok(ControlFlow::Break(()));
                }
                let empty = |session| MatchGroup { session, found: Vec::new(), has_more: false, lines: 0 };
                groups.extend(store.session(top)?.map(empty));
            }
            let Some(group) = groups.iter_mut().find(|group| group.session.row == top) else {
                return Ok(ControlFlow::Continue(()));
            };
            let matching = found.matches(pattern).count();
            let kept = found.keep_first(limits.lines_per_group - group.lines, pattern);
            group.found.extend((kept > 0).then_some(found));
            group.lines += kept;
            if kept == matching {
                return Ok(ControlFlow::Continue(()));
            }
            (group.has_more, done) = (true, index + 1);
            Ok(ControlFlow::Break(()))
        })?;
        (rest, next) = (&rest[done..], next + done);
    }
    Ok(FirstMatches { groups, searched: next, total })
}
