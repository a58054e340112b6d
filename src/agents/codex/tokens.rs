//! Counts each response's tokens once, though Codex repeats its reports and has two kinds.

use serde::{Deserialize, Serialize};

use crate::agents::common::{Lenient, Time};
use crate::model::{Key, Tokens};

#[derive(Clone, Copy, Deserialize)]
pub(super) struct Info {
    total_token_usage: Lenient<Counts>,
    last_token_usage: Lenient<Counts>,
}

/// Wide, because a thread's running total can pass four billion.
#[derive(Clone, Copy, Deserialize)]
pub(super) struct Counts {
    /// With cache reads and writes.
    input_tokens: Lenient<u64>,
    cached_input_tokens: Lenient<u64>,
    cache_write_input_tokens: Lenient<u64>,
    output_tokens: Lenient<u64>,
}

type Fingerprint = [u64; 3];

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
    previous_total: Option<Fingerprint>,
    /// The last event that counted, which the file's first usage record may repeat.
    counted: Option<Fingerprint>,
    has_records: bool,
    has_output: bool,
}

impl Meter {
    /// What is reported after this is about a new response.
    pub fn note_output(&mut self, inherited: bool) {
        self.has_output |= !inherited;
        self.counted = None;
    }

    /// What a `token_count` event adds.
    pub fn event(&mut self, info: Info, at: Time, inherited: bool) -> Option<(Key, Tokens)> {
        let total = info.total_token_usage.or(*info.last_token_usage)?.fingerprint();
        let previous = self.previous_total.replace(total);
        let last = (*info.last_token_usage)?;
        let repeated = match previous {
            Some(previous) => previous == total,
            // A file that goes on from another opens with an echo of that one's last event.
            None => total > last.fingerprint() && !self.has_output,
        };
        if repeated || inherited || self.has_records || last.fingerprint() == [0; 3] {
            return None;
        }
        self.counted = Some(last.fingerprint());
        let [input, cached, output] = total.map(|count| count.to_string());
        Some((Key::local(&["usage", &at.key_part(), &input, &cached, &output]), last.tokens()))
    }

    /// What a `token_usage_record` adds. From the first one on, events only repeat these.
    pub fn record(&mut self, response: &str, counts: Counts) -> Option<(Key, Tokens)> {
        self.has_records = true;
        (self.counted.take() != Some(counts.fingerprint()))
            .then(|| (Key::global(&["usage", response]), counts.tokens()))
    }
}
