//! Makes a pair from each suitable finished turn that the destination does not have yet.

use std::collections::HashMap;
use std::ops::AddAssign;

use serde::Serialize;

use super::context::{Context, MAX_EARLIER_TURNS};
use super::exchange::Exchange;
use super::format::{self, Example, Format, Metadata};
use super::later_events::LaterEvents;
use super::score::Score;
use super::{Destination, Pair};
use crate::analysis::waste::Rules;
use crate::model::secrets::Secrets;
use crate::query::FullResults;
use crate::store::{JournalEntry, Selection, Store};

/// Bytes buffered before a write. Each write to a file costs three syncs to disk.
const BATCH_BYTES: usize = 4 << 20;

#[derive(Clone, Copy, Default, Serialize)]
pub(crate) struct PairCounts {
    pub sessions: u64,
    pub pairs: u64,
}

impl AddAssign for PairCounts {
    fn add_assign(&mut self, more: Self) {
        self.sessions += more.sessions;
        self.pairs += more.pairs;
    }
}

pub(crate) struct PairWriter<'s> {
    pub store: &'s Store,
    pub rules: &'s Rules,
    pub selection: Selection,
    pub format: Format,
    pub min_quality: f64,
    pub explain: bool,
    pub secrets: Secrets,
    /// How many more pairs to make.
    pub limit: usize,
    /// Turns with an event up to this seq have been processed.
    pub processed_seq: i64,
}

impl PairWriter<'_> {
    /// Writes the pairs that the destination lacks. `counts` counts those written, even after an error. `stop`
    /// is checked before each session.
    pub fn catch_up(
        &mut self,
        destination: &mut impl Destination,
        counts: &mut PairCounts,
        stop: impl Fn() -> bool,
    ) -> anyhow::Result<()> {
        let store = self.store;
        let (entries, head) = store.snapshot(|| {
            let entries = store.entries(self.processed_seq, &self.selection, None, usize::MAX)?;
            anyhow::Ok((entries, store.last_seq()?))
        })?;
        let (mut batch, mut bytes, mut buffered) = (Vec::new(), 0, PairCounts::default());
        let (mut sessions, mut failure) = (by_session(entries).into_iter().peekable(), None);
        while let Some(turns) = sessions.next_if(|_| !stop()) {
            let (mut results, mut later, mut is_counted) = (FullResults::new(store), None, false);
            for turn in &turns {
                if batch.len() == self.limit || destination.written().has_turn(turn.id) {
                    continue;
                }
                // One damaged turn must not block the later ones.
                let pair = match store.snapshot(|| self.make(turn, &mut results, &mut later)) {
                    Ok(Some(pair)) => pair,
                    Ok(None) => continue,
                    Err(error) => {
                        failure = Some(error.context(format!("session {}", turn.session_id)));
                        continue;
                    }
                };
                if !destination.written().contents.insert(pair.content) {
                    continue;
                }
                destination.written().turns.insert(pair.turn);
                let is_first = !std::mem::replace(&mut is_counted, true);
                buffered += PairCounts { sessions: is_first.into(), pairs: 1 };
                bytes += pair.line.len();
                batch.push(pair);
                if bytes >= BATCH_BYTES {
                    self.write(&mut batch, destination)?;
                    *counts += std::mem::take(&mut buffered);
                    bytes = 0;
                }
            }
        }
        self.write(&mut batch, destination)?;
        *counts += buffered;
        if sessions.peek().is_none() && failure.is_none() {
            self.processed_seq = head;
        }
        failure.map_or(Ok(()), Err)
    }

    fn write(&mut self, batch: &mut Vec<Pair>, to: &mut impl Destination) -> anyhow::Result<()> {
        if !batch.is_empty() {
            to.append(batch)?;
            self.limit -= batch.drain(..).len();
        }
        Ok(())
    }

    /// `later` is that of the turn's session, once an earlier turn has needed it.
    fn make(
        &self,
        entry: &JournalEntry,
        results: &mut FullResults,
        later: &mut Option<LaterEvents>,
    ) -> anyhow::Result<Option<Pair>> {
        let Some(turn) = self.store.finished_turn(entry.seq)? else { return Ok(None) };
        let (Some(session), Some(mut exchange)) = (self.store.session(turn.session)?, Exchange::of(turn)) else {
            return Ok(None);
        };
        let later = match later {
            Some(known) => known,
            None => later.insert(LaterEvents::of(self.store, session.row, self.rules)?),
        };
        let mut score = Score::of(&exchange, later);
        if score.value() < self.min_quality {
            return Ok(None);
        }
        exchange.calls_mut().try_for_each(|call| results.fill(call))?;
        let earlier = self.store.earlier_turns(session.row, exchange.turn, MAX_EARLIER_TURNS)?;
        let context = Context::of(&exchange, earlier, self.format);
        score.add_gaps(&exchange, &context, self.format);
        if score.value() < self.min_quality {
            return Ok(None);
        }
        let metadata = Metadata::new(entry.id, &exchange, score, self.explain, session);
        let example = Example { exchange: &exchange, context: &context, later, secrets: self.secrets };
        let line = self.format.line(example, metadata)?;
        let content = format::recognise(line.as_bytes()).map(|known| known.content);
        Ok(content.map(|content| Pair { turn: entry.id, content, line }))
    }
}

/// Groups entries by session, in order of each session's first entry.
fn by_session(entries: Vec<JournalEntry>) -> Vec<Vec<JournalEntry>> {
    let mut sessions: HashMap<String, Vec<JournalEntry>> = HashMap::new();
    for entry in entries {
        sessions.entry(entry.session_id.clone()).or_default().push(entry);
    }
    let mut sessions: Vec<_> = sessions.into_values().collect();
    sessions.sort_by_key(|turns| turns.first().map(|turn| turn.seq));
    sessions
}
