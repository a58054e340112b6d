//! Counts each response's tokens once. Codex reports them in two kinds of line, and repeats its reports.

use serde::{Deserialize, Serialize};

use crate::agents::common::{Lenient, Time};
use crate::model::{Digest, Key, Tokens};

#[derive(Clone, Copy, Deserialize)]
pub(super) struct Info {
    total_token_usage: Lenient<Counts>,
    last_token_usage: Lenient<Counts>,
}

/// The counts are 64-bit, because a thread's running total can pass four billion.
#[derive(Clone, Copy, Deserialize)]
pub(super) struct Counts {
    /// Includes cache reads and writes.
    input_tokens: Lenient<u64>,
    cached_input_tokens: Lenient<u64>,
    cache_write_input_tokens: Lenient<u64>,
    output_tokens: Lenient<u64>,
}

type Fingerprint = [u64; 3];

/// How many running totals are remembered. A stale one is rarely more than a few events old.
const RECENT_TOTALS: usize = 64;

impl Counts {
    fn fingerprint(self) -> Fingerprint {
        [self.input_tokens, self.cached_input_tokens, self.output_tokens].map(|n| n.unwrap_or(0))
    }

    fn tokens(self) -> Tokens {
        let narrow = |count: Lenient<u64>| count.and_then(|count| u32::try_from(count).ok());
        Tokens {
            input: narrow(self.input_tokens),
            output: narrow(self.output_tokens),
            cache_read: narrow(self.cached_input_tokens),
            cache_write: narrow(self.cache_write_input_tokens),
            cache_write_1h: None,
        }
        .less_cached_input()
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Meter {
    /// Short hashes of the latest running totals. Codex may repeat one late, or out of order.
    recent_totals: Vec<u32>,
    /// The last event that counted, which the file's first usage record may repeat.
    counted: Option<Fingerprint>,
    has_records: bool,
    has_output: bool,
}

impl Meter {
    /// Records that the model produced output, so the next report is for a new response.
    pub fn note_output(&mut self, inherited: bool) {
        self.has_output |= !inherited;
        self.counted = None;
    }

    /// The usage that a `token_count` event adds, if any.
    pub fn event(&mut self, info: Info, at: Time, inherited: bool) -> Option<(Key, Tokens)> {
        let total = info.total_token_usage.or(*info.last_token_usage)?.fingerprint();
        let hash = total.iter().fold(Digest::default(), |digest, count| digest.and(count.to_le_bytes())).0 as u32;
        let (is_first, is_known) = (self.recent_totals.is_empty(), self.recent_totals.contains(&hash));
        if !is_known && !self.has_records {
            self.recent_totals.drain(..self.recent_totals.len().saturating_sub(RECENT_TOTALS - 1));
            self.recent_totals.push(hash);
        }
        let last = (*info.last_token_usage)?;
        // A file that continues another starts by repeating that file's last event.
        let repeated = is_known || is_first && total > last.fingerprint() && !self.has_output;
        if repeated || inherited || self.has_records || last.fingerprint() == [0; 3] {
            return None;
        }
        self.counted = Some(last.fingerprint());
        let [input, cached, output] = total.map(|count| count.to_string());
        Some((Key::local(&["usage", &at.key_part(), &input, &cached, &output]), last.tokens()))
    }

    /// The usage that a `token_usage_record` adds, if any. After the first record, events are
    /// duplicates and are ignored.
    pub fn record(&mut self, response: &str, counts: Counts, at: Time) -> Option<(Key, Tokens)> {
        self.has_records = true;
        (self.counted.take() != Some(counts.fingerprint()))
            .then(|| (Key::global(&["usage", response]).reusable(at.0), counts.tokens()))
    }
}
