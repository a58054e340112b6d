//! A usage report as a table with a bar for each row.

use anstyle::AnsiColor;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::app::{By, Totals, UsageKey, UsageReport, UsageRow, View};
use crate::model::text::dollars;
use crate::ui::cli::terminal::{BOLD, Column, NOTE, Out, Table, one_line, short_count};

const PROMPT_WIDTH: usize = 70;

/// `of_one_session` leaves out the columns that would only repeat that session.
pub(super) fn table(
    report: &UsageReport,
    of_one_session: bool,
    zone: &TimeZone,
    view: &View,
    out: &mut Out,
) -> anyhow::Result<()> {
    let (by_turn, by_session) = (report.by.contains(&By::Turn), report.by.contains(&By::Session));
    let names_session = by_turn && !by_session && !of_one_session;
    let has_rebuilds = report.total.cache_rebuild_tokens > 0;
    let has_subagents = report.rows.iter().any(|row| subagent_cost(row).is_some());
    let keys = names_session.then_some(By::Session).into_iter().chain(report.by.iter().copied());
    let mut columns = Vec::from_iter(keys.map(|by| key_column(by, out)));
    let key_count = columns.len();
    if !by_turn {
        columns.extend([
            Column::number("INPUT").drop_order(6),
            Column::number("OUTPUT").drop_order(5),
            Column::number("CACHE READ").drop_order(7),
            Column::number("CACHE WRITE").drop_order(8),
        ]);
    }
    columns.extend(by_turn.then(|| Column::number("CONTEXT")));
    columns.extend([
        Column::number("TOKENS").drop_order(if by_turn { 5 } else { 0 }),
        Column::number("COST").styled(BOLD),
        Column::text("").styled(AnsiColor::Cyan.on_default()).drop_order(2),
    ]);
    columns.extend(has_rebuilds.then(|| Column::number("REBUILDS").drop_order(4)));
    let shows_subagents = has_subagents || by_session;
    columns.extend(shows_subagents.then(|| Column::number("SUBAGENTS").drop_order(1)));
    if by_turn {
        columns.push(Column::text("PROMPT").shrinks_to(20));
    } else if by_session {
        columns.extend([Column::text("PROJECT").shrinks_to(10).drop_order(3), Column::text("TITLE").shrinks_to(20)]);
    }

    // Bars show cost, or tokens if nothing has a price.
    let size = |totals: &Totals| match report.total.cost_usd {
        Some(1e-9..) => totals.cost_usd.unwrap_or(0.0),
        _ => totals.total_tokens as f64,
    };
    let largest = report.rows.iter().map(|row| size(&row.totals)).fold(f64::MIN_POSITIVE, f64::max);
    let bar_width = if by_session || by_turn { 8 } else { (out.width().unwrap_or(100) / 6).clamp(6, 20) };
    let figures = |totals: &Totals, context: String, bar: String| {
        let mut cells = if by_turn { vec![context] } else { tokens_by_class(totals).to_vec() };
        cells.extend([short_count(totals.total_tokens), totals.cost_text(), bar]);
        cells.extend(has_rebuilds.then(|| rebuild_cost(totals)));
        cells
    };
    let mut table = Table::new(columns);
    for row in &report.rows {
        let mut cells = Vec::new();
        if names_session {
            cells.push(view.short_id(row.session.as_ref().map_or("", |session| &session.session_id))?.to_owned());
        }
        for key in &row.keys {
            cells.push(key_cell(key, zone, view)?);
        }
        let context = count(row.turn.as_ref().and_then(|turn| turn.context_tokens));
        cells.extend(figures(&row.totals, context, bar(size(&row.totals) / largest, bar_width)));
        cells.extend(shows_subagents.then(|| subagent_cost(row).unwrap_or_default()));
        if let Some(turn) = &row.turn {
            cells.push(one_line(turn.prompt.as_deref().unwrap_or_default(), PROMPT_WIDTH));
        } else if let Some(session) = &row.session {
            cells.extend([&session.project, &session.title].map(|text| text.clone().unwrap_or_default()));
        }
        table.add(cells);
    }
    table.add([""]);
    let label = (0..key_count).map(|index| if index == 0 { "Total" } else { "" }.to_owned());
    table.add(label.chain(figures(&report.total, String::new(), String::new())));
    Ok(table.write(out)?)
}

fn key_column(by: By, out: &Out) -> Column {
    let column = Column::text(&by.to_string().to_uppercase());
    match by {
        By::Session => column.styled(NOTE),
        By::Model | By::Project => column.shrinks_to(26.min(out.width().unwrap_or(usize::MAX) / 2)),
        _ => column,
    }
}

fn key_cell(UsageKey { by, value }: &UsageKey, zone: &TimeZone, view: &View) -> anyhow::Result<String> {
    Ok(match (by, value) {
        (By::Turn, None) => "-".to_owned(),
        (_, None) => "(unknown)".to_owned(),
        (By::Session, Some(id)) => view.short_id(id)?.to_owned(),
        (By::Hour, Some(hour)) => hour.replace('T', " "),
        (By::Block, Some(start)) => minute(start.parse()?, zone),
        (_, Some(value)) => value.clone(),
    })
}

pub(super) fn minute(at: Timestamp, zone: &TimeZone) -> String {
    zone.to_datetime(at).strftime("%Y-%m-%d %H:%M").to_string()
}

pub(super) fn tokens_by_class(totals: &Totals) -> [String; 4] {
    [totals.input_tokens, totals.output_tokens, totals.cache_read_tokens, totals.cache_write_tokens].map(count)
}

fn count(tokens: Option<u64>) -> String {
    tokens.map_or_else(|| "-".to_owned(), short_count)
}

fn subagent_cost(row: &UsageRow) -> Option<String> {
    Some(row.session.as_ref()?.subagents?.cost_text())
}

fn rebuild_cost(totals: &Totals) -> String {
    match totals.cache_rebuild_usd {
        _ if totals.cache_rebuild_tokens == 0 => String::new(),
        Some(usd) if usd > 0.0 => dollars(usd),
        _ => short_count(totals.cache_rebuild_tokens),
    }
}

pub(super) fn bar(share: f64, width: usize) -> String {
    let eighths = (share * 8.0 * width as f64).ceil() as usize;
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}
