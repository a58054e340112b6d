//! `usage --session`: a table or a chart for each thing that makes a session dear.

use std::cmp::Reverse;
use std::io::{self, Write};

use anstyle::AnsiColor;
use jiff::SignedDuration;
use jiff::tz::TimeZone;

use super::{notes, render};
use crate::app::{CostExplanation, RebuildCause, View, short_target};
use crate::model::text::dollars;
use crate::model::{counted, with_commas};
use crate::ui::cli::Context;
use crate::ui::cli::terminal::{BOLD, Column, MAX_WIDTH, NOTE, Out, Table, duration, one_line, short_count};

/// The most subagents and rebuilds that are listed. JSON has them all.
const LISTED: usize = 8;
const CHART_WIDTH: usize = 72;
const CHART_HEIGHT: u64 = 4;
const TEXT_WIDTH: usize = 70;

pub(super) fn write(
    explanation: &CostExplanation,
    zone: &TimeZone,
    view: &View,
    context: &Context,
    out: &mut Out,
) -> anyhow::Result<()> {
    let CostExplanation { session, report, .. } = explanation;
    let (id, title) = (view.short_id(&session.id)?, session.title.as_deref().unwrap_or_default());
    writeln!(out, "{}  {}", out.paint(NOTE, one_line(id, usize::MAX)), out.paint(BOLD, one_line(title, TEXT_WIDTH)))?;
    if report.total.responses == 0 {
        return Ok(writeln!(out, "No usage is recorded for this session.")?);
    }
    let (cost, tokens) = (report.total.cost_text(), short_count(report.total.total_tokens));
    writeln!(out, "{cost} for {tokens} tokens in {}\n", counted(report.total.responses, "response"))?;
    render::table(report, true, zone, view, out)?;
    models(explanation, out)?;
    subagents(explanation, view, out)?;
    context_chart(explanation, out)?;
    rebuilds(explanation, zone, out)?;
    tool_results(explanation, out)?;
    Ok(notes::write(report, zone, context, out)?)
}

fn heading(text: &str, out: &mut Out) -> io::Result<()> {
    writeln!(out, "\n{}", out.paint(BOLD, text))
}

/// The heading of a list that shows only its most costly items.
fn list_heading(name: &str, length: usize, out: &mut Out) -> io::Result<()> {
    let part = if length > LISTED { format!(": the {LISTED} most costly of {length}") } else { String::new() };
    heading(&format!("{name}{part}"), out)
}

fn models(explanation: &CostExplanation, out: &mut Out) -> io::Result<()> {
    heading("Models", out)?;
    let mut table = Table::new([
        Column::text("MODEL").shrinks_to(20),
        Column::number("RESPONSES").drop_order(1),
        Column::number("INPUT").drop_order(3),
        Column::number("OUTPUT").drop_order(2),
        Column::number("CACHE READ").drop_order(4),
        Column::number("CACHE WRITE").drop_order(5),
        Column::number("COST").styled(BOLD),
    ]);
    for model in &explanation.models {
        let (name, totals) = (model.model.as_deref().unwrap_or("(unknown)"), &model.totals);
        let cells = [name.to_owned(), with_commas(totals.responses)].into_iter();
        table.add(cells.chain(render::tokens_by_class(totals)).chain([totals.cost_text()]));
    }
    table.write(out)
}

fn subagents(CostExplanation { subagents, .. }: &CostExplanation, view: &View, out: &mut Out) -> anyhow::Result<()> {
    if subagents.is_empty() {
        return Ok(());
    }
    list_heading("Subagents", subagents.len(), out)?;
    let mut table = Table::new([
        Column::text("SESSION").styled(NOTE),
        Column::number("TURN"),
        Column::number("TOKENS"),
        Column::number("COST").styled(BOLD),
        Column::text("TITLE").shrinks_to(20),
    ]);
    for subagent in subagents.iter().take(LISTED) {
        table.add([
            view.short_id(&subagent.session_id)?.to_owned(),
            turn(subagent.turn),
            short_count(subagent.totals.total_tokens),
            subagent.totals.cost_text(),
            one_line(subagent.title.as_deref().unwrap_or_default(), TEXT_WIDTH),
        ]);
    }
    Ok(table.write(out)?)
}

/// Draws the size of each request from left to right. A column shows the largest of those that it covers.
fn context_chart(CostExplanation { context, .. }: &CostExplanation, out: &mut Out) -> io::Result<()> {
    let [first, .., last] = &context[..] else { return Ok(()) };
    let peak = context.iter().map(|size| size.tokens).fold(1, u64::max);
    heading("Context", out)?;
    let width = out.width().map_or(CHART_WIDTH, |width| width.clamp(1, CHART_WIDTH));
    let columns = context.chunks(context.len().div_ceil(width));
    let eighths = columns.map(|sizes| sizes.iter().map(|size| (size.tokens * 8 * CHART_HEIGHT).div_ceil(peak)).max());
    let eighths = Vec::from_iter(eighths.flatten());
    for level in (0..CHART_HEIGHT).rev() {
        let cell = |height: &u64| {
            [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'][height.saturating_sub(level * 8).min(8) as usize]
        };
        let line: String = eighths.iter().map(cell).collect();
        writeln!(out, "{}", out.paint(AnsiColor::Cyan.on_default(), line.trim_end()))?;
    }
    let [first, peak, last] = [first.tokens, peak, last.tokens].map(short_count);
    let compactions = match context.iter().filter(|size| size.after_compaction).count() {
        0 => String::new(),
        count => format!(", {}", counted(count, "compaction")),
    };
    writeln!(out, "{first} tokens at first, {peak} at most, {last} at the end{compactions}")
}

fn rebuilds(CostExplanation { context, .. }: &CostExplanation, zone: &TimeZone, out: &mut Out) -> io::Result<()> {
    let mut rebuilds = Vec::from_iter(context.iter().filter_map(|size| Some((size, size.cache_rebuild?))));
    if rebuilds.is_empty() {
        return Ok(());
    }
    list_heading("Cache rebuilds", rebuilds.len(), out)?;
    rebuilds.sort_by_key(|(_, rebuild)| Reverse(rebuild.tokens));
    let mut table = Table::new([
        Column::number("TURN"),
        Column::text("TIME").drop_order(1),
        Column::number("TOKENS"),
        Column::number("COST").styled(BOLD),
        Column::text("LIKELY CAUSE"),
    ]);
    for (size, rebuild) in rebuilds.into_iter().take(LISTED) {
        let cause = match (rebuild.cause, rebuild.pause_seconds) {
            (RebuildCause::Pause, Some(seconds)) => {
                format!("a pause of {}", duration(SignedDuration::from_secs(seconds)))
            }
            (RebuildCause::ModelChange, _) => "a change of model".to_owned(),
            _ => "unknown".to_owned(),
        };
        let time = size.at.map(|at| render::minute(at, zone)).unwrap_or_default();
        table.add([turn(size.turn), time, short_count(rebuild.tokens), cost(rebuild.cost_usd), cause]);
    }
    table.write(out)
}

fn tool_results(CostExplanation { session, tool_results, .. }: &CostExplanation, out: &mut Out) -> io::Result<()> {
    if tool_results.is_empty() {
        return Ok(());
    }
    heading("Tool results that stayed in the context", out)?;
    let mut table = Table::new([
        Column::number("STEP"),
        Column::number("TURN").drop_order(1),
        Column::number("TOKENS"),
        Column::number("SENT"),
        Column::number("COST").styled(BOLD),
        Column::text("CALL").shrinks_to(20),
    ]);
    for result in tool_results {
        let target = short_target(result.target.as_deref().unwrap_or_default(), session.cwd.as_deref(), MAX_WIDTH);
        table.add([
            result.position.to_string(),
            turn(result.turn),
            format!("~{}", short_count(result.tokens)),
            format!("{}×", with_commas(result.responses)),
            cost(result.cost_usd),
            one_line(&format!("{} {target}", result.name), TEXT_WIDTH + 30),
        ]);
    }
    table.write(out)
}

fn turn(number: Option<u64>) -> String {
    number.map_or_else(|| "-".to_owned(), |number| number.to_string())
}

fn cost(usd: Option<f64>) -> String {
    usd.map_or_else(|| "-".to_owned(), dollars)
}
