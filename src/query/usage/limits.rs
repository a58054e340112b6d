//! The plan limits that agents report. Nothing here is inferred from use.
//!
//! Claude Code hands its limits only to a status line, which must not wait for the archive's lock. They are kept
//! in a file beside the archive.

use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::agents::ClaudeStatus;
use crate::model::{Digest, PlanLimit};
use crate::store::{Result, Store};
use crate::sys::sidecar;

const SUFFIX: &str = ".limits.json";

/// Times of reset that are this close belong to the same window.
const RESET_JITTER: SignedDuration = SignedDuration::from_mins(5);

/// How many sessions' last reports are remembered.
const MAX_SESSIONS: usize = 64;

#[derive(Serialize)]
pub(crate) struct AgentLimit {
    pub agent: String,
    #[serde(flatten)]
    pub limit: PlanLimit,
}

#[derive(Default, Serialize, Deserialize)]
struct Saved {
    limits: Vec<PlanLimit>,
    /// The latest first.
    reports: Vec<Report>,
}

/// What a session last handed over.
#[derive(PartialEq, Serialize, Deserialize)]
struct Report {
    session: Digest,
    figures: Digest,
    /// The session's cost, which rises with each response.
    micro_usd: Option<u64>,
}

pub(crate) fn of_claude(archive: &Path) -> Vec<AgentLimit> {
    read(archive).limits.into_iter().map(|limit| AgentLimit { agent: "claude".to_owned(), limit }).collect()
}

pub(crate) fn in_transcripts(store: &Store) -> Result<Vec<AgentLimit>> {
    Ok(store.plan_limits()?.into_iter().map(|(agent, limit)| AgentLimit { agent, limit }).collect())
}

/// An idle session keeps handing over the figures of its last response. They must neither pass for new ones, nor
/// replace those of a session that has responded since.
pub(crate) fn save(archive: &Path, status: &ClaudeStatus) {
    let (mut saved, report) = (read(archive), Report::of(status));
    if status.limits.is_empty() || saved.reports.contains(&report) {
        return;
    }
    let previous = saved.reports.extract_if(.., |old| old.session == report.session).last();
    let has_responded = previous.is_some_and(|previous| report.micro_usd > previous.micro_usd);
    for new in &status.limits {
        let is_same_window = |old: &PlanLimit| old.window_minutes == new.window_minutes;
        if has_responded || saved.limits.iter().all(|old| !is_same_window(old) || is_ahead(new, old)) {
            saved.limits.retain(|old| !is_same_window(old));
            saved.limits.push(new.clone());
        }
    }
    saved.limits.sort_by_key(|limit| limit.window_minutes);
    saved.reports.insert(0, report);
    saved.reports.truncate(MAX_SESSIONS);
    // The status line may run before there is an archive. If this fails, so does the write, which logs it.
    let _ = archive.parent().map(|folder| std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder));
    sidecar::write(archive, SUFFIX, &saved);
}

/// Deletes the file, which reveals which sessions ran and when.
pub(crate) fn forget(archive: &Path) -> anyhow::Result<()> {
    sidecar::remove(archive, SUFFIX)
}

fn read(archive: &Path) -> Saved {
    sidecar::read(archive, SUFFIX).unwrap_or_default()
}

/// Whether the figures alone show that `new` is the later report.
fn is_ahead(new: &PlanLimit, old: &PlanLimit) -> bool {
    match new.resets_at.zip(old.resets_at).map(|(new, old)| new.duration_since(old)) {
        Some(shift) if shift.abs() > RESET_JITTER => shift.is_positive(),
        _ => new.used_percent > old.used_percent || old.has_reset(new.at) && !new.has_reset(new.at),
    }
}

impl Report {
    fn of(status: &ClaudeStatus) -> Self {
        let figures = status.limits.iter().fold(Digest::default(), |digest, limit| {
            digest.and(limit.used_percent.to_string()).and_number(limit.resets_at.map(Timestamp::as_second))
        });
        let session = Digest::of(status.session_id.as_deref().unwrap_or_default());
        Self { session, figures, micro_usd: status.cost_usd.map(|usd| (usd * 1e6) as u64) }
    }
}
