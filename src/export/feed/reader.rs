//! Reads the journal, sends events to a sink, and advances the cursor past those that were delivered.

use std::str::FromStr;
use std::time::Duration;

use anyhow::ensure;
use jiff::Timestamp;

use crate::store::{self, Consumer, Event, EventKind, Selection, Store};
use crate::store::{CommitWaiter, Wake};
use crate::sys::retry::Backoff;

pub(super) const RETRY: Backoff = Backoff { next: Duration::from_secs(1), longest: Duration::from_secs(300) };

const FIRST_ALERT_POLL: Duration = Duration::from_millis(250);
const MAX_ALERT_POLL: Duration = Duration::from_secs(32);

/// How many filtered-out entries a cursor may skip before it is saved.
const MAX_UNSAVED_ENTRIES: i64 = 10_000;

/// Where events go.
pub(crate) trait Sink {
    /// The most events that it takes at once.
    const BATCH: usize;

    /// Returns false if a stop request interrupted the delivery.
    fn take(&mut self, events: &[Event], commits: &CommitWaiter) -> anyhow::Result<bool>;
}

/// Where a reader without a cursor begins.
#[derive(Clone, Copy)]
pub(crate) enum Start {
    After(i64),
    Now,
}

impl FromStr for Start {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.parse() {
            Ok(seq @ 0..) => Ok(Self::After(seq)),
            _ if text.eq_ignore_ascii_case("now") => Ok(Self::Now),
            _ => Err("expected the seq of an event, or `now`"),
        }
    }
}

impl Start {
    pub fn seq(self, store: &Store) -> anyhow::Result<i64> {
        let head = store.last_seq()?;
        let Self::After(seq) = self else { return Ok(head) };
        ensure!(
            seq <= head,
            "{}: seq {seq} is beyond the head of the feed, which is {head}; it may be from another archive",
            store.path().display()
        );
        Ok(seq)
    }
}

pub(crate) struct Reader<'s> {
    store: &'s Store,
    /// A consumer with an empty name is never saved.
    consumer: Consumer,
    /// The consumer as it was last saved in the archive.
    saved: Option<Consumer>,
    /// How many more events to deliver.
    limit: usize,
    /// For a hook: sessions that changed up to this seq have been checked for imported history.
    marked_through: Option<i64>,
}

impl<'s> Reader<'s> {
    pub fn unnamed(store: &'s Store, selection: Selection, after: i64) -> Self {
        let consumer = Consumer { selection, ..Consumer::new("", after) };
        Self { store, consumer, saved: None, limit: usize::MAX, marked_through: None }
    }

    /// Resumes at the consumer's cursor, or at `after` if it is new. The caller must hold its lock.
    pub fn named(store: &'s Store, name: &str, selection: Selection, after: i64) -> anyhow::Result<Self> {
        let saved = store.consumer(name)?;
        let consumer = Consumer { selection, ..saved.clone().unwrap_or_else(|| Consumer::new(name, after)) };
        let head = store.last_seq()?;
        ensure!(
            consumer.cursor <= head,
            "{}: the cursor of {name}, {}, is beyond the head of the feed, which is {head}; `wakelog consumers reset` starts it again",
            store.path().display(),
            consumer.cursor
        );
        let mut reader = Self { store, consumer, saved, limit: usize::MAX, marked_through: None };
        reader.save()?;
        Ok(reader)
    }

    pub fn limit(self, limit: Option<usize>) -> Self {
        Self { limit: limit.unwrap_or(usize::MAX), ..self }
    }

    /// Delivers pending events until the first failure. Returns false if a stop request came first.
    pub fn catch_up(&mut self, sink: &mut impl Sink, commits: &CommitWaiter) -> anyhow::Result<bool> {
        let is_done = self.deliver(sink, commits)?;
        self.save()?;
        Ok(is_done)
    }

    /// Delivers events until a stop request, and retries after temporary errors.
    pub fn follow(&mut self, sink: &mut impl Sink, commits: &mut CommitWaiter) -> anyhow::Result<()> {
        let (mut retry, mut alert_poll) = (RETRY, None);
        loop {
            let delivered = self.consumer.delivered;
            let outcome = self.deliver(sink, commits);
            if outcome.is_ok() || self.consumer.delivered > delivered {
                retry = RETRY;
            }
            let should_continue = match outcome {
                Ok(_) => self.limit > 0 && self.wait(commits, &mut alert_poll)?,
                Err(error) if is_fatal(&error) => return Err(error),
                Err(error) => {
                    warn_of_retry(&self.consumer.name, &error, retry);
                    commits.sleep(self.store, retry.next_pause())?
                }
            };
            if !should_continue {
                return Ok(self.save()?);
            }
        }
    }

    /// Waits for a commit, and returns false on a stop request. A reader of alerts also polls a few times after
    /// each commit, because the monitor stores an alert slightly later and sends no notification.
    fn wait(&self, commits: &mut CommitWaiter, alert_poll: &mut Option<Duration>) -> store::Result<bool> {
        let kinds = &self.consumer.selection.kinds;
        let wake = commits.wait(self.store, *alert_poll)?;
        *alert_poll = match wake {
            Wake::Timeout => alert_poll.map(|last| last * 2).filter(|next| *next <= MAX_ALERT_POLL),
            _ => (kinds.is_empty() || kinds.contains(&EventKind::Alert)).then_some(FIRST_ALERT_POLL),
        };
        Ok(wake != Wake::Stop)
    }

    fn deliver<S: Sink>(&mut self, sink: &mut S, commits: &CommitWaiter) -> anyhow::Result<bool> {
        // Retry an earlier failed save first, so that a kill never repeats more than one batch.
        self.save_if_due()?;
        while self.limit > 0 {
            if commits.is_stopped() {
                return Ok(false);
            }
            let (events, scanned_to) = self.read(S::BATCH.min(self.limit))?;
            let Some(first) = events.first() else {
                (self.consumer.cursor, self.consumer.failure) = (scanned_to, None);
                self.save_if_due()?;
                if let Some(since) = self.consumer.since {
                    self.store.mark_history(&self.consumer.name, since, self.marked_through)?;
                    self.marked_through = Some(scanned_to);
                }
                break;
            };
            self.consumer.cursor = first.seq - 1;
            match sink.take(&events, commits) {
                Ok(true) => {}
                Ok(false) => return Ok(false),
                Err(error) => return Err(self.record_failure(error)),
            }
            self.limit -= events.len();
            self.consumer.delivered += events.len() as u64;
            self.consumer.delivered_at = Some(Timestamp::now());
            (self.consumer.cursor, self.consumer.failure) = (scanned_to, None);
            self.save()?;
        }
        Ok(true)
    }

    /// Returns the next events and the last seq that was scanned. The read transaction ends before delivery.
    fn read(&self, max_events: usize) -> store::Result<(Vec<Event>, i64)> {
        let Self { store, consumer, .. } = self;
        store.snapshot(|| {
            let marked = Some(consumer).filter(|_| self.is_named());
            let entries = store.entries(consumer.cursor, &consumer.selection, marked, max_events)?;
            let scanned_to = match entries.get(max_events - 1) {
                Some(last) => last.seq,
                None => store.last_seq()?,
            };
            let events = entries.into_iter().map(|entry| store.event(entry));
            Ok((events.collect::<store::Result<_>>()?, scanned_to))
        })
    }

    fn record_failure(&mut self, error: anyhow::Error) -> anyhow::Error {
        if !is_fatal(&error) {
            self.consumer.failure = Some(format!("{error:#}"));
            if let Err(save_error) = self.save() {
                tracing::warn!("{save_error}");
            }
        }
        error
    }

    fn is_named(&self) -> bool {
        !self.consumer.name.is_empty()
    }

    /// Skips the save if the cursor only passed a few filtered-out entries. Otherwise every append would cost
    /// each consumer a commit.
    fn save_if_due(&mut self) -> store::Result<()> {
        let Consumer { cursor, delivered, failure, .. } = &self.consumer;
        let has_only_skipped = self.saved.as_ref().is_some_and(|saved| {
            (&saved.delivered, &saved.failure) == (delivered, failure) && cursor - saved.cursor < MAX_UNSAVED_ENTRIES
        });
        if has_only_skipped { Ok(()) } else { self.save() }
    }

    fn save(&mut self) -> store::Result<()> {
        if self.is_named() && self.saved.as_ref() != Some(&self.consumer) {
            self.store.write_with_retry(|writer| {
                // A hook that was removed from the settings may still be stopping. Do not recreate its row.
                let is_removed = self.saved.is_some() && self.store.consumer(&self.consumer.name)?.is_none();
                if is_removed { Ok(()) } else { writer.save_consumer(&self.consumer) }
            })?;
            self.saved = Some(self.consumer.clone());
        }
        Ok(())
    }
}

/// Whether a retry cannot help: the archive has a fatal error, or writing the output failed.
pub(crate) fn is_fatal(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(store::Error::is_fatal) || error.is::<std::io::Error>()
}

/// `name` is empty for an unnamed reader.
pub(super) fn warn_of_retry(name: &str, error: &anyhow::Error, retry: Backoff) {
    let separator = if name.is_empty() { "" } else { ": " };
    tracing::warn!("{name}{separator}{error:#}; trying again in {} s", retry.next.as_secs());
}
