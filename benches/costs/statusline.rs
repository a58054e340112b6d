//! The status line, in a long session on a busy day.

use anyhow::{Result, ensure};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::{Value, json};

use crate::corpus::{Agent, Session};
use crate::measure::{Figures, median};
use crate::product::Product;

/// Today has eight sessions, and the one that asks has 50 MB.
pub fn measure(product: &Product) -> Result<Figures> {
    let mut sessions = Vec::new();
    for number in 0..8 {
        let mut session = Session::new(&product.home, Agent::Claude, u64::MAX / 2 + number, "today");
        session.now = Timestamp::now().to_zoned_datetime(TimeZone::UTC).start_of_day()?.timestamp();
        session.write(if number == 0 { 50_000_000 } else { 2_000_000 })?;
        sessions.push(session);
    }
    product.time(&["sync"])?;
    let _daemon = product.watch()?;
    let input =
        json!({"session_id": sessions[0].id, "rate_limits": {"five_hour": {"used_percentage": 12}}}).to_string();
    let run = |input: &str| product.time_with_input(&["statusline", "--json"], input);
    let (first, line) = run(&input)?;
    let line: Value = serde_json::from_slice(&line)?;
    ensure!(
        line["session_cost_usd"].is_f64() && line["today"]["cost_usd"].is_f64(),
        "the status line lacks a cost: {line}"
    );
    let median_ms = |input: &str| -> Result<f64> {
        let times = (0..41).map(|_| Ok(run(input)?.0.as_secs_f64() * 1000.0));
        Ok(median(&mut times.collect::<Result<Vec<_>>>()?))
    };
    let figures = vec![
        ("status line, first run, ms", first.as_secs_f64() * 1000.0),
        ("status line in Claude Code, ms", median_ms(&input)?),
        ("status line in a shell, ms", median_ms("")?),
        ("status line, responses today", line["today"]["responses"].as_f64().unwrap_or(f64::NAN)),
    ];
    sessions.iter().try_for_each(|session| std::fs::remove_file(&session.path))?;
    Ok(figures)
}
