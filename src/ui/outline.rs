//! Lays out a line or two for each turn, for `show --outline` and the picker.

use unicode_width::UnicodeWidthStr;

use super::style::{BAD, DIM, GOOD, Line, NOTE, PERSON, PLAIN};
use crate::app::Turn;
use crate::model::counted;
use crate::model::text::{clip, local_time, one_line, prose_line};

pub(super) fn lines(turns: &[Turn], width: usize) -> Vec<Line> {
    let margin = turns.last().and_then(|turn| turn.number).unwrap_or(0).to_string().len().max(3);
    let (copied, own): (Vec<_>, Vec<_>) = turns.iter().partition(|turn| turn.inherited);
    let (shown, mut lines, mut last_day) = (if own.is_empty() { &copied } else { &own }, Vec::new(), None);
    let left_out = copied.iter().filter(|turn| !turn.withdrawn).count();
    if !own.is_empty() && left_out > 0 {
        let note = format!("{} copied from another session", counted(left_out, "turn"));
        lines.extend([Line::new(), vec![(DIM, clip(&note, width).into_owned())]]);
    }
    for turn in shown {
        let at = turn.at.map(local_time).unwrap_or_default();
        let (day, time) = at.split_once(' ').unwrap_or_default();
        if last_day.replace(day.to_owned()).as_deref() != Some(day) {
            let label = if day.is_empty() { String::new() } else { format!("── {day} ") };
            lines.extend([Line::new(), vec![(DIM, format!("{label:─<width$}"))]]);
        }
        let lead = format!("{:>margin$} {time:5} ", turn.number.map(|number| number.to_string()).unwrap_or_default());
        let (indent, room) = (" ".repeat(lead.len()), width.saturating_sub(lead.len()).max(10));
        lines.push([(DIM, lead)].into_iter().chain(prompt_and_cost(turn, room)).collect());
        let work = work(turn, room);
        lines.extend((!work.is_empty()).then(|| [(PLAIN, indent)].into_iter().chain(work).collect()));
    }
    lines
}

fn prompt_and_cost(turn: &Turn, room: usize) -> Line {
    let cost = turn.cost_text().map(|cost| format!("  {cost}"));
    let prompt_room = room.saturating_sub(cost.as_deref().map_or(0, str::width));
    let prompt = one_line(turn.prompt.as_deref().unwrap_or("(before the first prompt)"), prompt_room);
    let padding = " ".repeat(prompt_room.saturating_sub(prompt.width()));
    [(PERSON, prompt)].into_iter().chain(cost.map(|cost| (DIM, padding + &cost))).collect()
}

/// What went wrong comes first, so that a narrow terminal cuts the reply instead.
fn work(turn: &Turn, mut room: usize) -> Line {
    let parts = [
        (NOTE, turn.interruption().map(str::to_owned)),
        (BAD, turn.failures_phrase().map(|failures| format!("✗ {failures}"))),
        (PLAIN, turn.files_phrase()),
        (GOOD, turn.commits_phrase()),
        (PLAIN, turn.calls_phrase()),
        (DIM, turn.reply.as_deref().map(|reply| prose_line(reply, room))),
    ];
    let mut line = Line::new();
    for (style, text) in parts {
        let Some(text) = text.filter(|text| !text.is_empty() && room >= 10) else { continue };
        let text = clip(&text, room).into_owned();
        room = room.saturating_sub(text.width() + 3);
        line.extend((!line.is_empty()).then(|| (DIM, " · ".to_owned())));
        line.push((style, text));
    }
    line
}
