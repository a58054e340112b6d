//! The progress bars of a sync and of an upgrade.

use std::io::IsTerminal;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// A smaller sync ends before anyone could see a bar.
const MIN_BYTES: u64 = 16 << 20;

/// Runs `sync` with a callback that takes the number of bytes left to read.
pub fn with_progress_bar<T>(sync: impl FnOnce(&mut dyn FnMut(u64)) -> anyhow::Result<T>) -> anyhow::Result<T> {
    with_named_bar("Syncing", sync)
}

/// The bar starts again whenever the number of bytes left has doubled, which begins another pass.
pub fn with_named_bar<T>(name: &str, work: impl FnOnce(&mut dyn FnMut(u64)) -> anyhow::Result<T>) -> anyhow::Result<T> {
    let template = format!("{name} {{wide_bar}} {{decimal_bytes}} of {{decimal_total_bytes}}, {{eta}} left");
    let style = ProgressStyle::with_template(&template)?;
    let (mut bar, mut before) = (None, u64::MAX);
    let outcome = work(&mut |left| {
        if bar.is_none() && left > MIN_BYTES && std::io::stderr().is_terminal() {
            bar = Some(ProgressBar::new(left).with_style(style.clone()));
        }
        if let Some(bar) = &bar {
            if left / 2 > std::mem::replace(&mut before, left) {
                bar.set_length(left);
                bar.reset();
            }
            bar.set_position(bar.length().unwrap_or(left).saturating_sub(left));
        }
    });
    bar.iter().for_each(ProgressBar::finish_and_clear);
    outcome
}

/// Returns a callback that takes the share of an upgrade that is done. Its first call draws the bar, and dropping
/// it clears the bar.
pub fn upgrade_progress() -> Box<dyn FnMut(f64)> {
    const LENGTH: u64 = 1000;
    let new_bar = || {
        let style = ProgressStyle::with_template("Upgrading the archive {wide_bar} {percent}%");
        let style = style.unwrap_or_else(|_| ProgressStyle::default_bar());
        ProgressBar::new(LENGTH).with_style(style).with_finish(ProgressFinish::AndClear)
    };
    let mut bar = None;
    Box::new(move |done| bar.get_or_insert_with(new_bar).set_position((done * LENGTH as f64) as u64))
}
