//! Places the steps of a file's version that is imported after a newer one.
//!
//! They go where they would be had the versions come oldest first, so that the order of imports does not matter.

use std::collections::{HashMap, HashSet};

use rusqlite::{Connection, params};

use crate::store::{Cached, OriginalId, SessionId, StepId};

/// Whether a newer version of the same file has been parsed.
pub(super) fn is_older_version(db: &Connection, original: OriginalId) -> rusqlite::Result<bool> {
    let sql = "SELECT 1 FROM originals o JOIN originals other USING (agent, name)
               WHERE o.id = ? AND other.parsed > 0 AND (other.version_at, other.version_hash) > (o.version_at, o.version_hash)";
    db.any(sql, [original])
}

/// The session's steps, with each one that comes from `original` moved behind its predecessor in `sequence`, which
/// is the order of that version. Steps that only still older versions have there stay ahead of it.
pub(super) fn arrange(
    db: &Connection,
    session: SessionId,
    original: OriginalId,
    sequence: &[StepId],
) -> rusqlite::Result<Vec<StepId>> {
    let sql = "SELECT m.id, m.original = this.id,
                   coalesce(o.name = this.name AND (o.version_at, o.version_hash) <= (this.version_at, this.version_hash), 0)
               FROM originals this, steps m LEFT JOIN originals o ON o.id = m.original
               WHERE this.id = ? AND m.session = ? AND m.position > 0 ORDER BY m.position";
    let steps: Vec<(StepId, bool, bool)> = db.all(sql, params![original, session], |row| row.try_into())?;
    let is_own: HashMap<_, _> = steps.iter().map(|&(id, is_own, _)| (id, is_own)).collect();

    // If the pass read only the version's end, it continues the steps that came before.
    let in_sequence: HashSet<_> = sequence.iter().collect();
    let mut predecessor = steps.iter().rfind(|(id, is_own, _)| *is_own && !in_sequence.contains(id)).map(|step| step.0);
    let (mut followers, mut seen) = (HashMap::<_, Vec<_>>::new(), HashSet::new());
    for &id in sequence.iter().filter(|id| seen.insert(**id)) {
        match is_own.get(&id) {
            Some(true) => followers.entry(predecessor).or_default().push(id),
            Some(false) => predecessor = Some(id),
            None => {}
        }
    }

    let (mut arranged, mut waiting) = (Vec::with_capacity(steps.len()), followers.remove(&None).unwrap_or_default());
    for (id, is_own, is_no_newer) in steps {
        if !(is_own && in_sequence.contains(&id)) {
            if !is_no_newer {
                arranged.append(&mut waiting);
            }
            arranged.push(id);
            waiting.extend(followers.remove(&Some(id)).unwrap_or_default());
        }
    }
    arranged.append(&mut waiting);
    Ok(arranged)
}
