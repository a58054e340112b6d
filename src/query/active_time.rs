//! The time spent working, as opposed to the time from a session's first record to its last.

use std::ops::Range;

use jiff::{SignedDuration, Timestamp};
use serde::{Serialize, Serializer};

use crate::store::IDLE_TIMEOUT;

/// The spans in which one or more sessions were active.
#[derive(Clone, Default)]
pub(crate) struct ActiveTime(Vec<Range<Timestamp>>);

impl ActiveTime {
    /// `times` are one session's, in order. A pause counts unless it is long enough to finish a turn.
    pub fn of(times: impl IntoIterator<Item = Timestamp>) -> Self {
        let mut spans: Vec<Range<Timestamp>> = Vec::new();
        for at in times {
            match spans.last_mut() {
                Some(span) if at.duration_since(span.end) <= IDLE_TIMEOUT => span.end = at,
                _ => spans.push(at..at),
            }
        }
        Self(spans)
    }

    /// Sessions that ran side by side count once. `None` if no time is known.
    pub fn duration(&self) -> Option<SignedDuration> {
        let mut spans = self.0.clone();
        spans.sort_unstable_by_key(|span| span.start);
        let (mut total, mut counted_to) = (SignedDuration::ZERO, spans.first()?.start);
        for span in spans {
            let end = span.end.max(counted_to);
            total += end.duration_since(span.start.max(counted_to));
            counted_to = end;
        }
        Some(total)
    }

    /// The first and the last time.
    pub fn bounds(&self) -> Option<(Timestamp, Timestamp)> {
        self.0.iter().map(|span| span.start).min().zip(self.0.iter().map(|span| span.end).max())
    }
}

impl<'a> FromIterator<&'a Self> for ActiveTime {
    fn from_iter<I: IntoIterator<Item = &'a Self>>(sessions: I) -> Self {
        Self(sessions.into_iter().flat_map(|session| session.0.iter().cloned()).collect())
    }
}

/// As whole seconds.
impl Serialize for ActiveTime {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.duration().map(|duration| duration.as_secs()).serialize(serializer)
    }
}
