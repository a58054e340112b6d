//! Prints matches: under a heading for each session in a terminal, and one to a line in a pipe.

use std::io::Write;

use unicode_width::UnicodeWidthStr;

use crate::app::{Found, Line, Location, Pattern, Place, View};
use crate::ui::cli::matches::{context_line, highlighted, label, show_command};
use crate::ui::cli::terminal::{BOLD, DIM, NOTE, Out, clean_line, eprint_line, one_line};

const POSITION_WIDTH: usize = 5;
const LABEL_WIDTH: usize = 14;

/// In a narrower terminal, the label gets a line of its own.
const NARROW: usize = 72;

pub(super) struct Renderer<'a> {
    view: &'a View,
    has_context: bool,
    /// The session of the last match, and its short id.
    session: Option<(String, String)>,
    first_command: Option<String>,
}

impl<'a> Renderer<'a> {
    pub fn new(view: &'a View, pattern: &Pattern) -> Self {
        Self { view, has_context: pattern.before.max(pattern.after) > 0, session: None, first_command: None }
    }

    pub fn write(&mut self, Found { location, lines, .. }: &Found, out: &mut Out) -> anyhow::Result<()> {
        let has_context = self.has_context;
        let groups = lines.chunk_by(|line, next| !has_context || line.number + 1 == next.number);
        for (index, group) in groups.enumerate() {
            let is_first = self.session.is_none();
            let is_new = self.session.as_ref().is_none_or(|(id, _)| *id != location.session_id);
            if is_new {
                let short = clean_line(self.view.short_id(&location.session_id)?).into_owned();
                self.session = Some((location.session_id.clone(), short));
            }
            let id = self.session.as_ref().map_or("", |(_, short)| short);
            let Some(width) = out.width() else {
                if self.has_context && !is_first {
                    writeln!(out, "--")?;
                }
                piped(id, location, group, out)?;
                continue;
            };
            if is_first {
                self.first_command = show_command(self.view, location)?;
            } else if is_new || self.has_context {
                writeln!(out)?;
            }
            if is_new {
                heading(id, location, width, out)?;
            }
            in_columns(Some(location).filter(|_| index == 0), group, width, out)?;
            out.flush()?;
        }
        Ok(())
    }

    pub fn finish(self, out: &mut Out) -> anyhow::Result<()> {
        out.flush()?;
        self.first_command.inspect(|command| eprint_line(format_args!("\nTo read the first: {command}")));
        Ok(())
    }
}

fn heading(id: &str, location: &Location, width: usize, out: &mut Out) -> std::io::Result<()> {
    let facts = context_line(location, width.saturating_sub(id.width() + 2));
    writeln!(out, "{}  {}", out.paint(NOTE, id), out.paint(DIM, facts))
}

/// `location` is given for a text's first lines only.
fn in_columns(location: Option<&Location>, lines: &[Line], width: usize, out: &mut Out) -> std::io::Result<()> {
    let is_narrow = width < NARROW;
    let margin = POSITION_WIDTH + 1 + if is_narrow { 2 } else { LABEL_WIDTH + 1 };
    let mut used = 0;
    if let Some(location) = location {
        let arrow = if location.place == Place::Result { " →" } else { "" };
        let label = one_line(&label(location), LABEL_WIDTH - arrow.width()) + arrow;
        let position = format!("{:>POSITION_WIDTH$}", location.position.map(|at| at.to_string()).unwrap_or_default());
        used = position.len() + 1 + label.width();
        write!(out, "{} {}", out.paint(NOTE, position), out.paint(BOLD, label))?;
        if is_narrow || location.withdrawn {
            writeln!(out, "{}", if location.withdrawn { " (undone)" } else { "" })?;
            used = 0;
        }
    }
    // Indentation is kept only with context lines, where it shows structure.
    let keeps_indentation = lines.iter().any(|line| !line.is_match);
    for line in lines {
        let unindented = (!keeps_indentation).then(|| line.excerpt.unindented());
        let excerpt = unindented.as_ref().unwrap_or(&line.excerpt).shortened(width.saturating_sub(margin).max(12));
        let (text, padding) = (highlighted(&excerpt, out), margin.saturating_sub(std::mem::take(&mut used)));
        if line.is_match {
            writeln!(out, "{:padding$}{text}", "")?;
        } else {
            writeln!(out, "{:padding$}{}", "", out.paint(DIM, text))?;
        }
    }
    Ok(())
}

/// `id:position:place:text`, with dashes for the colons in a line of context.
fn piped(id: &str, location: &Location, lines: &[Line], out: &mut Out) -> std::io::Result<()> {
    let position = location.position.map(|at| at.to_string()).unwrap_or_default();
    for line in lines {
        let (mark, text) = (if line.is_match { ':' } else { '-' }, highlighted(&line.excerpt, out));
        writeln!(out, "{id}{mark}{position}{mark}{}{mark}{text}", location.place)?;
    }
    Ok(())
}
