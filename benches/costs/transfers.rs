//! What a backup, an import and a repair cost, beside a plain copy and a first sync of the same sessions.

use std::fs::{self, File};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::measure::Figures;
use crate::product::Product;

pub fn measure(product: &Product) -> Result<Figures> {
    product.delete_archive()?;
    let (sync, _) = product.time_and_peak(&["sync"])?;
    let (expected, other_home) = (output_tokens(product)?, tempfile::tempdir()?);
    let (other, file) = (product.in_home(other_home.path()), other_home.path().join("copy.db"));
    let path = file.to_str().context("the temporary folder's path is not UTF-8")?;

    let began = Instant::now();
    fs::copy(product.archive(), &file)?;
    File::open(&file)?.sync_all()?;
    let copy = began.elapsed();
    fs::remove_file(&file)?;

    let (backup, backup_peak) = product.time_and_peak(&["backup", "--no-sync", path])?;
    let (import, import_peak) = other.time_and_peak(&["import", path])?;
    ensure!(output_tokens(&other)? == expected, "the import has other totals");
    let (import_again, _) = other.time_and_peak(&["import", path])?;
    // This home has no transcripts, so everything must come from the archive itself.
    let (repair, repair_peak) = other.time_and_peak(&["repair"])?;
    ensure!(output_tokens(&other)? == expected, "the repaired archive has other totals");
    Ok(vec![
        ("backup, s", backup.as_secs_f64()),
        ("backup, times a copy and fsync", backup.div_duration_f64(copy)),
        ("backup, peak MB", backup_peak),
        ("import, s", import.as_secs_f64()),
        ("import, times a first sync", import.div_duration_f64(sync)),
        ("import, peak MB", import_peak),
        ("import with nothing new, s", import_again.as_secs_f64()),
        ("repair, s", repair.as_secs_f64()),
        ("repair, times a first sync", repair.div_duration_f64(sync)),
        ("repair, peak MB", repair_peak),
    ])
}

fn output_tokens(product: &Product) -> Result<u64> {
    Ok(product.connect()?.query_row(product.output_tokens_sql, [], |row| row.get(0))?)
}
