//! Input tokens in the logs of earlier versions, which report only a total per model when they shut down.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::event::Counts;
use crate::model::{Key, Tokens};

/// The key of input token counts, from the log and from the database. Occurrences are numbered, and the
/// database has a row for each request, so its rows replace all the log's requests and shutdown totals.
pub(super) fn input_key() -> Key {
    Key::content(&["input"])
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Totals {
    at_last_shutdown: BTreeMap<String, Total>,
    output_since: u64,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Total {
    input: u64,
    output: u64,
    cache_read: u64,
    cache_write: u64,
}

impl Totals {
    pub fn count_reply(&mut self, output: u32) {
        self.output_since = self.output_since.saturating_add(output.into());
    }

    /// Each model's input tokens since the last shutdown. Some versions report only that increment,
    /// which shows in their output count matching the replies since then. Others report the total of
    /// the whole session.
    pub fn shut_down(&mut self, reported: &[(&str, &Counts)]) -> Vec<(String, Tokens)> {
        let output = reported.iter().map(|(_, counts)| counts.output_tokens.unwrap_or(0));
        let is_increment = output.fold(0, u64::saturating_add) == std::mem::take(&mut self.output_since);
        let increments = reported.iter().filter_map(|&(model, counts)| {
            let total = Total::from(counts);
            let before = self.at_last_shutdown.insert(model.to_owned(), total);
            let before = before.filter(|_| !is_increment);
            let added = before.and_then(|before| total.since(before)).unwrap_or(total);
            (added != Total::default()).then(|| (model.to_owned(), added.tokens(counts)))
        });
        increments.collect()
    }
}

impl From<&Counts> for Total {
    fn from(counts: &Counts) -> Self {
        Self {
            input: counts.input_tokens.unwrap_or(0),
            output: counts.output_tokens.unwrap_or(0),
            cache_read: counts.cache_read_tokens.unwrap_or(0),
            cache_write: counts.cache_write_tokens.unwrap_or(0),
        }
    }
}

impl Total {
    /// `None` if a counter fell, which means that it was reset.
    fn since(self, before: Self) -> Option<Self> {
        Some(Self {
            input: self.input.checked_sub(before.input)?,
            output: self.output.checked_sub(before.output)?,
            cache_read: self.cache_read.checked_sub(before.cache_read)?,
            cache_write: self.cache_write.checked_sub(before.cache_write)?,
        })
    }

    /// Omits the output, which is counted from the replies, and any count that `reported` lacks.
    fn tokens(self, reported: &Counts) -> Tokens {
        let narrow = |count: u64| u32::try_from(count).unwrap_or(u32::MAX);
        let uncached = self.input.saturating_sub(self.cache_read).saturating_sub(self.cache_write);
        Tokens {
            input: reported.input_tokens.map(|_| narrow(uncached)),
            cache_read: reported.cache_read_tokens.map(|_| narrow(self.cache_read)),
            cache_write: reported.cache_write_tokens.map(|_| narrow(self.cache_write)),
            ..Tokens::default()
        }
    }
}
