//! What `search` and `grep` share: where they look, and how a find is shown.

use anstyle::{AnsiColor, Style};
use unicode_width::UnicodeWidthStr;

use super::terminal::{Out, PLAIN, clean_line, local_time, one_line};
use crate::model::secrets::Secrets;
use crate::query::{Excerpt, Location, Place, Scope};
use crate::store::{Filter, Store};

const MARKED: Style = AnsiColor::Red.on_default().bold();

/// A time is never cut, and a shorter start of a title says nothing.
const LEAST_OF_A_FACT: usize = 16;

/// Both print for their owner's eyes, as `show` does, so they mask nothing.
pub(super) fn scope(store: &Store, filter: Filter, session: Option<&str>, places: Vec<Place>) -> anyhow::Result<Scope> {
    let session = session.map(|id| store.find_session(id)).transpose()?.map(|session| session.row);
    Ok(Scope { filter, session, places, secrets: Secrets::Revealed })
}

/// Safe to print, with what was found in colour.
pub(super) fn painted(excerpt: &Excerpt, out: &Out) -> String {
    let paint = |(stretch, is_marked): (&str, bool)| {
        // In a terminal, a tab's width depends on where it stands.
        let stretch = clean_line_but_tabs(stretch, if out.width().is_some() { " " } else { "\t" });
        out.paint(if is_marked { MARKED } else { PLAIN }, stretch).to_string()
    };
    excerpt.segments().map(paint).collect()
}

fn clean_line_but_tabs(text: &str, tab: &str) -> String {
    text.split('\t').map(clean_line).collect::<Vec<_>>().join(tab)
}

/// As much as fits of where and when it was.
pub(super) fn facts(location: &Location, room: usize) -> String {
    let facts =
        [location.project.clone(), location.at.map(local_time), Some(location.agent.clone()), location.title.clone()];
    let mut line = String::new();
    for fact in facts.into_iter().flatten() {
        let separator = if line.is_empty() { "" } else { " · " };
        let left = room.saturating_sub(line.width() + separator.width());
        if left < fact.width().min(LEAST_OF_A_FACT) {
            break;
        }
        line.extend([separator, &one_line(&fact, left)]);
    }
    line
}

/// A message's kind or a tool's name.
pub(super) fn label(location: &Location) -> String {
    location.tool.clone().unwrap_or_else(|| location.place.to_string())
}

/// The command that shows a find among its neighbours.
pub(super) fn show_command(store: &Store, location: &Location) -> anyhow::Result<Option<String>> {
    let id = clean_line(store.short_id(&location.session_id)?);
    let id = shlex::try_quote(&id)?;
    let full = if location.place == Place::Result { " --full" } else { "" };
    Ok(location.position.map(|position| format!("wakelog show {id} --around {position}{full}")))
}
