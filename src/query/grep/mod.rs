//! Finds a pattern in rows, in the full results within originals, and in attachments.
//!
//! Each worker thread scans one range of a session's steps at a time. Matches are passed on in order through
//! bounded queues, so memory stays flat however many there are and however slowly they are read.

mod attachments;
mod first_matches;
mod pattern;
mod prefilter;
mod scanner;

use std::collections::{HashMap, HashSet, VecDeque};
use std::ops::{ControlFlow, Range};
use std::sync::atomic::{AtomicBool, Ordering};

use crossbeam_channel::{Receiver, Sender, bounded, unbounded};
use serde::Serialize;

pub(crate) use self::first_matches::{FirstMatches, Limits, first_matches};
pub(crate) use self::pattern::{Line, Pattern, Syntax};
use self::scanner::Scanner;
use super::{Location, Scope};
use crate::model::Digest;
use crate::store::{Result, SessionId, SessionLength, Store};

/// The number of steps in one job. It is large because the chunk at each end of a range is decompressed twice.
const STEPS_PER_JOB: u64 = 4096;
const QUEUED_JOBS_PER_CORE: usize = 64;
const QUEUED_MATCHES_PER_JOB: usize = 32;

/// The matching lines of one text, and the lines around them.
pub(crate) struct Found {
    pub location: Location,
    pub lines: Vec<Line>,
    /// The session that contains the text, if its transcript marks the text as a copy.
    copied_into: Option<SessionId>,
}

/// One matching line, for scripts.
#[derive(Serialize)]
pub(crate) struct Match<'a> {
    #[serde(flatten)]
    location: &'a Location,
    line: u64,
    text: &'a str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    before: Vec<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    after: Vec<&'a str>,
}

impl Found {
    fn digest(&self) -> Digest {
        let matching = self.lines.iter().filter(|line| line.is_match);
        matching.fold(Digest::of([self.location.place as u8]), |digest, line| digest.and(&line.excerpt.text))
    }

    /// Drops the matches after the first `wanted`. Returns how many are left.
    pub fn keep_first(&mut self, wanted: usize, pattern: &Pattern) -> usize {
        let matching = self.lines.iter().enumerate().filter(|(_, line)| line.is_match);
        let (kept, last) = matching.take(wanted).fold((0, None), |(kept, _), (index, _)| (kept + 1, Some(index)));
        let end = last.map_or(0, |last| last + 1);
        self.lines[end..].iter_mut().for_each(|line| line.is_match = false);
        self.lines.truncate(if kept == 0 { 0 } else { end.saturating_add(pattern.after) });
        kept
    }

    pub fn matches(&self, pattern: &Pattern) -> impl Iterator<Item = Match<'_>> {
        let (before, after) = (pattern.before, pattern.after);
        let matching = self.lines.iter().enumerate().filter(|(_, line)| line.is_match);
        matching.map(move |(index, line)| {
            let texts = |lines: Range<usize>| self.lines[lines].iter().map(|line| line.excerpt.text.as_str()).collect();
            Match {
                location: &self.location,
                line: line.number,
                text: &line.excerpt.text,
                before: texts(index.saturating_sub(before)..index),
                after: texts(index + 1..self.lines.len().min((index + 1).saturating_add(after))),
            }
        })
    }
}

struct StepRange {
    session: SessionId,
    positions: Range<u64>,
    /// The job for a session's last range also searches its attachments.
    is_last: bool,
}

type Job = (StepRange, Sender<Result<Found>>);

/// Passes matches to `take` until it breaks: the latest session first, and in order within a session.
///
/// Some forks mark their history as a copy without naming its source. Such copies come last, and only if no
/// other session had the same lines, as when the source was deleted before any sync.
pub(crate) fn grep(
    store: &Store,
    pattern: &Pattern,
    scope: &Scope,
    mut take: impl FnMut(Found) -> anyhow::Result<ControlFlow<()>>,
) -> anyhow::Result<()> {
    let mut session_lengths = store.session_lengths(&scope.filter)?;
    session_lengths.retain(|length| scope.session.is_none_or(|session| session == length.session));
    let (mut reported, mut forks) = (HashSet::new(), HashSet::new());
    let flow = scan(store, pattern, scope, &session_lengths, &mut |found| match found.copied_into {
        Some(fork) => {
            forks.insert(fork);
            Ok(ControlFlow::Continue(()))
        }
        None => {
            reported.insert(found.digest());
            take(found)
        }
    })?;
    session_lengths.retain(|length| flow.is_continue() && forks.contains(&length.session));

    let mut first_forks = HashMap::new();
    let copies = scan(store, pattern, scope, &session_lengths, &mut |found| {
        let digest = found.digest();
        let is_new = |fork| !reported.contains(&digest) && *first_forks.entry(digest).or_insert(fork) == fork;
        if found.copied_into.is_some_and(is_new) { take(found) } else { Ok(ControlFlow::Continue(())) }
    });
    copies.map(drop)
}

fn scan(
    store: &Store,
    pattern: &Pattern,
    scope: &Scope,
    session_lengths: &[SessionLength],
    take: &mut dyn FnMut(Found) -> anyhow::Result<ControlFlow<()>>,
) -> anyhow::Result<ControlFlow<()>> {
    let step_ranges: Vec<StepRange> = session_lengths.iter().copied().flat_map(step_ranges).collect();
    let cores = std::thread::available_parallelism().map_or(1, usize::from).min(step_ranges.len());
    let stores = (0..cores).map(|_| store.another_reader()).collect::<Result<Vec<_>>>()?;
    let (jobs, waiting) = unbounded::<Job>();
    let is_cancelled = &AtomicBool::new(false);

    std::thread::scope(|threads| {
        for store in stores {
            let waiting = waiting.clone();
            threads.spawn(move || work(&store, pattern, scope, &waiting, is_cancelled));
        }
        drop(waiting);
        let mut started = step_ranges.into_iter().map(move |range| {
            let (finds, found) = bounded(QUEUED_MATCHES_PER_JOB);
            // Sending fails only if every worker has panicked, which the scope reports when it ends.
            let _ = jobs.send((range, finds));
            found
        });
        let mut ahead: VecDeque<_> = started.by_ref().take(cores * QUEUED_JOBS_PER_CORE).collect();
        let in_order = std::iter::from_fn(move || {
            ahead.extend(started.next());
            ahead.pop_front()
        });
        let mut flows = in_order.flatten().map(|found| take(found?));
        let ending = flows.find(|flow| !matches!(flow, Ok(ControlFlow::Continue(()))));
        is_cancelled.store(true, Ordering::Relaxed);
        ending.unwrap_or(Ok(ControlFlow::Continue(())))
    })
}

fn step_ranges(SessionLength { session, last_position, .. }: SessionLength) -> impl Iterator<Item = StepRange> {
    (0..=last_position).step_by(STEPS_PER_JOB as usize).map(move |start| {
        let end = (start + STEPS_PER_JOB).min(last_position + 1);
        StepRange { session, positions: start..end, is_last: end > last_position }
    })
}

fn work(store: &Store, pattern: &Pattern, scope: &Scope, jobs: &Receiver<Job>, is_cancelled: &AtomicBool) {
    // Each thread clones the pattern, because threads that share a `Regex` contend for its scratch memory.
    let pattern = pattern.clone();
    let mut scanner = Scanner::new(store, &pattern, scope, is_cancelled);
    for (range, finds) in jobs {
        if let Err(error) = scanner.scan(&range, &mut |found| drop(finds.send(Ok(found)))) {
            let _ = finds.send(Err(error));
        }
    }
}
