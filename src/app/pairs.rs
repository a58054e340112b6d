//! Making training examples, once or as turns finish.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};

use super::App;
use crate::export::feed;
use crate::export::pairs::{Destination, Format, Pair, PairCounts, PairFile, PairWriter, Written};
use crate::model::secrets::Secrets;
use crate::store::{CommitWaiter, EventKind, Filter, Selection, Wake};

pub(crate) struct PairOptions {
    pub filter: Filter,
    pub format: Format,
    pub min_quality: f64,
    pub explain: bool,
    pub secrets: Secrets,
    /// The file to append new pairs to. Without one, all pairs go to the sink.
    pub file: Option<PathBuf>,
    /// If set, a new round starts at each commit, and after this long without one.
    pub follow_interval: Option<Duration>,
}

pub(crate) trait PairSink {
    /// Receives a batch of pairs, each as one line of JSON.
    fn write_pairs(&mut self, lines: &[&str]) -> Result<()>;

    /// Receives what a round has written, even if the round then failed.
    fn round_ended(&mut self, counts: PairCounts) -> Result<()>;
}

impl App {
    pub fn pairs(&self, options: PairOptions, sink: &mut impl PairSink, commits: CommitWaiter) -> Result<()> {
        let PairOptions { filter, format, min_quality, explain, secrets, file, follow_interval } = options;
        // The archive records which pairs each file has.
        let store = if file.is_some() { self.open_for_writing() } else { self.open() };
        let (store, limit) = (&store?, filter.limit.unwrap_or(usize::MAX));
        let selection = Selection::new(vec![EventKind::Turn], filter);
        let rules = &self.config.settings.waste.0;
        let writer =
            PairWriter { store, rules, selection, format, min_quality, explain, secrets, limit, processed_seq: 0 };
        let rounds = Rounds { writer, commits, follow_interval };
        match file {
            Some(file) => rounds.append_to(&self.config.environment.expand(&file), sink),
            None => rounds.send_to(sink),
        }
    }
}

struct Rounds<'s> {
    writer: PairWriter<'s>,
    commits: CommitWaiter,
    follow_interval: Option<Duration>,
}

impl<'s> Rounds<'s> {
    fn send_to(self, sink: &mut impl PairSink) -> Result<()> {
        let mut destination = SinkDestination { sink, written: Written::default() };
        self.run(|writer, commits| {
            let mut counts = PairCounts::default();
            let outcome = writer.catch_up(&mut destination, &mut counts, || commits.is_stopped());
            destination.sink.round_ended(counts)?;
            outcome
        })
    }

    fn append_to(self, path: &Path, sink: &mut impl PairSink) -> Result<()> {
        let mut open_file = Some(PairFile::open(self.writer.store, path, self.writer.format)?);
        self.run(|writer, commits| {
            let mut file = match open_file.take().filter(PairFile::is_unchanged) {
                Some(file) => file,
                None => {
                    writer.processed_seq = 0;
                    // The error becomes text, because a bare `io::Error` would mean that the sink has failed.
                    PairFile::open(writer.store, path, writer.format).map_err(|error| anyhow!("{error:#}"))?
                }
            };
            let mut counts = PairCounts::default();
            let outcome = writer.catch_up(&mut file, &mut counts, || commits.is_stopped());
            open_file = outcome.is_ok().then_some(file);
            sink.round_ended(counts)?;
            outcome
        })
    }

    fn run(self, mut round: impl FnMut(&mut PairWriter<'s>, &CommitWaiter) -> Result<()>) -> Result<()> {
        let Self { mut writer, mut commits, follow_interval } = self;
        if follow_interval.is_none() {
            round(&mut writer, &commits)?;
            ensure!(!commits.is_stopped(), "stopped; run it again for the rest");
            return Ok(());
        }
        let mut last_failure = None;
        loop {
            let failure = match round(&mut writer, &commits) {
                Err(error) if feed::is_fatal(&error) => return Err(error),
                outcome => outcome.err().map(|error| format!("{error:#}")),
            };
            if let Some(failure) = failure.as_ref().filter(|_| failure != last_failure) {
                tracing::warn!("{failure}; trying again");
            }
            last_failure = failure;
            if writer.limit == 0 || commits.wait(writer.store, follow_interval)? == Wake::Stop {
                return Ok(());
            }
        }
    }
}

struct SinkDestination<'a, S> {
    sink: &'a mut S,
    written: Written,
}

impl<S: PairSink> Destination for SinkDestination<'_, S> {
    fn written(&mut self) -> &mut Written {
        &mut self.written
    }

    fn append(&mut self, pairs: &[Pair]) -> Result<()> {
        self.sink.write_pairs(&pairs.iter().map(|pair| pair.line.as_str()).collect::<Vec<_>>())
    }
}
