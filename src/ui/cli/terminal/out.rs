//! Standard output: buffered, and coloured only for a terminal that wants it.

use std::fmt::{self, Display};
use std::io::{self, BufWriter, IsTerminal, Write};

use anstyle::Style;
use serde::Serialize;

use super::PLAIN;
use super::pager::Pager;

const BUFFER_BYTES: usize = 64 << 10;

/// Longer lines are tiring to read, however wide the terminal.
pub const MAX_WIDTH: usize = 120;

pub struct Out {
    writer: BufWriter<Box<dyn Write>>,
    pager: Option<Pager>,
    coloured: bool,
    width: Option<usize>,
}

impl Out {
    pub fn new() -> Self {
        let stdout = io::stdout();
        let coloured = anstream::AutoStream::choice(&stdout) != anstream::ColorChoice::Never;
        let width = terminal_size::terminal_size_of(&stdout).map(|(width, _)| usize::from(width.0));
        Self { writer: BufWriter::with_capacity(BUFFER_BYTES, Box::new(stdout)), pager: None, coloured, width }
    }

    /// On a terminal, sends later output to the pager until [`finish`](Self::finish).
    pub fn page(&mut self) -> io::Result<()> {
        if io::stdout().is_terminal()
            && let Some((pager, input)) = Pager::start()?
        {
            self.pager = Some(pager);
            self.replace_writer(BUFFER_BYTES, input)?;
        }
        Ok(())
    }

    /// Flushes, and waits for the pager if there is one.
    pub fn finish(&mut self) -> io::Result<()> {
        let flushed = self.replace_writer(BUFFER_BYTES, io::stdout());
        self.pager.take().map_or(Ok(()), Pager::wait).and(flushed)
    }

    fn replace_writer(&mut self, capacity: usize, writer: impl Write + 'static) -> io::Result<()> {
        std::mem::replace(&mut self.writer, BufWriter::with_capacity(capacity, Box::new(writer))).flush()
    }

    /// The terminal's width. Output to a pipe has none, and is never wrapped or cut.
    pub fn width(&self) -> Option<usize> {
        self.width
    }

    /// Flushes, then buffers up to `bytes` of later output.
    pub fn set_buffer_size(&mut self, bytes: usize) -> io::Result<()> {
        self.replace_writer(bytes, io::stdout())
    }

    pub fn paint<T: Display>(&self, style: Style, text: T) -> impl Display + use<T> {
        let style = if self.coloured { style } else { PLAIN };
        fmt::from_fn(move |f| write!(f, "{style}{text}{style:#}"))
    }

    /// Writes text that is safe to print, wrapped on a terminal. Each line is painted, since a pager resets the style.
    pub fn paragraph(&mut self, style: Style, text: &str) -> io::Result<()> {
        textwrap::wrap(text, self.layout()).iter().try_for_each(|line| writeln!(self, "{}", self.paint(style, line)))
    }

    /// Like [`paragraph`](Self::paragraph), with `first` before the first line and `indent` before the others.
    pub fn indented(&mut self, first: &str, indent: &str, text: &str) -> io::Result<()> {
        writeln!(self, "{}", textwrap::fill(text, self.layout().initial_indent(first).subsequent_indent(indent)))
    }

    /// A long path is left whole, to be copied.
    fn layout(&self) -> textwrap::Options<'static> {
        wrapping(self.width.map_or(usize::MAX, |width| width.min(MAX_WIDTH))).break_words(false)
    }

    /// Writes each value on a line of its own.
    pub fn json_lines(&mut self, values: impl IntoIterator<Item = impl Serialize>) -> io::Result<()> {
        values.into_iter().try_for_each(|value| self.json(&value))
    }

    /// Writes one value on one line.
    pub fn json(&mut self, value: &impl Serialize) -> io::Result<()> {
        value.serialize(&mut serde_json::Serializer::with_formatter(&mut self.writer, EscapeControls))?;
        writeln!(self)
    }
}

/// JSON escapes only the first 32 control characters, and terminals obey the others too.
struct EscapeControls;

impl serde_json::ser::Formatter for EscapeControls {
    fn write_string_fragment<W: Write + ?Sized>(&mut self, writer: &mut W, mut rest: &str) -> io::Result<()> {
        while let Some((at, control)) = rest.char_indices().find(|&(_, character)| character.is_control()) {
            write!(writer, "{}\\u{:04x}", &rest[..at], u32::from(control))?;
            rest = &rest[at + control.len_utf8()..];
        }
        writer.write_all(rest.as_bytes())
    }

    fn write_raw_fragment<W: Write + ?Sized>(&mut self, writer: &mut W, json: &str) -> io::Result<()> {
        self.write_string_fragment(writer, json)
    }
}

impl Write for Out {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

/// Breaks lines only at spaces, because a hyphen is mostly part of a name, a flag or a path.
pub fn wrapping(width: usize) -> textwrap::Options<'static> {
    textwrap::Options::new(width).word_splitter(textwrap::WordSplitter::NoHyphenation)
}

/// Lists the first few items on standard error, and counts the others.
pub fn eprint_list(items: impl ExactSizeIterator<Item = impl Display>) {
    const LISTED: usize = 20;
    let others = items.len().saturating_sub(LISTED);
    items.take(LISTED).for_each(|item| eprint_line(format_args!("  {item}")));
    if others > 0 {
        eprint_line(format_args!("  and {others} more"));
    }
}

/// Like `eprintln!`, but does not panic if standard error is closed.
pub fn eprint_line(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// Asks a question on standard error. Any answer but yes, or none, means no.
pub fn ask(question: impl Display) -> io::Result<bool> {
    write!(io::stderr(), "{question} [y/N] ")?;
    let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
