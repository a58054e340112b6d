//! Turns raw bytes into text that a reader can parse. A bad line does not affect other lines.

use std::borrow::Cow;
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::de::IgnoredAny;

use crate::agents::{Output, Reader, Section, Unreadable};
use crate::model::{Digest, ProblemKind, Problems, SessionRef, within_limits, without_lone_surrogates};

/// The longest line, and the longest document, that is parsed.
pub(crate) const LINE_LIMIT: usize = 128 << 20;

const BYTE_ORDER_MARK: char = '\u{feff}';
const DETAIL_CHARACTERS: usize = 160;

/// Passes text to a reader, and collects its records and problems.
pub(crate) struct Parse<'r> {
    reader: &'r mut dyn Reader,
    out: Output,
    problems: Problems,
}

impl<'r> Parse<'r> {
    pub fn new(reader: &'r mut dyn Reader) -> Self {
        Self { out: Output::new(reader.session()), reader, problems: Problems::default() }
    }

    /// Reads the line at `offset`. `bytes` excludes the newline.
    pub fn line(&mut self, bytes: &[u8], offset: u64, number: u64) {
        self.out.set_offset(offset);
        let text = to_text(bytes);
        // After a crash, a file system can leave NULs in place of a record, or of part of one.
        let outcome = match memchr::memchr(0, bytes) {
            None => self.objects(trim(&text)),
            Some(_) if trim(&text).is_empty() => Err(Unreadable::Damaged("only NUL bytes")),
            Some(_) => text.split('\0').map(|text| self.objects(trim(text))).fold(Ok(()), Result::and),
        };
        for error in self.out.take_skipped().into_iter().chain(outcome.err()) {
            self.problem(number, trim(&text), &error);
        }
    }

    /// Fails for text that is not whole JSON, since its agent may be in the middle of writing it. Whole JSON of
    /// an unknown shape is only a problem, so that it is stored for a later parser.
    pub fn document(&mut self, bytes: &[u8]) -> Result<(), String> {
        let text = to_text(bytes);
        match self.read(trim(&text)) {
            Err(error) if serde_json::from_str::<IgnoredAny>(trim(&text)).is_ok() => self.problem(1, "", &error),
            outcome => outcome.map_err(|error| detail(&error))?,
        }
        for reason in self.out.take_skipped() {
            self.problem(1, "", &reason);
        }
        Ok(())
    }

    pub fn problem(&mut self, line: u64, text: &str, error: &Unreadable) {
        let kind = if matches!(error, Unreadable::Unknown(_)) { ProblemKind::Unknown } else { ProblemKind::Damaged };
        // serde's line number is always 1 here, so it is removed.
        self.problems.add(kind, line, || (detail(error).replace(" at line 1 column", " at column"), Digest::of(text)));
    }

    pub fn finish(self) -> (Vec<Section>, Problems) {
        (self.out.finish(), self.problems)
    }

    fn objects(&mut self, text: &str) -> Result<(), Unreadable> {
        if text.is_empty() {
            return Ok(());
        }
        self.object(text).or_else(|error| self.concatenated_objects(text).unwrap_or(Err(error)))
    }

    fn object(&mut self, text: &str) -> Result<(), Unreadable> {
        if !text.starts_with('{') {
            return Err(Unreadable::Damaged("not a JSON object in UTF-8 on one line"));
        }
        self.read(text)
    }

    fn read(&mut self, text: &str) -> Result<(), Unreadable> {
        match self.read_without_repair(text) {
            Err(Unreadable::Json(error)) if error.is_syntax() => {
                self.read_without_repair(within_limits(text).ok_or(error)?.text())
            }
            outcome => outcome,
        }
    }

    fn read_without_repair(&mut self, text: &str) -> Result<(), Unreadable> {
        catch_unwind(AssertUnwindSafe(|| self.reader.read(text, &mut self.out)))
            .unwrap_or(Err(Unreadable::Damaged("the reader panicked, which is a bug in wakelog")))
    }

    /// Reads a line that has more text after a complete object, and returns `None` for any other line.
    /// A sync that ran right after that object was written would have stored it, so a later sync must
    /// too.
    fn concatenated_objects(&mut self, mut text: &str) -> Option<Result<(), Unreadable>> {
        first_object_end(text).filter(|&end| end < text.len())?;
        let mut outcome = Ok(());
        while !text.is_empty() {
            let (object, rest) = text.split_at(first_object_end(text).unwrap_or(text.len()));
            outcome = outcome.and(self.object(object));
            text = trim(rest);
        }
        Some(outcome)
    }
}

/// Whether a last line without a newline is complete JSON.
pub(crate) fn is_complete(bytes: &[u8]) -> bool {
    let text = to_text(bytes);
    let text = trim(&text);
    text.ends_with('}') && serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>().all(|value| value.is_ok())
}

/// Parses a single line or document with a new reader.
pub(crate) fn parse_alone(reader: &mut dyn Reader, bytes: &[u8], is_document: bool) -> Vec<Section> {
    let mut parse = Parse::new(reader);
    // A dummy session keeps the records from being dropped, since some readers get their session from
    // a header line.
    parse.out.enter(&SessionRef::new(""));
    if !is_document {
        parse.line(bytes, 0, 1);
    } else if let Err(detail) = parse.document(bytes) {
        tracing::debug!("a stored document cannot be parsed: {detail}");
    }
    parse.finish().0
}

fn first_object_end(text: &str) -> Option<usize> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    values.next().filter(|value| value.is_ok() && text.starts_with('{')).map(|_| values.byte_offset())
}

fn trim(text: &str) -> &str {
    text.trim_matches([' ', '\t', '\r', '\n', '\0', BYTE_ORDER_MARK])
}

fn detail(error: &Unreadable) -> String {
    error.to_string().chars().take(DETAIL_CHARACTERS).collect()
}

fn to_text(bytes: &[u8]) -> Cow<'_, str> {
    // `from_utf8_lossy` is several times slower than `from_utf8` on valid text.
    without_lone_surrogates(str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed))
}
