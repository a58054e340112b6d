//! Tells open pages when the archive changes, and follows a first import.

use std::time::{Duration, Instant};

use anyhow::Result;
use jiff::tz::TimeZone;
use tokio::sync::watch;

use crate::app::{App, Filter, Refresh, UsageRequest};
use crate::model::secrets::Secrets;

/// Less than this is the ordinary lag behind busy agents, and no import.
const IMPORT_BYTES: u64 = 2 << 20;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Changes {
    pub last: i64,
    pub import: Option<Import>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Import {
    pub bytes_left: u64,
    pub bytes: u64,
}

/// From now on this process syncs whenever no daemon does.
pub(super) fn follow(app: &App) -> Result<watch::Receiver<Changes>> {
    let (sender, receiver) = watch::channel(Changes::default());
    if app.config().options.team {
        // A server announces no changes. Without a sender, pages would take the viewer for gone.
        std::mem::forget(sender);
        return app.read(Refresh::Later, Secrets::Masked).map(|_| receiver);
    }
    let ((notifier, mut commits), view) = (app.subscribe()?, app.read(Refresh::Later, Secrets::Masked)?);
    let (app, imports) = (app.clone(), sender.clone());
    spawn(move || follow_import(&app, &imports));
    spawn(move || {
        let _keeps_waiting = notifier;
        while view.wait_for_commit(&mut commits)? {
            let last = view.last_change()?;
            sender.send_if_modified(|changes| std::mem::replace(&mut changes.last, last) != last);
        }
        Ok(())
    });
    Ok(receiver)
}

/// The status covers an import by this process and one by a daemon alike.
fn follow_import(app: &App, sender: &watch::Sender<Changes>) -> Result<()> {
    let mut bytes = 0;
    while app.config().may_sync() {
        let (began, bytes_left) = (Instant::now(), app.status()?.bytes_behind);
        bytes = bytes_left.max(bytes);
        let import = (bytes_left >= IMPORT_BYTES).then_some(Import { bytes_left, bytes });
        sender.send_if_modified(|changes| std::mem::replace(&mut changes.import, import) != import);
        if import.is_none() {
            break;
        }
        std::thread::sleep((began.elapsed() * 10).max(Duration::from_millis(300)));
    }
    // Pricing every session once makes the first usage page as fast as the next.
    let everything = UsageRequest { filter: Filter::default(), by: Vec::new(), zone: TimeZone::system() };
    app.read(Refresh::Later, Secrets::Masked)?.usage(&everything, None).map(drop)
}

fn spawn(work: impl FnOnce() -> Result<()> + Send + 'static) {
    std::thread::spawn(|| work().unwrap_or_else(|error| tracing::warn!("{error:#}")));
}
