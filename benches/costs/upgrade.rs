//! What it costs to upgrade an archive of an earlier format, beside the first sync that made it.

use std::path::Path;

use anyhow::{Context, Result};

use crate::measure::Figures;
use crate::product::Product;

pub fn measure(product: &Product, earlier: Option<&Path>) -> Result<Figures> {
    let earlier = Product::wakelog(earlier.context("`upgrade` needs --earlier")?, &product.home);
    product.delete_archive()?;
    let (first_sync, _) = earlier.time_and_peak(&["sync"])?;
    // Saving a consumer's cursor is the least that a writer can do.
    let (upgrade, upgrade_peak) = product.time_and_peak(&["feed", "--no-sync", "--consumer", "c", "--after", "now"])?;
    let (reparse, reparse_peak) = product.time_and_peak(&["sync"])?;
    Ok(vec![
        ("earlier format: first sync, s", first_sync.as_secs_f64()),
        ("upgrade, s", upgrade.as_secs_f64()),
        ("upgrade, peak MB", upgrade_peak),
        ("next sync, with newer parsers, s", reparse.as_secs_f64()),
        ("next sync, peak MB", reparse_peak),
    ])
}
