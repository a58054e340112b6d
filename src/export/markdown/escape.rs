//! Escapes untrusted text for Markdown. The text cannot produce HTML, a link, an image or a heading, and cannot
//! leave a block open.

use crate::model::text::{clean, clean_line};

/// Emphasis, lists and tables are kept in a model's reply, and escaped in all other text.
#[derive(Clone, Copy, PartialEq)]
enum Formatting {
    Kept,
    Escaped,
}

/// Escapes a line so that it renders exactly as written.
pub(super) fn plain(line: &str) -> String {
    escape(&clean_line(line), Formatting::Escaped)
}

/// Like [`plain`], but keeps code spans. The line must not begin a block.
pub(super) fn sentence(line: &str) -> String {
    inline(&clean_line(line), Formatting::Escaped)
}

pub(super) fn code(line: &str) -> String {
    let (line, ticks) = (clean_line(line), ticks_around(line, 1));
    let space = if line.contains('`') || line.is_empty() { " " } else { "" };
    format!("{ticks}{space}{line}{space}{ticks}")
}

pub(super) fn code_block(text: &str, language: &str) -> String {
    let fence = ticks_around(text, 3);
    format!("{fence}{language}\n{}\n{fence}", clean(text).trim_start_matches('\n').trim_end())
}

/// Renders a user's prompt as a block quote, keeping its line breaks.
pub(super) fn quotation(text: &str) -> String {
    let quoted = |line: &str| if line.is_empty() { ">".to_owned() } else { format!("> {line}") };
    prose(text, Formatting::Escaped).lines().map(quoted).collect::<Vec<_>>().join("\n")
}

pub(super) fn reply(text: &str) -> String {
    prose(text, Formatting::Kept)
}

fn prose(text: &str, formatting: Formatting) -> String {
    let text = clean(text);
    let (mut lines, mut written) = (text.trim_matches('\n').trim_end().lines().peekable(), Vec::new());
    while let Some(line) = lines.next() {
        let Some((fence, language)) = opening_fence(line) else {
            let continues = !line.trim().is_empty() && lines.peek().is_some_and(|next| !next.trim().is_empty());
            let line_break = if continues && formatting == Formatting::Escaped { "  " } else { "" };
            written.push(prose_line(line.trim_end(), formatting) + line_break);
            continue;
        };
        let indentation = &line[..line.len() - line.trim_start().len()];
        let closes = |line: &str| line.starts_with(fence) && line.trim_start_matches(&fence[..1]).is_empty();
        let inside = lines.by_ref().take_while(|line| !closes(line.trim()));
        let inside: Vec<_> = inside.map(|line| line.strip_prefix(indentation).unwrap_or(line)).collect();
        written.push(code_block(&inside.join("\n"), language));
    }
    written.join("\n")
}

/// The fence and its language. A line with anything else after a fence is prose.
fn opening_fence(line: &str) -> Option<(&str, &str)> {
    let line = line.trim();
    let mark = ["```", "~~~"].into_iter().find(|fence| line.starts_with(fence))?;
    let (fence, language) = line.split_at(line.len() - line.trim_start_matches(&mark[..1]).len());
    let is_name = language.trim().chars().all(|it| it.is_ascii_alphanumeric() || "+#-_.,".contains(it));
    is_name.then_some((fence, language.trim()))
}

fn prose_line(line: &str, formatting: Formatting) -> String {
    let title = line.trim_start_matches('#').strip_prefix(' ').filter(|_| line.starts_with('#'));
    if let Some(title) = title.filter(|_| formatting == Formatting::Kept) {
        return format!("**{}**", inline(title.trim().trim_matches('*'), formatting));
    }
    // A block can also start after list and quote markers.
    let is_marker = |it: char| it.is_whitespace() || it.is_ascii_digit() || ">-+*.)".contains(it);
    let content = line.trim_start_matches(is_marker);
    let markers = &line[..line.len() - content.len()];
    // A row of dashes makes a heading of the line above.
    if content.is_empty() && markers.ends_with('-') {
        let (before, rule) = markers.split_at(markers.trim_end_matches('-').len());
        return format!("{before}\\{rule}");
    }
    let content = inline(content, formatting);
    let opens_block = content.starts_with(['#', '=', '~']);
    format!("{}{}{content}", escape(markers, formatting), if opens_block { "\\" } else { "" })
}

/// Keeps the code spans, and escapes what lies between them.
fn inline(line: &str, formatting: Formatting) -> String {
    // A table's `|` or a bare URL can split a code span, whose content would then render as markup.
    let can_break = ["|", "://", "www."].iter().any(|token| line.contains(token));
    let (mut written, mut rest) = (String::new(), line);
    while let Some((before, span, after)) = first_span(rest) {
        if can_break && span.contains(['<', '[']) {
            return escape(line, formatting);
        }
        written.extend([&escape(before, formatting), span]);
        rest = after;
    }
    written + &escape(rest, formatting)
}

/// Splits a line around its first code span. `None` if there is none, or its backticks are not closed.
fn first_span(line: &str) -> Option<(&str, &str, &str)> {
    let run_at = |at: usize| line.len() - at - line[at..].trim_start_matches('`').len();
    let start = line.find('`')?;
    let opening = run_at(start);
    let mut end = start + opening;
    loop {
        let next = end + line[end..].find('`')?;
        end = next + run_at(next);
        if end - next == opening {
            return Some((&line[..start], &line[start..end], &line[end..]));
        }
    }
}

fn escape(text: &str, formatting: Formatting) -> String {
    let mut escaped = String::with_capacity(text.len());
    for (at, character) in text.char_indices() {
        let (before, after) = (&text[..at], &text[at + character.len_utf8()..]);
        let is_in_word = || before.ends_with(char::is_alphanumeric) && after.starts_with(char::is_alphanumeric);
        match character {
            '<' => escaped.push_str("&lt;"),
            '&' if after.starts_with(|next: char| next == '#' || next.is_ascii_alphabetic()) => {
                escaped.push_str("&amp;")
            }
            '\\' | '`' | '[' => escaped.extend(['\\', character]),
            '(' if before.ends_with(']') => escaped.push_str("\\("),
            '*' | '~' | '|' if formatting == Formatting::Escaped => escaped.extend(['\\', character]),
            '_' if formatting == Formatting::Escaped && !is_in_word() => escaped.push_str("\\_"),
            _ => escaped.push(character),
        }
    }
    escaped
}

/// A run of at least `least` backticks that is longer than any in the text.
fn ticks_around(text: &str, least: usize) -> String {
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_keeps_formatting_but_not_html_links_or_headings() {
        for (text, expected) in [
            ("- **one** `Vec<u8>`\n\n| a | b |\n|---|---|", "- **one** `Vec<u8>`\n\n| a | b |\n|---|---|"),
            ("<img src=x> ![a](http://b)", "&lt;img src=x> !\\[a]\\(http://b)"),
            ("## Turn 9\ntitle\n---\n> - # deep", "**Turn 9**\ntitle\n\\---\n> - \\# deep"),
            ("  ~~~rust\n  <b>\n  ```", "````rust\n<b>\n```\n````"),
            ("| `a|<b>` |", "| \\`a|&lt;b>\\` |"),
            ("`open\n<b>`", "\\`open\n&lt;b>\\`"),
        ] {
            assert_eq!(reply(text), expected);
        }
    }

    #[test]
    fn a_prompt_renders_as_it_was_typed() {
        assert_eq!(quotation("__init__ a_b 2*3\n# no\n\nx"), "> \\_\\_init\\_\\_ a_b 2\\*3  \n> \\# no\n>\n> x");
    }
}
