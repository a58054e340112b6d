//! A unified diff with its changed words marked.

use maud::{Markup, html};

use super::code::{Highlighter, Token, part_of_line};
use crate::model::{DiffLine, DiffPart, FileDiff, Operation, Sign, counted};
use crate::ui::web::parts::{Tone, badge, line_counts, path};
use crate::ui::word_diff::{Span, marked_lines};

/// Shows at most `max_lines`.
pub(in crate::ui::web) fn diff(diff: &FileDiff, highlighter: &Highlighter, max_lines: usize) -> Markup {
    let (mut hunks, mut room, mut omitted) = (Vec::new(), max_lines, 0);
    for part in diff.parts() {
        if let DiffPart::Lines(lines, start) = part {
            let (shown, rest) = lines.split_at(room.min(lines.len()));
            (room, omitted) = (room - shown.len(), omitted + rest.len());
            hunks.extend((!shown.is_empty()).then(|| hunk(shown, start, &diff.path, highlighter)));
        }
    }
    html! {
        figure.diff {
            figcaption {
                @if let Some(from) = &diff.moved_from { (path(from)) " → " }
                (path(&diff.path))
                @match diff.operation {
                    Operation::Create => (badge(Tone::Plain, "new")),
                    Operation::Delete => (badge(Tone::Plain, "deleted")),
                    _ if diff.lacks_old_text => (badge(Tone::Plain, "earlier text not recorded")),
                    _ => {}
                }
                (line_counts(diff.line_counts()))
            }
            @for hunk in hunks { (hunk) }
            @if omitted > 0 { p.cut { (counted(omitted, "more line")) } }
        }
    }
}

fn hunk(lines: &[DiffLine], start: Option<(usize, usize)>, file: &str, highlighter: &Highlighter) -> Markup {
    // A folded diff has no budget. It gets its marks when it is opened.
    let plain =
        |line: &DiffLine| vec![Span { is_changed: false, text: line.text.trim_end_matches(['\r', '\n']).to_owned() }];
    let marked = match highlighter.is_spent() {
        true => Vec::from_iter(lines.iter().map(|line| (line, plain(line)))),
        false => Vec::from_iter(marked_lines(lines)),
    };
    let texts: Vec<String> = marked.iter().map(|(_, spans)| spans.iter().map(|span| &*span.text).collect()).collect();
    let tokens = highlighter.tokens(&Vec::from_iter(texts.iter().map(String::as_str)), file).unwrap_or_default();
    let mut counts = start;
    let mut number = |sign| {
        let (old, new) = counts.as_mut()?;
        (*old, *new) = (*old + usize::from(sign != Sign::Added), *new + usize::from(sign != Sign::Removed));
        Some(if sign == Sign::Removed { *old } else { *new })
    };
    html! {
        .hunk {
            @for (index, ((line, spans), text)) in marked.iter().zip(&texts).enumerate() {
                @let content = content(text, spans, tokens.get(index).map_or(&[], Vec::as_slice));
                @match line.sign {
                    Sign::Context => div data-line=[number(line.sign)] { (content) },
                    Sign::Added => ins data-line=[number(line.sign)] { (content) },
                    Sign::Removed => del data-line=[number(line.sign)] { (content) },
                }
            }
        }
    }
}

fn content(text: &str, spans: &[Span], tokens: &[Token]) -> Markup {
    let mut end = 0;
    let mut next = |span: &Span| {
        end += span.text.len();
        part_of_line(text, end - span.text.len()..end, tokens)
    };
    html! { @for span in spans { @if span.is_changed { mark { (next(span)) } } @else { (next(span)) } } }
}
