//! How `search` and `grep` show a match.

use anstyle::{AnsiColor, Style};
use unicode_width::UnicodeWidthStr;

use super::terminal::{Out, PLAIN, clean_line, local_time, one_line};
use crate::app::{Excerpt, Location, Place, View};

const MARKED: Style = AnsiColor::Red.on_default().bold();

/// A field is left out rather than cut below this width, which fits a whole time.
const MIN_FIELD_WIDTH: usize = 16;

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
    let fields =
        [location.project.clone(), location.at.map(local_time), Some(location.agent.clone()), location.title.clone()];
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
    let id = clean_line(view.short_id(&location.session_id)?);
    let id = shlex::try_quote(&id)?;
    let full = if location.place == Place::Result { " --full" } else { "" };
    Ok(location.position.map(|position| format!("wakelog show {id} --around {position}{full}")))
}
