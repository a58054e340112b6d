//! Prints a unified diff, with the changed words marked.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};

use super::{BAD, BOLD, GOOD, Out, PLAIN};
use crate::model::{DiffLine, DiffPart, FileDiff, Sign};
use crate::ui::word_diff::{Span, marked_lines};

const RANGE: Style = AnsiColor::Cyan.on_default();

/// Each line begins with `margin`.
pub fn write_diff(diff: &FileDiff, margin: &str, out: &mut Out) -> io::Result<()> {
    for part in diff.parts() {
        match part {
            DiffPart::Header(line) => writeln!(out, "{margin}{}", out.paint(BOLD, line))?,
            DiffPart::Range(line) => writeln!(out, "{margin}{}", out.paint(RANGE, line))?,
            DiffPart::Lines(lines, _) => {
                marked_lines(lines).try_for_each(|(line, spans)| write_line(line, &spans, margin, out))?;
            }
        }
    }
    Ok(())
}

fn write_line(line: &DiffLine, spans: &[Span], margin: &str, out: &mut Out) -> io::Result<()> {
    let style = match line.sign {
        Sign::Context => PLAIN,
        Sign::Removed => BAD,
        Sign::Added => GOOD,
    };
    let mut sign = Some(line.sign.symbol().to_string());
    write!(out, "{margin}")?;
    for Span { is_changed, text } in spans {
        let text = sign.take().unwrap_or_default() + text;
        write!(out, "{}", out.paint(if *is_changed { style.invert() } else { style }, text))?;
    }
    writeln!(out, "{}", line.ending().trim_end().replace('\n', &format!("\n{margin}")))
}
