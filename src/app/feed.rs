//! Delivering the feed's events to a sink.

use anyhow::{Result, ensure};

use super::{App, ConsumerName};
use crate::export::feed::{self, Reader, Sink, Start};
use crate::store::{CommitWaiter, EventKind, Filter, Selection};
use crate::sys::lock::Lock;

/// A consumer whose cursor only this process may move.
pub(crate) struct LockedConsumer {
    pub name: String,
    /// Whether the consumer already has a cursor, which then overrides [`FeedOptions::after`].
    pub has_cursor: bool,
    _lock: Lock,
}

pub(crate) struct FeedOptions {
    /// Empty means every kind.
    pub kinds: Vec<EventKind>,
    pub filter: Filter,
    pub consumer: Option<LockedConsumer>,
    pub after: Option<Start>,
    /// Whether to wait for new events, and to retry a sink that fails.
    pub follow: bool,
}

impl App {
    /// Fails at once if another process runs this consumer.
    pub fn lock_consumer(&self, ConsumerName(name): ConsumerName) -> Result<LockedConsumer> {
        let store = self.open_for_writing()?;
        let lock = feed::lock(&store, &name)?;
        Ok(LockedConsumer { has_cursor: store.consumer(&name)?.is_some(), name, _lock: lock })
    }

    pub fn feed(&self, options: FeedOptions, sink: &mut impl Sink, mut commits: CommitWaiter) -> Result<()> {
        let FeedOptions { kinds, filter, consumer, after, follow } = options;
        let store = if consumer.is_some() { self.open_for_writing() } else { self.open() };
        let (store, limit) = (store?, filter.limit);
        let (selection, after) = (Selection::new(kinds, filter), after.map_or(Ok(0), |start| start.seq(&store))?);
        let reader = match &consumer {
            None => Reader::unnamed(&store, selection, after),
            Some(consumer) => Reader::named(&store, &consumer.name, selection, after)?,
        };
        let mut reader = reader.limit(limit);
        if follow {
            return reader.follow(sink, &mut commits);
        }
        ensure!(reader.catch_up(sink, &commits)?, "stopped before the end of the feed");
        Ok(())
    }
}
