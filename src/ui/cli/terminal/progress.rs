//! The progress bar of a sync.

use std::io::IsTerminal;

use indicatif::{ProgressBar, ProgressStyle};

/// A smaller sync ends before anyone could see a bar.
const MIN_BYTES: u64 = 16 << 20;

/// Runs `sync` with a callback that takes the number of bytes left to read.
pub fn with_progress_bar<T>(sync: impl FnOnce(&mut dyn FnMut(u64)) -> anyhow::Result<T>) -> anyhow::Result<T> {
    let style =
        ProgressStyle::with_template("Syncing {wide_bar} {decimal_bytes} of {decimal_total_bytes}, {eta} left")?;
    let mut bar = None;
    let outcome = sync(&mut |left| {
        if bar.is_none() && left > MIN_BYTES && std::io::stderr().is_terminal() {
            bar = Some(ProgressBar::new(left).with_style(style.clone()));
        }
        if let Some(bar) = &bar {
            bar.set_position(bar.length().unwrap_or(left).saturating_sub(left));
        }
    });
    bar.iter().for_each(ProgressBar::finish_and_clear);
    outcome
}
