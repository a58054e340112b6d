//! Prints the notes that follow a report's table.

use std::io::{self, Write};

use jiff::tz::TimeZone;

use crate::app::UsageReport;
use crate::ui::cli::Context;
use crate::ui::cli::terminal::{DIM, Out, PLAIN};
use crate::ui::usage_notes::{burn_rate, caveats, rebuilds};

pub(super) fn write(report: &UsageReport, zone: &TimeZone, context: &Context, out: &mut Out) -> io::Result<()> {
    writeln!(out)?;
    let findings = report.current_block.iter().map(|block| burn_rate(block, zone)).chain(rebuilds(report));
    let caveats = caveats(report, context.app.config()).into_iter().map(|note| (DIM, note));
    findings.map(|note| (PLAIN, note)).chain(caveats).try_for_each(|(style, note)| out.paragraph(style, &note))
}
