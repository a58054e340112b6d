//! Tells whether the journal is still the one that a copy was made from.
//!
//! An archive that is restored from a backup gives the same seqs to other changes. One entry would
//! not show that, since `forget` may delete it and two histories may end alike, so a mark samples
//! the newest entries and a few older ones.

use rusqlite::params;

use crate::model::Digest;
use crate::store::{Cached, Result, Store};

/// How far before the mark each sampled entry lies. Marks are kept elsewhere, so this never changes.
const DISTANCES: [i64; 16] = [0, 1, 2, 3, 4, 5, 6, 7, 16, 64, 256, 1 << 10, 1 << 12, 1 << 14, 1 << 16, 1 << 18];

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Mark {
    pub seq: i64,
    /// For each distance, a hash of which row changed above a hash of what that row held.
    pub samples: Vec<Option<i64>>,
}

impl Store {
    /// Describes the journal as it is now.
    pub fn mark(&self) -> Result<Mark> {
        self.snapshot(|| {
            let seq = self.last_seq()?;
            let samples = DISTANCES.iter().map(|distance| self.sample(seq - distance));
            Ok(Mark { seq, samples: samples.collect::<Result<_>>()? })
        })
    }

    /// Whether the journal has only gone on since the mark was made.
    pub fn journal_extends(&self, mark: &Mark) -> Result<bool> {
        self.snapshot(|| {
            for (distance, then) in DISTANCES.iter().zip(&mark.samples) {
                let seq = mark.seq - distance;
                let agrees = match (*then, self.sample(seq)?) {
                    (_, None) => true,
                    (None, Some(_)) => false,
                    (Some(then), Some(now)) => {
                        then == now || then >> 32 == now >> 32 && self.changed_after(seq, mark)?
                    }
                };
                if !agrees {
                    return Ok(false);
                }
            }
            Ok(mark.seq <= self.last_seq()?)
        })
    }

    fn sample(&self, seq: i64) -> Result<Option<i64>> {
        let sql = "SELECT j.kind, coalesce(m.key, r.key), iif(j.kind = 'session', s.public_id, ''),
                       coalesce(m.digest, r.digest), m.result_digest, coalesce(m.status, '')
                   FROM journal j LEFT JOIN threads s ON s.id = j.session
                   LEFT JOIN steps m ON j.kind IN ('message', 'tool_call') AND m.id = j.subject
                   LEFT JOIN responses r ON j.kind = 'usage' AND r.id = j.subject WHERE j.seq = ?";
        self.run(|db| {
            db.first(sql, [seq], |row| {
                let text = |column| row.get::<_, Option<String>>(column).map(Option::unwrap_or_default);
                let number = |column| row.get::<_, Option<i64>>(column);
                let which = Digest::of(text(0)?).and_number(number(1)?).and(text(2)?);
                let what = Digest::of(text(5)?).and_number(number(3)?).and_number(number(4)?);
                Ok((which.0 << 32 | what.0 >> 32).cast_signed())
            })
        })
    }

    /// Whether the row of the entry at `seq` has an entry that is newer than the mark.
    fn changed_after(&self, seq: i64, mark: &Mark) -> Result<bool> {
        let sql = "SELECT 1 FROM journal j CROSS JOIN journal later
                   WHERE j.seq = ? AND later.seq > ? AND (later.kind, later.subject) = (j.kind, j.subject)";
        self.run(|db| db.any(sql, params![seq, mark.seq]))
    }
}
