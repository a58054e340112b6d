//! The daemon itself: the live loop, under the lock, with a log and a state for others to read.

use std::path::Path;

use jiff::Timestamp;

use super::attendants::Attendants;
use super::live::{Config, Event, Live, News};
use super::signals::{NUDGE, STOP, on_signals};
use super::state::RootInUse;
use super::{Lock, State};
use crate::store::Store;
use crate::sync::Report;
use crate::wake::Attendant;

/// Runs until SIGINT or SIGTERM, and returns what it did.
pub(crate) fn run(
    archive: &Path,
    config: Config,
    attendants: Vec<Box<dyn Attendant>>,
) -> anyhow::Result<State> {
    let (sender, events) = crossbeam_channel::unbounded();
    // Before the lock is taken, since that tells others that this process may be signalled.
    let signals = sender.clone();
    on_signals(&[STOP[0], STOP[1], NUDGE], move |signal| {
        drop(signals.send(if signal == NUDGE { Event::Rescan } else { Event::Stop }))
    })?;
    let store = Store::create(archive)?;
    let _lock = Lock::take(archive, Lock::DAEMON, &format!("a watcher on {}", archive.display()))?;

    let roots = config
        .sources
        .roots
        .iter()
        .map(|root| RootInUse { agent: root.agent.name().to_owned(), path: root.path.clone() })
        .collect();
    let (started_at, exclude) = (Timestamp::now(), config.sources.exclusions.globs().to_vec());
    let attendants = Attendants::start(attendants, &store)?;
    let mut live = Live::start(&store, config, (sender, events))?;
    let mut state = State {
        pid: std::process::id(),
        started_at,
        roots,
        exclude,
        coverage: live.coverage(),
        error: None,
        report: Report::default(),
    };
    state.save(archive);
    let present = state.roots.iter().filter(|root| root.path.exists()).count();
    tracing::info!("watching {present} of {} roots into {}", state.roots.len(), archive.display());

    loop {
        match live.next()? {
            News::Synced(report) => {
                attendants.ring();
                state.report += report;
                if report.is_worth_telling() {
                    tracing::info!("stored {report}");
                }
                if state.error.take().is_some() {
                    tracing::info!("writing works again");
                    state.save(archive);
                }
            }
            News::Coverage(coverage) => {
                state.coverage = coverage;
                state.save(archive);
            }
            News::Failed(error) if state.error == Some(error.to_string()) => {}
            News::Failed(error) => {
                tracing::error!("{error}; trying again");
                state.error = Some(error.to_string());
                state.save(archive);
            }
            News::Stopped(report) => {
                state.report += report;
                state.save(archive);
                return Ok(state);
            }
        }
    }
}
