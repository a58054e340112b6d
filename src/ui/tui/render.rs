//! Draws the picker: the typed words, the list, a preview and the keys.

use anstyle::Effects;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Color, Modifier, Style};
use ratatui::text::{Line, Span, Text};
use ratatui::widgets::{Block, Borders, Padding, Paragraph};
use unicode_width::UnicodeWidthStr;

use super::picker::Picker;
use crate::app::TopSession;
use crate::model::text::{ago, clean_line, clip, joined, one_line};
use crate::ui::outline;
use crate::ui::remarks::remarks;
use crate::ui::style::{BOLD, DIM, NOTE, PERSON, PLAIN};

/// From this width on, the preview is beside the list instead of below it.
const WIDE: u16 = 150;

const KEYS: &str = "↑↓ select · Enter resume · Tab read · Esc leave";

pub(super) fn draw(picker: &mut Picker, frame: &mut Frame) {
    let [top, middle, bottom] =
        Layout::vertical([Constraint::Length(1), Constraint::Fill(1), Constraint::Length(1)]).areas(frame.area());
    let is_wide = middle.width >= WIDE;
    let halves = [Constraint::Fill(1); 2];
    let [list, preview] = if is_wide { Layout::horizontal(halves) } else { Layout::vertical(halves) }.areas(middle);
    draw_words(picker, top, frame);
    draw_list(picker, list, frame);
    draw_preview(picker, preview, is_wide, frame);

    let mut status = vec![span(DIM, KEYS)];
    let notice = picker.notice.as_deref().or(picker.is_syncing.then_some("syncing…"));
    status.extend(notice.map(|notice| span(NOTE, format!("  {}", clean_line(notice)))));
    frame.render_widget(Line::from(status), bottom);
}

fn draw_words(picker: &Picker, area: Rect, frame: &mut Frame) {
    let words = clean_line(&picker.input.words);
    // The end of a long line stays in view, since that is where the typing goes.
    let room = usize::from(area.width).saturating_sub(3);
    let start = words.char_indices().rev().map(|(at, _)| at).take_while(|&at| words[at..].width() <= room).last();
    let shown = &words[start.unwrap_or(words.len())..];
    let note = match picker.selected().and_then(remarks) {
        _ if words.is_empty() => "Type what you remember of it".to_owned(),
        note => note.map(|note| format!("  {}", clean_line(&note))).unwrap_or_default(),
    };
    frame.render_widget(Line::from(vec![span(PERSON, "> "), span(PLAIN, shown), span(DIM, note)]), area);
    frame.set_cursor_position((area.x + 2 + shown.width() as u16, area.y));
}

fn draw_list(picker: &mut Picker, area: Rect, frame: &mut Frame) {
    if picker.sessions.is_empty() {
        let has_words = !picker.input.words.trim().is_empty();
        let text =
            if has_words { "  No session matches. Try other words." } else { "  There are no sessions to list." };
        return frame.render_widget(span(DIM, text), area);
    }
    let height = if picker.sessions.iter().any(|top| top.found.is_some()) { 2 } else { 1 };
    let (visible, selected) = ((usize::from(area.height) / height).max(1), picker.input.selected);
    picker.scroll = picker.scroll.clamp((selected + 1).saturating_sub(visible), selected);
    picker.rows = visible;
    let rows = picker.sessions.iter().enumerate().skip(picker.scroll).take(visible);
    let lines = rows.flat_map(|(index, top)| row(top, index == selected, area.width.into()).into_iter().take(height));
    frame.render_widget(lines.collect::<Text>(), area);
}

fn row(top: &TopSession, is_selected: bool, width: usize) -> [Line<'static>; 2] {
    let session = &top.listed.session;
    let age = session.listed_at().map(ago).unwrap_or_default();
    let (age, project) =
        (age.split(' ').next().unwrap_or_default(), one_line(session.project.as_deref().unwrap_or_default(), 14));
    let facts = match width {
        ..60 => format!(" {age:>5} "),
        _ => format!(
            " {} {:8} {age:>5} {:>8} ",
            padded(&project, 14),
            one_line(&session.agent, 8),
            top.usage.cost_text()
        ),
    };
    let room = width.saturating_sub(facts.width() + 2);
    let title = [if session.parent_id.is_some() { "↳ " } else { "" }, session.title.as_deref().unwrap_or("Untitled")];
    let title = padded(&one_line(&title.concat(), room), room);
    let mark = || span(PERSON, if is_selected { "▌ " } else { "  " });
    let first = vec![mark(), span(if is_selected { BOLD } else { PLAIN }, title), span(DIM, facts)];

    let passage = top.found.as_ref().and_then(|found| found.passage.as_ref());
    let snippet = passage.map(|passage| passage.hit.snippet.shortened(width.saturating_sub(5)));
    let segments = snippet.iter().flat_map(|snippet| snippet.segments());
    let segments = segments.map(|(text, is_match)| span(if is_match { NOTE } else { DIM }, clean_line(text)));
    [first.into(), [mark(), span(PLAIN, "  ")].into_iter().chain(segments).collect()]
}

fn draw_preview(picker: &Picker, area: Rect, is_beside: bool, frame: &mut Frame) {
    let block = Block::new().borders(if is_beside { Borders::LEFT } else { Borders::TOP }).border_style(style(DIM));
    let block = block.padding(Padding::left(1));
    let (inner, mut lines) = (block.inner(area), Vec::new());
    if let Some(top) = picker.selected() {
        let (session, width) = (&top.listed.session, usize::from(inner.width));
        let cwd = session.cwd.as_deref().map(|cwd| picker.app.config().pretty(cwd.as_ref()));
        let gone = (!session.on_disk).then(|| "will be restored".to_owned());
        let facts = joined([cwd, session.git_branch.clone(), gone], " · ");
        lines.push(Line::from(span(DIM, clip(&clean_line(&facts), width))));

        let outline = outline::lines(picker.preview.as_deref().unwrap_or_default(), width);
        let outline: Vec<_> = outline.into_iter().filter(|line| !line.is_empty()).collect();
        // The preview begins at the match, or else ends where the session does.
        let room = usize::from(inner.height).saturating_sub(1);
        let skipped = if picker.matching_turn().is_some() { 0 } else { outline.len().saturating_sub(room) };
        lines.extend(
            outline
                .into_iter()
                .skip(skipped)
                .map(|line| line.into_iter().map(|(style, text)| span(style, text)).collect()),
        );
    }
    frame.render_widget(Paragraph::new(lines).block(block), area);
}

fn padded(text: &str, width: usize) -> String {
    format!("{text}{}", " ".repeat(width.saturating_sub(text.width())))
}

fn span(style: anstyle::Style, text: impl Into<String>) -> Span<'static> {
    Span::styled(text.into(), self::style(style))
}

/// Converts the styles that the command line uses.
fn style(style: anstyle::Style) -> Style {
    let mut converted = Style::new();
    for (effect, modifier) in [(Effects::BOLD, Modifier::BOLD), (Effects::DIMMED, Modifier::DIM)] {
        if style.get_effects().contains(effect) {
            converted = converted.add_modifier(modifier);
        }
    }
    match style.get_fg_color() {
        Some(anstyle::Color::Ansi(colour)) => converted.fg(Color::Indexed(anstyle::Ansi256Color::from_ansi(colour).0)),
        _ => converted,
    }
}
