//! The rows of a usage report as CSV. There is no row for the total, so that a column adds up.

use std::io::Write;

use crate::app::{By, UsageReport, UsageRow};
use crate::ui::cli::terminal::{Out, clean_line};

const COUNTS: [&str; 9] = [
    "responses",
    "input_tokens",
    "output_tokens",
    "cache_read_tokens",
    "cache_write_tokens",
    "total_tokens",
    "cost_usd",
    "unpriced_tokens",
    "partial_responses",
];
const OF_SESSIONS: [&str; 5] = ["subagent_tokens", "subagent_cost_usd", "agent", "project", "title"];
/// These follow the columns of sessions, because scripts may read those by position.
const OF_PRICES: [&str; 4] =
    ["recorded_cost_usd", "underpriced_responses", "cache_rebuild_tokens", "cache_rebuild_usd"];
const OF_TURNS: [&str; 3] = ["session_id", "context_tokens", "prompt"];

pub(super) fn write(report: &UsageReport, out: &mut Out) -> anyhow::Result<()> {
    // The CSV is built in memory, because the csv crate's errors would hide a closed pipe.
    let mut csv = csv::WriterBuilder::new().flexible(true).from_writer(Vec::new());
    let by_turn = report.by.contains(&By::Turn);
    let of_sessions = OF_SESSIONS.into_iter().filter(|_| by_turn || report.by.contains(&By::Session));
    let (keys, of_turns) = (report.by.iter().map(<&str>::from), OF_TURNS.into_iter().filter(|_| by_turn));
    csv.write_record(keys.chain(COUNTS).chain(of_sessions).chain(OF_PRICES).chain(of_turns))?;
    report.rows.iter().try_for_each(|row| csv.write_record(cells(row)))?;
    Ok(out.write_all(&csv.into_inner()?)?)
}

fn cells(UsageRow { keys, totals, session, turn, .. }: &UsageRow) -> Vec<String> {
    let count = |count: Option<u64>| count.map(|count| count.to_string()).unwrap_or_default();
    // Rounding first keeps the order in which a sum was added from deciding a tie.
    let cost = |cost: Option<f64>| cost.map(|cost| format!("{:.6}", (cost * 1e9).round() / 1e9)).unwrap_or_default();
    let mut cells = Vec::from_iter(keys.iter().map(|key| text(key.value.as_deref())));
    cells.extend([
        totals.responses.to_string(),
        count(totals.input_tokens),
        count(totals.output_tokens),
        count(totals.cache_read_tokens),
        count(totals.cache_write_tokens),
        totals.total_tokens.to_string(),
        cost(totals.cost_usd),
        totals.unpriced_tokens.to_string(),
        totals.partial_responses.to_string(),
    ]);
    if let Some(session) = session {
        cells.extend([
            count(session.subagents.map(|share| share.total_tokens)),
            cost(session.subagents.and_then(|share| share.cost_usd)),
            session.agent.clone(),
            text(session.project.as_deref()),
            text(session.title.as_deref()),
        ]);
    }
    cells.extend([
        cost(totals.recorded_cost_usd),
        totals.underpriced_responses.to_string(),
        totals.cache_rebuild_tokens.to_string(),
        cost(totals.cache_rebuild_usd),
    ]);
    if let (Some(session), Some(turn)) = (session, turn) {
        cells.extend([text(Some(&session.session_id)), count(turn.context_tokens), text(turn.prompt.as_deref())]);
    }
    cells
}

/// A spreadsheet runs a cell that begins like a formula, unless an apostrophe comes first.
fn text(text: Option<&str>) -> String {
    let text = clean_line(text.unwrap_or_default());
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    format!("{}{text}", if is_formula { "'" } else { "" })
}
