//! Prints a line or two for each turn.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use super::render::{MAX_WIDTH, PERSON};
use crate::app::Turn;
use crate::model::counted;
use crate::ui::cli::terminal::{BAD, DIM, NOTE, Out, PLAIN, clip, local_time, one_line};

pub(super) fn write(turns: &[Turn], out: &mut Out) -> io::Result<()> {
    let width = out.width().unwrap_or(MAX_WIDTH).min(MAX_WIDTH);
    let margin = turns.last().and_then(|turn| turn.number).unwrap_or(0).to_string().len().max(3);
    let (copied, own): (Vec<_>, Vec<_>) = turns.iter().partition(|turn| turn.inherited);
    let shown = if own.is_empty() { &copied } else { &own };
    if shown.len() < turns.len() {
        let note = format!("{} copied from another session", counted(copied.len() as u64, "turn"));
        writeln!(out, "\n{}", out.paint(DIM, clip(&note, width)))?;
    }
    let mut last_day = None;
    for turn in shown {
        let at = turn.at.map(local_time).unwrap_or_default();
        let (day, time) = at.split_once(' ').unwrap_or_default();
        if last_day.replace(day.to_owned()).as_deref() != Some(day) {
            let label = if day.is_empty() { String::new() } else { format!("── {day} ") };
            writeln!(out, "\n{}", out.paint(DIM, format!("{label:─<width$}")))?;
        }
        let number = turn.number.map(|number| number.to_string()).unwrap_or_default();
        let lead = format!("{number:>margin$} {time:5} ");
        let room = width.saturating_sub(lead.width()).max(10);
        let prompt = one_line(turn.prompt.as_deref().unwrap_or("(before the first prompt)"), room);
        writeln!(out, "{}{}", out.paint(DIM, &lead), out.paint(PERSON, prompt))?;
        write_work(turn, lead.width(), room, out)?;
    }
    Ok(())
}

/// What went wrong comes first, so that a narrow terminal cuts the reply instead.
fn write_work(turn: &Turn, indent: usize, mut room: usize, out: &mut Out) -> io::Result<()> {
    let failures = (!turn.failures.is_empty()).then(|| format!("✗ {} failed", turn.failures.len()));
    let parts = [
        (NOTE, turn.interruption().map(str::to_owned)),
        (BAD, failures),
        (PLAIN, Some(turn.tool_calls.phrases().collect::<Vec<_>>().join(", "))),
        (DIM, turn.reply.as_deref().map(|reply| one_line(reply, room))),
    ];
    let mut is_first = true;
    for (style, text) in parts {
        let Some(text) = text.filter(|text| !text.is_empty() && room >= 10) else { continue };
        let text = clip(&text, room);
        match std::mem::take(&mut is_first) {
            true => write!(out, "{:indent$}", "")?,
            false => write!(out, "{}", out.paint(DIM, " · "))?,
        }
        room = room.saturating_sub(text.width() + 3);
        write!(out, "{}", out.paint(style, text))?;
    }
    if is_first { Ok(()) } else { writeln!(out) }
}
