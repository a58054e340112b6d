//! The plan limits that agents report. Nothing here is inferred from use.
//!
//! Claude Code hands its limits only to a status line, which must not wait for the archive's lock. They are kept
//! in a file beside the archive.

use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use crate::agents::ClaudeStatus;
use crate::model::{Digest, PlanLimit};
use crate::store::{Result, Store};
use crate::sys::sidecar;

const SUFFIX: &str = ".limits.json";

/// A report that only repeats the saved one is written at most this often.
const REFRESH: SignedDuration = SignedDuration::from_mins(1);

#[derive(Serialize)]
pub(crate) struct AgentLimit {
    pub agent: String,
    #[serde(flatten)]
    pub limit: PlanLimit,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    /// A hash of the id of the session that reported it.
    reporter: Digest,
    limit: PlanLimit,
}

pub(crate) fn of_claude(archive: &Path) -> Vec<AgentLimit> {
    read(archive).into_iter().map(|saved| AgentLimit { agent: "claude".to_owned(), limit: saved.limit }).collect()
}

pub(crate) fn in_transcripts(store: &Store) -> Result<Vec<AgentLimit>> {
    Ok(store.plan_limits()?.into_iter().map(|(agent, limit)| AgentLimit { agent, limit }).collect())
}

pub(crate) fn save(archive: &Path, status: &ClaudeStatus) {
    let reporter = Digest::of(status.session_id.as_deref().unwrap_or_default());
    let (mut saved, mut has_changed) = (read(archive), false);
    for limit in &status.limits {
        let (new, window) = (Saved { reporter, limit: limit.clone() }, limit.window_minutes);
        if saved.iter().all(|old| old.limit.window_minutes != window || new.replaces(old)) {
            saved.retain(|old| old.limit.window_minutes != window);
            saved.push(new);
            has_changed = true;
        }
    }
    if has_changed {
        saved.sort_by_key(|saved| saved.limit.window_minutes);
        // The status line may run before there is an archive. If this fails, so does the write, which logs it.
        let _ = archive.parent().map(|folder| std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder));
        sidecar::write(archive, SUFFIX, &saved);
    }
}

fn read(archive: &Path) -> Vec<Saved> {
    sidecar::read(archive, SUFFIX).unwrap_or_default()
}

impl Saved {
    /// An idle session keeps handing over the figures of its last response, which another session may have passed.
    fn replaces(&self, old: &Self) -> bool {
        let (is_same_session, new, old) = (self.reporter == old.reporter, &self.limit, &old.limit);
        if new.resets_at != old.resets_at {
            is_same_session || !new.has_reset(new.at) || new.resets_at > old.resets_at
        } else if new.used_percent == old.used_percent {
            new.at.duration_since(old.at).abs() >= REFRESH
        } else {
            is_same_session || new.used_percent > old.used_percent
        }
    }
}
