//! How `search`, `grep` and `sessions` show a match.

use std::io::Write;

use anstyle::{AnsiColor, Style};
use unicode_width::UnicodeWidthStr;

use super::terminal::{BOLD, DIM, NOTE, Out, PLAIN, clean_line, local_time, one_line, wrapping};
use crate::app::{Excerpt, Location, Place, TopSession, View};
use crate::ui::remarks::remarks;

const MARKED: Style = AnsiColor::Red.on_default().bold();

/// A field is left out rather than cut below this width, which fits a whole time.
const MIN_FIELD_WIDTH: usize = 16;

const MAX_WIDTH: usize = 110;
const INDENT: &str = "    ";

/// How wide a list of matches is on a terminal of this width, or in a pipe.
pub(super) fn width(terminal: Option<usize>) -> usize {
    terminal.map_or(MAX_WIDTH, |width| width.clamp(20, MAX_WIDTH))
}

/// A snippet fills two lines. Wrapping at words leaves about 12 columns unused.
pub(super) fn snippet_columns(width: usize) -> usize {
    2 * (width - INDENT.len()) - 12
}

pub(super) fn write_snippet(snippet: &Excerpt, width: usize, out: &mut Out) -> std::io::Result<()> {
    let snippet = highlighted(snippet, out);
    let lines = if out.width().is_some() {
        textwrap::wrap(&snippet, wrapping(width - INDENT.len()))
    } else {
        vec![snippet.as_str().into()]
    };
    lines.iter().try_for_each(|line| writeln!(out, "{INDENT}{line}"))
}

/// Writes a session that words found: its title, its facts, the passage, and how it differs from the words.
pub(super) fn write_match(top: &TopSession, view: &View, width: usize, out: &mut Out) -> anyhow::Result<()> {
    let (session, Some(found)) = (&top.listed.session, &top.found) else { return Ok(()) };
    let id = clean_line(view.short_id(&session.id)?);
    let title = one_line(session.title.as_deref().unwrap_or_default(), width.saturating_sub(id.width() + 2));
    writeln!(out, "{}  {}", out.paint(NOTE, id), out.paint(BOLD, title))?;

    let place = found.passage.as_ref().map(|passage| match (&passage.hit.location, passage.turn) {
        (location, _) if location.session_id != session.id => format!("{} in a subagent", label(location)),
        (location, Some(turn)) => format!("{} in turn {turn}", label(location)),
        (location, None) => label(location),
    });
    let cost = top.usage.cost_usd.map(|_| top.usage.cost_text());
    let facts = [
        session.person.clone(),
        session.project.clone(),
        session.listed_at().map(local_time),
        Some(session.agent.clone()),
        cost,
        place,
    ];
    writeln!(out, "{INDENT}{}", out.paint(DIM, fitted(facts, width - INDENT.len())))?;
    if let Some(passage) = &found.passage {
        write_snippet(&passage.hit.snippet, width, out)?;
    }
    if let Some(remarks) = remarks(top) {
        let remarks = one_line(&format!("({remarks})"), width - INDENT.len());
        writeln!(out, "{INDENT}{}", out.paint(DIM, remarks))?;
    }
    Ok(writeln!(out)?)
}

/// Makes an excerpt safe to print, with the matches in colour.
pub(super) fn highlighted(excerpt: &Excerpt, out: &Out) -> String {
    let paint = |(segment, is_marked): (&str, bool)| {
        // In a terminal, a tab's width depends on where it stands.
        let segment = clean_line_but_tabs(segment, if out.width().is_some() { " " } else { "\t" });
        out.paint(if is_marked { MARKED } else { PLAIN }, segment).to_string()
    };
    excerpt.segments().map(paint).collect()
}

fn clean_line_but_tabs(text: &str, tab: &str) -> String {
    text.split('\t').map(clean_line).collect::<Vec<_>>().join(tab)
}

/// The match's project, time, agent and title, as far as they fit in `room` columns.
pub(super) fn context_line(location: &Location, room: usize) -> String {
    let fields = [
        location.person.clone(),
        location.project.clone(),
        location.at.map(local_time),
        Some(location.agent.clone()),
        location.title.clone(),
    ];
    fitted(fields, room)
}

/// Joins as many fields as fit in `room` columns.
fn fitted(fields: impl IntoIterator<Item = Option<String>>, room: usize) -> String {
    let mut line = String::new();
    for field in fields.into_iter().flatten() {
        let separator = if line.is_empty() { "" } else { " · " };
        let left = room.saturating_sub(line.width() + separator.width());
        if left < field.width().min(MIN_FIELD_WIDTH) {
            break;
        }
        line.extend([separator, &one_line(&field, left)]);
    }
    line
}

/// A message's kind or a tool's name.
pub(super) fn label(location: &Location) -> String {
    location.tool.clone().unwrap_or_else(|| location.place.to_string())
}

/// The command that shows a match among its neighbours.
pub(super) fn show_command(view: &View, location: &Location) -> anyhow::Result<Option<String>> {
    let show = view.command_for("show", &location.session_id)?;
    let full = if location.place == Place::Result { " --full" } else { "" };
    Ok(location.position.map(|position| format!("{show} --around {position}{full}")))
}
