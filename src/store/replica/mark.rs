//! Detects whether the journal is still the one that a replica was made from.
//!
//! An archive restored from a backup reuses seqs for different changes. Comparing one entry is not enough,
//! since `forget` may delete it and two histories may end alike. A mark therefore samples the newest entries
//! and a few older ones.

use rusqlite::params;

use crate::model::Digest;
use crate::store::{Cached, Result, Store};

/// The distance of each sampled entry from the mark. Replicas store marks, so these must never change.
const DISTANCES: [i64; 16] = [0, 1, 2, 3, 4, 5, 6, 7, 16, 64, 256, 1 << 10, 1 << 12, 1 << 14, 1 << 16, 1 << 18];

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Mark {
    pub seq: i64,
    /// One sample per distance. The high 32 bits hash which row changed, and the low 32 bits hash its content.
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

    /// Whether the journal is a continuation of the one that the mark describes.
    pub fn journal_extends(&self, mark: &Mark) -> Result<bool> {
        self.snapshot(|| {
            for (distance, marked) in DISTANCES.iter().zip(&mark.samples) {
                let seq = mark.seq - distance;
                let agrees = match (*marked, self.sample(seq)?) {
                    (_, None) => true,
                    (None, Some(_)) => false,
                    (Some(marked), Some(now)) => {
                        marked == now || marked >> 32 == now >> 32 && self.changed_after(seq, mark)?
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
                   FROM journal j LEFT JOIN session_rows s ON s.id = j.session
                   LEFT JOIN steps m ON j.kind IN ('message', 'tool_call') AND m.id = j.subject
                   LEFT JOIN responses r ON j.kind = 'usage' AND r.id = j.subject WHERE j.seq = ?";
        self.run(|db| {
            db.first(sql, [seq], |row| {
                let text = |column| row.get::<_, Option<String>>(column).map(Option::unwrap_or_default);
                let number = |column| row.get::<_, Option<i64>>(column);
                let identity = Digest::of(text(0)?).and_number(number(1)?).and(text(2)?);
                let content = Digest::of(text(5)?).and_number(number(3)?).and_number(number(4)?);
                Ok((identity.0 << 32 | content.0 >> 32).cast_signed())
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
