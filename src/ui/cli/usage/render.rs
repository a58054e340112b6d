//! A usage report as a table with a bar for each row, and notes on what its figures leave out.

use std::io::Write;

use anstyle::AnsiColor;

use crate::app::{By, ModelTokens, Totals, UsageReport, View};
use crate::model::{counted, with_commas};
use crate::ui::cli::Context;
use crate::ui::cli::terminal::{BOLD, Column, DIM, NOTE, Out, Table, one_line, short_count};

const MODELS_NAMED: usize = 4;

pub(super) fn write(report: &UsageReport, view: &View, context: &Context, out: &mut Out) -> anyhow::Result<()> {
    let by_session = report.by == By::Session;
    let key = Column::text(&report.by.to_string().to_uppercase());
    let mut columns = vec![
        match report.by {
            By::Session => key.styled(NOTE),
            By::Model | By::Project => key.shrinks_to(26.min(out.width().unwrap_or(usize::MAX) / 2)),
            _ => key,
        },
        Column::number("INPUT").drop_order(5),
        Column::number("OUTPUT").drop_order(4),
        Column::number("CACHE READ").drop_order(6),
        Column::number("CACHE WRITE").drop_order(7),
        Column::number("TOKENS"),
        Column::number("COST").styled(BOLD),
        Column::text("").styled(AnsiColor::Cyan.on_default()).drop_order(2),
    ];
    if by_session {
        columns.extend([
            Column::number("SUBAGENTS").drop_order(1),
            Column::text("PROJECT").shrinks_to(10).drop_order(3),
            Column::text("TITLE").shrinks_to(20),
        ]);
    }

    // Bars show cost, or tokens if nothing has a price.
    let size = |totals: &Totals| match report.total.cost_usd {
        Some(1e-9..) => totals.cost_usd.unwrap_or(0.0),
        _ => totals.total_tokens as f64,
    };
    let largest = report.rows.iter().map(|row| size(&row.totals)).fold(f64::MIN_POSITIVE, f64::max);
    let bar_width = if by_session { 8 } else { (out.width().unwrap_or(100) / 6).clamp(6, 20) };
    let mut table = Table::new(columns);
    for row in &report.rows {
        let key = row.key.as_deref().unwrap_or("(unknown)");
        let mut cells = figures(if by_session { view.short_id(key)? } else { key }, &row.totals);
        cells.push(bar(size(&row.totals) / largest, bar_width));
        cells.extend(row.session.iter().flat_map(|session| {
            let share = session.subagents.as_ref().map(cost);
            [share, session.project.clone(), session.title.clone()].map(Option::unwrap_or_default)
        }));
        table.add(cells);
    }
    table.add([""]);
    table.add(figures("Total", &report.total));
    table.write(out)?;

    writeln!(out)?;
    for note in notes(report, context) {
        let lines = textwrap::wrap(&note, out.width().map_or(usize::MAX, |width| width.min(100)));
        lines.iter().try_for_each(|line| writeln!(out, "{}", out.paint(DIM, line)))?;
    }
    Ok(())
}

fn figures(key: &str, totals: &Totals) -> Vec<String> {
    let counts = [
        totals.input_tokens,
        totals.output_tokens,
        totals.cache_read_tokens,
        totals.cache_write_tokens,
        Some(totals.total_tokens),
    ];
    let counts = counts.map(|count| count.map_or_else(|| "-".to_owned(), short_count));
    [key.to_owned()].into_iter().chain(counts).chain([cost(totals)]).collect()
}

fn cost(totals: &Totals) -> String {
    let Some(dollars) = totals.cost_usd else {
        return if totals.unpriced_tokens > 0 { "unpriced" } else { "-" }.to_owned();
    };
    let is_lower_bound = totals.unpriced_tokens > 0 || totals.underpriced_responses > 0;
    if is_lower_bound { format!("≥{}", in_cents(dollars)) } else { amount(dollars) }
}

fn amount(dollars: f64) -> String {
    if dollars > 0.0 && dollars < 0.005 { "<$0.01".to_owned() } else { in_cents(dollars) }
}

fn in_cents(dollars: f64) -> String {
    let cents = (dollars * 100.0).round() as u64;
    format!("${}.{:02}", with_commas(cents / 100), cents % 100)
}

fn bar(share: f64, width: usize) -> String {
    let eighths = (share * 8.0 * width as f64).ceil() as usize;
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}

fn notes(report: &UsageReport, context: &Context) -> Vec<String> {
    let UsageReport { by, total, unpriced_models: unpriced, .. } = report;
    let mut basis = "Costs are estimates at API list prices; a subscription is billed otherwise.".to_owned();
    if let Some(zone) = report.timezone.as_ref().filter(|_| by.is_time()) {
        basis += &format!(" Days are in {zone}.");
    }
    if let Some(updated) = report.prices_updated_at {
        basis += &format!(" Prices were downloaded on {}.", updated.strftime("%Y-%m-%d"));
    }
    let mut notes = vec![basis];
    if report.omitted_rows > 0 {
        let more =
            counted(report.omitted_rows as u64, &format!("{} {by}", if by.is_time() { "earlier" } else { "more" }));
        notes.push(format!("The total includes {more}; --limit shows more."));
    }
    if !unpriced.is_empty() {
        notes.push(format!(
            "The cost leaves out {} tokens that have no price: {}. Run `wakelog usage --update-prices`, or add prices or aliases under [usage] in {}.",
            short_count(total.unpriced_tokens),
            names(unpriced),
            context.settings_file(),
        ));
    }
    if let Some(recorded) = total.recorded_cost_usd {
        notes.push(format!(
            "The cost includes {} that the agents recorded themselves, for models that have no list price: {}.",
            amount(recorded),
            names(&report.recorded_cost_models),
        ));
    }
    if total.underpriced_responses > 0 {
        notes.push(format!(
            "The cost is a lower bound for {} with fast or priority service, whose rates are unknown: {}. Add tiers under [usage] in {}.",
            counted(total.underpriced_responses, "response"),
            names(&report.underpriced_models),
            context.settings_file(),
        ));
    }
    if total.partial_responses > 0 {
        let responses = counted(total.partial_responses, "response");
        notes.push(format!("Output is a lower bound for {responses} whose final count the agent never wrote."));
    }
    notes
}

fn names(models: &[ModelTokens]) -> String {
    let names =
        models.iter().take(MODELS_NAMED).map(|it| one_line(it.model.as_deref().unwrap_or("an unnamed model"), 40));
    let rest = (models.len() > MODELS_NAMED).then(|| format!("and {} more", models.len() - MODELS_NAMED));
    names.chain(rest).collect::<Vec<_>>().join(", ")
}
