//! Finds a pattern in everything: rows, the whole results in the originals, and attachments.
//!
//! Each core takes a stretch of a session at a time. What they find is handed on in order through
//! short queues, so that memory stays flat however much matches and however slowly it is read.

mod attachments;
mod pattern;
mod prefilter;
mod scanner;

use std::collections::{HashMap, HashSet, VecDeque};
use std::ops::{ControlFlow, Range};
use std::sync::atomic::{AtomicBool, Ordering};

use crossbeam_channel::{Receiver, Sender, bounded, unbounded};
use serde::Serialize;

pub(crate) use self::pattern::{Line, Pattern, Syntax};
use self::scanner::Scanner;
use super::{Location, Scope};
use crate::model::Digest;
use crate::store::{Extent, Result, SessionId, Store};

/// Long, because the chunk at each end of a stretch is expanded twice.
const STRETCH: u64 = 4096;
const STRETCHES_AHEAD_PER_CORE: usize = 64;
const FINDS_AHEAD: usize = 32;

/// The matching lines of one text, and the lines around them.
pub(crate) struct Found {
    pub location: Location,
    pub lines: Vec<Line>,
    /// The session, if its file says that the text is a copy.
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

struct Stretch {
    session: SessionId,
    positions: Range<u64>,
    /// The session's attachments are searched with it.
    is_last: bool,
}

type Job = (Stretch, Sender<Result<Found>>);

/// Gives `take` the latest session first, and each session in order, until it has had enough.
///
/// Some forks say that their history is a copy, but not of what. Those copies come last, and only
/// where nothing else had the same lines, as when the first session was gone before any sync.
pub(crate) fn grep(
    store: &Store,
    pattern: &Pattern,
    scope: &Scope,
    mut take: impl FnMut(Found) -> anyhow::Result<ControlFlow<()>>,
) -> anyhow::Result<()> {
    let mut extents = store.extents(&scope.filter)?;
    extents.retain(|extent| scope.session.is_none_or(|session| session == extent.session));
    let (mut reported, mut forks) = (HashSet::new(), HashSet::new());
    let flow = scan(store, pattern, scope, &extents, &mut |found| match found.copied_into {
        Some(fork) => {
            forks.insert(fork);
            Ok(ControlFlow::Continue(()))
        }
        None => {
            reported.insert(found.digest());
            take(found)
        }
    })?;
    extents.retain(|extent| flow.is_continue() && forks.contains(&extent.session));

    let mut first_holders = HashMap::new();
    let copies = scan(store, pattern, scope, &extents, &mut |found| {
        let digest = found.digest();
        let is_new = |fork| !reported.contains(&digest) && *first_holders.entry(digest).or_insert(fork) == fork;
        if found.copied_into.is_some_and(is_new) { take(found) } else { Ok(ControlFlow::Continue(())) }
    });
    copies.map(drop)
}

fn scan(
    store: &Store,
    pattern: &Pattern,
    scope: &Scope,
    extents: &[Extent],
    take: &mut dyn FnMut(Found) -> anyhow::Result<ControlFlow<()>>,
) -> anyhow::Result<ControlFlow<()>> {
    let stretches: Vec<Stretch> = extents.iter().copied().flat_map(stretches).collect();
    let cores = std::thread::available_parallelism().map_or(1, usize::from).min(stretches.len());
    let stores = (0..cores).map(|_| Store::open(store.path())).collect::<Result<Vec<_>>>()?;
    let (jobs, waiting) = unbounded::<Job>();
    let is_over = &AtomicBool::new(false);

    std::thread::scope(|threads| {
        for store in stores {
            let waiting = waiting.clone();
            threads.spawn(move || work(&store, pattern, scope, &waiting, is_over));
        }
        drop(waiting);
        let mut started = stretches.into_iter().map(move |stretch| {
            let (finds, found) = bounded(FINDS_AHEAD);
            // If every worker has panicked, the scope says so as it ends.
            let _ = jobs.send((stretch, finds));
            found
        });
        let mut ahead: VecDeque<_> = started.by_ref().take(cores * STRETCHES_AHEAD_PER_CORE).collect();
        let in_order = std::iter::from_fn(move || {
            ahead.extend(started.next());
            ahead.pop_front()
        });
        let mut flows = in_order.flatten().map(|found| take(found?));
        let ending = flows.find(|flow| !matches!(flow, Ok(ControlFlow::Continue(()))));
        is_over.store(true, Ordering::Relaxed);
        ending.unwrap_or(Ok(ControlFlow::Continue(())))
    })
}

fn stretches(Extent { session, last_position }: Extent) -> impl Iterator<Item = Stretch> {
    (0..=last_position).step_by(STRETCH as usize).map(move |start| {
        let end = (start + STRETCH).min(last_position + 1);
        Stretch { session, positions: start..end, is_last: end > last_position }
    })
}

fn work(store: &Store, pattern: &Pattern, scope: &Scope, jobs: &Receiver<Job>, is_over: &AtomicBool) {
    // A clone has scratch memory of its own, which the threads would otherwise take turns with.
    let pattern = pattern.clone();
    let mut scanner = Scanner::new(store, &pattern, scope, is_over);
    for (stretch, finds) in jobs {
        if let Err(error) = scanner.scan(&stretch, &mut |found| drop(finds.send(Ok(found)))) {
            let _ = finds.send(Err(error));
        }
    }
}
